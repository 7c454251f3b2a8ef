"""Bringing `actual` to the unit of `expected`. astropy is imported only if either has a unit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from arrayviz.arrays.records import Summary, Values
from arrayviz.arrays.source import Source
from arrayviz.comparison.operands import source_for

if TYPE_CHECKING:
    from arrayviz.units.tags import Tag

# In these libraries a symbol can mean another unit than in ours, so their definitions decide.
_OWN_SYMBOLS = ("pint", "saiunit")


@dataclass(frozen=True)
class Measured:
    """An array as the user gave it, with its source."""

    array: Any
    source: Source

    @classmethod
    def of(cls, array: object) -> "Measured":
        return cls(array, source_for(array))

    @property
    def summary(self) -> Summary:
        return self.source.summary

    def unit(self) -> "tuple[Tag | None, float]":
        """The unit as we know it, and what the values are multiplied by to be in that."""
        from arrayviz.units import foreign
        from arrayviz.units.tags import UNITS, tag_of

        if self.summary.unit is None:
            return None, 1.0
        if self.summary.library in _OWN_SYMBOLS and foreign.is_foreign(self.array):
            one = type(self.array)(1.0, getattr(self.array, "units", None) or self.array.unit)
            size, unit = foreign.value_and_unit(one)
            return tag_of(unit), float(size)
        own = getattr(self.array, "unit", None)
        return tag_of(own if isinstance(own, UNITS) else self.summary.unit), 1.0


@dataclass(frozen=True)
class Conversion:
    function: Callable[[Values], Values]
    # How far apart the zeros of the two scales are, as those of K and °C are by 273.15.
    shift: float = 0.0


def conversion_between(actual: Measured, expected: Measured) -> Conversion | None:
    """None if the numbers can be compared as they are. Raises if the units do not convert."""
    first, second = actual.summary, expected.summary
    libraries = {first.library, second.library}
    if first.unit == second.unit and (len(libraries) == 1 or libraries.isdisjoint(_OWN_SYMBOLS)):
        return None
    import astropy.units as u

    from arrayviz.units import rules
    from arrayviz.units.tags import ONE

    (source, source_size), (target, target_size) = actual.unit(), expected.unit()
    ratio = rules.factor(source or ONE, target or ONE)
    if ratio is not None:
        ratio *= source_size / target_size
        return None if ratio == 1 else Conversion(lambda values: _scaled(values, ratio))
    if source and target:
        is_temperature = (source.is_point or target.is_point) and not (
            source.is_step or target.is_step
        )
        equivalencies = u.temperature() if is_temperature else None

        def convert(values: Values) -> Values:
            converted = source.unit.to(target.unit, _scaled(values, source_size), equivalencies)
            return np.asarray(converted / target_size)

        if source.unit.is_equivalent(target.unit, equivalencies):
            return Conversion(convert, abs(float(convert(np.zeros(())))) if is_temperature else 0)
    actual_unit, expected_unit = (
        f"is in {tag.describe()}" if tag and str(tag.unit) else "has no unit"
        for tag in (source, target)
    )
    raise u.UnitConversionError(
        f"cannot compare: actual {actual_unit}, but expected {expected_unit}"
    )


def _scaled(values: Values, ratio: float) -> Values:
    wide: Values = values.astype(np.complex128 if "complex" in values.dtype.name else np.float64)
    # 0.001 is no binary fraction, and 3000 m must give exactly 3 km.
    return wide * ratio if ratio >= 1 else wide / (1 / ratio)


def as_difference_in(quantity: Measured, value: float, expected: Measured, name: str) -> float:
    """`value`, a difference in the unit of `quantity`, as one in the unit of `expected`."""
    from arrayviz.units import rules
    from arrayviz.units.tags import ONE

    (source, source_size), (target, target_size) = quantity.unit(), expected.unit()
    ratio = rules.factor(rules.step(source or ONE), rules.step(target or ONE))
    if ratio is None:
        raise rules.mismatch(name, source or ONE, target or ONE)
    return value * ratio * source_size / target_size
