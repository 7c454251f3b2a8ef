"""What a slash divides by.

A space binds tighter than `*` and `/`, so `10 m / 2 s` is a speed. A unit written without spaces
stays whole, so `100 km / 50 km/h` is a time. Where writers differ, `Choices` has both tried.
"""

from collections.abc import Sequence
from functools import reduce

from arrayviz.units.calculator.ambiguity.choices import Choices
from arrayviz.units.calculator.errors import CalculatorError
from arrayviz.units.calculator.names import catalogue
from arrayviz.units.calculator.tree import Factor, Node, binary

_DIVIDES = ("/", "//", "mod")


def grouped(factors: Sequence[Factor], choices: Choices) -> Node:
    # Each group is a list of factors with nothing between them.
    groups = [[factors[0]]]
    i = 1
    while i < len(factors):
        factor, group = factors[i], groups[-1]
        _check_numbers(group[-1], factors[i:])
        _refuse_annotation(group[-1].node, factor)
        below = len(groups) > 1 and group[0].operator in _DIVIDES
        if below and factor.operator == "/" and _is_one_unit(group, factor, choices):
            end = i + 1
            while end < len(factors) and _continues(factors[end], factor):
                end += 1
            groups[-1] = [group[0]._replace(node=grouped([*group, *factors[i:end]], choices))]
            i = end
            continue
        if below and not factor.operator and _ends_divisor(groups, factor, choices):
            groups.append([factor])
        elif not factor.operator or (below and _star_stays_below(groups, factor, choices)):
            group.append(factor)
        else:
            groups.append([factor])
        i += 1
    tree = _product(groups[0])
    for group in groups[1:]:
        tree = binary(group[0].operator, tree, _product(group))
    return tree


def _product(group: Sequence[Factor]) -> Node:
    return reduce(lambda left, right: binary("", left, right), (each.node for each in group))


def _check_numbers(before: Factor, rest: Sequence[Factor]) -> None:
    factor, node, previous = rest[0], rest[0].node, before.node
    unit_follows = len(rest) > 1 and not rest[1].operator
    if node.kind != "number" or (not node.text[:1].isdigit() and not node.text.startswith(".")):
        return
    if _is_bracketed(node):
        return
    if not factor.operator and previous.base.kind == "number" and not _is_bracketed(previous):
        raise CalculatorError(
            "Two numbers follow each other.",
            "Put an operator between them, or write a list: [1, 2] km.",
            previous,
            node,
        )
    if not factor.operator and not unit_follows and (previous.is_unit or previous.kind == "parts"):
        raise CalculatorError(
            "This number follows a unit, and has no unit of its own.",
            "Give it one, or write ^ before an exponent and * before a factor.",
            node,
        )


def _refuse_annotation(before: Node, factor: Factor) -> None:
    """What follows a quantity in pasted text, and is no factor."""
    node = factor.node
    if factor.operator:
        return
    if node.kind == "list" and len(node.children) == 1 and before.is_unit:
        cause = "After a unit, this looks like a footnote."
        raise CalculatorError(cause, "Remove it, or put * before it to multiply.", node)
    is_letter = node.kind == "unit" and node.text in ("N", "S", "W")
    if is_letter and any(each.text in ("°", "′", "″", "'", '"') for each in before.walk()):
        cause = f"After an angle, {node.text} looks like a point of the compass."
        raise CalculatorError(cause, "Write a minus sign for south or west.", node)


def _is_bracketed(number: Node) -> bool:
    return number.kind == "number" and number.end - number.start > len(number.text)


def _continues(factor: Factor, slash: Factor) -> bool:
    same_slash = factor.operator == "/" and factor.spaced == slash.spaced
    return factor.node.is_unit and (factor.is_joined or same_slash)


def _is_one_unit(group: Sequence[Factor], slash: Factor, choices: Choices) -> bool:
    """Whether the second slash of `a / 50 km/h` belongs to the unit below the first."""
    if not slash.node.is_unit or not group[-1].node.is_unit:
        return False
    set_off = (group[0].spaced or group[0].operator != "/") and not slash.spaced
    if group[0].node.is_unit:
        return set_off and choices.either(slash.node, False, True)
    return set_off or slash.node.text == "mol" or choices.either(slash.node, True, False)


def _ends_divisor(groups: Sequence[Sequence[Factor]], factor: Factor, choices: Choices) -> bool:
    """Whether a factor that follows a divisor multiplies the quotient, as in `1/2 m v^2`."""
    above, group = groups[-2], groups[-1]
    slash, node = group[0], factor.node
    if slash.operator != "/":
        return False
    if slash.node.is_unit:
        if node.is_unit and (node.exponent or 0) >= 0:
            # `J/kg K` has K below, but `K km/s pc^2` has pc above.
            is_speed = (above[-1].node.text, slash.node.text, len(group)) == ("km", "s", 1)
            return is_speed and choices.either(node, False, True)
        # `60 mi/h t` and `km/s Mpc⁻¹`, but `x / R_sun c` is a formula.
        is_formula = slash.spaced or slash.node.base.text in catalogue.BODIES
        return (choices.either if is_formula else choices.usually)(node, True, False)
    if len(group) > 1 or slash.node.kind != "number":
        return False
    fraction = above[-1].node.is_numeric
    if fraction and factor.spaced and node.base.value is catalogue.PI and slash.node.value != 3:
        # `4/3 pi r^3` is a volume, but `1/4 pi eps0` may be Coulomb's constant.
        return choices.either(node, True, False)
    is_common_fraction = fraction and not slash.spaced and slash.node.value <= 64
    in_formula = factor.spaced and not node.is_unit
    if is_common_fraction and (in_formula or _takes_fractions(node, slash.node.value)):
        return choices.usually(node, True, False)
    if not factor.spaced:
        return fraction and node.is_numeric and choices.either(node, False, True)
    if node.is_unit:
        reciprocal = slash.spaced and above[-1].node.literal == 1
        return fraction and not reciprocal and choices.either(node, True, False)
    return (fraction or not slash.spaced) and choices.either(node, True, False)


def _takes_fractions(node: Node, denominator: float) -> bool:
    """`1/2 kg` is a mass, whereas `1/2 s` may be a frequency."""
    if node.base.kind != "unit":
        return False
    in_words = node.text in ("second", "minute", "hour", "day", "week", "year")
    is_amount = denominator <= 8 and node.text in ("kg", "L", "l", "mol", "kW", "liter", "litre")
    return in_words or is_amount or catalogue.is_imperial(node.base.value)


def _star_stays_below(groups: Sequence[Sequence[Factor]], factor: Factor, choices: Choices) -> bool:
    """`J/kg*K` is often typed for J/(kg K)."""
    if factor.operator != "*" or factor.spaced or not factor.node.is_unit:
        return False
    if not groups[-1][0].node.is_unit or "." in factor.node.base.text:
        return False
    is_heat = groups[-2][-1].node.text in ("J", "kJ", "W", "cal", "atm")
    if is_heat and factor.node.base.text in ("K", "°C") and groups[-1][0].node.base.text != "K":
        return choices.usually(factor.node, True, False)
    return choices.either(factor.node, False, True)
