"""Range safety for products and powers: the operands' scales, and the result's."""

import math
from collections.abc import Sequence
from typing import Any

from arrayviz.units import peaks, rules
from arrayviz.units.libraries import (
    DOUBLE,
    HOST,
    SINGLE,
    Library,
    Limits,
    library_of,
)
from arrayviz.units.rules import Exponent
from arrayviz.units.scaling import is_constant, limits_for, power_of_two, scaled, times, within
from arrayviz.units.tags import ONE, Operand, Tag

# The bounds of `peaks`, as shares of a dtype's range.
_ELEMENTWISE, _SUMMED = (math.log(bound, SINGLE.max) for bound in (peaks.ELEMENTWISE, peaks.SUMMED))


def balanced(
    library: Library,
    operands: Sequence[Operand],
    exponents: Sequence[Exponent],
    elementwise: bool = False,
) -> tuple[list[Any], list[float]]:
    """Leaves that can be raised to these powers and multiplied, and the scale of each.

    With `elementwise` the caller passes the product to `Library.remember`.
    """
    leaves = [leaf for leaf, _ in operands]
    scales = [tag.scale if tag else 1.0 for _, tag in operands]
    limits = limits_for(library, leaves)
    if limits is DOUBLE:
        return leaves, scales
    arrays = [i for i, leaf in enumerate(leaves) if not is_constant(library, leaf)]
    pending = any(scales[i] != 1 for i in arrays)
    for i, (leaf, tag) in enumerate(operands):
        if i not in arrays:
            bound = limits.free if pending or tag else limits.moderate
            peak = HOST.peak(leaf)
            if peak and not within(peak, bound):
                leaves[i], scales[i] = leaf / peak, scales[i] * peak
    powers = [abs(float(exponent)) for exponent in exponents]
    if sum(powers) <= 1:
        return leaves, scales
    if elementwise and library.remembers(leaves):
        # To a traced array, a quantity that can be read is a constant.
        for i in (i for i in arrays if operands[i][1] and not library.is_traced(leaves[i])):
            peak = _rough_peak(leaves[i])
            if peak and not within(peak, limits.moderate):
                shift = power_of_two(peak)
                leaves[i], scales[i] = times(leaves[i], 1 / shift), scales[i] * shift
        return leaves, scales
    shifts = _shifts(leaves, exponents, limits, pending, elementwise)
    if pending and sum(powers[i] for i in arrays) > 1:
        for i in filter(lambda i: library.is_traced(leaves[i]), arrays):
            shifts[i] = _guessed_shift(operands[i][1] or ONE, limits)
    for i, shift in shifts.items():
        leaves[i], scales[i] = times(leaves[i], shift), scales[i] / shift
    return leaves, scales


def _guessed_shift(tag: Tag, limits: Limits) -> float:
    """For values that cannot be read: their moderate scale, or else what is typical of them."""
    expected = 1.0 if tag.typical == 1 else tag.scale / tag.typical
    if within(tag.scale, limits.moderate) and within(expected, limits.moderate):
        return tag.scale
    return tag.typical if within(tag.typical, SINGLE.max) else 1.0


def _rough_peak(leaf: Any) -> float | None:
    library = library_of((leaf,))
    peak = library.glance(leaf)
    return library.peak(leaf) if peak is None else peak


def _shifts(
    leaves: Sequence[Any],
    exponents: Sequence[Exponent],
    limits: Limits,
    pending: bool,
    elementwise: bool,
) -> dict[int, float]:
    """Powers of two for the leaves that can be read, if their product may leave the range."""
    if limits is not SINGLE and not pending:
        return {}
    # What each adds to the exponent of the product.
    bits = {}
    for i, leaf in enumerate(leaves):
        if peak := library_of((leaf,)).peak(leaf) if pending else _rough_peak(leaf):
            bits[i] = math.log2(peak) * exponents[i]
    up, down = sum(b for b in bits.values() if b > 0), -sum(b for b in bits.values() if b < 0)
    room = math.log2(limits.max)
    if pending:
        is_safe = up + down <= _SUMMED * room and down <= math.log2(limits.moderate)
    else:
        is_safe = (
            abs(up - down) < _ELEMENTWISE * room if elementwise else up + down <= _SUMMED * room
        )
    if is_safe:
        return {}
    # The peak stays high, since an array's other values need the range below it.
    kept = min(1.0, 0.5 * room / up) if up else 1.0
    return {i: 2.0 ** round(b * (kept * (b > 0) - 1) / exponents[i]) for i, b in bits.items() if b}


def monomial(
    name: str,
    leaf: Any,
    tags: Sequence[Tag | None],
    scales: Sequence[float],
    exponents: Sequence[Exponent],
) -> Any:
    """The quantity for a result that goes as a product of powers of operands on these scales."""
    result = rules.monomial(name, tuple(tag and tag.plain for tag in tags), tuple(exponents))
    scale = typical = 1.0
    for tag, each, exponent in zip(tags, scales, exponents, strict=True):
        if each != 1:
            scale *= _power(each, exponent)
            if tag and tag.scale == each:
                typical *= _power(tag.typical, exponent)
    if scale != 1 and not result.dimensions and any(tag and tag.dimensions for tag in tags):
        # A ratio of like things, such as M / M_sun, is seldom far from 1.
        typical = scale * result.size
    if any(tag and tag.scale == scale for tag in tags):
        # This tells `scaled` that the scale is an operand's own.
        result = result.scaled(scale)
    return scaled(leaf, result, scale, typical if 0 < typical < math.inf else 1.0)


def _power(base: float, exponent: Exponent) -> float:
    try:
        return math.pow(base, exponent)
    except OverflowError:
        return math.inf
