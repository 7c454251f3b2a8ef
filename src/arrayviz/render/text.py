"""Nodes as lines of styled text, for `text/plain` and for terminals."""

from collections.abc import Sequence
from typing import assert_never

from rich.cells import cell_len

from arrayviz.render import nodes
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
_GAP: Pieces = [("  ", "")]
# Control characters in users' text would otherwise drive the terminal.
_VISIBLE = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160))}


def draw(node: Block) -> list[Pieces]:
    match node:
        case nodes.Line(items):
            return [_joined([pieces for item in items if (pieces := _phrase(item))])]
        case nodes.Code(lines):
            return [_phrase(line) for line in lines]
        case nodes.Table(header, rows, align):
            titles = [[[(title, "dim")] for title in header]] if header else []
            return _aligned(titles + [[_phrase(cell) for cell in row] for row in rows], align)
        case nodes.Picture():
            return [[(line, _STYLES["info"])] for line in node.sketch().splitlines()]
        case nodes.Tiles(rows):
            cells = [[_tile(tile) for tile in row] for row in rows]
            return _aligned(cells, "l" * max(map(len, rows)))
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
    return [piece for part in phrase for piece in _phrase(part)]


def _visible(text: str) -> str:
    return text if text.isprintable() else text.translate(_VISIBLE)


def _joined(cells: Sequence[Pieces]) -> Pieces:
    return [piece for cell in cells for piece in _GAP + cell][1:]


def _tile(tile: nodes.Tile) -> Pieces:
    text = " ".join("".join(text for text, _ in _phrase(line)) for line in tile.lines)
    if tile.colour is None:
        return [(text, "dim")]
    return [(f"│ {text}", CATEGORIES[tile.colour % len(CATEGORIES)])]


def _aligned(rows: list[list[Pieces]], align: str) -> list[Pieces]:
    columns = len(align)
    # The last cell of a short row runs on, and sets no width.
    lengths = [
        [
            cell_len("".join(text for text, _ in cell))
            for cell in row[: -1 if len(row) < columns else None]
        ]
        for row in rows
    ]
    widths = [max((row[i] for row in lengths if i < len(row)), default=0) for i in range(columns)]
    lines = []
    for row, row_lengths in zip(rows, lengths, strict=True):
        cells = list(row)
        for column, (length, width, side) in enumerate(
            zip(row_lengths, widths, align, strict=False)
        ):
            padding = [(" " * (width - length), "")]
            cells[column] = row[column] + padding if side == "l" else padding + row[column]
        lines.append(_joined(cells))
    return lines
