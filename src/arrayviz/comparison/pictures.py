"""The data of a comparison's two pictures: where the errors are, and how large they are."""

import math
import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from arrayviz.arrays import framing, layouts
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.grid import Grid
from arrayviz.arrays.host_blocks import reduced
from arrayviz.arrays.records import Histogram, Index, Scale, Values
from arrayviz.comparison.records import ErrorMap

# Fewer than a card's, since a tree keeps a map for each of its leaves.
_MOST_CELLS = 12_000
# With more errors than this, the histogram is of a sample.
_MOST_COUNTED = 2**16
_MOST_BINS = 32


class MapMaker:
    """Joins the largest errors of blocks, from chunks that come in any order and any thread."""

    def __init__(self, shape: Index) -> None:
        long_axes = [axis for axis, length in enumerate(shape) if length > 1]
        if len(long_axes) > 1:
            self._axes = layouts.plane_axes(shape, long_axes)
            rows, columns = (shape[axis] for axis in self._axes)
            frame = framing.default_frame(rows, columns, 1, framing.PLANE, _MOST_CELLS)
            self._steps: Index = frame.steps
            self._size = frame.size
        else:
            self._axes, self._size = tuple(long_axes or [0]), framing.LINE
            self._steps = (math.ceil(math.prod(shape) / framing.LINE[0]),)
        drawn = dict(zip(self._axes, self._steps, strict=True))
        steps = tuple(drawn.get(axis, length) for axis, length in enumerate(shape))
        self._grid = Grid(steps, lambda patch: None, (0,) * len(shape))
        self._cells = np.zeros([-(-n // step) for n, step in zip(shape, steps, strict=True)])
        self._lock = threading.Lock()

    def add(self, box: Box, errors: Values) -> None:
        blocks = reduced(np.maximum, errors, self._grid.runs(box))
        region = tuple(
            slice(cut.start // step, cut.start // step + count)
            for cut, step, count in zip(box, self._grid.steps, blocks.shape, strict=True)
        )
        with self._lock:
            np.maximum(self._cells[region], blocks, out=self._cells[region])

    def finished(self) -> ErrorMap:
        cells = self._cells.reshape([self._cells.shape[axis] for axis in self._axes])
        return ErrorMap(self._axes, self._steps, cells, self._size)


class Sample(NamedTuple):
    """Errors that are not zero, each of which stands for `weight` of them."""

    errors: Values
    weight: float


def sample_of(errors: Values, is_different: Values, count: int, share: float) -> Sample:
    """Of a chunk that is `share` of the array, and has `count` errors that are not zero."""
    stride = math.ceil(count / max(_MOST_COUNTED * share, 64))
    # Axes are often a power of two long, and an even stride would keep to a few of their columns.
    stride |= 1
    picked = errors[::stride][is_different[::stride]]
    if not picked.size:
        picked = errors[is_different][::stride]
    return Sample(picked.astype(np.float64), count / picked.size)


def histogram_of(samples: Sequence[Sample], largest: float) -> Histogram | None:
    """In bins that are equal on a log scale. None if the errors are all of one size."""
    if not samples or largest == math.inf:
        return None
    errors = np.concatenate([each.errors for each in samples])
    weights = np.repeat([each.weight for each in samples], [each.errors.size for each in samples])
    logs, high = np.log(errors), math.log(largest)
    if high - (low := float(logs.min())) < 1e-3:
        return None
    bins = min(_MOST_BINS, max(5, round(1.5 * math.sqrt(errors.size))))
    slots = np.minimum(((logs - low) * (bins / (high - low))).astype(np.intp), bins - 1)
    is_sampled = any(each.weight != 1 for each in samples)
    scale = Scale(float(errors.min()), float(largest), "log")
    return Histogram(np.bincount(slots, weights, bins), scale, 0, 0, is_sampled)
