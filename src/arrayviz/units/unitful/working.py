"""The units that a program works in, chosen so that it converts as little as it can.

There are two plans. One converts wherever two units meet. The other first converts the arguments
to one coherent system, in which they meet without a factor. Either way a value's nominal unit
stays, and the difference is in its scale, so both give their results in the same units.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from arrayviz.jaxprs import compat
from arrayviz.units import rules
from arrayviz.units.libraries import is_inexact, limits_of
from arrayviz.units.scaling import within
from arrayviz.units.tags import CACHE_SIZE, Tag
from arrayviz.units.unitful import logarithms
from arrayviz.units.unitful.annotation import Annotated
from arrayviz.units.unitful.dimensions import as_products
from arrayviz.units.unitful.facts import Change, Fact, change
from arrayviz.units.unitful.inference import Inference, OverBudget, packed_factors


def planned(jaxpr: Any, facts: Sequence[Fact]) -> Annotated:
    """The cheaper plan, with its results ready to leave. A tie goes to the first."""
    avals = [variable.aval for variable in compat.opened(jaxpr).invars]
    entry = _entry(facts, avals)
    if not any(entry):
        return _finished(Inference().body(jaxpr, facts))
    least = sum(aval.size for aval, each in zip(avals, entry, strict=True) if each)
    direct, known = _direct(jaxpr, facts, least)
    if direct:
        return direct
    coherent = Inference().body(jaxpr, list(map(_converted, facts, entry)))
    coherent.entry = entry
    coherent.spent += least
    drift = _drift(coherent, facts, avals)
    budget = _finished(coherent, drift).cost if drift else math.inf
    return (_direct(jaxpr, facts, budget)[0] if known <= budget else None) or coherent


def _direct(jaxpr: Any, facts: Sequence[Fact], budget: float) -> tuple[Annotated | None, float]:
    """The first plan unless it is over the budget, and what it is known to cost."""
    try:
        direct = _finished(Inference(budget).body(jaxpr, facts))
    except OverBudget as stopped:
        return None, stopped.args[0]
    cost = direct.cost
    return direct if cost <= budget else None, cost


def _entry(facts: Sequence[Fact], avals: Sequence[Any]) -> list[Change | None]:
    """What takes each argument to the coherent system, which is made of the largest ones' units."""
    by_size = sorted(zip(facts, avals, strict=True), key=lambda pair: -pair[1].size)
    system = _system(tuple(dict.fromkeys(fact.tag for fact, _ in by_size if fact.tag)))
    return [change(fact, Fact(system[fact.tag])) if fact.tag in system else None for fact in facts]


@lru_cache(CACHE_SIZE)
def _system(tags: tuple[Tag, ...]) -> dict[Tag, Tag]:
    usable = [tag for tag in tags if tag.dimensions and not (tag.logarithmic or tag.pending)]
    # The smallest of a kind, since 3 km is exactly 3000 m but not the other way round.
    smallest = [
        min((each for each in usable if each.dimensions == tag.dimensions), key=lambda t: t.size)
        for tag in usable
    ]
    products = as_products([tag.dimensions for tag in smallest])
    return {
        tag: rules.monomial("system", tuple(smallest), exponents)
        for tag, exponents in zip(usable, products, strict=True)
    }


def _converted(fact: Fact, entry: Change | None) -> Fact:
    if entry is None or fact.tag is None:
        return fact
    size = fact.size and fact.size * entry.factor
    return fact._replace(tag=fact.tag.scaled(1 / entry.factor), size=size)


def _drift(coherent: Annotated, given: Sequence[Fact], avals: Sequence[Any]) -> float | None:
    """At most how far the coherent system moves any value, or None if that is not safe."""
    bodies = list(coherent.nested())
    if any(body.has_tolerance for body in bodies):
        return None
    kinds = {fact.tag.dimensions for body in bodies for fact in body.facts.values() if fact.tag}
    drift = 0.0
    for fact, aval, entry in zip(given, avals, coherent.entry, strict=True):
        if entry and fact.tag:
            own = dict(fact.tag.dimensions)
            power = max(abs(p / own[base]) for kind in kinds for base, p in kind if base in own)
            drift = max(drift, power * abs(math.log(entry.factor)))
            # In float32, enough for the cube of a length in metres that came in kilometres.
            if drift > 0.75 * math.log(limits_of(aval.dtype).moderate):
                return None
    return math.exp(drift) * 1.001


def _finished(annotated: Annotated, drift: float = 1.0) -> Annotated:
    avals = [atom.aval for atom in compat.opened(annotated.jaxpr).outvars]
    pairs = zip(annotated.results, avals, strict=True)
    return annotated.deliver([_result(fact, aval, drift) for fact, aval in pairs])


def _result(fact: Fact, aval: Any, drift: float) -> Fact:
    """How a result leaves the program: with its scale applied, if that is known to be safe."""
    fact = logarithms.settled(fact)
    if fact.fault:
        raise fact.fault
    if fact.packed:
        raise packed_factors(fact).at(None)
    if fact.tag is None or not is_inexact(aval.dtype):
        return Fact()
    limits = limits_of(aval.dtype)
    near_one = fact.size and within(fact.size * fact.scale, limits.moderate)
    safe = near_one or fact.wild or within(fact.scale, max(limits.free, drift))
    return Fact(fact.plain if safe else fact.tag, degree=fact.degree)
