"""The values of an array that get printed, chosen as `np.set_printoptions` says."""

from typing import Any

import numpy as np

from arrayviz.arrays.brief import brief
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Excerpt, Summary, Values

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


def excerpt(reader: Reader, summary: Summary, where: tuple[int | None, ...]) -> Excerpt:
    """All the values, or the corners of the slice that holds the axes with an index in `where`."""
    shape = reader.shape
    if summary.size <= max(most_printed(), 1) and summary.nbytes <= _MOST_PRINTED_BYTES:
        values = reader.window([np.arange(length) for length in shape])
        return Excerpt(_printable(values), None, (None,) * len(shape))
    edge = edge_items()
    indices = [
        corner_indices(length, edge) if held is None else np.array([held])
        for length, held in zip(shape, where, strict=True)
    ]
    shown = [len(along) for along, held in zip(indices, where, strict=True) if held is None]
    return Excerpt(_printable(reader.window(indices).reshape(shown)), edge, where)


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
