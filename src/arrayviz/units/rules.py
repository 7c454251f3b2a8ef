"""The rule families: from the operands' units to conversion factors and the result's unit.

A rule takes the operation's name, for messages, and one tag per operand: `None` for a bare array,
and `ANY` for a value that fits every unit (zero, inf, NaN). Rules do no arithmetic and know no
array library, so they serve NumPy functions and JAX primitives alike. They ignore astropy's
globally enabled equivalencies, which makes their results safe to cache.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import astropy.units as u

from arrayviz.units.tags import CACHE_SIZE, DEGREE, ONE, RADIAN, Tag, tag_of
from arrayviz.units.vocabulary import has_step, is_point, step_of, with_steps

ANY = Tag(u.dimensionless_unscaled)
Exponent = float | Fraction


class Ruling(NamedTuple):
    """Multiply each operand by its factor; the result then has this unit, or none."""

    factors: tuple[float, ...]
    result: Tag | None


Rule = Callable[..., Ruling]
_cached = lru_cache(CACHE_SIZE)


def factor(source: Tag, target: Tag) -> float | None:
    """What turns values in `source` into values in `target`, if a factor can."""
    if source is ANY:
        return 1.0
    if source.dimensions != target.dimensions:
        # A temperature over a time is in °C/min, and that text is read as Δ°C/min.
        if not (has_step(source.unit) or has_step(target.unit)):
            return None
        source, target = (tag_of(with_steps(tag.unit)) for tag in (source, target))
        if source.dimensions != target.dimensions:
            return None
    ratio = source.size / target.size
    return 1.0 if abs(ratio - 1) < 1e-15 else ratio


def mismatch(name: str, first: Tag | None, second: Tag | None) -> u.UnitConversionError:
    message = (
        f"{name}: {(first or ONE).describe()} and {(second or ONE).describe()} are not convertible."
    )
    if first is None or second is None:
        message += (
            " Give the number a unit with Quantity(value, unit); only 0, inf and nan need none,"
            " and only where they are not traced."
        )
    return u.UnitConversionError(message)


@_cached
def same(name: str, *tags: Tag | None) -> Ruling:
    """All operands take the first one's unit, and so does the result: select, concatenate."""
    first = next((tag for tag in tags if tag is not ANY), None)
    target = first or ONE
    factors = []
    for tag in tags:
        if (ratio := factor(tag or ONE, target)) is None:
            raise mismatch(name, first, tag)
        factors.append(ratio)
    return Ruling(tuple(factors), target)


@_cached
def like(name: str, *tags: Tag | None) -> Ruling:
    """As `same`, but beside a bare number a ratio such as m/km becomes a number: maximum."""
    plan = same(name, *tags)
    return dimensionless(name, *tags) if None in tags else plan


@_cached
def compare(name: str, *tags: Tag | None) -> Ruling:
    return Ruling(like(name, *tags).factors, None)


@_cached
def ratio(name: str, *tags: Tag | None) -> Ruling:
    """A count of how often one operand goes into the other: floor_divide."""
    return Ruling(like(name, *_linear(name, tags)).factors, ONE)


@_cached
def direction(name: str, *tags: Tag | None) -> Ruling:
    """The angle between lengths of one kind: arctan2."""
    return Ruling(ratio(name, *tags).factors, RADIAN)


@_cached
def linear(name: str, *tags: Tag | None) -> Ruling:
    """As `like`, for arithmetic that has no meaning in magnitudes: hypot, negative."""
    return like(name, *_linear(name, tags))


def _additive(sign: int) -> Rule:
    @_cached
    def rule(name: str, first: Tag | None, second: Tag | None) -> Ruling:
        logarithmic = [tag for tag in (first, second) if tag and tag.logarithmic]
        if not logarithmic:
            return like(name, first, second)
        # Adding magnitudes multiplies what they measure.
        steps = [tag and step(tag) for tag in (first, second)]
        target = step(logarithmic[0])
        factors = tuple(factor(tag or ONE, target) or 0.0 for tag in steps)
        if 0 in factors:
            raise mismatch(name, first, second)
        left, right = (
            t.unit.physical_unit if t and t.logarithmic else u.one for t in (first, second)
        )
        return Ruling(factors, measuring(logarithmic[0], left * right**sign))

    return rule


add = _additive(1)
subtract = _additive(-1)


@_cached
def temperature_sum(
    name: str, first: Tag | None, second: Tag | None
) -> tuple[Ruling, float] | None:
    """For "add" and "subtract" with degrees, the ruling and the offset for the second operand.

    A difference of two temperatures is a step, and what is added to a temperature is taken as one.
    None where no such rule applies.
    """
    if not (first and second) or not any(tag.is_point or tag.is_step for tag in (first, second)):
        return None
    if step(first).dimensions != step(second).dimensions:
        return None
    ratio = factor(step(second), step(first)) or 1.0
    if name == "subtract" and second.is_point:
        if first.is_step:
            raise u.UnitTypeError("A temperature cannot be subtracted from a difference of two.")
        offset = 0.0 if first is second else second.unit.to(first.unit, 0, u.temperature())
        return Ruling((1.0, ratio), step(first)), offset
    # The one that is a temperature gives its unit to the sum.
    if not first.is_point and (second.is_point or (first.is_step and not second.is_step)):
        return Ruling((1 / ratio, 1.0), second), 0.0
    return Ruling((1.0, ratio), first), 0.0


def measuring(tag: Tag, physical: Any) -> Tag:
    """The logarithmic unit of the tag's kind for another physical unit."""
    return tag_of(type(tag.unit)(physical, tag.unit.function_unit))


def step(tag: Tag) -> Tag:
    """The unit of a difference: mag for mag(AB), Δ°C for °C, and otherwise the unit itself."""
    if tag.is_point:
        return tag_of(step_of(tag.unit))
    return tag_of(tag.unit.function_unit) if tag.logarithmic else tag


def _linear(name: str, tags: tuple[Tag | None, ...]) -> list[Tag | None]:
    for tag in tags:
        if tag and tag.logarithmic and tag.dimensions != step(tag).dimensions:
            raise u.UnitTypeError(
                f"{name} has no meaning for the logarithmic unit {tag.describe()}."
                " Convert with .physical first."
            )
    return [step(tag) if tag and tag.logarithmic else tag for tag in tags]


@_cached
def monomial(name: str, tags: tuple[Tag | None, ...], exponents: tuple[Exponent, ...]) -> Tag:
    """The product of the units, each raised to its exponent."""
    terms = [(t, e) for t, e in zip(tags, exponents, strict=True) if t and t is not ONE and e]
    if len(terms) == 1 and terms[0][1] == 1:
        return terms[0][0]
    unit: Any = u.one
    for tag, exponent in terms:
        (base,) = _linear(name, (tag,))
        unit *= (base or ONE).unit ** exponent
    return tag_of(with_steps(unit) if _is_per_degree(unit) else unit)


def _is_per_degree(unit: Any) -> bool:
    """Whether °C meets Δ°C across the line. Otherwise °C stays, so k_B × 20 °C is no energy."""
    pairs = list(zip(unit.bases, unit.powers, strict=True))
    points = sum(power for base, power in pairs if is_point(base))
    return bool(points) and points == -sum(power for base, power in pairs if has_step(base))


@_cached
def powers(*exponents: Exponent) -> Rule:
    """The family of products, quotients and fixed powers."""

    @_cached
    def rule(name: str, *tags: Tag | None) -> Ruling:
        return Ruling((1.0,) * len(tags), monomial(name, tuple(_linear(name, tags)), exponents))

    return rule


product = powers(1, 1)
quotient = powers(1, -1)


@_cached
def needs(target: Tag, result: Tag | None) -> Rule:
    """The family of functions that are defined for one unit alone."""
    kind = "an angle" if target.dimensions == RADIAN.dimensions else "a dimensionless value"

    @_cached
    def rule(name: str, *tags: Tag | None) -> Ruling:
        factors = []
        for tag in tags:
            if (ratio := factor(tag or ONE, target)) is None:
                raise u.UnitTypeError(f"{name} needs {kind}, not {(tag or ONE).describe()}.")
            factors.append(ratio)
        return Ruling(tuple(factors), result)

    return rule


dimensionless = needs(ONE, ONE)
angle = needs(RADIAN, ONE)
inverse_angle = needs(ONE, RADIAN)
to_radians = needs(DEGREE, RADIAN)
to_degrees = needs(RADIAN, DEGREE)


@_cached
def keep(name: str, first: Tag | None, *others: Tag | None) -> Ruling:
    """The first operand's unit, whatever the others have: floor, copysign."""
    return Ruling((1.0,) * (1 + len(others)), first)


@_cached
def drop(name: str, *tags: Tag | None) -> Ruling:
    """A result that no unit affects: isnan, sign."""
    return Ruling((1.0,) * len(tags), None)
