"""Finding what went wrong in an operation, from its real operands and result."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.trace.promotion.conversions import (
    X64_FIX,
    conversion_hazard,
    holding,
    how_many,
    mostly,
)
from arrayviz.trace.promotion.dtypes import (
    HALVES,
    WITHOUT_X64,
    Kind,
    bits_of,
    float_info,
    integer_range,
    is_unsigned,
    kind_of,
    name_of,
)
from arrayviz.trace.promotion.libraries import MODULES, promoted
from arrayviz.trace.promotion.operands import written
from arrayviz.trace.promotion.operation import COMPARISONS, FILLING, MIXING, STORING, Operation
from arrayviz.trace.promotion.records import Hazard, Operand

_SHRINKING = {"multiply", "divide", "power", "square", "exp", "prod"}
_ADDITIVE = COMPARISONS | {"add", "subtract", "remainder"}


def hazards_of(operation: Operation) -> list[Hazard]:
    if kind_of(operation.dtype) is None or operation.library == "python":
        return []
    # A result that is wrong because an operand was is not reported again.
    found = list(_converted_operands(operation)) or list(result_hazards(operation))
    found += _widened_half(operation)
    if operation.x64_is_off and operation.asked_dtype in WITHOUT_X64 and not found:
        message = f"{operation.asked_dtype} was asked for, and the result is {operation.dtype}."
        found.append(blamed_on_x64(Hazard("narrowed", message, "")))
    if operation.x64_is_off:
        found = [with_x64_advice(hazard) for hazard in found]
    return found


def with_x64_advice(hazard: Hazard) -> Hazard:
    if hazard.x64 or not hazard.fix.startswith(("Use float64", "Use int64")):
        return hazard
    return replace(hazard, fix=f"{hazard.fix} 64-bit types need {X64_FIX}.")


def _converted_operands(operation: Operation) -> Iterator[Hazard]:
    target = _working_dtype(operation)
    narrowed = _narrowed_for_x64(operation)
    if not operation.name or (target is None and not operation.x64_is_off):
        return
    for index, (operand, _) in enumerate(operation.mixed):
        narrow = WITHOUT_X64.get(operand.dtype) if operation.x64_is_off else None
        if operation.asked_dtype and not narrowed:
            narrow = None
        if target in (None, operand.dtype) and not narrow:
            continue
        if (values := operation.inputs[index]) is None:
            continue
        hazard = conversion_hazard(values, narrow) if narrow else None
        for_x64 = hazard is not None or narrowed
        if target and not hazard:
            asked = bool(operation.asked_dtype and not narrowed) or operand.form == "Python scalar"
            hazard = conversion_hazard(values, target, asked=asked and not _is_offset(operation))
        if hazard and _reached_result(hazard, operand, operation):
            yield blamed_on_x64(hazard) if for_x64 else hazard


def _is_offset(operation: Operation) -> bool:
    """Whether a Python float is added or stored, where its last digits can be the point of it."""
    return not operation.asked_dtype and operation.name in STORING | {"add", "subtract"}


def _working_dtype(operation: Operation) -> str | None:
    """The dtype that the operands are converted to, if they are."""
    if operation.name in COMPARISONS:
        kinds = {kind_of(term.operand.dtype) for term in operation.mixed}
        is_exact = operation.library == "numpy" and kinds <= {Kind.BOOL, Kind.INTEGER}
        return None if is_exact else operation.common_dtype
    return operation.dtype if operation.name in MIXING | STORING | FILLING else None


def _narrowed_for_x64(operation: Operation) -> bool:
    """Whether the working dtype would have had 64 bits."""
    if not operation.x64_is_off:
        return False
    if operation.asked_dtype:
        return operation.asked_dtype in WITHOUT_X64
    dtypes = {term.operand.dtype for term in operation.mixed}
    if _working_dtype(operation) == "int32" and "uint32" in dtypes:
        return True
    return operation.name in STORING - {"set"} and dtypes <= {"int", "float", "complex"}


def blamed_on_x64(hazard: Hazard) -> Hazard:
    message = f"{hazard.message} JAX narrows to 32 bits because x64 is off."
    other = ", or subtract a reference value first" if hazard.kind == "lost digits" else ""
    return Hazard(hazard.kind, message, f"Call {X64_FIX}{other}.", x64=True)


def _reached_result(hazard: Hazard, operand: Operand, operation: Operation) -> bool:
    """A library may convert later than it seems to, and two wrap-arounds can cancel."""
    is_scalar = not operand.shape
    if is_scalar and operation.result.operand.unit is not None:
        # A quantity keeps a host scalar in float64 until it can be applied safely.
        return False
    if hazard.kind == "lost digits":
        return operand.form != "Python scalar" or operation.name in _ADDITIVE | STORING | FILLING
    if (exact := operation.exact) is None:
        return True
    assert operation.output is not None
    is_integer = kind_of(operation.dtype) is Kind.INTEGER
    tolerance = 1e-15 if is_integer else 4 * float(float_info(operation.dtype).eps)
    result = operation.output.astype(exact.dtype)
    return not np.allclose(result, exact, rtol=tolerance, atol=0, equal_nan=True)


def result_hazards(operation: Operation) -> Iterator[Hazard]:
    kind, dtype = kind_of(operation.dtype), operation.dtype
    if not operation.name or not kind or (result := operation.output) is None:
        return
    if kind is Kind.INTEGER:
        if (exact := operation.exact) is None:
            return
        # Wrapping moves a value by a multiple of 2**bits, which float64's rounding never does.
        wrong = np.abs(exact - result.astype(float)) > 2.0 ** (bits_of(dtype) - 1)
        if operation.name in ("floor_divide", "reciprocal"):
            wrong &= np.isfinite(exact)
        if wrong.any():
            # The wider dtype has to hold the operands too.
            wider = holding(np.append(exact, integer_range(dtype)[1] + 1.0), kind)
            fix = f"Use {wider}: cast an operand before this step."
            yield Hazard("wrap-around", _should_be(exact, result, wrong, dtype, "wraps to"), fix)
    elif not (finite := np.isfinite(result)).all() and (exact := operation.exact) is not None:
        if (wrong := ~finite & np.isfinite(exact)).any():
            wider = "float64" if bits_of(dtype) >= 32 else holding(exact, Kind.FLOAT)
            largest = f"{dtype} ends at {float(float_info(dtype).max):.5g}"
            fix = f"Use {wider} or scale the values down: {largest}."
            yield Hazard("overflow", _should_be(exact, result, wrong, dtype, "becomes"), fix)
        elif _overflows_double(operation, exact):
            message = f"The result is too large even for float64{how_many(np.isinf(exact))}."
            yield Hazard("overflow", message, "Scale the values down, or work with logarithms.")
    elif operation.name in _SHRINKING and np.count_nonzero(result) * 2 <= result.size:
        exact = operation.exact
        # A few zeros in a tail, as of exp(-x**2), are expected.
        if exact is not None and mostly(lost := (result == 0) & (exact != 0), exact):
            message = _should_be(exact, result, lost, dtype, "becomes")
            fix = f"Use {holding(np.abs(exact), Kind.FLOAT)} or scale the values up."
            yield Hazard("underflow", message, fix)


def _overflows_double(operation: Operation, exact: Values) -> bool:
    """An inf that came in with an operand, or from dividing by zero, is no overflow."""
    inputs = [each for each in operation.inputs if each is not None]
    has_pole = operation.name in ("divide", "floor_divide", "reciprocal", "power")
    return bool(np.isinf(exact).any()) and all(
        np.isfinite(each).all() and (each.all() or not has_pole) for each in inputs
    )


def _should_be(exact: Values, result: Values, wrong: Values, dtype: str, verb: str) -> str:
    first = int(np.argmax(wrong))
    right = (
        f"{exact.flat[first]:.15g}"
        if kind_of(dtype) is Kind.INTEGER
        else f"{exact.flat[first]:.6g}"
    )
    got = written(result.flat[first])
    cause = "is negative" if is_unsigned(dtype) and right.startswith("-") else "is out of range"
    return f"{right} {cause} and {verb} {got} in {dtype}{how_many(wrong)}."


def _widened_half(operation: Operation) -> Iterator[Hazard]:
    """Two arrays of different widths are a choice. A scalar or a NumPy default is an accident."""
    operands = [term.operand for term in operation.mixed]
    halves = [each for each in operands if each.dtype in HALVES and each.shape]
    is_wider = kind_of(operation.dtype) is Kind.FLOAT and operation.dtype not in HALVES
    if not (halves and is_wider and operation.name in MIXING) or operation.asked_dtype:
        return
    half = halves[0].dtype
    others = [each for each in operands if each.dtype != half and not each.weak]
    if others and all(not each.shape or each.library != operation.library for each in others):
        yield widened_by(others[0], half, operation.dtype)
    elif others and all(each.dtype in HALVES for each in others):
        message = f"float16 and bfloat16 meet only in {operation.dtype}."
        yield Hazard("half precision widened", message, "Cast one of them to the other's dtype.")


def widened_by(culprit: Operand, half: str, dtype: str) -> Hazard:
    form = {"array": "NumPy array", "0-d": "0-d array"}.get(culprit.form, culprit.form)
    subject = f"{culprit.source} is a {form}, which" if culprit.source else f"A {form}"
    message = f"{subject} is not weak, so it widens {half} to {dtype}."
    fix = f"Cast it to {half}."
    if not culprit.shape:
        fix = f"Make it a Python number with float({culprit.source or '…'}), or cast it to {half}."
    return Hazard("half precision widened", message, fix)


def order_hazard(operands: Sequence[Operand], result: Operand, symbol: str | None) -> Hazard | None:
    """For a chain such as `a + b + c`, which can be rewritten if it has just the one `symbol`."""
    if result.library not in MODULES or any(kind_of(each.dtype) is None for each in operands):
        return None
    try:
        best = name_of(promoted(list(operands), result.library))
    except (TypeError, ValueError, RuntimeError):
        return None
    if best is None or best == result.dtype or any(each.unit is not None for each in operands):
        return None
    message = f"This order gives {result.dtype}, where another gives {best}."
    fix = f"Cast the operands to {best} first."
    lead = next((each for each in operands if each.dtype == best and each.shape), None)
    if lead and symbol:
        rest = (each.source for each in operands if each is not lead)
        fix = f"Start with the {best} operand: {f' {symbol} '.join([lead.source, *rest])}"
    return Hazard("depends on order", message, fix)
