"""Which of a run's values are the ones that its source lines made.

A line's values are those that none of its own operations used up, and those that another line
reads. The same rule serves torch, eager JAX and jaxprs.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from arrayviz.source import SourceSpan
from arrayviz.trace.probe.records import Place

V = TypeVar("V")
# A comprehension can make any number of values on one line, which must not all wait for its end.
_MOST_OPEN = 256


@dataclass(eq=False, slots=True)
class Origin:
    """Where a value was made, and what has become of it. It does not hold the value."""

    place: Place
    order: int
    visit: int
    is_measured: bool = False
    is_read_elsewhere: bool = False
    is_read_backward: bool = False
    # The results of the loop or branch that the value leaves through.
    exits: list["Origin"] = field(default_factory=list)

    def is_residual(self, outside: Mapping["Origin", "Origin"] = {}) -> bool:
        """Whether only the backward pass wants it, as it wants `cos(x)` from `sin(x)`.

        `outside` has what became of a compiled program's results after one call of it.
        """
        if self.is_read_elsewhere:
            return False
        exits = [*self.exits, outside[self]] if self in outside else self.exits
        return all(each.is_residual(outside) for each in exits) if exits else self.is_read_backward


class Lines(Generic[V]):
    """Follows a run, and calls `measure` once for each value that a line made."""

    def __init__(self, measure: Callable[[Origin, V], None], clock: Iterator[int]) -> None:
        self._measure, self._clock = measure, clock
        self._line: Hashable = None
        self._visit = 0
        # The values of this visit to the line that are not used up yet.
        self._open: dict[Origin, V] = {}
        # When each operation of this visit ran.
        self._seen: dict[Hashable, int] = {}
        # In a loop on one line: when this turn began, and when the last made what is read now.
        self._turn = -1
        self._last_turn = range(0)

    def begin(
        self, place: Place, operation: Hashable, operands: Iterable[tuple[Origin | None, V]]
    ) -> None:
        """Call this before an operation runs.

        `operation` is equal in each turn of a loop. None continues the one before it.
        """
        known = [(origin, value) for origin, value in operands if origin]
        line = place.span and place.span[:2], place[1:]
        if line != self._line or len(self._open) > _MOST_OPEN:
            self.end()
        self._line = line
        if operation is not None:
            self._follow_loop(operation)
        for origin, value in known:
            if origin in self._open and origin.order in self._last_turn:
                self.take(origin, value)
            if origin.visit == self._visit:
                self._open.pop(origin, None)
            elif place.backward and not origin.place.backward:
                origin.is_read_backward = True
            else:
                origin.is_read_elsewhere = True
                self.take(origin, value)
        if not place.backward:
            # What a part of this expression made is used up, even if only its shape was wanted.
            for origin in [each for each in self._open if _is_within(each.place.span, place.span)]:
                del self._open[origin]

    def made(self, place: Place, value: V) -> Origin:
        origin = Origin(place, next(self._clock), self._visit)
        self._open[origin] = value
        return origin

    def end(self) -> None:
        """Ends the visit to the current line."""
        values, self._open = self._open, {}
        self._seen.clear()
        self._line, self._visit, self._last_turn = None, self._visit + 1, range(0)
        for origin, value in values.items():
            self.take(origin, value)

    def take(self, origin: Origin | None, value: V) -> None:
        if origin and not origin.is_measured:
            origin.is_measured = True
            self._measure(origin, value)

    def _follow_loop(self, operation: Hashable) -> None:
        last, now = self._seen.get(operation), next(self._clock)
        self._seen[operation] = now
        if last is not None and last >= self._turn:
            self._turn = now
        self._last_turn = range(0) if last is None else range(last, self._turn)


def _is_within(inner: SourceSpan | None, outer: SourceSpan | None) -> bool:
    """Of two spans that start on one line."""
    if inner is None or outer is None or inner == outer:
        return False
    ends_within = (inner.end_line, inner.end_column) <= (outer.end_line, outer.end_column)
    return outer.column <= inner.column and ends_within
