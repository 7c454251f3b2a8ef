"""astropy's `Time` as dates in its own scale, and `TimeDelta` as a quantity."""

from dataclasses import replace
from typing import Any

import numpy as np
from astropy import units
from erfa import ufunc as erfa

from arrayviz.arrays.adapters.astropy import unit_labels
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.records import Placement, Summary, Values
from arrayviz.arrays.source import Source, adapts
from arrayviz.arrays.stored import ReadBox, stored_source

_TICKS = {3: "ms", 6: "us", 9: "ns"}
_YEARS_OF_NANOSECONDS = range(1678, 2262)


@adapts("astropy.Time", keeps_display=True)
def adapt_time(time: Any) -> Source:
    """`Time.datetime64` goes through strings, and refuses a leap second."""
    digits = min(each for each in _TICKS if each >= time.precision)
    tick = _TICKS[digits]

    def read(box: Box) -> Values:
        days, fractions, missing = _julian_dates(time, box)
        # Unlike `erfa.d2dtf`, its ufunc does not warn of years that have no table of leap seconds.
        year, month, day, clock, status = erfa.d2dtf(time.scale.upper(), digits, days, fractions)
        years = _YEARS_OF_NANOSECONDS if tick == "ns" else range(-4900, 290_000)
        if np.any(status < 0) or np.min(year) not in years or np.max(year) not in years:
            raise OverflowError(f"a date is beyond the years {years[0]} to {years[-1]}")
        months = np.asarray((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        hours = (day.astype(np.int64) - 1) * 24 + clock["h"]
        ticks = ((hours * 60 + clock["m"]) * 60 + clock["s"]) * 10**digits + clock["f"]
        dates = months.astype(f"datetime64[{tick}]") + ticks.astype(f"timedelta64[{tick}]")
        return _masked(dates, missing)

    source, scale = _source(time, f"datetime64[{tick}]", read), time.scale.upper()
    return source.relabelled(traits=(scale,), time_zone=scale, details=(("format", time.format),))


@adapts("astropy.TimeDelta", keeps_display=True)
def adapt_delta(delta: Any) -> Source:
    unit = units.day if delta.format == "jd" else units.s
    per_day = units.day.to(unit)

    def read(box: Box) -> Values:
        days, fractions, missing = _julian_dates(delta, box)
        return _masked(days * per_day + fractions * per_day, missing)

    return _source(delta, "float64", read).relabelled(**unit_labels(unit))


def _source(time: Any, dtype: str, read: ReadBox) -> Source:
    nbytes = 2 * np.dtype(float).itemsize * time.size
    placement = Placement.on("cpu", time.shape, nbytes, platform="cpu", memory="host")
    summary = Summary("astropy", time.shape, dtype, nbytes, placement, kind=type(time).__name__)
    return replace(stored_source(summary, read, lazy=False), owner=(id(time), nbytes))


def _julian_dates(time: Any, box: Box) -> tuple[Values, Values, Values]:
    """The two floats whose sum is each date, and which dates are masked."""
    missing = np.asarray(time.mask)[box] if time.masked else np.zeros((), bool)
    days, fractions = (
        np.asarray(getattr(each, "unmasked", each))[box] for each in (time.jd1, time.jd2)
    )
    # What is under a mask need be no date.
    return np.where(missing, 2451545.0, days), np.where(missing, 0.0, fractions), missing


def _masked(values: Values, missing: Values) -> Values:
    return np.ma.MaskedArray(values, missing) if missing.any() else np.asarray(values)
