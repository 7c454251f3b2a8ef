"""`av.compare` of two probes: the first line at which they part."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.arrays.summaries import statistics_of
from arrayviz.comparison import comparison_of
from arrayviz.comparison.operands import source_for
from arrayviz.comparison.tolerances import given
from arrayviz.comparison.trees import leaves_of
from arrayviz.record import Record
from arrayviz.trace.probe import pairing
from arrayviz.trace.probe.errors import epsilon
from arrayviz.trace.probe.pairing import Item, Match
from arrayviz.trace.probe.records import Kept, Pair, Place, Probe, ProbeComparison, Row

MOST_VALUES = 3000
# Two implementations round differently, by a few units in the last place at each line.
# In float32 this is 2.9e-6. A layer norm's epsilon of 1e-6 for 1e-5 makes 4.5e-6 or more.
_ROUNDINGS = 24
# That builds up from line to line, where a mistake makes a jump.
_JUMP = 4
# After a mistake this large, a value may be too far from its counterpart to be recognised.
_GROSS = 0.02


@comparison_of.register(Probe)
def compare_probes(
    actual: Probe, expected: object, *, rtol: float | None, atol: Any
) -> ProbeComparison:
    if not isinstance(expected, Probe):
        raise TypeError(
            f"Cannot compare a probe with a {type(expected).__name__}: "
            "give two probes, or the probe's .result."
        )
    for name, tolerance in ("rtol", rtol), ("atol", atol):
        if tolerance is not None:
            given(name, tolerance)
    with np.errstate(all="ignore"):
        ours, theirs = _items(actual, "actual"), _items(expected, "expected")
        matches = pairing.aligned(ours, theirs)
        pairs = _judged(ours, theirs, matches, rtol, atol)
        agreed = next((n for n, pair in enumerate(pairs) if pair.parts), len(pairs))
        is_gross = agreed == len(pairs) or pairs[agreed].error > _GROSS
        if is_gross and (earlier := pairing.by_size(ours, theirs, matches, agreed)):
            matches.insert(agreed, earlier)
            pairs = _judged(ours, theirs, matches, rtol, atol)
        unpaired = len(ours) - len(pairs), len(theirs) - len(pairs)
        first = next((n for n, pair in enumerate(pairs) if pair.parts), None)
        names, lone = (actual.name, expected.name), None
        if first is None:
            # Values may agree all along, and the two still return different ones.
            results = _results(actual), _results(expected)
            ends, lone = pairing.of_results(*results)
            matches += [Match(len(ours) + i, len(theirs) + j, orders) for i, j, orders in ends]
            judged = _judged(ours + results[0], theirs + results[1], matches, rtol, atol)
            first = next((n for n, pair in enumerate(judged) if pair.parts), None)
            if first is None:
                return ProbeComparison(names, tuple(pairs), unpaired, None, None, (), lone)
            matches[len(pairs) :] = [matches[first]._replace(actual=len(ours))]
            pairs, first = [*pairs, judged[first]], len(pairs)
        between = ours[matches[first - 1].actual + 1 if first else 0 : matches[first].actual]
        detail = _detail(pairs[first], matches[first], rtol, atol)
    rows = tuple(each.kept.row for each in between)
    return ProbeComparison(names, tuple(pairs), unpaired, pairs[first], detail, rows, lone)


def _results(probe: Probe) -> list[Item]:
    items = []
    for path, leaf in leaves_of({"result": probe.result}, f"what {probe.name} returns").items():
        source = source_for(leaf)
        if stats := statistics_of(source):
            facts = source.summary
            row = Row(
                Place(), f"the {path}", facts.shape, facts.dtype, facts.unit, stats, value=leaf
            )
            items.append(pairing.item_of(Kept(row)))
    return items


def _items(probe: Probe, side: str) -> list[Item]:
    if probe.kept is None:
        raise ValueError(
            f"The {side} probe, of {probe.name}, kept no values: make it with keep=True, "
            "or %probe --keep."
        )
    if len(probe.kept) > MOST_VALUES:
        raise ValueError(
            f"The {side} probe, of {probe.name}, has {len(probe.kept):,} values, and at most "
            f"{MOST_VALUES:,} can be paired: probe fewer turns or layers."
        )
    return pairing.distinct_items(probe.kept)


def _judged(
    ours: Sequence[Item],
    theirs: Sequence[Item],
    matches: Sequence[Match],
    rtol: float | None,
    atol: Any,
) -> list[Pair]:
    pairs: list[Pair] = []
    worst = 0.0
    # What has been through a narrow dtype stays that coarse in a wider one.
    coarsest = [
        list(accumulate((epsilon(each.kept.row.dtype) for each in side), max))
        for side in (ours, theirs)
    ]
    for match in matches:
        actual, expected = ours[match.actual].kept, theirs[match.expected].kept
        rounding = max(coarsest[0][match.actual], coarsest[1][match.expected])
        gap, size = _norms(*_arrays(actual, expected, match), actual, expected)
        # Beside an expected value of zeros, the error is absolute.
        size = size or 1.0
        error = gap / size
        # Whatever came before, half of the digits must agree.
        tolerance = min(max(_ROUNDINGS * rounding, _JUMP * worst), math.sqrt(rounding) / 2)
        tolerance = tolerance if rtol is None else rtol
        if atol:
            tolerance += _in_unit_of(expected, atol) / size
        pairs.append(Pair(actual, expected, error, tolerance))
        if not pairs[-1].parts:
            worst = max(worst, error)
    return pairs


def _in_unit_of(expected: Kept, atol: Any) -> float:
    return float(atol.to_value(expected.row.unit or "") if hasattr(atol, "unit") else atol)


def _arrays(actual: Kept, expected: Kept, match: Match) -> tuple[Values, Values]:
    """Both values, in the expected one's shape."""
    ours, theirs = pairing.numbers_of(actual), pairing.numbers_of(expected)
    our_order, their_order = match.orders
    ours = ours.transpose(our_order).reshape(theirs.transpose(their_order).shape)
    ours = ours.transpose(np.argsort(their_order).tolist())
    return ours.reshape(expected.row.shape), theirs.reshape(expected.row.shape)


def _norms(ours: Values, theirs: Values, actual: Kept, expected: Kept) -> tuple[float, float]:
    """The root mean squares of the difference and of the expected value, in its unit."""
    if not _are_convertible(actual.row.unit, expected.row.unit):
        return math.inf, 1.0
    to_si = pairing.in_si(np.ones(()), expected)
    a, b = pairing.in_si(ours, actual) / to_si, pairing.in_si(theirs, expected) / to_si
    finite = np.isfinite(a) & np.isfinite(b)
    if not finite.all():
        if not np.array_equal(a[~finite], b[~finite], equal_nan=True):
            return math.inf, 1.0
        a, b = a[finite], b[finite]
    return _root_mean_square(a - b), _root_mean_square(b)


def _are_convertible(ours: str | None, theirs: str | None) -> bool:
    """A bare array, as torch has, is taken to be in SI units."""
    if ours is None or theirs is None:
        return True
    from arrayviz.units.tags import tag_of

    return tag_of(ours).dimensions == tag_of(theirs).dimensions


def _root_mean_square(values: Values) -> float:
    largest = float(np.abs(values).max(initial=0))
    return largest and largest * float(np.linalg.norm(values / largest)) / math.sqrt(values.size)


def _detail(pair: Pair, match: Match, rtol: float | None, atol: Any) -> Record | None:
    arrays: Sequence[object] = _arrays(pair.actual, pair.expected, match)
    units = pair.actual.row.unit, pair.expected.row.unit
    if not _are_convertible(*units):
        return None
    if all(units):
        from arrayviz.units.quantity import Quantity

        arrays = list(map(Quantity, arrays, units))
    return comparison_of(*arrays, rtol=rtol, atol=atol)
