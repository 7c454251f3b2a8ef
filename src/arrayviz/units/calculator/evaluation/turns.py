"""π beside a number of turns, as in `2 pi * 3000 rpm` and `pi * 0.6 m * 800 rpm`.

A turn is already 2π rad, but whoever writes the π takes turns for a plain count. So the π stands
for the turn, which must not be counted again.
"""

from collections.abc import Callable
from typing import Any

import astropy.units as u

from arrayviz.units.calculator.constants import PI
from arrayviz.units.calculator.errors import CalculatorError
from arrayviz.units.calculator.tree import Node
from arrayviz.units.calculator.values import by_spelling, dimensions, is_logarithmic, powers_of


@by_spelling
def turns_in(unit: Any) -> float:
    """The power of the turn in a unit, also inside rpm."""
    if is_logarithmic(unit):
        return 0
    return sum(
        power
        for base, power in powers_of(unit).items()
        if any(each is u.cycle for each in (base, *getattr(base, "represents", base).bases))
    )


def counted_once(node: Node, value: Any, unit_of: Callable[[Node], Any]) -> Any:
    """The `value` of a whole product, which has turns in it. `unit_of` gives a factor's unit."""
    factors = list(node.factors())
    turns = turns_in(value.unit)
    pis = sum(power for factor, power in factors if factor.value is PI)
    if not pis:
        return value
    lengths = sum(
        power * own[u.m]
        for factor, power in factors
        if set(own := dimensions(unit_of(factor))) == {u.m}
    )
    if abs(pis) != abs(turns) or abs(lengths) > 1:
        raise CalculatorError(
            "Here pi could belong to an area, or stand for the turn that rpm or rev has already.",
            "Convert the turns first: (3000 rpm to rad/s) for an angle, or to Hz for a count.",
            node,
        )
    if pis != turns:
        # omega / (2 pi) takes the turns for an angle, and gives a count.
        factor = u.rad**-1
    else:
        # 2 pi n is an angle, and pi d n a speed.
        is_angle = set(dimensions(value.unit)) <= {u.rad, u.s}
        factor = u.rad / u.cycle if is_angle else u.cycle**-1
    plain = value * factor**turns
    return plain.to(_without_turns(plain.unit))


def _without_turns(unit: Any) -> Any:
    bases = [
        getattr(base, "represents", base) if base is not u.cycle and turns_in(base) else base
        for base in unit.bases
    ]
    spelled_out = u.CompositeUnit(1, bases, unit.powers)
    bases = [u.rad if base is u.cycle else base for base in spelled_out.bases]
    return u.CompositeUnit(1, bases, spelled_out.powers)
