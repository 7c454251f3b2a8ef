"""An excerpt as NumPy would print it."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from arrayviz.arrays.excerpts import corner_indices, edge_items
from arrayviz.arrays.records import Excerpt, Summary, Values

# What a card has room for, once escaped.
_MOST_CHARACTERS = 13_000
_LINE_WIDTH, _NUMPY_LINE_WIDTH = 96, 75
_MOST_ON_ONE_LINE = 8
# While these print options are as NumPy sets them, a lone float has all its digits.
_FLOAT_DEFAULTS = {
    "precision": 8,
    "suppress": False,
    "formatter": None,
    "floatmode": "maxprec",
    "sign": "-",
}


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


def one_line(summary: Summary) -> str:
    """All of a very small array."""
    excerpt = summary.excerpt
    assert excerpt
    if excerpt.values.ndim == 0:
        return _scalar(excerpt.values, summary.dtype)
    text = _text(excerpt.values, excerpt.edge, sys.maxsize)
    if excerpt.values.dtype.kind == "O":
        return " ".join(map(str.strip, filter(None, text.split("\n"))))
    return " ".join(text.split()).replace("[ ", "[").replace(" ,", ",").replace(" ]", "]")


def lines(summary: Summary, width: int) -> list[str]:
    """The values of a small array, laid out by NumPy unless they are few enough for one line."""
    excerpt = summary.excerpt
    assert excerpt
    is_row = excerpt.values.ndim < 2 or summary.size <= _MOST_ON_ONE_LINE
    if is_row and (len(line := one_line(summary)) <= width or not summary.shape):
        return [line]
    return _text(excerpt.values, excerpt.edge, min(width, _line_width())).split("\n")


def _scalar(value: Values, dtype: str) -> str:
    options: Mapping[str, object] = np.get_printoptions()
    is_float = value.dtype.kind in "fc" and not np.ma.is_masked(value)
    if is_float and any(options[name] != default for name, default in _FLOAT_DEFAULTS.items()):
        return np.array2string(np.asarray(value))
    if value.dtype == np.float64 and dtype != "float64":
        # Widened to be scaled, so the later digits mean nothing.
        return f"{value.item():.7g}"
    return str(_cells(value).item())


def _line_width() -> int:
    """NumPy's default would wrap the corners of a matrix of floats."""
    chosen = int(np.get_printoptions()["linewidth"])
    return _LINE_WIDTH if chosen == _NUMPY_LINE_WIDTH else chosen


def _escaped_length(text: str) -> int:
    return len(text.encode()) + sum(14 * text.count(character) for character in "<>&\"'$\\")


def _text(values: Values, edge: int | None, width: int | None = None) -> str:
    native = values.dtype.kind in "biufcmM" and values.dtype.isbuiltin != 2
    as_numpy = native and not np.ma.is_masked(values)
    if not as_numpy:
        numeric = values.dtype.kind != "O"
        values = _cells(values)
        widest = max(map(len, values.flat))
        widest *= widest < 24 and numeric
    return np.array2string(
        np.asarray(values),
        max_line_width=width or _line_width(),
        separator=", ",
        threshold=sys.maxsize if edge is None else 1,
        edgeitems=edge,
        formatter=None if as_numpy else {"object": lambda cell: str(cell).rjust(widest)},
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
