"""What a slash divides by.

1. A space binds tighter than `*` and `/`: `10 m / 2 s` is a speed, and `J/kg K` has K below.
2. A unit written without spaces stays whole: `100 km / 50 km/h` is a time.
3. A number stays whole with its power of ten: `3*10^8 m/s / 5*10^14 Hz` is a length.
4. A simple fraction is one number: `1/2 m v^2`.

Where writers differ, `Choices` has both tried.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from arrayviz.units.calculator.ambiguity.choices import Choices, Doubt
from arrayviz.units.calculator.ambiguity.placement import is_plain_unit, only_units
from arrayviz.units.calculator.constants import PI, is_body
from arrayviz.units.calculator.tree import Factor, Node, binary
from arrayviz.units.vocabulary import conventions
from arrayviz.units.vocabulary.names import is_imperial

_DIVIDES = ("/", "//", "mod")
_LARGEST_SIMPLE_DENOMINATOR = 64
_PERIODS = ("second", "minute", "hour", "day", "week", "year")


def with_dots(factors: Sequence[Factor]) -> list[Factor]:
    """Between units a dot binds as a space does, `J/kg·K`. Elsewhere it is a `*`."""

    def operator(i: int) -> str:
        pair = (factors[i - 1].node, factors[i].node)
        if not (all(map(only_units, pair)) and any(map(is_plain_unit, pair))):
            return "*"
        # CDS runs from left to right, as in Jy/beam.km/s.
        is_between_slashes = factors[i - 1].operator == "/" and _text(factors[i:]).count("/")
        return "above" if is_between_slashes else ""

    return [
        f._replace(operator=operator(i)) if f.operator == "·" else f for i, f in enumerate(factors)
    ]


def with_reciprocals(node: Node) -> Node:
    """For a sum that is turned over, as in `1/(1/4 ohm + 1/6 ohm)`: each unit is below its line."""
    factors = node.value if node.kind == "chain" else []
    is_fraction = len(factors) > 2 and factors[0].node.literal == 1 and factors[1].operator == "/"
    if is_fraction and is_plain_unit(factors[2].node):
        # As if it were `1 / 4 ohm`.
        return replace(node, value=[factors[0], factors[1]._replace(spaced=True), *factors[2:]])
    if node.kind == "group" or (node.kind == "binary" and node.text in "+-"):
        is_sum = node.kind == "binary" or node.children[0].kind == "binary"
        return (
            replace(node, children=tuple(map(with_reciprocals, node.children))) if is_sum else node
        )
    return node


def _text(factors: Sequence[Factor]) -> str:
    """The first factor, with what a slash joins to it."""
    joined = [each for each in factors[1:2] if each.operator == "/" and not each.spaced]
    return "/".join(each.node.text for each in (factors[0], *joined))


def grouped(factors: Sequence[Factor], choices: Choices) -> Node:
    # Each group is a list of factors with nothing between them.
    groups = [[factors[0]]]
    i = 1
    while i < len(factors):
        factor, group = factors[i], groups[-1]
        below = len(groups) > 1 and group[0].operator in _DIVIDES
        if below and factor.operator == "/" and _is_one_unit(group, factor, choices):
            end = i + 1
            while end < len(factors) and _continues(factors[end], factor):
                end += 1
            groups[-1] = [group[0]._replace(node=grouped([*group, *factors[i:end]], choices))]
            i = end
            continue
        if _stays_below(groups, factors[i:], choices) if below else not factor.operator:
            group.append(factor)
        else:
            groups.append([factor])
        i += 1
    tree = _product(groups[0])
    for group in groups[1:]:
        tree = binary(group[0].operator.replace("above", ""), tree, _product(group))
    return tree


def _product(group: Sequence[Factor]) -> Node:
    return reduce(lambda left, right: binary("", left, right), (each.node for each in group))


def _continues(factor: Factor, slash: Factor) -> bool:
    same_slash = factor.operator == "/" and factor.spaced == slash.spaced
    return factor.node.is_unit and (factor.is_joined or same_slash)


def _is_one_unit(group: Sequence[Factor], slash: Factor, choices: Choices) -> bool:
    """Whether the second slash of `a / 50 km/h` belongs to the unit below the first."""
    if not slash.node.is_unit or not group[-1].node.is_unit:
        return False
    set_off = (group[0].spaced or group[0].operator != "/") and not slash.spaced
    if group[0].node.is_unit:
        return set_off and choices.pick(slash.node, Doubt.EITHER, False, True)
    return (
        set_off or slash.node.text == "mol" or choices.pick(slash.node, Doubt.EITHER, True, False)
    )


def _stays_below(
    groups: Sequence[Sequence[Factor]], rest: Sequence[Factor], choices: Choices
) -> bool:
    """Whether the first of `rest` is part of the divisor, which is the last group."""
    above, group, factor = groups[-2][-1].node, groups[-1], rest[0]
    slash = group[0]
    if factor.operator not in ("", "*"):
        return False
    if slash.operator != "/":
        return not factor.operator
    if slash.node.is_unit:
        verdict = _after_unit(above, group, rest)
    elif len(group) == 1 and _is_plain_quotient(above, slash.node, factor):
        verdict = True, Doubt.EITHER
    elif len(group) > 1 or slash.node.kind != "number":
        return not factor.operator
    elif factor.operator:
        verdict = _power_of_ten(above, slash, factor)
    else:
        verdict = _after_number(above, slash, factor)
    is_below, doubt = verdict
    return is_below if doubt is None else choices.pick(factor.node, doubt, is_below, not is_below)


# Whether a factor is below the line, and the doubt in that, if there is any.
_Verdict = tuple[bool, Doubt | None]


def _after_unit(above: Node, group: Sequence[Factor], rest: Sequence[Factor]) -> _Verdict:
    slash, factor = group[0], rest[0]
    node = factor.node
    if conventions.multiplies_quotient(" ", _text(rest)):
        return False, None
    if factor.operator:
        # `J/kg*K` is often typed for J/(kg K).
        if factor.spaced or not node.is_unit or "." in node.base.text:
            return False, None
        is_heat = node.base.text in ("K", "°C") and slash.node.base.text != "K"
        return (True, Doubt.SURELY) if is_heat and above.is_unit else (False, Doubt.EITHER)
    if node.is_unit and (node.exponent or 0) >= 0:
        # `J/kg K` has K below, but `K km/s pc^2` has pc above.
        is_speed = (above.text, slash.node.text, len(group)) == ("km", "s", 1)
        return True, Doubt.EITHER if is_speed else None
    # `60 mi/h t` and `km/s Mpc⁻¹`, but `x / R_sun c` is a formula.
    return False, Doubt.EITHER if slash.spaced or is_body(slash.node.base.value) else Doubt.SURELY


def _is_plain_quotient(above: Node, divisor: Node, factor: Factor) -> bool:
    """As in `1/(1/100 + 1/220) ohm`, where the unit may be that of the whole."""
    is_numeric = above.is_numeric and divisor.is_numeric and divisor.kind != "number"
    return is_numeric and not factor.operator and factor.node.is_unit


def _power_of_ten(above: Node, slash: Factor, star: Factor) -> _Verdict:
    node = star.node
    if node.kind != "power" or node.children[0].literal != 10:
        return False, None
    if star.spaced != slash.spaced:
        return slash.spaced, None
    # Python reads `1/2*10^3` as 500. Below a quantity, the power is part of the number.
    return (True, None) if above.is_unit else (False, Doubt.EITHER)


def _after_number(above: Node, slash: Factor, factor: Factor) -> _Verdict:
    node, denominator = factor.node, slash.node.value
    if not above.is_numeric:
        # `x / 2 s` has the unit below, but `m/2 v^2` may be half of something.
        return True, None if node.is_unit or slash.spaced or not factor.spaced else Doubt.EITHER
    if not factor.spaced:
        return True, Doubt.EITHER if node.is_numeric else None
    if node.base.value is PI and denominator != 3:
        # `4/3 pi r^3` is a volume, but `1/4 pi eps0` may be Coulomb's constant.
        return False, Doubt.EITHER
    is_simple = not slash.spaced and denominator <= _LARGEST_SIMPLE_DENOMINATOR
    if not node.is_unit:
        return False, Doubt.SURELY if is_simple else Doubt.EITHER
    if is_simple:
        # `1/2 kg` is a mass, since nothing is measured in 1/kg. `1/60 s` may be a frequency.
        takes_fractions = node.text in _PERIODS or is_imperial(node.base.value)
        return False, Doubt.SURELY if takes_fractions else Doubt.EITHER
    # `3 / 4 kg` may be a fraction too, unlike `1 / 20 ms` and `0.693 / 5730 yr`.
    top = above.literal or 0.5
    is_fraction = not top % 1 and not denominator % 1 and not (slash.spaced and top == 1)
    return True, Doubt.RATHER if is_fraction or not slash.spaced else None
