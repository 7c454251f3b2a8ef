"""Compiled code that gives what eager code would, in a fraction of its time."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
from jax.extend import core

from arrayviz.backends import Function
from arrayviz.backends.dtypes import Array
from arrayviz.jaxprs import compat

_NEEDS_VALUES = (
    jax.errors.ConcretizationTypeError,
    jax.errors.NonConcreteBooleanIndexError,
    jax.errors.TracerIntegerConversionError,
)


def compiled(function: Function) -> Function:
    """Jitted, unless the function branches on a value in Python, which `jax.grad` allows."""

    @jax.jit
    def jitted(*arrays: Array) -> Any:
        jaxpr, shapes = jax.make_jaxpr(lambda: function(*arrays), return_shape=True)()
        with compat.intercepting(_with_opaque_constants):
            results = core.jaxpr_as_fun(jaxpr)()
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    def run(*arrays: Array) -> Any:
        try:
            return jitted(*arrays)
        except _NEEDS_VALUES:
            pass
        return function(*arrays)

    return run


def _with_opaque_constants(
    primitive: core.Primitive, operands: Sequence[Array], params: Mapping[str, Any], _: object
) -> Any:
    """XLA would merge the two divisions by σ into one by σ², which float32 may not hold."""
    opaque = [
        each if isinstance(each, jax.core.Tracer) else jax.lax.optimization_barrier(each)
        for each in operands
    ]
    return primitive.bind(*opaque, **params)
