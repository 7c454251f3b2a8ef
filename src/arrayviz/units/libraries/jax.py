"""JAX arrays and tracers as the values of quantities."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from arrayviz.units.libraries import NUMPY_HINTS, DeviceLibrary, Function
from arrayviz.units.libraries.dtypes import Array, DType, Extent, host_extent

ARRAY_TYPES = (jax.Array, jax.core.Tracer)
DEVICE_TYPES = (jax.Device, jax.sharding.Sharding)
# A TPU's float64 is a pair of float32s, with no more range than one.
_PLATFORMS_WITH_FLOAT64 = ("cpu", "gpu")


@jax.jit
def _device_extent(leaf: jax.Array) -> tuple[jax.Array, jax.Array]:
    sizes = jnp.abs(leaf) * 1.0
    counted = (sizes > 0) & jnp.isfinite(sizes)
    peak = jnp.max(sizes, where=counted, initial=0)
    return jnp.minimum(jnp.min(sizes, where=counted, initial=jnp.inf), peak), peak


def _has_float64(leaf: jax.Array) -> bool:
    return all(device.platform in _PLATFORMS_WITH_FLOAT64 for device in leaf.devices())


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


def _interp(
    x: Array, xp: Array, fp: Array, left: Any = None, right: Any = None, period: Any = None
) -> Array:
    """JAX takes points less than 1e-14 apart for one, and photon energies in joules are closer."""
    x, xp = jnp.asarray(x), jnp.asarray(xp)
    size = jax.lax.stop_gradient(jnp.max(jnp.abs(xp)))
    size = jnp.where((size > 0) & (size < 1e-6), size, 1)
    return jnp.interp(
        x / size, xp / size, fp, left, right, None if period is None else period / size
    )


class Jax(DeviceLibrary):
    name = "jax"
    namespace = jnp
    tracer_types = (jax.core.Tracer,)

    def _function(self, name: str) -> Function:
        if name == "interp":
            return jax.jit(_interp)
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

    def unreadable(self, leaf: Array) -> str | None:
        if self.is_traced(leaf):
            return "traced"
        if leaf.is_deleted():
            return "deleted"
        return None if leaf.is_fully_addressable or leaf.is_fully_replicated else "partly remote"

    def from_host(self, array: Any) -> Any:
        return jnp.asarray(array)

    def to_device(self, leaf: Array, device: Any) -> Any:
        return jax.device_put(leaf, device)

    def is_in_host_memory(self, leaf: Array) -> bool:
        return not self.is_traced(leaf) and _in_host_memory(leaf.sharding)

    def extent(self, leaf: Array) -> Extent:
        if self.is_in_host_memory(leaf):
            return host_extent(np.asarray(leaf))
        with jax.ensure_compile_time_eval():
            # An explicit transfer, which JAX's transfer guard lets through.
            return Extent(*map(float, jax.device_get(_device_extent(leaf))))

    @contextmanager
    def allowing_float64(self) -> Iterator[None]:
        with (
            jax.enable_x64(True),
            jax.numpy_dtype_promotion("standard"),
            # Conversion factors go to the device, which the user did not ask for and cannot avoid.
            jax.transfer_guard_host_to_device("allow"),
            # Values that can be read stay so, also while a function around them is traced.
            jax.ensure_compile_time_eval(),
        ):
            yield

    def widened(self, leaf: Array) -> Array:
        if not _has_float64(leaf):
            leaf = jax.device_put(leaf, jax.devices("cpu")[0])
        return super().widened(leaf)

    def narrowed(self, values: Array, dtype: DType | None, like: Array) -> Array:
        if not isinstance(values, jax.Array):
            return values
        # Indices came out as int64 only because float64 was allowed.
        values = values.astype(dtype or (np.int32 if values.dtype == np.int64 else values.dtype))
        if _has_float64(like):
            return values
        return jax.device_put(values, like.sharding if like.shape == values.shape else None)

    def place(self, leaf: Array) -> str:
        if self.is_traced(leaf):
            return "a traced JAX array"
        names = sorted(f"{device.platform}:{device.id}" for device in leaf.devices())
        return f"a JAX array on {', '.join(names)}"

    def wait(self, leaf: Array) -> None:
        leaf.block_until_ready()

    def restored(self, array: Any, **traits: Any) -> Any:
        return jnp.asarray(array) if jnp.result_type(array) == array.dtype else array

    def barrier(self, leaf: Array) -> Any:
        return jax.lax.optimization_barrier(leaf) if self.is_traced(leaf) else leaf

    def compile(self, function: Function) -> Function:
        return jax.jit(function, inline=True)

    def update(self, leaf: Array, index: Any, operation: str, values: Any, **options: Any) -> Any:
        return getattr(jnp.asarray(leaf).at[index], operation)(values, **options)


LIBRARY = Jax()
