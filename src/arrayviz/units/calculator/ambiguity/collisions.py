"""From a syntax tree to one reading of it, in which each name has one meaning."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import astropy.units as u

from arrayviz.units.calculator.ambiguity.choices import Choices
from arrayviz.units.calculator.ambiguity.parts import with_parts
from arrayviz.units.calculator.ambiguity.placement import (
    FOR_K,
    Place,
    has_physical_constant,
    is_plain_unit,
    meanings_of,
    only_units,
    place_of,
)
from arrayviz.units.calculator.ambiguity.slashes import grouped
from arrayviz.units.calculator.errors import CalculatorError, UnitClash
from arrayviz.units.calculator.evaluation import temperature
from arrayviz.units.calculator.evaluation.functions import LOGARITHMIC_UNITS
from arrayviz.units.calculator.names import catalogue, spellings
from arrayviz.units.calculator.names.scope import Meanings
from arrayviz.units.calculator.tree import Factor, Node
from arrayviz.units.calculator.values import is_point


def read(node: Node, choices: Choices, place: Place | None = None) -> Node:
    """`place`, if given, holds for all the names in the node."""
    if node.kind == "name":
        return _leaf(node, place or Place.VALUE, choices)
    if node.kind == "chain":
        return _chain(node.value, choices, place)
    if node.kind == "group":
        return replace(read(node.children[0], choices, place), start=node.start, end=node.end)
    if node.kind == "list" and len(node.children) == 1 and only_units(node.children[0]):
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
        both = map(catalogue.unit_named, spellings.EITHER[name.text])
        return choices.either(name, *(leaf("unit", unit, True) for unit in both))
    if meanings.variable is not None:
        value = leaf("variable", meanings.variable)
    else:
        value = leaf("constant", meanings.constant)
    if meanings.unit is None or (place is Place.VALUE and meanings.variable is not None):
        return value
    units = [leaf("unit", meanings.unit)]
    if name.text in spellings.SECOND_MEANINGS:
        second = catalogue.unit_named(spellings.SECOND_MEANINGS[name.text])
        units.append(leaf("unit", second, True))
    if not contested:
        return choices.usually(name, *units)
    if place is Place.OPEN:
        return choices.either(name, units[0], value)
    # Planck's constant is beyond doubt, or `h c` would be a light hour.
    is_doubtful = meanings.variable is None and (place is Place.UNIT or name.text != "h")
    pick = choices.probably if is_doubtful else choices.usually
    return pick(name, *units, value) if place is Place.UNIT else pick(name, value, units[0])


def _chain(factors: Sequence[Factor], choices: Choices, place: Place | None) -> Node:
    factors = with_parts([_dotted(factors, i) for i in range(len(factors))], choices)
    done: list[Factor] = []
    for i, factor in enumerate(factors):
        node = factor.node
        if node.base.text == "h" and _is_hubble(factors, i):
            node = _hubble(node)
        elif node.base.text == "e" and meanings_of(node).constant:
            node = _e(node, factors, choices)
        elif _starts_with_metre(done, factor, choices):
            symbols = node.base
            metre = Node("unit", "m", symbols.start, symbols.start + 1, (), u.m)
            done.append(factor._replace(node=metre))
            factor = Factor("", True, node)
            unit = catalogue.unit_named(symbols.text[1])
            node = _with_base(node, replace(symbols, kind="unit", text=unit.name, value=unit))
        at = place or place_of(done, factors[i:])
        done.append(factor._replace(node=read(node, choices, at)))
        if place is not Place.UNIT:
            _refuse_missing_variable(done, factors[i + 1 :], factors)
    return grouped(_as_steps_in_compounds(done), choices)


def _starts_with_metre(done: Sequence[Factor], factor: Factor, choices: Choices) -> bool:
    """Whether the m of `ms⁻¹`, `kg/ms` or `W/mK` is a metre, and not milli."""
    node = factor.node
    if node.base.text == "ms" and (node.exponent or 0) < 0 and not meanings_of(node).is_value:
        return (choices.either if node.exponent == -1 else choices.usually)(node, True, False)
    above = done[-1].node.text if factor.operator == "/" else ""
    if (above, node.text) == ("kg", "ms"):
        return choices.usually(node, False, True)
    return above.endswith("W") and node.text == "mK" and choices.either(node, True, False)


def _dotted(factors: Sequence[Factor], i: int) -> Factor:
    """Between units a dot binds as a space does: `J/kg·K`."""
    factor = factors[i]
    if factor.operator != "·":
        return factor
    pair = (factors[i - 1].node, factor.node)
    joins = all(map(only_units, pair)) and any(map(is_plain_unit, pair))
    return factor._replace(operator="" if joins else "*")


def _with_base(node: Node, base: Node) -> Node:
    if node is node.base:
        return base
    return replace(node, children=(_with_base(node.children[0], base), *node.children[1:]))


def _is_hubble(factors: Sequence[Factor], i: int) -> bool:
    """Whether this is the `h` of `Mpc/h` or `h⁻¹ M_sun`."""
    if factors[i].operator != "/" and (factors[i].node.exponent or 0) >= 0:
        return False
    near = (meanings_of(factor.node).unit for factor in factors[max(i - 1, 0) : i + 2])
    return any(unit is cosmic for unit in near for cosmic in (u.kpc, u.Mpc, u.Gpc, u.solMass))


def _hubble(node: Node) -> Node:
    variable = meanings_of(node).variable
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
        for value in (meanings_of(node).constant, catalogue.EULER)
    )
    if node.kind == "power" and node.exponent not in (2, 4):
        return choices.usually(node.base, euler, charge)
    if has_physical_constant(factors, "e"):
        return choices.usually(node.base, charge, euler)
    return choices.probably(
        node.base, *((euler, charge) if node.kind == "power" else (charge, euler))
    )


def _refuse_missing_variable(
    done: Sequence[Factor], rest: Sequence[Factor], factors: Sequence[Factor]
) -> None:
    """With no variable `T`, `k_B T` is a slip, and not a number of teslas."""
    factor, leaf = done[-1], done[-1].node.base
    if leaf.kind != "unit":
        return
    if leaf.text == "k":
        raise UnitClash("k alone is no unit here.", FOR_K, leaf)
    suspect = catalogue.is_rare(leaf.text) or re.fullmatch("[a-zA-Z]", leaf.text)
    if not suspect or leaf.contested or factor.operator == "/":
        return
    before = done[-2].node if len(done) > 1 else None
    if before and before.base.kind != "constant":
        return
    if before and before.base.value is catalogue.PI and not catalogue.is_rare(leaf.text):
        return
    constants = (meanings_of(each.node).constant for each in factors)
    if any(constant and constant is not catalogue.PI for constant in constants) and not (
        rest and rest[0].is_joined and only_units(rest[0].node)
    ):
        unit = catalogue.long_name(leaf.value)
        raise UnitClash(
            f"There is no variable {leaf.text}, and the unit {unit} has no number here.",
            f"Define {leaf.text} first, or write (1 {leaf.text}) for the unit.",
            leaf,
        )


def _as_steps_in_compounds(factors: list[Factor]) -> list[Factor]:
    """In °C/min or J/(kg °C), a degree is a step."""

    def stepped(node: Node) -> Node:
        if node.kind == "unit":
            return replace(node, value=temperature.step_of(node.value))
        return replace(node, children=tuple(map(stepped, node.children)))

    for i, factor in enumerate(factors):
        node = factor.node
        if node.base.kind != "unit" or not is_point(node.base.value):
            continue
        after_unit = i > 0 and factors[i - 1].node.is_unit
        before_unit = i + 1 < len(factors) and factors[i + 1].node.is_unit
        if after_unit or before_unit or factor.operator == "/" or node.kind == "power":
            factors[i] = factor._replace(node=stepped(node))
    return factors
