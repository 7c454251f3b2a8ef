"""The values of an array that get printed, chosen as `np.set_printoptions` says."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from arrayviz.arrays.brief import brief, is_array
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Excerpt, Values
from arrayviz.arrays.source import Source, source_of

# Whatever the print options, a display has no room for more than this.
_MOST_PRINTED, _MOST_PRINTED_BYTES, _LONGEST_EDGE = 10_000, 2**20, 40
_MOST_IN_ITEM = 12
# Long strings are shortened, unless each fits its share of this many characters.
_ROOM_FOR_STRINGS = 2000


def most_printed() -> int:
    """Up to this many elements, an array is printed whole."""
    return int(min(np.get_printoptions()["threshold"], _MOST_PRINTED))


def edge_items() -> int:
    """How many items are printed at each end of an axis that is cut."""
    return max(1, min(np.get_printoptions()["edgeitems"], _LONGEST_EDGE))


def excerpt(source: Source, reader: Reader, where: tuple[int | None, ...]) -> Excerpt:
    """All the values, or the corners of the slice that holds the axes with an index in `where`."""
    shape, summary = reader.shape, source.summary
    if summary.size <= max(most_printed(), 1) and summary.nbytes <= _MOST_PRINTED_BYTES:
        values = printable_at(source, reader, [np.arange(length) for length in shape])
        return Excerpt(values, None, (None,) * len(shape))
    edge = edge_items()
    indices = [
        corner_indices(length, edge) if held is None else np.array([held])
        for length, held in zip(shape, where, strict=True)
    ]
    shown = [len(along) for along, held in zip(indices, where, strict=True) if held is None]
    return Excerpt(printable_at(source, reader, indices).reshape(shown), edge, where)


def printable_at(source: Source, reader: Reader, indices: Sequence[Values]) -> Values:
    """Every combination of the given indices along each axis, as an excerpt holds values."""
    values = reader.window(indices)
    if source.spread is None:
        return _printable(values)
    spreads = Reader(source_of(source.spread)).window(indices)
    pairs = zip(values.ravel().tolist(), spreads.ravel().tolist(), strict=True)
    return np.array([_plus_minus(*pair) for pair in pairs], object).reshape(values.shape)


def _plus_minus(mean: float | None, spread: float | None) -> str:
    """The spread has one digit, or two if one would be off by over 5%. The mean ends with it."""
    if mean is None or spread is None:
        return "--"
    if isinstance(mean, complex) or not (math.isfinite(mean) and 0 < spread < math.inf):
        return f"{mean:.6g} ± {spread:.2g}"
    digits = 0 if abs(float(f"{spread:.0e}") - spread) <= spread / 20 else 1
    last = int(f"{spread:.{digits}e}".partition("e")[2]) - digits
    power = int(f"{max(abs(mean), spread):e}".partition("e")[2])
    if -4 <= power < 6:
        places = max(-last, 0)
        return f"{round(mean, -last):z.{places}f} ± {round(spread, -last):.{places}f}"
    places, size = max(power - last, 0), 10.0**power
    return f"({mean / size:z.{places}f} ± {spread / size:.{places}f})e{power}"


def plain_text(item: object) -> str:
    """A name, a category or any other item that is no number, without quotes."""
    if isinstance(item, bytes):
        return item.decode(errors="replace")
    # A class with a `__str__` of its own, such as a date's, has one that is meant to be read.
    is_readable = type(item).__str__ is not object.__str__ and not is_array(item)
    return str(item) if is_readable else brief(item)


def corner_indices(length: int, edge: int) -> Values:
    """The ends of an axis, and one item between them that NumPy prints as an ellipsis."""
    if length <= 2 * edge:
        return np.arange(length)
    return np.array([*range(edge + 1), *range(length - edge, length)])


def _printable(values: Values) -> Values:
    """Numbers and dates as they are. The rest becomes text, which keeps no object alive."""
    if values.dtype.kind not in "OSUT" and values.dtype.type not in (np.void, np.record):
        return values
    texts = np.empty(values.size, object)
    items = zip(np.ma.getdata(values).flat, np.ma.getmaskarray(values).flat, strict=True)
    longest = _ROOM_FOR_STRINGS // max(values.size, 1)
    texts[:] = [
        repr(str(item))
        if isinstance(item, str) and not mask and len(item) <= longest
        else _item_text(item, mask, values.dtype)
        for item, mask in items
    ]
    return texts.reshape(values.shape)


def _item_text(item: Any, mask: Any, dtype: np.dtype[Any]) -> str:
    if dtype.subdtype:
        items = zip(item.flat[:_MOST_IN_ITEM], mask.flat, strict=False)
        texts = [_item_text(*each, dtype.base) for each in items]
        return f"[{', '.join(texts)}{', ...' * (item.size > len(texts))}]"
    if dtype.names:
        texts = [
            _item_text(item[name], mask[name], dtype[name]) for name in dtype.names[:_MOST_IN_ITEM]
        ]
        return f"({', '.join(texts)}{', ...' * (len(dtype.names) > len(texts))})"
    if mask:
        return "--"
    return (
        str(item)
        if dtype.kind in "biufcmM"
        else brief(item.item() if dtype.kind in "SUV" else item)
    )
