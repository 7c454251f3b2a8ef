"""What a part of a line comes to: a float, a bare array, an astropy unit or a Quantity."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar

import astropy.units as u
import numpy as np

from arrayviz.units.quantity import Quantity

T = TypeVar("T")
UNITS = (u.UnitBase, u.FunctionUnitBase)
_ON_HOST = (float, complex, np.ndarray, np.generic)


def by_spelling(function: Callable[..., T]) -> Callable[..., T]:
    """Caches a function of units. `lru_cache` alone would take equal units, Hz and Bq, for one."""

    @lru_cache(1024)
    def cached(spelling: tuple[int, ...], *arguments: Any) -> T:
        return function(*arguments)

    @wraps(function)
    def call(*arguments: Any) -> T:
        spelling = [id(base) for each in arguments for base in getattr(each, "bases", ())]
        return cached(tuple(spelling), *arguments)

    return call


def unit_of(value: Any) -> Any:
    if isinstance(value, UNITS):
        return value
    return value.unit if isinstance(value, Quantity) else u.one


def counted(value: Any) -> Any:
    """One of a unit, and anything else as it is."""
    return Quantity(1.0, value) if isinstance(value, UNITS) else value


def as_quantity(value: Any) -> Quantity:
    value = counted(value)
    return value if isinstance(value, Quantity) else Quantity(value)


def is_logarithmic(unit: Any) -> bool:
    return isinstance(unit, u.FunctionUnitBase)


@by_spelling
def is_plain(unit: Any) -> bool:
    """Whether a quantity in this unit is just a number, as with km/m."""
    return not is_logarithmic(unit) and not unit.decompose().bases


def powers_of(unit: Any) -> dict[Any, Any]:
    return dict(zip(unit.bases, unit.powers, strict=True))


def dimensions(unit: Any) -> dict[Any, Any]:
    return powers_of(unit.decompose())


@by_spelling
def is_surface_brightness(unit: Any) -> bool:
    """astropy scales mag/arcsec² as if it were linear."""
    return not is_logarithmic(unit) and unit.is_equivalent(u.mag / u.sr, None)


def host_number(value: Any) -> float | complex | None:
    """The number of a scalar on the host. Reading any other value would wait for a device."""
    if isinstance(value, Quantity):
        leaf, scale, _ = value.stored
        return None if value.shape or not isinstance(leaf, _ON_HOST) else _python(leaf) * scale
    return _python(value) if isinstance(value, (float, complex, np.inexact)) else None


def _python(number: Any) -> Any:
    return (
        complex(number) if isinstance(number, complex) or np.iscomplexobj(number) else float(number)
    )


def number_of(quantity: Quantity) -> Any:
    """The number of a scalar, wherever it is."""
    number = host_number(quantity)
    return _python(quantity.to_astropy().value) if number is None else number


def is_discrete(value: Any) -> bool:
    """Whether it holds truth values or integers, which a Quantity would make floats."""
    name = str(getattr(value, "dtype", ""))
    return isinstance(value, bool) or "bool" in name or "int" in name
