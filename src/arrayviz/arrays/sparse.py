"""A sparse array in host memory, read without making it dense."""

import math
from collections.abc import Sequence

import numpy as np

from arrayviz.arrays import boxes, progress
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.records import Index, Values
from arrayviz.arrays.tally import Tally, merge


class SparsePart:
    """`values[i]` is the element, or dense block, at `coordinates[:, i]`: sorted, and each once."""

    def __init__(self, shape: Index, coordinates: Values, values: Values) -> None:
        self.start, self.shape = (0,) * len(shape), shape
        block = math.prod(values.shape[1:])
        firsts = np.ravel_multi_index(tuple(coordinates), shape[: len(coordinates)]) * block
        self._positions = np.add.outer(firsts, np.arange(block)).ravel()
        self._values = values.ravel()

    def tally(self) -> Tally:
        stored, positions = HostPart(self._values, (0,)).tally(), self._positions
        find_low, find_high = stored.find_low, stored.find_high
        stored.find_low = lambda: boxes.unravel(positions[find_low()], self.shape)
        stored.find_high = lambda: boxes.unravel(positions[find_high()], self.shape)
        stored.nan_at, stored.inf_at = (
            None if rows is None else boxes.index_rows(positions[rows[:, 0]], self.shape)
            for rows in (stored.nan_at, stored.inf_at)
        )
        gaps = math.prod(self.shape) - positions.size
        progress.advance(gaps)
        zero = 0 if self._values.dtype.kind in "biu" else 0.0
        implied = Tally(count=gaps, zeros=gaps, low=zero, high=zero)
        implied.find_low = implied.find_high = self._first_gap
        return merge([stored, implied])

    def gather(self, indices: Sequence[Values]) -> Values:
        wanted = np.ravel_multi_index(tuple(indices), self.shape)
        slots = np.searchsorted(self._positions, wanted)
        stored = slots < np.searchsorted(self._positions, wanted, side="right")
        values = np.zeros(stored.shape, self._values.dtype)
        values[stored] = self._values[slots[stored]]
        return values

    def _first_gap(self) -> Index:
        in_place = np.count_nonzero(self._positions == np.arange(self._positions.size))
        return boxes.unravel(int(in_place), self.shape)
