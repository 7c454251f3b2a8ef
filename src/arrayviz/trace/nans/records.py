"""What the search for a NaN finds."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from arrayviz.record import Record
from arrayviz.source import SourceSpan

Number: TypeAlias = int | float | complex
Origin: TypeAlias = Literal["operation", "argument", "constant"]


class Iteration(NamedTuple):
    """One turn of a loop, counted from 0. For a scan it is the index into the scanned arrays."""

    loop: str
    span: SourceSpan | None
    number: int
    length: int | None


class Operand(NamedTuple):
    """The elements of an operand that one element of the result was computed from.

    `where` has an index or ":" for each axis. If it picks one element, that is the `value`.
    Otherwise `low` and `high` are the range of the elements, or of their magnitudes if complex.
    """

    dtype: str
    shape: tuple[int, ...]
    where: tuple[int | str, ...]
    value: Number | None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True, repr=False)
class Culprit(Record):
    """The place where a NaN or infinity that reaches the result first appeared.

    `value` is at `index` of an array of this `shape`, in which `count` elements went wrong.
    One that came in with an argument has that `argument`'s name and no `primitive`.
    """

    origin: Origin
    primitive: str | None
    span: SourceSpan | None
    value: Number
    dtype: str
    shape: tuple[int, ...]
    index: tuple[int, ...]
    count: int
    reason: str
    advice: tuple[str, ...] = ()
    operands: tuple[Operand, ...] = ()
    argument: str | None = None
    # Outermost first.
    loops: tuple[Iteration, ...] = ()
    # The user's lines that led here through `jit` and control flow, outermost first.
    callers: tuple[SourceSpan, ...] = ()
    shard: int | None = None
    # Whether it reaches the result only through a backward pass. `span` is the forward line.
    backward: bool = False
    # For an infinity, the later operation that made a NaN of it.
    becomes_nan: "Culprit | None" = None
    # The element of the result or of the changed state that it reaches: `result.w[0, 2]`.
    reaches: str = ""
    # The torch module that was running, such as `model.blocks.0.attention`.
    module: str | None = None
    # For a step of torch's backward pass, the forward operation.
    derivative_of: str | None = None
    # What the call raised when it met the NaN. Then there is no result for it to reach.
    error: str | None = None
    # If all is finite, the operation that made integers of it, such as `argmax`.
    decides: str | None = None

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    @property
    def source(self) -> str:
        return self.span.text if self.span else ""

    @property
    def iteration(self) -> int | None:
        """The turn of the innermost loop."""
        return self.loops[-1].number if self.loops else None


@dataclass(frozen=True, repr=False)
class AllFinite(Record):
    expression: str
