"""Statistics of one block, and how to merge those of many."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from operator import attrgetter

import numpy as np

from arrayviz.arrays.records import Index, Stats, Values


@dataclass(slots=True)
class Tally:
    count: int = 0
    nan: int = 0
    inf: int = 0
    zeros: int = 0
    masked: int = 0
    low: float = math.inf
    high: float = -math.inf
    # The mean is origin + offset. Kept apart, they hold digits that one float cannot.
    origin: float = 0
    offset: float = 0.0
    std: float = 0.0
    # Finding an extreme costs another look at its block, so that waits until it is wanted.
    find_low: Callable[[], Index] = tuple
    find_high: Callable[[], Index] = tuple
    # Rows of indices: first the first NaN or inf, then others from all over the block.
    nan_at: Values | None = None
    inf_at: Values | None = None

    def moved(self, start: Index) -> "Tally":
        """With indices into the whole, for a block that begins at `start`."""
        if not any(start):
            return self

        # Not `replace`, which is slow enough to show in a read of many chunks.
        tally = Tally(*_FIELDS(self))
        tally.find_low = partial(_shifted, self.find_low, start)
        tally.find_high = partial(_shifted, self.find_high, start)
        tally.nan_at = None if self.nan_at is None else self.nan_at + start
        tally.inf_at = None if self.inf_at is None else self.inf_at + start
        return tally

    def detached(self) -> "Tally":
        """With the extremes found now, so that it holds no data and can be pickled."""
        if not self.count:
            return replace(self, find_low=tuple, find_high=tuple)
        low_at, high_at = self.find_low(), self.find_high()
        return replace(self, find_low=partial(tuple, low_at), find_high=partial(tuple, high_at))

    def repeated(self, times: int) -> "Tally":
        counts = ("count", "nan", "inf", "zeros", "masked")
        return replace(self, **{name: getattr(self, name) * times for name in counts})

    def scaled(self, factor: float) -> "Tally":
        if factor == 1 or not self.count:
            return self
        ends = [(self.low * factor, self.find_low), (self.high * factor, self.find_high)]
        (low, find_low), (high, find_high) = ends if factor > 0 else ends[::-1]
        return replace(
            self,
            low=low,
            high=high,
            find_low=find_low,
            find_high=find_high,
            origin=self.origin * factor,
            offset=self.offset * factor,
            std=self.std * abs(factor),
        )

    def stats(self) -> Stats:
        counts = (self.count, self.nan, self.inf, self.zeros, self.masked)
        firsts = (_first(self.nan_at), _first(self.inf_at))
        if not self.count:
            return Stats(*counts, None, None, None, None, *firsts)
        mean = float(min(max(self.origin + self.offset, self.low), self.high))
        return Stats(*counts, self.low, self.high, mean, self.std, *firsts)


_FIELDS = attrgetter(*(field.name for field in fields(Tally)))


def _shifted(find: Callable[[], Index], start: Index) -> Index:
    return tuple(a + b for a, b in zip(start, find(), strict=True))


def nearest_zero(low: float, high: float) -> float:
    """The origin to measure from: subtracting it never overflows, and never loses digits."""
    return min(max(0, low), high)


def merge(tallies: Sequence[Tally]) -> Tally:
    if len(tallies) == 1:
        return tallies[0]
    total = Tally(
        count=sum(each.count for each in tallies),
        nan=sum(each.nan for each in tallies),
        inf=sum(each.inf for each in tallies),
        zeros=sum(each.zeros for each in tallies),
        masked=sum(each.masked for each in tallies),
        nan_at=_stacked([each.nan_at for each in tallies]),
        inf_at=_stacked([each.inf_at for each in tallies]),
    )
    valued = [each for each in tallies if each.count]
    if not valued:
        return total
    lowest = min(valued, key=lambda each: each.low)
    highest = max(valued, key=lambda each: each.high)
    total.low, total.find_low = lowest.low, lowest.find_low
    total.high, total.find_high = highest.high, highest.find_high
    total.origin = nearest_zero(total.low, total.high)
    blocks = [
        (each.count / total.count, each.origin - total.origin + each.offset, each.std)
        for each in valued
    ]
    total.offset = math.fsum(share * mean for share, mean, _ in blocks)
    # hypot squares nothing, so values near the ends of float64 are safe.
    total.std = math.hypot(
        *(share**0.5 * std for share, _, std in blocks),
        *(share**0.5 * mean - share**0.5 * total.offset for share, mean, _ in blocks),
    )
    return total


def _stacked(found: Sequence[Values | None]) -> Values | None:
    present = sorted(
        (rows for rows in found if rows is not None), key=lambda rows: rows[0].tolist()
    )
    return np.concatenate(present) if present else None


def _first(rows: Values | None) -> Index | None:
    return None if rows is None else tuple(rows[0].tolist())
