"""Reductions written against the Array API. None branches on the values, so they can be fused."""

import math
import operator
from functools import partial, reduce
from typing import Any

from arrayviz.arrays import boxes
from arrayviz.arrays.grid import Component, Runs, reduce_blocks


def _reals(xp: Any, x: Any) -> Any:
    """Complex numbers as half their magnitude, which cannot overflow."""
    return xp.abs(x * 0.5) if xp.isdtype(x.dtype, "complex floating") else x


def _candidates(xp: Any, x: Any) -> tuple[Any, Any]:
    """The values to take the minimum of, and those to take the maximum of."""
    if xp.isdtype(x.dtype, "integral"):
        return x, x
    finite, values = xp.isfinite(x), _reals(xp, x)
    return xp.where(finite, values, math.inf), xp.where(finite, values, -math.inf)


def _count(xp: Any, flags: Any) -> Any:
    return xp.sum(xp.astype(flags, xp.int8), dtype=xp.int32)


def _bits(xp: Any, x: Any) -> Any:
    return x.view(xp.int32 if xp.finfo(x.dtype).bits == 32 else xp.int64)


def _zeros(xp: Any, x: Any) -> dict[str, Any]:
    """XLA and CuPy take subnormal numbers for zeros, so floats are told apart by their bits."""
    if xp.isdtype(x.dtype, "integral") or not hasattr(x, "view"):
        return {"zeros": _count(xp, x == 0)}
    parts = (xp.real(x), xp.imag(x)) if xp.isdtype(x.dtype, "complex floating") else (x,)
    facts = xp.finfo(parts[0].dtype)
    bits = reduce(operator.or_, (_bits(xp, each) for each in parts))
    magnitudes = bits & xp.iinfo(bits.dtype).max
    zeros = _count(xp, magnitudes == 0)
    # A number is subnormal if only the bits of its fraction are set.
    subnormal = _count(xp, magnitudes < round(1 / float(facts.eps))) - zeros
    tiny = xp.full_like(zeros, float(facts.smallest_normal), dtype=parts[0].dtype)
    return {"zeros": zeros, "subnormal": subnormal, "tiny": tiny}


def plain_statistics(xp: Any, x: Any) -> dict[str, Any]:
    """A fifth of the operations of `statistics`, for floats that turn out finite and moderate."""
    if not xp.isdtype(x.dtype, "real floating"):
        return statistics(xp, x)
    low, high = xp.min(x), xp.max(x)
    origin = xp.minimum(xp.maximum(xp.mean(x), low), high)
    deviations = x - origin
    sums = {"sum": xp.sum(deviations), "squares": xp.sum(deviations * deviations)}
    return {"low": low, "high": high, "origin": origin} | _zeros(xp, x) | sums


def statistics(xp: Any, x: Any) -> dict[str, Any]:
    """Two passes once fused: counts, range and a first mean, then moments about that mean."""
    finite = xp.isfinite(x)
    lows, highs = _candidates(xp, x)
    low, high, count = xp.min(lows), xp.max(highs), _count(xp, finite)
    found = {"low": low, "high": high, "count": count}
    found |= {"nan": _count(xp, xp.isnan(x))} | _zeros(xp, x)
    if xp.isdtype(x.dtype, "complex floating"):
        found["halved"] = count
    if not xp.isdtype(x.dtype, "integral"):
        moments = _moments(xp, xp.where(finite, _reals(xp, x), 0), finite, count, low, high)
        return found | {"origin": moments.pop("centre")} | moments
    origin = xp.minimum(xp.maximum(xp.zeros_like(low), low), high)
    values, low, high = (xp.astype(each - origin, xp.float32) for each in (x, low, high))
    return found | {"origin": origin} | _moments(xp, values, finite, count, low, high)


def _moments(xp: Any, values: Any, finite: Any, count: Any, low: Any, high: Any) -> dict[str, Any]:
    divisor = xp.astype(count, values.dtype)
    total, shrunk_total = xp.sum(values), xp.sum(values * 2.0**-32)
    centre = xp.where(xp.isfinite(total), total / divisor, shrunk_total / divisor * 2.0**32)
    centre = xp.minimum(xp.maximum(centre, low), high)
    # Bounded so that its reciprocal is a normal number: devices flush the others to zero.
    bound = float(xp.finfo(values.dtype).max) / 2**10
    half_spread = xp.clip(high * 0.5 - low * 0.5, 1 / bound, bound)
    deviations = xp.where(finite, (values * 0.5 - centre * 0.5) / half_spread, 0)
    sums = {"sum": xp.sum(deviations), "squares": xp.sum(deviations * deviations)}
    return {"centre": centre, "half_spread": half_spread} | sums


def extremes(xp: Any, x: Any) -> dict[str, Any]:
    lows, highs = _candidates(xp, x)
    return {"low": xp.argmin(lows), "high": xp.argmax(highs)}


def extremes_by_bits(xp: Any, x: Any) -> dict[str, Any]:
    """As `extremes` with their values too, for real floats that the device may take for zeros."""
    flat = xp.reshape(x, (-1,))
    bits, finite = _bits(xp, flat), xp.isfinite(flat)
    most = xp.iinfo(bits.dtype).max
    # Integers in the same order as the floats.
    ranks = xp.where(bits < 0, -(bits & most), bits)
    low, high = xp.argmin(xp.where(finite, ranks, most)), xp.argmax(xp.where(finite, ranks, -most))
    return {"low": low, "high": high, "values": xp.take(flat, xp.stack([low, high]))}


def blocks(
    xp: Any,
    x: Any,
    runs: tuple[Runs, ...],
    components: tuple[Component, ...],
    with_means: bool,
    has_gaps: bool,
) -> dict[str, Any]:
    """Each block's extremes and total. Totals are about an origin, so that they keep digits."""

    def reduced(fold: Any, values: Any, neutral: float | None = None) -> Any:
        if has_gaps and neutral is not None:
            values = xp.where(xp.isfinite(x), values, neutral)
        return reduce_blocks(xp, lambda each: fold(each, axis=2), values, runs)

    found: dict[str, Any] = {}
    is_complex = xp.isdtype(x.dtype, "complex floating")
    for name in components:
        values = getattr(xp, "abs" if name == "value" else name)(x) if is_complex else x
        low, high = reduced(xp.min, values, math.inf), reduced(xp.max, values, -math.inf)
        found |= {f"{name} low": low, f"{name} high": high}
        if with_means:
            least, greatest = xp.min(low), xp.max(high)
            origin = xp.minimum(xp.maximum(xp.zeros_like(least), least), greatest)
            origin = xp.where(least <= greatest, origin, xp.zeros_like(origin))
            offsets = values - origin
            if xp.isdtype(offsets.dtype, "integral"):
                offsets = xp.astype(offsets, xp.float32)
            found |= {f"{name} origin": origin, f"{name} total": reduced(xp.sum, offsets, 0)}
    if has_gaps:
        nan = xp.isnan(x)
        for kind, flags in (("nan", nan), ("inf", xp.isinf(x) & ~nan)):
            found[kind] = reduced(partial(xp.sum, dtype=xp.int32), xp.astype(flags, xp.int8))
    return found


def careful_statistics(xp: Any, x: Any, stretches: int) -> dict[str, Any]:
    """`statistics`, and the flat index of the first NaN and the first inf in each stretch."""
    nan = xp.isnan(x)
    flags = {"nan at": nan, "inf at": xp.isinf(x) & ~nan}
    # The standard has no argmax of booleans.
    return statistics(xp, x) | {
        name: boxes.first_in_each_stretch(xp, xp.astype(each, xp.int8), stretches)
        for name, each in flags.items()
    }


def next_bad(xp: Any, x: Any, passed: Any) -> dict[str, Any]:
    """The flat index of the first NaN or inf, and of the first from `passed` on, or the size."""
    flat = xp.reshape(x, (-1,))
    size = flat.shape[0]
    # A traced array has no device.
    positions = xp.arange(size, dtype=xp.int32, device=getattr(x, "device", None))
    bad = xp.where(xp.isfinite(flat), size, positions)
    return {"first": xp.min(bad), "next": xp.min(xp.where(bad < passed, size, bad))}


def copy(xp: Any, x: Any) -> dict[str, Any]:
    return {"values": x}
