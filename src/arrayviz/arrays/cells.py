"""What one cell of a heat map shows of the block of elements behind it."""

import numpy as np

from arrayviz.arrays import scales
from arrayviz.arrays.canvas import Cells
from arrayviz.arrays.records import Values

# The fence stands this many times the step from the median to the 90% point beyond the latter.
# Of 30,000 blocks of normal or exponential noise, hardly one passes it.
_FENCE = 6
MOST_RINGS = 12
# A picture with fewer cells than this is read cell by cell.
_FEWEST_CELLS = 400
# Marks on more of the picture than this would hide the data.
_MOST_MARKED = 1 / 4


def means_and_outliers(cells: Cells) -> Values:
    """Each block's mean, or its extreme if that stands out. Axes 1 and 2 are rows and columns.

    An extreme is measured against the means around it, so that an edge is no outlier.
    """
    over = cells.high - around(np.fmax, cells.mean)
    under = around(np.fmin, cells.mean) - cells.low
    excess = np.fmax(over, under)
    # Every seventh is plenty for a median and a 90% point.
    rising = scales.finite_sorted(excess.ravel()[:: 7 if excess.size > 4000 else 1])
    if not len(rising):
        return cells.mean
    median, upper = (max(scales.quantile(rising, share), 0) for share in (0.5, 0.9))
    stands_out = excess > upper + _FENCE * (upper - median)
    return np.where(stands_out, np.where(over >= under, cells.high, cells.low), cells.mean)


def largest(cells: Cells) -> Values:
    """Of each block, the element that is furthest from zero."""
    return np.where(cells.high >= -cells.low, cells.high, cells.low)


def lone_outliers(values: Values, rising: Values) -> Values | None:
    """The cells that are far beyond the middle 98% among ordinary neighbours, if they are few."""
    if len(rising) < _FEWEST_CELLS:
        return None
    p1, p99 = scales.quantile(rising, 0.01), scales.quantile(rising, 0.99)

    def beyond(each: Values, spans: float) -> Values:
        reach = spans * (p99 - p1)
        return np.asarray(np.isfinite(each) & ((each < p1 - reach) | (each > p99 + reach)))

    if not beyond(rising[[0, -1]], 2).any():
        return None
    shown = np.ma.filled(values, np.nan)
    is_far = beyond(shown, 2)
    is_lone: Values = is_far & (around(np.add, beyond(shown, 1 / 4).view(np.uint8)) == 1)
    # Stars of every brightness are a tail, and the brightest of them are no outliers.
    nearly_far = np.count_nonzero(beyond(shown, 1) & ~is_far)
    return is_lone if nearly_far < np.count_nonzero(is_lone) <= MOST_RINGS else None


def around(ufunc: np.ufunc, values: Values) -> Values:
    """`ufunc` over each cell and its eight neighbours along axes 1 and 2."""
    for axis in (1, 2):
        before, result = values.swapaxes(0, axis), values.copy()
        after = result.swapaxes(0, axis)
        ufunc(after[1:], before[:-1], out=after[1:])
        ufunc(after[:-1], before[1:], out=after[:-1])
        values = result
    return values


def marked(values: Values, good: Values, nan: Values, inf: Values) -> tuple[Values, bool]:
    """`values` with NaN, inf or a mask in the blocks that have such, from their counts.

    A single bad element marks its block. If that would hide the data, only the blocks that are
    mostly bad are marked, and the second result is True.
    """
    is_bad, is_crowded = nan + inf > 0, False
    if is_bad.any():
        has_data = good > 0
        is_crowded = bool(
            (is_bad & has_data).sum() > _MOST_MARKED * max(int(has_data.sum()), _FEWEST_CELLS)
        )
        is_bad = nan + inf > good if is_crowded else is_bad
        values = np.where(is_bad, np.where(nan > 0, np.nan, np.inf), values)
    is_masked = (good == 0) & ~is_bad
    return np.ma.MaskedArray(values, is_masked) if is_masked.any() else values, is_crowded
