"""Cutting an array into blocks, one for each cell of its picture.

A part that is given a `Grid` reduces its blocks while it takes its statistics, where the data is,
and sends a `Patch` for each box that it read. A `Canvas` joins the patches.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from arrayviz.arrays import boxes
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.records import Index, Values
from arrayviz.arrays.tally import Tally

# What is reduced. The "value" of a complex number is its magnitude.
Component: TypeAlias = Literal["value", "real", "imag"]
# Along one axis of a box, each run of equal blocks as (how many, their length).
Runs: TypeAlias = tuple[tuple[int, int], ...]


class Extent(NamedTuple):
    """Of each block's finite, unmasked elements. `total` is None unless means are wanted."""

    low: Values
    high: Values
    total: Values | None


@dataclass(slots=True)
class Patch:
    """The blocks that a box of the array touches, as far as they lie in that box."""

    start: Index
    runs: tuple[Runs, ...]
    extents: list[Extent]
    # For each block, how many elements are "nan", "inf" or "masked". Absent if none is.
    gaps: dict[str, Values]
    # The statistics of the box, if the grid has lanes.
    tally: Tally


@dataclass(frozen=True, slots=True)
class Grid:
    # The length of a block along each axis.
    steps: Index
    receive: Callable[[Patch], None]
    # The index in the whole array of the first element of what this grid is handed to.
    offset: Index
    components: tuple[Component, ...] = ("value",)
    with_means: bool = True
    # No box spans two indices of this axis, so that each index gets statistics of its own.
    lane_axis: int | None = None

    def at(self, start: Index) -> "Grid":
        """For a part or a box that begins at `start`."""
        return replace(self, offset=self._shifted(start)) if any(start) else self

    def _shifted(self, start: Index) -> Index:
        return tuple(a + b for a, b in zip(self.offset, start, strict=True))

    def runs(self, box: Box) -> tuple[Runs, ...]:
        return tuple(
            _runs(cut.stop - cut.start, (offset + cut.start) % step, step)
            for cut, offset, step in zip(box, self.offset, self.steps, strict=True)
        )

    def send(
        self,
        box: Box,
        runs: tuple[Runs, ...],
        extents: list[Extent],
        gaps: dict[str, Values],
        tally: Tally,
    ) -> None:
        start = self._shifted(boxes.start_of(box))
        # Without the means to find its extremes, a tally keeps no data alive and can be pickled.
        own = Tally() if self.lane_axis is None else replace(tally, find_low=tuple, find_high=tuple)
        self.receive(Patch(start, runs, extents, gaps, own))


def boxes_for(grid: Grid | None, shape: Index, limit: int, order: Index = ()) -> Iterator[Box]:
    """Boxes of at most `limit` elements, cut first along the axes that come first in `order`.

    They end where blocks do, so that few differ in their runs: a device compiles for each.
    """
    axes = order or range(len(shape))
    lane_axis = grid.lane_axis if grid else None
    lengths = tuple(1 if axis == lane_axis else shape[axis] for axis in axes)
    borders = [(grid.steps[axis], grid.offset[axis]) for axis in axes] if grid else None
    for ordered in boxes.boxes(lengths, limit, borders):
        box = tuple(ordered[axes.index(axis)] for axis in range(len(shape)))
        if lane_axis is None:
            yield box
            continue
        for lane in range(shape[lane_axis]):
            yield (*box[:lane_axis], slice(lane, lane + 1), *box[lane_axis + 1 :])


@lru_cache(maxsize=256)
def _runs(length: int, phase: int, step: int) -> Runs:
    head = min(length, -phase % step)
    whole, tail = divmod(length - head, step)
    return tuple(run for run in ((1, head), (whole, step), (1, tail)) if all(run))


def block_sizes(runs: tuple[Runs, ...]) -> Values:
    """How many elements each block has, as floats that broadcast to the blocks' shape."""
    return reduce(np.multiply.outer, map(_lengths, runs), np.ones(()))


@lru_cache(maxsize=256)
def _lengths(runs: Runs) -> Values:
    counts, lengths = zip(*runs, strict=True)
    return np.repeat(np.array(lengths, float), counts)


def reduce_blocks(xp: Any, fold: Callable[[Any], Any], values: Any, runs: tuple[Runs, ...]) -> Any:
    """One number for each block of `values`. `fold` reduces axis 2 of an array with four axes."""
    shape = list(values.shape)
    for axis, along in enumerate(runs):
        if all(length == 1 for _, length in along):
            continue
        outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
        rows, start, pieces = xp.reshape(values, (outer, shape[axis], inner)), 0, []
        for count, length in along:
            run = rows[:, start : start + count * length, :]
            pieces.append(fold(xp.reshape(run, (outer, count, length, inner))))
            start += count * length
        values = pieces[0] if len(pieces) == 1 else xp.concat(pieces, axis=1)
        shape[axis] = values.shape[1]
    return xp.reshape(values, tuple(shape))
