"""Finding what went wrong in an operation, from its real operands and result."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.trace.promotion.blocks import find
from arrayviz.trace.promotion.conversions import X64_FIX, becomes, conversion_hazard
from arrayviz.trace.promotion.dtypes import (
    HALVES,
    WITHOUT_X64,
    Kind,
    float_info,
    kind_of,
)
from arrayviz.trace.promotion.exact import exact_result, repeated
from arrayviz.trace.promotion.families import COMPARISONS, FILLING, GENERATING, MIXING, STORING
from arrayviz.trace.promotion.libraries import common_dtype
from arrayviz.trace.promotion.operation import Operation
from arrayviz.trace.promotion.records import Hazard, Operand
from arrayviz.trace.promotion.results import result_hazard

_ADDITIVE = COMPARISONS | {"add", "subtract", "remainder"}


def hazards_of(operation: Operation) -> list[Hazard]:
    if kind_of(operation.dtype) is None or operation.library == "python":
        return []
    # A result that is wrong because an operand was is not reported again.
    found = list(_converted_operands(operation))
    for check in (_dropped_fraction, _generated, result_hazard):
        if not found and (hazard := check(operation)):
            found.append(hazard)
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
    kinds = {kind_of(term.operand.dtype) for term in operation.mixed}
    is_exact = operation.library == "numpy" and kinds <= {Kind.BOOL, Kind.INTEGER}
    if is_exact and (operation.name in COMPARISONS or operation.name == "clip"):
        return None
    if operation.name in COMPARISONS:
        return operation.common_dtype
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
    if operation.name in COMPARISONS and hazard.kind == "wrap-around":
        # Whatever came out, the comparison was with another number.
        return True
    if (exact := exact_result(operation)) is None:
        return True
    is_rounded = kind_of(operation.dtype) in (Kind.FLOAT, Kind.COMPLEX)
    tolerance = 4 * float(float_info(operation.dtype).eps) if is_rounded else 1e-15

    def differs(got: Values, right: Values) -> Any:
        return ~np.isclose(got.astype(right.dtype), right, rtol=tolerance, atol=0, equal_nan=True)

    return bool(exact.find(differs))


def _dropped_fraction(operation: Operation) -> Hazard | None:
    """A float that is stored in an array of integers, which nobody asked to round."""
    is_stored = operation.name in ("set", "full_like") and not operation.asked_dtype
    if not is_stored or kind_of(operation.dtype) is not Kind.INTEGER or not operation.inputs:
        return None
    values = operation.inputs[0]
    if values is None or kind_of(values.dtype.name) is not Kind.FLOAT:
        return None
    if not (lost := find(lambda block: block != np.trunc(block), values)):
        return None
    fix = "Make the array a float, or round the value yourself."
    return becomes("lost digits", lost, int(lost.first[0]), operation.dtype, fix)


def _generated(operation: Operation) -> Hazard | None:
    """The values of `arange` and `linspace` are in effect converted from 64 bits."""
    if operation.name not in GENERATING or operation.output is None:
        return None
    if (values := repeated(operation)) is None or values.size < 2:
        return None
    # Rounding matters to a grid only once it makes the steps uneven.
    step, size = abs(values.flat[1] - values.flat[0]), abs(values.flat[0])
    is_fine = operation.dtype == "float32" and step < 1e-5 * size
    hazard = conversion_hazard(values, operation.dtype, asked=not is_fine)
    for_x64 = operation.x64_is_off and operation.asked_dtype in (None, *WITHOUT_X64)
    return blamed_on_x64(hazard) if hazard and for_x64 else hazard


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
    if any(kind_of(each.dtype) is None for each in operands):
        return None
    best = common_dtype(operands, result.library)
    if best is None or best == result.dtype or any(each.unit is not None for each in operands):
        return None
    message = f"This order gives {result.dtype}, where another gives {best}."
    fix = f"Cast the operands to {best} first."
    lead = next((each for each in operands if each.dtype == best and each.shape), None)
    if lead and symbol:
        rest = (each.source for each in operands if each is not lead)
        fix = f"Start with the {best} operand: {f' {symbol} '.join([lead.source, *rest])}"
    return Hazard("depends on order", message, fix)
