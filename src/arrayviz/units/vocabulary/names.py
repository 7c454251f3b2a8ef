"""The unit that one name stands for."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from functools import cache, lru_cache
from typing import TypeAlias

import astropy.units as u
from astropy.units import imperial

from arrayviz.units.vocabulary import spellings

Unit: TypeAlias = u.UnitBase | u.FunctionUnitBase

ASTROPY: dict[str, u.NamedUnit] = {
    name.replace("µ", "μ"): unit
    for module in (u, imperial)
    for key, unit in vars(module).items()
    if isinstance(unit, u.NamedUnit)
    for name in (key, *unit.names)
}
_LOGARITHMIC: dict[str, Callable[[], Unit]] = {
    "ABmag": lambda: u.ABmag,
    "STmag": lambda: u.STmag,
    "M_bol": lambda: u.M_bol,
    "m_bol": lambda: u.m_bol,
    "dBm": lambda: u.dB(u.mW),
    "dBW": lambda: u.dB(u.W),
}
PREFIX = re.compile(
    "quecto|ronto|yocto|zepto|atto|femto|pico|nano|micro|milli|centi|deci|deka|deca|hecto|kilo|"
    "mega|giga|tera|peta|exa|zetta|yotta|ronna|quetta|kibi|mebi|gibi|tebi|pebi|exbi",
    re.IGNORECASE,
)
# astropy puts every prefix on nearly every unit, which makes a unit of most typing slips: `pa` is
# a picoyear and `mph` a milliphoton. These are the ones in use.
_IN_USE = re.compile(
    r"[afpnuμmkMGTPE](?:m|s|g|Hz|eV|J|W|Pa|pc|Jy|mol)|[fpnuμmkMG](?:[AVFHTNKGlLΩ]|Ohm|Wb)"
    r"|[fpnuμmk][CS]|[nuμmkMG](?:bar|rad|Bq|Gy|Sv|Torr|lyr|yr|Da|arcsec|mag|lx|lm|Oe|sr|Å)"
    r"|[afpnuμmkM]barn|[kMGTPEZ](?:B|b|bit|byte)|[KMGTPE]i\w+|[kMG](?:a|pix)|[cdh][lL]"
    r"|dm|hPa|cP|cSt|daN|dbar|cGy|kR|nmgy|[mu]Gal"
)
_SHORT_WORDS = """
    erg bar bit day ohm amp ton cup psi mph kph rpm inch pint quart gallon slug micron fortnight
    arcsec arcmin Angstrom cycle percent electron beam barn byte mag mil pixel count photon Torr BTU
    mmHg atm feet mol lbs turn kWh min sec hrs deg rad kcal tsp tbsp adu pix ppm ppb ppbv ppmv gpm
    cfm mpg degC degF chan FLOP token param
"""


class _Counted(u.IrreducibleUnit):
    """astropy compares base units by identity, so a pickle must come back as the same object."""

    def __reduce__(self) -> tuple[Callable[[str], Unit | None], tuple[str]]:
        return unit_named, (self.name,)


_COUNTED = {name: _Counted([name]) for name in set(spellings.COUNTED.values())}


def normalised(name: str) -> str:
    """As Python does with identifiers, so that both forms of µ, Å and Ω are one."""
    return name if name.isascii() or name in "′″" else unicodedata.normalize("NFKC", name)


@cache
def _derived(definition: str) -> u.NamedUnit:
    name = next(name for name, text in spellings.DERIVED.items() if text == definition)
    words = definition.split()
    unit = u.Unit(float(words.pop(0))) if definition[0].isdigit() else u.one
    sign = 1
    for word in words:
        if word == "/":
            sign = -1
        else:
            symbol = word.rstrip("23")
            base = _COUNTED.get(symbol) or ASTROPY[symbol]
            unit *= base ** (sign * int(word.removeprefix(symbol) or 1))
    return u.def_unit(name, unit)


def exactly(name: str) -> Unit | None:
    """The unit that has just this spelling."""
    name = spellings.ALIASES.get(name, name)
    if name in spellings.DERIVED:
        return _derived(spellings.DERIVED[name])
    if name in spellings.COUNTED:
        return _COUNTED[spellings.COUNTED[name]]
    return _LOGARITHMIC[name]() if name in _LOGARITHMIC else ASTROPY.get(name)


@cache
def _words() -> dict[str, str]:
    """The names that are words, in which case carries no meaning, by their lower case."""
    long = {name for unit in set(ASTROPY.values()) for name in unit.long_names}
    long |= {name for name in ASTROPY if PREFIX.match(name)}
    ours = (*spellings.ALIASES, *spellings.DERIVED, *spellings.COUNTED)
    long |= {name for name in ours if len(name) > 4} | {*_SHORT_WORDS.split()}
    # Sorted, so that calorie wins over Calorie. TFLOPS, a rate, wins over the plural TFLOPs.
    ranked = sorted(long, key=lambda name: (name.endswith("FLOPS"), name))
    return {name.lower(): name for name in ranked if len(name) > 2}


def _as_word(name: str) -> Unit | None:
    name = re.sub("(?i)(met|lit)re", r"\1er", name).replace("gramme", "gram")
    name = re.sub(
        "(?i)^(kil|meg)ohm", lambda m: {"k": "kilo", "m": "mega"}[m[0][0].lower()] + "ohm", name
    )
    stems = (name, re.sub("(?i)s$", "", name), re.sub("(?i)(?<=[hxsz])es$", "", name))
    for stem in stems:
        if stem.lower() in _words():
            return ASTROPY[stem] if stem == "Calorie" else exactly(_words()[stem.lower()])
    for stem in stems:
        if (prefix := PREFIX.match(stem)) and (rest := stem[prefix.end() :].lower()) in _words():
            base, model = exactly(_words()[rest]), ASTROPY.get(f"{prefix[0].lower()}meter")
            if model is not None and base not in (u.deg_C, imperial.deg_F):
                return u.def_unit(stem.lower(), u.Unit(model.to(u.m) * base))
    return None


def _is_likely_a_slip(rare: str) -> bool:
    """`pa` is meant as Pa, `nu` as a variable, and `Rs` as anything but a ronnasecond."""
    return rare in ("mu", "nu") or bool(re.fullmatch("[qrQR].", rare) or case_twins(rare))


@lru_cache(4096)
def built_in(name: str) -> Unit | None:
    unit = exactly(name)
    if unit is not None and is_rare(name) and _is_likely_a_slip(name):
        return None
    return unit if unit is not None or len(name) < 3 or name in spellings.HINTS else _as_word(name)


def unit_named(name: str) -> Unit | None:
    """The unit of one name, or None. A unit that the user has enabled in astropy comes first.

    >>> unit_named("kilometres")
    Unit("km")
    """
    if name not in ASTROPY and (enabled := u.get_current_unit_registry().registry.get(name)):
        return enabled
    return built_in(name)


def is_rare(name: str) -> bool:
    """Whether this is a prefixed symbol that astropy allows and hardly anybody uses."""
    if name in spellings.ALIASES or name in spellings.DERIVED:
        return False
    prefixed = isinstance(ASTROPY.get(name), u.PrefixUnit)
    return prefixed and not _IN_USE.fullmatch(name) and not PREFIX.match(name)


@cache
def unit_names() -> tuple[str, ...]:
    """The names worth offering."""
    usual = (name for name in ASTROPY if not is_rare(name))
    ours = (*spellings.ALIASES, *spellings.DERIVED, *spellings.COUNTED, *_LOGARITHMIC)
    return tuple(dict.fromkeys((*usual, *ours)))


@cache
def _by_lower_case() -> dict[str, list[str]]:
    names = defaultdict(list)
    for name in unit_names():
        names[name.lower()].append(name)
    return dict(names)


def case_twins(name: str) -> list[str]:
    """The names of units that differ from this one only in case."""
    return [other for other in _by_lower_case().get(name.lower(), ()) if other != name]


def long_name(unit: Unit) -> str:
    """A name for the unit that collides with no constant, and hardly with a variable."""
    if not isinstance(unit, u.NamedUnit):
        return str(unit)
    definition = spellings.DERIVED.get(unit.name) if len(unit.name) < 3 else None
    derived = (name for name, text in spellings.DERIVED.items() if text == definition)
    names = [name for name in (*unit.long_names, *unit.names, *derived) if len(name) > 2]
    return str(max(names, key=lambda name: (name.islower(), len(name)), default=unit.name))


def is_imperial(unit: Unit) -> bool:
    return vars(imperial).get(getattr(unit, "name", "")) is unit
