"""What converting given numbers to another dtype does to them."""

from typing import Any

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.trace.promotion.dtypes import (
    Kind,
    bits_of,
    float_info,
    integer_range,
    kind_of,
    numpy_dtype,
)
from arrayviz.trace.promotion.operands import written
from arrayviz.trace.promotion.records import Hazard, HazardKind

# Rounding is ordinary until it is this large, in absolute terms or against the values' spread.
_NOTICEABLE = 1e-3
X64_FIX = 'jax.config.update("jax_enable_x64", True) at start-up'


def conversion_hazard(values: Values, dtype: str, *, asked: bool = False) -> Hazard | None:
    """The harm done, if any. Rounding that the user `asked` for is none."""
    source, target = kind_of(values.dtype.name), kind_of(dtype)
    if not source or not target or not values.size or values.dtype.name == dtype:
        return None
    if dtype == "complex32":
        return None
    if source is Kind.COMPLEX:
        if target < Kind.COMPLEX and (lost := values.imag != 0).any():
            message = f"{_first(values, lost)} becomes {_first(values.real, lost)} in {dtype}"
            return _hazard("lost imaginary part", message, lost, "Keep it complex, or take .real.")
        values = np.stack([values.real, values.imag])
    if target is Kind.INTEGER:
        return _to_integer(values, dtype)
    if target is Kind.COMPLEX:
        dtype = float_info(dtype).dtype.name
    return _to_float(values, dtype, asked)


def holding(values: Values, kind: Kind) -> str:
    """The narrowest usual dtype of `kind` with the range for `values`."""
    finite = values[np.isfinite(values)]
    if kind is Kind.INTEGER:
        low, high = int(finite.min(initial=0)), int(finite.max(initial=0))
        ranges = {name: integer_range(name) for name in ("int16", "int32", "int64")}
        fitting = (name for name, (start, end) in ranges.items() if start <= low and high <= end)
        return next(fitting, "float64")
    sizes = np.abs(finite[finite != 0]).astype(float)
    fits = sizes.min(initial=1) >= 1e-37 and sizes.max(initial=0) <= 3e38
    return "float32" if fits else "float64"


def mostly(affected: Values, values: Values) -> bool:
    """Whether at least half of the nonzero `values` are affected."""
    return bool(affected.any() and affected.sum() * 2 >= np.count_nonzero(values))


def how_many(affected: Values) -> str:
    return f" ({affected.sum():,} of {affected.size:,} values)" if affected.size > 1 else ""


def _hazard(kind: HazardKind, message: str, affected: Values, fix: str) -> Hazard:
    return Hazard(kind, f"{message}{how_many(affected)}.", fix)


def _first(values: Values, where: Values) -> str:
    return written(values.flat[int(np.argmax(where))])


def _to_integer(values: Values, dtype: str) -> Hazard | None:
    low, high = integer_range(dtype)
    is_integer = kind_of(values.dtype.name) is Kind.INTEGER
    numbers: Any = values if values.dtype.kind in "iu" else np.trunc(values.astype(float))
    outside = ~((numbers >= low) & (numbers <= high))
    if not outside.any():
        return None
    message = f"{_first(values, outside)} does not fit in {dtype}"
    fix = f"Use {holding(numbers, Kind.INTEGER)}, which holds it."
    if not is_integer:
        finite = np.isfinite(numbers).all()
        return _hazard(
            "overflow", message, outside, fix if finite else "Replace NaN and inf first."
        )
    message += f" and becomes {_first(values.astype(numpy_dtype(dtype)), outside)}"
    return _hazard("wrap-around", message, outside, fix)


def _to_float(values: Values, dtype: str, asked: bool) -> Hazard | None:
    is_integer = kind_of(values.dtype.name) is Kind.INTEGER
    if bits_of(values.dtype.name) * 2 <= bits_of(dtype):
        return None
    before = values.astype(float)
    converted = before.astype(numpy_dtype(dtype))
    after = converted.astype(float)

    def report(kind: HazardKind, where: Values, fix: str) -> Hazard:
        message = f"{_first(values, where)} becomes {_first(converted, where)} in {dtype}"
        return _hazard(kind, message, where, fix)

    finite = np.isfinite(before)
    if (overflowed := finite & ~np.isfinite(after)).any():
        largest = f"{dtype} ends at {float(float_info(dtype).max):.5g}"
        fix = f"Use {holding(before, Kind.FLOAT)} or scale the values down: {largest}."
        return report("overflow", overflowed, fix)
    if is_integer:
        changed = after.astype(values.dtype) != values
        limit = f"{dtype} holds every integer only up to {2 ** (float_info(dtype).nmant + 1):,}"
        wider = "float32" if np.abs(before).max() <= 2**24 else "float64"
        remedy = "Stay in integers" if dtype == "float64" else f"Use {wider} or stay in integers"
        return report("lost digits", changed, f"{remedy}: {limit}.") if changed.any() else None
    vanished = (before != 0) & (after == 0)
    if mostly(vanished, before):
        fix = f"Use {holding(before, Kind.FLOAT)} or scale the values up."
        return report("underflow", vanished, fix)
    if asked or not (rounded := _badly_rounded(before, after, finite, dtype)).any():
        return None
    return report("lost digits", rounded, "Use float64, or subtract a reference value first.")


def _badly_rounded(before: Values, after: Values, finite: Values, dtype: str) -> Values:
    """Where rounding takes away more than the last digits, as from a date or a large offset."""
    error = np.where(finite, np.abs(after - before), 0)
    spread = np.ptp(before[finite]) if finite.any() else 0
    # A half-precision float's ordinary rounding is itself noticeable.
    tolerance = max(_NOTICEABLE, 8 * float(float_info(dtype).eps))
    blurred = error > tolerance * spread if spread else np.zeros_like(finite)
    if bits_of(dtype) < 32:
        return np.asarray(blurred)
    became_whole = (after == np.round(after)) & (error > 1e-13 * np.abs(before)) & (spread == 0)
    return np.asarray(blurred | (before % 1 != 0) & (became_whole | (error > 10 * _NOTICEABLE)))
