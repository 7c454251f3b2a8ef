"""Of the ways to read a line, the one whose units work out."""

import cmath
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from arrayviz.units.calculator.ambiguity import collisions
from arrayviz.units.calculator.ambiguity.choices import Choices
from arrayviz.units.calculator.errors import MOST_READINGS, CalculatorError, UnitClash
from arrayviz.units.calculator.evaluation.evaluator import Evaluation
from arrayviz.units.calculator.formatting.text import described, quantity_text, written
from arrayviz.units.calculator.formatting.tidying import ladder_for, tidied
from arrayviz.units.calculator.names import catalogue
from arrayviz.units.calculator.tree import Node
from arrayviz.units.calculator.values import (
    as_quantity,
    counted,
    host_number,
    is_logarithmic,
    is_plain,
    kind_of,
    unit_of,
)


class Reading(NamedTuple):
    tree: Node
    value: Any
    evaluation: Evaluation
    choices: Choices


def _evaluated(tree: Node, choices: Choices, trial: bool) -> Reading:
    evaluation = Evaluation(trial)
    # A scalar that is not finite becomes an error, and an array's card counts them.
    with np.errstate(all="ignore"):
        return Reading(tree, counted(evaluation.value(tree)), evaluation, choices)


def is_as_typed(tree: Node) -> bool:
    """Whether the line names its own unit: a conversion, a variable, or one number and units."""
    if tree.kind in ("conversion", "variable", "constant", "index"):
        return True
    while tree.kind == "unary" or (tree.kind == "binary" and tree.children[1].is_unit):
        if tree.kind == "binary" and tree.text not in ("", "/", "*"):
            return False
        if tree.text == "/" and tree.children[1].base.text in catalogue.BODIES:
            return False
        tree = tree.children[0]
    return tree.is_unit or tree.is_numeric


def settle(syntax: Node) -> Reading:
    """The usual readings come first. The others count only if the units of all those clash."""
    usual: list[tuple[int, ...]] = [()]
    others: list[tuple[int, ...]] = []
    errors: list[CalculatorError] = []
    tried = 0
    for paths in (usual, others):
        found = []
        while paths:
            tried += 1
            if tried > MOST_READINGS:
                cause = f"The line can be read in more than {MOST_READINGS} ways."
                suggestion = "Write long names for units, such as meter, and * before variables."
                raise errors[0] if paths is others else CalculatorError(cause, suggestion, syntax)
            choices = Choices(paths.pop(0))
            try:
                reading = _attempt(syntax, choices)
                # An unusual reading and an equivalency together would be a guess.
                if paths is usual or set(reading.evaluation.equivalencies) <= {"temperature"}:
                    found.append(reading)
            except CalculatorError as error:
                # A value that is out of range is no reason to prefer another reading.
                if paths is usual and not isinstance(error, UnitClash):
                    raise
                errors.append(error)
            for last_resort, path in choices.branches():
                (others if last_resort else paths).append(path)
        if found:
            found = [each for each in found if not each.evaluation.equivalencies] or found
            best = _only([*found, *_rivals(syntax, found[0])])
            return _evaluated(best.tree, best.choices, False) if best.evaluation.stood_in else best
    raise errors[0]


def _attempt(syntax: Node, choices: Choices) -> Reading:
    """Arrays are only stood in for, unless this is the first reading and has no equal."""
    tree = collisions.read(syntax, choices)
    if choices.path or any(fork.strength == "either" for fork in choices.forks):
        try:
            return _evaluated(tree, choices, True)
        except UnitClash:
            raise
        except CalculatorError:
            # The stand-ins may be at fault.
            pass
    return _evaluated(tree, choices, False)


def _rivals(syntax: Node, reading: Reading) -> Iterator[Reading]:
    """In `sqrt(2 g * 10 m)`, grams give no known kind of quantity and gravity gives a speed.

    That is a reason to ask, and none to choose: plenty of right answers are of no known kind.
    """
    paths, unit = reading.choices.doubts(), unit_of(reading.value)
    if not paths or is_as_typed(reading.tree) or is_logarithmic(unit):
        return
    if kind_of(unit) and all(power == int(power) for power in unit.powers):
        return
    for path in paths:
        with suppress(CalculatorError):
            rival = _attempt(syntax, Choices(path))
            if is_plain(unit_of(rival.value)) or ladder_for(unit_of(rival.value)):
                yield rival


def _only(found: list[Reading]) -> Reading:
    if all(_agree(found[0], other) for other in found[1:]):
        return found[0]
    pairs = zip(found[0].choices.forks, found[1].choices.forks, strict=False)
    place = next(first.place for first, second in pairs if first != second)
    error = CalculatorError(
        f"This can be read in {'two' if len(found) == 2 else len(found)} ways.",
        "Write the one that you mean, or name the unit of the result with to.",
        place,
    )
    error.readings = tuple((written(each.tree, True), _outcome(each)) for each in found[:6])
    raise error


def _agree(first: Reading, second: Reading) -> bool:
    units = unit_of(first.value), unit_of(second.value)
    if first.evaluation.stood_in or not units[0].is_equivalent(units[1], None):
        return False
    numbers = [host_number(as_quantity(each.value).to(units[0])) for each in (first, second)]
    return None not in numbers and cmath.isclose(*numbers, rel_tol=1e-12)  # type: ignore[arg-type]


def _outcome(reading: Reading) -> str:
    unit = unit_of(reading.value)
    if reading.tree.kind != "conversion":
        unit, _ = tidied(unit, any(node.kind == "constant" for node in reading.tree.walk()))
    if reading.evaluation.stood_in or host_number(reading.value) is None:
        return described(unit)
    number = host_number(as_quantity(reading.value).to(unit)) or 0.0
    return f"{quantity_text(number, unit)}  {kind_of(unit)}".rstrip()
