"""From a JAX array back to the event that it owes its NaN or infinity to."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from arrayviz.trace.expression import BadArgument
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
from arrayviz.trace.nans.reach import Named
from arrayviz.trace.nans.records import Culprit
from arrayviz.trace.nans.replay import Programs, Replay
from arrayviz.trace.nans.tape import Tape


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


def blame(tape: Tape, leaves: Named) -> tuple[Culprit, Any]:
    """Replays the tape: to learn when, then which element, then where its infinity came from.

    It gives the culprit for the leaves, and the array in which that appeared.
    """
    programs = Programs(Counter(step.place.params.get("jaxpr") for step in tape.steps))

    def replay(focus: int = -1, *stops: int) -> tuple[Replay, list[Any]]:
        run = Replay(programs, focus, (focus, *stops) if focus >= 0 else ())
        with _plain_settings():
            return run, tape.replay(run, [leaf for _, leaf in leaves])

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
            found, event = replace(root, becomes_nan=found), run.seen[earlier][0]

    path, value = leaves[leaf]
    position = np.unravel_index(labels[leaf].argmin(), np.shape(value))
    return replace(found, reaches=path + index_text(position)), event.value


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
