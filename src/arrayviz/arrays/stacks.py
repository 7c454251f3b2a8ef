"""Choosing which lines or planes of an array to draw, and reading their blocks."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

import numpy as np

from arrayviz.arrays import boxes
from arrayviz.arrays.canvas import Canvas, Cells
from arrayviz.arrays.cropping import Selection, cropped
from arrayviz.arrays.grid import Component
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Index, Layout, Values, Where
from arrayviz.arrays.request import Request
from arrayviz.arrays.sampling import Sample
from arrayviz.arrays.sparse import SparsePart
from arrayviz.arrays.tally import Tally

# Planes with no more elements than this, all together, are reduced on the host.
_GATHERED = 2**17


@dataclass(frozen=True)
class Subject:
    """What is to be drawn. `reader` reads the slice `indices` as an array of its own."""

    reader: Reader
    indices: Selection
    dtype: str
    sample: Sample
    layout: Layout
    request: Request

    @property
    def is_complex(self) -> bool:
        return "complex" in self.dtype

    @property
    def sparse_part(self) -> SparsePart | None:
        part = self.reader.parts[0]
        return part if isinstance(part, SparsePart) else None

    @property
    def stack_shape(self) -> Index:
        return tuple(self.reader.shape[axis] for axis in self.layout.stack)

    @property
    def stack_size(self) -> int:
        return math.prod(self.stack_shape)

    def ends(self, tally: Tally) -> tuple[float, float]:
        """The least and the greatest value, as they are drawn."""
        if not tally.count:
            return 0.0, 0.0
        return float(tally.low - self.sample.origin), float(tally.high - self.sample.origin)

    def where(self, item: int | None) -> Where:
        """In the whole array, the slice of one item of the stack, or of all of them."""
        held = {axis: 0 for axis, length in enumerate(self.reader.shape) if length == 1}
        if item is not None:
            held |= zip(self.layout.stack, boxes.unravel(item, self.stack_shape), strict=True)
        return tuple(
            taken[held[axis]] if axis in held and axis not in self.layout.axes else None
            for axis, taken in enumerate(self.indices)
        )

    def elements(self, items: Sequence[int]) -> Values:
        """Those items of the stack on the host, laid out as by `arranged`."""
        reader, stack = self.reader, self.layout.stack
        if len(items) == self.stack_size:
            return self.arranged(reader.whole())
        lengths = [1 if axis in stack else length for axis, length in enumerate(reader.shape)]
        indices = list(np.ix_(*map(np.arange, lengths)))
        # The items take the place of the first axis of the stack.
        along = [-1 if axis == stack[0] else 1 for axis in range(len(lengths))]
        for axis, held in zip(stack, np.unravel_index(items, self.stack_shape), strict=True):
            indices[axis] = held.reshape(along)
        return self.arranged(reader.gather(indices))

    def arranged(self, values: Values) -> Values:
        """An array with this one's axes, by item of the stack, the drawn axes and channel."""
        layout = self.layout
        last = [*layout.axes, *([] if layout.channel is None else [layout.channel])]
        order = [axis for axis in range(values.ndim) if axis not in last] + last
        channels = 1 if layout.channel is None else values.shape[layout.channel]
        lengths = [values.shape[axis] for axis in layout.axes]
        return values.transpose(order).reshape(-1, *lengths, channels)


@dataclass(frozen=True)
class Blocks:
    """Cells, and counts of the elements behind them, laid out as by `Subject.arranged`."""

    cells: Mapping[Component, Cells]
    good: Values
    nan: Values
    inf: Values


@dataclass(frozen=True)
class Stack:
    """The items that are drawn, numbered in C order, and the statistics of the whole subject."""

    items: Sequence[int]
    blocks: Blocks
    tally: Tally
    # For lines, the statistics of each.
    tallies: Sequence[Tally] = ()


def read_stack(
    subject: Subject,
    count: int,
    steps: Mapping[int, int],
    components: tuple[Component, ...],
    tally: Tally | None = None,
) -> Stack:
    """Reads `count` items in blocks of `steps`. If they are all, it takes one pass."""
    reader, stack = subject.reader, subject.layout.stack
    is_line = subject.layout.kind == "line"
    canvas_for = partial(
        Canvas, components=components, with_means=not is_line, origin=subject.sample.origin
    )
    all_steps = tuple(steps.get(axis, 1) for axis in range(len(reader.shape)))
    if count == subject.stack_size and not (is_line and len(stack) > 1):
        lane_axis = stack[0] if is_line and stack else None
        canvas = canvas_for(reader.shape, all_steps, lane_axis=lane_axis, factor=reader.scale)
        tally = reader.tally(canvas.grid).detached()
        tallies = [tally] if lane_axis is None else list(map(canvas.lane, range(count)))
        return Stack(range(count), _joined([canvas], components, subject.arranged), tally, tallies)
    tally = tally or reader.tally().detached()
    items = choose_items(subject, count, tally)
    if not is_line and count * math.prod(reader.shape) // subject.stack_size <= _GATHERED:
        # One read for all, which for a lazy array is one computation.
        values = subject.elements(items)
        canvas = canvas_for(values.shape, (1, *(steps[axis] for axis in subject.layout.axes), 1))
        HostPart.of(values, (0,) * values.ndim).tally(canvas.grid)
        return Stack(items, _joined([canvas], components, np.asarray), tally)
    crops = [cropped(reader, _selection(subject, item)) for item in items]
    canvases = [canvas_for(crop.shape, all_steps, factor=reader.scale) for crop in crops]
    tallies = [crop.tally(canvas.grid) for crop, canvas in zip(crops, canvases, strict=True)]
    return Stack(items, _joined(canvases, components, subject.arranged), tally, tallies)


def _selection(subject: Subject, item: int) -> Selection:
    held = dict(zip(subject.layout.stack, boxes.unravel(item, subject.stack_shape), strict=True))
    return tuple(
        range(held[axis], held[axis] + 1) if axis in held else range(length)
        for axis, length in enumerate(subject.reader.shape)
    )


def choose_items(subject: Subject, count: int, tally: Tally) -> Sequence[int]:
    """The first items, or in a cube some from end to end, and those that must not be missed.

    Those are the ones with the first NaN and the first inf, and in a cube with the largest value.
    """
    total, stack = subject.stack_size, subject.layout.stack
    if count == total:
        return range(total)

    def item_at(index: Index) -> int:
        return int(np.ravel_multi_index([index[axis] for axis in stack], subject.stack_shape))

    is_cube = subject.layout.kind == "cube"
    stats = tally.stats()
    wanted = [stats.first_nan, stats.first_inf]
    if tally.count and (is_cube or count == 1):
        wanted.insert(0, tally.find_high() if tally.high >= -tally.low else tally.find_low())
    musts = list(dict.fromkeys(item_at(index) for index in wanted if index))[:count]
    if is_cube:
        items = [(2 * slot + 1) * total // (2 * count) for slot in range(count)]
    else:
        # In a process that holds only some shards, the first items may be elsewhere.
        first = min(item_at(subject.reader.parts[0].start), total - count)
        items = list(range(first, first + count))
    for must in musts:
        if must not in items:
            others = (item for item in items if item not in musts)
            items[items.index(min(others, key=lambda item: abs(item - must)))] = must
    return sorted(items)


def _joined(
    canvases: Sequence[Canvas],
    components: tuple[Component, ...],
    arrange: Callable[[Values], Values],
) -> Blocks:
    def joined(pieces: Sequence[object], get: Callable[..., Values]) -> Values:
        arranged = [arrange(get(each)) for each in pieces]
        return arranged[0] if len(arranged) == 1 else np.concatenate(arranged)

    def cells(component: Component) -> Cells:
        pieces = [canvas.cells(component) for canvas in canvases]
        return Cells(*(joined(pieces, attrgetter(name)) for name in ("low", "high", "mean")))

    counts = (joined(canvases, attrgetter(name)) for name in ("count", "nan", "inf"))
    return Blocks({component: cells(component) for component in components}, *counts)
