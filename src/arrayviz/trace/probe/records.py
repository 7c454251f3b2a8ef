"""What a probe found."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from arrayviz.arrays.records import Index, Stats, Values
from arrayviz.record import Record
from arrayviz.source import SourceSpan


class Place(NamedTuple):
    """Where an operation was asked for. In a backward pass, where its forward operation was."""

    span: SourceSpan | None = None
    module: str = ""
    backward: bool = False
    # What to show if there is no line: the class of a module, or the name of a function.
    title: str = ""
    # Tells one call of a module from the next.
    call: int = 0


class Trend(NamedTuple):
    """A line's values over the turns of a scan, in the order in which they ran.

    Each item covers the turns from its entry in `starts`. It is NaN if they made no finite value.
    """

    starts: Values
    min: Values
    max: Values
    mean: Values
    std: Values
    # How many elements were NaN or infinite.
    bad: Values
    error: Values | None


class Loop(NamedTuple):
    """The outermost compiled loop around a line. The lines of one loop share its `number`."""

    number: int
    kind: str
    # The turn, counted from 0, in which the line first made a NaN or an infinity.
    first_bad: int | None
    trend: Trend | None


@dataclass(frozen=True, eq=False)
class Row:
    """One array that a source line made. In a compiled loop, it stands for all its turns."""

    place: Place = field(repr=False)
    source: str
    shape: Index
    dtype: str
    unit: str | None
    # None if there are no numbers to read, as in an empty or a meta tensor.
    stats: Stats | None
    # With `against`: the largest absolute error, and that over the largest true magnitude.
    max_abs: float | None = None
    error: float | None = None
    runs: int = 1
    loop: Loop | None = field(default=None, repr=False)
    # With `keep`: the array. In a scan it has one more axis, over the runs.
    value: Any = field(default=None, repr=False)

    @property
    def span(self) -> SourceSpan | None:
        return self.place.span

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    @property
    def module(self) -> str:
        return self.place.module

    @property
    def backward(self) -> bool:
        return self.place.backward


class Kept(NamedTuple):
    """One kept value: a row's, or in a scan that of one of its runs."""

    row: Row
    run: int | None = None

    @property
    def value(self) -> Any:
        return self.row.value if self.run is None else self.row.value[self.run]


@dataclass(frozen=True, repr=False, eq=False)
class Probe(Record):
    """The `result` of one call, and a row for each array that a line made on the way."""

    name: str
    result: Any
    rows: tuple[Row, ...]
    against: str | None
    # The row at which the error first grows well past rounding, if there is one.
    grows_at: Row | None
    # In the order in which they were made. None without `keep`.
    kept: tuple[Kept, ...] | None
    # What was not looked at.
    notes: tuple[str, ...]


class Pair(NamedTuple):
    """Values of two probes that stand for the same thing."""

    actual: Kept
    expected: Kept
    # The norm of the difference over that of the expected value.
    error: float
    # The error up to which they would have agreed.
    tolerance: float

    @property
    def parts(self) -> bool:
        return not self.error <= self.tolerance


@dataclass(frozen=True, repr=False, eq=False)
class ProbeComparison(Record):
    """Two probes, value by value. It is true if they agree."""

    names: tuple[str, str]
    pairs: tuple[Pair, ...]
    # How many distinct values of each probe have no counterpart in the other.
    unpaired: tuple[int, int]
    # The first pair that parts, and `av.compare` of its two arrays.
    first: Pair | None
    detail: Record | None
    # The lines of `actual` with no counterpart, between the last agreement and `first`.
    between: tuple[Row, ...]
    # Where every pair agrees: a result of `actual` whose size `expected` does not return.
    lone_result: Row | None

    @property
    def close(self) -> bool:
        return bool(self.pairs) and self.first is None and self.lone_result is None

    def __bool__(self) -> bool:
        return self.close
