"""The points at which a line can be read in more than one way."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from arrayviz.units.calculator.errors import Mark, Placed

T = TypeVar("T")


class Fork(NamedTuple):
    place: Mark
    taken: int
    options: int
    # The name of the method of `Choices` that made it.
    strength: str


class Choices:
    """Takes the options that `path` gives, then the first of each, and records every fork."""

    def __init__(self, path: Sequence[int] = ()) -> None:
        self.path = path
        self.forks: list[Fork] = []

    def either(self, place: Placed, *options: T) -> T:
        """All the options count alike."""
        return self._pick(place, options, "either")

    def usually(self, place: Placed, *options: T) -> T:
        """The others count only if the first cannot work."""
        return self._pick(place, options, "usually")

    def probably(self, place: Placed, *options: T) -> T:
        """As `usually`, but an odd result is checked against that of the last option."""
        return self._pick(place, options, "probably")

    def _pick(self, place: Placed, options: Sequence[T], strength: str) -> T:
        if len(options) == 1:
            return options[0]
        taken = self.path[len(self.forks)] if len(self.forks) < len(self.path) else 0
        self.forks.append(Fork(Mark(place.start, place.end), taken, len(options), strength))
        return options[taken]

    def _parting(self, at: int, option: int) -> tuple[int, ...]:
        return (*(fork.taken for fork in self.forks[:at]), option)

    def branches(self) -> list[tuple[bool, tuple[int, ...]]]:
        """The paths that part from this one beyond `path`, and whether each is a last resort."""
        return [
            (fork.strength != "either", self._parting(i, option))
            for i, fork in enumerate(self.forks)
            if i >= len(self.path)
            for option in range(1, fork.options)
        ]

    def doubts(self) -> list[tuple[int, ...]]:
        """The paths to check an odd result against."""
        return [
            self._parting(i, fork.options - 1)
            for i, fork in enumerate(self.forks)
            if fork.strength == "probably" and not fork.taken
        ]
