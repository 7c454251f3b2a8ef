"""Numbers, units and readings as text that the calculator reads back."""

import cmath
import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any

import astropy.units as u
import numpy as np
from astropy.units import imperial

from arrayviz.units.calculator.constants import (
    IMAGINARY,
    is_body,
)
from arrayviz.units.calculator.formatting.tidying import si_unit
from arrayviz.units.calculator.kinds import is_everyday, kind_of
from arrayviz.units.calculator.records import Mark
from arrayviz.units.calculator.tree import Measured, Node
from arrayviz.units.calculator.values import (
    by_spelling,
    is_logarithmic,
    is_plain,
    powers_of,
    unit_of,
)
from arrayviz.units.vocabulary import conventions
from arrayviz.units.vocabulary.names import is_rare, long_name, normalised, unit_named

_SYMBOLS = {
    "deg_C": "°C",
    "deg_F": "°F",
    "Angstrom": "Å",
    **{f"{prefix}Ohm": f"{prefix}Ω" for prefix in ("m", "", "k", "M", "G")},
    "ac": "acre",
    **{f"{prefix}l": f"{prefix}L" for prefix in ("", "d", "c", "m")},
    "ul": "µL",
    **{f"{prefix}byte": f"{prefix}B" for prefix in ("k", "M", "G", "T", "Ki", "Mi", "Gi", "Ti")},
    "k": "kayser",
    "AB": "ABflux",
    "ST": "STflux",
    "R": "rayleigh",
    "solMass": "M_sun",
    "solRad": "R_sun",
    "solLum": "L_sun",
    "earthMass": "M_earth",
    "earthRad": "R_earth",
    "jupiterMass": "M_jup",
    "jupiterRad": "R_jup",
}
_CONSTANTS_LIKE = {u.h: u.J * u.s, u.g: u.m / u.s**2}
_SEXAGESIMAL = {
    "deg": "°",
    "arcmin": "′",
    "arcsec": "″",
    "hourangle": "ʰ",
    "RA_minute": "ᵐ",
    "RA_second": "ˢ",
}
_RANKS = {
    "conversion": 0,
    **dict.fromkeys(("&", "|"), 1),
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!="), 2),
    **dict.fromkeys(("+", "-", "and", "parts", "±"), 3),
    "unary": 4,
    **dict.fromkeys(("*", "/", "//", "mod", "@"), 5),
    "": 6,
    "power": 7,
}


def number_text(number: float | complex, digits: int | None = None) -> str:
    """Six significant digits, or up to thirteen where they are all that the number has."""
    if isinstance(number, complex):
        return _complex_text(number, digits)
    if not math.isfinite(number):
        return str(number)
    if digits is None:

        def significant(count: int) -> int:
            return len(f"{abs(number):.{count - 1}e}".partition("e")[0].rstrip("0")) - 1

        is_short = significant(15) <= 10 or float(f"{number:.13g}") == number
        digits = max(significant(15), 6) if is_short else 6
        # 1.00000005 must not pass for 1.
        while digits < 15 and significant(digits) <= 1 < significant(15):
            digits += 3
    rounded = float(f"{number:.{digits}g}")
    is_exact = abs(rounded - number) <= 1e-14 * abs(number)
    text = f"{number + 0.0:.{digits}g}"
    if is_exact and 1e6 <= abs(rounded) < 1e10 and len(text.partition("e")[0]) > 4:
        text = f"{rounded:.15g}"
    return text.replace("e+", "e").replace("e0", "e").replace("e-0", "e-")


def _complex_text(number: complex, digits: int | None) -> str:
    if not cmath.isfinite(number):
        return f"complex({number.real}, {number.imag})"
    # A part that is lost in the rounding of the other, as in exp(j pi), is zero.
    real, imag = (x if abs(x) > 1e-15 * abs(number) else 0.0 for x in (number.real, number.imag))
    sign = "-" if imag < 0 else "+"
    return f"({number_text(real, digits)} {sign} {number_text(abs(imag), digits)}j)"


def measured_text(number: float, error: float, digits: int | None = None) -> str:
    """`(5.03 ± 0.12)`, rounded by the rule of the Particle Data Group unless `digits` is given.

    The uncertainty keeps two digits if they are below 35.5, and else one. The number ends at the
    same place.
    """
    if not (error and math.isfinite(error) and math.isfinite(number)):
        return f"({number_text(number, digits)} ± {number_text(error)})"
    leading, _, decade = f"{error:.2e}".partition("e")
    place = int(decade) - (float(leading) < 3.55)
    if all(math.isclose(x, round(x, -place - 1), rel_tol=1e-7) for x in (number, error)):
        # As it was typed: 70 ± 2 gains no digit.
        place += float(leading) < 3.55
    top = math.floor(math.log10(max(abs(number), error)))
    place = max(top - digits + 1 if digits else place, top - 16)
    place = min(place, int(decade))
    power = 0 if -4 <= top < 6 and place < 3 else top
    pair = (Decimal(round(x, -place) + 0.0).scaleb(-power) for x in (number, error))
    text = " ± ".join(f"{x:.{max(power - place, 0)}f}" for x in pair)
    return f"({text})" + f"e{power}" * bool(power)


def uncertain_text(value: Any, digits: int | None = None) -> str:
    """For an `Uncertain`."""
    numbers, errors = (x.to_astropy().value for x in (value.nominal, value.error))
    if value.shape:
        pairs = np.vectorize(lambda x, y: measured_text(x, y, digits), otypes=[object])
        text = np.array2string(pairs(numbers, errors), separator=", ", formatter={"all": str})
    else:
        text = measured_text(float(numbers), float(errors), digits)
    unit = unit_text(value.unit)
    is_enclosed = not unit and text.startswith("(") and text.endswith(")")
    return text[1:-1] if is_enclosed else _with_unit(" ".join(text.split()), value.unit)


def _with_unit(number: str, unit: Any) -> str:
    text = unit_text(unit)
    return f"{number}{' ' * (text[:1] not in '/')}{text}".rstrip()


def _passes_for_constant(unit: Any, whole: Any) -> bool:
    """Whether the h or g in a compound could be read back as a constant, as in eV/h."""
    constant, power = _CONSTANTS_LIKE[unit], powers_of(whole)[unit]
    if unit is u.g and power > 0:
        # It comes first, straight after the number.
        return False
    is_cosmic = any(re.search("pc|solMass", base.name) for base in whole.bases)
    is_odd = power > 0 and not is_everyday(whole)
    return is_cosmic or is_odd or is_everyday(whole * (constant / unit) ** power)


def _symbol(unit: Any, whole: Any) -> str:
    """A name for the unit that means the same in the `whole` compound."""
    others = [other.name for other in whole.bases if other is not unit]
    name = str(unit.name)
    if unit is u.percent:
        return "percent" if others else "%"
    if (unit is u.h or unit is u.g) and others and _passes_for_constant(unit, whole):
        return "hr" if unit is u.h else "gram"
    if others and (
        name in ("G", "kbyte", "M", "S") or (name == "mK" and any(o.endswith("W") for o in others))
    ):
        return long_name(unit)
    if unit is u.A and conventions.with_angstrom(whole) is not whole:
        return "ampere"
    if name in _SYMBOLS:
        in_formula = is_body(unit) and {"g", "h"} & {*others}
        return name if in_formula else _SYMBOLS[name]
    micro = "µ" + name[1:] if name[0] == "u" and len(name) > 1 else name
    for symbol in (micro, name, *unit.names):
        if unit_named(normalised(symbol)) is unit and not is_rare(symbol):
            return str(symbol)
    return name


def _power_text(power: float) -> str:
    if power == 1:
        return ""
    fraction = Fraction(power).limit_denominator(100)
    if fraction.denominator > 1 and math.isclose(fraction, power):
        return f"^({fraction})"
    return f"^{power:.15g}"


@by_spelling
def unit_text(unit: Any) -> str:
    """What follows the number: `km/s`, `/s`, or `× (100 km)`."""
    if is_logarithmic(unit):
        physical = unit_text(unit.physical_unit).replace("flux", "")
        return f"{unit_text(unit.function_unit)}({physical or 1})"
    pairs = list(zip(unit.bases, unit.powers, strict=True))
    # As in g cm, kW h and J s.
    pairs.sort(key=lambda pair: (pair[0] is not u.g, pair[0] is u.h or pair[0] is u.s))
    above, below = (
        [
            _symbol(base, unit) + _power_text(float(abs(power)))
            for base, power in pairs
            if (power > 0) == positive
        ]
        for positive in (True, False)
    )
    text = " ".join(above)
    if len(below) == 1 and above and unit.scale in (0.1, 0.01, 0.001) and "^" not in below[0]:
        return f"{text}/({1 / unit.scale:g} {below[0]})"
    if below:
        text += f"/{below[0]}" if len(below) == 1 else f"/({' '.join(below)})"
    if unit.scale != 1:
        text = f"× ({number_text(float(unit.scale), 15)} {text}".rstrip() + ")"
    return text


def quantity_text(number: float | complex, unit: Any, digits: int | None = None) -> str:
    return _with_unit(number_text(number, digits), unit)


def parts_text(number: float, units: Sequence[Any], digits: int | None = None) -> str:
    """`5 ft 10.8661 inch`, for a number of the first unit."""
    sizes = [units[0].to(unit) for unit in units]
    rest = round(abs(number) * sizes[-1], digits or 4)
    counts = []
    for size in sizes[:-1]:
        count, rest = divmod(rest + 1e-9, sizes[-1] / size)
        counts.append(count)
    counts.append(round(rest, digits or 4))
    texts = [
        f"{count:.15g}" + _SEXAGESIMAL.get(unit.name, f" {unit_text(unit)}")
        for count, unit in zip(counts, units, strict=True)
    ]
    return "-" * (number < 0) + " ".join(texts)


@by_spelling
def described(unit: Any) -> str:
    """As in "length (km)"."""
    text = unit_text(unit if is_logarithmic(unit) or len(unit.bases) < 4 else si_unit(unit))
    text = "1" * text.startswith("/") + (text[3:-1] if text.startswith("×") else text)
    if is_plain(unit):
        return "a plain number"
    kind = "temperature" if unit is imperial.deg_F else kind_of(unit)
    return f"{kind} ({text})" if kind else text


def labelled(pairs: Iterable[tuple[Node, Any]]) -> list[Mark]:
    """For an error: the place of each node, and the kind of its value."""
    return [Mark(node.start, node.end, described(unit_of(value))) for node, value in pairs]


def written(node: Node, explicit: bool = False) -> str:
    """A reading, with the brackets that show it. `explicit` spells out names that collide."""

    def inner(child: Node, lowest: int) -> str:
        text = written(child, explicit)
        rank = _RANKS.get(child.text if child.kind == "binary" else child.kind, 8)
        return f"({text})" if rank < lowest else text

    children = node.children
    match node.kind:
        case "number" if isinstance(node.value, Measured):
            return f"({number_text(float(node.value))} ± {number_text(node.value.error)})"
        case "number":
            return number_text(node.value, None if len(node.text) < 14 else 15)
        case "unit" if explicit and (node.contested or node.text in ("ms", "mK")):
            return long_name(node.value)
        case "unit":
            return unit_text(node.value)
        case "constant":
            physical = node.value.reference and explicit and node.contested
            return f"const.{node.value.name}" if physical else str(node.value.name)
        case "variable":
            return f"({node.text})" if explicit and node.contested else node.text
        case "unary":
            return node.text + inner(children[0], 5)
        case "power":
            literal = children[1].literal
            power = f"^{inner(children[1], 8)}" if literal is None else _power_text(literal)
            return inner(children[0], 8) + power
        case "parts":
            return " + ".join(written(child, explicit) for child in children)
        case "binary":
            return _binary_text(node, inner)
        case "conversion":
            source, goal, *using = (written(child, explicit) for child in children)
            return f"{source} to {goal}" + "".join(f" with {each}" for each in using)
        case "apply":
            return f"{node.text}({', '.join(written(child, explicit) for child in children[:-1])})"
        case "slice":
            return ":".join(written(child, explicit) for child in children)
        case "keyword":
            return f"{node.text}={written(children[0], explicit)}"
        case "index":
            indices = ", ".join(written(child, explicit) for child in children[1:])
            return f"{inner(children[0], 8)}[{indices}]"
    items = ", ".join(written(child, explicit) for child in children)
    if node.is_unit:
        items = items.replace("flux", "")
    if node.kind == "list":
        return f"[{items}]"
    return f"{node.text}({items})" if children else node.text.replace("none", "None")


def _binary_text(node: Node, inner: Any) -> str:
    left, right = node.children
    sign, rank = node.text, _RANKS[node.text]
    in_formula = is_body(right.base.value) and not (left.is_numeric or left.is_unit)
    is_unit = right.is_unit and not in_formula
    if sign == "" and left.kind == "number" and right.value is IMAGINARY:
        return f"{inner(left, 6)}j"
    if sign == "" and is_unit:
        return f"{inner(left, 4 if left.kind == 'unary' else 6)} {inner(right, 6)}"
    if sign == "/" and is_unit and _ends_in_unit(left):
        return f"{inner(left, 5)}/{inner(right, 7)}"
    if sign == "/":
        return f"{inner(left, 5)} / {inner(right, 7)}"
    if sign in ("", "*"):
        return f"{inner(left, 5)} × {inner(right, 6)}"
    return f"{inner(left, rank)} {sign} {inner(right, rank + 1)}"


def _ends_in_unit(node: Node) -> bool:
    return node.is_unit or (
        node.kind == "binary" and node.text in ("", "*", "/") and node.children[1].is_unit
    )
