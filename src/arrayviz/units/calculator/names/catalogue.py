"""The units and constants that have names."""

import math
import re
import unicodedata
from functools import cache, lru_cache
from typing import Any, NamedTuple

import astropy.constants
import astropy.units as u
from astropy.units import imperial

from arrayviz.units.calculator.names import spellings
from arrayviz.units.quantity import Quantity

_ASTROPY: dict[str, Any] = {
    name.replace("µ", "μ"): unit
    for module in (u, imperial)
    for key, unit in vars(module).items()
    if isinstance(unit, u.NamedUnit)
    for name in (key, *unit.names)
}
_LOGARITHMIC = {
    "ABmag": lambda: u.ABmag,
    "STmag": lambda: u.STmag,
    "M_bol": lambda: u.M_bol,
    "m_bol": lambda: u.m_bol,
    "dBm": lambda: u.dB(u.mW),
    "dBW": lambda: u.dB(u.W),
}
_PREFIXES = (
    "quecto|ronto|yocto|zepto|atto|femto|pico|nano|micro|milli|centi|deci|deka|deca|hecto|kilo|"
    "mega|giga|tera|peta|exa|zetta|yotta|ronna|quetta|kibi|mebi|gibi|tebi|pebi|exbi"
)
PREFIX = re.compile(_PREFIXES, re.IGNORECASE)
# astropy puts every prefix on nearly every unit, which makes a unit of most typing slips: `pa` is
# a picoyear and `mph` a milliphoton. These are the ones in use.
_IN_USE = re.compile(
    r"[afpnuμmkMGTPE](?:m|s|g|Hz|eV|J|W|Pa|pc|Jy|mol)|[fpnuμmkMG](?:[AVFHTNKGlLΩ]|Ohm|Wb)"
    r"|[fpnuμmk][CS]|[nuμmkMG](?:bar|rad|Bq|Gy|Sv|Torr|lyr|yr|Da|arcsec|mag|lx|lm|Oe|sr|Å)"
    r"|[afpnuμmkM]barn|[kMGTPEZ](?:B|b|bit|byte)|[KMGTPE]i\w+|[kMG](?:a|pix)|[cdh][lL]"
    r"|dm|hPa|cP|cSt|daN|dbar|cGy|kR"
)
_BARNS = {f"{prefix}b": f"{prefix}barn" for prefix in "afpnμ"}


class Constant(NamedTuple):
    name: str
    title: str
    value: Any
    reference: str = ""


PI = Constant("pi", "π", math.pi)
EULER = Constant("exp(1)", "Euler's number", math.e)
_MATHEMATICAL = {
    **dict.fromkeys(("pi", "π", "Pi", "PI"), PI),
    **dict.fromkeys(("inf", "∞"), Constant("inf", "infinity", math.inf)),
    "nan": Constant("nan", "not a number", math.nan),
}
_PHYSICAL = {
    name: value
    for name, value in vars(astropy.constants).items()
    if isinstance(value, astropy.constants.Constant)
}
# Both a unit and a constant, of the same size.
BODIES = frozenset(name for name in _PHYSICAL if "_" in name and name in _ASTROPY)


def normalised(name: str) -> str:
    """As Python does with identifiers, so that both forms of µ, Å and Ω are one."""
    return name if name.isascii() or name in "′″" else unicodedata.normalize("NFKC", name)


@lru_cache(1024)
def constant_named(name: str) -> Constant | None:
    name = spellings.CONSTANT_ALIASES.get(name, name)
    if name not in _PHYSICAL:
        return _MATHEMATICAL.get(name)
    constant = _PHYSICAL[name].si
    value = Quantity(float(constant.value), constant.unit)
    return Constant(name, constant.name, value, constant.reference)


def is_unit_too(name: str) -> bool:
    """Whether a constant, such as `pc` or `M_sun`, is a unit of the same size."""
    return name in BODIES or name in ("u", "au", "pc", "kpc", "atm")


@cache
def _derived(definition: str) -> Any:
    name = next(name for name, text in spellings.DERIVED.items() if text == definition)
    words = definition.split()
    unit = u.Unit(float(words.pop(0))) if definition[0].isdigit() else u.one
    sign = 1
    for word in words:
        if word == "/":
            sign = -1
        else:
            symbol = word.rstrip("23")
            unit *= _ASTROPY[symbol] ** (sign * int(word.removeprefix(symbol) or 1))
    return u.def_unit(name, unit)


def _exactly(name: str) -> Any:
    name = _BARNS.get(name) or spellings.ALIASES.get(name, name)
    if name in spellings.DERIVED:
        return _derived(spellings.DERIVED[name])
    return _LOGARITHMIC[name]() if name in _LOGARITHMIC else _ASTROPY.get(name)


@cache
def _words() -> dict[str, str]:
    """The names that are words, in which case carries no meaning, by their lower case."""
    long = {name for unit in set(_ASTROPY.values()) for name in unit.long_names}
    long |= {name for name in _ASTROPY if PREFIX.match(name)}
    long |= {"erg", "bar", "bit", "day", "ohm", "amp", "ton", "cup", "psi", "mph", "kph", "rpm"}
    long |= {"inch", "pint", "quart", "gallon", "slug", "micron", "fortnight", "arcsec", "arcmin"}
    long |= {"Angstrom", "cycle", "percent", "electron", "beam", "barn", "byte", "mag", "mil"}
    long |= {"pixel", "count", "photon", "Torr", "BTU", "mmHg", "atm", "feet", "mol", "lbs"}
    long |= {name for name in (*spellings.ALIASES, *spellings.DERIVED) if len(name) > 4}
    long |= {"turn", "kWh", "min", "sec", "hrs", "deg", "rad", "kcal", "tsp", "tbsp"}
    # Sorted, so that calorie wins over Calorie.
    return {name.lower(): name for name in sorted(long) if len(name) > 2}


def _as_word(name: str) -> Any:
    name = re.sub("(?i)(met|lit)re", r"\1er", name).replace("gramme", "gram")
    name = re.sub(
        "(?i)^(kil|meg)ohm", lambda m: {"k": "kilo", "m": "mega"}[m[0][0].lower()] + "ohm", name
    )
    stems = (name, re.sub("(?i)s$", "", name), re.sub("(?i)(?<=[hxsz])es$", "", name))
    for stem in stems:
        if stem.lower() in _words():
            return _ASTROPY[stem] if stem == "Calorie" else _exactly(_words()[stem.lower()])
    for stem in stems:
        if (prefix := PREFIX.match(stem)) and (rest := stem[prefix.end() :].lower()) in _words():
            base, model = _exactly(_words()[rest]), _ASTROPY.get(f"{prefix[0].lower()}meter")
            if model is not None and base not in (u.deg_C, imperial.deg_F):
                scaled = u.Unit(model.to(u.m) * base)
                return u.def_unit(stem.lower(), scaled)
    return None


def _is_likely_a_slip(rare: str) -> bool:
    """`pa` is meant as Pa, `nu` as a variable, and `Rs` as anything but a ronnasecond."""
    return rare in ("mu", "nu") or bool(re.fullmatch("[qrQR].", rare) or case_twins(rare))


@lru_cache(4096)
def _built_in(name: str) -> Any:
    unit = _exactly(name)
    if unit is not None and is_rare(name) and _is_likely_a_slip(name):
        return None
    return unit if unit is not None or len(name) < 3 or name in spellings.HINTS else _as_word(name)


def unit_named(name: str) -> Any:
    """The unit of this name, also one that the user has enabled in astropy, or None."""
    unit = _built_in(name)
    if unit is None and name not in _ASTROPY and constant_named(name) is None:
        return u.get_current_unit_registry().registry.get(name)
    return unit


def first_of_two_symbols(name: str) -> str | None:
    """Before a negative exponent, `kJmol` is kJ mol, and `rads` is rad s and no plural."""
    match = re.fullmatch("(.+?)(s|h|mol|kg|[cd]?m|g|L|K)", name)
    is_known = unit_named(name) is not None
    if not match or ((name in _ASTROPY or len(name) > 4) if is_known else case_twins(name)):
        return None
    unit = unit_named(match[1])
    if unit is None:
        return match[1] if match[1] in spellings.RUN_TOGETHER else None
    return None if match[2] == "s" and unit.is_equivalent(u.s, None) else match[1]


def is_rare(name: str) -> bool:
    """Whether this is a prefixed symbol that astropy allows and hardly anybody uses."""
    if name in spellings.ALIASES or name in spellings.DERIVED or name in _BARNS:
        return False
    prefixed = isinstance(_ASTROPY.get(name), u.PrefixUnit)
    return prefixed and not _IN_USE.fullmatch(name) and not PREFIX.match(name)


@cache
def unit_names() -> tuple[str, ...]:
    """The names worth offering."""
    usual = (name for name in _ASTROPY if not is_rare(name))
    return (*usual, *spellings.ALIASES, *spellings.DERIVED, *_LOGARITHMIC)


@cache
def constant_names() -> tuple[str, ...]:
    return (*(name for name in _PHYSICAL if not is_unit_too(name)), "pi")


def case_twins(name: str) -> list[str]:
    """Units and constants that differ from the name only in case."""
    lower = name.lower()
    names = dict.fromkeys((*unit_names(), *constant_names()))
    return [other for other in names if other != name and other.lower() == lower]


def long_name(unit: Any) -> str:
    """A name for the unit that collides with no constant, and hardly with a variable."""
    if not isinstance(unit, u.NamedUnit):
        return str(unit)
    names = [name for name in (*unit.long_names, *unit.names) if len(name) > 2]
    return str(max(names, key=lambda name: (name.islower(), len(name)), default=unit.name))


def is_imperial(unit: Any) -> bool:
    return vars(imperial).get(getattr(unit, "name", "")) is unit


DELTA_C, DELTA_F = _exactly("Δ°C"), _exactly("Δ°F")
