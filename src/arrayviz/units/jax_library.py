"""JAX arrays and tracers as the values of quantities."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from arrayviz.units.libraries import NUMPY_HINTS, SINGLE, Function, Library, host_peak, limits_of

ARRAY_TYPES = (jax.Array, jax.core.Tracer)
_STEP = 100


@jax.jit
def _device_peak(leaf: jax.Array) -> jax.Array:
    return jnp.max(jnp.abs(leaf), where=jnp.isfinite(leaf), initial=0)


@lru_cache(64)
def _in_host_memory(sharding: Any) -> bool:
    """Whether NumPy can view the array without a copy."""
    return [device.platform for device in sharding.device_set] == ["cpu"]


class Jax(Library):
    name = "jax"
    namespace = jnp
    tracer_types = (jax.core.Tracer,)

    def _function(self, name: str) -> Function:
        return super()._function({"fix": "trunc"}.get(name, name))

    def call(self, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        kwargs = {key: value for key, value in kwargs.items() if key not in NUMPY_HINTS}
        if "end_values" in kwargs:
            # jnp.pad takes them as static numbers.
            kwargs["end_values"] = jax.tree.map(float, kwargs["end_values"])
        return super().call(name, args, kwargs)

    def dtype(self, *leaves: Any) -> Any:
        if len(leaves) == 1 and getattr(leaves[0], "dtype", None) == np.float32:
            return leaves[0].dtype
        dtype = jnp.result_type(*leaves)
        return dtype if jnp.issubdtype(dtype, jnp.inexact) else jnp.result_type(float)

    def unreadable(self, leaf: Any) -> str | None:
        if self.is_traced(leaf):
            return "traced"
        if leaf.is_deleted():
            return "deleted"
        return None if leaf.is_fully_addressable or leaf.is_fully_replicated else "partly remote"

    def from_host(self, array: Any) -> Any:
        return jnp.asarray(array)

    def to_device(self, leaf: Any, device: Any) -> Any:
        return jax.device_put(leaf, device)

    def peak(self, leaf: Any) -> float | None:
        if self.is_traced(leaf):
            return None
        if _in_host_memory(leaf.sharding):
            return host_peak(np.asarray(leaf))
        with jax.ensure_compile_time_eval():
            return float(_device_peak(leaf))

    def multiply(self, leaf: Any, factor: float) -> Any:
        dtype = self.dtype(leaf)
        limits = limits_of(dtype)
        if dtype.itemsize <= 2:
            return self.multiply(leaf.astype(jnp.float32), factor).astype(dtype)
        if limits is not SINGLE:
            return leaf * factor
        if 1 / limits.moderate <= abs(factor) <= limits.moderate:
            # 1000 is exact and 0.001 is not, so 3000 m gives 3 km only by division.
            divisor = round(1 / factor)
            exact = 1 < divisor < 2**24 and abs(divisor * factor - 1) < 1e-15
            return leaf / float(divisor) if exact else leaf * factor
        # Steps in one direction cannot leave the range before the result does. The barriers
        # keep XLA from merging them, with each other or with neighbouring constants.
        mantissa, exponent = math.frexp(factor)
        while mantissa != 1 or exponent:
            shift = max(-_STEP, min(_STEP, exponent))
            leaf = _barrier(_barrier(leaf) * math.ldexp(mantissa, shift))
            mantissa, exponent = 1.0, exponent - shift
        return leaf

    def compile(self, function: Function) -> Function:
        return jax.jit(function)

    def update(self, leaf: Any, index: Any, operation: str, values: Any, **options: Any) -> Any:
        return getattr(jnp.asarray(leaf).at[index], operation)(values, **options)


def _barrier(leaf: Any) -> Any:
    return jax.lax.optimization_barrier(leaf) if isinstance(leaf, jax.core.Tracer) else leaf


LIBRARY = Jax()
