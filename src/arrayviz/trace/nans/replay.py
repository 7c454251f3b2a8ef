"""Running equations again, with a label beside every element.

The same code serves in two ways. On known values it goes one primitive at a time, and skips the
labels of whatever is finite. Traced, it compiles a loop together with its labels.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Literal

from arrayviz.jaxprs import compat
from arrayviz.trace.nans import control, flow
from arrayviz.trace.nans.events import Event, Place
from arrayviz.trace.nans.labels import (
    BACKWARD,
    COMPUTED_INF,
    CONSTANT,
    END_OF_TIME,
    FINITE,
    GIVEN_INF,
    UNFOCUSED,
    filled,
    has_non_finite,
    is_inexact,
    label_of_constant,
    settled,
)

Values = Sequence[Any]
Labelled = tuple[list[Any], list[Any]]

# `where(mask, x, -inf)` casts and broadcasts the constant first; the blame belongs to the select.
_PREPARATIONS = {"broadcast_in_dim", "convert_element_type", "pvary", "stage"}
_OUTPUT_ONLY = {"debug_callback", "debug_print", "io_callback"}


@dataclass
class Programs:
    """How often the user's run called each body, and what the replays have compiled so far."""

    calls: Counter[Any]
    compiled: dict[Any, Callable[..., Any]] = field(default_factory=dict)


@dataclass
class Replay:
    """One run. Events at the times in `stops` are kept in `seen`: one for each shard."""

    programs: Programs
    focus: Any = -1
    stops: tuple[int, ...] = ()
    clock: Any = 0
    traced: bool = False
    # The `wide` equations so far that may have given a NaN: formula, operands and label.
    formulas: list[tuple[Any, Values, Any]] = field(default_factory=list)
    seen: defaultdict[int, list[Event]] = field(default_factory=lambda: defaultdict(list))

    @property
    def xp(self) -> Any:
        return jnp if self.traced else np

    def body(self, jaxpr: Any, operands: Values, labels: Values, place: Place) -> Labelled:
        inner, constants = compat.opened(jaxpr), getattr(jaxpr, "consts", ())
        scope = dict(zip(inner.invars, zip(operands, labels, strict=True), strict=True))
        for variable, constant in zip(inner.constvars, constants, strict=True):
            scope[variable] = constant, label_of_constant(constant)

        def read(atoms: Values) -> Labelled:
            pairs = [
                (atom.val, label_of_constant(atom.val))
                if isinstance(atom, Literal)
                else scope[atom]
                for atom in atoms
            ]
            return [value for value, _ in pairs], [label for _, label in pairs]

        last_read = {id(atom): each for each in inner.eqns for atom in each.invars}
        last_read.update(dict.fromkeys(map(id, inner.outvars)))
        for equation in inner.eqns:
            if equation.primitive.name in _OUTPUT_ONLY and not equation.outvars:
                continue
            here = place.at(equation.primitive, equation.params, equation.source_info)
            operands, labels = read(equation.invars)
            prepares = equation.primitive.name in _PREPARATIONS and here.span == place.span
            with equation.ctx.manager:
                if prepares and labels[0] is CONSTANT:
                    outcome = _bind(here, operands), [CONSTANT]
                else:
                    outcome = self.equation(here, operands, labels)
            scope.update(zip(equation.outvars, zip(*outcome, strict=True), strict=True))
            for atom in equation.invars:
                if last_read[id(atom)] is equation and not isinstance(atom, Literal):
                    scope.pop(atom, None)
        results, labels = read(inner.outvars)
        return results, self.read_constants(results, labels, place)

    def equation(
        self, place: Place, operands: Values, labels: Values, results: Values | None = None
    ) -> Labelled:
        """`results` are those of the user's own run, which count over a replay's."""
        if not control.can_enter(place, operands):
            results = _bind(place, operands) if results is None else results
            return list(results), self._primitive(place, operands, labels, results)
        replayed, found = control.enter(self, place, operands, labels)
        if results is None:
            return replayed, found
        if place.primitive.name == "jit" and any(map(_is_unexplained, results, found)):
            # Fused operations round differently, so the NaN may need them fused again.
            _, found = control.compiled(self, place, operands, labels)
        return list(results), [
            self.event(Event("operation", place, operands, *pair)) if is_inexact(pair[0]) else None
            for pair in zip(results, found, strict=True)
        ]

    def read_constants(self, values: Values, labels: Values, place: Place) -> list[Any]:
        return [
            self.event(Event("constant", place, (), value)) if label is CONSTANT else label
            for value, label in zip(values, labels, strict=True)
        ]

    def event(self, event: Event) -> Any:
        """Advances the clock, and returns the labels of the event's value."""
        time, xp = self.clock, self.xp
        self.clock = time + 1
        for stop in self.stops:
            self._keep(event, time, stop)
        if not self.traced and not has_non_finite(event.value):
            return None
        value = xp.asarray(event.value)
        numbers = xp.arange(value.size, dtype=np.uint32).reshape(value.shape)
        if event.place.shard is not None:
            numbers += event.place.shard.astype(np.uint32) * np.uint32(value.size)
        unfocused = UNFOCUSED | xp.asarray(xp.minimum(time, END_OF_TIME), np.uint32) << 1
        name = xp.where(time == self.focus, numbers << 1, unfocused)
        infinity = COMPUTED_INF if event.origin == "operation" else GIVEN_INF
        label = settled(xp, value, event.inherited, name, infinity)
        return label | BACKWARD if event.place.backward else label

    def _primitive(
        self, place: Place, operands: Values, given: Values, results: Values
    ) -> list[Any]:
        name, xp = place.primitive.name, self.xp
        if not any(map(is_inexact, results)):
            return self._test(place, operands, given, results)
        labels = self.read_constants(operands, given, place)
        inherited: list[Any] = [None] * len(results)
        has_labels = any(
            label is not None and is_inexact(operand)
            for operand, label in zip(operands, labels, strict=True)
        )
        if has_labels and (self.traced or any(map(has_non_finite, results))):
            call = flow.Call(xp, place.primitive, place.params, operands, labels, results)
            inherited = flow.inherited(flow.relayed(call, given))
        if name == "wide":
            inherited[0] = self._from_earlier_steps(place, operands, results[0], inherited[0])
        found = [
            None
            if not is_inexact(result)
            else label
            if name in flow.MOVES
            else self.event(Event("operation", place, operands, result, label))
            for result, label in zip(results, inherited, strict=True)
        ]
        if name == "wide" and found[0] is not None:
            self.formulas.append((place.params["formula"], operands, found[0]))
        return found

    def _from_earlier_steps(self, place: Place, operands: Values, result: Any, label: Any) -> Any:
        """Each step of a formula of quantities starts again from the inputs, so none reads another.

        A NaN is blamed on the first step that had it. An infinity there may be a large value.
        """
        xp, extends = self.xp, getattr(place.params["formula"], "extends", None)
        for formula, inputs, earlier in self.formulas if extends else ():
            is_part = set(map(id, inputs)) <= set(map(id, operands)) and extends(formula)  # type: ignore[misc]
            if is_part and earlier.shape == np.shape(result):
                is_passed_on = xp.isnan(xp.asarray(result)) & (earlier < COMPUTED_INF)
                label = xp.minimum(
                    filled(xp, label, result), xp.where(is_passed_on, earlier, FINITE)
                )
        return label

    def _test(self, place: Place, operands: Values, labels: Values, results: Values) -> list[Any]:
        """Booleans have no labels, except for `isnan(x)` and `any` of it: see `flow.relayed`."""
        name = place.primitive.name
        if labels and labels[0] is not None and labels[0] is not CONSTANT:
            if name == "ne" and operands[0] is operands[1]:
                return [self.xp.where(labels[0] < COMPUTED_INF, labels[0], FINITE)]
            if name in ("reduce_or", "broadcast_in_dim", "reshape"):
                call = flow.Call(self.xp, place.primitive, place.params, operands, labels, results)
                return flow.inherited(call)
        return [None] * len(results)

    def _keep(self, event: Event, time: Any, stop: int) -> None:
        known = not isinstance(time, jax.core.Tracer)
        if known and time != stop:
            return
        if not self.traced:
            self.seen[stop].append(event)
            return
        place = event.place

        def receive(arrays: Any, turns: list[Any], shard: Any) -> None:
            pairs = zip(place.loops, turns, strict=True)
            loops = tuple(loop._replace(number=int(turn)) for loop, turn in pairs)
            here = place._replace(loops=loops, shard=int(shard))
            self.seen[stop].append(Event(event.origin, here, *jax.tree.map(np.array, arrays)))

        def send() -> None:
            operands = [each for each in event.operands if not is_key(each)]
            arrays = operands, event.value, filled(jnp, event.inherited, event.value)
            jax.debug.callback(receive, arrays, [loop.number for loop in place.loops], place.shard)

        lax.cond(time == stop, send, lambda: None)


def _is_unexplained(result: Any, label: Any) -> bool:
    if not has_non_finite(result):
        return False
    return label is None or bool((~np.isfinite(np.asarray(result)) & (label == FINITE)).any())


def is_key(value: Any) -> bool:
    return hasattr(value, "dtype") and jnp.issubdtype(value.dtype, jax.dtypes.extended)


def _bind(place: Place, operands: Values) -> list[Any]:
    primitive, params = place.primitive, place.params
    # Shards are replayed without the types that say which values vary between them.
    if primitive.name == "pvary":
        return list(operands)
    if primitive.name == "psum_invariant":
        return [lax.psum(operands[0], params["axes"])]
    results = primitive.bind(*operands, **primitive.get_bind_params(params))
    return list(results) if primitive.multiple_results else [results]
