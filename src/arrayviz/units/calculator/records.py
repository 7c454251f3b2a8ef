"""What the calculator has to show."""

from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from arrayviz.arrays.records import Summary
from arrayviz.record import Record


class Mark(NamedTuple):
    """A stretch of the line, and what to call it."""

    start: int
    end: int
    label: str = ""


@dataclass(frozen=True, repr=False, eq=False)
class Answer(Record):
    """`value` is a Quantity, or a bare array of truth values or indices."""

    value: Any
    # The variable that was assigned, if any.
    name: str
    reading: str
    # The value as text that reads back. An array with many elements has only its `summary`.
    text: str
    kind: str
    summary: Summary | None = None
    # The same value in other units.
    also: tuple[str, ...] = ()
    equivalencies: tuple[str, ...] = ()
    # How names that collide were read.
    notes: tuple[str, ...] = ()
    # If they were asked for: each part of the line, its value and its physical type.
    steps: tuple[tuple[str, str, str], ...] = ()
    comment: str = ""


@dataclass(frozen=True)
class Entry:
    """One meaning of a name."""

    role: str
    title: str
    definition: str
    kind: str = ""
    source: str = ""
    conversions: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class Lookup(Record):
    name: str
    entries: tuple[Entry, ...]


@dataclass(frozen=True, repr=False)
class Failure(Record):
    source: str
    marks: tuple[Mark, ...]
    cause: str
    suggestion: str
    readings: tuple[tuple[str, str], ...]
    line: int | None


@dataclass(frozen=True, repr=False)
class Remark(Record):
    """A line that is only a comment."""

    text: str


Outcome: TypeAlias = Answer | Lookup | Failure | Remark


@dataclass(frozen=True, repr=False)
class Sheet(Record):
    outcomes: tuple[Outcome, ...]

    @property
    def failures(self) -> tuple[Failure, ...]:
        return tuple(each for each in self.outcomes if isinstance(each, Failure))
