"""Which StableHLO operations each primitive becomes."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
from jax.extend.core import jaxpr_as_fun

from arrayviz.jaxprs import compat
from arrayviz.record import Record
from arrayviz.source import Author, SourceSpan, author_of, nearer
from arrayviz.trace.expression import BadArgument
from arrayviz.trace.program import tags
from arrayviz.trace.program.compiled import Optimised, read_compiled
from arrayviz.trace.program.equations import Equation
from arrayviz.trace.program.failure import Failure, TraceError, failure_of

if TYPE_CHECKING:
    from arrayviz.trace.program.program import Program

PLATFORMS = ("cpu", "cuda", "rocm", "tpu")
_ALIASES = {"gpu": "cuda", "nvidia": "cuda", "amd": "rocm"}
_PLUMBING = {"func.return", "stablehlo.return", "sdy.return", "stablehlo.constant"}
_SCOPE = re.compile(r'loc\("([^"]*)"')
_FRAME = re.compile(r'"([^"]*)"\("([^"]*)":(\d+):(\d+) to (\d*):(\d+)\)')


class Origin(NamedTuple):
    primitive: str
    span: SourceSpan | None
    # Tells apart equations that have the same primitive and span.
    number: int | None = None


class LoweredStep(NamedTuple):
    """A primitive, and how often it uses each operation. Constants are left out."""

    primitive: str
    span: SourceSpan | None
    operations: dict[str, int]

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None


@dataclass(frozen=True, repr=False, eq=False)
class Lowering(Record):
    """`text` is the StableHLO module. `optimised` is there for the default device's platform."""

    name: str
    platform: str | None
    steps: tuple[LoweredStep, ...]
    text: str
    optimised: Optimised | Failure | None = None
    # What was lowered. JAX's own `Lowered` does not say.
    program: "Program | None" = None


def platform_named(name: str) -> str:
    platform = str(name).strip().lower()
    platform = _ALIASES.get(platform, platform)
    if platform not in PLATFORMS:
        raise BadArgument(f"Unknown platform {name!r}: choose from {', '.join(PLATFORMS)}.")
    return platform


def retraced(jaxpr: Any) -> Any:
    """A `Traced` for a jaxpr."""
    jaxpr = compat.closed(jaxpr)
    arguments = [
        jax.ShapeDtypeStruct(
            aval.shape,
            aval.dtype,
            weak_type=aval.weak_type,
            sharding=None if aval.sharding.mesh.empty else aval.sharding,
        )
        for aval in jaxpr.in_avals
    ]
    return jax.jit(jaxpr_as_fun(jaxpr)).trace(*arguments)


def lower(
    name: str, jaxpr: Any, traced: Any, equations: Sequence[Equation], platform: str | None
) -> Lowering:
    own = compat.own_platform()
    platform = own if platform is None else platform_named(platform)
    try:
        lowered = (traced or retraced(jaxpr)).lower(lowering_platforms=(platform,))
        # Locations alone cannot tell which primitive an operation is for: `random_bits` is lowered
        # as other primitives, and a function called from two lines is emitted once.
        tagged = retraced(tags.tagged(jaxpr)).lower(lowering_platforms=(platform,))
    except Exception as error:
        failure = failure_of(error, f"Cannot lower {name} for {platform}")
        callback = next((each for each in equations if each.role == "callback"), None)
        if callback and platform != own and "lowering platform" in failure.reason:
            advice = f"A callback needs a real {platform} device. Take it out, or lower for {own}."
            failure = replace(failure, span=callback.span, advice=advice)
        raise TraceError(failure) from error

    def origin(location: str, caller: Origin) -> Origin:
        if (number := tags.position_in(location)) is None:
            return caller
        return Origin(equations[number].primitive, equations[number].span, number)

    optimised: Optimised | Failure | None = None
    if platform == own:
        try:
            optimised = read_compiled(lowered.compile())
        except Exception as error:
            optimised = failure_of(error, f"Cannot compile {name}")
    return Lowering(name, platform, _steps(tagged, origin), _text(lowered), optimised)


def read_lowered(lowered: Any) -> Lowering:
    """A `Lowered` has no jaxpr, so this relies on the locations that JAX wrote into it."""
    name = lowered.compiler_ir().operation.attributes["sym_name"].value.removeprefix("jit_")
    return Lowering(name, None, _steps(lowered, cache(_located)), _text(lowered))


def _text(lowered: Any) -> str:
    return str(lowered.compiler_ir().operation.get_asm(large_elements_limit=16))


def _located(location: str, caller: Origin) -> Origin:
    scope = _SCOPE.match(location)
    primitive = scope[1].rpartition("/")[2].rstrip(":") if scope else ""
    frames = [(function, _span(*rest)) for function, *rest in _FRAME.findall(location)]
    if called := re.fullmatch(r"jit\((.*)\)", caller.primitive):
        # A jitted function is emitted once, with the frames of its first caller beyond its own.
        own = [i for i, frame in enumerate(frames) if frame[0].rpartition(".")[2] == called[1]]
        frames = frames[: own[0] + 1] if own else []
    spans = [span for _, span in frames if span.author < Author.MACHINERY]
    span = min(spans, key=lambda span: author_of(span.file), default=None)
    return Origin(primitive or caller.primitive, nearer(span, caller.span))


def _span(file: str, line: str, column: str, end_line: str, end_column: str) -> SourceSpan:
    # MLIR writes a backslash doubled, and other special bytes as two hexadecimal digits.
    raw = re.sub(
        rb"\\(\\|[0-9A-F]{2})",
        lambda match: b"\\" if match[1] == b"\\" else bytes.fromhex(match[1].decode()),
        file.encode(),
    )
    return SourceSpan(raw.decode(), int(line), int(end_line or line), int(column), int(end_column))


def _steps(lowered: Any, origin: Callable[[str, Origin], Origin]) -> tuple[LoweredStep, ...]:
    functions = {
        each.attributes["sym_name"].value: each
        for each in _children(lowered.compiler_ir().operation)
        if each.name == "func.func"
    }
    found: dict[Origin, Counter[str]] = {}

    def visit(parent: Any, caller: Origin) -> None:
        for operation in _children(parent):
            if operation.name in _PLUMBING:
                continue
            source = origin(str(operation.location), caller)
            if operation.name == "func.call":
                visit(functions[operation.attributes["callee"].value], source)
                continue
            name = operation.name
            if name == "stablehlo.custom_call":
                name += f" @{operation.attributes['call_target_name'].value}"
            found.setdefault(source, Counter())[name] += 1
            visit(operation, caller if source.number is None else source)

    visit(functions["main"], Origin("", None))
    return tuple(LoweredStep(key.primitive, key.span, dict(used)) for key, used in found.items())


def _children(operation: Any) -> Iterator[Any]:
    for region in operation.regions:
        for block in region.blocks:
            for child in block.operations:
                yield child.operation
