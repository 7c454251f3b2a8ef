"""Text that has a reading, but hardly the one that was meant."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

from arrayviz.units.calculator.ambiguity.placement import meanings_of, only_units
from arrayviz.units.calculator.constants import PI, constant_named, is_body
from arrayviz.units.calculator.errors import CalculatorError
from arrayviz.units.calculator.names.scope import is_bare
from arrayviz.units.calculator.tree import Factor, Node
from arrayviz.units.calculator.values import host_number
from arrayviz.units.vocabulary.names import is_rare, long_name


def refuse_missing_variable(
    done: Sequence[Factor], rest: Sequence[Factor], factors: Sequence[Factor]
) -> None:
    """With no variable `T`, `k_B T` is a slip, and not a number of teslas."""
    factor, leaf = done[-1], done[-1].node.base
    if leaf.kind != "unit" or leaf.contested or factor.operator == "/":
        return
    if not is_rare(leaf.text) and not re.fullmatch("[a-zA-Z]", leaf.text):
        return
    before = done[-2].node.base if len(done) > 1 else None
    if before and (before.kind != "constant" or not (before.value.reference or is_rare(leaf.text))):
        return
    constants = (meanings_of(each.node).constant for each in factors)
    starts_unit = rest and rest[0].is_joined and only_units(rest[0].node)
    if any(constant and constant is not PI for constant in constants) and not starts_unit:
        raise CalculatorError(
            f"There is no variable {leaf.text}, and the unit {long_name(leaf.value)} has no number"
            " here.",
            f"Define {leaf.text} first, or write (1 {leaf.text}) for the unit.",
            leaf,
        )


def refuse_stray_factors(factors: Sequence[Factor]) -> None:
    """What follows a quantity with no operator between, and is no factor of it."""
    for i, (before, factor) in enumerate(pairwise(factors), 1):
        if not factor.operator:
            unit_follows = i + 1 < len(factors) and not factors[i + 1].operator
            _refuse_number(before.node, factor.node, unit_follows)
            _refuse_annotation(before.node, factor.node)
    names = [factor.node.text for factor in factors[1:]]
    if names in (["k"], ["j"]) and factors[0].node.is_numeric and not factors[1].operator:
        if names == ["k"]:
            advice = "Write K for kelvin, e3 for a thousand, k_B or kayser."
            raise CalculatorError("k alone is no unit here.", advice, factors[1].node)
        if factors[1].spaced:
            advice = "Write J for joules, or leave out the space for an imaginary number."
            raise CalculatorError("j alone is no unit.", advice, factors[1].node)


def _is_typed_number(node: Node) -> bool:
    """Not one in brackets, which is plainly a factor."""
    is_digits = node.kind == "number" and node.text[:1] in tuple("0123456789.")
    return is_digits and node.end - node.start <= len(node.text)


def _refuse_number(previous: Node, node: Node, unit_follows: bool) -> None:
    if not _is_typed_number(node):
        return
    if previous.base.kind == "number" and previous.base.end - previous.base.start <= len(
        previous.base.text
    ):
        raise CalculatorError(
            "Two numbers follow each other.",
            "Put an operator between them, or write a list: [1, 2] km.",
            previous,
            node,
        )
    if not unit_follows and (previous.is_unit or previous.kind == "parts"):
        raise CalculatorError(
            "This number follows a unit, and has no unit of its own.",
            "Give it one, or write ^ before an exponent and * before a factor.",
            node,
        )


def _refuse_annotation(before: Node, node: Node) -> None:
    if node.kind == "list" and len(node.children) == 1 and before.is_unit:
        cause = "After a unit, this looks like a footnote."
        raise CalculatorError(cause, "Remove it, or put * before it to multiply.", node)
    is_letter = node.kind == "unit" and node.text in ("N", "S", "W")
    if is_letter and any(each.text in ("°", "′", "″", "'", '"') for each in before.walk()):
        cause = f"After an angle, {node.text} looks like a point of the compass."
        raise CalculatorError(cause, "Write a minus sign for south or west.", node)


def hidden_constant(tree: Node, *, is_mismatch: bool) -> CalculatorError | None:
    """The error for a bare variable, such as `c = 3e8`, that stands where its constant is meant.

    That is so if the units of the line do not match without help, if it is a factor beside another
    constant, or if it has the constant's number. Brackets or a unit after it exempt it.
    """
    suspects = [
        (node, constant)
        for node in tree.walk()
        if node.kind == "variable" and node.end - node.start == len(node.text)
        if is_bare(node.value) and (constant := constant_named(node.text))
        if not is_bare(constant.value)
    ]
    if not suspects or not _has_units(tree):
        return None
    for node, constant in suspects:
        number = host_number(_nominal(node.value)) or 0
        has_its_number = math.isclose(
            abs(number), abs(host_number(constant.value) or 0), rel_tol=0.01
        )
        # `c m/s` and `R R_sun` give the variable a unit, but `G M_sun` is a formula.
        unit = _unit_after(node, tree)
        if unit and not (has_its_number and is_body(unit.base.value)):
            continue
        if is_mismatch or has_its_number or _is_beside_constant(node, tree):
            return CalculatorError(
                f"{node.text} is your variable, which has no unit and hides a constant.",
                f"Write const.{constant.name} for the constant, or ({node.text}) for the variable.",
                node,
            )
    return None


def _nominal(value: object) -> object:
    return float(value) if type(value) is int else getattr(value, "nominal", value)


def _is_physical(node: Node) -> bool:
    return node.kind == "constant" and bool(node.value.reference)


def _has_units(node: Node) -> bool:
    return any(
        each.kind == "unit"
        or _is_physical(each)
        or (each.kind == "variable" and not is_bare(each.value))
        for each in node.walk()
    )


def _unit_after(variable: Node, tree: Node) -> Node | None:
    """The unit that follows the variable, or a part of the line that has it and no unit."""
    for node in tree.walk():
        if node.is_product and node.text != "/" and node.children[1].is_unit:
            left, unit = node.children
            if variable in left.walk() and not _has_units(left):
                return unit
    return None


def _is_beside_constant(variable: Node, tree: Node) -> bool:
    products = ([factor for factor, _ in node.factors()] for node in tree.walk() if node.is_product)
    return any(variable in factors and any(map(_is_physical, factors)) for factors in products)
