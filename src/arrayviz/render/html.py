"""Nodes as script-free HTML that reads well in three places.

An untrusted notebook keeps inline styles, but for `inherit` and some more. GitHub strips them all,
so structure comes from elements: `pre`, `table`, `blockquote`, `b`. JupyterLab's sanitised export
strips them too, and allows fewer elements still: see `exported`.
"""

from collections.abc import Sequence
from html import escape
from itertools import groupby
from typing import assert_never

from arrayviz.render import exported, nodes
from arrayviz.render.columns import INDENT, Columns, width_of
from arrayviz.render.nodes import Block, Cell, Phrase, Picture, Span, Tone
from arrayviz.render.theme import ACCENTS, CATEGORIES, MONOSPACE, RULE

_CHIP = "padding:1px 6px;border-radius:4px;"
_MONOSPACED = f"font:12px {MONOSPACE}"
# Undoes what pages do to `pre` and `code`.
_BARE = "background:none;padding:0"
_STYLES: dict[Tone, str] = {
    **{tone: f"{_CHIP}background-color:{colour}30" for tone, colour in ACCENTS.items()},
    "plain": "",
    "strong": "font-weight:600",
    "muted": "opacity:0.65",
    "code": f"{_MONOSPACED};{_BARE};white-space:normal",
    "warn": f"{_CHIP}background-color:{ACCENTS['warn']}50;font-weight:600",
    "bad": f"{_CHIP}background-color:{ACCENTS['bad']};color:#fff;font-weight:600",
    "highlight": f"background-color:{ACCENTS['warn']}45;border-radius:2px",
    "underline": f"background-color:{ACCENTS['bad']}25;border-bottom:2px solid {ACCENTS['bad']}",
}
_TAGS: dict[Tone, str] = {"strong": "b", "warn": "b", "bad": "b", "code": "code"}
_SIDES = {"l": "left", "r": "right"}
# In pixels, the height of a line in a table and in an outline, and a monospaced character's width.
_LINE, _OUTLINE_LINE, _CHARACTER = 18, 19, 7.22
_TABLE = "margin:3px 0;font-size:12px;table-layout:auto;width:auto"
# Overrides the stripes that JupyterLab gives to tables.
_UNSTRIPED = "background:none"


def document(node: Block) -> str:
    # The two ignore classes keep MathJax from typesetting text between dollar signs.
    whole = (
        '<div class="arrayviz mathjax_ignore tex2jax_ignore" '
        f'style="font-size:13px;line-height:1.65;padding-top:3px">{draw(node)}</div>'
    )
    # The name of a file that is not UTF-8 has lone surrogates, which no notebook can hold.
    return whole.encode(errors="backslashreplace").decode()


def draw(node: Block) -> str:
    match node:
        case nodes.Line(items):
            return _div(
                "display:flex;flex-wrap:wrap;align-items:baseline;gap:2px 4px", _items(items)
            )
        case nodes.Code(lines):
            return _pre(_lines(lines), 20, "3px 0")
        case nodes.Table():
            return _table(node)
        case nodes.Outline():
            return _outline(node)
        case nodes.Picture():
            return _div("line-height:0", _phrase(node))
        case nodes.Tiles():
            return _tiles(node)
        case nodes.Fold(summary, body, is_open, in_text):
            indented = _indented("margin:2px 0 4px 14px;padding:0;border:0", _blocks(body))
            fold = exported.fold(_items(summary), indented, is_open, in_text)
            return _div("min-width:0", fold)
        case nodes.Drawers(folds):
            drawers = (draw(each) if each.in_text else exported.omit(draw(each)) for each in folds)
            return _div("display:flex;flex-wrap:wrap;gap:0 18px", "".join(drawers))
        case nodes.Stack(children, True, ruled):
            border = f"border-left:1px solid {RULE}" if ruled else "border:0"
            return _indented(f"margin:0 0 0 4px;padding:0 0 0 10px;{border}", _blocks(children))
        case nodes.Stack(children):
            return _div("min-width:0", _blocks(children))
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


def _indented(style: str, content: str) -> str:
    return f'<blockquote style="{style}">{content}</blockquote>'


def _lines(lines: Sequence[Phrase]) -> str:
    return "\n".join(map(_phrase, lines))


def _pre(content: str, line_height: int, margin: str = "0") -> str:
    style = f"font:12px/{line_height}px monospace;{_BARE};margin:{margin};overflow-x:auto"
    return f'<pre style="{style}">{_code(content)}</pre>'


def _code(content: str) -> str:
    """An exported notebook has no monospaced font in a bare `pre`."""
    return f'<code style="{_MONOSPACED};white-space:pre;{_BARE}">{content}</code>'


def _blocks(children: Sequence[Block]) -> str:
    return "".join(map(draw, children))


def _items(items: Sequence[Phrase]) -> str:
    """Part of each gap is a wide space, which sets the items apart without styles too."""
    return "<span>" + "&ensp;</span> <span>".join(map(_phrase, items)) + "</span>"


def _phrase(phrase: Phrase) -> str:
    if isinstance(phrase, str):
        return escape(phrase)
    if isinstance(phrase, Span):
        tag, style = _TAGS.get(phrase.tone, "span"), _STYLES[phrase.tone]
        attributes = f' style="{style}"' if style else ""
        attributes += f' title="{escape(phrase.tooltip)}"' if phrase.tooltip else ""
        return f"<{tag}{attributes}>{escape(phrase.text)}</{tag}>"
    if isinstance(phrase, Picture):
        return exported.omit(
            f'<img src="{escape(phrase.uri())}" width="{phrase.width}" height="{phrase.height}" '
            f'alt="{escape(phrase.alt)}" style="margin:0;vertical-align:middle;'
            'background-color:transparent">',
            "span",
        )
    return "".join(map(_phrase, phrase))


def _table(table: nodes.Table) -> str:
    rows = []
    if table.header:
        # The sanitised export would print a `th` as text.
        titles = _cells([Span(title, "muted") for title in table.header], table)
        rows.append(f'<tr style="{_UNSTRIPED}">{titles}</tr>')
    for number, row in enumerate(table.rows):
        rows.append(
            f'<tr style="{_UNSTRIPED};border-top:1px solid {RULE}">{_cells(row, table)}</tr>'
        )
        if number in table.unfolds:
            rows.append(_unfolding(row, table.unfolds[number], len(table.align)))
    style = f"{_TABLE};border-collapse:collapse"
    return _div("overflow-x:auto", f'<table style="{style}">{"".join(rows)}</table>')


def _cells(row: Sequence[Cell], table: nodes.Table) -> str:
    is_tall = _lines_in(row) > 1
    spare = len(table.align) - len(row)
    cells = []
    for column, (cell, side) in enumerate(zip(row, table.align, strict=False)):
        runs_on = spare > 0 and column == len(row) - 1
        if not isinstance(cell, nodes.Code):
            content = _phrase(cell)
        elif is_tall:
            content = _pre(_lines(_rectangular(cell)), _LINE)
        else:
            content = f'<span style="font-family:{MONOSPACE}">{_phrase(cell.lines[0])}</span>'
        # The first column leaves room for the marker of a row that unfolds.
        margin = "16px" if table.unfolds and not column else "0"
        style = "padding:0"
        if content:
            style = f"padding:1px 12px 1px {margin};text-align:{_SIDES['l' if runs_on else side]}"
            style += ";white-space:pre" * (" " in content or "-" in content)
            style += ";vertical-align:top" * is_tall
            style += f";line-height:{_LINE}px" * (is_tall or bool(table.unfolds))
        span = f' colspan="{spare + 1}"' * runs_on
        cells.append(f'<td{span} style="{style}">{content}</td>')
    return "".join(cells)


def _lines_in(row: Sequence[Cell]) -> int:
    return len(last.lines) if row and isinstance(last := row[-1], nodes.Code) else 1


def _rectangular(code: nodes.Code) -> list[Phrase]:
    """Lines of one length, which stay lined up in a cell that a page aligns to the right."""
    widths = list(map(width_of, code.lines))
    return [
        [*nodes.inlines(line), " " * (max(widths) - width)]
        for line, width in zip(code.lines, widths, strict=True)
    ]


def _unfolding(row: Sequence[Cell], body: Block, columns: int) -> str:
    """A row of no height until it is opened, whose marker is pulled up beside `row`."""
    height = _LINE * _lines_in(row)
    marker = f"margin-top:-{height}px;height:{height}px;line-height:{_LINE - 2}px;width:14px"
    return exported.omit(
        f'<td colspan="{columns}" style="padding:0;text-align:left"><details>'
        f'<summary title="Unfold" style="{marker};position:relative;opacity:0.65;cursor:pointer;'
        'overflow:hidden;white-space:nowrap">&ensp;more</summary>'
        f"{_div('margin:4px 0 6px 16px;font-size:13px;line-height:1.65', draw(body))}"
        "</details></td>",
        "tr",
        _UNSTRIPED,
    )


def _outline(outline: nodes.Outline) -> str:
    header = nodes.Entry([Span(title, "muted") for title in outline.header])
    rows = _entries([header, *outline.entries], Columns.of(outline), 0)
    # A chip's padding would push the columns after it out of line.
    rows = rows.replace(f'style="{_CHIP}', f'style="margin:0 -6px;{_CHIP}')
    style = f"{_MONOSPACED};line-height:{_OUTLINE_LINE}px;margin:3px 0;padding-left:16px"
    return _div("overflow-x:auto", _div(f"{style};display:table", rows))


def _entries(entries: Sequence[nodes.Entry], columns: Columns, indent: int) -> str:
    """Entries `indent` characters from the left edge, where the element around them begins."""

    def lines(entry: nodes.Entry, extra: int) -> list[str]:
        line = " " * extra + "".join(map(_phrase, columns.line(entry.cells, indent + extra)))
        below = (each for child in entry.children for each in lines(child, extra + INDENT))
        return [line.rstrip(), *below]

    def fold(entry: nodes.Entry) -> str:
        title = _code("".join(map(_phrase, columns.line(entry.cells, indent))).rstrip())
        children = _entries(entry.children, columns, indent + INDENT)
        body = _indented(f"margin:0 0 0 {INDENT * _CHARACTER}px;padding:0;border:0", children)
        hanging = ";list-style-position:outside"
        return exported.fold(title, body, bool(entry.open), entry.in_text, hanging)

    drawn = []
    for is_plain, run in groupby(entries, lambda entry: entry.open is None):
        if is_plain:
            text = "\n".join(line for entry in run for line in lines(entry, 0))
            drawn.append(_pre(text, _OUTLINE_LINE))
        else:
            drawn += map(fold, run)
    return "".join(drawn)


def _tiles(tiles: nodes.Tiles) -> str:
    def cell(tile: nodes.Tile) -> str:
        style = "padding:4px 8px;text-align:center;line-height:1.35"
        if tile.colour is not None:
            colour = CATEGORIES[tile.colour % len(CATEGORIES)]
            style += f";border-radius:4px;background-color:{colour}38"
        lines = "".join(f"<div>{_phrase(line)}</div>" for line in tile.lines)
        return f'<td style="{style}">{lines}</td>'

    rows = "".join(f'<tr style="{_UNSTRIPED}">{"".join(map(cell, row))}</tr>' for row in tiles.rows)
    style = f"{_TABLE};border-collapse:separate;border-spacing:3px"
    return _div("overflow-x:auto", f'<table style="{style}">{rows}</table>')
