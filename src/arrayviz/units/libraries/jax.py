"""JAX arrays and tracers as the values of quantities."""

import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from arrayviz.units.libraries import NUMPY_HINTS, DeviceLibrary, Function, Rescaled, jax_products
from arrayviz.units.libraries.ranges import host_glance, host_peak, is_normal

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


def _by_triangle(function: Function) -> Function:
    """NumPy reads only the triangle that `UPLO` names, where JAX would average the two."""

    def eigen(a: Any, UPLO: str | None = None) -> Any:
        if UPLO is not None:
            lower = np.tri(a.shape[-1], dtype=bool)
            a = jnp.where(lower if UPLO.upper() == "L" else lower.T, a, a.mT.conj())
        return function(a, UPLO and UPLO.upper())

    return eigen


class Jax(DeviceLibrary):
    name = "jax"
    namespace = jnp
    tracer_types = (jax.core.Tracer,)

    def _function(self, name: str) -> Function:
        function = super()._function({"fix": "trunc"}.get(name, name))
        return _by_triangle(function) if name in ("linalg.eigh", "linalg.eigvalsh") else function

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

    def glance(self, leaf: Any) -> float | None:
        return host_glance(np.asarray(leaf)) if self._is_viewable(leaf) else None

    def is_normal(self, leaf: Any) -> bool:
        plain = leaf.dtype in (np.float16, np.float32) and leaf.size
        return bool(plain) and self._is_viewable(leaf) and is_normal(np.asarray(leaf))

    def _is_viewable(self, leaf: Any) -> bool:
        return not self.is_traced(leaf) and _in_host_memory(leaf.sharding)

    def remembers(self, leaves: Sequence[Any]) -> bool:
        return any(map(self.is_traced, leaves)) and self.dtype(*leaves) in jax_products.DTYPES

    def remember(self, result: Any, name: str, leaves: Sequence[Any], powers: Sequence[Any]) -> Any:
        if not self.is_traced(result) or result.dtype not in jax_products.DTYPES:
            return result
        if name in ("add", "subtract"):
            return jax_products.remember_sum(result, name, leaves)
        return jax_products.remember(result, name, leaves, [float(each) for each in powers])

    def is_product(self, leaf: Any) -> bool:
        product = jax_products.product_of(leaf)
        return bool(product and not product.is_linear)

    def rescaled(self, leaf: Any, scale: float, typical: float, keep: bool) -> Rescaled | None:
        product = jax_products.needing_range(leaf, scale)
        if product and keep:
            return jax_products.formed_again(leaf, product, 1.0, product.wide), scale, typical
        return product and jax_products.rescaled(leaf, product, scale, typical)

    def multiply(self, leaf: Any, factor: float) -> Any:
        if product := jax_products.needing_range(leaf, factor):
            return jax_products.formed_again(leaf, product, factor)
        result = self.remember(super().multiply(leaf, factor), "multiply", (leaf, factor), (1, 1))
        return jax_products.after_factor(result, factor)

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
        return jax.jit(function, inline=True)

    def update(self, leaf: Any, index: Any, operation: str, values: Any, **options: Any) -> Any:
        return getattr(jnp.asarray(leaf).at[index], operation)(values, **options)


LIBRARY = Jax()
