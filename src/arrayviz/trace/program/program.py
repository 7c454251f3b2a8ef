"""A traced program, and the programs inside JAX's own objects."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jax

from arrayviz.jaxprs import compat
from arrayviz.record import Record
from arrayviz.trace.program.compiled import read_compiled
from arrayviz.trace.program.equations import Body, Constant, Equation, flattened
from arrayviz.trace.program.leaves import Leaf
from arrayviz.trace.program.lowering import Lowering, lower, read_lowered, retraced
from arrayviz.trace.program.walk import Walk


@dataclass(frozen=True, repr=False, eq=False)
class Program(Record):
    """`equations` has the nested equations too, in program order; `body` has them as a tree."""

    name: str
    body: Body
    equations: tuple[Equation, ...]
    constants: tuple[Constant, ...]
    jaxpr: Any
    # JAX's `Traced`, which also knows the arguments' shardings.
    _traced: Any = field(default=None)

    def lower(self, platform: str | None = None) -> Lowering:
        """The StableHLO for "cpu", "cuda", "rocm" or "tpu", whether or not this machine has one.

        For the default device's platform, which is the default, it is compiled too.
        """
        return lower(self.name, self.jaxpr, self._traced, self.equations, platform)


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
    return Program(name, body, equations, tuple(walk.constants), jaxpr, traced)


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
