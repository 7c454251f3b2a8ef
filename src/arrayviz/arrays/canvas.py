"""The cells of a picture, joined from the patches that an array's parts send."""

import threading
from dataclasses import dataclass

import numpy as np

from arrayviz.arrays.grid import Component, Grid, Patch, block_sizes
from arrayviz.arrays.records import Index, Values
from arrayviz.arrays.tally import Tally, merge


@dataclass(frozen=True)
class Cells:
    """Of each block's finite, unmasked elements, as floats. NaN where it has none."""

    low: Values
    high: Values
    mean: Values


class Canvas:
    """Hand `grid` to a reader's `tally`, and then ask for the cells.

    Values are multiplied by `factor`, and measured from `origin`: see `from_origin`.
    """

    def __init__(
        self,
        shape: Index,
        steps: Index,
        *,
        components: tuple[Component, ...] = ("value",),
        with_means: bool = True,
        lane_axis: int | None = None,
        origin: int = 0,
        factor: float = 1,
    ) -> None:
        self.steps, self._components, self._origin, self._factor = steps, components, origin, factor
        # Where each block is one element, or sums would lose the digits, means are mid-ranges.
        self._with_means = with_means and not origin and any(step > 1 for step in steps)
        self._lane_axis = lane_axis
        cells = tuple(-(-length // step) for length, step in zip(shape, steps, strict=True))
        self._lows = np.full((len(components), *cells), np.inf)
        self._highs = -self._lows
        self._totals = np.zeros_like(self._lows)
        # How many elements of each block are finite, NaN and infinite. The rest are masked.
        self.count, self.nan, self.inf = np.zeros((3, *cells))
        self._lanes: dict[int, list[Tally]] = {}
        self._lock = threading.Lock()

    @property
    def grid(self) -> Grid:
        start = (0,) * len(self.steps)
        return Grid(
            self.steps, self._add, start, self._components, self._with_means, self._lane_axis
        )

    def cells(self, component: Component = "value") -> Cells:
        layer, is_empty = self._components.index(component), self.count == 0
        low, high = (np.where(is_empty, np.nan, each[layer]) for each in (self._lows, self._highs))
        if self._with_means:
            # Unlike clip, these also replace the NaN that a sum gives when it overflows.
            mean = np.fmin(np.fmax(self._totals[layer] / self.count, low), high)
        else:
            mean = np.where(low == high, low, low / 2 + high / 2)
        if self._factor == 1:
            return Cells(low, high, mean)
        low, high = (low, high) if self._factor > 0 else (high, low)
        return Cells(low * self._factor, high * self._factor, mean * self._factor)

    def lane(self, index: int) -> Tally:
        """Statistics of one index along the lane axis."""
        return merge(self._lanes.get(index, [])).scaled(self._factor)

    def _add(self, patch: Patch) -> None:
        good = block_sizes(patch.runs)
        region = tuple(
            slice(start // step, start // step + count)
            for start, step, count in zip(patch.start, self.steps, good.shape, strict=True)
        )
        for missing in patch.gaps.values():
            good = good - missing
        with self._lock:
            self.count[region] += good
            for name, counts in (("nan", self.nan), ("inf", self.inf)):
                if name in patch.gaps:
                    counts[region] += patch.gaps[name]
            for layer, (low, high, total) in enumerate(patch.extents):
                if self._origin:
                    low, high = from_origin(low, self._origin), from_origin(high, self._origin)
                has_values = good > 0 if patch.gaps else True
                lows, highs = self._lows[layer][region], self._highs[layer][region]
                np.minimum(lows, low, out=lows, where=has_values)
                np.maximum(highs, high, out=highs, where=has_values)
                if total is not None:
                    self._totals[layer][region] += total
            if self._lane_axis is not None:
                lanes = region[self._lane_axis]
                for lane in range(lanes.start, lanes.stop):
                    self._lanes.setdefault(lane, []).append(patch.tally)


def from_origin(integers: Values, origin: int) -> Values:
    """`integers - origin` as floats, for integers so large that float64 would blur them.

    It is taken in two parts, each of which a float holds exactly, so nothing can overflow.
    """
    upper, lower = np.divmod(integers, integers.dtype.type(2048))
    upper, lower = upper.astype(np.float64) - origin // 2048, lower.astype(np.float64)
    return np.asarray(upper * 2048 + (lower - origin % 2048))
