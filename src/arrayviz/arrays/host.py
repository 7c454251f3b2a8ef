"""A block in memory that the CPU can address, read in place."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from arrayviz.arrays import boxes, progress
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.host_kernel import as_numbers, selected, tally_if_finite
from arrayviz.arrays.records import Index, Values
from arrayviz.arrays.tally import Tally, merge
from arrayviz.arrays.threads import THREADS, map_in_threads

# Large chunks pass the GIL between threads less often. Together they still fit a shared cache.
_CHUNK_BYTES = 2**23 // max(THREADS, 2)


@dataclass(frozen=True)
class HostPart:
    data: Values
    start: Index
    mask: Values | None = None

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

    def tally(self) -> Tally:
        stored = self._without_repeats()
        tally = stored._tally_chunks()
        if stored is self:
            return tally
        progress.advance(self.data.size - stored.data.size)
        return tally.repeated(self.data.size // stored.data.size)

    def _without_repeats(self) -> "HostPart":
        """One item along each broadcast axis."""
        if all(self.data.strides):
            return self
        mask_strides = self.data.strides if self.mask is None else self.mask.strides
        once = tuple(
            slice(None if stride or mask_stride else 1)
            for stride, mask_stride in zip(self.data.strides, mask_strides, strict=True)
        )
        return HostPart(self.data[once], self.start, None if self.mask is None else self.mask[once])

    def _tally_chunks(self) -> Tally:
        data = self.data
        order = sorted(range(data.ndim), key=lambda axis: -abs(data.strides[axis]))
        limit = _CHUNK_BYTES // max(data.itemsize, 4)
        chunks = [
            _Chunk(self, tuple(box[order.index(axis)] for axis in range(data.ndim)), order)
            for box in boxes.boxes(tuple(data.shape[axis] for axis in order), limit)
        ]
        stretches = boxes.stretches_per_box(len(chunks))
        return merge(map_in_threads(lambda chunk: chunk.tally(stretches), chunks, data.size))


@dataclass(slots=True)
class _Chunk:
    """A box of a part, read with its axes in `order`: the order that they have in memory."""

    part: HostPart
    box: Box
    order: list[int]

    def tally(self, stretches: int) -> Tally:
        numbers, visible = self._numbers(), self._visible()
        is_time = self.part.data.dtype.kind in "mM"
        tally = None if is_time or visible is not None else tally_if_finite(numbers)
        if tally is None:
            tally = self._tally_with_gaps(numbers, visible, is_time, stretches)
        low, high = tally.low, tally.high
        tally.find_low, tally.find_high = lambda: self._find(low), lambda: self._find(high)
        return tally.moved(boxes.start_of(self.box))

    def _tally_with_gaps(
        self, numbers: Values, visible: Values | None, is_time: bool, stretches: int
    ) -> Tally:
        nan = numbers == np.iinfo(np.int64).min if is_time else np.isnan(numbers)
        good = ~nan if is_time else np.isfinite(numbers)
        shown = numbers.size
        if visible is not None:
            nan, good, shown = nan & visible, good & visible, int(np.count_nonzero(visible))
        tally = tally_if_finite(selected(numbers, good))
        assert tally is not None
        tally.nan, tally.masked = int(np.count_nonzero(nan)), numbers.size - shown
        tally.inf = shown - tally.count - tally.nan
        if tally.nan:
            tally.nan_at = self._locate(nan, stretches)
        if tally.inf:
            inf = np.isinf(numbers)
            tally.inf_at = self._locate(inf if visible is None else inf & visible, stretches)
        return tally

    def _flat(self, array: Values) -> Values:
        return np.ravel(np.transpose(array[self.box], self.order))

    def _numbers(self) -> Values:
        return as_numbers(self._flat(self.part.data))

    def _visible(self) -> Values | None:
        return None if self.part.mask is None else ~self._flat(self.part.mask)

    def _unflattened(self, flags: Values) -> Values:
        shape = boxes.shape_of(self.box)
        in_memory_order = flags.reshape([shape[axis] for axis in self.order])
        return in_memory_order.transpose([self.order.index(axis) for axis in range(len(shape))])

    def _locate(self, flags: Values, stretches: int) -> Values:
        import array_api_compat.numpy as xp

        found = boxes.first_in_each_stretch(xp, self._unflattened(flags), stretches)
        return boxes.index_rows(found, boxes.shape_of(self.box))

    def _find(self, value: float) -> Index:
        matches = self._numbers() == value
        if (visible := self._visible()) is not None:
            matches &= visible
        return boxes.unravel(int(self._unflattened(matches).argmax()), boxes.shape_of(self.box))
