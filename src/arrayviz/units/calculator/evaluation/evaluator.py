"""Works out one reading of a line."""

from typing import Any

import astropy.units as u
import numpy as np

from arrayviz.arrays.brief import is_array
from arrayviz.units import foreign
from arrayviz.units.calculator.constants import cosmology
from arrayviz.units.calculator.errors import (
    CalculatorError,
    Placed,
    UnitClash,
    inside_function,
    out_of_range,
)
from arrayviz.units.calculator.evaluation import (
    conversion,
    functions,
    operators,
    sizes,
    targets,
    temperature,
    turns,
)
from arrayviz.units.calculator.evaluation.axes import NamedAxes
from arrayviz.units.calculator.formatting.text import labelled
from arrayviz.units.calculator.names.members import Labelled
from arrayviz.units.calculator.names.scope import Parameter
from arrayviz.units.calculator.tree import Measured, Node
from arrayviz.units.calculator.uncertainty import Sources, Uncertain
from arrayviz.units.calculator.values import (
    UNITS,
    as_quantity,
    counted,
    dimensions,
    host_number,
    is_discrete,
    is_logarithmic,
    is_plain,
    unit_of,
)
from arrayviz.units.quantity import Quantity
from arrayviz.units.vocabulary import is_point


class Evaluation:
    """With `trial`, arrays are stood in for by tiny ones, so that only the units are real."""

    def __init__(self, trial: bool = False, sources: Sources | None = None) -> None:
        self.trial = trial
        self.stood_in = False
        self.sources = sources or Sources()
        self.notes: list[str] = []
        self.equivalencies: list[str] = []
        # Each operation with its value, or only with the shape and unit of an array.
        self.steps: list[tuple[Node, Any]] = []
        # Those of the user's function that is being worked out.
        self._arguments: list[Any] = []
        self._inner_products: set[Node] = set()
        self._axes = NamedAxes()

    @property
    def needed_equivalency(self) -> bool:
        """Whether the units matched only through an equivalency that was not asked for."""
        return any(name != "temperature" for name in self.equivalencies)

    def value(self, node: Node) -> Any:
        if node.kind in ("number", "unit"):
            return self.sources.number(node.value) if type(node.value) is Measured else node.value
        try:
            value = getattr(self, f"_{node.kind}")(node)
            self._axes.note(node, value)
        except Exception as error:
            raise explained(error, node) from None
        if not isinstance(value, UNITS):
            shape = getattr(value, "shape", ())
            is_small = host_number(value) is not None
            self.steps.append((node, value if is_small else (shape, unit_of(value))))
        return value

    def _operands(self, node: Node) -> list[Any]:
        return [self.value(child) for child in node.children]

    def _uncertainty(self, node: Node) -> Any:
        value, given = map(as_quantity, self._operands(node))
        errors = operators.absolute_error(node, value, given)
        return value if self.stood_in else self.sources.array(node.value, value, errors)

    def _apply(self, node: Node) -> Any:
        *given, body = node.children
        outer, self._arguments = self._arguments, [counted(self.value(each)) for each in given]
        with inside_function(node.text, node):
            value = self.value(body)
        self._arguments = outer
        return value

    def _constant(self, node: Node) -> Any:
        return node.value.value

    def _variable(self, node: Node) -> Any:
        value = node.value
        if isinstance(value, Parameter):
            return self._arguments[value.position]
        if isinstance(value, Uncertain):
            value = self.sources.variable(value)
        if isinstance(value, Labelled):
            value = value.quantity()
        elif foreign.is_foreign(value):
            value = Quantity(value)
        elif isinstance(value, (int, float, np.integer, np.floating)):
            value = float(value)
        elif hasattr(value, "unit") or not is_array(value) or np.ma.isMaskedArray(value):
            value = counted(value) if isinstance(value, (Quantity, *UNITS)) else Quantity(value)
        if isinstance(value, Quantity):
            value = temperature.with_steps(value)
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
        items = []
        for child in node.children:
            items.append(counted(self.value(child)))
            if getattr(items[-1], "shape", ()):
                sizes.check_list(node, items)
        if all(type(item) is float for item in items):
            return np.array(items)
        try:
            return np.stack([as_quantity(item) for item in items])
        except u.UnitsError:
            pairs = zip(node.children, items, strict=True)
            suggestion = "Give each item a unit, or put one after the list: [1, 2] km."
            raise UnitClash("These items differ in kind.", suggestion, *labelled(pairs)) from None

    def _binary(self, node: Node) -> Any:
        if node.text == "±":
            return self._uncertainty(node)
        if node.is_product:
            self._inner_products.update(node.children)
        operands = self._operands(node)
        sizes.check_operation(node, node.text, operands)
        value = self._checked(node, operators.combine(node, operands, self.notes.append), operands)
        is_whole_product = node.is_product and node not in self._inner_products
        if is_whole_product and isinstance(value, Quantity) and turns.turns_in(value.unit):
            once = turns.counted_once(node, value, lambda factor: unit_of(self.value(factor)))
            self.notes += ["pi stands for the turn, which is counted once"] * (once is not value)
            return once
        return value

    def _power(self, node: Node) -> Any:
        operands = self._operands(node)
        sizes.check_operation(node, "^", operands)
        return self._checked(node, operators.power(node, *operands), operands)

    def _checked(self, node: Node, result: Any, operands: list[Any]) -> Any:
        if not self.stood_in:
            operators.check_range(node, result, operands)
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
            count = (
                f"{fewest} to {most} arguments"
                if most > fewest
                else f"{most} argument{'s' * (most > 1)}"
            )
            raise CalculatorError(
                f"{name} takes {count}, not {len(given)}.",
                "Write a list as [1, 2, 3], an axis as axis=0, and numbers without commas.",
                node,
            )
        options = {}
        for child in node.children:
            if child.kind == "keyword":
                known = child.text in functions.KEYWORDS
                options[child.text] = (
                    self._position(child.children[0]) if known else self.value(child)
                )
        if (counter := functions.WHOLE_NUMBERS.get(name, most)) < len(given):
            arguments[counter] = self._position(given[counter])
        sizes.check_operation(node, name, arguments)
        if name in functions.COSMOLOGICAL:
            self.notes.append(f"in the {cosmology().name} cosmology")
        if name == "log" and len(given) == 1:
            self.notes.append("log is the natural logarithm; log10 is the common one")
        if name in ("sin", "cos", "tan") and given[0].literal:
            self.notes.append("an angle with no unit is in radians")
        try:
            return self._checked(node, functions.call(name, arguments, options), arguments)
        except u.UnitsError as error:
            marks = labelled(zip(given, arguments, strict=True))
            cause = f"{name} cannot take {' and '.join(mark.label for mark in marks)}."
            if any(is_point(unit_of(each)) for each in arguments):
                raise UnitClash(cause, "Convert to K first, as in (20 °C to K).", *marks) from None
            advice = (
                "Divide it by a unit first, as in x / km." if len(given) == 1 else _sentence(error)
            )
            raise UnitClash(cause, advice, *marks) from None

    def _index(self, node: Node) -> Any:
        array = counted(self.value(node.children[0]))
        if self.stood_in:
            # The positions mean nothing in a stand-in, but their units can clash.
            for child in node.children[1:]:
                if child.kind not in ("word", "ellipsis", "slice"):
                    self.value(child)
            return array
        index = tuple(self._position(child) for child in node.children[1:])
        shape = np.shape(array)
        if not shape:
            cause = "This is a single number, which has no elements to index."
            raise CalculatorError(cause, "Write * to multiply by a list.", node)
        sizes.check_index(node, array, index)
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
        if goal.text in targets.SYSTEMS and goal.kind == "word":
            return targets.in_system(quantity, goal, self.equivalencies.append)
        target = targets.unit_for(goal, quantity, self._exact)
        is_formula = source.kind not in ("variable", "index") and any(
            each.kind in ("variable", "constant") for each in source.walk()
        )
        is_change = source.kind == "binary" and source.text == "-"
        if is_change and is_point(target) and quantity.unit is u.K:
            raise CalculatorError(
                "A difference in kelvins could be a temperature or a change of temperature.",
                "For a change, convert to delta_degC or delta_degF. Otherwise assign it first.",
                source,
            )
        try:
            result = conversion.convert(
                quantity, target, using, self.equivalencies.append, is_formula
            )
        except u.UnitsError:
            marks = labelled([(source, quantity), (goal, target)])
            cause = f"Cannot convert {marks[0].label} to {marks[1].label}."
            raise UnitClash(cause, conversion.advice(quantity.unit, target), *marks) from None
        is_rim = turns.turns_in(quantity.unit) and set(dimensions(target)) <= {u.m, u.s}
        if is_rim and "dimensionless_angles" in self.equivalencies:
            self.notes.append("a turn is 2 pi rad, so the length is taken as a radius")
        return self._checked(node, result, [quantity])

    def _exact(self, goal: Node) -> Any:
        """What to count in, which has no steps worth showing."""
        evaluation = Evaluation(self.trial)
        evaluation._arguments = self._arguments
        value = evaluation.value(goal)
        if evaluation.sources.shifts:
            raise ValueError("A unit has no uncertainty.")
        return value

    def _using(self, node: Node) -> Any:
        example = conversion.EQUIVALENCIES.get(node.text)
        if example is None:
            names = ", ".join(conversion.EQUIVALENCIES)
            raise CalculatorError(f"There is no equivalency {node.text}.", f"Use {names}.", node)
        if len(node.children) != bool(example):
            cause = f"{node.text} takes {'one' if example else 'no'} argument."
            raise CalculatorError(
                cause, f"Write {node.text}{f'({example})' * bool(example)}.", node
            )
        if node.text in conversion.OWN:
            return conversion.OWN[node.text]
        arguments = [as_quantity(each).to_astropy() for each in self._operands(node)]
        return getattr(u, node.text)(*arguments)


def explained(error: Exception, place: Placed) -> CalculatorError:
    """Whatever an array library raises, it is about this part of the line."""
    if isinstance(error, CalculatorError):
        return error
    if isinstance(error, OverflowError):
        return out_of_range(place)
    if isinstance(error, ZeroDivisionError):
        return CalculatorError("This divides by zero.", "Check the divisor.", place)
    if isinstance(error, u.UnitsError):
        return UnitClash(_sentence(error), "Check the units of the operands.", place)
    return CalculatorError(_sentence(error), "Check the operands.", place)


def _sentence(error: Exception) -> str:
    text = str(error).strip().partition("\n")[0][:300].rstrip(".") or type(error).__name__
    return f"{text}."
