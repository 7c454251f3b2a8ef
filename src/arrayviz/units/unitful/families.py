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
from arrayviz.units.tags import CACHE_SIZE, ONE, Tag
from arrayviz.units.unitful.angles import angle_power, is_in_radians, with_radians_as_numbers
from arrayviz.units.unitful.errors import Refusal, describe
from arrayviz.units.unitful.facts import BARE, NUMBER, ROUNDING, Fact, Site, factor_between

# JAX's functions that do not depend on scale, although they hold bare thresholds and stand-ins.
_SCALE_FREE = "hypot _hypot_jvp _interp isclose nan_to_num histogram_bin_edges _lstsq _pinv"
# These have stand-ins too, but also defaults such as scale=1 that are not scale-free.
PROBABILITIES = "cdf sf logcdf logsf"
# Libraries' functions that put a 1 where the result is not used, to keep its gradient finite.
_MASKING = (
    ("diffrax/_misc.py", "linear_rescale"),
    ("optax/transforms/_clipping.py", "update_fn"),
    ("optax/_src/numerics.py", "safe_norm"),
    ("optax/_src/numerics.py", "safe_root_mean_squares"),
)
# The ends of a dtype's range stand for zero and infinity.
_EXTREMES = {float(x) for info in map(np.finfo, "fd") for x in (info.tiny, info.max)}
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


def _is_stand_in(site: Site, fact: Fact) -> bool:
    """Whether a bare constant is a threshold or a placeholder, on which no result depends."""
    if fact.tag or fact.known is None:
        return False
    selects = site.equation.primitive.name == "select_n"
    trusted = f"{_SCALE_FREE} {PROBABILITIES} det" if selects else _SCALE_FREE
    return (
        abs(fact.known) in _EXTREMES
        or (is_inside(site, trusted) and is_inside(fact.origin, trusted))
        or (selects and any(site.is_under(*place) for place in _MASKING))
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
    if tag := with_radians_as_numbers(facts):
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
    degree = max((fact.degree for fact in fixed), key=abs)
    if all(fact.tag is first.tag for fact in fixed) and not (first.tag and first.tag.logarithmic):
        sizes = [fact.size for fact in fixed if fact.size]
        size = _size(rule, sizes) if len(sizes) == len(fixed) else None
        tag = first.tag
        if tag is None and len(fixed) < len(facts) and any(fact.tag for fact in facts):
            tag = ONE
        literals = first.literals if all(f.literals == first.literals for f in fixed) else None
        result = Fact(tag, size, origin=first.origin, literals=literals, degree=degree)
        return result, [None] * len(facts)
    tag, converted = _common_unit(site, rule, fixed)
    scale, size = _common_scale(site, rule, converted, Fact(tag), ordering)
    origin = next((fact.origin for fact in converted if fact.tag), None)
    result = Fact(tag.scaled(scale), size, origin=origin, degree=degree)
    chosen = set(map(id, converted))
    return result, [result if id(fact) in chosen else None for fact in facts]


def _size(rule: Rule, sizes: Sequence[float]) -> float | None:
    """The largest term decides a sum. In a choice between far apart values, either may win."""
    adds = rule in (rules.add, rules.subtract)
    return max(sizes) if adds or max(sizes) / min(sizes) < SINGLE.free**2 else None


def _common_scale(
    site: Site, rule: Rule, facts: Sequence[Fact], unit: Fact, ordering: bool
) -> tuple[float, float | None]:
    scales = [abs(factor_between(fact, unit)) for fact in facts]
    peaks = [scale * (fact.size or 1) for scale, fact in zip(scales, facts, strict=True)]
    low, high = min(peaks), max(peaks)
    # 3 km is exactly 3000 m, but not the other way round.
    candidates = [min(scales) if ordering else scales[_kept(site, facts)], 1.0]
    candidates += [scale for scale, fact in zip(scales, facts, strict=True) if not fact.size]
    moderate = limits_at(site).moderate
    fits = (s for s in [*candidates, *scales] if max(high / s, s / low) <= moderate)
    scale = scales[0] if max(scales) / min(scales) - 1 < ROUNDING else next(fits, None)
    scale = scale or power_of_two(math.sqrt(low) * math.sqrt(high))
    size = _size(rule, peaks) if all(fact.size for fact in facts) else None
    return scale, size and size / scale


def _kept(site: Site, facts: Sequence[Fact]) -> int:
    """The operand that is not converted. In a loop, `v * dt + r` should leave the carry alone."""
    given = (i for i, fact in enumerate(facts) if fact.tag and not isinstance(fact.origin, Site))
    return next(given, 0) if site.is_in_loop else 0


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
    return Fact(tag, fact.size / shift, origin=fact.origin, degree=fact.degree)


def _decades(facts: Sequence[Fact], exponents: Sequence[Exponent]) -> list[float]:
    return [e * math.log10(fact.size or 1) for fact, e in zip(facts, exponents, strict=True)]


def product(
    site: Site, facts: Sequence[Fact], exponents: Sequence[Exponent], balance: bool = True
) -> Outcome:
    """A result that goes as a product of powers of the operands."""
    operands = tuple([(fact.tag, fact.size, fact.wild, fact.degree) for fact in facts])
    try:
        result, rescales = _product(operands, tuple(exponents), limits_at(site), balance)
    except u.UnitTypeError as error:
        raise Refusal(str(error), facts) from None
    except OverflowError:
        reason = "{} leaves the range of float64. Use units nearer to the values."
        raise Refusal(reason, facts) from None
    unit = result.plain
    alike = [fact.origin for fact in facts if fact.origin and fact.plain is unit]
    origin = alike[0] if len(alike) == 1 and unit not in (None, ONE) else site
    needs = list(map(normalised, facts)) if rescales else ()
    return Outcome([result._replace(origin=origin)], needs)


@lru_cache(CACHE_SIZE)
def _product(
    operands: tuple[Any, ...], exponents: tuple[Exponent, ...], limits: Limits, balance: bool
) -> tuple[Fact, bool]:
    """The result, and whether the operands must be normalised first."""
    facts = [Fact(tag, size, wild=wild, degree=degree) for tag, size, wild, degree in operands]
    wild = any(fact.wild and exponent for fact, exponent in zip(facts, exponents, strict=True))
    decades = _decades(facts, exponents)
    if all(fact.tag is None for fact in facts):
        sized = all(fact.size for fact in facts) and abs(sum(decades)) < 300
        return Fact(size=10 ** sum(decades) if sized else None, wild=wild), False
    unit = rules.powers(*exponents)("{}", *(fact.plain for fact in facts)).result or ONE
    room = math.log10(limits.max)
    # XLA may regroup the product, so one operand far from 1 is a danger by itself.
    extreme = max(abs(sum(decades)), *map(abs, decades)) > 0.7 * room or any(
        fact.tag and abs(math.log10(fact.size or 1)) > 0.35 * room for fact in facts
    )
    rescales = extreme and balance and not wild and limits is not HALF
    if rescales:
        facts = list(map(normalised, facts))
        decades = _decades(facts, exponents)
    scale = math.prod(fact.scale**e for fact, e in zip(facts, exponents, strict=True))
    if not 0 < scale < math.inf:
        raise OverflowError
    sized = any(fact.size and fact.tag for fact in facts) and abs(sum(decades)) < 300
    size = 10 ** sum(decades) if sized and limits is not DOUBLE else None
    degree = float(sum(fact.degree * e for fact, e in zip(facts, exponents, strict=True)))
    return Fact(unit.scaled(1 if wild else scale), size, wild=wild, degree=degree), rescales


def number(fact: Fact, angles: bool = False, advice: str = "") -> Fact | None:
    """What an operand that must be dimensionless is converted to. `angles` allows degrees."""
    tag = fact.tag
    if tag is None or fact.wild:
        return None
    if not tag.dimensions:
        return NUMBER
    is_angle = not tag.logarithmic and all(base is u.rad for base, _ in tag.dimensions)
    if is_angle and angle_power(tag) > 0 and (angles or is_in_radians(tag)):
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
