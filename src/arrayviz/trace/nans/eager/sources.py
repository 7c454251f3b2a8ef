"""Labels: a number beside each element that says which element of which source it comes from.

A source takes a range of numbers, one for each of its elements. An element computed from several
labelled ones takes the least label, so ranges are given out by rank, and within a rank by time.
Labels are float64, so that any operation that moves elements can move them too. A half is added
to a label once it has passed through a backward pass.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, IntEnum
from typing import NamedTuple

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.source import SourceSpan
from arrayviz.trace.nans.records import Origin
from arrayviz.trace.nans.values import Numbers

FINITE = np.inf
BACKWARD = 0.5
_RANGE_OF_RANK = 2**48


class Rank(IntEnum):
    """In order of blame."""

    NAN = 0
    COMPUTED_INF = 1
    # Such as a mask.
    GIVEN_INF = 2
    # Whatever lay in memory that nothing has written to.
    UNWRITTEN = 3

    @property
    def first_label(self) -> int:
        return self * _RANGE_OF_RANK


class Where(NamedTuple):
    span: SourceSpan | None = None
    module: str | None = None
    callers: tuple[SourceSpan, ...] = ()
    backward: bool = False
    derivative_of: str | None = None


class Kind(Enum):
    """How an operation's results depend on its operands."""

    ELEMENTWISE = "each on the operands' elements at its own index"
    MOVING = "each is an element of an operand"
    MIXING = "in any other way"


class Step(NamedTuple):
    """An operation that has run. `operands` have the values from before it wrote to any."""

    name: str
    where: Where
    kind: Kind
    operands: list[Numbers]
    # Runs it again with some operands replaced, by id, and in double precision if asked. None for
    # a function that may have effects.
    again: Callable[[Mapping[int, Values], bool], list[Values]] | None = None
    # What is known of its inside, for a function that is taken whole.
    remark: str = ""


class Labels(NamedTuple):
    numbers: Values
    sources: frozenset["Source"]

    def source_at(self, label: float) -> "Source":
        return next(each for each in self.sources if each.start <= label < each.stop)

    def least_of_each_source(self) -> dict["Source", float]:
        numbers = compact(self.numbers)
        if len(self.sources) == 1:
            least = dict.fromkeys(self.sources, float(numbers.min(initial=FINITE)))
        else:
            numbers = numbers[numbers < FINITE]
            least = {each: numbers[each.owns(numbers)].min(initial=FINITE) for each in self.sources}
        return {source: label for source, label in least.items() if label < FINITE}


@dataclass(eq=False)
class Source:
    """An array in which NaNs, or else infinities, first appeared. Its labels keep it alive."""

    start: int
    origin: Origin
    where: Where
    values: Values
    dtype: str
    # The operation, with host copies of its operands, and which of its results this is.
    step: Step | None = None
    operands: tuple[Values, ...] = ()
    position: int = 0
    # The labels of the infinities that it made NaNs of.
    inherited: Labels | None = None
    # For one that no watched operation made: the object, and its path if it is the user's.
    holder: Numbers = None
    path: str | None = None

    @property
    def stop(self) -> int:
        return self.start + self.values.size

    @property
    def rank(self) -> Rank:
        return Rank(self.start // _RANGE_OF_RANK)

    def owns(self, numbers: Values) -> Values:
        return (self.start <= numbers) & (numbers < self.stop)


def compact(numbers: Values) -> Values:
    """With length 1 along each axis that it is broadcast over.

    A NaN soon fills whole arrays, whose labels are then one number, broadcast.
    """
    return numbers[(*(slice(None if each else 1) for each in numbers.strides), ...)]


def sources_of(labels: Iterable[Labels | None]) -> frozenset[Source]:
    return frozenset(source for each in labels if each for source in each.sources)
