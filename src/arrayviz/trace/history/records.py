"""What the folds of a card show. These records hold no array."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from arrayviz.arrays.records import Summary
from arrayviz.record import Record
from arrayviz.trace.promotion.records import Step

if TYPE_CHECKING:
    from arrayviz.trace.program import Program


class OutOfReach(Exception):
    """The expression cannot be followed without its values, or without running the user's code."""


class Outcome(NamedTuple):
    steps: tuple[Step, ...]
    program: "Program | None" = None


@dataclass(frozen=True, repr=False, eq=False)
class History(Record):
    """An array with the steps that made it and, if JAX took them, their program."""

    summary: Summary
    steps: tuple[Step, ...]
    program: "Program | None"


@dataclass(frozen=True, repr=False, eq=False)
class Offer(Record):
    """An array whose steps only a magic can show. `expression` is empty if it has gone stale."""

    summary: Summary
    expression: str
    reason: str
    is_jax: bool
