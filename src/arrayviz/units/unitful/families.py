"""The rule families, applied to facts.

`arrayviz.units.rules` decides the units. This adds what a traced program needs: the scale on which
operands meet, the range of products, and that bare code takes a radian for a number.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import astropy.units as u
import numpy as np

from arrayviz.units import rules
from arrayviz.units.libraries import DOUBLE, HALF, SINGLE, Limits, is_inexact, limits_of
from arrayviz.units.rules import Exponent, Rule
from arrayviz.units.scaling import power_of_two, within
from arrayviz.units.tags import CACHE_SIZE, ONE, RADIAN, Tag, tag_of
from arrayviz.units.unitful.errors import Refusal, describe
from arrayviz.units.unitful.facts import BARE, NUMBER, Fact, Site, factor_between

# JAX's functions that do not depend on scale, although they hold bare thresholds and stand-ins.
_SCALE_FREE = "hypot _hypot_jvp _interp isclose nan_to_num histogram_bin_edges _lstsq _pinv"
# These have stand-ins too, but also defaults such as scale=1 that are not scale-free.
PROBABILITIES = "cdf sf logcdf logsf"
# The ends of a dtype's range stand for zero and infinity.
_EXTREMES = {float(x) for info in map(np.finfo, "fd") for x in (info.tiny, info.max)}
# Here a missing radian is a factor of 2π or a surface brightness, and not a convention.
_EXPLICIT_ABOUT_ANGLES = ("Hz", "sr", "Bq")
_BARE_ADVICE = "Only 0, inf and nan fit any unit. Pass the number as an argument with a unit."


class Outcome(NamedTuple):
    results: Sequence[Fact]
    # What each operand must be converted to, or None if it stays as it is.
    needs: Sequence[Fact | None] = ()
    # The annotated bodies of a loop, branch or call.
    bodies: Sequence[Any] = ()


def limits_at(site: Site) -> Limits:
    for atom in (*site.equation.outvars, *site.equation.invars[::-1]):
        dtype = getattr(atom.aval, "dtype", None)
        if dtype is not None and is_inexact(dtype):
            return limits_of(dtype)
    return SINGLE


def is_inside(site: Site | str | None, functions: str) -> bool:
    """Whether the equation is part of one of these functions of JAX's."""
    return isinstance(site, Site) and not set(functions.split()).isdisjoint(site.jax_functions())


def angle_power(tag: Tag) -> Any:
    return dict(tag.dimensions).get(u.rad, 0)


@lru_cache(CACHE_SIZE)
def _without_angles(tag: Tag) -> Tag:
    bases = zip(tag.unit.bases, tag.unit.powers, strict=True)
    kept = [base**power for base, power in bases if not angle_power(tag_of(base))]
    rest = tag_of(math.prod(kept, start=u.one))
    expected = frozenset(each for each in tag.dimensions if each[0] is not u.rad)
    return rest if rest.dimensions == expected else tag_of(tag.unit / u.rad ** angle_power(tag))


def _is_radians(fact: Fact) -> bool:
    """Whether a bare value beside an angle in degrees is evidently meant as radians."""
    if not isinstance(fact.known, float):
        return False
    twelfths = fact.known / math.pi * 12
    return abs(twelfths) <= 48 and abs(twelfths - round(twelfths)) < 1e-5


def _with_radians_as_numbers(facts: Sequence[Fact]) -> Tag | None:
    """The common unit of values that differ only in powers of the radian, if they may meet."""
    tags = [fact.plain or ONE for fact in facts]
    for tag in tags:
        if tag.logarithmic or angle_power(tag) < -1:
            return None
        if any(base.name.endswith(_EXPLICIT_ABOUT_ANGLES) for base in tag.unit.bases):
            return None
    rests = [_without_angles(tag) for tag in tags]
    if len({rest.dimensions for rest in rests}) > 1:
        return None
    in_degrees = any(abs(t.size / r.size - 1) > 1e-12 for t, r in zip(tags, rests, strict=True))
    if in_degrees and any(fact.tag is None and not _is_radians(fact) for fact in facts):
        return None
    rest = rests[0] if rests[0].dimensions else ONE
    is_rate = all(base is u.s for base, _ in rest.dimensions)
    if is_rate and any(angle_power(tag) == 1 for tag in tags):
        return rules.monomial("angle", (RADIAN, rest), (1, 1))
    return rest


def _is_stand_in(site: Site, fact: Fact) -> bool:
    """Whether a bare constant is a threshold or a placeholder, on which no result depends."""
    if fact.tag or fact.known is None:
        return False
    selects = site.equation.primitive.name == "select_n"
    trusted = f"{_SCALE_FREE} {PROBABILITIES} det" if selects else _SCALE_FREE
    return (
        abs(fact.known) in _EXTREMES
        or (is_inside(site, trusted) and is_inside(fact.origin, trusted))
        or (selects and site.is_under("diffrax/_misc.py", "linear_rescale"))
    )


def _common_unit(site: Site, rule: Rule, facts: Sequence[Fact]) -> tuple[Tag, Sequence[Fact]]:
    """The unit in which the values meet, and those of them that must be converted to it."""
    try:
        return rule("{}", *(fact.plain for fact in facts)).result or ONE, facts
    except u.UnitConversionError:
        pass
    except u.UnitTypeError as error:
        raise Refusal(str(error), facts) from None
    own = [fact for fact in facts if not _is_stand_in(site, fact)]
    if 0 < len(own) < len(facts):
        return _common_unit(site, rules.like, own)
    if tag := _with_radians_as_numbers(facts):
        return tag, facts
    first = facts[0]
    dimensions = (first.tag or ONE).dimensions
    other = next((f for f in facts if (f.tag or ONE).dimensions != dimensions), facts[-1])
    advice = _BARE_ADVICE if first.tag is None or other.tag is None else ""
    reason = f"{{}}: {describe(first)} and {describe(other)} are not convertible."
    raise Refusal(reason, (first, other), advice)


def common(
    site: Site, facts: Sequence[Fact], rule: Rule = rules.like, ordering: bool = False
) -> tuple[Fact, list[Fact | None]]:
    """The one unit and scale for values that are added, compared or mixed, and what each needs."""
    fixed = [fact for fact in facts if not fact.wild]
    if not fixed:
        return next((fact for fact in facts if fact.tag), facts[0]).varying, [None] * len(facts)
    first = fixed[0]
    if all(fact.tag is first.tag for fact in fixed) and not (first.tag and first.tag.logarithmic):
        sizes = [fact.size for fact in fixed if fact.size]
        size = _size(rule, sizes) if len(sizes) == len(fixed) else None
        tag = first.tag
        if tag is None and len(fixed) < len(facts) and any(fact.tag for fact in facts):
            tag = ONE
        return Fact(tag, size, origin=first.origin), [None] * len(facts)
    tag, converted = _common_unit(site, rule, fixed)
    scale, size = _common_scale(rule, converted, Fact(tag), limits_at(site), ordering)
    origin = next((fact.origin for fact in converted if fact.tag), None)
    result = Fact(tag.scaled(scale), size, origin=origin)
    chosen = set(map(id, converted))
    return result, [result if id(fact) in chosen else None for fact in facts]


def _size(rule: Rule, sizes: Sequence[float]) -> float | None:
    """The largest term decides a sum. In a choice between far apart values, either may win."""
    adds = rule in (rules.add, rules.subtract)
    return max(sizes) if adds or max(sizes) / min(sizes) < SINGLE.free**2 else None


def _common_scale(
    rule: Rule, facts: Sequence[Fact], unit: Fact, limits: Limits, ordering: bool
) -> tuple[float, float | None]:
    scales = [abs(factor_between(fact, unit)) for fact in facts]
    peaks = [scale * (fact.size or 1) for scale, fact in zip(scales, facts, strict=True)]
    low, high = min(peaks), max(peaks)
    # 3 km is exactly 3000 m, but not the other way round.
    candidates = [min(scales)] if ordering else [1.0]
    candidates += [scale for scale, fact in zip(scales, facts, strict=True) if not fact.size]
    fits = (s for s in [*candidates, *scales] if max(high / s, s / low) <= limits.moderate)
    scale = scales[0] if len(set(scales)) == 1 else next(fits, None)
    scale = scale or power_of_two(math.sqrt(low) * math.sqrt(high))
    size = _size(rule, peaks) if all(fact.size for fact in facts) else None
    return scale, size and size / scale


def rational(exponent: float) -> Exponent:
    """A third in float32 is still a third."""
    fraction = Fraction(exponent).limit_denominator(100)
    if abs(fraction - exponent) > 3e-7 * max(1, abs(exponent)):
        return exponent
    return int(fraction) if fraction.denominator == 1 else fraction


def normalised(fact: Fact) -> Fact:
    """The same value with its magnitude moved into the scale. A power of two loses no digit."""
    if fact.wild or not fact.size or within(fact.size, 4):
        return fact
    shift = power_of_two(fact.size)
    tag = (fact.tag or ONE).scaled(fact.scale * shift)
    return Fact(tag, fact.size / shift, origin=fact.origin)


def _decades(facts: Sequence[Fact], exponents: Sequence[Exponent]) -> list[float]:
    return [e * math.log10(fact.size or 1) for fact, e in zip(facts, exponents, strict=True)]


def product(
    site: Site, facts: Sequence[Fact], exponents: Sequence[Exponent], balance: bool = True
) -> Outcome:
    """A result that goes as a product of powers of the operands."""
    wild = any(fact.wild and exponent for fact, exponent in zip(facts, exponents, strict=True))
    decades = _decades(facts, exponents)
    if all(fact.tag is None for fact in facts):
        sized = all(fact.size for fact in facts) and abs(sum(decades)) < 300
        return Outcome([Fact(size=10 ** sum(decades) if sized else None, wild=wild, origin=site)])
    try:
        unit = rules.powers(*exponents)("{}", *(fact.plain for fact in facts)).result or ONE
    except u.UnitTypeError as error:
        raise Refusal(str(error), facts) from None
    limits = limits_at(site)
    needs: Sequence[Fact] = ()
    room = math.log10(limits.max)
    # XLA may regroup the product, so one operand far from 1 is a danger by itself.
    extreme = max(abs(sum(decades)), *map(abs, decades)) > 0.7 * room or any(
        fact.tag and abs(math.log10(fact.size or 1)) > 0.35 * room for fact in facts
    )
    if extreme and balance and not wild and limits is not HALF:
        facts = needs = [normalised(fact) for fact in facts]
        decades = _decades(facts, exponents)
    try:
        scale = math.prod(fact.scale**e for fact, e in zip(facts, exponents, strict=True))
    except OverflowError:
        scale = math.inf
    if not 0 < scale < math.inf:
        raise Refusal("{} leaves the range of float64. Use units nearer to the values.", facts)
    sized = any(fact.size and fact.tag for fact in facts) and abs(sum(decades)) < 300
    alike = [fact for fact in facts if fact.plain is unit and fact.origin]
    origin = alike[0].origin if len(alike) == 1 and unit is not ONE else site
    size = 10 ** sum(decades) if sized and limits is not DOUBLE else None
    return Outcome([Fact(unit.scaled(1 if wild else scale), size, None, wild, (), origin)], needs)


def number(fact: Fact, angles: bool = False, advice: str = "") -> Fact | None:
    """What an operand that must be dimensionless is converted to. `angles` allows degrees."""
    tag = fact.tag
    if tag is None or fact.wild:
        return None
    if not tag.dimensions:
        return NUMBER
    if not tag.logarithmic and all(base is u.rad for base, _ in tag.dimensions):
        in_radians = abs(tag.size / _without_angles(tag.plain).size - 1) < 1e-12
        if angle_power(tag) > 0 and (angles or in_radians):
            return NUMBER
    wanted = "an angle or a dimensionless value" if angles else "a dimensionless value"
    raise Refusal(f"{{}} needs {wanted}, not {describe(fact)}.", [fact], advice)


def of_numbers(
    site: Site, facts: Sequence[Fact], result: Tag = ONE, angles: bool = False, advice: str = ""
) -> Outcome:
    """A function of dimensionless operands."""
    needs = [number(fact, angles, advice) for fact in facts]
    fact = Fact(result, origin=site) if any(fact.tag for fact in facts) else BARE
    return Outcome([fact] * len(site.equation.outvars), needs)
