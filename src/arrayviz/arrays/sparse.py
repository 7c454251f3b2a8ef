"""A sparse array in host memory, read without making it dense."""

import math
from collections.abc import Sequence

import numpy as np

from arrayviz.arrays import boxes, progress
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.grid import Extent, Grid, block_sizes, boxes_for
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.host_blocks import component_of
from arrayviz.arrays.host_kernel import as_numbers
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

    @classmethod
    def of_entries(
        cls, shape: Index, coordinates: Sequence[Values], values: Values
    ) -> "SparsePart":
        """For entries in any order. Those at the same place are added, as SciPy has it."""
        positions = np.ravel_multi_index(tuple(coordinates), shape)
        if not (positions[1:] > positions[:-1]).all():
            order = np.argsort(positions, kind="stable")
            positions = positions[order]
            firsts = np.flatnonzero(np.diff(positions, prepend=-1))
            positions = positions[firsts]
            values = np.add.reduceat(values[order], firsts, dtype=values.dtype)
        part = cls(shape, np.zeros((len(shape), 0), np.intp), values[:0])
        part._positions, part._values = positions, values
        return part

    @property
    def stored(self) -> Values:
        return self._values

    @property
    def positions(self) -> Values:
        """The rising flat index of each stored element."""
        return np.asarray(self._positions)

    def sliced(self, cuts: Box, start: Index) -> "SparsePart":
        taken = [range(length)[cut] for length, cut in zip(self.shape, cuts, strict=False)]
        places, is_kept = [], np.ones(self._positions.size, bool)
        for along, each in zip(np.unravel_index(self._positions, self.shape), taken, strict=True):
            place, remainder = np.divmod(along - each.start, each.step)
            is_kept &= (remainder == 0) & (place >= 0) & (place < len(each))
            places.append(place)
        kept = [place[is_kept] for place in places]
        part = SparsePart.of_entries(tuple(map(len, taken)), kept, self._values[is_kept])
        part.start = start
        return part

    def tally(self, grid: Grid | None = None) -> Tally:
        if not grid:
            return self._tally()
        indices = np.array(np.unravel_index(self._positions, self.shape))
        tallies = []
        for box in boxes_for(grid, self.shape, math.prod(self.shape)):
            start, part, local = boxes.start_of(box), self, indices
            if grid.lane_axis is not None:
                within = indices[grid.lane_axis] == start[grid.lane_axis]
                local = indices[:, within] - np.array(start)[:, None]
                part = SparsePart(boxes.shape_of(box), local, self._values[within])
            tally, values = part._tally(), part._values
            grid.send(box, grid.runs(box), *_blocks(grid, box, local, values), tally)
            tallies.append(tally.moved(start))
        return merge(tallies)

    def _tally(self) -> Tally:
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


def _blocks(
    grid: Grid, box: Box, indices: Values, values: Values
) -> tuple[list[Extent], dict[str, Values]]:
    """The blocks of a box that is zero but for `values`, which are at the columns of `indices`."""
    sizes = block_sizes(grid.runs(box))
    phases = np.add(grid.offset, boxes.start_of(box)) % grid.steps
    along = zip(indices, phases, grid.steps, strict=True)
    cells = np.ravel_multi_index([(at + phase) // step for at, phase, step in along], sizes.shape)

    def totals(cells: Values, weights: Values | None = None) -> Values:
        return np.bincount(cells, weights, sizes.size).reshape(sizes.shape)

    numbers = as_numbers(values)
    finite, has_zeros = np.isfinite(numbers), totals(cells) < sizes
    extents = []
    for component in grid.components:
        stored = component_of(values, numbers, component)[finite]
        ends = []
        for ufunc, neutral in ((np.minimum, np.max), (np.maximum, np.min)):
            end = np.where(has_zeros, 0, neutral(stored, initial=0)).astype(stored.dtype)
            ufunc.at(end.reshape(-1), cells[finite], stored)
            ends.append(end)
        total = totals(cells[finite], stored) if grid.with_means else None
        extents.append(Extent(ends[0], ends[1], total))
    gaps = {"nan": totals(cells[np.isnan(numbers)]), "inf": totals(cells[np.isinf(numbers)])}
    return extents, gaps
