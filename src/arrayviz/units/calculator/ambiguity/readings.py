"""Of the ways to read a line, the one with the least doubt."""

import cmath
import heapq
import math
from typing import Any, NamedTuple

import numpy as np

from arrayviz.units.calculator.ambiguity import slips
from arrayviz.units.calculator.ambiguity.choices import MARGIN, Choices, Doubt
from arrayviz.units.calculator.ambiguity.placement import Line
from arrayviz.units.calculator.ambiguity.reader import Reader
from arrayviz.units.calculator.errors import MOST_READINGS, CalculatorError, UnitClash
from arrayviz.units.calculator.evaluation.evaluator import Evaluation
from arrayviz.units.calculator.formatting.text import described, quantity_text, written
from arrayviz.units.calculator.formatting.tidying import tidied
from arrayviz.units.calculator.kinds import has_root, is_everyday, kind_of
from arrayviz.units.calculator.tree import Node
from arrayviz.units.calculator.values import as_quantity, counted, host_number, unit_of

# What a result adds to the doubt in its reading.
_FOR_ODD_KIND = 2
_FOR_EQUIVALENCY = 3
_FOR_ROOT = 5


class Reading(NamedTuple):
    tree: Node
    value: Any
    evaluation: Evaluation
    choices: Choices

    @property
    def doubt(self) -> int:
        doubt, unit = self.choices.doubt, unit_of(self.value)
        if not self.choices.forks:
            return doubt
        if self.tree.kind != "conversion" and not is_everyday(unit):
            # Doubled, so that of two odd results the more usual reading wins.
            doubt = 2 * doubt + (_FOR_ROOT if has_root(unit) else _FOR_ODD_KIND)
        return doubt + _FOR_EQUIVALENCY * self.evaluation.needed_equivalency


def settle(syntax: Node, assigned: str = "") -> Reading:
    """Tries the readings from the most usual on, until no other can come near the best."""
    line = Line.of(syntax, assigned)
    paths: list[tuple[int, tuple[int, ...]]] = [(0, ())]
    found: list[Reading] = []
    errors: list[CalculatorError] = []
    least = math.inf
    for _ in range(MOST_READINGS + 1):
        if not paths or paths[0][0] > least + MARGIN:
            break
        doubt, path = heapq.heappop(paths)
        choices = Choices(path)
        try:
            reading = _attempt(Reader(line, choices).read(syntax), choices)
            # An unusual reading and an equivalency together would be a guess.
            if doubt < Doubt.PROBABLY or not reading.evaluation.needed_equivalency:
                found.append(reading)
                least = min(least, reading.doubt)
        except CalculatorError as error:
            # A value that is out of range is no reason to prefer another reading.
            if not doubt and not isinstance(error, UnitClash):
                raise
            errors.append(error)
        for branch in choices.branches():
            heapq.heappush(paths, branch)
    else:
        if found or paths[0][0] < Doubt.PROBABLY:
            cause = f"The line can be read in more than {MOST_READINGS} ways."
            suggestion = "Write long names for units, such as meter, and * before variables."
            raise CalculatorError(cause, suggestion, syntax)
    if not found:
        raise errors[0]
    best = _only([each for each in found if each.doubt <= least + MARGIN])
    return _evaluated(best.tree, best.choices, False) if best.evaluation.stood_in else best


def _attempt(tree: Node, choices: Choices) -> Reading:
    """Arrays are only stood in for, unless this is the first reading and has no near rival."""
    if choices.path or any(fork.doubt <= MARGIN for fork in choices.forks):
        try:
            return _evaluated(tree, choices, True)
        except UnitClash:
            raise
        except CalculatorError:
            # The stand-ins may be at fault.
            pass
    return _evaluated(tree, choices, False)


def _evaluated(tree: Node, choices: Choices, trial: bool) -> Reading:
    evaluation = Evaluation(trial)
    try:
        # A scalar that is not finite becomes an error, and an array's card counts them.
        with np.errstate(all="ignore"):
            value = counted(evaluation.value(tree))
    except UnitClash as clash:
        if hint := slips.hidden_constant(tree, is_mismatch=True):
            clash.suggestion = f"{hint.cause} {hint.suggestion}"
        raise
    if error := slips.hidden_constant(tree, is_mismatch=evaluation.needed_equivalency):
        raise error
    return Reading(tree, value, evaluation, choices)


def _only(found: list[Reading]) -> Reading:
    rivals = [other for other in found[1:] if not _agree(found[0], other)]
    if not rivals:
        return found[0]
    pairs = zip(found[0].choices.forks, rivals[0].choices.forks, strict=False)
    place = next(first.place for first, second in pairs if first != second)
    error = CalculatorError(
        f"This can be read in {'two' if len(rivals) == 1 else len(rivals) + 1} ways.",
        "Write the one that you mean, or name the unit of the result with to.",
        place,
    )
    shown = (found[0], *rivals[:5])
    error.readings = tuple((written(each.tree, True), _outcome(each)) for each in shown)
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
