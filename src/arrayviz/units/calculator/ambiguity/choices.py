"""The points at which a line can be read in more than one way, and the doubt in each way.

A reading's doubt is the sum of those of its options, and grows if its result is of no everyday
kind. The reading with the least doubt is taken, unless another is within `MARGIN` of it. Then the
calculator asks. The four levels follow from that.
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple, TypeVar

from arrayviz.units.calculator.errors import Placed
from arrayviz.units.calculator.records import Mark

T = TypeVar("T")
MARGIN = 1


class Doubt(IntEnum):
    """How the first option of a fork stands to the others."""

    # The one that gives an everyday kind is taken. If both or neither do, it asks.
    EITHER = 0
    # The first, but it asks if the other gives an everyday kind.
    RATHER = 1
    # The first, but it asks if only the other gives an everyday kind.
    PROBABLY = 2
    # The first, unless its units clash.
    SURELY = 10


class Fork(NamedTuple):
    place: Mark
    taken: int
    options: int
    doubt: Doubt


class Choices:
    """Takes the options that `path` gives, then the first of each, and records every fork."""

    def __init__(self, path: Sequence[int] = ()) -> None:
        self.path = path
        self.forks: list[Fork] = []

    def pick(self, place: Placed, doubt: Doubt, *options: T) -> T:
        if len(options) == 1:
            return options[0]
        taken = self.path[len(self.forks)] if len(self.forks) < len(self.path) else 0
        self.forks.append(Fork(Mark(place.start, place.end), taken, len(options), doubt))
        return options[taken]

    @property
    def doubt(self) -> int:
        return sum(fork.doubt for fork in self.forks if fork.taken)

    def branches(self) -> Iterator[tuple[int, tuple[int, ...]]]:
        """The paths that part from this one beyond `path`, each after its doubt."""
        for i, fork in list(enumerate(self.forks))[len(self.path) :]:
            for option in range(1, fork.options):
                yield self.doubt + fork.doubt, (*(each.taken for each in self.forks[:i]), option)
