"""JAX: its devices and buffers, and its arrays and tracers as the values of quantities."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from arrayviz.backends import NUMPY_HINTS, DeviceLibrary, Function
from arrayviz.backends.devices import Device, Spans
from arrayviz.backends.dtypes import Array, DType, Extent, host_extent
from arrayviz.backends.recognition import bare

# A TPU's float64 is a pair of float32s, with no more range than one.
_PLATFORMS_WITH_FLOAT64 = ("cpu", "gpu")


def device_name(device: Any) -> str:
    """As "cuda:0". JAX's own name for a TPU core has its process and coordinates too."""
    return str(device) if device.platform != "tpu" else f"tpu:{device.id}"


def _local_devices() -> list[Any]:
    found = list(jax.local_devices())
    if found[0].platform != "cpu" and "cpu" in (jax.config.values["jax_platforms"] or "cpu"):
        found += jax.local_devices(backend="cpu")
    return found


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
    packages = ("jax",)
    array_types = (jax.Array, jax.core.Tracer)
    device_types = (jax.Device, jax.sharding.Sharding)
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
        names = sorted(map(device_name, leaf.devices()))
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

    def leaves(self, arrays: Iterable[object]) -> list[Any]:
        leaves = jax.tree.leaves(list(map(bare, arrays)))
        return [
            each
            for each in leaves
            if isinstance(each, jax.Array)
            and not isinstance(each, jax.core.Tracer)
            and not each.is_deleted()
        ]

    def devices(self, held: Sequence[Any]) -> list[Device]:
        found = []
        for device in _local_devices():
            stats = device.memory_stats() or {}
            memory = stats.get("bytes_in_use"), stats.get("bytes_limit")
            accelerator = device.platform != "cpu"
            found.append(
                Device(device_name(device), device.device_kind, accelerator, device, *memory)
            )
        return found

    def is_deleted(self, value: object) -> bool:
        is_array = issubclass(type(value), jax.Array) and not issubclass(
            type(value), jax.core.Tracer
        )
        return is_array and value.is_deleted()  # type: ignore[attr-defined]

    def copied(self, array: Any, target: Any) -> Any:
        if target is None:
            return jax.device_put(array, may_alias=False)
        # Put straight on a device, an array keeps explicit mesh axes that then no longer exist.
        alone = jax.NamedSharding(jax.sharding.Mesh([target], ("alone",)), jax.P())
        with jax.set_mesh(None):
            copy = jax.device_put(array, alone, may_alias=False)
            return jax.tree.map(lambda leaf: leaf.addressable_data(0), copy)

    @contextmanager
    def running(self, target: Any, compiling: Spans) -> Iterator[None]:
        thread = threading.get_ident()

        def listen(event: str, start_time: float, end_time: float, **_: object) -> None:
            if event.startswith("/jax/core/compile/") and threading.get_ident() == thread:
                compiling.append((start_time, end_time))

        jax.monitoring.register_event_time_span_listener(listen)
        try:
            if target is None:
                yield
            else:
                with jax.set_mesh(None), jax.default_device(target):
                    yield
        finally:
            jax.monitoring.unregister_event_time_span_listener(listen)

    def is_ready(self, leaf: Any) -> bool:
        return bool(jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key) or leaf.is_ready())

    def live_arrays(self) -> list[Any]:
        platforms = {device.platform for device in _local_devices()}
        return [array for platform in platforms for array in jax.live_arrays(platform)]


LIBRARY = Jax()
