"""From the primitives of an eager run to rows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import jax
import numpy as np

from arrayviz.jaxprs import compat, unobtrusive
from arrayviz.source import Author
from arrayviz.trace.nnx import unseen_by_flax
from arrayviz.trace.probe.findings import Attached, Findings, source_text, statistics
from arrayviz.trace.probe.in_jax import places, programs, twins
from arrayviz.trace.probe.in_jax.harvest import Call
from arrayviz.trace.probe.in_jax.quantities import Tags
from arrayviz.trace.probe.in_jax.replay import Replay
from arrayviz.trace.probe.in_jax.tallies import errors
from arrayviz.trace.probe.in_jax.values import Value
from arrayviz.trace.probe.lines import Lines, Origin
from arrayviz.trace.probe.records import Place, Row


@contextmanager
def watching(findings: Findings, variables: Mapping[str, object]) -> Iterator[None]:
    tags = Tags(variables)
    watcher = _Watcher(findings, tags)
    try:
        with ExitStack() as stack:
            if findings.options.against:
                stack.enter_context(unobtrusive.keeping_constants())
            stack.enter_context(tags.noted())
            stack.enter_context(unseen_by_flax(compat.intercepting(watcher.run)))
            yield
        watcher.report()
    finally:
        watcher.close()


class _Known(NamedTuple):
    twin: Any = None
    origin: Origin | None = None


class _Watcher:
    def __init__(self, findings: Findings, tags: Tags) -> None:
        self._findings, self._tags = findings, tags
        self._lines = Lines(self._measure, findings.clock)
        self._replay = Replay(findings.options, findings.not_widened)
        self._known = Attached[_Known]()
        self._identities = places.Identities()
        self._rows: list[tuple[Origin, Row]] = []
        self._calls: list[Call] = []

    def run(self, primitive: Any, arrays: Sequence[Any], params: Any, source_info: Any) -> Any:
        if "donated_invars" in params:
            # A value may have to be measured after the call that it was given to.
            params = {**params, "donated_invars": (False,) * len(arrays)}
        place = places.titled(places.place_of(source_info), primitive, params)
        operands = [Value(each, *self._known.get(each) or ()) for each in arrays]
        identity = self._identities.of(primitive, source_info)
        self._lines.begin(place, identity, [(each.origin, each) for each in operands])
        is_wide = places.is_wide_program(primitive.name, params)
        if is_wide:
            self._findings.not_entered[places.WIDE] = None
        if not is_wide and places.has_own_lines(primitive.name, params):
            self._lines.end()
            results = self._enter(primitive, params, operands, place)
        else:
            results = self._whole(primitive, params, operands)
            for each in results:
                is_exponent = is_wide and each.array.dtype == np.int32 and not each.array.shape
                if twins.has_numbers(each.array) and not is_exponent:
                    each.origin = self._lines.made(place, each)
        for each in results:
            if isinstance(each.array, jax.core.Tracer):
                raise TypeError("probe needs values: call it outside jit, grad and vmap.")
            if isinstance(each.array, jax.Array) and not isinstance(each.array, jax.Ref):
                self._known.set(each.array, _Known(each.twin, each.origin))
        return [each.array for each in results] if primitive.multiple_results else results[0].array

    def report(self) -> None:
        self._lines.end()
        for origin, row in self._rows:
            if not origin.is_residual():
                self._findings.add((origin.order,), row)
        with jax.transfer_guard("allow"):
            for call in self._calls:
                call.report(self._findings)

    def close(self) -> None:
        self._known.clear()
        self._tags.clear()

    def _whole(self, primitive: Any, params: Any, operands: list[Value]) -> list[Value]:
        against = self._findings.options.against
        if against and compat.sub_jaxprs(params):
            outcome = self._compiled(primitive, params, operands, None)
            return list(map(Value, outcome.results, outcome.twins))
        arrays = [each.array for each in operands]
        found = primitive.bind(*arrays, **params)
        results = found if primitive.multiple_results else [found]
        if not against:
            return list(map(Value, results))
        has_effects = not all(twins.has_numbers(jax.typeof(each)) for each in arrays)
        with programs.own_settings(against == "float64"):
            return self._replay.with_twins(primitive, params, operands, results, has_effects)

    def _enter(
        self, primitive: Any, params: Any, operands: list[Value], place: Place
    ) -> list[Value]:
        outcome = self._compiled(primitive, params, operands, place)
        order = next(self._findings.clock)
        outside = {
            inner: Origin(inner.place._replace(backward=place.backward), order, -1, True)
            for inner in outcome.facts.origins
            if inner
        }
        self._calls.append(Call(place, order, outcome.harvest, outside))
        origins = [inner and outside[inner] for inner in outcome.facts.origins]
        return list(map(Value, outcome.results, outcome.twins, origins))

    def _compiled(
        self, primitive: Any, params: Any, operands: list[Value], place: Place | None
    ) -> programs.Outcome:
        """Without a `place`, the bodies get no rows."""
        request = programs.Request(
            primitive,
            params,
            self._findings.options,
            place is None,
            bool(place and place.span and place.span.author is Author.USER),
            self._tags.given([each.array for each in operands]) if place else (),
            self._tags.labels,
        )
        outcome = programs.run(request, operands)
        self._findings.not_widened.update(outcome.facts.not_widened)
        self._findings.not_entered.update(outcome.facts.not_entered)
        return outcome

    def _measure(self, origin: Origin, value: Value) -> None:
        options, array, place = self._findings.options, value.array, origin.place
        if isinstance(array, jax.Array) and array.is_deleted():
            return
        gap = error = 0.0 if options.against else None
        if value.twin is not None and array.size:
            with programs.own_settings(options.against == "float64"):
                gap, error = map(float, errors(array, value.twin))
        label, kept = self._tags.of(array), array if options.keep else None
        if label.scale != 1:
            gap = gap and gap * label.scale
            kept = kept if kept is None else np.asarray(kept) * np.float64(label.scale)
        facts = array.shape, str(array.dtype), label.unit, statistics(array, label.scale)
        self._rows.append((origin, Row(place, source_text(place), *facts, gap, error, value=kept)))
