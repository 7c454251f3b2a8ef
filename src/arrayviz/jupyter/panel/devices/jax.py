"""JAX's devices and buffers."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from arrayviz.jupyter.panel.devices.library import Buffers, Device, Library, Spans, bare, poll


class Jax(Library):
    name = "jax"
    packages = ("jax",)

    def _devices(self) -> list[Any]:
        jax = self.module
        found = list(jax.local_devices())
        if found[0].platform != "cpu" and "cpu" in (jax.config.jax_platforms or "cpu"):
            found += jax.local_devices(backend="cpu")
        return found

    def leaves(self, arrays: Iterable[object]) -> list[Any]:
        jax = self.module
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
        for device in self._devices():
            stats = device.memory_stats() or {}
            memory = stats.get("bytes_in_use"), stats.get("bytes_limit")
            accelerator = device.platform != "cpu"
            found.append(Device(str(device), device.device_kind, accelerator, device, *memory))
        return found

    def moved(self, array: Any, target: Any) -> Any:
        jax = self.module
        if all(each.devices() == {target} for each in self.leaves([array])):
            return array
        # Put straight on a device, an array keeps explicit mesh axes that then no longer exist.
        alone = jax.NamedSharding(jax.sharding.Mesh([target], ("alone",)), jax.P())
        with jax.set_mesh(None):
            # A real copy, so that donating it cannot delete the user's array.
            copy = jax.device_put(array, alone, may_alias=False)
            return jax.tree.map(lambda leaf: leaf.addressable_data(0), copy)

    @contextmanager
    def running(self, target: Any, compiling: Spans) -> Iterator[None]:
        jax, thread = self.module, threading.get_ident()

        def listen(event: str, start: float, end: float, **_: object) -> None:
            if event.startswith("/jax/core/compile/") and threading.get_ident() == thread:
                compiling.append((start, end))

        jax.monitoring.register_event_time_span_listener(listen)
        try:
            if target is None:
                yield
            else:
                with jax.set_mesh(None), jax.default_device(target):
                    yield
        finally:
            jax.monitoring.unregister_event_time_span_listener(listen)

    def wait(self, leaf: Any) -> None:
        dtypes = self.module.dtypes
        if not dtypes.issubdtype(leaf.dtype, dtypes.prng_key):
            poll(leaf.is_ready)
        leaf.block_until_ready()

    def live_arrays(self) -> list[Any]:
        platforms = {device.platform for device in self._devices()}
        return [array for platform in platforms for array in self.module.live_arrays(platform)]

    def buffers(self, array: Any) -> Buffers:
        shards = [shard for leaf in self.leaves([array]) for shard in leaf.addressable_shards]
        return {
            (each.device, each.data.unsafe_buffer_pointer()): (str(each.device), each.data.nbytes)
            for each in shards
        }
