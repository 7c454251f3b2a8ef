"""Lining up cells with spaces, for text and for monospaced HTML."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from arrayviz.render.nodes import Entry, Outline, Phrase, Picture, Span, inlines

GAP = "  "
# Characters by which each level of an outline is indented.
INDENT = 2


def width_of(phrase: Phrase) -> int:
    if isinstance(phrase, str):
        return len(phrase) if phrase.isascii() else cell_len(phrase)
    if isinstance(phrase, Span):
        return width_of(phrase.text)
    if isinstance(phrase, Picture):
        return width_of(phrase.sketch())
    return sum(map(width_of, phrase))


class Columns:
    """Columns wide enough for the given rows, each of which comes with its indentation."""

    def __init__(self, rows: Sequence[tuple[int, Sequence[Phrase]]], align: str) -> None:
        self._align = align
        self._widths = [0] * len(align)
        for indent, row in rows:
            for column, cell in enumerate(self._padded_cells(row)):
                width = width_of(cell) + (0 if column else indent)
                self._widths[column] = max(self._widths[column], width)

    @classmethod
    def of(cls, outline: Outline) -> "Columns":
        return cls([(0, outline.header), *_rows(outline.entries, 0)], outline.align)

    def line(self, row: Sequence[Phrase], indent: int = 0) -> list[Phrase]:
        """The cells with padding between them. The caller draws the indentation."""
        cells = list(row)
        for column, cell in enumerate(self._padded_cells(row)):
            padding = " " * (self._widths[column] - width_of(cell) - (0 if column else indent))
            parts = inlines(cell)
            cells[column] = [*parts, padding] if self._align[column] == "l" else [padding, *parts]
        return [part for cell in cells for part in (GAP, cell)][1:]

    def start_of(self, column: int) -> int:
        return sum(self._widths[:column]) + column * len(GAP)

    def _padded_cells(self, row: Sequence[Phrase]) -> Sequence[Phrase]:
        """The last cell of a short row runs on, and sets no width."""
        return row[:-1] if len(row) < len(self._align) else row[: len(self._align)]


def _rows(entries: Sequence[Entry], indent: int) -> Iterator[tuple[int, Sequence[Phrase]]]:
    for entry in entries:
        yield indent, entry.cells
        yield from _rows(entry.children, indent + INDENT)
