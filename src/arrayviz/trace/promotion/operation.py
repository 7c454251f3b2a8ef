"""An operation that has run, and what kind of operation it is."""

import ast
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.trace.promotion.dtypes import Kind, kind_of, name_of
from arrayviz.trace.promotion.libraries import MODULES, promoted
from arrayviz.trace.promotion.operands import host_values
from arrayviz.trace.promotion.records import Operand


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Operations go by NumPy's names for them.
OPERATORS: dict[type[ast.AST], tuple[str, str]] = {
    ast.Add: ("add", "add"),
    ast.Sub: ("subtract", "sub"),
    ast.Mult: ("multiply", "mul"),
    ast.Div: ("divide", "truediv"),
    ast.FloorDiv: ("floor_divide", "floordiv"),
    ast.Mod: ("remainder", "mod"),
    ast.Pow: ("power", "pow"),
    ast.MatMult: ("matmul", "matmul"),
    ast.LShift: ("left_shift", "lshift"),
    ast.RShift: ("right_shift", "rshift"),
    ast.BitAnd: ("bitwise_and", "and_"),
    ast.BitOr: ("bitwise_or", "or_"),
    ast.BitXor: ("bitwise_xor", "xor"),
    ast.Eq: ("equal", "eq"),
    ast.NotEq: ("not_equal", "ne"),
    ast.Lt: ("less", "lt"),
    ast.LtE: ("less_equal", "le"),
    ast.Gt: ("greater", "gt"),
    ast.GtE: ("greater_equal", "ge"),
    ast.USub: ("negative", "neg"),
    ast.UAdd: ("positive", "pos"),
    ast.Invert: ("invert", "invert"),
}
SYNONYMS = {
    **{python: name for name, python in OPERATORS.values()},
    "div": "divide",
    "true_divide": "divide",
    "absolute": "abs",
    "cat": "concatenate",
    "concat": "concatenate",
    "clamp": "clip",
    "mm": "matmul",
    "atan2": "arctan2",
    "cumulative_sum": "cumsum",
}
COMPARISONS = _names("equal not_equal less less_equal greater greater_equal")
# Those that first convert their operands to one dtype.
MIXING = COMPARISONS | _names("""
    add subtract multiply divide floor_divide remainder power matmul left_shift right_shift
    bitwise_and bitwise_or bitwise_xor maximum minimum fmax fmin fmod hypot arctan2 logaddexp dot
    vdot inner outer kron tensordot einsum where clip concatenate stack hstack vstack append
""")
TORCH_CASTS = {
    "half": "float16",
    "float": "float32",
    "double": "float64",
    "int": "int32",
    "long": "int64",
    "short": "int16",
    "char": "int8",
    "byte": "uint8",
    "bool": "bool",
    "bfloat16": "bfloat16",
}
# Those that store their first operand in the result's dtype.
STORING = _names("astype asarray array to type type_as tensor as_tensor device_put set")
FILLING = _names("full full_like")
ACCUMULATING = _names("sum prod cumsum cumprod trace")
# Those that NumPy can repeat in float64, to tell what the result should have been.
_ELEMENTWISE = _names("""
    add subtract multiply divide power negative abs square exp exp2 expm1 sinh cosh reciprocal
    matmul dot vdot inner outer floor_divide hypot diff
""")
_REDUCING = _names("sum prod cumsum cumprod mean var std norm")


class Term(NamedTuple):
    operand: Operand
    value: Any


@dataclass
class Operation:
    """`name` is empty for a function that is not a library's. `options` are its other arguments."""

    name: str
    terms: list[Term]
    result: Term
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def library(self) -> str:
        return self.result.operand.library

    @property
    def dtype(self) -> str:
        return self.result.operand.dtype

    @property
    def asked_dtype(self) -> str | None:
        return self.options.get("dtype")

    @property
    def x64_is_off(self) -> bool:
        return self.library == "jax" and not sys.modules["jax"].enable_x64.value

    @cached_property
    def mixed(self) -> list[Term]:
        """The operands that decide the dtype, without conditions, axes and shapes."""
        terms = [term for term in self.terms if kind_of(term.operand.dtype) is not None]
        if self.name == "where":
            return terms[1:]
        if self.name in FILLING:
            return terms[-1:]
        if self.name in ("concatenate", "stack", "tensordot"):
            return [term for term in terms if term.operand.form != "Python scalar"] or terms
        return terms if self.name in MIXING or not self.name else terms[:1]

    @cached_property
    def common_dtype(self) -> str | None:
        """What the library promotes the operands to, which the result's dtype may differ from."""
        if self.library not in MODULES or not self.mixed:
            return None
        try:
            return name_of(promoted([term.operand for term in self.mixed], self.library))
        except (TypeError, ValueError, RuntimeError):
            # Some operations take a mix that the library's `result_type` refuses.
            return None

    @cached_property
    def inputs(self) -> list[Values | None]:
        # An operation that worked in place has overwritten its operand.
        in_place = self.name not in STORING
        return [
            None if in_place and value is self.result.value else host_values(value, operand)
            for operand, value in self.mixed
        ]

    @cached_property
    def output(self) -> Values | None:
        return host_values(self.result.value, self.result.operand)

    @cached_property
    def exact(self) -> Values | None:
        """The result in double precision. None if that cannot be worked out."""
        function = self._repeat()
        if function is None or self.output is None or any(each is None for each in self.inputs):
            return None
        wide = (
            complex if any(kind_of(t.operand.dtype) is Kind.COMPLEX for t in self.mixed) else float
        )
        try:
            exact = np.asarray(function(*(np.asarray(each, wide) for each in self.inputs)))
        except (TypeError, ValueError):
            return None
        return exact.reshape(self.output.shape) if exact.size == self.output.size else None

    def _repeat(self) -> Callable[..., Any] | None:
        if self.name == "left_shift":
            return lambda value, count: value * 2**count
        extra = [term.value for term in self.terms[len(self.mixed) :]]
        options = {key: value for key, value in self.options.items() if key != "dtype"}
        if self.name in _ELEMENTWISE:
            return None if options or extra else getattr(np, self.name)
        if self.name not in _REDUCING or options.keys() - {"axis", "dim", "keepdims", "keepdim"}:
            return None
        axis = options.get("axis", options.get("dim", extra[0] if extra else None))
        function = np.linalg.norm if self.name == "norm" else getattr(np, self.name)
        return lambda values: function(values, axis=axis)
