"""The calculator's own error, and the limits past which it refuses."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from arrayviz.units.calculator.records import Failure, Mark

LONGEST_LINE = 2000
MOST_LINES = 1000
MOST_BRACKETS = 30
DEEPEST_TREE = 100
LARGEST_UNIT_POWER = 100
MOST_READINGS = 64
MOST_ELEMENTS = 10_000_000
MOST_SOURCES = 200
MOST_NODES = 5000


class Placed(Protocol):
    @property
    def start(self) -> int: ...

    @property
    def end(self) -> int: ...


class CalculatorError(ValueError):
    """Text that the calculator cannot use. Its message has a caret, the cause and a suggestion."""

    def __init__(self, cause: str, suggestion: str = "", *places: Placed) -> None:
        super().__init__(cause)
        self.cause = cause
        self.suggestion = suggestion
        self.marks = tuple(Mark(at.start, at.end, getattr(at, "label", "")) for at in places)
        # The readings that remain: how to write each, and what it comes to.
        self.readings: tuple[tuple[str, str], ...] = ()
        self.source = ""
        self.line: int | None = None

    def __str__(self) -> str:
        return repr(self.failure)

    @property
    def failure(self) -> Failure:
        """The record that front ends show."""
        return Failure(
            self.source, self.marks, self.cause, self.suggestion, self.readings, self.line
        )

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()


class UnitClash(CalculatorError):
    """The units do not work out, so this reading of the line gives way to any other."""


def out_of_range(place: Placed) -> CalculatorError:
    return CalculatorError(
        "This is outside the range of float64, about 1e-308 to 1e308.",
        "Use a smaller exponent, or work with logarithms.",
        place,
    )


@contextmanager
def inside_function(name: str, call: Placed) -> Iterator[None]:
    """An error in the body of a function points at the call, since the body is another text."""
    try:
        yield
    except CalculatorError as error:
        error.marks = (Mark(call.start, call.end),)
        if not error.cause.startswith("In the function"):
            error.cause = f"In the function {name}: {error.cause}"
        raise
