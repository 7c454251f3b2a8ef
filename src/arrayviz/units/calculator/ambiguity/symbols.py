"""Symbols with two meanings of the same sort: two constants, or two units."""

import math
from collections.abc import Sequence
from dataclasses import replace

import astropy.units as u

from arrayviz.units.calculator.ambiguity.choices import Choices, Doubt
from arrayviz.units.calculator.ambiguity.placement import meanings_of
from arrayviz.units.calculator.constants import EULER, constant_named
from arrayviz.units.calculator.errors import CalculatorError
from arrayviz.units.calculator.tree import Factor, Node
from arrayviz.units.vocabulary import conventions, unit_named

_COSMIC = (u.kpc, u.Mpc, u.Gpc, u.solMass)
# No catalogue has a logarithm as large as this.
_LARGEST_LOGARITHM = 100


def by_neighbours(
    done: Sequence[Factor], factors: Sequence[Factor], i: int, choices: Choices
) -> list[Factor]:
    """The factor at `i`, with the meaning that its neighbours give to `h`, `e`, `k` or `ms`."""
    factor = factors[i]
    node, meanings = factor.node, meanings_of(factor.node)
    name = node.base.text
    if name == "h" and _is_hubble(factors, i):
        return [factor._replace(node=_hubble(node))]
    if name == "e" and meanings.constant:
        return [factor._replace(node=_e(node, factors, choices))]
    if name == "k" and meanings.constant:
        both = (_meaning(node, "constant", constant_named(each)) for each in ("k_B", "k_e"))
        return [factor._replace(node=choices.pick(node.base, Doubt.EITHER, *both))]
    if name in ("ms", "mK") and not meanings.is_value and _has_metre(done, factor, choices):
        metre = Node("unit", "m", node.start, node.start + 1, (), u.m)
        rest = _with_base(node, replace(node.base, kind="unit", value=unit_named(name[1])))
        return [factor._replace(node=metre), Factor("", True, rest)]
    return [factor]


def _with_base(node: Node, base: Node) -> Node:
    if node is node.base:
        return base
    return replace(node, children=(_with_base(node.children[0], base), *node.children[1:]))


def _meaning(node: Node, kind: str, value: object) -> Node:
    return _with_base(node, replace(node.base, kind=kind, value=value, contested=True))


def _has_metre(done: Sequence[Factor], factor: Factor, choices: Choices) -> bool:
    """Whether the m of `ms⁻¹`, `kg/ms` or `W/mK` is a metre, and not milli."""
    node = factor.node
    is_per = factor.operator == "/" and bool(done) and done[-1].node.text.endswith(("W", "kg"))
    if node.base.text == "ms" and (node.exponent or 0) < 0:
        return choices.pick(node, Doubt.EITHER, True, False)
    return is_per and choices.pick(node, Doubt.EITHER, True, False)


def _is_hubble(factors: Sequence[Factor], i: int) -> bool:
    """Whether this is the `h` of `Mpc/h` or `h⁻¹ M_sun`."""
    if factors[i].operator != "/" and (factors[i].node.exponent or 0) >= 0:
        return False
    near = (meanings_of(factor.node).unit for factor in factors[max(i - 1, 0) : i + 2])
    return any(unit is cosmic for unit in near for cosmic in _COSMIC)


def _hubble(node: Node) -> Node:
    variable = meanings_of(node).variable
    if variable is None:
        raise CalculatorError(
            "Beside this unit, h is usually the Hubble parameter, which has no value yet.",
            "Define it, as in h = 0.7, or write hour.",
            node.base,
        )
    return _meaning(node, "variable", variable)


def _e(node: Node, factors: Sequence[Factor], choices: Choices) -> Node:
    """`e` is the elementary charge, and Euler's number under an exponent."""
    charge, euler = (_meaning(node, "constant", x) for x in (meanings_of(node).constant, EULER))
    if node.kind == "power" and node.exponent not in (2, 4):
        return choices.pick(node.base, Doubt.SURELY, euler, charge)
    names = (each for factor in factors for each in factor.node.walk() if each.kind == "name")
    if any(x.text != "e" and x.value.constant and x.value.constant.reference for x in names):
        return choices.pick(node.base, Doubt.SURELY, charge, euler)
    options = (euler, charge) if node.kind == "power" else (charge, euler)
    return choices.pick(node.base, Doubt.PROBABLY, *options)


def in_square_brackets(unit: Node, done: Sequence[Factor], choices: Choices) -> Node:
    """`[cm/s2]` is a logarithm in a catalogue, and `[m/s]` just a unit in most other tables."""
    number = done[-1].node.literal if done else 0
    if number is not None and abs(number) >= _LARGEST_LOGARITHM:
        return unit
    logarithm = Node("call", "dex", unit.start, unit.end, (unit,))
    parts = [abs(each.literal or 0) or each.text for each in unit.walk() if not each.children]
    if parts in (["cm", "s", 2], ["Sun"]):
        # Only ever given as logarithms: the gravity and the metallicity of a star.
        return logarithm
    return choices.pick(unit, Doubt.EITHER, logarithm, unit)


def with_angstrom(factors: list[Factor]) -> list[Factor]:
    """In a unit such as `erg/s/cm2/A`, the `A` is an ångström."""
    if not any(factor.node.base.text == "A" for factor in factors):
        return factors
    powers = {
        i: (factor.node.exponent or 0) * (-1 if factor.operator == "/" else 1)
        for i, factor in enumerate(factors)
        if factor.node.base.kind == "unit" and isinstance(factor.node.base.value, u.UnitBase)
    }
    for i, power in powers.items():
        node = factors[i].node
        if node.base.text == "A" and power == -1 and i - 1 in powers:
            others = (factors[j].node.base.value ** p for j, p in powers.items() if j != i)
            if conventions.is_spectral(math.prod(others, start=u.one)):
                factors[i] = factors[i]._replace(node=_meaning(node, "unit", u.AA))
    return factors
