"""Working out the unit of every value in a jaxpr. Nothing is traced or computed."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from jax.extend.core import Literal

from arrayviz.jaxprs import compat
from arrayviz.jaxprs.primitives import COPIES
from arrayviz.source import is_jax_file
from arrayviz.units.unitful import control, logarithms, primitives, registry, sealed
from arrayviz.units.unitful.annotation import Amendment, Annotated
from arrayviz.units.unitful.constants import folded
from arrayviz.units.unitful.errors import Refusal
from arrayviz.units.unitful.facts import BARE, Fact, Site, change, constant, of_array
from arrayviz.units.unitful.families import Outcome, is_inside

_UNPACKING = (COPIES - {"slice", "dynamic_slice"}) | {
    "triangular_solve",
    "convert_element_type",
    "conj",
}


class Inference:
    def body(self, jaxpr: Any, inputs: Sequence[Fact], outer: Site | None = None) -> Annotated:
        inner = compat.opened(jaxpr)
        annotated = Annotated(jaxpr, inputs)
        facts = annotated.facts
        facts.update(dict.fromkeys(inner.constvars, BARE))
        facts.update(
            zip(inner.constvars, map(of_array, getattr(jaxpr, "consts", ())), strict=False)
        )
        self.define(facts, inner.invars, inputs)
        function = _jax_function(inner, outer)
        for position, equation in enumerate(inner.eqns):
            site = Site(equation, outer, function)
            operands = [
                _literal(atom, site) if type(atom) is Literal else facts[atom]
                for atom in equation.invars
            ]
            results, needs, bodies, after = self.equation(site, operands)
            self.define(facts, equation.outvars, results)
            pairs = zip(operands, needs, strict=False)
            changes = [
                change(fact, need) if isinstance(need, Fact) else need for fact, need in pairs
            ]
            if bodies or after or any(changes):
                amendment = Amendment(site, changes, bodies, after)
                annotated.amendments[position] = amendment
                annotated.converts |= bool(after) or any(changes) or control.rewrites(amendment)
        # A constant that a function returns was written in that function.
        here = outer and Site(outer.equation, outer, function)
        annotated.computed = annotated.results = [
            _literal(atom, here) if type(atom) is Literal else facts[atom] for atom in inner.outvars
        ]
        return annotated

    def define(self, facts: dict[Any, Fact], variables: Any, results: Sequence[Fact]) -> None:
        facts.update(zip(variables, results, strict=True))

    def equation(self, site: Site, operands: list[Fact]) -> Outcome:
        try:
            return self._outcome(site, operands)
        except Refusal as refusal:
            raise refusal.at(site) from None

    def _outcome(self, site: Site, operands: list[Fact]) -> Outcome:
        equation = site.equation
        name = equation.primitive.name
        if name in control.FAMILIES:
            return control.FAMILIES[name](self, site, operands)
        family = primitives.FAMILIES.get(name, registry.unknown)
        if registry.REGISTERED:
            own = registry.REGISTERED
            family = own.get(equation.primitive) or own.get(name) or family
        if all(fact.is_bare for fact in operands):
            if name not in primitives.SOURCES and (known := folded(equation, operands)):
                origin = next((fact.origin for fact in operands if fact.origin), site)
                return Outcome([known._replace(origin=origin)] * len(equation.outvars))
            if family is registry.unknown and compat.sub_jaxprs(equation.params):
                return sealed.opaque(self, site, operands)
            return family(site, operands)
        if all(fact.is_ordinary for fact in operands):
            return family(site, operands)
        return _of_unusual(site, operands, family)


def _of_unusual(site: Site, operands: list[Fact], family: primitives.Family) -> Outcome:
    equation = site.equation
    outcome = None
    if any(fact.fault for fact in operands):
        outcome = None
    elif any(fact.logs for fact in operands):
        outcome = logarithms.of_logarithms(site, operands)
    elif any(fact.packed for fact in operands):
        if equation.primitive.name not in _UNPACKING:
            operands = [_unpacked(site, fact) for fact in operands]
    else:
        outcome = logarithms.of_magnitudes(site, operands)
    if outcome:
        return outcome
    settled = [logarithms.settled(fact) for fact in operands]
    if fault := next((fact.fault for fact in settled if fact.fault), None):
        if equation.effects:
            raise fault
        return Outcome([Fact(fault=fault)] * len(equation.outvars))
    outcome = family(site, settled)
    needs = [need or fact for need, fact in zip_longest(outcome.needs, settled)]
    return outcome._replace(needs=needs)


def _unpacked(site: Site, fact: Fact) -> Fact:
    """JAX's own functions know which triangle of LU factors they read."""
    if not fact.packed or is_inside(site, "det _det _slogdet_lu"):
        return fact._replace(packed=False)
    return Fact(fault=packed_factors(fact).at(site))


def packed_factors(fact: Fact) -> Refusal:
    reason = "{}: packed LU factors mix units in one array."
    return Refusal(reason, [fact], "Pass them straight to lu_solve, or use solve.")


def _literal(literal: Any, site: Site | None) -> Fact:
    value = literal.val
    if isinstance(value, (int, float, complex)):
        return constant(value, site)
    if not literal.aval.shape and isinstance(literal.aval.dtype, np.dtype):
        return constant(np.asarray(value).item(), site)
    return of_array(value)


def _jax_function(jaxpr: Any, outer: Site | None) -> str | None:
    """The name of the function of JAX's that this jaxpr is the body of, or is part of."""
    if outer is None:
        return None
    if not is_jax_file(compat.function_file(jaxpr)):
        return None
    is_call = outer.equation.primitive.name in ("jit", "custom_jvp_call")
    return str(jaxpr.debug_info.func_name) if is_call else outer.jax_function
