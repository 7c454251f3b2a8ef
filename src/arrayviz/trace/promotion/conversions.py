"""What converting given numbers to another dtype does to them."""

from typing import Any

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.trace.promotion.blocks import Extent, Found, blocks, extent, find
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
# So few values were probably typed, and each of their digits is meant.
_FEW = 10
X64_FIX = 'jax.config.update("jax_enable_x64", True) at start-up'


def conversion_hazard(values: Values, dtype: str, *, asked: bool = False) -> Hazard | None:
    """The harm done, if any. Rounding that the user `asked` for is none."""
    source, target = kind_of(values.dtype.name), kind_of(dtype)
    if not source or not target or not values.size or dtype in (values.dtype.name, "complex32"):
        return None
    if target is Kind.COMPLEX:
        dtype = float_info(dtype).dtype.name
    if source is not Kind.COMPLEX:
        is_integer = target is Kind.INTEGER
        return _to_integer(values, dtype) if is_integer else _to_float(values, dtype, asked)
    if target < Kind.COMPLEX and (lost := find(lambda block: block.imag != 0, values)):
        fix = "Keep it complex, or take .real."
        return becomes("lost imaginary part", lost, lost.first[0].real, dtype, fix)
    parts = (conversion_hazard(part, dtype, asked=asked) for part in (values.real, values.imag))
    return next(filter(None, parts), None)


def becomes(kind: HazardKind, found: Found, after: Any, dtype: str, fix: str) -> Hazard:
    message = f"{written(found.first[0])} becomes {written(after)} in {dtype}{found.share}."
    return Hazard(kind, message, fix)


def extent_of(values: Values) -> Extent:
    return extent(block for (block,) in blocks(values))


def integer_holding(low: float, high: float) -> str:
    """The narrowest usual integer dtype with this range."""
    ranges = {name: integer_range(name) for name in ("int16", "int32", "int64")}
    fitting = (name for name, (start, end) in ranges.items() if start <= low and high <= end)
    return next(fitting, "float64")


def float_holding(sizes: Extent) -> str:
    return "float32" if sizes.smallest >= 1e-37 and sizes.largest <= 3e38 else "float64"


def overflow_fix(wider: str, dtype: str) -> str:
    largest = float(float_info(dtype).max)
    return f"Use {wider} or scale the values down: {dtype} ends at {largest:.5g}."


def _to_integer(values: Values, dtype: str) -> Hazard | None:
    low, high = integer_range(dtype)

    def is_outside(block: Values) -> Any:
        numbers: Any = block if block.dtype.kind in "iu" else np.trunc(block.astype(float))
        return ~((numbers >= low) & (numbers <= high))

    if not (outside := find(is_outside, values)):
        return None
    (first,) = outside.first
    message = f"{written(first)} does not fit in {dtype}"
    fix = f"Use {integer_holding(*extent_of(values)[:2])}, which holds it."
    if kind_of(values.dtype.name) is Kind.INTEGER:
        wrapped = written(first.astype(numpy_dtype(dtype)))
        return Hazard("wrap-around", f"{message} and becomes {wrapped}{outside.share}.", fix)
    if find(lambda block: ~np.isfinite(block), values):
        fix = "Replace NaN and inf first."
    return Hazard("overflow", f"{message}{outside.share}.", fix)


def _to_float(values: Values, dtype: str, asked: bool) -> Hazard | None:
    if bits_of(values.dtype.name) * 2 <= bits_of(dtype):
        return None
    sizes, info = extent_of(values), float_info(dtype)

    def converted(block: Values) -> Values:
        return block.astype(float).astype(numpy_dtype(dtype))

    def report(kind: HazardKind, found: Found, fix: str) -> Hazard | None:
        return becomes(kind, found, converted(found.first[0]), dtype, fix) if found else None

    if sizes.largest > float(info.max):
        overflowed = find(lambda block: np.isfinite(block) & ~np.isfinite(converted(block)), values)
        fix = overflow_fix(float_holding(sizes), dtype)
        if overflowed and np.isnan(converted(overflowed.first[0])):
            # The dtype has no infinity. JAX gives NaN, and torch the largest number.
            message = f"{written(overflowed.first[0])} does not fit in {dtype}{overflowed.share}."
            return Hazard("overflow", message, fix)
        if overflowed:
            return report("overflow", overflowed, fix)
    if kind_of(values.dtype.name) is Kind.INTEGER:
        if sizes.largest < (limit := 2 ** (info.nmant + 1)):
            return None
        changed = find(lambda block: converted(block).astype(block.dtype) != block, values)
        wider = "float32" if sizes.largest <= 2**24 else "float64"
        remedy = "Stay in integers" if dtype == "float64" else f"Use {wider} or stay in integers"
        fix = f"{remedy}: {dtype} holds every integer only up to {limit:,}."
        return report("lost digits", changed, fix)
    if sizes.smallest < float(info.tiny):
        vanished = find(lambda block: (block != 0) & (converted(block) == 0), values)
        if vanished and vanished.many * 2 >= np.count_nonzero(values):
            fix = f"Use {float_holding(sizes)} or scale the values up."
            return report("underflow", vanished, fix)
    if asked:
        return None
    fix = "Use float64, or subtract a reference value first."
    return report("lost digits", _badly_rounded(values, sizes, dtype), fix)


def _badly_rounded(values: Values, sizes: Extent, dtype: str) -> Found:
    """Where rounding takes away more than the last digits, as from a date or a large offset."""
    spread, epsilon = max(sizes.high - sizes.low, 0), float(float_info(dtype).eps)
    # A half-precision float's ordinary rounding is itself noticeable.
    blur = max(_NOTICEABLE, 8 * epsilon) * spread or np.inf
    # Among values of every size, the fractions of the large ones are just their last digits.
    has_fractions = bits_of(dtype) >= 32 and (values.size <= _FEW or spread < sizes.largest / 2)
    if not has_fractions and max(sizes.largest * epsilon, float(float_info(dtype).tiny)) <= blur:
        return Found(0, values.size, ())

    def is_bad(block: Values) -> Any:
        before = block.astype(float)
        after = before.astype(numpy_dtype(dtype)).astype(float)
        error = np.abs(after - before)
        became_whole = (after == np.rint(after)) & (error > 1e-13 * np.abs(before)) & (spread == 0)
        lost_fraction = (before != np.rint(before)) & (became_whole | (error > 10 * _NOTICEABLE))
        return (error > blur) | (lost_fraction & has_fractions)

    return find(is_bad, values)
