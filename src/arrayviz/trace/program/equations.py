"""The equations of a jaxpr, as plain facts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from arrayviz.source import SourceSpan

Role: TypeAlias = Literal[
    "implicit cast", "explicit cast", "unit conversion", "collective", "callback"
]


class Value(NamedTuple):
    """A variable, or a literal whose name is its value.

    Each variable of a program has its own `number`, from 1. `nbytes` is 0 for a symbolic shape.
    """

    name: str
    dtype: str
    shape: tuple[int, ...]
    weak: bool
    unit: str | None = None
    literal: bool = False
    number: int = 0
    nbytes: int = 0


class Frame(NamedTuple):
    """A place in a function of the user's or of a library."""

    function: str
    span: SourceSpan


class Body(NamedTuple):
    """A program, or a nested one such as a loop's body. Its equations are its own only."""

    label: str
    inputs: tuple[Value, ...]
    equations: tuple["Equation", ...]
    outputs: tuple[Value, ...]


class Constant(NamedTuple):
    """An array that the function captured instead of taking it as an argument."""

    value: Value
    nbytes: int


# Not frozen, which would make each of a program's many equations three times as slow to build.
@dataclass(slots=True, eq=False)
class Equation:
    """One primitive. `dtype`, `shape` and `unit` are its first result's, if it has one.

    `stack` has the calls that led to it, outermost first. Equations from one place share the tuple.
    """

    primitive: str
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    span: SourceSpan | None
    role: Role | None
    backward: bool = field(repr=False)
    params: Mapping[str, Any] = field(repr=False)
    bodies: tuple[Body, ...] = field(repr=False)
    stack: tuple[Frame, ...] = field(default=(), repr=False)

    @property
    def dtype(self) -> str | None:
        return self.outputs[0].dtype if self.outputs else None

    @property
    def shape(self) -> tuple[int, ...] | None:
        return self.outputs[0].shape if self.outputs else None

    @property
    def unit(self) -> str | None:
        return self.outputs[0].unit if self.outputs else None

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    @property
    def source(self) -> str:
        return self.span.text if self.span else ""

    @property
    def cast(self) -> tuple[Value, str] | None:
        """For a cast, the operand and the dtype that it becomes."""
        if self.role not in ("implicit cast", "explicit cast"):
            return None
        dtype = self.outputs[0].dtype
        return next(each for each in self.inputs if each.dtype != dtype), dtype


def flattened(equations: Sequence[Equation]) -> Iterator[Equation]:
    """The equations in program order, each followed by those nested in it."""
    for equation in equations:
        yield equation
        for body in equation.bodies:
            yield from flattened(body.equations)
