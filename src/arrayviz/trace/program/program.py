"""A traced program, and the programs inside JAX's own objects."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import jax
from jax.sharding import NamedSharding, PartitionSpec, get_abstract_mesh

from arrayviz.jaxprs import compat
from arrayviz.record import Record
from arrayviz.trace.expression import BadArgument
from arrayviz.trace.program import costs
from arrayviz.trace.program.communication import Axes, Transfer
from arrayviz.trace.program.compiled import read_compiled
from arrayviz.trace.program.equations import Body, Constant, Equation, Value, flattened
from arrayviz.trace.program.failure import TraceError, failure_of
from arrayviz.trace.program.leaves import Leaf
from arrayviz.trace.program.lifetimes import Lifetimes, Peak
from arrayviz.trace.program.lowering import Lowering, lower, read_lowered, retraced
from arrayviz.trace.program.partitioning import Partitioning, meshes_in
from arrayviz.trace.program.walk import Walk


@dataclass(frozen=True, repr=False, eq=False)
class Program(Record):
    """`equations` has the nested equations too, in program order; `body` has them as a tree.

    Costs, specs and communication are worked out when they are first asked for.
    """

    name: str
    body: Body
    equations: tuple[Equation, ...]
    constants: tuple[Constant, ...]
    jaxpr: Any
    # Each variable, at the index of its number.
    values: Sequence[Value]
    # Whether a shape has a symbol in it, which leaves nothing to count.
    is_symbolic: bool
    # The axes of each mesh of several devices that the program uses.
    meshes: Sequence[Axes]
    # JAX's `Traced`, which also knows the arguments' shardings.
    _traced: Any = field(default=None)
    _partitioning: Partitioning | None = field(default=None)

    def lower(self, platform: str | None = None) -> Lowering:
        """The StableHLO for "cpu", "cuda", "rocm" or "tpu", whether or not this machine has one.

        For the default device's platform, which is the default, it is compiled too.
        """
        lowering = lower(self.name, self.jaxpr, self._traced, self.equations, platform)
        return replace(lowering, program=self)

    @cached_property
    def charges(self) -> tuple[costs.Charge, ...]:
        return () if self.is_symbolic else tuple(costs.charges_in(self.body))

    @cached_property
    def cost(self) -> costs.Cost | None:
        """FLOPs and bytes made, for all devices together. None for symbolic shapes."""
        return None if self.is_symbolic else costs.cost_of(self.charges)

    @property
    def flops(self) -> int | None:
        """None if a loop's trips are unknown or a primitive is uncounted: `cost` has the rest."""
        return self.cost.flops.known if self.cost and not self.cost.uncounted else None

    @cached_property
    def lines(self) -> tuple[costs.LineCost, ...]:
        """The cost of each source line, in order of first appearance."""
        return costs.by_line(self.charges)

    @cached_property
    def lifetimes(self) -> Lifetimes:
        return Lifetimes(self.body, self.values)

    @cached_property
    def peak(self) -> Peak | None:
        """On each device. None for symbolic shapes."""
        if self.is_symbolic:
            return None
        if not self.meshes:
            return self.lifetimes.peak([value.nbytes for value in self.values])
        sizes = {**{value.number: nbytes for value, nbytes in self.constants}, **self._ask("sizes")}
        return self.lifetimes.peak([sizes.get(value.number, 0) for value in self.values])

    def spec(self, value: Value) -> PartitionSpec | None:
        """How a value is split over the mesh.

        None with no mesh, inside a `shard_map`, and for some of what the compiler drops.
        """
        return self._ask("specs").get(value.number) if self.meshes else None

    @property
    def communication(self) -> tuple[Transfer, ...]:
        """The collectives of a sharded program, which is compiled to find them."""
        return self._ask("transfers") if self.meshes else ()

    def _ask(self, fact: str) -> Any:
        if self._partitioning is None:
            raise BadArgument(
                "A bare jaxpr does not say how its arguments are sharded: use %jaxpr f(x)."
            )
        try:
            return getattr(self._partitioning, fact)
        except Exception as error:
            raise TraceError(failure_of(error, f"Cannot partition {self.name}")) from error


def read_program(
    name: str,
    jaxpr: Any,
    traced: Any = None,
    inputs: Sequence[Leaf] = (),
    results: Sequence[str | None] = (),
    labels: dict[Any, Any] | None = None,
) -> Program:
    """`results` are the results' units, and `labels` the tags that quantities gave to variables."""
    names = [leaf.path for leaf in inputs] or compat.opened(jaxpr).debug_info.arg_names or ()
    if not compat.is_expanded(jaxpr):
        jaxpr = compat.as_run(traced or retraced(jaxpr))
    inner = compat.opened(jaxpr)
    walk = Walk()
    units = None
    if labels is not None:
        from arrayviz.trace.program.quantities import read_units

        # First without units, to refuse a program that is too large.
        Walk().body(inner, ())
        units = read_units(jaxpr, labels, [leaf.tag for leaf in inputs])
    given = tuple(walk.define(v, units, name) for v, name in zip(inner.invars, names, strict=False))
    body = walk.body(inner, given, units=units)
    if results:
        # A quantity can give a value another unit without an equation.
        pairs = zip(body.outputs, results, strict=True)
        body = body._replace(outputs=tuple(value._replace(unit=unit) for value, unit in pairs))
    equations = tuple(flattened(body.equations))
    # A sharded array that the function captures is copied into the program, and spreads nothing.
    types = (getattr(variable.aval, "sharding", None) for variable in inner.invars)
    meshes = meshes_in([*(each.mesh for each in types if each), get_abstract_mesh()], equations)
    partitioning = None
    if meshes and traced:
        shardings = [_sharding(leaf.value) for leaf in inputs] or None
        partitioning = Partitioning(meshes, jaxpr, body, equations, traced, shardings)
    facts = tuple(walk.constants), jaxpr, walk.values, walk.is_symbolic, meshes
    return Program(name, body, equations, *facts, traced, partitioning)


def _sharding(array: object) -> NamedSharding | None:
    sharding = getattr(array, "sharding", None)
    return sharding if isinstance(sharding, NamedSharding) else None


def program_of(obj: object) -> Record | None:
    """The record for a jaxpr or a `Traced`, `Lowered` or `Compiled` object, otherwise None."""
    if isinstance(obj, compat.JAXPR_TYPES):
        return read_program(compat.opened(obj).debug_info.func_name, obj)
    if isinstance(obj, jax.stages.Traced):
        return read_program(obj.fun_name, obj.jaxpr, obj)
    if isinstance(obj, jax.stages.Lowered):
        return read_lowered(obj)
    if isinstance(obj, jax.stages.Compiled):
        return read_compiled(obj)
    return None
