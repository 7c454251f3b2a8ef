"""Moving a conversion onto a constant of the product that it converts, where it costs nothing."""

from collections import Counter
from functools import cached_property
from typing import Any

from jax.extend.core import Literal

from arrayviz.jaxprs import compat
from arrayviz.units.libraries import SINGLE, limits_of
from arrayviz.units.scaling import within
from arrayviz.units.unitful.angles import angle_power
from arrayviz.units.unitful.annotation import Annotated
from arrayviz.units.unitful.facts import BARE, Change, Fact

_POWERS = {"mul": (1, 1), "div": (1, -1), "neg": (1,), "convert_element_type": (1,)}
_DEEPEST = 6


class Folding:
    """`changes` has, by the position of an equation, the conversions of its constants."""

    def __init__(self, annotated: Annotated) -> None:
        self._annotated = annotated
        self._jaxpr = compat.opened(annotated.jaxpr)
        self._taken: set[int] = set()
        self.changes: dict[int, list[Change | None]] = {}
        wanted = [(step.site.equation.invars, step.changes) for step in annotated.steps.values()]
        for atoms, changes in (*wanted, (self._jaxpr.outvars, annotated.result_changes)):
            for atom, change in zip(atoms, changes, strict=False):
                if change and not change.offset and self._fold(atom, change.factor, 0):
                    self._taken.add(id(atom))

    def has_taken(self, atom: Any) -> bool:
        """Whether the value comes out of its equation converted."""
        return id(atom) in self._taken

    @cached_property
    def _products(self) -> dict[int, int]:
        """The positions of the products that are read once and convert nothing, by result."""
        equations = self._jaxpr.eqns
        reads = Counter(id(atom) for each in equations for atom in each.invars)
        reads.update(map(id, self._jaxpr.outvars))
        return {
            id(each.outvars[0]): position
            for position, each in enumerate(equations)
            if each.primitive.name in _POWERS
            and each.invars[0].aval.dtype == each.outvars[0].aval.dtype
            and reads[id(each.outvars[0])] == 1
            and position not in self._annotated.steps
        }

    def _fold(self, atom: Any, factor: float, depth: int) -> bool:
        position = self._products.get(id(atom))
        if position is None or position in self.changes or depth > _DEEPEST:
            return False
        # `%jaxpr` must still find the π/180 in the program.
        tag = self._annotated.facts[atom].tag
        if (tag and angle_power(tag)) or not within(factor, SINGLE.moderate):
            return False
        equation, limits = self._jaxpr.eqns[position], limits_of(atom.aval.dtype)
        operands = list(zip(equation.invars, _POWERS[equation.primitive.name], strict=True))
        # Further in, the values on the way are rescaled too, so the constant must stay near 1.
        bound = limits.free if depth else limits.moderate
        for index, (operand, power) in enumerate(operands):
            size = self._constant_size(operand)
            if size and within(size * factor**power, bound):
                self.changes[position] = [None] * index + [Change(factor**power, 0.0, BARE)]
                return True
        return any(self._fold(operand, factor**power, depth + 1) for operand, power in operands)

    def _constant_size(self, atom: Any) -> float | None:
        if atom.aval.shape:
            return None
        if type(atom) is Literal:
            return abs(complex(atom.val))
        fact: Fact = self._annotated.facts[atom]
        origin = getattr(fact.origin, "equation", None)
        is_quantity = origin and origin.primitive.name == "with_unit" and origin.outvars[0] is atom
        return fact.size if is_quantity else None
