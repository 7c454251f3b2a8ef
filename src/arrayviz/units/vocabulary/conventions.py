"""The habits of data files, where they differ from what the symbols say."""

import re
from collections.abc import Sequence

import astropy.units as u

from arrayviz.units.vocabulary.names import (
    ASTROPY,
    Unit,
    case_twins,
    exactly,
    is_rare,
    long_name,
    unit_named,
)

# No file in capitals means the molar, the henry or the debye by these.
_LONE_CAPITALS = {"M": "m", "H": "h", "D": "d"}
_ONLY_IN_SPECTRA = (u.erg, u.ph, u.ct, u.electron, u.adu, u.DN, u.mag, u.solLum)
_PER_CAPITAL_S = re.compile(r"/ ?S(?![^\W\d])|\bS(?:\^|\*\*)?\(?-\d")


def respelled(text: str, names: Sequence[str]) -> dict[str, str]:
    """The right spelling of those `names` in a unit's `text` whose case is lost, as in `JY/BEAM`.

    A name with two readings, such as `MJY`, is a ValueError, and one with none is left out.
    """
    others = [name for name in names if name != "S"]
    spelled = {"S": "s"} if _PER_CAPITAL_S.search(text) and _is_rate(others) else {}
    in_capitals = all(map(str.isupper, names)) and (
        spelled or None in map(exactly, names) or ("M" in names and len(names) > 1)
    )
    for name in names:
        if in_capitals and name in _LONE_CAPITALS:
            spelled[name] = _LONE_CAPITALS[name]
        elif unit_named(name) is None or (in_capitals and _hangs_on_case(name)):
            spelled |= {} if name in spelled else _only_reading(name)
    return spelled


def _is_rate(names: Sequence[str]) -> bool:
    """Whether `/S` after these is per second. Only electrical units are divided by siemens."""
    units = [unit for unit in map(unit_named, names) if isinstance(unit, u.UnitBase)]
    is_electrical = any(u.A in unit.decompose().bases for unit in units)
    return bool(names) and (any(map(is_spectral, units)) or not is_electrical)


def _hangs_on_case(name: str) -> bool:
    """`MW` may have been mW, `G` a gram and `S` a second. Other letters are plain enough."""
    return name in ("G", "S") or (len(name) > 1 and exactly(name) is not None)


def _only_reading(name: str) -> dict[str, str]:
    # `of` is a word, and no oF.
    spellings = [name, *(twin for twin in case_twins(name) if twin != "oF")]
    readings = {unit: each for each in reversed(spellings) if (unit := unit_named(each))}
    # `PV` may be the petavolt that it says, but `YR` is no yottarayleigh.
    if is_rare(name) and not (name.isupper() and any(type(x) is u.Unit for x in readings)):
        readings[ASTROPY[name]] = long_name(ASTROPY[name])
    if len(readings) > 1:
        options = " or ".join(sorted(readings.values()))
        raise ValueError(f"{name} could be {options}: upper and lower case matter in symbols.")
    return {name: readings.popitem()[1]} if readings else {}


def is_spectral(unit: Unit) -> bool:
    """Whether `/A` after this unit is per ångström, as in `erg/s/cm2/A`, and not per ampere."""
    if not isinstance(unit, u.UnitBase):
        return False
    is_flux = unit.is_equivalent((u.W / u.m**2, u.W / u.m**2 / u.sr), None)
    return is_flux or any(base is each for base in unit.bases for each in _ONLY_IN_SPECTRA)


def with_angstrom(unit: Unit) -> Unit:
    """The unit, with Å for an `A` that can only be one."""
    pairs = zip(getattr(unit, "bases", ()), getattr(unit, "powers", ()), strict=True)
    is_per_a = any(base is u.A and power == -1 for base, power in pairs)
    return unit * u.A / u.AA if is_per_a and is_spectral(unit * u.A) else unit


def multiplies_quotient(joint: str, rest: str) -> bool:
    """Whether the `rest` of a unit, after a divisor and a `joint`, goes above the line.

    `J/kg.K` has K below. But in `Jy/beam.km/s` a second slash shows that the text runs from left
    to right, and `km/s` stays whole after any joint.
    """
    return bool(re.match(r"[^/ ()]+/" if joint == "." else r"k?m ?/ ?s\b", rest))
