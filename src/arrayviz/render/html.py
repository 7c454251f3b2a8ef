"""Nodes as script-free HTML, using only what JupyterLab keeps in an untrusted notebook."""

from collections.abc import Sequence
from html import escape
from typing import assert_never

from arrayviz.render import nodes
from arrayviz.render.nodes import Block, Phrase, Picture, Span, Tone
from arrayviz.render.theme import ACCENTS, CATEGORIES, MONOSPACE, RULE

_CHIP = "padding:1px 6px;border-radius:4px;"
_STYLES: dict[Tone, str] = {
    **{tone: f"{_CHIP}background-color:{colour}30" for tone, colour in ACCENTS.items()},
    "plain": "",
    "strong": "font-weight:600",
    "muted": "opacity:0.65",
    "code": f"font-family:{MONOSPACE};font-size:12px",
    "warn": f"{_CHIP}background-color:{ACCENTS['warn']}50;font-weight:600",
    "bad": f"{_CHIP}background-color:{ACCENTS['bad']};color:#fff;font-weight:600",
    "highlight": f"background-color:{ACCENTS['warn']}45;border-radius:2px",
    "underline": f"background-color:{ACCENTS['bad']}25;border-bottom:2px solid {ACCENTS['bad']}",
}
_CELLS = {
    side[0]: f"padding:1px 12px 1px 0;text-align:{side};white-space:pre;max-width:none"
    for side in ("left", "right")
}
# Overrides the stripes that JupyterLab gives to tables.
_ROW = f'<tr style="background-color:transparent;border-top:1px solid {RULE}">'


def document(node: Block) -> str:
    # The two ignore classes keep MathJax from typesetting text between dollar signs.
    return (
        '<div class="arrayviz mathjax_ignore tex2jax_ignore" '
        f'style="font-size:13px;line-height:1.65;padding-top:3px">{draw(node)}</div>'
    )


def draw(node: Block) -> str:
    match node:
        case nodes.Line(items):
            return _div(
                "display:flex;flex-wrap:wrap;align-items:baseline;gap:2px 10px", _items(items)
            )
        case nodes.Code(lines):
            style = f"{_STYLES['code']};white-space:pre;overflow-x:auto;margin:3px 0"
            return _div(style, "\n".join(map(_phrase, lines)))
        case nodes.Table():
            return _table(node)
        case nodes.Picture():
            return _div("line-height:0", _phrase(node))
        case nodes.Tiles():
            return _tiles(node)
        case nodes.Fold(summary, body, is_open):
            return (
                f'<details{" open" * is_open} style="min-width:0"><summary style="cursor:pointer">'
                f"{_items(summary, ' &nbsp;')}</summary>"
                f"{_div('margin:2px 0 4px 14px', _blocks(body))}</details>"
            )
        case nodes.Drawers(folds):
            return _div("display:flex;flex-wrap:wrap;gap:0 18px", _blocks(folds))
        case nodes.Stack(children, indent, ruled):
            style = "margin-left:4px;padding-left:10px" + f";border-left:1px solid {RULE}" * ruled
            return _div(style if indent else "min-width:0", _blocks(children))
        case nodes.Beside(children):
            style = "display:flex;flex-wrap:wrap;align-items:flex-start;gap:6px 20px;margin:6px 0"
            return _div(style, _blocks(children))
        case nodes.Card(children, tone):
            style = (
                f"border-left:3px solid {ACCENTS[tone]}b0;border-radius:4px;padding:6px 12px;"
                "background-color:#8888880f;margin-bottom:2px"
            )
            return _div(style, _blocks(children))
        case _:
            assert_never(node)


def _div(style: str, content: str) -> str:
    return f'<div style="{style}">{content}</div>'


def _blocks(children: Sequence[Block]) -> str:
    return "".join(map(draw, children))


def _items(items: Sequence[Phrase], separator: str = " ") -> str:
    return separator.join(f"<span>{_phrase(item)}</span>" for item in items)


def _phrase(phrase: Phrase) -> str:
    if isinstance(phrase, str):
        return escape(phrase)
    if isinstance(phrase, Span):
        title = f' title="{escape(phrase.tooltip)}"' if phrase.tooltip else ""
        return f'<span style="{_STYLES[phrase.tone]}"{title}>{escape(phrase.text)}</span>'
    if isinstance(phrase, Picture):
        return (
            f'<img src="{escape(phrase.uri())}" width="{phrase.width}" height="{phrase.height}" '
            f'alt="{escape(phrase.alt)}" style="margin:0;vertical-align:middle;'
            'background-color:transparent">'
        )
    return "".join(map(_phrase, phrase))


def _table(table: nodes.Table) -> str:
    styles = [_CELLS[side] for side in table.align]
    header = "".join(
        f'<th style="{style};font-weight:400;{_STYLES["muted"]}">{escape(title)}</th>'
        for style, title in zip(styles, table.header, strict=False)
    )
    rows = "".join(_row(row, styles) for row in table.rows)
    head = f'<tr style="background-color:transparent">{header}</tr>' if header else ""
    style = "margin:3px 0;font-size:12px;border-collapse:collapse;table-layout:auto;width:auto"
    return _div("overflow-x:auto", f'<table style="{style}">{head}{rows}</table>')


def _row(row: Sequence[Phrase], styles: Sequence[str]) -> str:
    tags = [f'<td style="{style}">' for style in styles]
    if 0 < len(row) < len(styles):
        tags[len(row) - 1] = f'<td colspan="{len(styles) - len(row) + 1}" style="{_CELLS["l"]}">'
    cells = "".join(f"{tag}{_phrase(cell)}</td>" for tag, cell in zip(tags, row, strict=False))
    return f"{_ROW}{cells}</tr>"


def _tiles(tiles: nodes.Tiles) -> str:
    def tile(tile: nodes.Tile) -> str:
        content = "<br>".join(map(_phrase, tile.lines))
        if tile.colour is None:
            return _div("padding:4px", content)
        colour = CATEGORIES[tile.colour % len(CATEGORIES)]
        return _div(f"padding:4px 8px;border-radius:4px;background-color:{colour}38", content)

    style = (
        f"display:grid;grid-template-columns:repeat({max(map(len, tiles.rows))},max-content);"
        "gap:3px;font-size:12px;line-height:1.35;text-align:center;overflow-x:auto;margin:4px 0"
    )
    return _div(style, "".join(tile(each) for row in tiles.rows for each in row))
