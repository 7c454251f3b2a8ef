"""Integers that wrapped around on their way into a jaxpr, which keeps no sign of it."""

import ast
from functools import lru_cache

import numpy as np

from arrayviz.trace.program.equations import Equation

_INTEGERS = {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32)}


def wrapped_literal(equation: Equation) -> str | None:
    """A sentence about it, if the source has `x + 1000` where the equation has `add x -24`."""
    for value in equation.inputs:
        if value.literal and value.dtype in _INTEGERS:
            modulus = 2 ** np.iinfo(value.dtype).bits
            for number in _integer_operands(equation.source):
                if number != int(value.name) and (number - int(value.name)) % modulus == 0:
                    return f"{number} does not fit in {value.dtype} and becomes {value.name}"
    return None


@lru_cache(maxsize=1024)
def _integer_operands(source: str) -> list[int]:
    try:
        tree = ast.parse(source).body
    except SyntaxError:
        return []
    statement = tree[0] if tree else None
    node = statement.value if isinstance(statement, ast.Expr) else statement
    numbers = []
    for operand in ast.iter_child_nodes(node) if node else ():
        match operand:
            case ast.Constant(int(number)):
                numbers.append(number)
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
                numbers.append(-number)
    return numbers
