"""The calculator as front ends use it."""

import re
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from typing import Any

from arrayviz.units.calculator.ambiguity import readings
from arrayviz.units.calculator.answering import answers, lookup
from arrayviz.units.calculator.errors import LONGEST_LINE, MOST_LINES, CalculatorError, Mark
from arrayviz.units.calculator.evaluation.evaluator import explained
from arrayviz.units.calculator.names.scope import Scope
from arrayviz.units.calculator.parsing import grammar, words
from arrayviz.units.calculator.parsing.statements import Statement, statements
from arrayviz.units.calculator.parsing.tokens import NAME, cleaned
from arrayviz.units.calculator.records import Failure, Outcome, Remark, Sheet
from arrayviz.units.calculator.values import as_quantity
from arrayviz.units.quantity import Quantity


class Calculator:
    """Runs lines against a namespace, which it assigns to, and remembers the last result."""

    def __init__(self, namespace: Mapping[str, Any] | None = None) -> None:
        self.namespace = {} if namespace is None else namespace
        self.last: Any = None

    def run(self, text: str, *, steps: bool = False, digits: int | None = None) -> Sheet:
        """What each statement comes to. Bad input is a `Failure` among them, and never raises."""
        outcomes: list[Outcome] = []
        # A later line must not use an old value, or a unit, in place of one that failed.
        failed: set[str] = set()
        try:
            lines = _lines(text)
        except CalculatorError as error:
            return Sheet((Failure.of(error),))
        for number, line in lines:
            name = ""
            try:
                with _located(line, number):
                    for statement in statements(line, steps, digits):
                        name = statement.name
                        with _located(statement.line, number):
                            _refuse_failed(statement, failed)
                            outcomes.append(self._outcome(statement))
                        failed -= {name, "ans", "_"} if statement.expression else set()
            except CalculatorError as error:
                outcomes.append(Failure.of(error))
                failed |= {name, "ans", "_"}
        return Sheet(tuple(outcomes))

    def evaluate(self, text: str) -> Quantity:
        """The value of the last statement. Raises CalculatorError at the first that fails."""
        value = None
        for number, line in _lines(text):
            with _located(line, number):
                for statement in statements(line):
                    if statement.expression:
                        with _located(statement.line, number):
                            value = self._value(statement)
        if value is None:
            raise CalculatorError("There is nothing to calculate.", "Try 60 miles/hour to m/s.")
        return value

    def _value(self, statement: Statement) -> Quantity:
        if not statement.name:
            lookup.refuse_two_meanings(statement, Scope(self.namespace, self.last))
        reading = self._reading(statement)
        with _reading_arrays(statement):
            value = answers.result_of(reading, for_display=False)
            is_truth = isinstance(value, bool) or "bool" in str(value.dtype)
            result = value if is_truth else as_quantity(value)
        self._keep(statement, value)
        return result  # type: ignore[return-value]

    def _outcome(self, statement: Statement) -> Outcome:
        if not statement.expression:
            return Remark(statement.comment)
        scope = Scope(self.namespace, self.last)
        if not statement.name and (found := lookup.look_up(statement, scope)):
            return found
        reading = self._reading(statement)
        with _reading_arrays(statement):
            value = answers.result_of(reading, for_display=True)
            answer = answers.answer(statement, reading, value)
        self._keep(statement, value)
        return answer

    def _reading(self, statement: Statement) -> readings.Reading:
        scope = Scope(self.namespace, self.last)
        tokens = words.tokens_of(statement.line, statement.start, statement.end, scope)
        if not tokens:
            place = Mark(statement.start, statement.end)
            raise CalculatorError("There is nothing to calculate.", "Try 5 km to mi.", place)
        return readings.settle(grammar.parse(tokens))

    def _keep(self, statement: Statement, value: Any) -> None:
        if statement.name:
            if not isinstance(self.namespace, MutableMapping):
                place = Mark(0, statement.start)
                raise CalculatorError("The namespace is read-only.", "Pass a dict.", place)
            self.namespace[statement.name] = value
        self.last = value


def calculate(text: str, namespace: Mapping[str, Any] | None = None) -> Quantity:
    """The value of an expression with units, or of the last of several lines.

    Variables are read from `namespace` and assigned to it. A comparison gives bare truth values.
    Bad input raises `CalculatorError`, a ValueError.

    >>> calculate("60 miles/hour to m/s")
    Quantity(26.8224, 'm / s')
    """
    if not isinstance(text, str):
        raise TypeError(f"calculate takes text, not {type(text).__name__}.")
    return Calculator(namespace).evaluate(text)


def _lines(text: str) -> list[tuple[int | None, str]]:
    """Each line with its number, which a single line does not need."""
    lines = text.splitlines()
    if len(lines) > MOST_LINES:
        cause = f"The text has {len(lines):,} lines, and the limit is {MOST_LINES:,}."
        raise CalculatorError(cause, "Split it.")
    return [(number if len(lines) > 1 else None, line) for number, line in enumerate(lines, 1)]


@contextmanager
def _located(line: str, number: int | None) -> Iterator[None]:
    try:
        yield
    except CalculatorError as error:
        if not error.source:
            error.source = cleaned(line[: LONGEST_LINE + 20].partition("#")[0])
            error.line = number
        raise error.with_traceback(None) from None


@contextmanager
def _reading_arrays(statement: Statement) -> Iterator[None]:
    """A bare variable is first touched here, and may be deleted or hold no numbers."""
    try:
        yield
    except (TypeError, RuntimeError, OverflowError) as error:
        raise explained(error, statement) from None


def _refuse_failed(statement: Statement, failed: set[str]) -> None:
    if not failed:
        return
    for word in re.compile(NAME).finditer(statement.line, statement.start, statement.end):
        after_number = re.search(r"\d ?$|\bto $", statement.line[: word.start()])
        if word[0] in failed and not after_number:
            raise CalculatorError(
                f"{word[0]} has no value, because a line above failed.",
                "Correct that line.",
                Mark(*word.span()),
            )
