"""Results that their dtype could not hold, although the operands were converted without harm."""

from typing import Any

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.trace.promotion import families
from arrayviz.trace.promotion.blocks import Found, find
from arrayviz.trace.promotion.calls import terms_of
from arrayviz.trace.promotion.conversions import (
    extent_of,
    float_holding,
    integer_holding,
    overflow_fix,
)
from arrayviz.trace.promotion.dtypes import (
    HALVES,
    Kind,
    bits_of,
    float_info,
    integer_range,
    is_unsigned,
    kind_of,
)
from arrayviz.trace.promotion.exact import exact_result
from arrayviz.trace.promotion.operands import host_values, written
from arrayviz.trace.promotion.operation import Operation
from arrayviz.trace.promotion.records import Hazard

_SHRINKING = {"multiply", "divide", "power", "square", "exp", "prod"}
_WITH_POLES = {"divide", "floor_divide", "reciprocal", "power"}


def result_hazard(operation: Operation) -> Hazard | None:
    kind = kind_of(operation.dtype)
    if not operation.name or not kind or (result := operation.output) is None:
        return None
    if kind is Kind.INTEGER:
        return _wrap_around(operation)
    if find(_is_not_finite, result):
        return _overflow(operation, result)
    if operation.name in _SHRINKING and np.count_nonzero(result) * 2 <= result.size:
        return _underflow(operation)
    if operation.name in families.SUMMING and operation.dtype in HALVES:
        return _stalled_sum(operation)
    return None


def _is_not_finite(block: Values) -> Any:
    return ~np.isfinite(block)


def _wrap_around(operation: Operation) -> Hazard | None:
    if (exact := exact_result(operation)) is None:
        return None
    dtype, divides = operation.dtype, operation.name in ("floor_divide", "reciprocal")

    def has_wrapped(got: Values, right: Values) -> Any:
        # Wrapping moves a value by a multiple of 2**bits, which float64's rounding never does.
        moved = np.abs(right - got.astype(float)) > 2.0 ** (bits_of(dtype) - 1)
        return moved & np.isfinite(right) if divides else moved

    if not (wrong := exact.find(has_wrapped)):
        return None
    # The wider dtype has to hold the operands too.
    low, high, _ = exact.extent()
    wider = integer_holding(low, max(high, integer_range(dtype)[1] + 1))
    fix = f"Use {wider}: cast an operand before this step."
    return Hazard("wrap-around", _should_be(wrong, dtype, "wraps to"), fix)


def _overflow(operation: Operation, result: Values) -> Hazard | None:
    dtype, exact = operation.dtype, exact_result(operation)
    wider = "float64" if bits_of(dtype) >= 32 else "float32"
    if exact and (wrong := exact.find(lambda got, right: ~np.isfinite(got) & np.isfinite(right))):
        wider = "float64" if bits_of(dtype) >= 32 else float_holding(exact.extent())
        return Hazard("overflow", _should_be(wrong, dtype, "becomes"), overflow_fix(wider, dtype))
    is_known = exact or operation.name in families.WITHOUT_POLES
    if not is_known or not (infinite := find(np.isinf, result)) or _is_given_infinity(operation):
        return None
    if exact or float_info(dtype).bits >= 64:
        message = f"The result is too large even for float64{infinite.share}."
        return Hazard("overflow", message, "Scale the values down, or work with logarithms.")
    message = f"The result, or a value on the way to it, is too large for {dtype}{infinite.share}."
    return Hazard("overflow", message, overflow_fix(wider, dtype))


def _is_given_infinity(operation: Operation) -> bool:
    """An inf that came in with an operand, or from dividing by zero, is no overflow."""
    update = operation.call and operation.call.update
    for operand, value in [*operation.terms, *(terms_of(update[0], "", ()) if update else ())]:
        values = None if value is operation.result.value else host_values(value, operand)
        if values is None or find(_is_not_finite, values):
            return True
        if operation.name in _WITH_POLES and np.count_nonzero(values) < values.size:
            return True
    return False


def _underflow(operation: Operation) -> Hazard | None:
    exact = exact_result(operation)
    if not exact or not (lost := exact.find(lambda got, right: (got == 0) & (right != 0))):
        return None
    # A few zeros in a tail, as of exp(-x**2), are expected.
    if lost.many < np.count_nonzero(exact.result):
        return None
    fix = f"Use {float_holding(exact.extent())} or scale the values up."
    return Hazard("underflow", _should_be(lost, operation.dtype, "becomes"), fix)


def _stalled_sum(operation: Operation) -> Hazard | None:
    """Once a 16-bit total is large enough, adding another term does not change it."""
    if not (exact := exact_result(operation)):
        return None
    sizes = (extent_of(each).largest for each in operation.inputs if each is not None)
    term = max(sizes, default=np.inf)

    def has_stalled(got: Values, right: Values) -> Any:
        return np.abs(got.astype(float) - right) > np.maximum(term, 0.02 * np.abs(right))

    if not (wrong := exact.find(has_stalled)):
        return None
    got, right = wrong.first
    message = f"Added up in {operation.dtype}, {right:.6g} comes to {written(got)}{wrong.share}."
    return Hazard("lost digits", message, "Add up in float32.")


def _should_be(wrong: Found, dtype: str, verb: str) -> str:
    got, right = wrong.first
    if kind_of(dtype) is Kind.INTEGER:
        cause = "is negative" if is_unsigned(dtype) and right < 0 else "is out of range"
        return f"{right:.15g} {cause} and {verb} {written(got)} in {dtype}{wrong.share}."
    fits = float(float_info(dtype).tiny) <= abs(right) <= float(float_info(dtype).max)
    cause = "fits, but a value on the way does not, so it" if fits else "is out of range and"
    return f"{right:.6g} {cause} {verb} {written(got)} in {dtype}{wrong.share}."
