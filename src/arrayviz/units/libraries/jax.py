"""JAX arrays and tracers as the values of quantities."""

import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from arrayviz.units.libraries import NUMPY_HINTS, DeviceLibrary, Function, host_peak

ARRAY_TYPES = (jax.Array, jax.core.Tracer)
DEVICE_TYPES = (jax.Device, jax.sharding.Sharding)
# Called directly, a kernel skips the checks that an operator makes in Python.
_KERNELS: dict[Function, Function] = {op: jax.jit(op) for op in (operator.mul, operator.truediv)}


@jax.jit
def _device_peak(leaf: jax.Array) -> jax.Array:
    return jnp.max(jnp.abs(leaf), where=jnp.isfinite(leaf), initial=0)


@lru_cache(64)
def _in_host_memory(sharding: Any) -> bool:
    """Whether NumPy can view the array without a copy."""
    return [device.platform for device in sharding.device_set] == ["cpu"]


class Jax(DeviceLibrary):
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

    def place(self, leaf: Any) -> str:
        if self.is_traced(leaf):
            return "a traced JAX array"
        names = sorted(f"{device.platform}:{device.id}" for device in leaf.devices())
        return f"a JAX array on {', '.join(names)}"

    def wait(self, leaf: Any) -> None:
        leaf.block_until_ready()

    def restored(self, array: Any, **traits: Any) -> Any:
        return jnp.asarray(array) if jnp.result_type(array) == array.dtype else array

    def by_number(self, operation: Function, leaf: Any, number: float) -> Any:
        return (operation if self.is_traced(leaf) else _KERNELS[operation])(leaf, number)

    def barrier(self, leaf: Any) -> Any:
        return jax.lax.optimization_barrier(leaf) if self.is_traced(leaf) else leaf

    def compile(self, function: Function) -> Function:
        return jax.jit(function)

    def update(self, leaf: Any, index: Any, operation: str, values: Any, **options: Any) -> Any:
        return getattr(jnp.asarray(leaf).at[index], operation)(values, **options)


LIBRARY = Jax()
