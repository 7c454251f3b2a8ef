"""From the text of a unit to an astropy unit."""

import re
import warnings
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache

import astropy.units as u

from arrayviz.units.vocabulary import conventions, spellings
from arrayviz.units.vocabulary.names import Unit, normalised, unit_named, unit_names
from arrayviz.units.vocabulary.temperature import with_steps

LONGEST_UNIT = 500

_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_LETTER = rf"[^\W\d{_SUPERSCRIPTS}]"
_TYPOGRAPHY = str.maketrans({**dict.fromkeys("·⋅", " "), **dict.fromkeys("−–", "-"), "º": "°"})
_PHRASES = list(spellings.PHRASES.items())
# The group that matched tells which phrase it was.
PHRASE = "(?i:{})(?!{})".format(
    "|".join(f"(?P<phrase{i}>{text.replace(' ', '[ -]')})" for i, (text, _) in enumerate(_PHRASES)),
    _LETTER,
)
# Numbers come first, so that the e of 1e-3 and the x of 1.5x10+11 are not taken for names. It is
# compiled on first use, since that takes a while.
_PIECE = (
    rf"(?P<kept>[\d.]+(?:[eE][+-]?\d+|x10)|sqrt(?=\())|{PHRASE}"
    rf"|(?P<name>[MRL][☉⊙⊕♃]|{_LETTER}+|[°%‰′″℃℉])"
)
_LOGARITHM = re.compile(r"(mag|dex|dB|log|log10) ?\((.*)\)|\[(.*)\]", re.IGNORECASE)
_LOGARITHMS = {"mag": u.mag, "db": u.dB}
_WORDS = (
    (r"(?i)\b(?:square|sq\.?) (\w+)", r"\g<1>2"),
    (r"(?i)\bcubic (\w+)", r"\g<1>3"),
    (r"(?i) squared\b", "2"),
    (r"(?i) cubed\b", "3"),
    (r"(?i)\bper (?!cent\b)", "/"),
    (r"\^\{([^{}]*)\}", r"^(\1)"),
    (r"(\^|\*\*)(-?\d*\.\d+)", r"^(\2)"),
    (r"(?<=[A-Za-z])-(?=[A-Za-z])", " "),
)
_AFTER_DIVISOR = re.compile(r"(.*/ ?[^/ .*()]+) ?([ .*]) ?(.+)")
# In a formula these are constants. In a unit they are as in e/s and MeV/c2.
_IN_FILES = {"e": u.electron, "c": u.def_unit("c", 299_792_458 * u.m / u.s)}
# Names that all of astropy's formats know. Each takes the place of one of ours.
_STAND_INS = [prefix + base for base in "mKVW" for prefix in "kMGTPEZY"]


def phrase_name(match: re.Match[str]) -> str:
    """The one-word name for a match of `PHRASE`."""
    return _PHRASES[int(str(match.lastgroup).removeprefix("phrase"))][1]


@lru_cache(4096)
def parse_unit(text: str) -> Unit:
    """The unit that `text` names, as people type it or as FITS, CDS and CF files hold it.

    Raises ValueError, with the cause, for an unknown name or one with two readings.

    >>> parse_unit("JY/BEAM"), parse_unit("kWh per day")
    (Unit("Jy / beam"), Unit("kWh / d"))
    """
    if len(text) > LONGEST_UNIT:
        raise ValueError(f"A unit has at most {LONGEST_UNIT} characters, not {len(text)}.")
    plain = " ".join(text.translate(_TYPOGRAPHY).split())
    for pattern, replacement in _WORDS:
        plain = re.sub(pattern, replacement, plain)
    try:
        return with_steps(_whole(plain.strip()))
    except ValueError as error:
        raise ValueError(f"'{text}' did not parse as a unit. {error}") from None


def _whole(text: str) -> Unit:
    if text.lower() in spellings.NO_UNIT:
        return u.one
    if match := _LOGARITHM.fullmatch(text):
        # VOUnit writes a logarithm as log(K), and CDS as [K].
        function, inner, bracketed = match.groups()
        return _LOGARITHMS.get(str(function).lower(), u.dex)(_whole(inner or bracketed or ""))
    match = _AFTER_DIVISOR.fullmatch(text)
    if match and "(" not in match[1] and conventions.multiplies_quotient(match[2], match[3]):
        return _whole(match[1]) * _whole(match[3])
    unit = _product(text)
    return conventions.with_angstrom(unit) if re.search(r"A(?![A-Za-z])", text) else unit


def _product(text: str) -> Unit:
    """astropy reads the slashes, powers and factors, and the names are looked up here.

    astropy's aliases cannot override a name, such as its milliphoton `mph`, and enabling units
    changes them for every thread. So it gets the text with stand-ins for the names.
    """
    names = [name for match in re.finditer(_PIECE, text) for name in _names_in(match)]
    spelled = conventions.respelled(text, [name for name in names if name not in _IN_FILES])
    units = {name: _known(spelled.get(name, name)) for name in names}
    if len(names) == 1 and re.fullmatch(_PIECE, text):
        return units[names[0]]
    if len(units) > len(_STAND_INS) or not all(isinstance(x, u.UnitBase) for x in units.values()):
        raise ValueError("It has too many names, or a logarithmic unit among others.")
    stand_ins = dict(zip(units, _STAND_INS, strict=False))
    shape = _in_any_format(
        re.sub(
            _PIECE,
            lambda match: " ".join(map(stand_ins.__getitem__, _names_in(match))) or match[0],
            text,
        )
    )
    meant = {stand_ins[name]: unit for name, unit in units.items()}
    unit = u.CompositeUnit(shape.scale, [meant[base.name] for base in shape.bases], shape.powers)
    return unit.bases[0] if unit.powers == [1] and unit.scale == 1 else unit


def _names_in(match: re.Match[str]) -> list[str]:
    if match.lastgroup == "kept":
        return []
    if match.lastgroup != "name":
        return [phrase_name(match)]
    name = normalised(match[0])
    first = spellings.RUN_TOGETHER.get(name)
    return [first, name.removeprefix(first)] if first else [name]


def _known(name: str) -> Unit:
    unit = unit_named(name) or _IN_FILES.get(name)
    if unit is None and not name.isidentifier():
        # M☉ and its kin.
        return u.Unit(name)
    if unit is None:
        near = " or ".join(get_close_matches(name, unit_names(), 2, 0.75))
        advice = spellings.HINTS.get(name, f"Did you mean {near}?" if near else "")
        raise ValueError(f"{name} is no unit. {advice}".strip())
    return unit


def _in_any_format(text: str) -> u.UnitBase:
    with warnings.catch_warnings():
        # km/s/Mpc is how people write it, whatever the standards advise.
        warnings.simplefilter("ignore", u.UnitsWarning)
        for syntax in ("generic", "cds"):
            with suppress(ValueError, ArithmeticError):
                unit = u.Unit(text, format=syntax)
                if isinstance(unit, u.UnitBase) and all(x.name in _STAND_INS for x in unit.bases):
                    return unit
    raise ValueError("Write names with spaces, slashes and powers between them, as in kg m^2/s.")
