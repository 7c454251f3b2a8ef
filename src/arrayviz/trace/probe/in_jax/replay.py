"""A jaxpr's equations bound again, with their twins and the tallies of what each line made."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Literal

from arrayviz.jaxprs import compat
from arrayviz.jaxprs.primitives import CALLS
from arrayviz.trace.probe.findings import Options
from arrayviz.trace.probe.in_jax import control, places, twins
from arrayviz.trace.probe.in_jax.harvest import Batch, Copy, Enclosing, Harvest, Site
from arrayviz.trace.probe.in_jax.tallies import tally
from arrayviz.trace.probe.in_jax.values import Value
from arrayviz.trace.probe.lines import Lines, Origin
from arrayviz.trace.probe.records import Place

if TYPE_CHECKING:
    from arrayviz.trace.program.quantities import Units


class Context(NamedTuple):
    """What a body inherits from the equation that holds it."""

    place: Place = Place()
    units: "Units | None" = None
    is_machinery: bool = False
    # Whether only its twins are wanted, and no rows.
    silent: bool = False


@dataclass
class Replay:
    options: Options
    not_widened: dict[str, None] = field(default_factory=dict)
    not_entered: dict[str, None] = field(default_factory=dict)
    harvest: Harvest = field(default_factory=Harvest)
    loops: tuple[Enclosing, ...] = ()
    clock: Iterator[int] = field(default_factory=count)

    def __post_init__(self) -> None:
        self.lines = Lines(self._measure, self.clock)

    def body(self, jaxpr: Any, operands: Sequence[Value], context: Context) -> list[Value]:
        inner = compat.opened(jaxpr)
        scope = dict(zip(inner.invars, operands, strict=True))
        scope.update(zip(inner.constvars, map(Value, getattr(jaxpr, "consts", ())), strict=True))

        def read(atoms: Sequence[Any]) -> list[Value]:
            return [Value(each.val) if isinstance(each, Literal) else scope[each] for each in atoms]

        identities = places.Identities()
        for position, equation in enumerate(inner.eqns):
            identity = identities.of(equation.primitive, equation.source_info)
            with equation.ctx.manager:
                results = self._equation(
                    equation, position, identity, read(equation.invars), context
                )
            scope.update(zip(equation.outvars, results, strict=True))
        return read(inner.outvars)

    def primitive(
        self, primitive: Any, params: Mapping[str, Any], operands: Sequence[Value], effects: bool
    ) -> list[Value]:
        """Runs it as it is, and in the wider dtype too unless it has effects."""
        results = twins.bound(primitive, [each.array for each in operands], params)
        return self.with_twins(primitive, params, operands, results, effects)

    def with_twins(
        self,
        primitive: Any,
        params: Mapping[str, Any],
        operands: Sequence[Value],
        results: Sequence[Any],
        effects: bool,
    ) -> list[Value]:
        against, plain = self.options.against, [Value(each) for each in results]
        if against is None or not results:
            return plain
        types = [jax.typeof(each) for each in results]
        wide_types = [twins.wider_type(each, against) for each in types]
        has_twins = any(each.twin is not None for each in operands)
        if not all(map(twins.has_numbers, types)) or (types == wide_types and not has_twins):
            return plain
        found = None
        if not effects:
            wide = [each.exact(against) for each in operands]
            found = twins.second_run(primitive, params, wide, against, self._widened_body)
        if found and all(a.dtype == b.dtype for a, b in zip(found, wide_types, strict=True)):
            return list(map(Value, results, found))
        # Floats that are made from bits, as random numbers are, have lost nothing.
        if any(map(_holds_floats, operands)):
            self.not_widened[primitive.name] = None
        return plain

    @contextmanager
    def apart(self, loop: Enclosing | None = None) -> Iterator[Harvest]:
        """For a body that is traced by itself, and hands out its own harvest."""
        outer = self.harvest, self.loops
        self.harvest, self.loops = Harvest(), (*self.loops, loop) if loop else self.loops
        yield self.harvest
        self.harvest, self.loops = outer

    def finish(self, results: Sequence[Value]) -> None:
        """Measures what is still to be measured at the end of a body."""
        self.lines.end()
        for each in results:
            self.lines.take(each.origin, each)

    def _equation(
        self, equation: Any, position: int, identity: Any, operands: list[Value], context: Context
    ) -> list[Value]:
        name, params = equation.primitive.name, equation.params
        if context.silent:
            return self._whole(equation, operands)
        own = places.place_of(equation.source_info, context.is_machinery)
        place = places.titled(places.within(own, context.place), equation.primitive, params)
        is_wide = places.is_wide_program(name, params)
        is_open = not is_wide and places.has_own_lines(name, params, context.is_machinery)
        contexts = [
            Context(
                place,
                context.units and context.units.inside(position, index),
                places.is_machinery(name, body.jaxpr, context.is_machinery),
            )
            for index, body in enumerate(compat.sub_jaxprs(params) if is_open else ())
        ]
        if is_open and name in CALLS:
            return self._call(equation, operands, contexts[0])
        self.lines.begin(place, identity, [(each.origin, each) for each in operands])
        sources: Sequence[Sequence[Origin | None]] = [()] * len(equation.outvars)
        if is_open and control.can_enter(equation):
            self.lines.end()
            # What a body reads from outside is measured outside, or not at all.
            given = [Value(each.array, each.twin) for each in operands]
            results, sources = control.ENTERED[name](self, params, given, contexts)
            self.lines.begin(place, None, ())
        else:
            results = self._whole(equation, operands)
            if is_open or is_wide:
                self.not_entered[places.CONTROL.get(name, places.WIDE)] = None
            if name == "wide" and not is_wide:
                results[0].in_full = partial(_in_float64, params["formula"], operands)
        for value, variable, inner in zip(results, equation.outvars, sources, strict=True):
            if twins.has_numbers(variable.aval):
                value.unit = context.units.of(variable) if context.units else None
                value.origin = self.lines.made(place, value)
                for origin in filter(None, inner):
                    origin.exits.append(value.origin)
        return results

    def _whole(self, equation: Any, operands: list[Value]) -> list[Value]:
        """An equation whose inner lines get no rows."""
        # Both runs must have the same noise, whatever the sampler rejects on the way.
        is_random = any(
            jnp.issubdtype(getattr(each.aval, "dtype", bool), jax.dtypes.prng_key)
            for each in equation.invars
        ) and not any(each.twin is not None and _holds_floats(each) for each in operands)
        if is_random or not self.options.against:
            arrays = [each.array for each in operands]
            return list(map(Value, twins.bound(equation.primitive, arrays, equation.params)))
        if equation.primitive.name in CALLS:
            results = self._call(equation, operands, Context(silent=True))
            return [Value(each.array, each.twin) for each in results]
        return self.primitive(equation.primitive, equation.params, operands, bool(equation.effects))

    def _call(self, equation: Any, operands: list[Value], context: Context) -> list[Value]:
        params = equation.params
        operands = _placed(operands, params.get("in_shardings"))
        results = self.body(compat.sub_jaxprs(params)[0].jaxpr, operands, context)
        return _placed(results, params.get("out_shardings"))

    def _widened_body(self, jaxpr: Any) -> Any:
        against = self.options.against
        assert against
        types = [each.aval for each in compat.opened(jaxpr).invars]

        def wide(*arrays: Any) -> list[Any]:
            operands = [
                Value(lax.convert_element_type(each, aval.dtype), each)
                if twins.wider_type(aval, against) != aval
                else Value(each)
                for each, aval in zip(arrays, types, strict=True)
            ]
            results = self.body(jaxpr, operands, Context(silent=True))
            return [each.exact(against) for each in results]

        traced = jax.make_jaxpr(wide)(*(twins.wider_type(each, against) for each in types))
        return traced if compat.closed(jaxpr) is jaxpr else compat.opened(traced)

    def _measure(self, origin: Origin, value: Value) -> None:
        aval = jax.typeof(value.array)
        site = Site(origin, aval.shape, str(aval.dtype), value.unit, self.loops)
        array, twin = value.array, value.twin
        if value.in_full and value.unit is not None and aval.dtype == np.float32:
            array, twin = value.in_full(), None
        elif aval.dtype.itemsize < 4:
            # XLA would otherwise read the float32 number that it has not yet rounded.
            array = lax.optimization_barrier(array)
        with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
            self.harvest.batches.append(Batch((site,), tally(array, twin)))
        if self.options.keep:
            self.harvest.copies.append(Copy(site, array, np.True_))


def _in_float64(formula: Any, operands: Sequence[Value]) -> Any:
    """The result of a formula of quantities, of which the `wide` equation gives float32's part."""
    with jax.enable_x64(False):
        jaxpr = jax.make_jaxpr(lambda *arrays: formula(*arrays))(*(v.array for v in operands))
    given = [Value(each.array) for each in operands]
    return Replay(Options("float64", False)).body(jaxpr, given, Context(silent=True))[0].twin


def _holds_floats(value: Value) -> bool:
    return bool(jnp.issubdtype(getattr(jax.typeof(value.array), "dtype", bool), jnp.inexact))


def _placed(values: list[Value], shardings: Sequence[Any] | None) -> list[Value]:
    """The shardings that were given to `jit` still hold when its body is inlined."""
    return [
        Value(lax.with_sharding_constraint(each.array, sharding), each.twin, each.origin, each.unit)
        if isinstance(sharding, jax.sharding.Sharding)
        else each
        for each, sharding in zip(values, shardings or [None] * len(values), strict=True)
    ]
