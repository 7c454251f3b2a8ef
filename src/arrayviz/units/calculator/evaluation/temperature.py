"""Degrees Celsius and Fahrenheit, whose zero is not nothing.

°C and °F are points on a scale, and Δ°C and Δ°F steps along it. A step converts by a factor.
"""

from collections.abc import Callable
from typing import Any

import astropy.units as u

from arrayviz.units import vocabulary
from arrayviz.units.calculator.errors import UnitClash
from arrayviz.units.calculator.tree import Node
from arrayviz.units.calculator.values import as_quantity, is_logarithmic, is_plain, unit_of
from arrayviz.units.quantity import Quantity
from arrayviz.units.vocabulary import has_step, is_point, step_of

_OFFSETS = u.temperature()


def is_temperature(unit: Any) -> bool:
    return is_point(unit) or (not is_logarithmic(unit) and unit.is_equivalent(u.K, None))


def relabelled(quantity: Any, unit: Any) -> Quantity:
    return Quantity(quantity.value, unit)


def as_step(value: Any) -> Any:
    unit = unit_of(value)
    return relabelled(as_quantity(value), step_of(unit)) if is_point(unit) else value


def with_steps(quantity: Quantity) -> Quantity:
    """A variable in J/(kg °C) as the calculator would have read that unit."""
    unit = vocabulary.with_steps(quantity.unit)
    return quantity if unit is quantity.unit else relabelled(quantity, unit)


def on_scale(quantity: Quantity, target: Any) -> Quantity:
    """A temperature in another unit, where either of the two may have an offset."""
    return quantity.to(target, _OFFSETS)


def product(node: Node, function: Callable[[Any, Any], Any], *operands: Any) -> Any:
    """A product or quotient with a point in it, if the offset plays no part."""
    position = 0 if is_point(unit_of(operands[0])) else 1
    point, other = unit_of(operands[position]), unit_of(operands[1 - position])
    divides = node.text == "/"
    steps = [as_quantity(as_step(each)) for each in operands]
    if is_plain(other) and not (divides and position):
        # As in (T1 + T2) / 2.
        return relabelled(function(*steps).to(step_of(point)), point)
    is_rate = divides and not position and u.K not in step_of(other).decompose().bases
    is_per_degree = has_step(other) and not is_temperature(other)
    if is_rate or is_per_degree:
        return function(*steps)
    raise refusal(node.children[position], point)


def refusal(node: Node, unit: Any) -> UnitClash:
    symbol = "°C" if unit is u.deg_C else "°F"
    return UnitClash(
        f"Here a temperature in {symbol} could be an absolute one or a difference.",
        f"Convert it, as in (20 {symbol} to K), or write delta_deg{symbol[1]} for a difference.",
        node,
    )
