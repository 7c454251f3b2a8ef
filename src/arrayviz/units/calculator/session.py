"""The calculator as front ends use it."""

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from arrayviz.units.calculator.ambiguity import readings
from arrayviz.units.calculator.answering import answers, lookup
from arrayviz.units.calculator.errors import LONGEST_LINE, MOST_LINES, CalculatorError
from arrayviz.units.calculator.evaluation.evaluator import explained
from arrayviz.units.calculator.evaluation.functions import FUNCTIONS
from arrayviz.units.calculator.names.scope import LAST_RESULT, Function, Scope, is_usable
from arrayviz.units.calculator.parsing import words
from arrayviz.units.calculator.parsing.statements import Statement, statements
from arrayviz.units.calculator.parsing.tokens import NAME, cleaned
from arrayviz.units.calculator.records import Mark, Outcome, Remark, Sheet
from arrayviz.units.calculator.uncertainty import Uncertain, new_origin
from arrayviz.units.calculator.values import as_quantity


class Calculator:
    """Runs lines against a namespace, which it assigns to, and remembers the last result."""

    def __init__(self, namespace: Mapping[str, Any] | None = None) -> None:
        self.namespace = {} if namespace is None else namespace
        self.last: Any = None

    def run(self, text: str, *, steps: bool = False, digits: int | None = None) -> Sheet:
        """What each statement comes to. Bad input is a `Failure` among them, and never raises."""
        try:
            lines = _lines(text)
        except CalculatorError as error:
            return Sheet((error.failure,))
        return Sheet(tuple(self.outcomes(lines, steps=steps, digits=digits)))

    def outcomes(
        self, lines: Iterable[tuple[int | None, str]], *, steps: bool, digits: int | None
    ) -> Iterator[Outcome]:
        """As `run`, for a sheet whose numbered lines are answered as they come."""
        # A later line must not use an old value, or a unit, in place of one that failed.
        failed: set[str] = set()
        for number, line in lines:
            assigned: list[str] = []
            results: list[Outcome] = []
            unusable = set(failed)
            try:
                with _located(line, number), self._draft() as draft:
                    parsed = list(statements(line, steps, digits))
                    assigned = [statement.name for statement in parsed]
                    for statement in parsed:
                        with _located(statement.line, number):
                            _refuse_failed(statement, unusable)
                            results.append(draft.outcome(statement))
                        unusable -= (
                            {statement.name, *LAST_RESULT} if statement.expression else set()
                        )
            except CalculatorError as error:
                results = [error.failure]
                unusable = failed | {*assigned, *LAST_RESULT}
            failed = unusable
            yield from results

    def evaluate(self, text: str) -> Any:
        """The value of the last statement. If any fails, it raises and assigns nothing."""
        value = None
        with self._draft() as draft:
            for number, line in _lines(text):
                with _located(line, number):
                    for statement in statements(line):
                        if statement.expression:
                            with _located(statement.line, number):
                                value = draft.value(statement)
        if value is None:
            raise CalculatorError("There is nothing to calculate.", "Try 60 miles/hour to m/s.")
        return value

    @contextmanager
    def _draft(self) -> Iterator["_Draft"]:
        """What the block assigns reaches the namespace only if all of it succeeds."""
        draft = _Draft(self.namespace, self.last)
        yield draft
        for name, value in draft.assigned.items():
            self.namespace[name] = value  # type: ignore[index]
        self.last = draft.last


class _Draft:
    """Works out statements, and holds what they assign apart from the user's variables."""

    def __init__(self, namespace: Mapping[str, Any], last: Any) -> None:
        self.is_writable = isinstance(namespace, MutableMapping)
        self.assigned: dict[str, Any] = {}
        self.namespace = ChainMap(self.assigned, namespace)  # type: ignore[arg-type]
        self.last = last

    @property
    def scope(self) -> Scope:
        return Scope(self.namespace, self.last)

    def value(self, statement: Statement) -> Any:
        if statement.parameters:
            return self._define(statement)
        if not statement.name:
            lookup.refuse_two_meanings(statement, self.scope)
        reading = self._reading(statement)
        with _reading_arrays(statement):
            value = answers.result_of(reading)
            is_truth = isinstance(value, bool) or "bool" in str(getattr(value, "dtype", ""))
            result = value if is_truth or isinstance(value, Uncertain) else as_quantity(value)
        self._keep(statement, value)
        return result

    def outcome(self, statement: Statement) -> Outcome:
        if not statement.expression:
            return Remark(statement.comment)
        if statement.parameters:
            return lookup.definition(self._define(statement))
        if not statement.name and (found := lookup.look_up(statement, self.scope)):
            return found
        reading = self._reading(statement)
        with _reading_arrays(statement):
            value = answers.result_of(reading)
            answer = answers.answer(statement, reading, value)
        self._keep(statement, value)
        return answer

    def _reading(self, statement: Statement) -> readings.Reading:
        syntax = words.syntax_of(statement.line, statement.start, statement.end, self.scope)
        return readings.settle(syntax, statement.name)

    def _define(self, statement: Statement) -> Function:
        name, parameters = statement.name, statement.parameters
        if name.lower() in FUNCTIONS or len({name, *parameters} - words.RESERVED) <= len(
            parameters
        ):
            cause = "A function and each of its parameters need a name of their own."
            raise CalculatorError(cause, "Choose other names.", Mark(0, statement.start))
        function = Function(name, parameters, statement.expression.strip(), new_origin())
        self._assign(statement, function)
        # A slip in the body shows now, and not at the first call.
        words.syntax_of(statement.line, statement.start, statement.end, self.scope.inside(function))
        return function

    def _keep(self, statement: Statement, value: Any) -> None:
        if statement.name:
            self._assign(statement, value)
        self.last = value

    def _assign(self, statement: Statement, value: Any) -> None:
        name = statement.name
        start = statement.line.find(name, statement.line.rfind(";", 0, statement.start) + 1)
        place = Mark(start, start + len(name))
        if not self.is_writable:
            raise CalculatorError("The namespace is read-only.", "Pass a dict.", place)
        _refuse_replacing_code(name, self.namespace.get(name), place)
        self.assigned[name] = value


def _refuse_replacing_code(name: str, old: object, place: Mark) -> None:
    """`u = 3 m/s` would break every cell that uses astropy's `u`."""
    is_module = isinstance(old, ModuleType)
    if is_module or (callable(old) and not is_usable(old)):
        what = "module" if is_module else "class" if isinstance(old, type) else "function"
        raise CalculatorError(
            f"{name} is a {what}, which this would replace.",
            f"Choose another name, such as {name}0, or run del {name} in Python first.",
            place,
        )


def calculate(text: str, namespace: Mapping[str, Any] | None = None) -> Any:
    """The value of an expression with units, or of the last of several lines.

    A comparison gives bare truth values, and a line with an uncertainty gives an `Uncertain`. Bad
    input raises `CalculatorError`, a ValueError, and assigns nothing.

    Args:
        text: What `%units` would take.
        namespace: The variables, tables and datasets to read. Assignments go into it.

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
    except (TypeError, ValueError, RuntimeError, OverflowError) as error:
        raise explained(error, statement) from None


def _refuse_failed(statement: Statement, failed: set[str]) -> None:
    if not failed:
        return
    for word in re.compile(NAME).finditer(statement.line, statement.start, statement.end):
        after_number = re.search(r"\d ?$|\bto $", statement.line[: word.start()])
        if word[0] in failed and word[0] not in statement.parameters and not after_number:
            raise CalculatorError(
                f"{word[0]} has no value, because a line above failed.",
                "Correct that line.",
                Mark(*word.span()),
            )
