"""JAX's devices and buffers."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from arrayviz.jupyter.panel.devices.library import Device, Library, Spans, bare, poll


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

    def is_deleted(self, value: object) -> bool:
        jax = self.module
        is_array = issubclass(type(value), jax.Array) and not issubclass(
            type(value), jax.core.Tracer
        )
        return is_array and value.is_deleted()  # type: ignore[attr-defined]

    def copied(self, array: Any, target: Any) -> Any:
        jax = self.module
        if target is None:
            return jax.device_put(array, may_alias=False)
        # Put straight on a device, an array keeps explicit mesh axes that then no longer exist.
        alone = jax.NamedSharding(jax.sharding.Mesh([target], ("alone",)), jax.P())
        with jax.set_mesh(None):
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

    def is_ready(self, leaf: Any) -> bool:
        dtypes = self.module.dtypes
        return bool(dtypes.issubdtype(leaf.dtype, dtypes.prng_key) or leaf.is_ready())

    def wait(self, leaf: Any) -> None:
        poll(lambda: self.is_ready(leaf))
        leaf.block_until_ready()

    def live_arrays(self) -> list[Any]:
        platforms = {device.platform for device in self._devices()}
        return [array for platform in platforms for array in self.module.live_arrays(platform)]
