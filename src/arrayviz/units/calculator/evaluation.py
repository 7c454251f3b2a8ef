"""Works out one reading of a line."""

import cmath
import operator
from collections.abc import Iterable
from typing import Any

import astropy.units as u
import numpy as np

from arrayviz.arrays.brief import is_array
from arrayviz.units import foreign
from arrayviz.units.calculator import (
    conversion,
    functions,
    numerals,
    targets,
    temperature,
    vocabulary,
)
from arrayviz.units.calculator.errors import LARGEST_UNIT_POWER, CalculatorError, Mark, UnitClash
from arrayviz.units.calculator.tree import Node
from arrayviz.units.calculator.values import (
    as_quantity,
    counted,
    host_number,
    is_discrete,
    is_logarithmic,
    is_plain,
    number_of,
    unit_of,
)
from arrayviz.units.calculator.writing import described
from arrayviz.units.calculator.values import UNITS
from arrayviz.units.quantity import Quantity

_OPERATORS = {
    **dict.fromkeys(("", "*"), (operator.mul, "multiply")),
    **dict.fromkeys(("+", "and"), (operator.add, "add")),
    "-": (operator.sub, "subtract"),
    "/": (operator.truediv, "divide"),
    "//": (operator.floordiv, "divide"),
    "mod": (operator.mod, "divide"),
    "@": (operator.matmul, "multiply"),
    **{
        sign: (getattr(operator, name), "compare")
        for sign, name in {"<": "lt", "<=": "le", ">": "gt", ">=": "ge"}.items()
    },
    "==": (operator.eq, "compare"),
    "!=": (operator.ne, "compare"),
}


class Evaluation:
    """With `trial`, arrays are stood in for by tiny ones, so that only the units are real."""

    def __init__(self, trial: bool = False) -> None:
        self.trial = trial
        self.stood_in = False
        self.notes: list[str] = []
        self.equivalencies: list[str] = []
        # Each operation with its value if that is a scalar on the host, and else its shape and unit.
        self.steps: list[tuple[Node, Any]] = []
        self.variable_units: list[Any] = []

    def value(self, node: Node) -> Any:
        if node.kind in ("number", "unit"):
            return node.value
        try:
            value = getattr(self, f"_{node.kind}")(node)
        except CalculatorError:
            raise
        except OverflowError:
            raise numerals.out_of_range(node) from None
        except ZeroDivisionError:
            raise CalculatorError("This divides by zero.", "Check the divisor.", node) from None
        except u.UnitsError as error:
            raise UnitClash(_sentence(error), "Check the units of the operands.", node) from None
        except Exception as error:
            # Whatever an array library raises, it is about this part of the line.
            raise CalculatorError(_sentence(error), "Check the operands.", node) from None
        if not isinstance(value, UNITS):
            is_small = host_number(value) is not None
            self.steps.append((node, value if is_small else (np.shape(value), unit_of(value))))
        return value

    def _operands(self, node: Node) -> list[Any]:
        return [self.value(child) for child in node.children]

    def _constant(self, node: Node) -> Any:
        return node.value.value

    def _variable(self, node: Node) -> Any:
        value = node.value
        if foreign.is_foreign(value):
            value = foreign.to_quantity(value, vocabulary.unit_named)
        elif isinstance(value, (int, float, np.integer, np.floating)):
            value = float(value)
        elif hasattr(value, "unit") or not is_array(value) or np.ma.isMaskedArray(value):
            value = counted(value) if isinstance(value, (Quantity, *UNITS)) else Quantity(value)
        if isinstance(value, Quantity):
            value = temperature.with_steps(value)
        self.variable_units.append(unit_of(value))
        if self.trial and host_number(value) is None:
            self.stood_in = True
            ones = np.ones([min(length, 3) for length in np.shape(value)])
            return Quantity(ones, value.unit) if isinstance(value, Quantity) else ones
        return value

    def _word(self, node: Node) -> Any:
        raise CalculatorError("This has a meaning only in an index.", "Remove it.", node)

    _slice = _ellipsis = _word

    def _keyword(self, node: Node) -> Any:
        cause = f"{node.text}= is no option here."
        raise CalculatorError(cause, "Functions such as mean and std take axis= and ddof=.", node)

    def _unary(self, node: Node) -> Any:
        value = counted(self.value(node.children[0]))
        if node.text == "+":
            return value
        if is_logarithmic(unit_of(value)):
            return Quantity(-value.value, value.unit)
        return -value if type(value) is float else -as_quantity(value)

    def _parts(self, node: Node) -> Any:
        first, *others = self._operands(node)
        return sum(others, first)

    def _list(self, node: Node) -> Any:
        items = [counted(item) for item in self._operands(node)]
        if all(type(item) is float for item in items):
            return np.array(items)
        try:
            return np.stack([as_quantity(item) for item in items])
        except u.UnitsError:
            pairs = zip(node.children, items, strict=True)
            suggestion = "Give each item a unit, or put one after the list: [1, 2] km."
            raise UnitClash("These items differ in kind.", suggestion, *_labelled(pairs)) from None

    def _binary(self, node: Node) -> Any:
        left, right = values = self._operands(node)
        if node.text in ("&", "|"):
            if not (is_discrete(left) and is_discrete(right)):
                cause = f"{node.text} joins comparisons."
                raise CalculatorError(cause, "Write (x > 1) & (x < 2), or abs(x).", node)
            return left & right if node.text == "&" else left | right
        function, verb = _OPERATORS[node.text]
        try:
            if node.text in ("", "*", "/"):
                result = self._product(node, left, right)
            else:
                result = function(*self._alike(node, values)) if verb != "add" and node.text != "-" else self._sum(node, values)
        except u.UnitsError:
            raise _clash(verb, node, values) from None
        return self._checked(node, result, values)

    def _product(self, node: Node, left: Any, right: Any) -> Any:
        function = _OPERATORS[node.text][0]
        if isinstance(right, UNITS) and node.text != "/" and not isinstance(left, (Quantity, *UNITS)):
            return Quantity(left, right)
        if temperature.is_point(unit_of(left)) or temperature.is_point(unit_of(right)):
            left, right = temperature.factors(node, (left, right))
            for point, other in ((left, right), (right, left)):
                if temperature.is_point(unit := unit_of(point)):
                    steps = [temperature.as_step(each) for each in (left, right)]
                    product = function(*map(as_quantity, steps)).to(temperature.step_of(unit))
                    return temperature.relabelled(product, unit)
        if type(left) is float and type(right) is float:
            return function(left, right)
        if isinstance(left, UNITS) and isinstance(right, UNITS):
            return function(left, right)
        if isinstance(left, UNITS) or type(left) is not float or isinstance(right, UNITS):
            left = as_quantity(left)
        return function(left, right if type(right) is float or isinstance(right, UNITS) else as_quantity(right))

    def _sum(self, node: Node, values: list[Any]) -> Any:
        sign = "-" if node.text == "-" else "+"
        units = [unit_of(value) for value in values]
        if any(map(temperature.is_point, units)):
            return temperature.add(sign, *map(as_quantity, values), note=self.notes.append)  # type: ignore[misc]
        if units[1] is u.percent and units[0] is not u.percent and host_number(values[0]) != 1:
            raise UnitClash(
                "This could be a change by so many percent, or a plain sum.",
                f"Write x * (1 {sign} 10%) for a change, or 0.1 for the number.",
                node.children[1],
            )
        return _OPERATORS[sign][0](*self._alike(node, values))

    def _alike(self, node: Node, values: list[Any]) -> list[Any]:
        """The operands of an operation that needs them to be of one kind."""
        left, right = (each if type(each) is float else as_quantity(each) for each in values)
        if all(temperature.is_temperature(unit_of(each)) for each in (left, right)):
            if temperature.is_point(left.unit) or temperature.is_point(right.unit):  # type: ignore[union-attr]
                right = temperature.on_scale(right, left.unit)  # type: ignore[arg-type, union-attr]
        if node.text in ("==", "!="):
            # Unlike `==`, this raises for different kinds.
            difference = left - right
            if (number := host_number(difference)) is not None:
                # Equal but for the rounding of a conversion, as in 1 ft == 12 in.
                size = abs(number_of(as_quantity(left)))
                return [0.0, 0.0 if abs(number) <= 1e-14 * size else 1.0]
        return [left, right]

    def _power(self, node: Node) -> Any:
        base, exponent = values = self._operands(node)
        unit = unit_of(base)
        if temperature.is_point(unit):
            raise temperature.refusal(node.children[0], unit)
        if not is_plain(unit_of(exponent)):
            cause = f"An exponent must be a plain number, and this is {described(unit_of(exponent))}."
            raise UnitClash(cause, "Divide it by a quantity of the same kind.", node.children[1])
        if host_number(counted(exponent)) is not None and not np.iscomplexobj(host_number(counted(exponent))):
            exponent = float(counted(exponent))
        if unit is not u.one and type(exponent) is float:
            powers = [1] if is_logarithmic(unit) else unit.powers
            if not max((abs(power * exponent) for power in powers), default=0) <= LARGEST_UNIT_POWER:
                cause = f"A unit can be raised to a power of at most {LARGEST_UNIT_POWER}."
                raise CalculatorError(cause, "Use a smaller exponent.", node)
            if isinstance(base, UNITS):
                return base**exponent
        with_floats = type(base) is float and type(exponent) is float
        result = base**exponent if with_floats else as_quantity(base) ** counted(exponent)
        return self._checked(node, result, values)

    def _checked(self, node: Node, result: Any, operands: list[Any]) -> Any:
        """Refuses a scalar that has left the real, finite numbers, which its operands were in."""
        number = host_number(result)
        if number is None or (type(number) is float and number and cmath.isfinite(number)):
            return result
        numbers = [1.0 if isinstance(each, UNITS) else host_number(each) for each in operands]
        if self.stood_in or not all(type(each) is float and cmath.isfinite(each) for each in numbers):
            return result
        if node.text != "complex" and (cmath.isnan(number) or type(number) is complex):
            raise CalculatorError("This has no real value.", "Check the sign and the size.", node)
        if cmath.isinf(number) and 0 in numbers:
            raise CalculatorError("This is infinite, because of a zero.", "Check it.", node)
        shrinks = node.text in ("", "*", "/", "^") and not number and all(numbers)
        if cmath.isinf(number) or shrinks:
            raise numerals.out_of_range(node)
        return result

    def _call(self, node: Node) -> Any:
        name = node.text
        given = [child for child in node.children if child.kind != "keyword"]
        arguments = [self.value(child) for child in given]
        if name in functions.LOGARITHMIC_UNITS:
            return functions.LOGARITHMIC_UNITS[name](targets.as_unit(arguments[0]))
        if name not in functions.FUNCTIONS:
            raise CalculatorError(f"There is no function {name}.", "Press Tab for the names.", node)
        _, fewest, most = functions.FUNCTIONS[name]
        if not fewest <= len(given) <= most:
            count = f"{fewest} to {most} arguments" if most > fewest else f"{most} argument{'s' * (most > 1)}"
            raise CalculatorError(
                f"{name} takes {count}, not {len(given)}.",
                "Write a list as [1, 2, 3], an axis as axis=0, and numbers without commas.",
                node,
            )
        options = {}
        for child in node.children:
            if child.kind == "keyword":
                known = child.text in functions.KEYWORDS
                options[child.text] = self._position(child.children[0]) if known else self.value(child)
        if (counter := functions.WHOLE_NUMBERS.get(name, most)) < len(given):
            arguments[counter] = self._position(given[counter])
        if name == "log" and len(given) == 1:
            self.notes.append("log is the natural logarithm; log10 is the common one")
        try:
            return self._checked(node, functions.call(name, arguments, options), arguments)
        except u.UnitsError as error:
            marks = _labelled(zip(given, arguments, strict=True))
            cause = f"{name} cannot take {' and '.join(mark.label for mark in marks)}."
            if any(temperature.is_point(unit_of(each)) for each in arguments):
                raise UnitClash(cause, "Convert to K first, as in (20 °C to K).", *marks) from None
            advice = "Divide it by a unit first, as in x / km." if len(given) == 1 else _sentence(error)
            raise UnitClash(cause, advice, *marks) from None

    def _index(self, node: Node) -> Any:
        array = counted(self.value(node.children[0]))
        if self.stood_in:
            return array
        index = tuple(self._position(child) for child in node.children[1:])
        shape = np.shape(array)
        if not shape:
            cause = "This is a single number, which has no elements to index."
            raise CalculatorError(cause, "Write * to multiply by a list.", node)
        # JAX would clamp an index that is out of range. NumPy checks it, on a view with no memory.
        seen = tuple(_extremes(each) for each in index)
        np.broadcast_to(False, shape)[seen]
        return array[index if len(index) > 1 else index[0]]

    def _position(self, node: Node) -> Any:
        if node.kind in ("word", "ellipsis"):
            return Ellipsis if node.kind == "ellipsis" else None
        if node.kind == "slice":
            return slice(*map(self._position, node.children))
        value = self.value(node)
        if is_discrete(value):
            return value
        if is_plain(unit_of(value)):
            numbers = as_quantity(value).to_value(u.one)
            if np.all(numbers == np.rint(numbers)):
                return numbers.astype(int) if np.ndim(numbers) else int(numbers)
        raise CalculatorError("This must be a whole number.", "Use round(), and no unit.", node)

    def _conversion(self, node: Node) -> Any:
        source, goal, *rest = node.children
        quantity = as_quantity(self.value(source))
        using = self._using(rest[0]) if rest else None
        if goal.text in ("si", "cgs") and goal.kind == "word":
            return targets.in_system(quantity, goal, self.equivalencies.append)
        target = targets.unit_for(goal, quantity, Evaluation(self.trial).value)
        is_change = source.kind == "binary" and source.text == "-"
        if is_change and temperature.is_point(target) and quantity.unit is u.K:
            raise CalculatorError(
                "A difference in kelvins could be a temperature or a change of temperature.",
                "For a change, convert to delta_degC or delta_degF. Otherwise assign it first.",
                source,
            )
        try:
            result = conversion.convert(quantity, target, using, self.equivalencies.append)
        except u.UnitsError:
            marks = _labelled([(source, quantity), (goal, target)])
            cause = f"Cannot convert {marks[0].label} to {marks[1].label}."
            raise UnitClash(cause, conversion.advice(quantity.unit, target), *marks) from None
        return self._checked(node, result, [quantity])

    def _using(self, node: Node) -> Any:
        example = conversion.EQUIVALENCIES.get(node.text)
        if example is None:
            names = ", ".join(conversion.EQUIVALENCIES)
            raise CalculatorError(f"There is no equivalency {node.text}.", f"Use {names}.", node)
        if len(node.children) != bool(example):
            cause = f"{node.text} takes {'one' if example else 'no'} argument."
            raise CalculatorError(cause, f"Write {node.text}{f'({example})' * bool(example)}.", node)
        arguments = [as_quantity(each).to_astropy() for each in self._operands(node)]
        return getattr(u, node.text)(*arguments)


def _extremes(index: Any) -> Any:
    """Enough of an index array to check its range."""
    if not hasattr(index, "dtype"):
        return index
    if "bool" in str(index.dtype):
        return np.broadcast_to(False, index.shape)
    return [int(index.min()), int(index.max())] if np.size(index) else slice(0)


def _labelled(pairs: Iterable[tuple[Node, Any]]) -> list[Mark]:
    return [Mark(node.start, node.end, described(unit_of(value))) for node, value in pairs]


def _clash(verb: str, node: Node, values: list[Any]) -> UnitClash:
    left, right = marks = _labelled(zip(node.children, values, strict=True))
    if verb == "multiply" or node.text == "/":
        suggestion = "Convert the magnitude to a linear unit first, as in (20 mag(AB) to Jy)."
    elif any(is_plain(unit_of(value)) for value in values):
        suggestion = "Give the number a unit, or write brackets: (1 + 2) km."
    else:
        suggestion = "Both sides must be of the same kind. Check the units, and the operator."
    return UnitClash(f"Cannot {verb} {left.label} and {right.label}.", suggestion, *marks)


def _sentence(error: Exception) -> str:
    text = str(error).strip().partition("\n")[0][:300].rstrip(".") or type(error).__name__
    return f"{text}."
