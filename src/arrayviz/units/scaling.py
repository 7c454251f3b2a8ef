"""Range safety: when a float64 factor is applied to an array, and when it waits in the tag.

Values are read only where a factor is far from 1, and never while they are traced.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from arrayviz.units.libraries import (
    DOUBLE,
    HOST,
    SINGLE,
    Library,
    Limits,
    library_for,
    library_of,
    limits_of,
    on_host,
)
from arrayviz.units.tags import ONE, Operand, Tag, wrap


def within(factor: float, bound: float) -> bool:
    return 1 / bound <= abs(factor) <= bound


def limits_for(library: Library, leaves: Sequence[Any]) -> Limits:
    return limits_of(library.dtype(*leaves))


def times(leaf: Any, factor: float) -> Any:
    return leaf if factor == 1 else library_of((leaf,)).multiply(leaf, factor)


def power_of_two(peak: float) -> float:
    """The power of two just below `peak`: dividing by it loses no digit."""
    return math.ldexp(0.5, math.frexp(peak)[1]) if peak else 1.0


def scaled(leaf: Any, tag: Tag, scale: float, typical: float = 1.0) -> Any:
    """The quantity `leaf * scale` in the tag's unit, with the scale applied if that is safe."""
    library = library_for(type(leaf)) or HOST  # type: ignore[arg-type]
    # A loop's carry must keep a scale that is part of its structure.
    keep = scale == tag.scale and SINGLE.is_extreme(scale)
    if rescaled := library.rescaled(leaf, scale, typical, keep):
        return wrap(rescaled[0], tag.scaled(*rescaled[1:]))
    if scale == 1:
        return wrap(leaf, tag.plain)
    limits = limits_of(library.dtype(leaf))
    if within(scale, limits.free) or not 0 < abs(scale) < math.inf:
        return wrap(library.multiply(leaf, scale), tag.plain)
    peak = library.peak(leaf) if within(scale, limits.moderate) else None
    # Leave room for a square, unless the values come nearer to 1 than they were.
    if peak == 0 or (peak and within(peak * scale, max(limits.moderate, peak, 1 / peak))):
        result = wrap(library.multiply(leaf, scale), tag.plain)
        result._peak = peak * abs(scale) or 1.0
        return result
    if scale < 0:
        return scaled(library.remember(-leaf, "negative", (leaf,), (1,)), tag, -scale, typical)
    return wrap(library.snapshot(leaf), tag.scaled(scale, typical))


def applied(leaf: Any, tag: Tag) -> Any:
    """The values in the tag's unit. It raises if they can be read and do not fit the dtype."""
    if not tag.pending:
        return leaf
    library = library_of((leaf,))
    dtype = library.dtype(leaf)
    peak = (library.peak(leaf) or 0) * tag.scale
    if not limits_of(dtype).holds(peak):
        larger = "larger" if peak > 1 else "smaller"
        wider = "use float64 with .astype(float)"
        if library.name == "jax":
            wider = "turn on 64-bit JAX with jax.config.update('jax_enable_x64', True)"
        raise OverflowError(
            f"{peak:.4g} {tag.unit} does not fit in {dtype}. Convert to a {larger} unit with"
            f" .to(unit), get float64 on the host with .to_astropy(), or {wider}."
        )
    return library.multiply(leaf, tag.scale)


def logarithm(name: str, leaf: Any, scale: float) -> Any:
    """`log`, `log2` or `log10` of `leaf * scale`, which need not fit the dtype."""
    library = library_of((leaf,))
    log, where = library.function(name), library.function("where")
    limits, values = limits_for(library, (leaf,)), times(leaf, scale)
    if within(scale, limits.free):
        return float(log(values)) if type(leaf) is float else log(values)
    # Where the product fits, its logarithm is more precise than a sum of two.
    fits = (abs(values) >= limits.tiny) & (abs(values) <= limits.max)
    result = log(where(fits, values, leaf))
    return where(fits, result, result + float(HOST.function(name)(scale)))


def fitted(leaf: Any, tag: Tag, limits: Limits) -> tuple[Any, Tag]:
    """The same quantity with a leaf that a dtype with these limits can hold."""
    peak = library_of((leaf,)).peak(leaf)
    if peak is None or limits.holds(peak):
        return leaf, tag
    shift = power_of_two(peak)
    if peak > 1 and on_host(leaf) and np.ndim(leaf):
        # The entries that did fit must still do so.
        magnitudes = abs(leaf)
        least = float(np.min(magnitudes, where=magnitudes >= limits.tiny, initial=peak))
        shift = max(min(shift, power_of_two(least / limits.tiny)), shift / power_of_two(limits.max))
    # Few distinct scales mean few traces of a function that takes them.
    coarse = 2.0 ** (16 * (math.log2(shift) // 16))
    shift = coarse if peak / coarse < math.sqrt(limits.max) else shift
    return times(leaf, 1 / shift), tag.scaled(tag.scale * shift)


def in_unit(operands: Sequence[Operand], factors: Sequence[float]) -> list[Any]:
    """The values times their factors and pending scales, for a function that needs them so."""
    return [
        times(leaf, factor * tag.scale if tag else factor)
        for (leaf, tag), factor in zip(operands, factors, strict=True)
    ]


def aligned(
    library: Library,
    operands: Sequence[Operand],
    factors: Sequence[float],
    ordering: bool = False,
    stepped: bool = False,
) -> tuple[list[Any], float]:
    """The leaves on one common scale, and that scale, for sums, selections and comparisons.

    With `ordering` the leaves are only scaled up. Overflow keeps their order and underflow does
    not, and 3 km is exactly 3000 m but not the other way round. `stepped`, for a result that
    jumps at whole multiples, does the same in float64 too.
    """
    leaves = [leaf for leaf, _ in operands]
    scales = [f * tag.scale if tag else f for (_, tag), f in zip(operands, factors, strict=True)]
    if len(set(scales)) == 1 and (library is HOST or not any(map(on_host, leaves))):
        return (leaves, scales[0]) if scales[0] > 0 else ([-leaf for leaf in leaves], -scales[0])
    dtype = library.dtype(*leaves)
    limits = limits_of(dtype)
    if limits is not DOUBLE:
        common = _common_scale(library, operands, scales, limits, ordering or stepped)
    else:
        common = min(map(abs, scales)) if stepped else 1.0
    for position, (leaf, scale) in enumerate(zip(leaves, scales, strict=True)):
        if scale != common:
            if getattr(leaf, "dtype", dtype).itemsize < dtype.itemsize and dtype.kind == "f":
                leaf = library_of((leaf,)).cast(leaf, dtype)
            leaves[position] = times(leaf, scale / common)
    return leaves, common


def is_constant(library: Library, leaf: Any) -> bool:
    """Whether the leaf is on the host in more range than the operation will have."""
    return on_host(leaf) and (library is not HOST or not hasattr(leaf, "dtype"))


def _common_scale(
    library: Library,
    operands: Sequence[Operand],
    scales: Sequence[float],
    limits: Limits,
    ordering: bool,
) -> float:
    arrays: list[tuple[Any, Tag, float]] = []
    peaks: list[float] = []
    for (leaf, tag), scale in zip(operands, map(abs, scales), strict=True):
        if is_constant(library, leaf):
            peaks.append((HOST.peak(leaf) or 0) * scale)
        else:
            arrays.append((leaf, tag or ONE, scale))
    low, high = min(a[2] for a in arrays), max(a[2] for a in arrays)
    if ordering:
        common = low
        least = min((peak for peak in peaks if peak), default=common)
        if least / common < limits.tiny:
            return least
    elif arrays[0][1].scale > limits.large and high / low <= limits.large:
        # A loop's carry comes first, and must come out as it went in.
        common = arrays[0][2]
    elif within(low, limits.moderate) and within(high, limits.moderate):
        common = 1.0
    else:
        # Between the operands' scales and nearest to 1: what the dtype can hold stays in range.
        bounds = [low, high, *filter(None, peaks)]
        common = min(max(min(bounds), 1.0), max(bounds))

    extreme = not (within(low / common, limits.large) and within(high / common, limits.large))
    known = not ordering and (extreme or not all(limits.holds(p / common) for p in peaks))
    for leaf, tag, scale in arrays if known else ():
        peak = library_of((leaf,)).peak(leaf)
        if peak is None:
            known = False
            peak = 1.0 if tag.scale > limits.max else 0.0
        peaks.append(peak * scale)
    top = max(peaks, default=0.0)
    if top / common > limits.max:
        if limits.holds(top):
            return 1.0
        # Beyond `large`, so that it stays pending, but low enough to keep the small operand.
        return power_of_two(max(top / limits.large, 4 * limits.large))
    return power_of_two(top) if known and 0 < top / common < limits.tiny else common
