"""The points at which a line can be read in more than one way."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from arrayviz.units.calculator.errors import Mark, Placed

T = TypeVar("T")


class Fork(NamedTuple):
    place: Mark
    taken: int
    options: int
    # Whether the first option is the usual one, so that the others count only if it fails.
    ranked: bool


class Choices:
    """Takes the options that `path` gives, then the first of each, and records every fork."""

    def __init__(self, path: Sequence[int] = ()) -> None:
        self.path = path
        self.forks: list[Fork] = []

    def usually(self, place: Placed, *options: T) -> T:
        return self._pick(place, options, ranked=True)

    def either(self, place: Placed, *options: T) -> T:
        return self._pick(place, options, ranked=False)

    def _pick(self, place: Placed, options: Sequence[T], ranked: bool) -> T:
        if len(options) == 1:
            return options[0]
        taken = self.path[len(self.forks)] if len(self.forks) < len(self.path) else 0
        self.forks.append(Fork(Mark(place.start, place.end), taken, len(options), ranked))
        return options[taken]

    def branches(self) -> list[tuple[bool, tuple[int, ...]]]:
        """The paths that part from this one beyond `path`, and whether each is a last resort."""
        taken = [fork.taken for fork in self.forks]
        return [
            (fork.ranked, (*taken[:i], option))
            for i, fork in enumerate(self.forks)
            if i >= len(self.path)
            for option in range(1, fork.options)
        ]
