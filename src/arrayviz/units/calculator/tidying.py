"""Sensible units for a result that names none."""

import math
from functools import cache, lru_cache
from typing import Any

import astropy.units as u

from arrayviz.units.calculator import temperature, vocabulary
from arrayviz.units.calculator.values import is_logarithmic, is_plain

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
    "B kB MB GB TB PB",
)
_SI = (u.N, u.J, u.W, u.Pa, u.C, u.V, u.Ohm, u.S, u.F, u.T, u.Wb, u.H, u.lm, u.lx, u.sr)
_CGS = (u.dyn, u.erg, u.Ba)
_CGS_BASES = {u.m: u.cm, u.kg: u.g}


def _dimensions(unit: Any) -> dict[Any, Any]:
    base = unit.decompose()
    return dict(zip(base.bases, base.powers, strict=True))


def _composed(powers: dict[Any, Any]) -> Any:
    return u.CompositeUnit(1, list(powers), list(powers.values()))


def _shortest(unit: Any, names: tuple[Any, ...], bases: dict[Any, Any]) -> Any:
    """The unit in base units and at most one of `names`, with the smallest exponents."""

    def spelled(rest: Any) -> Any:
        return _composed({bases.get(base, base): p for base, p in _dimensions(rest).items()})

    options = [spelled(unit), *(name * spelled(unit / name) for name in names)]
    # A name has to save more than it obscures: kg m/s stays, and does not become N s.
    return min(options, key=lambda o: sum(map(abs, o.powers)) + 1.5 * (o is not options[0] and len(o.bases) > 1))


@lru_cache(1024)
def si_unit(unit: Any) -> Any:
    if temperature.has_step(unit) and temperature.is_temperature(unit):
        return u.K
    if unit.is_equivalent(u.Jy, None) and any("Jy" in str(base) or base is u.AB for base in unit.bases):
        return u.W / u.m**2 / u.Hz
    if u.Hz in unit.bases or unit.is_equivalent(u.Hz, None):
        power = dict(zip(unit.bases, unit.powers, strict=True)).get(u.Hz, 1)
        return u.Hz if unit.is_equivalent(u.Hz, None) else si_unit(unit / u.Hz**power) * u.Hz**power
    return _shortest(unit, _SI, {})


def cgs_unit(unit: Any) -> Any:
    """None where the several cgs systems differ."""
    if unit.is_equivalent(u.G, None):
        return u.G
    if u.A in _dimensions(unit):
        return None
    si = si_unit(unit)
    if u.W in si.bases:
        return u.erg / u.s * _composed({_CGS_BASES.get(b, b): p for b, p in zip((si / u.W).bases, (si / u.W).powers, strict=True)})
    return u.Hz if si is u.Hz else _shortest(unit, _CGS, _CGS_BASES)


@lru_cache(1024)
def tidied(unit: Any, from_constants: bool) -> tuple[Any, bool]:
    """A unit without parts that cancel, and whether it has lost the units that were typed."""
    if is_logarithmic(unit) or temperature.is_point(unit):
        return unit, False
    if len(unit.bases) < 2 and unit.scale == 1 and unit.powers != [-1]:
        return unit, False
    if is_plain(unit):
        return u.one, False
    powers: dict[Any, Any] = {}
    for base, power in zip(unit.bases, unit.powers, strict=True):
        if not is_plain(base):
            kept = next((each for each in powers if each.is_equivalent(base, None)), base)
            powers[kept] = powers.get(kept, 0) + power
    merged, si = _composed(powers), si_unit(unit)
    whole = all(power == int(power) for power in merged.powers)
    if len(merged.bases) == 1 and whole and not (from_constants and merged.powers == [-1]):
        return merged, False
    if from_constants or not whole or len(_dimensions(unit)) < len(merged.bases):
        return si, True
    if len(si.bases) == 1 and (len(merged.bases) > 2 or math.isclose(merged.to(si), 1)):
        return si, True
    return merged, False


@cache
def _ladder(text: str) -> list[Any]:
    return [u.km / u.s if name == "km/s" else u.m / u.s if name == "m/s" else vocabulary.unit_named(name) for name in text.split()]


@lru_cache(1024)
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
