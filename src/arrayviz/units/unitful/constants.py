"""Following constants through a jaxpr, for exponents and for the values that fit any unit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from arrayviz.backends import Function
from arrayviz.jaxprs.primitives import COPIES
from arrayviz.units.unitful.facts import Fact, constant

_ARITHMETIC = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "neg": "negative",
    "abs": "absolute",
    "max": "maximum",
    "min": "minimum",
    "pow": "power",
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
    **{name: name for name in ("sqrt", "square", "exp", "log", "sign", "floor", "ceil")},
    **{name: name for name in ("real", "imag")},
}
_FOLDS: dict[str, Function] = {
    **{name: getattr(np, function) for name, function in _ARITHMETIC.items()},
    **dict.fromkeys([*COPIES, "convert_element_type"], lambda x, *_: x),
    "div": np.divide,
}


def folded(equation: Any, operands: Sequence[Fact]) -> Fact | None:
    """The facts of an equation's results, if its bare operands make them one known number."""
    name = equation.primitive.name
    numbers = [fact.known for fact in operands]
    if name == "select_n" and numbers[0] is not None:
        chosen = operands[1 + int(numbers[0])]
        return chosen if chosen.known is not None else None
    if None in numbers or not (name in _FOLDS or name == "integer_pow"):
        return None
    dtype = equation.outvars[0].aval.dtype
    if not isinstance(dtype, np.dtype):
        return None
    with np.errstate(all="ignore"):
        if name == "integer_pow":
            number = np.power(numbers[0] * 1.0, equation.params["y"])
        else:
            number = _FOLDS[name](*(n + 0 for n in numbers))
        if isinstance(number, complex) and dtype.kind != "c":
            return None
        return constant(np.asarray(number).astype(dtype).item())
