"""Logarithms of values with units, and sums of magnitudes.

Neither has a unit, but both can be a step towards a value that has: `norm.pdf` is the exponential
of `logpdf`, and a mean is a sum divided by a count. They are followed through linear operations,
and are an error only if a result still depends on them.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from arrayviz.jaxprs.primitives import COMPARISONS, COPIES
from arrayviz.units import rules
from arrayviz.units.tags import ONE, Tag
from arrayviz.units.unitful import families
from arrayviz.units.unitful.errors import Refusal
from arrayviz.units.unitful.facts import BARE, NUMBER, Fact, Site
from arrayviz.units.unitful.families import Outcome

Logs = tuple[tuple[Tag, float], ...]
_KEEPING = COPIES | {"convert_element_type", "gather", "real"}
_BLIND = frozenset(("argmax", "argmin", "is_finite"))
_MIXING = frozenset(("max", "min", "select_n", "concatenate", "stack")) | COMPARISONS
_BASES = {"log": math.e, "exp": math.e, "log2": 2.0, "exp2": 2.0}


def logarithm(site: Site, facts: Sequence[Fact]) -> Outcome:
    (fact,) = facts
    tag = fact.tag
    if not tag or fact.wild or tag.logarithmic or not tag.dimensions:
        return families.of_numbers(site, facts)
    weight = 1 / math.log(_BASES[site.equation.primitive.name])
    return Outcome([Fact(ONE, logs=((tag, weight),), origin=site)])


def _dimensions(logs: Logs) -> dict[Any, float]:
    powers: Counter[Any] = Counter()
    for tag, weight in logs:
        for base, power in tag.dimensions:
            powers[base] += weight * power
    return {base: round(power, 5) for base, power in powers.items() if abs(power) > 1e-5}


def _times(logs: Logs, factor: float) -> Logs:
    return tuple((tag, weight * factor) for tag, weight in logs) if factor else ()


def _merged(logs: Logs) -> Logs:
    weights: dict[Tag, float] = {}
    for tag, weight in logs:
        weights[tag] = weights.get(tag, 0) + weight
    return tuple(item for item in weights.items() if abs(item[1]) > 1e-12)


def is_special(fact: Fact) -> bool:
    return bool(fact.logs) or fact.weight != 1


def settled(fact: Fact) -> Fact:
    """The fact as an ordinary value, or with the fault that keeps it from being one."""
    if fact.fault or not is_special(fact):
        return fact
    if fact.logs and not _dimensions(fact.logs):
        return Fact(ONE, origin=fact.origin)
    tag = next((tag for tag, _ in fact.logs if tag.dimensions), fact.tag or ONE)
    if fact.logs:
        reason = f"{{}} needs a dimensionless value, not {tag.describe()}."
        advice = "The logarithm depends on the unit. Divide by a reference value first."
    else:
        reason = f"{{}}: a sum or multiple of {tag.describe()} has no unit."
        advice = "Convert with .physical first."
    site = fact.origin if isinstance(fact.origin, Site) else None
    return Fact(fault=Refusal(reason, (), advice).at(site))


def terms(site: Site) -> int:
    """How many elements go into each result of a reduction."""
    shape = site.equation.invars[0].aval.shape
    return math.prod(shape[axis] for axis in site.equation.params["axes"])


def _multiple(site: Site, facts: Sequence[Fact]) -> tuple[Fact, float] | None:
    """The operand and the known factor, if that is all that the equation applies to it."""
    name, first, last = site.equation.primitive.name, facts[0], facts[-1]
    if name in _KEEPING:
        return first, 1.0
    if name in ("neg", "reduce_sum"):
        return first, -1.0 if name == "neg" else terms(site)
    if name == "mul" and first.tag is None:
        first, last = last, first
    if (
        name in ("mul", "div")
        and last.tag is None
        and not last.wild
        and isinstance(last.known, float)
    ):
        return first, last.known if name == "mul" else 1 / last.known
    return None


def of_magnitudes(site: Site, facts: Sequence[Fact]) -> Outcome | None:
    """The outcome for operands in a unit such as mag(AB), unless the usual rule applies."""
    name = site.equation.primitive.name
    if multiple := _multiple(site, facts):
        fact, factor = multiple
        results = [_weighted(site, fact, factor)] * len(site.equation.outvars)
        return None if factor == fact.weight == 1 else Outcome(results)
    if name in ("add", "sub") and (facts[0].tag is facts[1].tag or any(f.wild for f in facts)):
        first, second = (0 if fact.wild else fact.weight for fact in facts)
        single = Fact(facts[facts[0].wild].tag)
        return Outcome([_weighted(site, single, first + second * (1 if name == "add" else -1))])
    return None


def _weighted(site: Site, fact: Fact, factor: float) -> Fact:
    weight = round(fact.weight * factor, 6)
    if not weight:
        return Fact(rules.step(fact.tag or ONE), origin=site)
    return Fact(fact.tag, origin=site, weight=weight)


def of_logarithms(site: Site, facts: Sequence[Fact]) -> Outcome | None:
    """The outcome for operands of which some are logarithms, if the equation keeps track."""
    name, count = site.equation.primitive.name, len(site.equation.outvars)
    origin = next(fact.origin for fact in facts if fact.logs)
    if name in _BLIND:
        return Outcome([BARE])
    if multiple := _multiple(site, facts):
        fact, factor = multiple
        return Outcome([Fact(ONE, logs=_times(fact.logs, factor), origin=origin)] * count)
    if name in ("exp", "exp2"):
        return _exponential(site, facts[0], _BASES[name])
    if name == "pow" and facts[0].tag is None and isinstance(facts[0].known, float):
        return _exponential(site, facts[1], facts[0].known) if facts[0].known > 0 else None
    if any(fact.tag and fact.tag.dimensions and not fact.wild for fact in facts):
        return None
    needs = [None if fact.logs else NUMBER for fact in facts]
    if name in ("add", "add_any", "sub"):
        logs = facts[0].logs + _times(facts[1].logs, -1 if name == "sub" else 1)
        return Outcome([Fact(ONE, logs=_merged(logs), origin=origin)], needs)
    if name in _MIXING:
        mixed = facts[name == "select_n" :]
        # Zero is log(1), which has a unit, so only the infinities and NaN fit here.
        fixed = [fact for fact in mixed if not fact.wild or fact.known == 0]
        if all(_dimensions(fact.logs) == _dimensions(fixed[0].logs) for fact in fixed):
            result = Fact(ONE, logs=fixed[0].logs, origin=origin)
            if any(fact.wild for fact in fixed):
                result = NUMBER
            targets = [None] * (len(facts) - len(mixed)) + [result] * len(mixed)
            return Outcome([BARE if name in COMPARISONS else result], targets)
    return None


def _exponential(site: Site, fact: Fact, base: float) -> Outcome | None:
    if not _dimensions(fact.logs) and site.equation.primitive.name != "pow":
        return None
    powers = [families.rational(weight * math.log(base)) for _, weight in fact.logs]
    factors = [Fact(tag) for tag, _ in fact.logs]
    return families.product(site, factors, powers)
