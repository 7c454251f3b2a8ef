"""Counts of FLOPs, bytes or runs, which may depend on how often a `while` loop goes round."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

# The `while` loops, outermost first, whose numbers of trips multiply a term.
Loops: TypeAlias = tuple[Hashable, ...]


@dataclass(frozen=True, slots=True)
class Count:
    """`fixed`, plus each number in `per_trip` times the trips of its loops.

    It is `at_most` that where only one of several branches runs.
    """

    fixed: int = 0
    per_trip: Mapping[Loops, int] = field(default_factory=dict)
    at_most: bool = False

    @classmethod
    def trips(cls, loop: Hashable) -> "Count":
        return cls(0, {(loop,): 1})

    @classmethod
    def sum(cls, counts: Iterable["Count"]) -> "Count":
        terms: Counter[Loops] = Counter()
        at_most = False
        for count in counts:
            terms.update(count._terms)
            at_most |= count.at_most
        return cls._of(terms, at_most)

    @classmethod
    def dearest(cls, counts: Iterable["Count"]) -> "Count":
        """A bound for whichever of these alternatives is taken."""
        first, *others = counts
        if all(each == first for each in others):
            return first
        terms = Counter(first._terms)
        for count in others:
            terms |= Counter(count._terms)
        return cls._of(terms, True)

    @classmethod
    def _of(cls, terms: Mapping[Loops, int], at_most: bool) -> "Count":
        per_trip = {loops: factor for loops, factor in terms.items() if loops and factor}
        return cls(terms.get((), 0), per_trip, at_most)

    @property
    def _terms(self) -> dict[Loops, int]:
        return {(): self.fixed, **self.per_trip}

    @property
    def known(self) -> int | None:
        """The number, or None if that depends on a loop."""
        return None if self.per_trip else self.fixed

    @property
    def weight(self) -> int:
        """The number for one trip of each loop. It is for ranking, and never to be shown."""
        return self.fixed + sum(self.per_trip.values())

    def __bool__(self) -> bool:
        return bool(self.fixed or self.per_trip)

    def __mul__(self, other: "Count | int") -> "Count":
        if not isinstance(other, Count):
            other = Count(other)
        terms: Counter[Loops] = Counter()
        for loops, factor in self._terms.items():
            for more, by in other._terms.items():
                terms[loops + more] += factor * by
        return Count._of(terms, self.at_most or other.at_most)


ONCE = Count(1)
