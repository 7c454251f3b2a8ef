"""The moments of a run at which a NaN or an infinity can appear."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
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

    def at(self, primitive: Any, params: Mapping[str, Any], source_info: Any) -> "Place":
        """The place of an equation in this one's body."""
        is_jit = self.primitive is not None and self.primitive.name == "jit"
        frames = compat.frames(source_info)
        if is_jit and is_cached("jit", self.params["jaxpr"]):
            # JAX traces its own functions once, so the frames outside one are its first caller's.
            # In a backward rule all of them can be.
            name = self.params["name"]
            frames = takewhile(lambda frame: not self.backward and frame[0].co_name != name, frames)
        span = nearer(user_span(frames), self.span)
        callers = self.callers
        if self.span and span and self.span[:2] != span[:2]:
            callers += (self.span,)
        backward = self.backward or compat.in_backward_pass(source_info)
        functions = (*self.functions, self.params["name"]) if is_jit else self.functions
        return Place(primitive, params, span, backward, self.loops, callers, self.shard, functions)

    @property
    def operation(self) -> str:
        """The primitive's name. A `wide` equation of quantities goes by that of its last step."""
        name: str = self.primitive.name
        return _UFUNCS.get(self.params["name"], self.params["name"]) if name == "wide" else name

    def in_turn(self, number: Any) -> "Place":
        """The place of this loop's body."""
        turn = Iteration(self.primitive.name, self.span, number, self.params.get("length"))
        return self._replace(loops=(*self.loops, turn))


class Event(NamedTuple):
    """One result of an equation, a constant that it reads, or an argument."""

    origin: Origin
    place: Place
    operands: Sequence[Any]
    value: Any
    # The labels that the operands passed on to `value`, if they had any.
    inherited: Any = None
    argument: str | None = None
