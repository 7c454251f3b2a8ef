"""A block in memory that the CPU can address, read in place."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from arrayviz.arrays import boxes, host_blocks, progress
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.grid import Extent, Grid, Patch, Runs, block_sizes, boxes_for
from arrayviz.arrays.host_blocks import reduced
from arrayviz.arrays.host_kernel import as_numbers, tally_if_finite, without
from arrayviz.arrays.records import Index, Values
from arrayviz.arrays.tally import Tally, merge
from arrayviz.arrays.threads import THREADS, map_in_threads

# Large chunks pass the GIL between threads less often. Together they still fit a shared cache.
_CHUNK_BYTES = 2**23 // max(THREADS, 2)
# With fewer elements than this, a thread would finish in about the time that it takes to wake.
_LEAST_FOR_A_THREAD = 2**18
# Listing where the gaps are takes memory, so a chunk with more is read again in smaller pieces.
_MOST_GAPS = 2**17
_NOT_A_TIME = np.iinfo(np.int64).min


@dataclass(frozen=True)
class HostPart:
    data: Values
    start: Index
    mask: Values | None = None

    @classmethod
    def of(cls, values: Values, start: Index) -> "HostPart":
        """For values that may be a masked array."""
        mask = np.ma.getmaskarray(values) if np.ma.is_masked(values) else None
        return cls(np.asarray(values), start, mask)

    @property
    def shape(self) -> Index:
        return self.data.shape

    def gather(self, indices: Sequence[Values]) -> Values:
        # The ellipsis keeps the result an array when there are no axes.
        where: Any = (*indices, ...)
        values: Values = self.data[where].copy()
        if self.mask is None:
            return values
        return np.ma.MaskedArray(values, self.mask[where].copy())

    def tally(self, grid: Grid | None = None) -> Tally:
        if all(self.data.strides):
            return self._tally_chunks(grid)
        mask_strides = self.data.strides if self.mask is None else self.mask.strides
        repeats = tuple(
            1 if stride or mask_stride else length
            for length, stride, mask_stride in zip(
                self.shape, self.data.strides, mask_strides, strict=True
            )
        )
        once = tuple(slice(None if times == 1 else 1) for times in repeats)
        mask = None if self.mask is None else self.mask[once]
        stored = HostPart(self.data[once], self.start, mask)
        tally = stored._tally_chunks(grid and _repeating(grid, repeats))
        progress.advance(self.data.size - stored.data.size)
        return tally.repeated(math.prod(repeats))

    def _tally_chunks(self, grid: Grid | None) -> Tally:
        data = self.data
        limit = _CHUNK_BYTES // max(data.itemsize, 4)
        if (threads := min(THREADS, data.size // _LEAST_FOR_A_THREAD)) > 1:
            limit = min(limit, -(-data.size // threads))
        order: Index = ()
        if not data.flags.c_contiguous:
            order = tuple(sorted(range(data.ndim), key=lambda axis: -abs(data.strides[axis])))
        if grid and grid.lane_axis is not None:
            # The lanes of a stretch are read one after the other, while it is in the cache.
            limit = max(1, limit // data.shape[grid.lane_axis])
        if data.size <= limit and not grid:
            # Logs and tables read many small arrays, so these skip the cutting and the threads.
            with np.errstate(all="ignore"):
                tally = _Chunk(data, self.mask, order, boxes.MOST_STRETCHES).tally()
            if tally:
                progress.advance(data.size)
                return tally
        pieces = list(boxes_for(grid, data.shape, limit, order))
        stretches = boxes.stretches_per_box(len(pieces))
        read = partial(self._tally_box, grid, order, stretches)
        return merge(map_in_threads(read, pieces, data.size))

    def _tally_box(self, grid: Grid | None, order: Index, stretches: int, box: Box) -> Tally:
        # The ellipsis keeps the result an array when there are no axes.
        where: Any = (*box, ...)
        data, start = self.data[where], boxes.start_of(box)
        mask = None if self.mask is None else self.mask[where]
        chunk = _Chunk(data, mask, order, stretches)
        if not (tally := chunk.draw(grid, box) if grid else chunk.tally()):
            part, grid = HostPart(data, start, mask), grid and grid.at(start)
            pieces = list(boxes_for(grid, data.shape, _MOST_GAPS, order))
            stretches = max(1, stretches // len(pieces))
            tally = merge([part._tally_box(grid, order, stretches, piece) for piece in pieces])
        return tally.moved(start)


def _repeating(grid: Grid, repeats: Index) -> Grid:
    """A grid for what a broadcast array stores, whose patches stand for all of their copies."""
    copies = grid.runs(boxes.box_at((0,) * len(repeats), repeats))
    weights = block_sizes(copies)
    lanes = 1 if grid.lane_axis is None else repeats[grid.lane_axis]

    def receive(patch: Patch) -> None:
        runs = zip(patch.runs, copies, repeats, strict=True)
        grid.receive(
            Patch(
                patch.start,
                tuple(own if times == 1 else copied for own, copied, times in runs),
                [
                    Extent(low, high, None if total is None else total * weights)
                    for low, high, total in patch.extents
                ],
                {name: counts * weights for name, counts in patch.gaps.items()},
                patch.tally.repeated(math.prod(repeats) // lanes),
            )
        )

    return replace(grid, receive=receive)


@dataclass(slots=True)
class _Chunk:
    """A box of a part, read with its axes in `order`: that of memory, or () for C order."""

    data: Values
    mask: Values | None
    order: Index
    stretches: int

    def tally(self) -> Tally | None:
        """None if there are too many gaps."""
        numbers = self._numbers()
        tally = tally_if_finite(numbers) if self._only_nan_can_hide() else None
        if not tally and (gaps := self._gaps(numbers)) is not None:
            tally = self._tally_with_gaps(numbers, gaps, self._sorted_gaps(numbers, gaps))
        return tally and self._with_finders(tally)

    def draw(self, grid: Grid, box: Box) -> Tally | None:
        """Like `tally`, and sends the chunk's patch to `grid`."""
        numbers, box_runs = self._numbers(), grid.runs(box)
        runs = tuple(box_runs[axis] for axis in self.order) if self.order else box_runs
        tally, gaps = None, {}
        if self._only_nan_can_hide() and grid.components == ("value",):
            # The blocks' extremes give the chunk's, so those two passes are made only once.
            shaped = self._shaped(numbers)
            low, high = reduced(np.minimum, shaped, runs), reduced(np.maximum, shaped, runs)
            if tally := tally_if_finite(numbers, low, high):
                dtype = host_blocks.sum_type(numbers, tally)
                total = reduced(np.add, shaped, runs, dtype) if grid.with_means else None
                extents = [Extent(low, high, total)]
        if not tally:
            if (positions := self._gaps(numbers)) is None:
                return None
            kinds = self._sorted_gaps(numbers, positions)
            tally = self._tally_with_gaps(numbers, positions, kinds)
            extents = self._extents(numbers, positions, tally, grid, runs)
            gaps = {name: self._counts(each, runs) for name, each in kinds.items()}
        if self.order:
            extents = [Extent._make(map(self._in_array_order, each)) for each in extents]
        grid.send(box, box_runs, extents, gaps, tally)
        return self._with_finders(tally)

    def _extents(
        self, numbers: Values, gaps: Values, tally: Tally, grid: Grid, runs: tuple[Runs, ...]
    ) -> list[Extent]:
        dtype = host_blocks.sum_type(numbers, tally) if grid.with_means else None
        data, shaped = self._in_memory_order(self.data), self._shaped(numbers)
        return [
            host_blocks.extent_with_gaps(
                host_blocks.component_of(data, shaped, each), gaps, runs, dtype
            )
            for each in grid.components
        ]

    def _only_nan_can_hide(self) -> bool:
        """Whether any element that must be left out shows in the minimum or the maximum."""
        return self.mask is None and self.data.dtype.kind not in "mM"

    def _gaps(self, numbers: Values) -> Values | None:
        """The rising positions in `numbers` of what is NaN, infinite or masked; None if many."""
        is_time = self.data.dtype.kind in "mM"
        flags = numbers == _NOT_A_TIME if is_time else ~np.isfinite(numbers)
        if self.mask is not None:
            flags |= self._flat(self.mask)
        return flags.nonzero()[0] if np.count_nonzero(flags) <= _MOST_GAPS else None

    def _sorted_gaps(self, numbers: Values, gaps: Values) -> dict[str, Values]:
        """Those of `gaps` that are "nan", "inf" and "masked", for each of which there are some."""
        inf = np.isinf(numbers[gaps])
        kinds = {"nan": ~inf, "inf": inf}
        if self.mask is not None:
            masked = self._flat(self.mask)[gaps]
            kinds = {name: flags & ~masked for name, flags in kinds.items()} | {"masked": masked}
        return {name: gaps[flags] for name, flags in kinds.items() if np.count_nonzero(flags)}

    def _tally_with_gaps(self, numbers: Values, gaps: Values, kinds: dict[str, Values]) -> Tally:
        tally = tally_if_finite(without(numbers, gaps))
        assert tally is not None
        for name, positions in kinds.items():
            setattr(tally, name, positions.size)
            if name != "masked":
                setattr(tally, f"{name}_at", self._locate(positions))
        return tally

    def _with_finders(self, tally: Tally) -> Tally:
        low, high = tally.low, tally.high
        tally.find_low, tally.find_high = lambda: self._find(low), lambda: self._find(high)
        return tally

    def _in_memory_order(self, array: Values) -> Values:
        return array.transpose(self.order) if self.order else array

    def _in_array_order(self, array: Any) -> Any:
        return (
            array.transpose(np.argsort(self.order)) if self.order and array is not None else array
        )

    def _flat(self, array: Values) -> Values:
        return self._in_memory_order(array).ravel()

    def _shaped(self, flat: Values) -> Values:
        return flat.reshape(self._in_memory_order(self.data).shape)

    def _numbers(self) -> Values:
        return as_numbers(self._flat(self.data))

    def _flags(self, positions: Values) -> Values:
        flags = np.zeros(self.data.size, np.uint8)
        flags[positions] = 1
        return self._shaped(flags)

    def _counts(self, positions: Values, runs: tuple[Runs, ...]) -> Values:
        counts: Values = self._in_array_order(
            reduced(np.add, self._flags(positions), runs, np.int32)
        )
        return counts

    def _locate(self, positions: Values) -> Values:
        """Rows of indices for the first of `positions` in C order, and others from all over."""
        if self.order:
            positions = np.flatnonzero(self._in_array_order(self._flags(positions)))
        if positions.size > self.stretches:
            stretch = positions // -(-self.data.size // self.stretches)
            positions = positions[np.concatenate([[True], stretch[1:] != stretch[:-1]])]
        return boxes.index_rows(positions, self.data.shape)

    def _find(self, value: float) -> Index:
        matches = self._numbers() == value
        if self.mask is not None:
            matches &= ~self._flat(self.mask)
        first = self._in_array_order(self._shaped(matches)).argmax()
        return boxes.unravel(int(first), self.data.shape)
