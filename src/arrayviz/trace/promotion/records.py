"""What a promotion trace holds. Records keep a few printed values, never an array."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from arrayviz.record import Record
from arrayviz.source import SourceSpan
from arrayviz.trace.shapes import Operands

Form: TypeAlias = Literal["array", "0-d", "NumPy scalar", "Python scalar", "list", "dtype"]
HazardKind: TypeAlias = Literal[
    "wrap-around",
    "lost digits",
    "overflow",
    "underflow",
    "narrowed",
    "lost imaginary part",
    "half precision widened",
    "depends on order",
]


@dataclass(frozen=True)
class Operand:
    """A value as promotion sees it. The dtype of a Python scalar is its type: "int", "float"."""

    source: str
    library: str
    dtype: str
    form: Form
    weak: bool = False
    shape: tuple[int, ...] = ()
    unit: str | None = None
    devices: tuple[str, ...] = ()

    def is_weak_in(self, library: str) -> bool:
        """A weak JAX array is an ordinary array to every other library."""
        return self.weak and (library == "jax" or self.library != "jax")


@dataclass(frozen=True)
class Hazard:
    kind: HazardKind
    message: str
    fix: str
    # Whether it happens only because JAX's 64-bit types are off.
    x64: bool = False


@dataclass(frozen=True)
class Step:
    """One operation, or one cast inside a called function, which then has a `span`.

    `depth` is its distance from the whole expression. A step that raised has an `error`.
    """

    source: str
    operands: tuple[Operand, ...]
    result: Operand | None
    reason: str
    hazards: tuple[Hazard, ...] = ()
    depth: int = 0
    # The first few values of the result.
    values: str = ""
    notes: tuple[str, ...] = ()
    error: str | None = None
    span: SourceSpan | None = None
    # The torch module that was running, such as `model.blocks.0.attention`.
    module: str | None = None
    # For a shape error, the operands of the operation that raised it.
    shapes: tuple[Operands, ...] = ()

    @property
    def dtype(self) -> str | None:
        return self.result.dtype if self.result else None

    @property
    def unit(self) -> str | None:
        return self.result.unit if self.result else None

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None


@dataclass(frozen=True, repr=False)
class Promotion(Record):
    """The steps are in the order in which they ran, so the last is the result or the failure."""

    expression: str
    steps: tuple[Step, ...]

    @property
    def dtype(self) -> str | None:
        return self.steps[-1].dtype

    @property
    def error(self) -> str | None:
        return self.steps[-1].error

    @property
    def hazards(self) -> tuple[Hazard, ...]:
        return tuple(hazard for step in self.steps for hazard in step.hazards)


@dataclass(frozen=True, repr=False)
class Comparison(Record):
    """One trace for each library and mode, by title. None if the library is not installed."""

    expression: str
    columns: dict[str, Promotion | None]


class Edge(NamedTuple):
    lower: str
    higher: str


@dataclass(frozen=True, repr=False)
class Join(Record):
    """Where dtypes meet in JAX's lattice. A weak type is named as in JAX's manual: "float*"."""

    dtypes: tuple[str, ...]
    nodes: tuple[str, ...]
    edges: tuple[Edge, ...]
    # None if JAX refuses to mix them, and then there are no paths.
    join: str | None
    paths: tuple[tuple[str, ...], ...]
    # What JAX gives under the current settings.
    step: Step
