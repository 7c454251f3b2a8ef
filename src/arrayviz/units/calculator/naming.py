"""From a syntax tree to one reading of it, in which each name has one meaning.

A name that follows a number or a unit is a unit. A name in a formula is a variable, or else a
constant. Where its place does not tell, `Choices` has both tried.
"""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import Any

import astropy.units as u

from arrayviz.units.calculator import spellings, temperature, vocabulary
from arrayviz.units.calculator.choices import Choices
from arrayviz.units.calculator.compounds import with_compounds
from arrayviz.units.calculator.errors import CalculatorError, UnitClash
from arrayviz.units.calculator.functions import LOGARITHMIC_UNITS
from arrayviz.units.calculator.grouping import grouped
from arrayviz.units.calculator.scope import Meanings
from arrayviz.units.calculator.tree import Factor, Node

# Symbols that are more often a variable than a part of a compound unit.
_SELDOM_UNITS = frozenset("abdtkuBCDFGHPRST")
# Constants under a name that is not astropy's, which give way to the unit more readily.
_INFORMAL = ("g", "kB")
# After another unit these are as likely to be the constant: `1 keV/kB`, `8 kpc/G`.
_SELDOM_IN_COMPOUNDS = frozenset({"G", "R", "kB"})
_FOR_K = "Write K for kelvin, e3 for a thousand, k_B or kayser."


class Place(Enum):
    UNIT = auto()
    VALUE = auto()
    OPEN = auto()


def read(node: Node, choices: Choices, place: Place | None = None) -> Node:
    """`place`, if given, holds for all the names in the node."""
    if node.kind == "name":
        return _leaf(node, place or Place.VALUE, choices)
    if node.kind == "chain":
        return _chain(node.value, choices, place)
    if node.kind == "group":
        return replace(read(node.children[0], choices, place), start=node.start, end=node.end)
    if node.kind == "list" and len(node.children) == 1 and _only_units(node.children[0]):
        return read(replace(node, kind="group"), choices, Place.UNIT)
    if not node.children:
        return node
    places = [place] * len(node.children)
    if node.kind == "conversion":
        places[1] = Place.UNIT
    elif node.kind == "power":
        places[1] = None
    elif node.kind == "call" and node.text in LOGARITHMIC_UNITS:
        places[0] = Place.UNIT
    pairs = zip(node.children, places, strict=True)
    return replace(node, children=tuple(read(child, choices, at) for child, at in pairs))


def _leaf(name: Node, place: Place, choices: Choices) -> Node:
    meanings: Meanings = name.value
    contested = meanings.is_value and meanings.unit is not None

    def leaf(kind: str, value: Any, contested: bool = contested) -> Node:
        return Node(kind, name.text, name.start, name.end, (), value, contested)

    if name.text in spellings.EITHER:
        both = map(vocabulary.unit_named, spellings.EITHER[name.text])
        return choices.either(name, *(leaf("unit", unit, True) for unit in both))
    if meanings.variable is not None:
        value = leaf("variable", meanings.variable)
    else:
        value = leaf("constant", meanings.constant)
    if meanings.unit is None or (place is Place.VALUE and meanings.variable is not None):
        return value
    units = [leaf("unit", meanings.unit)]
    if name.text in spellings.SECOND_MEANINGS:
        second = vocabulary.unit_named(spellings.SECOND_MEANINGS[name.text])
        units.append(leaf("unit", second, True))
    if not contested:
        return choices.usually(name, *units)
    if place is Place.OPEN:
        return choices.either(name, units[0], value)
    return choices.usually(name, *([*units, value] if place is Place.UNIT else [value, units[0]]))


def _meanings(node: Node) -> Meanings:
    return node.base.value if node.base.kind == "name" else Meanings()  # type: ignore[no-any-return]


def _only_units(node: Node) -> bool:
    """Whether everything in it could be a unit."""
    node = node.base
    if node.kind in ("group", "chain"):
        return all(map(_only_units, node.children))
    return _meanings(node).unit is not None


def _is_plain_unit(node: Node) -> bool:
    """Whether it is a unit, and nothing that a formula would have."""
    if node.base.kind in ("group", "chain"):
        return _only_units(node) and any(map(_is_plain_unit, node.base.children))
    meanings = _meanings(node)
    is_body = node.base.text in vocabulary.BODIES
    return meanings.unit is not None and not meanings.is_value and not is_body


def _is_plain_value(node: Node) -> bool:
    return node.base.text in vocabulary.BODIES or not (_only_units(node) or node.is_numeric)


def _chain(factors: Sequence[Factor], choices: Choices, place: Place | None) -> Node:
    factors = with_compounds([_dotted(factors, i) for i in range(len(factors))], choices)
    done: list[Factor] = []
    for i, factor in enumerate(factors):
        node, meanings = factor.node, _meanings(factor.node)
        if node.base.text == "h" and _is_hubble(factors, i):
            node = _hubble(node)
        elif node.base.text == "e" and meanings.constant:
            node = _e(node, factors, choices)
        elif _is_metre_second(node, choices):
            metre = Node("unit", "m", node.start, node.start + 1, (), u.m)
            done.append(factor._replace(node=metre))
            factor = Factor("", True, node)
            node = _with_base(node, replace(metre, text="s", value=u.s))
        at = place or _place(done, factors[i:])
        done.append(factor._replace(node=read(node, choices, at)))
        if place is not Place.UNIT:
            _refuse_missing_variable(done, factors[i + 1 :], factors)
    return grouped(temperature.as_steps_in_compounds(done), choices)


def _is_metre_second(node: Node, choices: Choices) -> bool:
    """`ms⁻¹` is typed for "m s⁻¹" at least as often as for "per millisecond"."""
    if node.base.text != "ms" or (node.exponent or 0) >= 0 or _meanings(node).is_value:
        return False
    return (choices.either if node.exponent == -1 else choices.usually)(node, True, False)


def _dotted(factors: Sequence[Factor], i: int) -> Factor:
    """Between units a dot binds as a space does: `J/kg·K`."""
    factor = factors[i]
    if factor.operator != "·":
        return factor
    pair = (factors[i - 1].node, factor.node)
    joins = all(map(_only_units, pair)) and any(map(_is_plain_unit, pair))
    return factor._replace(operator="" if joins else "*")


def _with_base(node: Node, base: Node) -> Node:
    if node is node.base:
        return base
    return replace(node, children=(_with_base(node.children[0], base), *node.children[1:]))


def _place(done: Sequence[Factor], rest: Sequence[Factor]) -> Place | None:
    """Where the first of `rest` stands, after the factors that are `done`."""
    factor, before = rest[0], done[-1].node if done else None
    name, meanings = factor.node.base.text, _meanings(factor.node)
    after_unit = before is not None and before.is_unit
    after_number = before is not None and before.is_numeric
    if factor.node.base.kind == "group":
        inner = factor.node.base.children[0]
        if not _only_units(inner) or len(inner.children) < 2 or inner.kind != "chain":
            return None
        names = {each.base.text for each in inner.children}
        if names & vocabulary.BODIES:
            return None
        if (after_unit or after_number) and factor.operator == "/":
            if names & _SELDOM_IN_COMPOUNDS:
                return Place.OPEN
            named = any(_meanings(each).variable is not None for each in inner.children)
            return Place.UNIT if (after_unit and _is_plain_unit(inner)) or not named else Place.OPEN
        return Place.OPEN if (after_unit or after_number) and not factor.operator else None
    if meanings.unit is None or not meanings.is_value:
        return None
    run = []
    for later in rest[1:]:
        if not later.is_joined or later.node.is_numeric:
            break
        run.append(later)
    is_variable = meanings.variable is not None
    informal = name in _INFORMAL and not is_variable
    joined = Place.OPEN if is_variable and name in _SELDOM_UNITS else Place.UNIT
    has_unit = any(_is_plain_unit(later.node) for later in run)

    if name == "G" and any(f.node.base.text in vocabulary.BODIES for f in (*done, *rest)):
        return Place.VALUE
    if before and after_unit:
        if name in _SELDOM_IN_COMPOUNDS or (name == "h" and before.base.text.endswith("eV")):
            return Place.OPEN
        if factor.is_joined:
            return joined
        if factor.operator == "/":
            return Place.UNIT if informal else Place.OPEN
        return Place.VALUE if factor.spaced and (is_variable or informal) else Place.OPEN
    if after_number and not factor.operator:
        if run and not run[0].operator and _is_plain_value(run[0].node):
            return Place.VALUE
        if has_unit:
            return joined
        if name == "k" and not is_variable:
            raise CalculatorError("k alone is no unit here.", _FOR_K, factor.node)
        if name == "R" or any(_meanings(f.node).variable is not None for f in (factor, *run)):
            return Place.OPEN
        in_formula = any(_is_plain_value(later.node) for later in rest[1:])
        return Place.OPEN if in_formula and not informal else Place.UNIT
    if is_variable:
        return Place.VALUE
    if has_unit and not any(_is_plain_value(later.node) for later in run):
        return Place.UNIT if informal else Place.OPEN
    if after_number and len(done) == len(rest) == 1:
        return Place.UNIT if factor.is_joined else Place.OPEN
    ends_run = before is not None and not factor.operator and not run
    return Place.OPEN if ends_run and before and before.base.kind != "constant" else Place.VALUE


def _is_hubble(factors: Sequence[Factor], i: int) -> bool:
    """Whether this is the `h` of `Mpc/h` or `h⁻¹ M_sun`."""
    if factors[i].operator != "/" and (factors[i].node.exponent or 0) >= 0:
        return False
    near = (_meanings(factor.node).unit for factor in factors[max(i - 1, 0) : i + 2])
    return any(unit is cosmic for unit in near for cosmic in (u.kpc, u.Mpc, u.Gpc, u.solMass))


def _hubble(node: Node) -> Node:
    variable = _meanings(node).variable
    if variable is None:
        raise CalculatorError(
            "Beside this unit, h is usually the Hubble parameter, which has no value yet.",
            "Define it, as in h = 0.7, or write hour.",
            node.base,
        )
    return _with_base(node, replace(node.base, kind="variable", value=variable, contested=True))


def _e(node: Node, factors: Sequence[Factor], choices: Choices) -> Node:
    """`e` is the elementary charge, and Euler's number under an exponent."""
    charge, euler = (
        _with_base(node, replace(node.base, kind="constant", value=value, contested=True))
        for value in (_meanings(node).constant, vocabulary.EULER)
    )
    if node.kind != "power":
        return choices.usually(node.base, charge, euler)
    if node.exponent not in (2, 4):
        return choices.usually(node.base, euler, charge)
    names = (each for factor in factors for each in factor.node.walk() if each.kind == "name")
    physical = any(each.value.constant and each.text not in ("e", "pi", "π") for each in names)
    return (choices.usually if physical else choices.either)(node.base, charge, euler)


def _refuse_missing_variable(
    done: Sequence[Factor], rest: Sequence[Factor], factors: Sequence[Factor]
) -> None:
    """With no variable `T`, `k_B T` is a slip, and not a number of teslas."""
    factor, leaf = done[-1], done[-1].node.base
    if leaf.kind != "unit":
        return
    if leaf.text == "k":
        raise UnitClash("k alone is no unit here.", _FOR_K, leaf)
    suspect = vocabulary.is_rare(leaf.text) or (len(leaf.text) == 1 and leaf.text.isalpha())
    if not suspect or leaf.contested or factor.operator == "/":
        return
    before = done[-2].node if len(done) > 1 else None
    if before and before.base.kind != "constant":
        return
    if before and before.base.value is vocabulary.PI and not vocabulary.is_rare(leaf.text):
        return
    constants = (_meanings(each.node).constant for each in factors)
    if any(constant and constant is not vocabulary.PI for constant in constants) and not (
        rest and rest[0].is_joined and _only_units(rest[0].node)
    ):
        unit = vocabulary.long_name(leaf.value)
        raise UnitClash(
            f"There is no variable {leaf.text}, and the unit {unit} has no number here.",
            f"Define {leaf.text} first, or write (1 {leaf.text}) for the unit.",
            leaf,
        )
