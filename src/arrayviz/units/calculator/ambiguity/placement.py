"""Whether a name that is both a unit and a variable or constant is meant as the unit.

In a formula it is your variable, or else the constant. After `to` it is the unit. Anywhere else,
`_VERDICTS` has the answer for its `Place` and for how often that symbol is a unit at all.
"""

import re
from collections.abc import Sequence
from enum import Enum
from functools import lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

import astropy.units as u

from arrayviz.units.calculator.ambiguity.choices import Doubt
from arrayviz.units.calculator.constants import IMAGINARY, is_body
from arrayviz.units.calculator.kinds import is_everyday
from arrayviz.units.calculator.names.scope import Meanings, Parameter, is_bare
from arrayviz.units.calculator.tree import Factor, Node
from arrayviz.units.vocabulary.spellings import table


class Verdict(NamedTuple):
    """Which meaning comes first, and how the other stands to it. With no doubt it has no other."""

    is_unit: bool
    doubt: Doubt | None


UNIT = Verdict(True, Doubt.SURELY)
OPEN = Verdict(True, Doubt.EITHER)
YOURS = Verdict(False, None)
VALUE = Verdict(False, Doubt.SURELY)


class Place(Enum):
    """Where the name stands, shown for `h`."""

    BEFORE_UNIT = "2 h/km"
    IN_UNIT = "2 km/h"
    DIVISOR = "2 km / h"
    AFTER_UNIT = "2 kW h"
    BEFORE_VALUE = "2 h nu"
    # After a number and before nothing, in a line that has other values, or none, or nothing else.
    IN_FORMULA = "x / (2 h)"
    AMONG_NUMBERS = "60 km / 2 h"
    ALONE = "2 h"
    # Where both meanings are common, whatever the name.
    TIED = "2 eV / h"


# uS is "surely the unit", vP "probably the value", uR "rather the unit", and == "either".
_CODES = {"==": OPEN} | {
    meaning + doubt.name[0]: Verdict(meaning == "u", doubt) for meaning in "uv" for doubt in Doubt
}
# How often a symbol is meant as the unit. The rest, such as A, N and V, lie between the first two.
_OFTEN, _SELDOM, _HARDLY = "m s", "d t u B C D F G H M S T kB", "a b P R"
_SELDOM_UNITS = frozenset(f"{_SELDOM} {_HARDLY}".split())
# Each row has a verdict for each place, in their order above.
_VERDICTS = {
    ("variable", _OFTEN): "uS uS == uP vP == uP uR ==",
    ("variable", _SELDOM): "== == vP == vP == vR vR ==",
    ("variable", _HARDLY): "== == vS == vS vS vS vS ==",
    ("variable", None): "uS uP vR == vP == uR vR ==",
    ("constant", "g"): "uS uP uP == == uP uP uP ==",
    ("constant", "h"): "uS uP uP == vP uR uP uP ==",
    ("constant", None): "uR == == == vP == == == ==",
}
# Units that look like a product of two variables.
_PAIRS = ("N m", "A h", "W h")
# For a symbol, the letters with which the names of quantities in that unit start.
_LETTERS = table("""
    A: I i; g t u: m M; h d: t T; T G: B; L: V v; V: U E e v; N: F f T W; W: P; C: Q q
    F: C; H: L; K: T; J: E W Q K U; M: c C
""")


class Line(NamedTuple):
    """What the rules need to know of the whole statement."""

    # Whether it has a variable or a constant beyond doubt.
    is_formula: bool
    # If it is just a number and a name, the variable that it assigns, or "". Otherwise None.
    datum: str | None

    @classmethod
    def of(cls, syntax: Node, assigned: str) -> "Line":
        nodes = list(syntax.walk())
        firsts = [node.children[0] for node in nodes if node.kind == "chain"]
        is_formula = any(map(_is_amount, firsts)) or any(
            node.kind == "name" and node.value.unit is None for node in nodes if _is_amount(node)
        )
        amount = syntax.children[0] if syntax.kind in ("conversion", "unary") else syntax
        parts = amount.children if amount.kind == "chain" else ()
        is_datum = len(parts) == 2 and parts[1].kind == "name" and _is_number(parts[0])
        return cls(is_formula, assigned if is_datum else None)


def meanings_of(node: Node) -> Meanings:
    return node.base.value if node.base.kind == "name" else Meanings()  # type: ignore[no-any-return]


def _is_amount(node: Node) -> bool:
    """Whether it can be a variable or a physical constant."""
    variable, constant, _ = meanings_of(node)
    return variable is not None or bool(constant and constant.reference)


def only_units(node: Node) -> bool:
    """Whether everything in it could be a unit."""
    node = node.base
    if node.kind in ("group", "chain"):
        return all(map(only_units, node.children))
    return meanings_of(node).unit is not None


def is_plain_unit(node: Node) -> bool:
    """Whether it is a unit, and nothing that a formula would have."""
    if node.base.kind in ("group", "chain"):
        return only_units(node) and any(map(is_plain_unit, node.base.children))
    meanings = meanings_of(node)
    return meanings.unit is not None and not meanings.is_value and not is_body(meanings.unit)


def _is_number(node: Node) -> bool:
    """Whether a unit can follow it: a number, a list, or a variable with no unit."""
    return all(
        each.children
        or each.kind == "number"
        or each.value is IMAGINARY
        or (each.kind == "variable" and is_bare(each.value))
        for each in node.walk()
    )


def verdict_on(done: Sequence[Factor], rest: Sequence[Factor], line: Line) -> Verdict | None:
    """For the first of `rest`, after the factors that are `done`. None if nothing collides."""
    factor, before = rest[0], done[-1].node if done else None
    meanings = meanings_of(factor.node)
    if factor.node.base.kind == "group":
        return UNIT if before and _is_bracketed_unit(before, factor) else None
    if meanings.unit is None or not meanings.is_value:
        return None
    name, variable = factor.node.base.text, meanings.variable
    place = _place(done, rest, line)
    if place is None:
        return VALUE if variable is None else YOURS
    if variable is not None and place is Place.ALONE and _names_datum(line.datum, factor.node):
        return UNIT
    if isinstance(variable, Parameter) and place is Place.IN_FORMULA:
        return VALUE if name in _HARDLY.split() else _CODES["vP"]
    verdict = _row("constant" if variable is None else "variable", name)[place]
    # Without the unit, a result is nearly always of an everyday kind. That is no evidence.
    return (
        _CODES["uR"] if verdict == OPEN and variable is not None and is_bare(variable) else verdict
    )


@lru_cache(256)
def _row(role: str, name: str) -> dict[Place, Verdict]:
    codes = next(
        codes
        for (its_role, names), codes in _VERDICTS.items()
        if its_role == role and (names is None or name in names.split())
    )
    return dict(zip(Place, map(_CODES.__getitem__, codes.split()), strict=True))


def _place(done: Sequence[Factor], rest: Sequence[Factor], line: Line) -> Place | None:
    """None for a place in a formula."""
    factor, before = rest[0], done[-1].node if done else None
    variable, constant, _ = meanings_of(factor.node)
    # What continues the factor, as `m/s` continues `kg`.
    run = list(takewhile(lambda each: each.is_joined and not each.node.is_numeric, rest[1:]))
    starts_unit = _has_unit(run)
    if before and _ends_in_unit(done):
        if starts_unit and not (factor.spaced and factor.operator):
            return Place.BEFORE_UNIT
        return _place_after_unit(done, factor)
    if not before or not _is_number(before) or factor.operator:
        if constant and before and before.is_numeric and not line.is_formula:
            # As in `5/h` and Python's `2*h`.
            is_per = factor.operator == "/"
            return Place.BEFORE_UNIT if starts_unit else Place.IN_UNIT if is_per else Place.TIED
        return Place.TIED if constant and starts_unit else None
    following = run[0].node if run and not run[0].operator else None
    if starts_unit:
        # In `100 h km/s/Mpc`, the unit may belong to a bare variable.
        takes_unit = variable is not None and is_bare(variable)
        return Place.TIED if following and takes_unit else Place.BEFORE_UNIT
    if (
        variable is not None
        and before.kind == "variable"
        and not getattr(before.value, "shape", ())
    ):
        # A unit may follow a bare array, but `mu m` is a formula.
        return None
    is_h = constant and line.is_formula and factor.node.base.text == "h"
    if is_h and (factor.node.exponent == 2 or (following and meanings_of(following).constant)):
        # Nobody means square hours or light hours by `3 h^2` and `2 h c`.
        return None
    if following:
        is_pair = f"{factor.node.text} {following.text}" in _PAIRS
        return Place.TIED if is_pair else Place.BEFORE_VALUE
    if line.datum is not None:
        return Place.ALONE
    return Place.IN_FORMULA if line.is_formula else Place.AMONG_NUMBERS


def _place_after_unit(done: Sequence[Factor], factor: Factor) -> Place | None:
    """Which meaning makes an everyday unit with those before it tells much: `kW h`, `eV/h`."""
    variable, constant, unit = meanings_of(factor.node)
    if factor.operator == "/" and not constant:
        return Place.DIVISOR if factor.spaced else Place.IN_UNIT
    before, power = _unit_before(done), -1 if factor.operator == "/" else factor.node.exponent or 1
    own = getattr(constant.value if constant else variable, "unit", None)
    fits_value = isinstance(own, u.UnitBase) and is_everyday(before * own**power)
    if factor.operator == "/":
        return Place.TIED if fits_value else Place.DIVISOR if factor.spaced else Place.IN_UNIT
    fits_unit = is_everyday(before * unit**power)
    if factor.operator == "*" and factor.spaced:
        # `3 kW * h` has hours in it, but nobody means grams by `3 m/s * g`.
        return Place.TIED if constant and fits_unit and unit is u.h else None
    if fits_unit and not fits_value:
        return Place.IN_UNIT
    repeats = any(each.node.base.text == factor.node.base.text for each in done[-3:])
    return Place.TIED if repeats else Place.AFTER_UNIT


def _ends_in_unit(done: Sequence[Factor]) -> bool:
    """`M_sun` is a unit in `2 M_sun`, and a constant in `G M_sun`."""
    is_counted = len(done) > 1 and done[-2].node.is_numeric and not done[-1].operator
    return done[-1].node.is_unit and (is_counted or not is_body(done[-1].node.base.value))


def _unit_before(done: Sequence[Factor]) -> Any:
    """The product of the single units with which these factors end."""
    unit = u.one
    for factor in reversed(done):
        base, power = factor.node.base, factor.node.exponent
        if base.kind != "unit" or not isinstance(base.value, u.UnitBase) or power is None:
            break
        unit *= base.value ** (-power if factor.operator == "/" else power)
    return unit


def _has_unit(run: Sequence[Factor]) -> bool:
    """Whether what follows a name makes it part of a unit. `/s` does, and the M of `G M` not."""
    return any(
        (each.operator, each.node.base.text) == ("/", "s")
        or (
            is_plain_unit(each.node) and (each.operator or each.node.base.text not in _SELDOM_UNITS)
        )
        for each in takewhile(lambda each: only_units(each.node), run)
    )


def _is_bracketed_unit(before: Node, factor: Factor) -> bool:
    """As in `J/(g K)` and `100 (km/h)`. In `1/(L mm)`, a variable is yours."""
    inner = factor.node.base.children[0]
    values = [each for each in inner.children if meanings_of(each).is_value]
    if not is_plain_unit(inner) or any(each.base.text in _SELDOM_UNITS for each in values):
        return False
    if before.is_unit:
        return factor.operator == "/"
    is_yours = any(meanings_of(each).variable is not None for each in values)
    return before.is_numeric and (not factor.operator or (factor.operator == "/" and not is_yours))


def _names_datum(assigned: str | None, symbol: Node) -> bool:
    """Whether `assigned = number symbol` has the unit in it, and not a multiple of a variable."""
    name, meanings = symbol.text, meanings_of(symbol)
    held = getattr(meanings.variable, "unit", None)
    if held is not None and held.is_equivalent(meanings.unit, None):
        # Only `V = 12 V` once more. `f = 0.3 N` may be a part of the normal force.
        return assigned == name
    if not assigned or re.split(r"[\d_]", assigned)[0].lower() == name.lower():
        return False
    return name in _OFTEN.split() or len(name) > 1 or assigned[0] in _LETTERS.get(name, "").split()
