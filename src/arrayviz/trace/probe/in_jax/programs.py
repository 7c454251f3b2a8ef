"""The compiled form of a primitive with bodies, for as long as JAX keeps those bodies.

A body is JAX's own trace of the user's function. So a program is out of date only when a plain
call would be too, and holds a closed-over array no longer than JAX does.
"""

import weakref
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax

from arrayviz.jaxprs import compat
from arrayviz.trace.probe.findings import Options
from arrayviz.trace.probe.in_jax import places, twins
from arrayviz.trace.probe.in_jax.harvest import Harvest
from arrayviz.trace.probe.in_jax.replay import Context, Replay
from arrayviz.trace.probe.in_jax.values import Value
from arrayviz.trace.probe.lines import Origin
from arrayviz.trace.probe.records import Place


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class Facts:
    """What tracing found out: the origin of each result, and what was not looked at."""

    origins: list[Origin | None]
    not_widened: dict[str, None]
    not_entered: dict[str, None]


class Outcome(NamedTuple):
    results: list[Any]
    twins: list[Any]
    harvest: Harvest
    facts: Facts


class Request(NamedTuple):
    primitive: Any
    params: Mapping[str, Any]
    options: Options
    # Whether only the twins are wanted, and no rows.
    silent: bool
    # Whether the call is at a line of the user's, which then stands for any library's lines.
    is_users: bool
    # The operands' units, and those that quantities have given to variables.
    tags: tuple[Any, ...]
    labels: Mapping[Any, Any]


@contextmanager
def own_settings(needs_x64: bool) -> Iterator[None]:
    """Tallies hold infinities on purpose. The user's code has been traced by now."""
    with (
        jax.enable_x64(needs_x64 or jax.enable_x64.value),
        jax.debug_nans(False),
        jax.debug_infs(False),
        jax.transfer_guard("allow"),
    ):
        yield


class _Program:
    def __init__(self, needs_x64: bool) -> None:
        self._needs_x64 = needs_x64
        # Set only during a call, or the program would keep its own key alive.
        self._request: Request | None = None
        self._compiled = jax.jit(self._traced)

    def __call__(self, request: Request, operands: Sequence[Value]) -> Outcome:
        self._request = request
        try:
            with own_settings(self._needs_x64):
                outcome: Outcome = self._compiled([(each.array, each.twin) for each in operands])
            return outcome
        finally:
            self._request = None

    def _traced(self, operands: list[tuple[Any, Any]]) -> Outcome:
        assert self._request
        primitive, params, options, silent, is_users, tags, labels = self._request
        arrays = [array for array, _ in operands]
        jaxpr = jax.make_jaxpr(lambda *given: twins.bound(primitive, given, params))(*arrays)
        units = None
        if not silent and (labels or any(tags)):
            from arrayviz.trace.program.quantities import read_units

            units = read_units(jaxpr, dict(labels), tags)
        replay = Replay(options)
        context = Context(Place(places.CALLER if is_users else None), units, silent=silent)
        results = replay.body(jaxpr, [Value(*each) for each in operands], context)
        replay.finish(results)
        origins = [each.origin for each in results]
        # Whether a result is a residual is known only after each call.
        for origin in filter(None, origins):
            origin.is_read_backward = False
        return Outcome(
            [each.array for each in results],
            [each.twin for each in results],
            replay.harvest.packed(),
            Facts(origins, replay.not_widened, replay.not_entered),
        )


_programs: weakref.WeakKeyDictionary[Any, dict[Hashable, _Program]] = weakref.WeakKeyDictionary()


def run(request: Request, operands: Sequence[Value]) -> Outcome:
    bodies = [body.jaxpr for body in compat.sub_jaxprs(request.params)]
    params = compat.with_bodies(request.params, list(map(weakref.ref, bodies)))
    key = request.primitive, *params.items(), *request[2:-1]
    known = _programs.setdefault(bodies[-1], {})
    if key not in known:
        names = {each.primitive.name for body in bodies for each in compat.all_equations(body)}
        known[key] = _Program(request.options.against == "float64" or "wide" in names)
    return known[key](request, operands)
