"""What can follow `to`: a unit, a quantity to count in, a system, or parts such as `ft + in`."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import astropy.units as u

from arrayviz.units.calculator.errors import CalculatorError, UnitClash
from arrayviz.units.calculator.evaluation import conversion, temperature
from arrayviz.units.calculator.formatting import tidying
from arrayviz.units.calculator.formatting.text import described, written
from arrayviz.units.calculator.tree import Node
from arrayviz.units.calculator.values import UNITS, as_quantity, is_logarithmic, number_of
from arrayviz.units.quantity import Quantity
from arrayviz.units.vocabulary import is_point
from arrayviz.units.vocabulary.names import unit_named

SYSTEMS = {"si": tidying.si_unit, "cgs": tidying.cgs_unit, "base": tidying.base_unit}
_NAMED_PARTS = {"dms": (u.deg, u.arcmin, u.arcsec), "hms": (u.h, u.min, u.s)}


def as_unit(value: Any) -> Any:
    if isinstance(value, UNITS):
        return value
    quantity = as_quantity(value)
    size = None if quantity.shape else number_of(quantity)
    has_offset = is_point(quantity.unit) or is_logarithmic(quantity.unit)
    if type(size) is not float or not 0 < size < math.inf or has_offset:
        raise ValueError("To count in a quantity, it must be a single positive amount.")
    return u.CompositeUnit(size, [quantity.unit], [1])


def parts_of(goal: Node, unit: Any) -> tuple[Any, ...]:
    """The units of `ft + in`, `ft in` or `dms`, largest first. Empty for any other target."""
    if goal.kind == "word" and goal.text == "hms" and unit.is_equivalent(u.deg, None):
        return tuple(map(unit_named, ("hourangle", "RA_minute", "RA_second")))
    if goal.kind == "word":
        return _NAMED_PARTS.get(goal.text, ())
    nodes = list(goal.walk())
    if not all(
        node.kind == "unit" or (node.kind == "binary" and node.text in ("+", "and", ""))
        for node in nodes
    ):
        return ()
    units = [node.value for node in nodes if node.kind == "unit"]
    if len(set(units)) < max(2, len(units)) or any(map(is_logarithmic, units)):
        return ()
    if not all(unit.is_equivalent(units[0], None) for unit in units):
        return ()
    return tuple(sorted(units, key=lambda unit: -unit.to(units[0])))


def unit_for(goal: Node, quantity: Quantity, evaluate: Callable[[Node], Any]) -> Any:
    # `m km` is an area where the quantity is one.
    if (parts := parts_of(goal, quantity.unit)) and (
        goal.text or quantity.unit.is_equivalent(parts[0], None)
    ):
        return parts[0]
    if goal.kind == "binary" and goal.text in ("+", "-", "and"):
        raise UnitClash(
            "The unit to convert to cannot be a sum.",
            "Put the conversion in brackets: (x to m) + 2 m.",
            goal,
        )

    def named(node: Node) -> Node:
        """Counting in `c` gives a result in c, and not in 2.998e8 m/s."""
        if node.kind == "constant" and isinstance(node.value.value, Quantity):
            return replace(
                node, kind="unit", value=u.def_unit(node.value.name, as_unit(evaluate(node)))
            )
        return replace(node, children=tuple(map(named, node.children))) if node.children else node

    try:
        return as_unit(evaluate(named(goal)))
    except CalculatorError:
        raise
    except ValueError as error:
        raise CalculatorError(str(error), f"Divide by {written(goal)} instead.", goal) from None


def in_system(quantity: Quantity, goal: Node, used: Callable[[str], None]) -> Quantity:
    if is_point(quantity.unit):
        used("temperature")
        return temperature.on_scale(quantity, u.K)
    quantity = quantity.physical
    unit = SYSTEMS[goal.text](quantity.unit)
    if unit is None:
        raise CalculatorError(
            f"There is no single cgs unit for {described(quantity.unit)}.",
            "Gaussian, electrostatic and electromagnetic units differ in it. Convert to si.",
            goal,
        )
    return conversion.convert(quantity, unit, None, used)
