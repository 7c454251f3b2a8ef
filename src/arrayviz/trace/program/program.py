"""A traced program, and the programs inside JAX's own objects."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
from jax.extend.core import Var

from arrayviz import jax_compat
from arrayviz.record import Record
from arrayviz.trace.program.compiled import read_compiled
from arrayviz.trace.program.equations import Body, Constant, Equation, flattened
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
    names: Sequence[str] = (),
    units: Sequence[str | None] = (),
) -> Program:
    """`names` are the inputs', and `units` the inputs' followed by the outputs'."""
    names = names or jax_compat.opened(jaxpr).debug_info.arg_names or ()
    if not jax_compat.is_expanded(jaxpr):
        jaxpr = jax_compat.as_run(traced or retraced(jaxpr))
    inner = jax_compat.opened(jaxpr)
    ends = zip([*inner.invars, *inner.outvars], units, strict=False)
    walk = Walk({variable: unit for variable, unit in ends if isinstance(variable, Var)})
    body = walk.body(inner, tuple(map(walk.define, inner.invars, names)))
    equations = tuple(flattened(body.equations))
    return Program(name, body, equations, tuple(walk.constants), jaxpr, traced)


def program_of(obj: object) -> Record | None:
    """The record for a jaxpr or a `Traced`, `Lowered` or `Compiled` object, otherwise None."""
    if isinstance(obj, jax_compat.JAXPR_TYPES):
        return read_program(jax_compat.opened(obj).debug_info.func_name, obj)
    if isinstance(obj, jax.stages.Traced):
        return read_program(obj.fun_name, obj.jaxpr, obj)
    if isinstance(obj, jax.stages.Lowered):
        return read_lowered(obj)
    if isinstance(obj, jax.stages.Compiled):
        return read_compiled(obj)
    return None
