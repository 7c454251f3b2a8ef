"""Loops and branches, with tallies carried through them.

The wider run takes the same branches and the same number of turns, so that it has the same lines.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend import core

from arrayviz.jaxprs import compat
from arrayviz.trace.probe.in_jax import twins
from arrayviz.trace.probe.in_jax.harvest import Batch, Enclosing, Harvest, stretch_length
from arrayviz.trace.probe.in_jax.tallies import NEVER, Tallies, empty, merged
from arrayviz.trace.probe.in_jax.values import Value
from arrayviz.trace.probe.lines import Origin

if TYPE_CHECKING:
    from arrayviz.trace.probe.in_jax.replay import Context, Replay

# An array and its twin, which is None for all arrays without `against`.
Both = tuple[Any, Any]
Params = Mapping[str, Any]
# The results, and for each the origins of what the bodies give for it.
Outcome = tuple[list[Value], Sequence[Sequence[Origin | None]]]

# A scan's trend has at most this many points, each for a stretch of turns. A power of two.
MOST_STRETCHES = 64


def can_enter(equation: Any) -> bool:
    name, params = equation.primitive.name, equation.params
    if name == "while":
        # Members of a batch that have finished go on computing values that are thrown away.
        return not compat.opened(params["cond_jaxpr"]).outvars[0].aval.shape
    # The branches for other platforms cannot be compiled here.
    return name in ENTERED and "branches_platforms" not in params and params.get("length") != 0


class _Body(NamedTuple):
    """A body that has been traced once, since its sites must be the same wherever it is used."""

    run: Callable[[Sequence[Both]], tuple[list[Both], Harvest]]
    # With shapes in place of arrays.
    harvest: Harvest
    origins: list[Origin | None]


def _traced(
    replay: "Replay",
    jaxpr: Any,
    constants: Sequence[Value],
    context: "Context",
    loop: Enclosing | None = None,
) -> _Body:
    origins: list[Origin | None] = []

    def body(inputs: Sequence[Both]) -> tuple[list[Both], Harvest]:
        with replay.apart(loop) as harvest:
            results = replay.body(jaxpr, [*constants, *_values(inputs)], context)
            replay.finish(results)
        origins.extend(each.origin for each in results)
        return _both(replay, results), harvest.packed()

    against = replay.options.against
    types = [
        (each, twins.wider_type(each, against) if against and twins.has_numbers(each) else None)
        for each in (variable.aval for variable in compat.opened(jaxpr).invars[len(constants) :])
    ]
    traced, shapes = jax.make_jaxpr(body, return_shape=True)(types)

    def run(inputs: Sequence[Both]) -> Any:
        flat = core.jaxpr_as_fun(traced)(*jax.tree.leaves(inputs))
        return jax.tree.unflatten(jax.tree.structure(shapes), flat)

    return _Body(run, shapes[1], origins)


def _both(replay: "Replay", values: Sequence[Value]) -> list[Both]:
    against = replay.options.against
    return [
        (v.array, v.exact(against) if against and twins.has_numbers(jax.typeof(v.array)) else None)
        for v in values
    ]


def _values(pairs: Sequence[Both]) -> list[Value]:
    return [Value(*each) for each in pairs]


def _nothing(like: Harvest, stretches: int | None = None) -> Harvest:
    """The harvest of a body that has not run."""
    return Harvest(
        [Batch(sites, empty(each, stretches or len(each.low))) for sites, each in like.batches],
        jax.tree.map(lambda each: jnp.zeros(each.shape, each.dtype), like.copies),
    )


def _counted(totals: list[Batch], found: list[Batch], turn: Any, stretch: Any) -> list[Batch]:
    """`totals` with one more turn. An outer loop puts its own turn in place of an inner one's."""

    def add(total: Tallies, new: Tallies) -> Tallies:
        new = new._replace(first_bad=jnp.where(new.first_bad == NEVER, NEVER, turn))
        if len(total.low) == 1:
            return merged(jnp, total, new)
        old = Tallies(*(lax.dynamic_slice_in_dim(each, stretch, 1) for each in total))
        changes = zip(total, merged(jnp, old, new), strict=True)
        return Tallies(*(lax.dynamic_update_slice_in_dim(a, b, stretch, 0) for a, b in changes))

    with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
        pairs = zip(totals, found, strict=True)
        return [Batch(total.sites, add(total.tallies, new.tallies)) for total, new in pairs]


def _scan(
    replay: "Replay", params: Params, operands: list[Value], contexts: list["Context"]
) -> Outcome:
    constants, carried = compat.scan_counts(params)
    length, reverse = params["length"], params["reverse"]
    loop = Enclosing(next(replay.clock), length)
    body = _traced(replay, params["jaxpr"], operands[:constants], contexts[0], loop)
    # Only the outermost loop has a trend.
    stretches = 1 if replay.loops else min(MOST_STRETCHES, 1 << (length - 1).bit_length())
    turns_in_each = np.int32(stretch_length(length, stretches))

    def step(state: Any, row: list[Both]) -> Any:
        carry, totals, turn = state
        results, found = body.run([*carry, *row])
        totals = _counted(totals, found.batches, turn, lax.div(turn, turns_in_each))
        return (results[:carried], totals, turn + 1), (results[carried:], found.copies)

    given = _both(replay, operands[constants:])
    start = given[:carried], _nothing(Harvest(body.harvest.batches), stretches).batches, np.int32(0)
    (carry, totals, _), (stacked, copies) = lax.scan(
        step, start, given[carried:], length, reverse, params["unroll"]
    )
    if reverse:
        copies = jax.tree.map(lambda each: each[::-1], copies)
    replay.harvest.add(Harvest(totals, copies))
    return _values([*carry, *stacked]), [[each] for each in body.origins]


def _while(
    replay: "Replay", params: Params, operands: list[Value], contexts: list["Context"]
) -> Outcome:
    """Only the last turn's values can be kept, since the number of turns is not known."""
    start, stop = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
    loop = Enclosing(next(replay.clock), None)
    body = _traced(replay, params["body_jaxpr"], operands[start:stop], contexts[1], loop)

    def goes_on(state: Any) -> Any:
        arrays = [*(each.array for each in operands[:start]), *(each for each, _ in state[0])]
        return core.jaxpr_as_fun(params["cond_jaxpr"])(*arrays)[0]

    def step(state: Any) -> Any:
        carry, before, turn = state
        carry, found = body.run(carry)
        return (
            carry,
            Harvest(_counted(before.batches, found.batches, turn, 0), found.copies),
            turn + 1,
        )

    first = _both(replay, operands[stop:]), _nothing(body.harvest), np.int32(0)
    carry, harvest, _ = lax.while_loop(goes_on, step, first)
    replay.harvest.add(harvest)
    return _values(carry), [[each] for each in body.origins]


def _cond(
    replay: "Replay", params: Params, operands: list[Value], contexts: list["Context"]
) -> Outcome:
    pairs = zip(params["branches"], contexts, strict=True)
    bodies = [_traced(replay, jaxpr, operands[1:], context) for jaxpr, context in pairs]

    def taking(chosen: _Body) -> Callable[[], Any]:
        def branch() -> Any:
            results, found = chosen.run([])
            return results, [found if each is chosen else _nothing(each.harvest) for each in bodies]

        return branch

    results, harvests = lax.switch(operands[0].array, [taking(each) for each in bodies])
    for harvest in harvests:
        replay.harvest.add(harvest)
    return _values(results), list(zip(*(each.origins for each in bodies), strict=True))


ENTERED = {"scan": _scan, "while": _while, "cond": _cond}
