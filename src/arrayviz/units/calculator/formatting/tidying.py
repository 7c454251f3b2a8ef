"""Sensible units for a result that names none."""

import math
from functools import cache
from typing import Any

import astropy.units as u

from arrayviz.units.calculator.values import (
    by_spelling,
    dimensions,
    is_logarithmic,
    is_plain,
    is_surface_brightness,
    powers_of,
)
from arrayviz.units.vocabulary import is_point, spellings
from arrayviz.units.vocabulary.names import unit_named

# For each kind of quantity, the units to choose from by size.
_LADDERS = (
    "fm pm nm um mm m km AU pc kpc Mpc Gpc",
    "fs ps ns us ms s min h d yr Myr Gyr",
    "u ng ug mg g kg M_earth M_sun",
    "meV eV keV MeV GeV TeV mJ J kJ MJ GJ TJ PJ",
    "pW nW uW mW W kW MW GW TW L_sun",
    "nHz uHz mHz Hz kHz MHz GHz THz PHz EHz",
    "pN nN uN mN N kN MN",
    "uPa mPa Pa kPa MPa GPa",
    "m/s km/s",
    "uas mas arcsec arcmin deg",
    "nV uV mV V kV MV",
    "pA nA uA mA A kA",
    "mOhm Ohm kOhm MOhm GOhm",
    "pF nF uF mF F",
    "nT uT mT T",
    "nK uK mK K",
    "nJy uJy mJy Jy",
    "nH uH mH H",
    "pC nC uC mC C",
    "pmol nmol umol mmol mol",
    "B kB MB GB TB PB",
)
_SI = (u.N, u.J, u.W, u.Pa, u.C, u.V, u.Ohm, u.S, u.F, u.T, u.Wb, u.H, u.lm, u.lx, u.sr)
_CUSTOMARY = (u.W / u.m**2, u.W / u.m**3, u.W / u.m / u.K, u.V / u.m, u.Pa * u.s, u.m / u.F)
_SPECTRAL = (u.Hz, u.W / u.m**2 / u.Hz, u.W / u.m**2 / u.Hz / u.sr)
_CGS = (u.dyn, u.erg, u.Ba)
_CGS_BASES = {u.m: u.cm, u.kg: u.g}


def _composed(powers: dict[Any, Any]) -> Any:
    return u.CompositeUnit(1, list(powers), list(powers.values()))


def _rebased(unit: Any, bases: dict[Any, Any]) -> Any:
    return _composed({bases.get(base, base): power for base, power in powers_of(unit).items()})


def _shortest(unit: Any, names: tuple[Any, ...], bases: dict[Any, Any]) -> Any:
    """The unit in base units and at most one of `names`, with the smallest exponents."""
    typed = [base for base, power in powers_of(unit).items() if power == 1]
    plain = _rebased(unit.decompose(), bases)
    options = [(sum(map(abs, plain.powers)), plain)]
    for name in names:
        rest = _rebased((unit / name).decompose(), bases)
        # A name that was not typed has to save more than it obscures: kg m/s is no N s.
        was_typed = any(base.is_equivalent(name, None) for base in typed)
        cost = -1 if was_typed or not rest.bases else 3.5
        options.append((sum(map(abs, rest.powers)) + cost, name * rest))
    return min(options, key=lambda option: option[0])[1]


@by_spelling
def si_unit(unit: Any) -> Any:
    spectral = any("Hz" in base.name or "Jy" in base.name or base is u.AB for base in unit.bases)
    for customary in (*_CUSTOMARY, *(_SPECTRAL if spectral else ())):
        if unit.is_equivalent(customary, None):
            return customary
    if spectral and powers_of(unit).get(u.Hz) == -1 and max(unit.powers) > 0:
        return si_unit(unit * u.Hz) / u.Hz
    return _shortest(unit, _SI, {})


def base_unit(unit: Any) -> Any:
    return _composed(dimensions(unit))


def cgs_unit(unit: Any) -> Any:
    """None where the several cgs systems differ."""
    if unit.is_equivalent(u.G, None):
        return u.G
    if u.A in dimensions(unit):
        return None
    si = si_unit(unit)
    if u.W in si.bases:
        return u.erg / u.s * _rebased(si / u.W, _CGS_BASES)
    return si if si is u.Hz else _shortest(unit, _CGS, _CGS_BASES)


def _is_decimal(factor: float) -> bool:
    return math.isclose(math.log10(factor), round(math.log10(factor)), abs_tol=1e-9)


def _merged(unit: Any) -> Any:
    """With one unit for each kind of quantity in it."""
    powers: dict[Any, Any] = {}
    for base, power in powers_of(unit).items():
        if not is_plain(base):
            kept = next((each for each in powers if each.is_equivalent(base, None)), base)
            powers[kept] = powers.get(kept, 0) + power
    return _composed(powers)


@by_spelling
def tidied(unit: Any, from_constants: bool) -> tuple[Any, bool]:
    """A unit without parts that cancel, and whether it has lost the units that were typed."""
    if is_logarithmic(unit) or is_point(unit) or is_surface_brightness(unit):
        return unit, False
    if len(unit.bases) < 2 and unit.scale == 1 and unit.powers != [-1]:
        return unit, False
    if is_plain(unit):
        return u.one, False
    merged, si = _merged(unit), si_unit(unit)
    spelled_out = (
        base.represents if base.name in spellings.DERIVED else base for base in unit.bases
    )
    expanded = _merged(u.CompositeUnit(1, list(spelled_out), unit.powers))
    if len(expanded.bases) < len(merged.bases):
        # mph times hours is miles.
        merged = expanded
    whole = all(power == int(power) for power in merged.powers)
    if len(merged.bases) == 1 and whole and not (from_constants and merged.powers == [-1]):
        return merged, False
    if from_constants and si.is_equivalent(u.Hz, None):
        return u.Hz, True
    times_rate = any(
        base.name.endswith("Hz") and power > 0 for base, power in powers_of(unit).items()
    )
    if from_constants or times_rate or not whole or len(dimensions(unit)) < len(merged.bases):
        return si, True
    if len(si.bases) == 1 and (len(merged.bases) > 2 or _is_decimal(merged.to(si))):
        return si, True
    return merged, False


@cache
def _ladder(text: str) -> list[Any]:
    speeds = {"m/s": u.m / u.s, "km/s": u.km / u.s}
    return [speeds[name] if "/" in name else unit_named(name) for name in text.split()]


@by_spelling
def ladder_for(unit: Any) -> list[tuple[Any, float]]:
    """The everyday units of this kind, each with the factor that converts to it."""
    if not is_logarithmic(unit):
        for text in _LADDERS:
            if unit.is_equivalent(_ladder(text)[0], None):
                return [(rung, unit.to(rung)) for rung in _ladder(text)]
    return []


def by_size(unit: Any, number: float) -> Any:
    """The largest everyday unit of which there is at least one, if the number is then modest."""
    sizes = [(rung, abs(number) * factor) for rung, factor in ladder_for(unit)]
    fitting = [rung for rung, size in sizes if 0.9999995 <= size < 1e13]
    if not fitting or (dict(sizes)[fitting[-1]] > 1e6 and fitting[-1] is not sizes[-1][0]):
        return unit
    return fitting[-1]


def alternatives(unit: Any, number: float) -> list[tuple[Any, float]]:
    """Other units worth showing a number in, each with the factor that converts to it."""
    if is_surface_brightness(unit):
        return []
    sized, si = by_size(unit, number), si_unit(unit)
    # Beside km, m says nothing new. Beside pc it does.
    is_prefixed = sized is not unit and _is_decimal(abs(sized.to(si)))
    others = [sized] if is_prefixed or sized == si else [sized, si]
    factors = ((other, unit.to(other)) for other in others)
    return [(other, factor) for other, factor in factors if factor > 0 and abs(factor - 1) > 1e-9]
