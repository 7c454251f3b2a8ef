"""Of the ways to read a line, the one whose units work out."""

import cmath
from typing import Any, NamedTuple

import numpy as np

from arrayviz.units.calculator.ambiguity import collisions
from arrayviz.units.calculator.ambiguity.choices import Choices
from arrayviz.units.calculator.errors import MOST_READINGS, CalculatorError, UnitClash
from arrayviz.units.calculator.evaluation.evaluator import Evaluation
from arrayviz.units.calculator.formatting.text import described, quantity_text, written
from arrayviz.units.calculator.formatting.tidying import tidied
from arrayviz.units.calculator.tree import Node
from arrayviz.units.calculator.values import as_quantity, counted, host_number, kind_of, unit_of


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
                tree = collisions.read(syntax, choices)
                is_open = any(not fork.ranked for fork in choices.forks)
                reading = _attempt(tree, choices, trial=is_open or paths is others)
                # An unusual reading and an equivalency together would be a guess.
                if paths is usual or set(reading.evaluation.equivalencies) <= {"temperature"}:
                    found.append(reading)
            except UnitClash as error:
                errors.append(error)
            except CalculatorError as error:
                # A value that is out of range is no reason to prefer another reading.
                if paths is usual:
                    raise
                errors.append(error)
            for last_resort, path in choices.branches():
                (others if last_resort else paths).append(path)
        if found:
            best = _best(found)
            return _evaluated(best.tree, best.choices, False) if best.evaluation.stood_in else best
    raise errors[0]


def _attempt(tree: Node, choices: Choices, trial: bool) -> Reading:
    try:
        return _evaluated(tree, choices, trial)
    except UnitClash:
        raise
    except CalculatorError:
        if not trial:
            raise
        # The stand-ins may be at fault.
        return _evaluated(tree, choices, False)


def _best(found: list[Reading]) -> Reading:
    if len(found) > 1:
        found = [each for each in found if not each.evaluation.equivalencies] or found
        if all(kind_of(unit) for each in found for unit in each.evaluation.variable_units):
            found = [each for each in found if kind_of(unit_of(each.value))] or found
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
