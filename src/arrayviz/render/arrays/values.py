"""An excerpt as NumPy would print it."""

import sys
from typing import Any

import numpy as np

from arrayviz.arrays.excerpts import corner_indices, edge_items
from arrayviz.arrays.records import Excerpt, Summary, Values

# What a card has room for, once escaped.
_MOST_CHARACTERS = 13_000
_LINE_WIDTH = 96


def slice_label(where: tuple[int | None, ...]) -> str:
    return f"[{', '.join(':' if held is None else str(held) for held in where)}]"


def printed(excerpt: Excerpt, room: int) -> tuple[str, str]:
    """A title that says how much is shown, and the text, in at most `room` bytes."""
    values, where = excerpt.values, excerpt.where
    room, edge = min(room, _MOST_CHARACTERS), excerpt.edge or edge_items()
    if excerpt.edge is None:
        text = _text(values, None)
        if _escaped_length(text) <= room:
            return "values", text
        where = (*[0] * (values.ndim - 2), *where[-2:])
        ends = [corner_indices(length, edge) for length in values.shape[-2:]]
        # The ellipsis keeps the result an array when there are no axes.
        corners: Any = (*where[:-2], *np.ix_(*ends), ...)
        values = values[corners]
    texts = (_text(values, items) for items in (edge, min(edge, 3), 1))
    text = next((text for text in texts if _escaped_length(text) <= room), "…")
    title = "first and last values" if len(where) == 1 else "corner values"
    return (f"{title} of {slice_label(where)}" if len(where) > 2 else title), text


def one_line(summary: Summary, precision: int | None = None) -> str:
    """All of a very small array."""
    excerpt = summary.excerpt
    assert excerpt
    if excerpt.values.ndim == 0:
        if excerpt.values.dtype == np.float64 and summary.dtype != "float64":
            # Widened to be scaled, so the later digits mean nothing.
            return f"{excerpt.values.item():.7g}"
        return str(_cells(excerpt.values).item())
    return (
        " ".join(_text(excerpt.values, None, precision).split())
        .replace("[ ", "[")
        .replace(" ,", ",")
        .replace(" ]", "]")
    )


def _escaped_length(text: str) -> int:
    return len(text.encode()) + sum(14 * text.count(character) for character in "<>&\"'$\\")


def _text(values: Values, edge: int | None, precision: int | None = None) -> str:
    native = values.dtype.kind in "biufcmM" and values.dtype.isbuiltin != 2
    as_numpy = native and not np.ma.is_masked(values)
    if not as_numpy:
        numeric = values.dtype.kind != "O"
        values = _cells(values)
        width = max(map(len, values.flat))
        width *= width < 24 and numeric
    return np.array2string(
        np.asarray(values),
        max_line_width=_LINE_WIDTH,
        precision=precision,
        separator=", ",
        threshold=sys.maxsize if edge is None else 1,
        edgeitems=edge,
        formatter=None if as_numpy else {"object": lambda cell: str(cell).rjust(width)},
    )


def _cells(values: Values) -> Values:
    """Each value as text, and "--" for each that is masked."""
    visible = ~np.ma.getmaskarray(values)
    shown = np.ma.getdata(values)[visible]
    cells = np.full(values.shape, "--", object)
    if values.ndim and values.dtype.kind == "f" and values.dtype.isbuiltin != 2:
        line = np.array2string(shown, sys.maxsize, separator="\0", threshold=sys.maxsize)
        cells[visible] = line[1:-1].split("\0")
    else:
        cells[visible] = [str(item) for item in shown]
    return cells
