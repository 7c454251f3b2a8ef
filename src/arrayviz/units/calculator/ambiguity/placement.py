"""Whether a name that is both a unit and a variable or constant is meant as the unit.

1. After `to`, and inside a unit such as `km/h`, it is the unit.
2. In a formula it is the variable, or else the constant. That includes `2 g h`, where more names
   follow the number.
3. Alone after a number, as in `2 h`, it leans to the unit, and the kind of the result decides.
4. `I = 2 A` gives a datum, since `I` is the letter for a current.
"""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import astropy.units as u

from arrayviz.units.calculator.ambiguity.choices import Doubt
from arrayviz.units.calculator.kinds import is_everyday
from arrayviz.units.calculator.names.constants import IMAGINARY, is_body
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
CONSTANT = Verdict(False, Doubt.SURELY)

# How often a symbol is meant as the unit. The rest, such as g, h, A and V, lie between.
_MOSTLY_UNITS = frozenset("ms")
_HARDLY_UNITS = frozenset("abPR")
_SELDOM_UNITS = frozenset({*_HARDLY_UNITS, *"dtuBCDFGHMST", "kB"})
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
    is_yours = meanings.variable is not None
    # What continues the factor, as `m/s` continues `kg`.
    run = list(takewhile(lambda each: each.is_joined and not each.node.is_numeric, rest[1:]))
    if before and _ends_in_unit(done) and not (factor.spaced and factor.operator == "*"):
        return _after_unit(done, factor, run)
    if before and _is_number(before):
        is_scalar = before.kind == "variable" and not getattr(before.value, "shape", ())
        if not factor.operator and not (is_yours and is_scalar and not _has_unit(run)):
            return _after_number(factor, run, line)
        if not is_yours and not line.is_formula:
            # As in `5/h` and Python's `2*h`.
            return UNIT if _has_unit(run) else Verdict(factor.operator == "/", Doubt.RATHER)
    if is_yours:
        return YOURS
    return OPEN if _has_unit(run) else CONSTANT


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
    """Whether what follows a name makes it part of a unit. A slash and `s` always do."""
    return any(
        is_plain_unit(each.node) or (each.operator == "/" and each.node.base.text == "s")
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


def _after_unit(done: Sequence[Factor], factor: Factor, run: Sequence[Factor]) -> Verdict:
    name, is_yours = factor.node.base.text, meanings_of(factor.node).variable is not None
    if name in _SELDOM_UNITS:
        return OPEN
    if _has_unit(run) and not (factor.spaced and factor.operator):
        return UNIT
    if factor.operator != "/":
        return Verdict(True, Doubt.PROBABLY) if name in _MOSTLY_UNITS and not run else OPEN
    if not is_yours:
        # astropy prints `100 km / h`, but `1 eV / h` is a frequency too.
        constant = meanings_of(factor.node).constant.value.unit  # type: ignore[union-attr]
        is_plausible = is_everyday(_unit_before(done) / constant)
        return Verdict(True, Doubt.RATHER if is_plausible else Doubt.PROBABLY)
    return OPEN if factor.spaced else Verdict(True, Doubt.PROBABLY)


def _after_number(factor: Factor, run: Sequence[Factor], line: Line) -> Verdict:
    name, variable = factor.node.base.text, meanings_of(factor.node).variable
    is_seldom = name in _SELDOM_UNITS
    following = run[0].node if run and not run[0].operator else None
    if _has_unit(run):
        # A bare variable may be what the unit belongs to, as in `100 h km/s/Mpc`.
        takes_unit = following and variable is not None and is_bare(variable)
        if is_seldom and (variable is not None or (following and len(following.base.text) == 1)):
            return OPEN
        return Verdict(True, Doubt.RATHER) if takes_unit else UNIT
    if following:
        is_gram = name == "g" and variable is None
        is_pair = f"{name} {following.text}" in _PAIRS
        return OPEN if is_gram or is_pair else Verdict(False, Doubt.PROBABLY)
    if variable is None:
        return OPEN if is_seldom and name != "kB" else Verdict(True, Doubt.PROBABLY)
    if line.datum is not None and _names_datum(line.datum, factor.node):
        return UNIT
    if name in _HARDLY_UNITS or isinstance(variable, Parameter):
        return Verdict(False, Doubt.SURELY if is_seldom else Doubt.PROBABLY)
    if line.is_formula:
        return OPEN
    if is_seldom or line.datum is not None:
        return Verdict(name in _MOSTLY_UNITS, Doubt.RATHER)
    return Verdict(True, Doubt.PROBABLY if name in _MOSTLY_UNITS else Doubt.RATHER)


def _names_datum(assigned: str, symbol: Node) -> bool:
    """Whether `assigned = number symbol` has the unit in it, and not a multiple of a variable."""
    name, meanings = symbol.text, meanings_of(symbol)
    held = getattr(meanings.variable, "unit", None)
    if held is not None and held.is_equivalent(meanings.unit, None):
        # Only `V = 12 V` once more. `f = 0.3 N` may be a part of the normal force.
        return assigned == name
    if not assigned or re.split(r"[\d_]", assigned)[0].lower() == name.lower():
        return False
    return name in _MOSTLY_UNITS or len(name) > 1 or assigned[0] in _LETTERS.get(name, "").split()
