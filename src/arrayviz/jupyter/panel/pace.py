"""How often each thing may be read while a cell runs, so that all of them cost it little."""

import math
import sys
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

# The share of the cell's time. The promise is 3%, which leaves room for what cannot be timed.
BUDGET = 0.02
SHORTEST_SECONDS = 1.0


@dataclass(slots=True)
class _Reading:
    at: float
    latest_seconds: float
    earlier_seconds: float

    @property
    def seconds(self) -> float:
        # The lesser of the last two, so that one hiccup does not hold it back.
        return min(self.latest_seconds, self.earlier_seconds)


class Pace:
    """Cheap things are read at every moment. Dear ones share what is left of the budget equally."""

    def __init__(self) -> None:
        self._readings: dict[Hashable, _Reading] = {}
        self._wanted: set[Hashable] = set()
        self._most = BUDGET
        # Of the present moment's seconds: those excused, and those either charged or excused.
        self.excused = self._accounted = 0.0

    def begin_moment(self) -> None:
        """Shares the budget among the things that the previous moment wanted."""
        self._readings = {key: old for key, old in self._readings.items() if key in self._wanted}
        self._wanted, self.excused, self._accounted = set(), 0.0, 0.0
        self._most = self._share()

    def _share(self) -> float:
        """The most of the budget that one thing may take."""
        rates = sorted(each.seconds / SHORTEST_SECONDS for each in self._readings.values())
        left = BUDGET
        for served, rate in enumerate(rates):
            if rate > (share := left / (len(rates) - served)):
                return share
            left -= rate
        return max([left, *rates])

    def interval(self, key: Hashable) -> float:
        """The seconds that are to pass between two readings of `key`."""
        reading = self._readings.get(key)
        return max(SHORTEST_SECONDS, reading.seconds / self._most if reading else 0)

    def wants(self, key: Hashable) -> bool:
        return key in self._wanted

    def is_due(self, key: Hashable) -> bool:
        self._wanted.add(key)
        interval = self.interval(key)
        return interval == SHORTEST_SECONDS or time.monotonic() - self._readings[key].at >= interval

    def charge(self, key: Hashable, seconds: float) -> None:
        old = self._readings.get(key)
        earlier = old.latest_seconds if old else math.inf
        self._readings[key] = _Reading(time.monotonic(), seconds, earlier)
        self._wanted.add(key)

    def surcharge(self, key: Hashable, seconds: float) -> None:
        """Adds to what the latest reading of `key` cost."""
        self._readings[key].latest_seconds += seconds

    @contextmanager
    def charging(self, key: Hashable) -> Iterator[None]:
        """Charges `key` for the block, less what is charged or excused inside it."""
        start, accounted, modules = time.perf_counter(), self._accounted, len(sys.modules)
        try:
            yield
        finally:
            seconds = time.perf_counter() - start - (self._accounted - accounted)
            self._accounted += seconds
            # Imports happen once.
            self.charge(key, seconds if len(sys.modules) == modules else 0)

    @contextmanager
    def excusing(self) -> Iterator[None]:
        """For time in which the cell's own work goes on."""
        start = time.perf_counter()
        yield
        seconds = time.perf_counter() - start
        self._accounted += seconds
        self.excused += seconds
