"""Quantities of unxt, pint and saiunit as ours. None of those libraries is imported.

A symbol can mean different things in two libraries: pint's `ph` is a picohour, saiunit's `yr` the
Gregorian year. So a name is taken over only if its size and dimensions agree. Otherwise the value
is converted to base units, by the other library's own definition.
"""

import math
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import astropy.units as u
from astropy.units import imperial

from arrayviz.backends import library_of
from arrayviz.backends.dtypes import Array
from arrayviz.backends.recognition import package_of
from arrayviz.units.tags import Unit
from arrayviz.units.vocabulary import unit_named

_PINT_ROOTS = {
    str(unit.long_names[0] if unit.long_names else unit).lower(): unit
    for unit in (u.m, u.g, u.s, u.A, u.K, u.mol, u.cd, u.rad, u.bit, u.count, u.pixel)
}
_SAIUNIT_BASES = (u.m, u.kg, u.s, u.A, u.K, u.mol, u.cd)


def is_foreign(value: object) -> bool:
    kind: Any = type(value)
    return _converter(kind) is not None


def value_and_unit(quantity: Any) -> tuple[Array, Unit]:
    """The array, on its device, and its unit. Raises ValueError if astropy cannot hold that."""
    kind: Any = type(quantity)
    return _converter(kind)(quantity)  # type: ignore[misc]


@lru_cache(256)
def _converter(kind: type) -> Callable[[Any], tuple[Array, Unit]] | None:
    known = {
        ("unxt", "AbstractQuantity"): _from_unxt,
        ("pint", "PlainQuantity"): _from_pint,
        ("saiunit", "Quantity"): _from_saiunit,
    }
    bases = ((package_of(base), base.__name__) for base in kind.__mro__)
    return next((known[base] for base in bases if base in known), None)


def _from_unxt(quantity: Any) -> tuple[Array, Unit]:
    # Its units are astropy's own objects.
    return quantity.value, quantity.unit


def _from_pint(quantity: Any) -> tuple[Array, Unit]:
    def in_roots(number: float, unit: Any) -> Any:
        roots = type(quantity)(number, unit).to_root_units()
        for name, _ in roots.unit_items():
            if name not in _PINT_ROOTS:
                raise ValueError(f"astropy has no counterpart of pint's unit {name}.")
        powers = (_PINT_ROOTS[name] ** power for name, power in roots.unit_items())
        return roots.magnitude * math.prod(powers, start=u.one)

    if in_roots(0.0, quantity.units).value:
        # An offset or logarithmic scale, which two points identify.
        points = [(number, in_roots(number, quantity.units)) for number in (0.0, 10.0)]
        for unit in (u.deg_C, imperial.deg_F, u.dB(u.mW), u.dB(u.W)):
            if all(_is_same_point(u.Quantity(n, unit, subok=True), at) for n, at in points):
                return quantity.magnitude, unit
        raise ValueError(f"astropy has no counterpart of pint's scale {quantity.units}.")
    unit, scale = u.one, 1.0
    for name, power in quantity.unit_items():
        size = in_roots(1.0, name) - in_roots(0.0, name)
        symbol = f"{type(quantity)(1.0, name).units:~D}"
        match = _matching((unit_named(symbol), unit_named(name)), size)
        unit *= (size.unit if match is None else match) ** power
        scale *= size.value**power if match is None else 1
    return _scaled(quantity.magnitude, scale, unit)


def _is_same_point(ours: Any, theirs: Any) -> bool:
    if not ours.unit.is_equivalent(theirs.unit, u.temperature()):
        return False
    return math.isclose(ours.to_value(theirs.unit, u.temperature()), theirs.value, rel_tol=1e-9)


def _from_saiunit(quantity: Any) -> tuple[Array, Unit]:
    unit = quantity.unit
    powers = (base ** float(unit.dim.get_dimension(base.name)) for base in _SAIUNIT_BASES)
    size = float(unit.magnitude) * math.prod(powers, start=u.one)
    above, _, below = str(unit).partition("/")
    parts: list[tuple[Unit, float]] = [
        (unit_named(symbol), sign * float(power or 1))
        for text, sign in ((above, 1), (below, -1))
        for symbol, power in re.findall(r"([^\s\d*/()^.+-][^\s*/()^]*)(?:\^(-?[\d.]+))?", text)
    ]
    if all(isinstance(part, u.UnitBase) for part, _ in parts):
        named = math.prod((part**power for part, power in parts), start=u.one)
        # saiunit's angles are plain numbers, so only the name tells that there is one.
        whole = named.decompose()
        angle = u.rad ** dict(zip(whole.bases, whole.powers, strict=True)).get(u.rad, 0)
        if _matching([named], size * angle) is not None:
            return quantity.mantissa, named
    return _scaled(quantity.mantissa, float(size.value), size.unit)


def _matching(candidates: Iterable[Any], size: Any) -> Any:
    """The first unit that is as large as `size`."""
    for unit in candidates:
        same_kind = isinstance(unit, u.UnitBase) and unit.is_equivalent(size.unit, None)
        if same_kind and math.isclose(unit.to(size.unit), size.value, rel_tol=1e-12):
            return unit
    return None


def _scaled(value: Array, scale: float, unit: Unit) -> tuple[Array, Unit]:
    return value if scale == 1 else library_of((value,)).multiply(value, scale), unit
