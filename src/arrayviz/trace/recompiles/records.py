"""What was traced or compiled while some code ran."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from arrayviz.record import Record
from arrayviz.source import SourceSpan

Kind: TypeAlias = Literal[
    "first call",
    "shape",
    "dtype",
    "weak type",
    "unit",
    "sharding",
    "static argument",
    "structure",
    "new function object",
    "setting",
    "transformation",
    "guard",
    "not compiled",
    "unknown",
]
NOT_EQUAL = ", not equal to the last"


class Change(NamedTuple):
    """One difference from the time before. `before` is empty where it is not known."""

    kind: Kind
    argument: str = ""
    before: str = ""
    after: str = ""

    @property
    def is_lookalike(self) -> bool:
        """Whether a static value was replaced by one that only looks the same."""
        return self.after.endswith(NOT_EQUAL)


class Build(NamedTuple):
    """One call that had nothing cached. A nested trace's time counts to the outer one."""

    changes: tuple[Change, ...]
    call: SourceSpan | None
    traced: bool
    compiles: int
    trace_seconds: float
    compile_seconds: float
    inside: str | None
    # For `torch.compile`, the check on the call that failed.
    guard: str = ""


@dataclass(frozen=True)
class Function:
    name: str
    definition: SourceSpan | None
    builds: tuple[Build, ...]
    library: Literal["jax", "torch"] = "jax"

    @property
    def traces(self) -> int:
        return sum(build.traced for build in self.builds)

    @property
    def compiles(self) -> int:
        return sum(build.compiles for build in self.builds)

    @property
    def seconds(self) -> float:
        return sum(build.trace_seconds + build.compile_seconds for build in self.builds)


class EagerLine(NamedTuple):
    """The operations that one line ran outside `jit`, each of which JAX compiled by itself."""

    call: SourceSpan | None
    operations: tuple[str, ...]
    seconds: float


@dataclass(frozen=True, repr=False)
class Recompiles(Record):
    """`functions` and `eager` have the costliest first. `seconds` is the whole run's."""

    functions: tuple[Function, ...]
    eager: tuple[EagerLine, ...]
    seconds: float
