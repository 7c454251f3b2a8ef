"""The rule families, applied to facts.

`arrayviz.units.rules` decides the units. This adds what a traced program needs: the unit in which
operands meet, and that bare code takes a radian for a number.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import astropy.units as u
import numpy as np

from arrayviz.units import rules
from arrayviz.units.range.traced import typical_term
from arrayviz.units.rules import Exponent, Rule
from arrayviz.units.tags import ONE, Tag
from arrayviz.units.unitful import strays
from arrayviz.units.unitful.angles import angle_power, is_in_radians, with_radians_as_numbers
from arrayviz.units.unitful.errors import Refusal, describe
from arrayviz.units.unitful.facts import BARE, NUMBER, Change, Fact, Site, factor_between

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
    needs: Sequence[Fact | Change | None] = ()
    # The annotated bodies of a loop, branch or call.
    bodies: Sequence[Any] = ()
    # The conversion that makes its one result what `results` says.
    after: Change | None = None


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
        return rule("{}", *(fact.tag for fact in facts)).result or ONE, facts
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
    """The one unit for values that are added, compared or mixed, and what each needs.

    With `ordering` it is the smallest, since 3 km is exactly 3000 m but not the other way round.
    """
    fixed = [fact for fact in facts if not fact.wild]
    if not fixed:
        return next((fact for fact in facts if fact.tag), facts[0]).varying, [None] * len(facts)
    first, stray = fixed[0], strays.worst(fixed)
    if all(fact.tag is first.tag for fact in fixed) and not (first.tag and first.tag.logarithmic):
        tag = first.tag
        if tag is None and len(fixed) < len(facts) and any(fact.tag for fact in facts):
            tag = ONE
        literals = first.literals if all(f.literals == first.literals for f in fixed) else None
        typical = _typical(fixed, first)
        result = Fact(tag, origin=first.origin, literals=literals, stray=stray, typical=typical)
        return result, [None] * len(facts)
    tag, converted = _common_unit(site, rule, fixed)
    alike = [f for f in converted if f.tag and f.tag.dimensions == tag.dimensions]
    if ordering and alike:
        tag = min(tag, *(fact.tag or ONE for fact in alike), key=lambda each: abs(each.size))
    elif site.is_in_loop and len(alike) == len(converted) and not tag.logarithmic:
        # `v * dt + r` leaves the carry alone, which would otherwise be rounded twice a turn.
        tag = next((f.tag for f in alike if not isinstance(f.origin, Site)), None) or tag
    origin = next((fact.origin for fact in converted if fact.tag), None)
    result = Fact(tag, origin=origin, stray=stray, typical=_typical(converted, Fact(tag)))
    chosen = set(map(id, converted))
    return result, [result if id(fact) in chosen else None for fact in facts]


def _typical(facts: Sequence[Fact], unit: Fact) -> float | None:
    sizes = [(fact.typical, math.log2(abs(factor_between(fact, unit)))) for fact in facts]
    return typical_term([None if size is None else size + shift for size, shift in sizes])


def rational(exponent: float) -> Exponent:
    """A third in float32 is still a third."""
    fraction = Fraction(exponent).limit_denominator(100)
    if abs(fraction - exponent) > 3e-7 * max(1, abs(exponent)):
        return exponent
    return int(fraction) if fraction.denominator == 1 else fraction


def product(site: Site, facts: Sequence[Fact], exponents: Sequence[Exponent]) -> Outcome:
    """A result that goes as a product of powers of the operands."""
    terms = [(fact, power) for fact, power in zip(facts, exponents, strict=True) if power]
    sizes = [fact.typical * power for fact, power in terms if fact.typical is not None]
    typical = math.fsum(sizes) if len(sizes) == len(terms) else None
    tag = None
    try:
        if any(fact.tag for fact in facts):
            tag = rules.powers(*exponents)("{}", *(fact.tag for fact in facts)).result or ONE
    except u.UnitTypeError as error:
        raise Refusal(str(error), facts) from None
    except OverflowError:
        reason = "{} leaves the range of float64. Use units nearer to the values."
        raise Refusal(reason, facts) from None
    alike = [fact.origin for fact in facts if fact.origin and fact.tag is tag]
    origin = alike[0] if len(alike) == 1 and tag not in (None, ONE) else site
    stray = strays.worst(facts) if tag and angle_power(tag) else None
    wild = any(fact.wild for fact, _ in terms)
    return Outcome([Fact(tag, wild=wild, origin=origin, stray=stray, typical=typical)])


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
    if angles:
        strays.check(facts[0])
    needs = [number(fact, angles, advice) for fact in facts]
    fact = Fact(result, origin=site) if any(fact.tag for fact in facts) else BARE
    return Outcome([fact] * len(site.equation.outvars), needs)
