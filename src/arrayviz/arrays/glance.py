"""Statistics for a line of a log, of an array so small that the general reader's steps count."""

import numpy as np

from arrayviz.arrays.host import HostPart
from arrayviz.arrays.host_kernel import as_numbers, tally_if_finite, without
from arrayviz.arrays.records import Stats, Values
from arrayviz.arrays.source import Source
from arrayviz.arrays.summaries import statistics_of

# Above this, the general reader's care for memory and threads repays its overhead.
_MOST_ELEMENTS = 2**20
_MOST_FOR_BOOLEAN_INDEX = 2**12


def glance(source: Source) -> Stats | None:
    """As `statistics_of`, with a short cut for plain numbers that are together on the host."""
    summary = source.summary
    if source.parts and not source.lazy and source.scale == 1 and summary.size <= _MOST_ELEMENTS:
        match source.parts():
            case [HostPart(data, _, None)] if (
                data.shape == summary.shape and data.size and data.dtype.kind in "fiu"
            ):
                return _of_numbers(data)
    return statistics_of(source)


def _of_numbers(data: Values) -> Stats:
    numbers = as_numbers(data.ravel())
    if tally := tally_if_finite(numbers):
        return tally.stats()
    is_finite = np.isfinite(numbers)
    gaps = (~is_finite).nonzero()[0]
    is_short = numbers.size <= _MOST_FOR_BOOLEAN_INDEX
    tally = tally_if_finite(numbers[is_finite] if is_short else without(numbers, gaps))
    assert tally
    is_nan = np.isnan(numbers[gaps])
    tally.nan = int(np.count_nonzero(is_nan))
    tally.inf = gaps.size - tally.nan
    if tally.nan:
        tally.nan_at = np.array([np.unravel_index(gaps[is_nan.argmax()], data.shape)])
    if tally.inf:
        tally.inf_at = np.array([np.unravel_index(gaps[is_nan.argmin()], data.shape)])
    return tally.stats()
