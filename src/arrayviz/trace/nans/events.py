"""The moments of a run at which a NaN or an infinity can appear."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from arrayviz.jaxprs import compat
from arrayviz.source import SourceSpan, nearer, user_span
from arrayviz.trace.nans.records import Iteration, Origin
from arrayviz.trace.program.walk import is_cached

# The primitive for each NumPy function whose name differs from it.
_UFUNCS = {"divide": "div", "multiply": "mul", "power": "pow", "subtract": "sub", "log10": "log"}


class Place(NamedTuple):
    """An equation, and the way that the run took to it."""

    primitive: Any = None
    params: Mapping[str, Any] = {}
    span: SourceSpan | None = None
    backward: bool = False
    loops: tuple[Iteration, ...] = ()
    callers: tuple[SourceSpan, ...] = ()
    shard: Any = None
    # The names of the jitted functions around it.
    functions: tuple[str, ...] = ()
    # Whether its frames are those of an earlier caller: see `_has_borrowed_frames`.
    is_borrowed: bool = False

    def at(self, primitive: Any, params: Mapping[str, Any], source_info: Any) -> "Place":
        """The place of an equation in this one's body."""
        is_jit = self.primitive is not None and self.primitive.name == "jit"
        is_borrowed = _has_borrowed_frames(self.params["jaxpr"]) if is_jit else self.is_borrowed
        span = nearer(None if is_borrowed else user_span(compat.frames(source_info)), self.span)
        callers = self.callers
        if self.span and span and self.span[:2] != span[:2]:
            callers += (self.span,)
        backward = self.backward or compat.in_backward_pass(source_info)
        functions = (*self.functions, self.params["name"]) if is_jit else self.functions
        return Place(
            primitive,
            params,
            span,
            backward,
            self.loops,
            callers,
            self.shard,
            functions,
            is_borrowed,
        )

    @property
    def operation(self) -> str:
        """The primitive's name. A `wide` equation of quantities goes by that of its last step."""
        name: str = self.primitive.name
        return _UFUNCS.get(self.params["name"], self.params["name"]) if name == "wide" else name

    def in_turn(self, number: Any) -> "Place":
        """The place of this loop's body."""
        turn = Iteration(self.primitive.name, self.span, number, self.params.get("length"))
        return self._replace(loops=(*self.loops, turn))


def _has_borrowed_frames(jaxpr: Any) -> bool:
    """Whether this is the body of a JAX function whose equations have someone else's stack.

    JAX traces its functions once for everyone. If that happens inside another equation's rule,
    its whole body gets that equation's stack, without the function's own frame.
    """
    own = compat.function_file(jaxpr), compat.opened(jaxpr).debug_info.func_name
    return is_cached("jit", jaxpr) and not any(
        (code.co_filename, code.co_name) == own
        for equation in compat.opened(jaxpr).eqns
        for code, _ in compat.frames(equation.source_info)
    )


class Event(NamedTuple):
    """One result of an equation, a constant that it reads, or an argument."""

    origin: Origin
    place: Place
    operands: Sequence[Any]
    value: Any
    # The labels that the operands passed on to `value`, if they had any.
    inherited: Any = None
    argument: str | None = None
