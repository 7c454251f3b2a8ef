"""What kind of quantity a unit measures."""

import re
from functools import cache
from typing import Any

import astropy.units as u

from arrayviz.units.calculator.values import by_spelling, dimensions, is_logarithmic
from arrayviz.units.vocabulary import has_step, step_of
from arrayviz.units.vocabulary.names import built_in
from arrayviz.units.vocabulary.spellings import table

# What the answer to a problem usually is. A reading that gives anything else is in doubt.
_EVERYDAY = table("""
    1: dimensionless; m: length; m2: area; m3: volume; s: time; kg: mass; K: temperature
    m/s: speed; m/s2: acceleration; Hz: frequency; 1/m: wavenumber; m3/s: volumetric flow rate
    rad: angle; rad/s: angular speed; N: force; J: energy; W: power; Pa: pressure; kg/m3: density
    N.s: momentum; J.s: action or angular momentum; kg.m2: moment of inertia; J/kg: specific energy
    N/m: stiffness or surface tension; Pa.s: viscosity; m3/s2: gravitational parameter
    W/m2: irradiance; J/kg/K: specific heat capacity
    W/m/K: thermal conductivity; C: charge; A: current; V: voltage; Ohm: resistance; S: conductance
    F: capacitance; H: inductance; T: magnetic field; Wb: magnetic flux; V/m: electric field
    mol: amount of substance; mol/m3: concentration; kg/mol: molar mass; J/mol: molar energy
    J/mol/K: molar heat capacity; bit: data; bit/s: data rate; FLOP: operations
    FLOP/s: operations per time; token: tokens; token/s: tokens per time; param: parameters
""")
# Other kinds that astropy names oddly or not at all.
_RARER = table("""
    J/K: entropy or heat capacity; kg/s: mass flow rate; W/m3: power density
    m2/s: diffusivity or specific angular momentum
    1/m2: per area; 1/m3: number density; FLOP/bit: arithmetic intensity; Ohm.m: resistivity
""")
# Of several kinds with the same dimensions, the symbols in a unit can tell which is meant.
_TOLD_BY_SYMBOLS = {
    "specific energy": [("Gy$", "absorbed dose"), ("(Sv|rem)$", "equivalent dose")],
    "frequency": [("(Bq|Ci)$", "activity")],
    "energy": [("Hz", "power per frequency"), (r"(N|lbf)\b", "energy or torque")],
    "stiffness or surface tension": [
        ("Hz|Jy|AB", "spectral flux density"),
        ("J|erg|eV|W", "energy per area"),
    ],
    "power density": [("Angstrom|[nu]m|micron|ST", "spectral flux density")],
    "area": [(r"\bl\b|gal", "volume per length")],
    "per area": [(r"\bl\b|gal|mpg", "length per volume")],
}


def _key(unit: Any) -> frozenset[tuple[str, float]]:
    return frozenset((base.name, power) for base, power in dimensions(step_of(unit)).items())


@cache
def _kinds(everyday: bool) -> dict[frozenset[tuple[str, float]], str]:
    names = _EVERYDAY if everyday else _EVERYDAY | _RARER
    return {_key(_simple_unit(text)): name for text, name in names.items()}


def _simple_unit(text: str) -> Any:
    """For the tables above, since astropy's parser takes a while to start."""
    unit = u.one
    for joint, name, power in re.findall(r"([./]?)([A-Za-z]+)(\d?)", text):
        base: Any = built_in(name)
        unit *= base ** (int(power or 1) * (-1 if joint == "/" else 1))
    return unit


@by_spelling
def is_everyday(unit: Any) -> bool:
    return is_logarithmic(unit) or _key(unit) in _kinds(True)


@by_spelling
def has_root(unit: Any) -> bool:
    """Whether it has the root of a mass or a length, which no measurement has."""
    return not is_logarithmic(unit) and any(
        base in (u.kg, u.m) and power != int(power) for base, power in dimensions(unit).items()
    )


@by_spelling
def kind_of(unit: Any) -> str:
    """The physical type, or "" if it has no name."""
    if is_logarithmic(unit):
        return kind_of(unit.physical_unit)
    kind = _kinds(False).get(_key(unit))
    if kind is None:
        names = str(unit.physical_type).split("/")
        return "" if names == ["unknown"] else " or ".join(names[:2])
    symbols = " ".join(base.name for base in unit.bases)
    told = (name for pattern, name in _TOLD_BY_SYMBOLS.get(kind, ()) if re.search(pattern, symbols))
    return next(told, kind + " difference" * (kind == "temperature" and has_step(unit)))
