"""The histories of pinned variables. They are a few numbers for each moment, and hold no array."""

import math
import time
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from arrayviz.arrays.records import Summary
from arrayviz.arrays.source import source_of
from arrayviz.arrays.summaries import Depth, summarise
from arrayviz.jupyter.panel.counters import is_number
from arrayviz.jupyter.panel.protocol import Json, Refusal
from arrayviz.jupyter.panel.rows import arrays_in
from arrayviz.render.arrays import labels

MOST_POINTS = 200


class Sample(NamedTuple):
    """`value` is a scalar's own, or else the norm. All three are None with no finite value."""

    value: float | None
    low: float | None
    high: float | None
    nan: int
    inf: int


@dataclass(frozen=True)
class Measurement:
    sample: Sample
    is_scalar: bool
    unit: str | None = None
    # Arrays in different units have no norm or range in common.
    is_mixed: bool = False


def measure(value: object) -> Measurement:
    if is_number(value):
        number = float(value)  # type: ignore[arg-type]
        finite = number if math.isfinite(number) else None
        bad = int(math.isnan(number)), int(math.isinf(number))
        return Measurement(Sample(finite, finite, finite, *bad), is_scalar=True)
    arrays, complete = arrays_in(value)
    if not complete:
        raise Refusal("It has too many items to read them all.")
    sources = zip(map(source_of, arrays), arrays, strict=True)
    distinct = {source.identity or id(array): source for source, array in sources}.values()
    summaries = [summarise(replace(each, gradient=None), Depth.STATISTICS) for each in distinct]
    # Keys and empty arrays have nothing to miss, but no other array may be passed over.
    if unread := [each.unread for each in summaries if each.unread and each.kind != "PRNG key"]:
        raise Refusal(f"It was not read: {unread[0]}.")
    numeric = [each for each in summaries if each.stats]
    if not numeric:
        raise Refusal("It holds no numbers.")
    # An optimiser's count of steps is no part of its norm.
    inexact = [each for each in numeric if "float" in each.dtype or "complex" in each.dtype]
    return _combined(inexact or numeric)


def _combined(summaries: list[Summary]) -> Measurement:
    stats = [each.stats for each in summaries if each.stats]
    sample = Sample(
        None, None, None, sum(each.nan for each in stats), sum(each.inf for each in stats)
    )
    is_scalar = len(summaries) == 1 and summaries[0].size == 1
    units = {None if each.unit is None else labels.unit_label(each) for each in summaries}
    if len(units) > 1:
        return Measurement(sample, is_scalar, is_mixed=True)
    if valued := [each for each in stats if each.count]:
        low, high = min(each.min or 0 for each in valued), max(each.max or 0 for each in valued)
        norm = math.hypot(
            *(each.count**0.5 * math.hypot(each.mean or 0, each.std or 0) for each in valued)
        )
        value = low if is_scalar else norm if math.isfinite(norm) else None
        sample = sample._replace(value=value, low=low, high=high)
    return Measurement(sample, is_scalar, units.pop())


@dataclass
class History:
    latest: Measurement | None = None
    # Each with its time.monotonic().
    points: list[tuple[float, Sample]] = field(default_factory=list)
    # When the first NaN was seen, and when it was last seen to be absent before that.
    first_nan: tuple[float, float | None] | None = None
    # The same on the wall clock, to be shown.
    first_nan_time: float = 0
    # Counts the first NaNs, so that each is announced once.
    alarms: int = 0
    run: int = 0

    def add(self, measured: Measurement, run: int) -> None:
        """`run` numbers the cell. The history starts again in a cell that changes the variable."""
        if run != self.run and measured == self.latest:
            return
        now, had_nan = time.monotonic(), bool(self.latest and self.latest.sample.nan)
        is_first = self.latest is None
        if run != self.run or (
            self.latest and replace(self.latest, sample=measured.sample) != measured
        ):
            self.points, self.first_nan = [], None
        if measured.sample.nan and self.first_nan is None:
            self.first_nan = now, self.points[-1][0] if self.points else None
            self.first_nan_time = time.time()
            self.alarms += not (is_first or had_nan)
        self.latest, self.run = measured, run
        self.points.append((now, measured.sample))
        if len(self.points) > MOST_POINTS:
            self._thin()

    def _thin(self) -> None:
        """Drops the point whose neighbours are closest, which keeps the rest evenly spread."""
        times = [at for at, _ in self.points]
        spare = (at for at in range(1, len(times) - 1) if times[at] not in (self.first_nan or ()))
        del self.points[min(spare, key=lambda at: times[at + 1] - times[at - 1])]

    def report(self) -> Json:
        """Times are ages in seconds, since the browser's clock may differ from the kernel's."""
        now, latest = time.monotonic(), self.latest
        seen, clean = self.first_nan or (None, None)
        return {
            "points": [[round(now - at, 3), *sample] for at, sample in self.points],
            "scalar": bool(latest and latest.is_scalar),
            "unit": latest and latest.unit,
            "mixedUnits": bool(latest and latest.is_mixed),
            "firstNan": seen
            and {"seen": now - seen, "clean": clean and now - clean, "time": self.first_nan_time},
            "alarms": self.alarms,
        }
