"""Nodes as lines of styled text, for `text/plain` and for terminals."""

from collections.abc import Iterator, Sequence
from typing import assert_never

from arrayviz.render import nodes
from arrayviz.render.columns import GAP, INDENT, Columns
from arrayviz.render.nodes import Block, Phrase, Picture, Span, Tone
from arrayviz.render.theme import CATEGORIES

# Pieces of one line, each with its rich style. rich's own tables are too slow for a card.
Pieces = list[tuple[str, str]]

_STYLES: dict[Tone, str] = {
    "plain": "",
    "strong": "bold",
    "muted": "dim",
    "code": "",
    "neutral": "",
    "info": "cyan",
    "unit": "magenta",
    "good": "green",
    "warn": "bold yellow",
    "bad": "bold white on red",
    "highlight": "yellow",
    "underline": "underline red",
}
_GAP: Pieces = [(GAP, "")]
# Control characters in users' text would otherwise drive the terminal, and the lone surrogates
# of a name that is not UTF-8 cannot be printed.
_VISIBLE = {
    code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160), *range(0xD800, 0xE000))
}


def draw(node: Block) -> list[Pieces]:
    match node:
        case nodes.Line(in_text=False):
            return []
        case nodes.Line(items):
            return [_joined([pieces for item in items if (pieces := _phrase(item))])]
        case nodes.Code(lines):
            return [_phrase(line) for line in lines]
        case nodes.Table():
            return list(_table(node))
        case nodes.Outline(header, entries):
            return list(_entries([nodes.Entry(_titles(header)), *entries], Columns.of(node), 0))
        case nodes.Picture():
            return [[(line, _STYLES["info"])] for line in node.sketch().splitlines()]
        case nodes.Tiles(rows):
            return list(_tiles(rows))
        case nodes.Fold(summary, body, _, in_text):
            return draw(nodes.Line(summary)) + draw(nodes.Stack(body if in_text else (), True))
        case nodes.Drawers(folds):
            return [line for fold in folds if fold.in_text for line in draw(fold)]
        case nodes.Stack(children, True):
            return [_GAP + line for child in children for line in draw(child)]
        case nodes.Stack(children) | nodes.Beside(children) | nodes.Card(children):
            return [line for child in children for line in draw(child)]
        case _:
            assert_never(node)


def _phrase(phrase: Phrase) -> Pieces:
    if isinstance(phrase, str):
        return [(_visible(phrase), "")] if phrase else []
    if isinstance(phrase, Span):
        return [(_visible(phrase.text), _STYLES[phrase.tone])]
    if isinstance(phrase, Picture):
        return [(phrase.sketch(), _STYLES["info"])]
    return _phrases(phrase)


def _visible(text: str) -> str:
    return text if text.isprintable() else text.translate(_VISIBLE)


def _joined(cells: Sequence[Pieces]) -> Pieces:
    return [piece for cell in cells for piece in _GAP + cell][1:]


def _tile(tile: nodes.Tile) -> Phrase:
    text = " ".join("".join(text for text, _ in _phrase(line)) for line in tile.lines)
    return Span(text, "muted") if tile.colour is None else f"│ {text}"


def _tiles(rows: Sequence[Sequence[nodes.Tile]]) -> Iterator[Pieces]:
    cells = [[_tile(tile) for tile in row] for row in rows]
    columns = Columns([(0, row) for row in cells], "l" * max(map(len, rows)))
    for tiles, row in zip(rows, cells, strict=True):
        styles = [
            "dim" if tile.colour is None else CATEGORIES[tile.colour % len(CATEGORIES)]
            for tile in tiles
        ]
        # A line has a gap between each cell and the next.
        padded = zip(columns.line(row)[::2], styles, strict=True)
        yield _joined([[(text, style) for text, _ in _phrase(cell)] for cell, style in padded])


def _table(table: nodes.Table) -> Iterator[Pieces]:
    rows = [_titles(table.header), *table.rows] if table.header else table.rows
    first_lines = [
        [cell.lines[0] if isinstance(cell, nodes.Code) else cell for cell in row] for row in rows
    ]
    columns = Columns([(0, row) for row in first_lines], table.align)
    for row, first_line in zip(rows, first_lines, strict=True):
        yield _phrases(columns.line(first_line))
        if row and isinstance(last := row[-1], nodes.Code):
            margin = " " * columns.start_of(len(row) - 1)
            yield from (_phrases([margin, line]) for line in last.lines[1:])


def _entries(entries: Sequence[nodes.Entry], columns: Columns, indent: int) -> Iterator[Pieces]:
    for entry in entries:
        yield _phrases([" " * indent, *columns.line(entry.cells, indent)])
        if entry.in_text:
            yield from _entries(entry.children, columns, indent + INDENT)


def _titles(header: Sequence[str]) -> list[Phrase]:
    return [Span(title, "muted") for title in header]


def _phrases(phrases: Sequence[Phrase]) -> Pieces:
    return [piece for phrase in phrases for piece in _phrase(phrase)]
