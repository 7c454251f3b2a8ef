"""Which line an equation belongs to, and whether its bodies have lines of their own."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

from arrayviz.jaxprs import compat
from arrayviz.jaxprs.primitives import CALLS
from arrayviz.source import SourceSpan, nearer, user_span
from arrayviz.trace.probe.records import Place
from arrayviz.trace.program.walk import is_cached

# Stands for the user's line that calls a program, so that one program serves every such line.
CALLER = SourceSpan("<caller>", 0, 0, 0, 0)
# These run the user's functions, as `CALLS` do. Each has its name for when it cannot be entered.
CONTROL = {
    "cond": "lax.platform_dependent",
    "custom_linear_solve": "a linear solver",
    "pallas_call": "a Pallas kernel",
    "scan": "a scan with no turns",
    "shard_map": "shard_map",
    "while": "a while loop under vmap",
}
WIDE = "wide arithmetic, as in av.jit,"


def place_of(source_info: Any, is_machinery: bool = False) -> Place:
    backward = compat.in_backward_pass(source_info)
    if is_machinery:
        return Place(backward=backward)
    # flax.linen and equinox name a scope after each module. `einsum` names one after its formula.
    names = (name.removeprefix("eqx.nn.") for name in _scope_names(source_info))
    module = ".".join(name for name in names if name.replace(".", "_").isidentifier())
    return Place(user_span(compat.frames(source_info)), module, backward)


def _scope_names(source_info: Any) -> list[str]:
    """The name stack without its transformations: `a/b` for `jvp(a)/vmap()/b`."""
    text = str(source_info.name_stack) if source_info.name_stack.stack else ""
    return re.sub(r"\w+\(|\)", "", text).split("/")


def within(inner: Place, outer: Place) -> Place:
    """The place of an operation inside a call, given its own and the call's."""
    return Place(
        outer.span if inner.span is CALLER else nearer(inner.span, outer.span),
        ".".join(filter(None, (outer.module, inner.module))),
        inner.backward or outer.backward,
        inner.title or outer.title,
    )


def titled(place: Place, primitive: Any, params: Mapping[str, Any]) -> Place:
    return place if place.span else place._replace(title=str(params.get("name", primitive.name)))


class Identities:
    """Something for each operation that is equal in two turns of a Python loop."""

    def __init__(self) -> None:
        self._previous: Any = None

    def of(self, primitive: Any, source_info: Any) -> Hashable:
        previous, self._previous = self._previous, source_info.traceback
        if source_info.traceback is previous:
            # The equations of an inlined function, or of a derivative, share one stack.
            return None
        return primitive, tuple((id(code), offset) for code, offset in compat.frames(source_info))


def is_machinery(name: str, body: Any, inside_machinery: bool = False) -> bool:
    """Whether a body is JAX's own or ours. Its frames may be an earlier caller's."""
    if is_cached(name, body, inside_machinery):
        return True
    stacks = (compat.frames(each.source_info) for each in compat.opened(body).eqns)
    return name == "jit" and not any(map(user_span, stacks))


def has_own_lines(name: str, params: Mapping[str, Any], inside_machinery: bool = False) -> bool:
    return (name in CALLS or name in CONTROL) and any(
        not is_machinery(name, body.jaxpr, inside_machinery)
        or any(
            has_own_lines(each.primitive.name, each.params, True)
            for each in compat.opened(body.jaxpr).eqns
        )
        for body in compat.sub_jaxprs(params)
    )


def is_wide_program(name: str, params: Mapping[str, Any]) -> bool:
    """Whether it runs a whole function in wide arithmetic, as `av.jit` does."""
    if name == "wide":
        return hasattr(params["formula"], "quantities")
    equations = compat.opened(params["jaxpr"]).eqns if name == "jit" else ()
    return any(
        each.primitive.name == "wide" and not getattr(each.params["formula"], "is_traced", True)
        for each in equations
    )
