"""The operators, on whatever a part of a line comes to."""

import cmath
import operator
from collections.abc import Callable
from typing import Any

import astropy.units as u
import numpy as np

from arrayviz.units.calculator.errors import (
    LARGEST_UNIT_POWER,
    CalculatorError,
    UnitClash,
    out_of_range,
)
from arrayviz.units.calculator.evaluation import temperature
from arrayviz.units.calculator.formatting.text import described, labelled
from arrayviz.units.calculator.tree import Node
from arrayviz.units.calculator.uncertainty import numbers_of
from arrayviz.units.calculator.values import (
    UNITS,
    as_quantity,
    counted,
    host_number,
    is_discrete,
    is_logarithmic,
    is_plain,
    number_of,
    unit_of,
)
from arrayviz.units.quantity import Quantity
from arrayviz.units.vocabulary import is_point, step_of

_OPERATORS: dict[str, tuple[Callable[[Any, Any], Any], str]] = {
    **dict.fromkeys(("", "*"), (operator.mul, "multiply")),
    **dict.fromkeys(("+", "and"), (operator.add, "add")),
    "-": (operator.sub, "subtract"),
    "/": (operator.truediv, "divide"),
    "//": (operator.floordiv, "divide"),
    "mod": (operator.mod, "divide"),
    "@": (operator.matmul, "multiply"),
    "<": (operator.lt, "compare"),
    "<=": (operator.le, "compare"),
    ">": (operator.gt, "compare"),
    ">=": (operator.ge, "compare"),
    "==": (operator.eq, "compare"),
    "!=": (operator.ne, "compare"),
}


def combine(node: Node, operands: list[Any], note: Callable[[str], None]) -> Any:
    left, right = operands
    if node.text in ("&", "|"):
        if not (is_discrete(left) and is_discrete(right)):
            cause = f"{node.text} joins comparisons."
            raise CalculatorError(cause, "Write (x > 1) & (x < 2), or abs(x).", node)
        return left & right if node.text == "&" else left | right
    function, verb = _OPERATORS[node.text]
    try:
        if node.text in ("", "*", "/"):
            return _product(node, left, right)
        left, right = map(_operand, operands)
        if verb == "compare":
            return function(*_comparable(node, left, right))
        if verb not in ("add", "subtract"):
            return function(left, right)
        if verb == "add" and is_point(unit_of(left)) and is_point(unit_of(right)):
            note("the second temperature is taken as a difference")
        _refuse_percent_change(node, left, right)
        return function(left, right)
    except (u.UnitsError, u.UnitTypeError):
        raise _clash(verb, node, operands) from None


def absolute_error(node: Node, value: Quantity, error: Quantity) -> Any:
    """What follows ±, as numbers in the unit of the value, with one for each of its elements."""
    unit = getattr(value.unit, "function_unit", step_of(value.unit))
    try:
        if not error.unit.bases and getattr(unit, "bases", None):
            # Not even after 10%, where it would count as 100 percentage points.
            raise u.UnitsError
        if error.unit is u.percent and unit is not u.percent:
            if unit is not value.unit:
                raise u.UnitsError
            errors = np.abs(numbers_of(value)) * numbers_of(error) / 100
        else:
            errors = numbers_of(temperature.as_step(error).to(unit, None))
    except u.UnitsError:
        marks = labelled(zip(node.children, (value, error), strict=True))
        cause = f"The uncertainty of {marks[0].label} cannot be {marks[1].label}."
        raise UnitClash(cause, "Write 5 m ± 1 cm, (5 ± 0.1) m or 5 m ± 2%.", *marks) from None
    if not np.all(errors >= 0):
        raise ValueError("An uncertainty is a number from 0 up")
    return np.broadcast_to(errors, value.shape)


def _operand(value: Any) -> Any:
    """As a quantity, an integer array does not wrap around. A bare zero fits any unit."""
    return value if type(value) is float else as_quantity(value)


def _product(node: Node, left: Any, right: Any) -> Any:
    function = _OPERATORS[node.text][0]
    if isinstance(right, UNITS) and node.text != "/" and not isinstance(left, (Quantity, *UNITS)):
        return Quantity(left, right)
    if is_point(unit_of(left)) or is_point(unit_of(right)):
        return temperature.product(node, function, left, right)
    if isinstance(right, UNITS):
        return function(left if isinstance(left, UNITS) else as_quantity(left), right)
    if not node.text:
        _refuse_restatement(node, left, right)
    return function(_operand(left), _operand(right))


def _refuse_restatement(node: Node, left: Any, right: Any) -> None:
    """As in `5 km (3.1 mi)`."""
    units, first, second = (unit_of(left), unit_of(right)), host_number(left), host_number(right)
    if not first or not second or node.children[1].kind in ("variable", "constant"):
        return
    if units[0] == units[1] or any(map(is_logarithmic, units)) or is_plain(units[0]):
        return
    if (
        units[0].is_equivalent(units[1], None)
        and abs(units[0].to(units[1]) * first / second - 1) < 0.1
    ):
        cause = "This looks like the same quantity in another unit."
        raise CalculatorError(cause, "Remove it, or put * before it to multiply.", node.children[1])


def _refuse_percent_change(node: Node, left: Any, right: Any) -> None:
    is_typed = node.children[1].text == "" and unit_of(right) is u.percent
    if is_typed and unit_of(left) is not u.percent and host_number(left) != 1:
        raise UnitClash(
            "This could be a change by so many percent, or a plain sum.",
            "Write x * (1 + 10%) or x * (1 - 10%) for a change, or 0.1 for the number.",
            node.children[1],
        )


def _comparable(node: Node, left: Any, right: Any) -> tuple[Any, Any]:
    units = unit_of(left), unit_of(right)
    if all(map(temperature.is_temperature, units)) and any(map(is_point, units)):
        right = temperature.on_scale(right, left.unit)
    # Unlike `==`, subtraction raises for quantities of different kinds.
    if node.text in ("==", "!=") and (difference := host_number(left - right)) is not None:
        # Equal but for the rounding of a conversion, as in 1 ft == 12 in.
        size = abs(number_of(as_quantity(left)))
        if cmath.isfinite(difference):
            return 0.0, float(abs(difference) > 1e-14 * size)
    return left, right


def _clash(verb: str, node: Node, operands: list[Any]) -> UnitClash:
    left, right = marks = labelled(zip(node.children, operands, strict=True))
    if any(is_logarithmic(unit_of(each)) for each in operands):
        suggestion = "Convert the magnitude to a linear unit first, as in (20 mag(AB) to Jy)."
    elif verb == "subtract" and is_plain(unit_of(operands[0])) and _ends_in_ten(node.children[0]):
        suggestion = "If this is a power of ten that lost its superscript, write 10^-3 or 1e-3."
    elif any(is_plain(unit_of(each)) for each in operands):
        suggestion = "Give the number a unit, or write brackets: (1 + 2) km."
    else:
        suggestion = "Both sides must be of the same kind. Check the units, and the operator."
    return UnitClash(f"Cannot {verb} {left.label} and {right.label}.", suggestion, *marks)


def _ends_in_ten(node: Node) -> bool:
    return (node.children or (node,))[-1].literal == 10


def power(node: Node, base: Any, exponent: Any) -> Any:
    unit, exponent = unit_of(base), counted(exponent)
    if is_point(unit):
        raise temperature.refusal(node.children[0], unit)
    if not is_plain(unit_of(exponent)):
        cause = f"An exponent must be a plain number, and this is {described(unit_of(exponent))}."
        raise UnitClash(cause, "Divide it by a quantity of the same kind.", node.children[1])
    if type(host_number(exponent)) is not float:
        return as_quantity(base) ** exponent
    exponent = float(exponent)
    powers = [1] if is_logarithmic(unit) else unit.powers
    if not all(abs(each * exponent) <= LARGEST_UNIT_POWER for each in powers):
        cause = f"A unit can be raised to a power of at most {LARGEST_UNIT_POWER}."
        raise CalculatorError(cause, "Use a smaller exponent.", node)
    if isinstance(base, UNITS) or type(base) is float:
        return base**exponent
    # Array libraries multiply for a whole exponent, which is faster than their general power.
    return as_quantity(base) ** (
        int(exponent) if abs(exponent) < 100 and exponent.is_integer() else exponent
    )


def check_range(node: Node, result: Any, operands: list[Any]) -> None:
    """Refuses a scalar that has left the real, finite numbers, which its operands were in."""
    number = host_number(result)
    if number is None or (type(number) is float and number and cmath.isfinite(number)):
        return
    numbers = [1.0 if isinstance(each, UNITS) else host_number(each) for each in operands]
    if not all(type(each) is float and cmath.isfinite(each) for each in numbers):
        return
    if node.text != "complex" and (cmath.isnan(number) or type(number) is complex):
        raise CalculatorError(
            "This has no real value.",
            "Check the sign and the size, or add 0j for a complex result.",
            node,
        )
    if cmath.isinf(number) and 0 in numbers:
        raise CalculatorError("This is infinite, because of a zero.", "Check the operands.", node)
    underflows = node.text in ("", "*", "/", "^") and not number and all(numbers)
    if cmath.isinf(number) or underflows:
        raise out_of_range(node)
