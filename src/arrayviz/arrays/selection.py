"""A NumPy slice of an array, and statistics and searches over it that stay on the device."""

import ast
import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from arrayviz.arrays.boxes import Box, boxes
from arrayviz.arrays.device import DevicePart, Engine, Kernel
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Index, Values
from arrayviz.arrays.source import Part
from arrayviz.arrays.tally import Tally, merge

# The indices taken along each axis. An axis that an integer picks from keeps a length of one.
Selection: TypeAlias = tuple[range, ...]

_LONGEST_SLICE = 500
_SEARCH_ELEMENTS = 2**25
_GATHERED_ELEMENTS = 2**20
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
    return tuple(_along(axis, shape[axis], item) for axis, item in enumerate(items))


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


def _along(axis: int, length: int, item: int | slice) -> range:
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
        is_whole = selection == tuple(map(range, reader.shape))
        cropped = (piece for part in reader.parts for piece in _cropped(part, selection))
        parts = reader.parts if is_whole else cropped
        return merge([part.tally().moved(part.start) for part in parts])


def next_bad_value(reader: Reader, selection: Selection, after: Index | None) -> Index | None:
    """The next NaN or inf in C order, going round to the start, as an index into `selection`."""
    whole = tuple(range(len(taken)) for taken in selection)
    for region in [*_following(whole, after or ()), whole]:
        # In pieces, so that a near one is found without reading the rest.
        for box in boxes(tuple(map(len, region)), _SEARCH_ELEMENTS):
            piece = _cut(region, box)
            cuts = tuple(slice(each.start, each.stop) for each in piece)
            tally = tally_of(reader, _cut(selection, cuts))
            stats = tally.moved(tuple(each.start for each in piece)).stats()
            if found := [each for each in (stats.first_nan, stats.first_inf) if each is not None]:
                return min(found)
    return None


def _following(whole: Selection, position: Index) -> Iterator[Selection]:
    for axis in reversed(range(len(position))):
        held = (range(index, index + 1) for index in position[:axis])
        yield (*held, whole[axis][position[axis] + 1 :], *whole[axis + 1 :])


def _cut(selection: Selection, box: Box) -> Selection:
    return tuple(taken[cut] for taken, cut in zip(selection, box, strict=True))


def _cropped(part: Part, selection: Selection) -> Iterator[Part]:
    """What `part` holds of `selection`, as parts of the sliced array."""
    spans = [_overlap(*each) for each in zip(selection, part.start, part.shape, strict=True)]
    local = tuple(
        range(taken.start - start, taken.stop - start, taken.step)
        for taken, start in zip(_cut(selection, tuple(spans)), part.start, strict=True)
    )
    if not all(local):
        return
    start, shape = tuple(span.start for span in spans), tuple(map(len, local))
    if isinstance(part, DevicePart):
        yield DevicePart(_CroppedEngine(part.engine, local), start, shape)
    elif isinstance(part, HostPart):
        cuts: Any = (*(slice(r.start, r.stop if r.stop >= 0 else None, r.step) for r in local), ...)
        yield HostPart(part.data[cuts], start, None if part.mask is None else part.mask[cuts])
    else:
        for box in boxes(shape, _GATHERED_ELEMENTS):
            corner = tuple(first + cut.start for first, cut in zip(start, box, strict=True))
            yield _GatheredPart(part, _cut(local, box), corner)


@dataclass(frozen=True)
class _GatheredPart:
    """A piece of a lazy or sparse part, which is on the host only while it is being read."""

    part: Part
    selection: Selection
    start: Index

    @property
    def shape(self) -> Index:
        return tuple(map(len, self.selection))

    def gather(self, indices: Sequence[Values]) -> Values:
        return self.part.gather(_within(self.selection, indices))

    def tally(self) -> Tally:
        values = self.gather(np.ix_(*(np.arange(length) for length in self.shape)))
        return (
            HostPart(np.ma.getdata(values), self.start, np.ma.getmaskarray(values))
            .tally()
            .detached()
        )


def _within(selection: Selection, indices: Sequence[Values]) -> list[Values]:
    return [r.start + r.step * along for r, along in zip(selection, indices, strict=True)]


def _overlap(taken: range, start: int, length: int) -> slice:
    """Which items of `taken` are among the `length` indices from `start`."""
    rising = taken if taken.step > 0 else taken[::-1]
    first, last = bisect_left(rising, start), bisect_left(rising, start + length)
    return slice(first, last) if taken.step > 0 else slice(len(taken) - last, len(taken) - first)


@dataclass(frozen=True)
class _CroppedEngine:
    engine: Engine
    selection: Selection

    @property
    def box_elements(self) -> int:
        return max(1, self.engine.box_elements // math.prod(abs(r.step) for r in self.selection))

    def run(self, kernel: Kernel, box: Box, *constants: object) -> dict[str, Values]:
        taken = _cut(self.selection, box)
        bounds = tuple(slice(min(r[0], r[-1]), max(r[0], r[-1]) + 1) for r in taken)
        steps = tuple(r.step for r in taken)
        stepped = kernel if set(steps) <= {1} else _Stepped(kernel, steps)
        return self.engine.run(stepped, bounds, *constants)

    def gather(self, indices: Sequence[Values]) -> Values:
        return self.engine.gather(_within(self.selection, indices))


@dataclass(frozen=True)
class _Stepped:
    """A class, so that equal kernels are compiled once."""

    kernel: Kernel
    steps: Index

    def __call__(self, xp: Any, values: Any, *constants: object) -> dict[str, Any]:
        values = values[tuple(slice(None, None, abs(step)) for step in self.steps)]
        backwards = tuple(axis for axis, step in enumerate(self.steps) if step < 0)
        return self.kernel(xp, xp.flip(values, axis=backwards) if backwards else values, *constants)
