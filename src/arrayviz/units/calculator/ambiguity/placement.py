"""What its place in a product says about a name that collides.

A name that follows a number or a unit is a unit. A name in a formula is a variable, or else a
constant. Where its place does not tell, `Choices` has both tried.
"""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from itertools import takewhile
from typing import Any

import astropy.units as u

from arrayviz.units.calculator.errors import CalculatorError
from arrayviz.units.calculator.names import catalogue
from arrayviz.units.calculator.names.scope import Meanings
from arrayviz.units.calculator.tree import Factor, Node

# Symbols that are more often a variable than a part of a compound unit.
_SELDOM_UNITS = frozenset("abdtkuBCDFGHPRST")
# Constants under a name that is not astropy's, which give way to the unit more readily.
_INFORMAL = ("g", "kB")
# After another unit these are as likely to be the constant: `1 keV/kB`, `8 kpc/G`.
_SELDOM_IN_COMPOUNDS = frozenset({"G", "R", "kB"})
# What these constants multiply in a formula: `2 g h` and `2 h nu`, unlike `5 g cp` and `2 h v`.
_GOES_WITH = {"g": (u.m, u.s), "h": (u.Hz,), "G": (u.kg, u.kg / u.m**3), "kB": (u.K,)}
FOR_K = "Write K for kelvin, e3 for a thousand, k_B or kayser."


class Place(Enum):
    UNIT = auto()
    VALUE = auto()
    OPEN = auto()


def meanings_of(node: Node) -> Meanings:
    return node.base.value if node.base.kind == "name" else Meanings()  # type: ignore[no-any-return]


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
    is_body = node.base.text in catalogue.BODIES
    return meanings.unit is not None and not meanings.is_value and not is_body


def _is_plain_value(node: Node) -> bool:
    return node.base.text in catalogue.BODIES or not (only_units(node) or node.is_numeric)


def has_physical_constant(factors: Iterable[Factor], besides: str) -> bool:
    nodes = (node for factor in factors for node in factor.node.walk())
    constants = (
        node.value if node.kind == "constant" else meanings_of(node).constant
        for node in nodes
        if node.kind in ("constant", "name") and node.text not in (besides, *_INFORMAL)
    )
    return any(constant and constant.reference for constant in constants)


def _unit_of_variable(node: Node) -> Any:
    """None for a bare number or array, and for what is no variable."""
    value = node.base.value if node.base.kind == "variable" else meanings_of(node).variable
    unit = getattr(value, "unit", None)
    return unit if isinstance(unit, u.UnitBase) and unit.bases else None


def _is_mass(node: Node) -> bool:
    unit = _unit_of_variable(node)
    return node.base.text in ("kg", *catalogue.BODIES) or bool(unit and unit.is_equivalent(u.kg))


def _attracts(done: Sequence[Factor], rest: Sequence[Factor]) -> bool:
    """Whether `G` has a mass in its product, and starts no unit such as `G cm^3/kg`."""
    if any(is_plain_unit(each.node) and not _is_mass(each.node) for each in _run(rest)[:1]):
        return False
    return any(_is_mass(each.node) for each in (*done, *rest))


def _is_of(node: Node, *units: Any) -> bool:
    """Whether it is one unit, with no exponent, of the kind of any of these."""
    return node.kind == "unit" and any(node.value.is_equivalent(each, None) for each in units)


def place_of(done: Sequence[Factor], rest: Sequence[Factor]) -> Place | None:
    """Where the first of `rest` stands, after the factors that are `done`."""
    factor, before = rest[0], done[-1].node if done else None
    meanings = meanings_of(factor.node)
    if factor.node.base.kind == "group":
        return _of_brackets(before, factor)
    if meanings.unit is None or not meanings.is_value:
        return None
    if factor.node.base.text == "G" and _attracts(done, rest):
        return Place.VALUE
    if before and before.is_unit:
        if meanings.variable is not None:
            return _of_variable_after_unit(before, factor)
        return _of_constant_after_unit(done, rest)
    if before and before.is_numeric and not factor.operator:
        return _after_number(done, rest)
    return _in_formula(done, rest)


def _run(rest: Sequence[Factor]) -> list[Factor]:
    """What continues the first factor as `m/s` continues `kg`."""
    return list(takewhile(lambda each: each.is_joined and not each.node.is_numeric, rest[1:]))


def _is_likely_variable(node: Node) -> bool:
    return meanings_of(node).variable is not None and node.base.text in _SELDOM_UNITS


def _of_brackets(before: Node | None, factor: Factor) -> Place | None:
    """As in `J/(g K)` and `100 (km/h)`."""
    inner = factor.node.base.children[0]
    if not before or not (before.is_unit or before.is_numeric) or factor.operator not in ("", "/"):
        return None
    names = {each.base.text for each in inner.children}
    if inner.kind != "chain" or len(inner.children) < 2 or not only_units(inner):
        return None
    if names & catalogue.BODIES:
        return None
    if names & _SELDOM_IN_COMPOUNDS:
        return Place.OPEN
    continues_unit = before.is_unit and factor.operator == "/" and is_plain_unit(inner)
    has_variable = any(meanings_of(each).variable is not None for each in inner.children)
    return Place.OPEN if has_variable and not continues_unit else Place.UNIT


def _of_variable_after_unit(before: Node, factor: Factor) -> Place:
    is_likely = _is_likely_variable(factor.node)
    if factor.is_joined:
        repeats = _is_of(before, meanings_of(factor.node).unit)
        return Place.OPEN if is_likely or repeats else Place.UNIT
    is_set_off = factor.spaced and (is_likely or factor.operator != "/")
    return Place.VALUE if is_set_off else Place.OPEN


def _of_constant_after_unit(done: Sequence[Factor], rest: Sequence[Factor]) -> Place:
    factor, before = rest[0], done[-1].node
    name, divides = factor.node.base.text, factor.operator == "/"
    if name == "g":
        # Nobody means kilogram grams by `70 kg g`.
        units = takewhile(lambda each: each.node.is_unit, reversed(done))
        repeats = factor.node.exponent == 1 and any(_is_of(each.node, u.kg) for each in units)
        if not divides and (repeats or (factor.operator and factor.spaced)):
            return Place.VALUE
        return Place.UNIT if divides or factor.is_joined else Place.OPEN
    if name == "h":
        if before.base.text.endswith(("eV", "Hz")):
            return Place.OPEN
        # astropy prints `100 km / h`.
        is_quantum = _is_of(before, u.J, u.s) or has_physical_constant((*done, *rest), "h")
        takes_hours = not is_quantum if divides else _is_of(before, u.W, u.A)
        return Place.UNIT if factor.is_joined or takes_hours else Place.OPEN
    if name == "G":
        return Place.VALUE if divides and before.base.text.endswith("pc") else Place.OPEN
    is_set_off = factor.spaced and factor.operator == "*"
    if name == "kB" and not is_set_off and not before.base.text.endswith(("eV", "K")):
        return Place.OPEN
    return Place.VALUE


def _after_number(done: Sequence[Factor], rest: Sequence[Factor]) -> Place:
    node, run = rest[0].node, _run(rest)
    name, is_variable = node.base.text, meanings_of(node).variable is not None
    informal = name in _INFORMAL and not is_variable
    following = run[0].node if run and not run[0].operator else None
    if following and not is_variable and (unit := _unit_of_variable(following)):
        fits = name not in _GOES_WITH or unit.is_equivalent(_GOES_WITH[name], None)
        return Place.VALUE if fits else Place.OPEN
    if following and _is_plain_value(following):
        if not informal:
            return Place.VALUE
        # As in `2 g c^2`.
        return Place.UNIT if meanings_of(following).constant else Place.OPEN
    if any(is_plain_unit(later.node) for later in run):
        return Place.OPEN if _is_likely_variable(node) else Place.UNIT
    if is_variable and following and meanings_of(following).variable is not None:
        # As in `0.5 a t^2`, but `5 N m` may be a torque.
        is_formula = any(map(_is_likely_variable, (node, following)))
        return Place.VALUE if is_formula and (following.exponent or 0) > 0 else Place.OPEN
    if any(meanings_of(each.node).variable is not None for each in (rest[0], *run)):
        return Place.OPEN
    is_alone = all(each.node.is_numeric for each in (*done, *rest[1:]))
    is_seldom_unit = name in ("k", "R") or (name == "h" and node.exponent == 2)
    if is_seldom_unit and not is_alone and not run:
        return Place.VALUE
    if name == "k":
        raise CalculatorError("k alone is no unit here.", FOR_K, node)
    in_formula = any(_is_plain_value(later.node) for later in rest[1:])
    return Place.OPEN if name == "R" or (in_formula and not informal) else Place.UNIT


def _in_formula(done: Sequence[Factor], rest: Sequence[Factor]) -> Place:
    factor, run = rest[0], _run(rest)
    beside = done[-1].node if done and not factor.operator else None
    if meanings_of(factor.node).variable is not None:
        # A unit may follow a bare array, as it follows a number.
        if beside and beside.kind == "variable" and not _has_a_unit(beside):
            return Place.OPEN if getattr(beside.value, "shape", ()) else Place.VALUE
        return Place.VALUE
    has_unit = any(is_plain_unit(later.node) for later in run)
    if has_unit and not any(_is_plain_value(later.node) for later in run):
        return Place.UNIT if factor.node.base.text in _INFORMAL else Place.OPEN
    if len(done) == len(rest) == 1 and done[0].node.is_numeric:
        return Place.UNIT if factor.is_joined else Place.OPEN
    # A number or a bare array may take a unit: `x h`. A quantity has one: `m g`.
    return Place.OPEN if beside and not run and not _has_a_unit(beside) else Place.VALUE


def _has_a_unit(node: Node) -> bool:
    return node.base.kind == "constant" or any(
        each.kind == "unit" or _unit_of_variable(each) for each in node.walk()
    )
