"""From a result back to the event that it owes its NaN or infinity to."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from astropy import units

from arrayviz.trace.expression import BadArgument, parse
from arrayviz.trace.nans.culprit import culprit_of, index_text
from arrayviz.trace.nans.events import Event
from arrayviz.trace.nans.labels import (
    BACKWARD,
    COMPUTED_INF,
    END_OF_TIME,
    FINITE,
    GIVEN_INF,
    UNFOCUSED,
    number_in,
)
from arrayviz.trace.nans.overflow import ENABLE_X64, OVERFLOW, in_larger_units
from arrayviz.trace.nans.records import AllFinite, Culprit
from arrayviz.trace.nans.replay import Programs, Replay
from arrayviz.trace.nans.tape import NoNumbers, Tape, numbers_in, record
from arrayviz.trace.program.tracing import parameter_names
from arrayviz.units.quantity import Quantity

Call = Callable[[dict[str, Any]], Any]


def first_nan(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Culprit | None:
    """Where the NaN or infinity in `function(*args, **kwargs)` came from; None if it has none.

    Blame follows the data element by element, so a NaN that is masked on the way is not blamed.
    Of those that reach the result, a NaN goes before an infinity, and then the earliest.
    """
    if not callable(function):
        raise TypeError(
            f"first_nan needs a function, not {type(function).__name__}: write first_nan(f, x), "
            "with the arguments apart."
        )
    names = parameter_names(function, len(args), kwargs)
    # A model that is called is an argument too: its weights may hold the NaN.
    own = f"<{type(function).__name__}>"
    arguments = dict(zip((own, *names), (function, *args, *kwargs.values()), strict=True))

    def call(values: dict[str, Any]) -> Any:
        positional = [values[name] for name in names[: len(args)]]
        return values[own](*positional, **{name: values[name] for name in kwargs})

    try:
        return _search(call, arguments)
    except NoNumbers as error:
        raise TypeError(
            f"The function returned a {error}, with no JAX or NumPy array or number to check."
        ) from None


def first_nan_in_expression(text: str, namespace: Mapping[str, Any]) -> Culprit | AllFinite:
    """The same for a Python expression, whose arguments are the variables that it names."""
    expression = parse(text, namespace)
    try:
        found = _search(
            lambda values: expression.evaluate(expression.tree, dict(values)), expression.variables
        )
    except NoNumbers as error:
        raise BadArgument(
            f"{expression.text} is a {error}, with no JAX or NumPy array or number to check. "
            "Give a call that returns arrays, as in f(x)."
        ) from None
    return found or AllFinite(expression.source_of(expression.tree))


def _search(call: Call, arguments: dict[str, Any]) -> Culprit | None:
    with jax.debug_nans(False), jax.debug_infs(False), np.errstate(all="ignore"):
        found = _blame(record(call, arguments))
        if found and (found.origin == "constant" or _blames_constant(found)):
            # What NumPy or Python computes from the arguments looks like a constant to JAX.
            # The function may not take JAX arrays in their place, and then the answer stands.
            with suppress(Exception):
                moved = _as_jax_arrays(arguments)
                found = (moved and _blame(record(call, moved))) or found
                found = _if_narrowed(found, arguments)
        if found and found.reason.startswith(OVERFLOW):
            remedy = in_larger_units(arguments, lambda values: not record(call, values).results)
            found = replace(found, advice=(*remedy, *found.advice))
        return found


def _if_narrowed(found: Culprit, arguments: dict[str, Any]) -> Culprit:
    """Tells an argument that was infinite from one that became so on its way into JAX."""
    leaves = dict(leaf for name, tree in arguments.items() for leaf in numbers_in(tree, name))
    given = np.asarray(leaves[found.argument])[found.index] if found.argument else np.nan
    if not np.isfinite(given):
        return found
    reason = f"{OVERFLOW}: the argument has {given:.3g}, and JAX narrows it to {found.dtype}."
    return replace(found, reason=reason, advice=(f"float64 would hold it: {ENABLE_X64}.",))


def _blames_constant(found: Culprit) -> bool:
    return any(each.value is not None and np.isinf(each.value) for each in found.operands)


def _as_jax_arrays(arguments: dict[str, Any]) -> dict[str, Any] | None:
    """None if nothing would change. Beside arrays, a finite Python number may be a setting."""
    has_arrays = any(hasattr(leaf, "shape") for _, leaf in numbers_in(arguments, ""))
    changed = False

    def move(leaf: Any) -> Any:
        nonlocal changed
        is_host_array = isinstance(leaf, np.ndarray | np.generic) and leaf.dtype.kind in "fc"
        is_data = isinstance(leaf, float | complex) and not (has_arrays and np.isfinite(leaf))
        if not (is_host_array or is_data):
            return leaf
        changed = True
        if isinstance(leaf, units.Quantity):
            return Quantity(jnp.asarray(leaf.value), leaf.unit)
        return jnp.asarray(leaf)

    moved = {name: jax.tree.map(move, tree) for name, tree in arguments.items()}
    return moved if changed else None


@contextmanager
def _plain_settings() -> Iterator[None]:
    """The user's strictness is meant for their code, not for the arithmetic on labels."""
    with (
        jax.disable_jit(False),
        jax.numpy_dtype_promotion("standard"),
        jax.numpy_rank_promotion("allow"),
        jax.transfer_guard("allow"),
    ):
        yield


def _blame(tape: Tape) -> Culprit | None:
    """Replays the tape: to learn when, then which element, then where its infinity came from."""
    if not tape.results:
        return None
    programs = Programs(Counter(step.place.params.get("jaxpr") for step in tape.steps))

    def replay(focus: int = -1, *stops: int) -> tuple[Replay, list[Any]]:
        run = Replay(programs, focus, (focus, *stops) if focus >= 0 else ())
        with _plain_settings():
            return run, tape.replay(run)

    _, labels = replay()
    label = min(int(each.min()) for each in labels)
    time = number_in(label)
    if time == END_OF_TIME:
        raise BadArgument(f"The NaN appears after more than {END_OF_TIME:,} operations.")
    run, labels = replay(time)
    leaf = min(range(len(labels)), key=lambda position: labels[position].min())
    event, index = _element(run.seen[time], int(labels[leaf].min()))
    backward = bool(label & BACKWARD)
    found = culprit_of(event, index, backward)

    source = int(FINITE if event.inherited is None else event.inherited[index])
    if label < COMPUTED_INF and COMPUTED_INF <= source < FINITE:
        earlier = number_in(source)
        run, _ = replay(earlier, time)
        again = next(each for each in run.seen[time] if each.place.shard == event.place.shard)
        root = culprit_of(*_element(run.seen[earlier], int(again.inherited[index])), backward)
        # An infinity written in the code is there on purpose, so the fault is in its use.
        if source < GIVEN_INF or root.origin == "argument":
            found = replace(root, becomes_nan=found)

    path, value = tape.results[leaf]
    position = np.unravel_index(labels[leaf].argmin(), np.shape(value))
    return replace(found, reaches=path + index_text(position))


def _element(events: list[Event], label: int) -> tuple[Event, tuple[int, ...]]:
    """The shard's event and the index in it that a label in focus names."""
    shape, size = np.shape(events[0].value), np.size(events[0].value)
    if label & UNFOCUSED:
        # Compiled and stepwise arithmetic can round differently, and so miss each other.
        event = events[0]
        number = int(np.isfinite(np.asarray(event.value)).argmin())
    else:
        shard, number = divmod(number_in(label), size)
        event = next((each for each in events if each.place.shard == shard), events[0])
    return event, tuple(map(int, np.unravel_index(number, shape)))
