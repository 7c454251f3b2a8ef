"""Angles in bare code, which counts in radians and converts by multiplying with a number."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

import astropy.units as u
import jax.numpy as jnp

from arrayviz.units import rules
from arrayviz.units.rules import Exponent
from arrayviz.units.tags import CACHE_SIZE, DEGREE, ONE, RADIAN, Tag, tag_of
from arrayviz.units.unitful.errors import Refusal, describe
from arrayviz.units.unitful.facts import Fact, Literals, Site, Stray

# Here a missing radian is a factor of 2π or a surface brightness, and not a convention.
_EXPLICIT_ABOUT_ANGLES = ("Hz", "sr", "Bq")
_COMMON = (RADIAN, DEGREE, *map(tag_of, ("arcmin", "arcsec", "mas")))
# These may convert angles, or be a count or a time. 1000 is a product, as it is on kilometres.
_SEXAGESIMAL = (60, 3600)
_REMEMBERED = 4
# 3.1416 is π. 3.14 may be, and is refused.
_EXACT, _ROUGH = 2e-5, 1e-3
_BY_HAND = (
    "Convert with jnp.deg2rad or jnp.rad2deg, or leave the conversion to unitful."
    " For a product, write the number as a dimensionless quantity."
)


def angle_power(tag: Tag) -> Any:
    return dict(tag.dimensions).get(u.rad, 0)


@lru_cache(CACHE_SIZE)
def without_angles(tag: Tag) -> Tag:
    bases = zip(tag.unit.bases, tag.unit.powers, strict=True)
    kept = [base**power for base, power in bases if not angle_power(tag_of(base))]
    rest = tag_of(math.prod(kept, start=u.one))
    expected = frozenset(each for each in tag.dimensions if each[0] is not u.rad)
    return rest if rest.dimensions == expected else tag_of(tag.unit / u.rad ** angle_power(tag))


def is_in_radians(tag: Tag) -> bool:
    return abs(tag.size / without_angles(tag).size - 1) < 1e-12


def _is_radians(fact: Fact) -> bool:
    """Whether a bare value beside an angle in degrees is evidently meant as radians."""
    if not isinstance(fact.known, float):
        return False
    twelfths = fact.known / math.pi * 12
    return abs(twelfths) <= 48 and abs(twelfths - round(twelfths)) < 1e-5


def with_radians_as_numbers(facts: Sequence[Fact]) -> Tag | None:
    """The common unit of values that differ only in powers of the radian, if they may meet."""
    tags = [fact.tag or ONE for fact in facts]
    for tag in tags:
        if tag.logarithmic or angle_power(tag) < -1:
            return None
        if any(base.name.endswith(_EXPLICIT_ABOUT_ANGLES) for base in tag.unit.bases):
            return None
    rests = [without_angles(tag) for tag in tags]
    if len({rest.dimensions for rest in rests}) > 1:
        return None
    in_degrees = not all(map(is_in_radians, tags))
    if in_degrees and any(fact.tag is None and not _is_radians(fact) for fact in facts):
        return None
    rest = rests[0] if rests[0].dimensions else ONE
    is_rate = all(base is u.s for base, _ in rest.dimensions)
    if is_rate and any(angle_power(tag) == 1 for tag in tags):
        return rules.monomial("angle", (RADIAN, rest), (1, 1))
    return rest


class _Conversion(NamedTuple):
    """A factor that takes numbers in `source` to `target`, on `own ** power` in a value's unit."""

    own: Tag
    power: Exponent
    source: Tag
    target: Tag

    @property
    def factor(self) -> float:
        return math.pow(self.source.size / self.target.size, self.power)

    @property
    def holds_pi(self) -> bool:
        return RADIAN in (self.source, self.target)

    def applied(self, product: Fact) -> tuple[Fact, float]:
        """The product as the same angle in the target unit, whatever unit it really came in.

        The number is the factor that the program must still apply for that.
        """
        tags = (product.tag, self.target, self.own)
        unit = rules.monomial("angle", tags, (1, self.power, -self.power))
        rest = math.pow(self.own.size / self.source.size, self.power)
        # `deg2rad(x) / 3600` is one conversion from arcseconds, in two steps.
        awaited = rest if rest < 0.1 and self.source is DEGREE else math.inf
        return product._replace(tag=unit, literals=Literals(rest=awaited, converted=True)), rest


def _conversions(tag: Tag) -> Iterator[_Conversion]:
    """Those that bare code might apply to a value in this unit, the likeliest first."""
    bases = zip(map(tag_of, tag.unit.bases), tag.unit.powers, strict=True)
    parts = [
        (own, each)
        for own, power in bases
        if own.dimensions == RADIAN.dimensions
        for each in {power, 1 if power > 0 else -1}
    ]
    for own, power in parts:
        yield from (_Conversion(own, power, own, target) for target in _COMMON if target is not own)
    for other in _COMMON[1:]:
        for own, power in parts:
            yield _Conversion(own, power, other, RADIAN)
            yield _Conversion(own, power, RADIAN, other)
        if not angle_power(tag):
            yield _Conversion(ONE, 1, RADIAN, other)


@lru_cache(CACHE_SIZE)
def _recognised(
    tag: Tag, numbers: tuple[float, ...], converted: bool, dtype: Any
) -> tuple[_Conversion, bool] | None:
    """The conversion that some of the numbers make up, and whether there is no doubt of it."""
    exact = max(_EXACT, float(jnp.finfo(dtype).eps))
    products = [math.prod(some) for count in (1, 2, 3) for some in combinations(numbers, count)]
    doubtful = None
    for conversion in _conversions(tag):
        if not conversion.holds_pi:
            ratio = round(max(conversion.factor, 1 / conversion.factor))
            if (
                numbers
                and abs(numbers[-1] / conversion.factor - 1) < exact
                and ratio in _SEXAGESIMAL
            ):
                return conversion, converted and ratio != 60 and tag.dimensions == RADIAN.dimensions
            continue
        of_degrees = conversion.own is not ONE and DEGREE in conversion[2:]
        for multiple in (product / conversion.factor for product in products):
            if any(abs(multiple / r - 1) < exact for r in ((1, 0.5, 2) if of_degrees else (1,))):
                return conversion, True
            # Python has folded `0.3 * pi / 180 * x` into one number. From π/12 up it is geometry.
            is_short = (
                1e-3 <= multiple < 14.9 and abs(float(f"{multiple:.3g}") / multiple - 1) < 2e-7
            )
            is_own = conversion.own is conversion.source
            if of_degrees and (abs(multiple - 1) < _ROUGH or (is_short and is_own)):
                doubtful = conversion, False
    return doubtful


def after_product(
    site: Site, factors: Sequence[Fact], sign: int, product: Fact
) -> tuple[Fact, float]:
    """The result of `a * b ** sign`, in which a factor such as π/180 is taken as a conversion.

    The number is the factor that the program must apply to the product to make it that result.
    """
    literals = None if site.jax_function or product.wild else _literals(factors, sign)
    if literals is None:
        return product, 1.0
    product = product._replace(literals=literals)
    if product.tag is None or product.tag.logarithmic:
        return product, 1.0
    if literals.numbers and abs(literals.numbers[-1] / literals.rest - 1) < _EXACT:
        return product._replace(literals=None, stray=None), 1 / literals.rest
    product = product._replace(stray=_stray(site, factors, sign, product.tag))
    tag, dtype = product.tag, site.equation.outvars[0].aval.dtype
    found = _recognised(tag, literals.numbers, literals.converted, dtype)
    if not found and literals.borrowed:
        found = _recognised(tag, literals.borrowed + literals.numbers, literals.converted, dtype)
        found = (found[0], False) if found and found[0].own is found[0].source else None
    if not found:
        return product, 1.0
    conversion, is_certain = found
    ends = f"from {conversion.source.unit} to {conversion.target.unit}"
    operands = [fact for fact in factors if fact.tag]
    if not is_certain:
        reason = f"{{}}: the factor on {describe(product)} may or may not be a conversion {ends}."
        raise Refusal(reason, operands, _BY_HAND)
    if site.is_differentiated:
        reason = f"{{}}: a conversion {ends} by hand would give the derivative the wrong unit."
        advice = "Write jnp.deg2rad or jnp.rad2deg, or differentiate outside unitful with av.grad."
        raise Refusal(reason, operands, advice)
    stray = product.stray if conversion.own is not conversion.source else None
    stray = stray and stray._replace(factor=stray.factor / conversion.factor)
    return conversion.applied(product._replace(origin=site, stray=stray))


def _stray(site: Site, factors: Sequence[Fact], sign: int, product: Tag) -> Stray | None:
    """The bare numbers so far on a product's angle, if that is not in radians."""
    if angle_power(product) <= 0:
        return None
    if converter := next((fact for fact in factors if _is_angle_factor(fact)), None):
        return converter.stray
    angle = next((f for f in factors if f.stray or (f.tag and not is_in_radians(f.tag))), None)
    if angle is None:
        return None
    position = 0 if angle is factors[0] else 1
    other, power = factors[1 - position], sign if position == 0 else 1
    if isinstance(other.known, (float, complex)):
        numbers = _newest(other, angle, power)
    else:
        numbers = tuple(each**power for each in (other.literals or Literals()).numbers)
    if not numbers:
        return angle.stray
    before = angle.stray or Stray(1.0, site, angle.tag or ONE)
    return Stray(before.factor * math.prod(numbers), site, before.angle)


def _is_angle_factor(fact: Fact) -> bool:
    return isinstance(fact.origin, Site) and fact.origin.equation.primitive.name == "angle_factor"


def _newest(fact: Fact, other: Fact, power: int) -> tuple[float, ...]:
    """The known number that multiplies `other`, unless that only makes a mean of a sum."""
    number: float = abs(fact.known) ** power
    terms = other.literals.terms if other.literals else 1
    return (number,) if number != 1 and abs(number * terms - 1) > _EXACT else ()


def _literals(factors: Sequence[Fact], sign: int) -> Literals | None:
    numbers: list[float] = []
    borrowed: list[float] = []
    newest: list[float] = []
    rest, converted = math.inf, False
    for fact, other, power in zip(factors, factors[::-1], (1, sign), strict=True):
        if isinstance(fact.known, (float, complex)):
            newest += _newest(fact, other, power)
        elif fact.literals:
            is_plain = other.known is None and not (fact.tag and fact.tag.dimensions)
            (borrowed if is_plain else numbers).extend(n**power for n in fact.literals.numbers)
            borrowed.extend(n**power for n in fact.literals.borrowed)
            rest = min(rest, fact.literals.rest) if power == 1 else rest
            converted |= fact.literals.converted
    if not (numbers or borrowed or newest or converted):
        return None
    recent = tuple(numbers + newest)[-_REMEMBERED:], tuple(borrowed[-_REMEMBERED:])
    return Literals(*recent, rest, converted=converted)


def factor_of_conversion(site: Site, fact: Fact) -> tuple[Fact, float]:
    """The unit of the number that `jnp.deg2rad` or `jnp.rad2deg` multiplies by, and its factor."""
    source, target = site.equation.params["source"], site.equation.params["target"]
    assert fact.tag
    if not fact.tag.dimensions:
        return Fact(target, origin=site), 1.0
    if not angle_power(fact.tag):
        raise Refusal(f"A conversion of angles needs an angle, not {describe(fact)}.", [fact])
    own = next((each.own for each in _conversions(fact.tag) if each.power == 1), source)
    # Code that converts from the right unit meant its factors. Otherwise they may be the rest of a
    # conversion, as the 15 is in `deg2rad(ra * 15)`.
    stray = None if own in (source, RADIAN) else fact.stray or Stray(1.0, site, fact.tag)
    return _Conversion(own, 1, source, target).applied(Fact(ONE, origin=site, stray=stray))
