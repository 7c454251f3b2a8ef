"""Comparing two arrays."""

import math
from dataclasses import replace
from typing import TypeVar

import numpy as np

from arrayviz.arrays import progress
from arrayviz.arrays.dtypes import has_statistics, is_time
from arrayviz.arrays.records import Index, Summary, Values
from arrayviz.arrays.source import Source
from arrayviz.comparison import causes
from arrayviz.comparison.conversion import Measured, conversion_between
from arrayviz.comparison.operands import Operand, operand_of, spread_over
from arrayviz.comparison.pictures import histogram_of
from arrayviz.comparison.records import Comparison, Place, Tolerance
from arrayviz.comparison.scan import Findings, Scan
from arrayviz.comparison.tolerances import (
    chosen_tolerance,
    coarser,
    default_tolerance,
    precision_of,
)

_Place = TypeVar("_Place", bound=Place)


def compare_arrays(
    actual: object,
    expected: object,
    *,
    rtol: float | None = None,
    atol: object = None,
    explain: bool = True,
) -> Comparison:
    """`av.compare` of two arrays. Unless it is to `explain`, it looks for no causes."""
    sides = Measured.of(actual), Measured.of(expected)
    first, second = (each.summary for each in sides)
    ours, theirs = (
        operand_of(side.source, name).with_an_axis()
        for side, name in zip(sides, ("actual", "expected"), strict=True)
    )
    are_numbers = _are_numbers(first, second)
    precision = coarser(first.dtype, second.dtype) if are_numbers else None
    if conversion := conversion_between(*sides):
        ours, precision = ours.mapped(conversion.function), precision or precision_of("float64")
    with np.errstate(all="ignore"), progress.task(second.size):
        sample = theirs.at(spread_over(theirs.size)) if precision and theirs.size else np.zeros(0)
        default = default_tolerance(precision, sample, conversion.shift if conversion else 0)
        tolerance = chosen_tolerance(default, rtol, atol, sides[1])
        record = Comparison(first, second, tolerance if are_numbers else Tolerance(0.0, 0.0))
        # A guess at a cause is itself rounded, so it is allowed no less than the default.
        lenient = Tolerance(max(tolerance.rtol, default.rtol), max(tolerance.atol, default.atol))
        case = causes.Case(
            ours, theirs, lenient, precision, spread_over(ours.size), second.unit or ""
        )
        explain = explain and are_numbers and bool(ours.size and theirs.size)
        if first.shape != second.shape:
            problem = f"the shapes differ: {first.shape} against {second.shape}"
            return replace(
                unpaired(record, problem), causes=causes.causes_of_shapes(case) if explain else ()
            )
        if problem := _unlike_labels(*(side.source for side in sides)):
            return unpaired(record, problem)
        if not second.size:
            return record
        scan = Scan(ours, theirs, record.tolerance, precision)
        record = _with_findings(record, found := scan.run())
        record = replace(record, ulp_dtype=precision.name if precision else "")
        if record.identical:
            return record
        if explain:
            case = replace(case, positions=np.append(case.positions, _notable(found, ours)))
            named = causes.causes_of_errors(case, found, (first.dtype, second.dtype))
            record = replace(record, causes=named)
        histogram = histogram_of(found.samples, record.max_abs)
        return replace(record, error_map=scan.map_maker.finished(), histogram=histogram)


def unpaired(record: Comparison, problem: str) -> Comparison:
    count = max(record.actual.size, record.expected.size)
    return replace(record, problem=problem, mismatched=count, different=count, rms=math.nan)


def _unlike_labels(actual: Source, expected: Source) -> str:
    """Why elements at one index do not stand for the same thing. Empty if no label says so."""
    ours, theirs = actual.summary.dims, expected.summary.dims
    if ours and theirs and any(a != b and a in theirs for a, b in zip(ours, theirs, strict=True)):
        return f"the dimensions are in another order: {ours} against {theirs}"
    for axis in sorted(actual.coords.keys() & expected.coords.keys()):
        if not _are_same_coordinates(actual.coords[axis], expected.coords[axis]):
            name = theirs[axis] if theirs else f"axis {axis}"
            return f"the coordinates along {name} differ: align them, or compare the bare values"
    clocks = _clock(actual.summary), _clock(expected.summary)
    if clocks[0] != clocks[1]:
        return f"the dates are in {clocks[0]} against {clocks[1]}: convert one of them"
    return ""


def _are_same_coordinates(actual: object, expected: object) -> bool:
    """Up to rounding. The default tolerance would let Julian dates differ by hours."""
    try:
        found = compare_arrays(actual, expected, explain=False)
    except (TypeError, ValueError):
        return False
    if found.identical or not (precision := precision_of(found.ulp_dtype)):
        return found.identical
    return not found.gaps and found.relative_rms <= 4 * 2.0**-precision.mantissa_bits


def _clock(summary: Summary) -> str:
    """The time zone or time scale of dates, which their adapters give as the only trait."""
    has_clock = summary.library == "pandas" or summary.kind == "Time"
    is_dates = summary.dtype.startswith("datetime")
    return summary.traits[0] if has_clock and is_dates and summary.traits else "UTC"


def _are_numbers(first: Summary, second: Summary) -> bool:
    """False for two arrays of text, of dates or of objects. Raises for two of unlike kinds."""
    kinds = {_kind(first.dtype), _kind(second.dtype)}
    if "records" in kinds or (len(kinds) > 1 and "objects" not in kinds):
        raise TypeError(
            f"cannot compare: actual holds {_kind(first.dtype)} ({first.dtype}), "
            f"but expected holds {_kind(second.dtype)} ({second.dtype})"
        )
    return kinds == {"numbers"}


def _kind(dtype: str) -> str:
    if is_time(dtype):
        return "dates" if dtype.startswith("date") else "durations"
    if has_statistics(dtype):
        return "numbers"
    if dtype.startswith(("[", "{", "void", "|V")):
        return "records"
    return "objects" if dtype == "object" else "bytes" if dtype.startswith("|S") else "text"


def _notable(found: Findings, operand: Operand) -> Values:
    places = [*found.peaks.values(), *(gap.first for gap in found.gaps.values())]
    return np.array([np.ravel_multi_index(each.index, operand.shape) for each in places])


def _with_findings(record: Comparison, found: Findings) -> Comparison:
    axes = len(record.expected.shape)

    def placed(place: _Place) -> _Place:
        # A scalar was read as an array of one element.
        index: Index = place.index[:axes]
        return replace(place, index=index)

    strays = sum(gap.count for gap in found.gaps.values())
    root = math.sqrt(max(record.size - strays - found.shared_gaps.total(), 1))
    return replace(
        record,
        mismatched=found.mismatched,
        different=found.different,
        region=found.region[:axes],
        peaks={metric: placed(peak) for metric, peak in found.peaks.items()},
        gaps=tuple(replace(gap, first=placed(gap.first)) for gap in found.gaps.values()),
        shared_gaps=dict(found.shared_gaps),
        rms=found.norm / root,
        expected_rms=found.expected_norm / root,
    )
