"""Arrays that are read a box at a time: those in files, and those that need decoding."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from arrayviz.arrays import boxes, progress
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.cropping import Selection, cut_from, overlap, within
from arrayviz.arrays.grid import Grid
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.records import Index, Summary, Values
from arrayviz.arrays.source import Source
from arrayviz.arrays.tally import Tally, merge

# Gives a box of the array on the host, masked where values are missing. Its slices have no step.
ReadBox: TypeAlias = Callable[[Box], Values]

# One box is in memory at a time, with the few copies that decoding makes of it.
BOX_BYTES = 2**24
# Scattered elements that are this close together cost less to read at once than one by one.
_NEARBY_BYTES = 2**18


def stored_source(
    summary: Summary,
    read: ReadBox,
    *,
    lazy: bool,
    chunk: Index | None = None,
    bytes_per_element: int = 0,
) -> Source:
    """`chunk` is the shape of the blocks that the library has to read whole, if it has such.

    `bytes_per_element` is for a column, of which each element is read with the rest of its row.
    """
    origin = (0,) * len(summary.shape)
    itemsize = max(bytes_per_element, summary.nbytes // max(summary.size, 1))
    whole = tuple(map(range, summary.shape))
    part = BoxPart(read, whole, origin, chunk or (1,) * len(origin), max(itemsize, 4))
    return Source(summary, lambda: [part], lazy=lazy)


@dataclass(frozen=True)
class BoxPart:
    read: ReadBox
    # The indices of the stored array that this part has.
    selection: Selection
    start: Index
    chunk: Index
    itemsize: int

    @property
    def shape(self) -> Index:
        return tuple(map(len, self.selection))

    def sliced(self, cuts: Box, start: Index) -> "BoxPart":
        taken = cut_from(self.selection, cuts[: len(self.selection)])
        return replace(self, selection=taken, start=start)

    def tally(self, grid: Grid | None = None) -> Tally:
        pieces = list(self.boxes())
        stretches = boxes.stretches_per_box(len(pieces))
        return merge([self._tally_box(box, grid, stretches) for box in pieces])

    def boxes(self) -> Iterator[Box]:
        """Boxes of this part that end where chunks do, so that no chunk is read twice."""
        bounds = [
            range(min(taken[0], taken[-1]) // length * length, max(taken[0], taken[-1]) + 1)
            for taken, length in zip(self.selection, self.chunk, strict=True)
        ]
        tile = grown(self.chunk, tuple(map(len, bounds)), BOX_BYTES // self.itemsize)
        cuts = (
            (overlap(taken, first, length) for first in span[::length])
            for taken, span, length in zip(self.selection, bounds, tile, strict=True)
        )
        return product(*([cut for cut in along if cut.start < cut.stop] for along in cuts))

    def values_in(self, box: Box) -> Values:
        taken = cut_from(self.selection, box)
        values = self.read(tuple(slice(min(r[0], r[-1]), max(r[0], r[-1]) + 1) for r in taken))
        # The ellipsis keeps the result an array when there are no axes.
        steps: Any = (*(slice(None, None, each.step) for each in taken), ...)
        stepped: Values = np.asanyarray(values)[steps]
        return stepped

    def count_masked(self) -> int:
        count = 0
        for box in self.boxes():
            count += int(np.count_nonzero(self._mask_in(box)))
            progress.advance(math.prod(boxes.shape_of(box)))
        return count

    def _mask_in(self, box: Box) -> Any:
        return np.ma.getmask(self.values_in(box))

    def _tally_box(self, box: Box, grid: Grid | None, stretches: int) -> Tally:
        def read(grid: Grid | None = None) -> Tally:
            return HostPart.of(self.values_in(box), self.start).tally(grid)

        # The values are let go, and read again for the one box whose extreme is wanted.
        tally = read(grid and grid.at(boxes.start_of(box)))
        tally.find_low, tally.find_high = lambda: read().find_low(), lambda: read().find_high()
        tally.nan_at, tally.inf_at = (
            None if rows is None else rows[:: -(-len(rows) // stretches)].copy()
            for rows in (tally.nan_at, tally.inf_at)
        )
        return tally.moved(boxes.start_of(box))

    def gather(self, indices: Sequence[Values]) -> Values:
        if not indices:
            return self.values_in(()).copy()
        wanted = within(self.selection, indices)
        shape = np.broadcast_shapes(*(np.shape(along) for along in wanted))
        if not math.prod(shape):
            return np.zeros(shape, self.values_in((slice(0, 1),) * len(wanted)).dtype)
        extent = tuple(int(np.ptp(along)) + 1 for along in wanted)
        if math.prod(extent) * self.itemsize <= BOX_BYTES:
            return self._picked(wanted)
        points = [np.broadcast_to(along, shape).ravel() for along in wanted]
        tile = grown(self.chunk, extent, _NEARBY_BYTES // self.itemsize)
        owners = np.array([along // length for along, length in zip(points, tile, strict=True)])
        order = np.lexsort(owners[::-1])
        firsts = np.flatnonzero(np.diff(owners[:, order]).any(axis=0)) + 1
        pieces = [self._picked([along[run] for along in points]) for run in np.split(order, firsts)]
        gathered: Values = joined(pieces)[np.argsort(order)].reshape(shape)
        return gathered

    def _picked(self, wanted: Sequence[Values]) -> Values:
        """Reads the least box that holds all of `wanted`."""
        box = tuple(slice(int(np.min(along)), int(np.max(along)) + 1) for along in wanted)
        # A sample of a large file takes long enough for the progress line to be due.
        progress.advance(0)
        where: Any = (*(along - cut.start for along, cut in zip(wanted, box, strict=True)), ...)
        picked: Values = self.read(box)[where]
        return picked


def grown(chunk: Index, shape: Index, limit: int) -> Index:
    """The shape of as many chunks as `limit` elements hold, taken along the last axes first."""
    tile = list(chunk)
    for axis in reversed(range(len(tile))):
        needed = -(-shape[axis] // chunk[axis])
        tile[axis] *= max(1, min(needed, limit // math.prod(tile)))
    return tuple(tile)


def joined(pieces: Sequence[Values]) -> Values:
    join: Any = np.ma.concatenate if any(map(np.ma.isMaskedArray, pieces)) else np.concatenate
    values: Values = join(pieces)
    return values
