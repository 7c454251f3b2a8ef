"""A NumPy slice of an array, and statistics and searches over it that stay on the device."""

import ast
from collections.abc import Iterator
from typing import Any

import numpy as np

from arrayviz.arrays import device
from arrayviz.arrays.boxes import boxes
from arrayviz.arrays.cropping import Selection as Selection
from arrayviz.arrays.cropping import cropped, cut_from
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Index, Values
from arrayviz.arrays.tally import Tally, merge

_LONGEST_SLICE = 500
_SEARCH_ELEMENTS = 2**25
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "…": "...", "：": ":", "，": ","})
_HINT = "Write integers, slices and ..., as in 0, 10:20, ::2."


def parse_slice(text: str, shape: Index) -> Selection:
    """Reads `0, ::2`, `[0, ::2]` or `x[0, ::2]`. Nothing in it is evaluated."""
    if len(text) > _LONGEST_SLICE:
        raise ValueError(f"The slice is longer than {_LONGEST_SLICE} characters.")
    items = _items(text.translate(_TYPOGRAPHY).strip())
    given = len(items) - items.count(...)
    if items.count(...) > 1:
        raise ValueError("A slice can have only one ellipsis.")
    if given > len(shape):
        raise ValueError(f"The slice has {given} indices, but the shape is {shape}.")
    gap = items.index(...) if ... in items else len(items)
    items[gap : gap + 1] = [slice(None)] * (len(shape) - given)
    return tuple(along_axis(axis, shape[axis], item) for axis, item in enumerate(items))


def _items(text: str) -> list[Any]:
    if not text.strip("[] "):
        return []
    if not text.endswith("]"):
        text = f"[{text}]"
    try:
        node = ast.parse(f"x{text}" if text.startswith("[") else text, mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        node = None
    if not (isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name | ast.Attribute)):
        raise ValueError(f"Cannot read the slice. {_HINT}")
    nodes = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    # None would add an axis of length one, which changes nothing that can be seen.
    return [item for item in map(_item, nodes) if item is not None]


def _item(node: ast.expr) -> Any:
    if isinstance(node, ast.Slice):
        return slice(*(each and _integer(each) for each in (node.lower, node.upper, node.step)))
    return ... if isinstance(node, ast.Constant) and node.value is ... else _integer(node)


def _integer(node: ast.expr) -> int | None:
    match node:
        case ast.Constant(None):
            return None
        case ast.Constant(int(value)) if not isinstance(value, bool):
            return value
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, ast.Constant(int(value))):
            return -value if isinstance(sign, ast.USub) else value
    raise ValueError(f"{ast.unparse(node)} is not an integer. {_HINT}")


def along_axis(axis: int, length: int, item: int | slice) -> range:
    if isinstance(item, int):
        if not -length <= item < length:
            raise ValueError(f"Index {item} is out of bounds for axis {axis} of size {length}.")
        return range(item % length, item % length + 1)
    if item.step == 0:
        raise ValueError("The step of a slice cannot be zero.")
    taken = range(length)[item]
    return taken if len(taken) > 1 else range(taken.start, taken.start + len(taken))


def indices_of(taken: range) -> Values:
    return np.arange(taken.start, taken.stop, taken.step)


def tally_of(reader: Reader, selection: Selection) -> Tally:
    """Statistics of the stored values in `selection`, with indices into it."""
    with np.errstate(all="ignore"):
        parts = cropped(reader, selection).parts
        return merge([part.tally().moved(part.start) for part in parts])


def next_bad_value(reader: Reader, selection: Selection, after: Index | None) -> Index | None:
    """The next NaN or inf in C order, going round to the start, as an index into `selection`."""
    if on_devices := cropped(reader, selection).device_parts:
        # A device would compile for each shape of piece, and is quick to read everything.
        return device.next_bad(on_devices, after)
    whole = tuple(range(len(taken)) for taken in selection)
    for region in [*_following(whole, after or ()), whole]:
        # In pieces, so that a near one is found without reading the rest.
        for box in boxes(tuple(map(len, region)), _SEARCH_ELEMENTS):
            piece = cut_from(region, box)
            cuts = tuple(slice(each.start, each.stop) for each in piece)
            tally = tally_of(reader, cut_from(selection, cuts))
            stats = tally.moved(tuple(each.start for each in piece)).stats()
            if found := [each for each in (stats.first_nan, stats.first_inf) if each is not None]:
                return min(found)
    return None


def _following(whole: Selection, position: Index) -> Iterator[Selection]:
    for axis in reversed(range(len(position))):
        held = (range(index, index + 1) for index in position[:axis])
        yield (*held, whole[axis][position[axis] + 1 :], *whole[axis + 1 :])
