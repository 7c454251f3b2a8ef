"""Replaying the primitives that have bodies: calls, branches, loops and `shard_map`.

A loop runs compiled. To see an event inside it, it also hands back the state before the turn in
which the event falls, and that one turn is replayed a primitive at a time.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from arrayviz.jaxprs import compat
from arrayviz.jaxprs.primitives import CALLS
from arrayviz.trace.nans.events import Place
from arrayviz.trace.nans.labels import CONSTANT, END_OF_TIME, filled, is_inexact

if TYPE_CHECKING:
    from arrayviz.trace.nans.replay import Labelled, Replay, Values

_CALLS = CALLS | {"custom_linear_solve", "eval_jaxpr"}
_LOOPS = {"scan", "while"}
# A function that a Python loop calls more often than this is worth compiling with its labels.
_MOST_SLOW_CALLS = 12
_FEWEST_WORTH_COMPILING = 8


class _Turn(NamedTuple):
    """The state of a loop before one turn."""

    number: Any
    clock: Any
    carry: list[Any]
    labels: list[Any]


def can_enter(place: Place, operands: "Values") -> bool:
    name = place.primitive.name
    if name not in _CALLS and name not in _LOOPS and name not in ("cond", "shard_map"):
        return False
    # A replay would write to mutable arrays a second time, and labels do not follow them.
    return not any(isinstance(operand, jax.Ref) for operand in operands) and not any(
        isinstance(variable.aval, jax.ref.AbstractRef)
        for body in compat.sub_jaxprs(place.params)
        for equation in compat.opened(body.jaxpr).eqns
        for variable in equation.invars
    )


def enter(run: "Replay", place: Place, operands: "Values", labels: "Values") -> "Labelled":
    name = place.primitive.name
    if name in _LOOPS:
        labels, carried = list(labels), _carried(place)
        labels[carried] = run.read_constants(operands[carried], labels[carried], place)
    if run.traced or not (name in _LOOPS or name == "shard_map" or _is_frequent(run, place)):
        return _inline(run, place, operands, labels)[0]
    return compiled(run, place, operands, labels)


def _is_frequent(run: "Replay", place: Place) -> bool:
    body = place.params.get("jaxpr") if place.primitive.name == "jit" else None
    if body is None or len(compat.opened(body).eqns) < _FEWEST_WORTH_COMPILING:
        return False
    return run.programs.calls[body] > _MOST_SLOW_CALLS


def _inline(
    run: "Replay", place: Place, operands: "Values", labels: "Values", stop: Any = None
) -> tuple["Labelled", _Turn | None]:
    name, params = place.primitive.name, place.params
    if name in _LOOPS:
        return _loop(run, place, operands, labels, stop)
    if name == "cond":
        return _branch(run, place, operands, labels), None
    if name == "shard_map":
        return _shards(run, place, operands, labels), None
    if name == "custom_linear_solve":
        counts = params["const_lengths"]
        start = counts.matvec + counts.vecmat
        kept = [*range(start, start + counts.solve), *range(sum(counts), len(operands))]
        operands, labels = [operands[i] for i in kept], [labels[i] for i in kept]
        return run.body(params["jaxprs"].solve, operands, labels, place), None
    return run.body(compat.sub_jaxprs(params)[0].jaxpr, operands, labels, place), None


def compiled(run: "Replay", place: Place, operands: "Values", labels: "Values") -> "Labelled":
    def program(operands: Any, labels: Any, clock: Any, focus: Any, stop: Any) -> Any:
        traced = replace(run, focus=focus, stops=(), clock=clock, traced=True)
        return *_inline(traced, place, operands, labels, stop), traced.clock

    key = place.primitive, place.backward, *place.params.items()
    function = run.programs.compiled.setdefault(key, jax.jit(program))
    start = run.clock
    ahead = sorted(stop for stop in run.stops if stop >= start)
    for stop in ahead or [0]:
        (results, found), turn, end = function(
            operands, labels, *map(np.int32, (start, run.focus, stop))
        )
        if not ahead or stop >= int(end):
            break
        _visit(replace(run, stops=(stop,)), place, operands, labels, turn)
    run.clock = min(int(end), END_OF_TIME)
    return results, _on_host(found)


def _visit(run: "Replay", place: Place, operands: "Values", labels: "Values", turn: Any) -> None:
    """Replays enough of an equation for `run` to see the event at which it stops."""
    if place.primitive.name == "shard_map":
        traced = replace(run, traced=True)
        program = jax.jit(lambda *arguments: _shards(traced, place, *arguments))
        jax.block_until_ready(program(operands, labels))
        jax.effects_barrier()
    elif turn is None:
        _inline(run, place, operands, labels)
    else:
        turn = _Turn(int(turn.number), int(turn.clock), turn.carry, _on_host(turn.labels))
        _turn(run, place, operands, labels, turn)


def _on_host(labels: "Values") -> list[Any]:
    return [None if label is None else np.asarray(label) for label in labels]


def _as_arrays(values: "Values", labels: "Values") -> list[Any]:
    """Labels whose structure depends on the types alone, as carries and branches need."""
    pairs = zip(values, labels, strict=True)
    return [filled(jnp, label, value) if is_inexact(value) else None for value, label in pairs]


def _carried(place: Place) -> slice:
    params = place.params
    if place.primitive.name == "while":
        return slice(params["cond_nconsts"] + params["body_nconsts"], None)
    constants, carried = compat.scan_counts(params)
    return slice(constants, constants + carried)


def _turn(
    run: "Replay", place: Place, operands: "Values", labels: "Values", turn: _Turn
) -> tuple[_Turn, "Labelled"]:
    """The state after one turn, and what a scan stacks of it."""
    params, carried = place.params, _carried(place)
    is_scan, number = place.primitive.name == "scan", turn.number
    if is_scan and params["reverse"]:
        number = params["length"] - 1 - number

    def of_turn(items: "Values", carry: list[Any]) -> list[Any]:
        rows = [
            item if item is None or item is CONSTANT else _row(item, number)
            for item in (items[carried.stop :] if is_scan else ())
        ]
        return [*items[params.get("cond_nconsts", 0) : carried.start], *carry, *rows]

    run = replace(run, clock=turn.clock)
    body = params["jaxpr" if is_scan else "body_jaxpr"]
    inputs = of_turn(operands, turn.carry), of_turn(labels, turn.labels)
    results, found = run.body(body, *inputs, place.in_turn(number))
    if run.traced:
        found = _as_arrays(results, found)
    count = len(turn.carry)
    clock = run.xp.minimum(run.clock, END_OF_TIME)
    after = _Turn(turn.number + 1, clock, results[:count], found[:count])
    return after, (results[count:], found[count:])


def _row(array: Any, number: Any) -> Any:
    if type(array) is np.ndarray and isinstance(number, int):
        return array[number, ...]
    return lax.dynamic_index_in_dim(array, number, keepdims=False, allow_negative_indices=False)


def _loop(
    run: "Replay", place: Place, operands: "Values", labels: "Values", stop: Any
) -> tuple["Labelled", _Turn | None]:
    """With a `stop`, also gives the state before the turn in which the clock passes it."""
    params, carried = place.params, _carried(place)
    carry = list(operands[carried])
    first = _Turn(np.int32(0), jnp.int32(run.clock), carry, _as_arrays(carry, labels[carried]))

    def goes_on(turn: _Turn) -> Any:
        inputs = [*operands[: params["cond_nconsts"]], *turn.carry]
        unlabelled = [None] * len(inputs)
        return replace(run, stops=()).body(params["cond_jaxpr"], inputs, unlabelled, place)[0][0]

    def step(state: Any, _: None = None) -> Any:
        turn, saved = state
        if saved is not None:
            saved = _where(turn.clock <= stop, turn, saved)
        after, stacked = _turn(run, place, operands, labels, turn)
        if "cond_jaxpr" in params and compat.opened(params["cond_jaxpr"]).outvars[0].aval.shape:
            # Under `vmap` the loop goes on until every member of the batch has finished.
            carry, found = _where(goes_on(turn), after[2:], turn[2:])
            after = after._replace(carry=carry, labels=found)
        return (after, saved), stacked

    state = first, None if stop is None else first
    stacked: Labelled = [], []
    if place.primitive.name == "while":
        state = lax.while_loop(lambda s: jnp.any(goes_on(s[0])), lambda s: step(s)[0], state)
    elif params["length"]:
        state, stacked = lax.scan(step, state, length=params["length"], reverse=params["reverse"])
    else:
        return (place.primitive.bind(*operands, **params), [None] * _result_count(params)), None
    last, saved = state
    run.clock = last.clock
    return ([*last.carry, *stacked[0]], [*last.labels, *stacked[1]]), saved


def _result_count(params: Any) -> int:
    return len(compat.opened(params["jaxpr"]).outvars)


def _where(test: Any, chosen: Any, other: Any) -> Any:
    """A choice between two trees, along the leading axes of their leaves."""

    def choose(a: Any, b: Any) -> Any:
        return jnp.where(jnp.expand_dims(test, tuple(range(test.ndim, jnp.ndim(a)))), a, b)

    return jax.tree.map(choose, chosen, other)


def _branch(run: "Replay", place: Place, operands: "Values", labels: "Values") -> "Labelled":
    branches, which = place.params["branches"], operands[0]
    if platforms := place.params.get("branches_platforms"):
        # The branches for other platforms cannot be compiled here.
        which = next(
            number
            for number, names in enumerate(platforms)
            if names is None or {"gpu": "cuda"}.get(b := jax.default_backend(), b) in names
        )
    if platforms or not run.traced:
        chosen = branches[min(max(int(which), 0), len(branches) - 1)]
        return run.body(chosen, operands[1:], labels[1:], place)

    def replaying(branch: Any) -> Callable[[], Any]:
        def replay() -> Any:
            inner = replace(run)
            results, found = inner.body(branch, operands[1:], labels[1:], place)
            return results, _as_arrays(results, found), jnp.int32(inner.clock)

        return replay

    results, found, run.clock = lax.switch(which, [replaying(branch) for branch in branches])
    return results, found


def _shards(run: "Replay", place: Place, operands: "Values", labels: "Values") -> "Labelled":
    params = place.params
    mesh, inputs, outputs = params["mesh"], list(params["in_specs"]), list(params["out_specs"])
    axes = tuple(name for name in mesh.axis_names if name in params["newly_manual_axes"])
    whole = jax.sharding.PartitionSpec()

    def replay(operands: Any, labels: Any, clock: Any, focus: Any) -> Any:
        # A clock that is known stays so, which spares a test for the stop at every event.
        inner = replace(run, focus=focus, clock=run.clock if isinstance(run.clock, int) else clock)
        here = place._replace(shard=lax.axis_index(axes))
        results, found = inner.body(params["jaxpr"], operands, labels, here)
        return results, _as_arrays(results, found), lax.pmax(jnp.int32(inner.clock), axes)

    results, found, run.clock = jax.shard_map(
        replay,
        mesh=mesh,
        in_specs=(inputs, inputs, whole, whole),
        out_specs=(outputs, outputs, whole),
        axis_names=set(axes),
        check_vma=False,
    )(list(operands), list(labels), run.clock, run.focus)
    return results, found
