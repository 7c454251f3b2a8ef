"""The casts in a jaxpr, as steps of a promotion trace."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from arrayviz.trace.program.equations import Body, Equation, Value, flattened
from arrayviz.trace.program.literals import spoilt_literal
from arrayviz.trace.promotion.conversions import conversion_hazard
from arrayviz.trace.promotion.dtypes import HALVES, PYTHON_SCALARS, Kind, kind_of
from arrayviz.trace.promotion.hazards import widened_by, with_x64_advice
from arrayviz.trace.promotion.libraries import dtype_operand
from arrayviz.trace.promotion.operands import host_values, operand_of
from arrayviz.trace.promotion.records import Form, Hazard, Operand, Step

_ARITHMETIC = {"add", "sub", "mul", "div", "max", "min", "pow", "select_n"}
_MAX_NEIGHBOURS = 200
_UNCHECKED = "Its values exist only in compiled code, and were not checked."


def casts_in(body: Body, known: dict[Value, Any]) -> Iterator[tuple[Equation, Step]]:
    """`known` has the real arrays of some variables, whose casts can then be checked."""
    equations = list(flattened(body.equations))
    # What uses a cast, and a cast back from it, have the same span.
    neighbours = defaultdict(list)
    for equation in equations:
        neighbours[equation.span, equation.backward].append(equation)
    for equation in equations:
        scope = neighbours[equation.span, equation.backward][:_MAX_NEIGHBOURS]
        if step := _cast_step(equation, known, scope) or _literal_step(equation):
            yield equation, step


def _operand(value: Value) -> Operand:
    if value.weak and not value.shape and (kind := kind_of(value.dtype)):
        return dtype_operand(list(PYTHON_SCALARS)[kind])
    form: Form = "array" if value.shape else "0-d"
    return Operand("", "jax", value.dtype, form, value.weak, value.shape)


def _literal_step(equation: Equation) -> Step | None:
    if not (spoilt := spoilt_literal(equation)):
        return None
    kind, message, dtype = spoilt
    number, wider = ("int", "integer") if kind == "wrap-around" else ("float", "float")
    hazard = Hazard(kind, f"{message}.", f"Cast the array to a wider {wider} first.")
    reason = f"Implicit cast: a Python {number} is weak, so it takes on {dtype}."
    return Step("", (dtype_operand(number),), Operand("", "jax", dtype, "0-d"), reason, (hazard,))


def _cast_step(equation: Equation, known: dict[Value, Any], scope: list[Equation]) -> Step | None:
    if equation.primitive == "convert_element_type":
        before, dtype = equation.inputs[0], equation.outputs[0].dtype
    elif equation.cast:
        before, dtype = equation.cast
    else:
        return None
    if before.dtype == dtype:
        return None
    explicit = equation.role == "explicit cast"
    is_number = before.weak and not before.shape
    hazards = list(_value_hazards(known.get(before), dtype, explicit, is_number))
    if ((is_number and not explicit) or not equation.role) and not hazards:
        return None
    result = _operand(before._replace(dtype=dtype, weak=False))
    user = next((each for each in scope if equation.outputs[0] in each.inputs), equation)
    user = equation if equation.primitive == "dot_general" else user
    purpose = "" if user.primitive == "convert_element_type" else f", for {user.primitive}"
    reason = "Explicit cast." if explicit else f"Implicit cast{purpose}."
    if not explicit and {before.dtype, dtype} & HALVES:
        returns = (e.cast for e in scope if e.role == "implicit cast")
        if any(cast and (cast[0].dtype, cast[1]) == (dtype, before.dtype) for cast in returns):
            reason = "Implicit cast: JAX works in higher precision here, and casts back."
            return Step("", (_operand(before),), result, reason, tuple(hazards))
        hazards += _widening_hazards(equation, user, known)
    notes = (_UNCHECKED,) if before not in known and _can_lose(before.dtype, dtype) else ()
    return Step("", (_operand(before),), result, reason, tuple(hazards), notes=notes)


def _can_lose(before: str, after: str) -> bool:
    return bool(kind_of(before) and kind_of(after)) and not np.can_cast(before, after)


def _value_hazards(value: Any, dtype: str, explicit: bool, is_number: bool) -> Iterator[Hazard]:
    operand = operand_of(value)
    if operand is None or (values := host_values(value, operand)) is None:
        return
    with np.errstate(all="ignore"):
        hazard = conversion_hazard(values, dtype, asked=explicit or is_number)
    if hazard and not (is_number and hazard.kind == "lost digits"):
        yield hazard if jax.enable_x64.value else with_x64_advice(hazard)


def _widening_hazards(cast: Equation, user: Equation, known: dict[Value, Any]) -> Iterator[Hazard]:
    before, after = cast.inputs[0], cast.outputs[0]
    if before.dtype not in HALVES or not before.shape or kind_of(after.dtype) is not Kind.FLOAT:
        return
    if user.primitive in _ARITHMETIC:
        others = [each for each in user.inputs if each != after and each.dtype == after.dtype]
        from_numpy = [each.literal or isinstance(known.get(each), np.ndarray) for each in others]
        if others and (all(from_numpy) or not any(each.shape for each in others)):
            shape = others[0].shape
            form: Form = "array" if shape else "NumPy scalar" if from_numpy[0] else "0-d"
            culprit = Operand("", "jax", after.dtype, form, shape=shape)
            yield widened_by(culprit, before.dtype, after.dtype)
