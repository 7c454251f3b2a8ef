"""Numbers that were spoilt on their way into a jaxpr, which keeps no sign of it."""

import ast
import math
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from arrayviz.trace.program.equations import Equation

_INTEGERS = {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32)}
_FLOATS = {"float16", "bfloat16", "float32"}


class Spoilt(NamedTuple):
    kind: Literal["wrap-around", "overflow", "underflow"]
    message: str
    dtype: str


def spoilt_literal(equation: Equation) -> Spoilt | None:
    """If the source has `x + 1000` where the equation has `add x -24`, or 1e-8 where it has 0."""
    for value in equation.inputs:
        if not value.literal or (value.dtype not in _INTEGERS and value.dtype not in _FLOATS):
            continue
        stored = int(value.name) if value.dtype in _INTEGERS else float(value.name)
        if equation.primitive == "convert_element_type" and value.weak:
            return _stored_as(stored, str(equation.dtype))[1]
        if value.dtype in _FLOATS and not _is_extreme(stored):
            continue
        numbers, is_call = _number_operands(equation.source)
        # A function has zeros and ones of its own: `jnp.zeros(256, "uint8")` wraps nothing.
        for number in () if is_call and stored in (0, 1) else numbers:
            result, spoilt = _stored_as(number, value.dtype)
            if spoilt and result == stored:
                return spoilt
    return None


def _is_extreme(number: float) -> bool:
    return number == 0 or math.isinf(number)


def _stored_as(number: float, dtype: str) -> tuple[float, Spoilt | None]:
    if dtype in _INTEGERS and isinstance(number, int):
        low, size = int(np.iinfo(dtype).min), 2 ** np.iinfo(dtype).bits
        if (wrapped := (number - low) % size + low) != number:
            message = f"{number} does not fit in {dtype} and becomes {wrapped}"
            return wrapped, Spoilt("wrap-around", message, dtype)
    elif dtype in _FLOATS and not _is_extreme(number):
        with np.errstate(all="ignore"):
            stored = float(np.asarray(float(number)).astype(dtype))
        if _is_extreme(stored):
            message = f"{number:g} becomes {stored} in {dtype}"
            return stored, Spoilt("overflow" if stored else "underflow", message, dtype)
    return number, None


@lru_cache(maxsize=1024)
def _number_operands(source: str) -> tuple[list[float], bool]:
    """The numbers that are typed as operands, and whether they are those of a call."""
    try:
        tree = ast.parse(source).body
    except SyntaxError:
        return [], False
    statement = tree[0] if tree else None
    node = statement.value if isinstance(statement, ast.Expr) else statement
    numbers = []
    for operand in ast.iter_child_nodes(node) if node else ():
        match operand:
            case ast.Constant(int(number) | float(number)):
                numbers.append(number)
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
                numbers.append(-number)
    return numbers, isinstance(node, ast.Call)
