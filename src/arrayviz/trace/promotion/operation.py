"""An operation that has run."""

import sys
from dataclasses import dataclass
from functools import cached_property

from arrayviz.arrays.records import Values
from arrayviz.trace.promotion.calls import Call
from arrayviz.trace.promotion.dtypes import kind_of
from arrayviz.trace.promotion.families import FILLING, MIXING, STORING
from arrayviz.trace.promotion.libraries import common_dtype
from arrayviz.trace.promotion.operands import Term, host_values


@dataclass
class Operation:
    """`name` is empty for a function that is not a library's. An operator has no `call`."""

    name: str
    terms: list[Term]
    result: Term
    call: Call | None = None

    @property
    def library(self) -> str:
        return self.result.operand.library

    @property
    def dtype(self) -> str:
        return self.result.operand.dtype

    @property
    def asked_dtype(self) -> str | None:
        return self.call.asked_dtype if self.call else None

    @property
    def x64_is_off(self) -> bool:
        return self.library == "jax" and not sys.modules["jax"].enable_x64.value

    @property
    def converts_units(self) -> bool:
        """Whether an operand was rescaled, so that its stored numbers do not give the result."""
        units = {term.operand.unit for term in self.terms}
        is_product = self.name in ("multiply", "divide", "matmul", "dot", "power")
        return not is_product and len(units - {None}) > 1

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
        takes_all = self.name in MIXING or self.name in ("", "array", "asarray")
        return terms if takes_all else terms[:1]

    @cached_property
    def common_dtype(self) -> str | None:
        """What the library promotes the operands to, which the result's dtype may differ from."""
        return common_dtype([term.operand for term in self.mixed], self.library)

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
