"""The devices of each array library, and moving arrays to them.

To add a library, write a `Library` and put it in `LIBRARIES`.
"""

import sys
import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from arrayviz.jupyter.panel.rows import arrays_in

# Spans of time.time().
Spans: TypeAlias = list[tuple[float, float]]
# For each buffer, its device and its bytes. A key is the same for all arrays that share it.
Buffers: TypeAlias = dict[Hashable, tuple[str, int]]


@dataclass(frozen=True)
class Device:
    # As a summary's placement names it.
    name: str
    kind: str
    accelerator: bool
    # What the allocator reports, if it does.
    used: int | None = None
    capacity: int | None = None


class Library(Protocol):
    def devices(self) -> list[Device]:
        """May start the library's back end, so it waits until the user has an array of it."""

    def moved(self, array: Any, device: str) -> Any:
        """A copy on `device`. `array` itself if it is there, or if either is another library's."""

    def running(self, device: str | None, compiling: Spans) -> AbstractContextManager[None]:
        """Has new arrays made on `device`, and adds the time spent compiling to `compiling`."""

    def wait(self, value: Any) -> float:
        """Waits, interruptibly, until `value` is computed. Gives the seconds that took."""

    def live_arrays(self) -> list[Any]: ...

    def buffers(self, array: Any) -> Buffers:
        """Empty for an array of another library."""


class Jax:
    @property
    def _jax(self) -> Any:
        return sys.modules["jax"]

    def _devices(self) -> dict[str, Any]:
        jax = self._jax
        found = jax.local_devices()
        if found[0].platform != "cpu" and "cpu" in (jax.config.jax_platforms or "cpu"):
            found = [*found, *jax.local_devices(backend="cpu")]
        return {str(device): device for device in found}

    def _leaves(self, value: Any) -> list[Any]:
        jax = self._jax
        # JAX's own walk of a container crashes on a cycle, so it is given only the arrays.
        leaves = jax.tree.leaves(arrays_in(value)[0])
        return [
            each
            for each in leaves
            if isinstance(each, jax.Array)
            and not isinstance(each, jax.core.Tracer)
            and not each.is_deleted()
        ]

    def devices(self) -> list[Device]:
        found = []
        for name, device in self._devices().items():
            stats = device.memory_stats() or {}
            used, capacity = stats.get("bytes_in_use"), stats.get("bytes_limit")
            found.append(Device(name, device.device_kind, device.platform != "cpu", used, capacity))
        return found

    def moved(self, array: Any, device: str) -> Any:
        jax, target = self._jax, self._devices().get(device)
        if target is None or all(each.devices() == {target} for each in self._leaves(array)):
            return array
        # Put straight on a device, an array keeps explicit mesh axes that then no longer exist.
        alone = jax.NamedSharding(jax.sharding.Mesh([target], ("alone",)), jax.P())
        with jax.set_mesh(None):
            # A real copy, so that donating it cannot delete the user's array.
            copy = jax.device_put(array, alone, may_alias=False)
            return jax.tree.map(lambda leaf: leaf.addressable_data(0), copy)

    @contextmanager
    def running(self, device: str | None, compiling: Spans) -> Iterator[None]:
        jax, thread = self._jax, threading.get_ident()

        def listen(event: str, start: float, end: float, **_: object) -> None:
            if event.startswith("/jax/core/compile/") and threading.get_ident() == thread:
                compiling.append((start, end))

        jax.monitoring.register_event_time_span_listener(listen)
        try:
            if device is None or (target := self._devices().get(device)) is None:
                yield
            else:
                with jax.set_mesh(None), jax.default_device(target):
                    yield
        finally:
            jax.monitoring.unregister_event_time_span_listener(listen)

    def wait(self, value: Any) -> float:
        leaves = self._leaves(value)
        start = time.monotonic()
        # block_until_ready cannot be interrupted.
        for leaf in leaves:
            is_key = self._jax.dtypes.issubdtype(leaf.dtype, self._jax.dtypes.prng_key)
            while not (is_key or leaf.is_ready()):
                time.sleep(min((time.monotonic() - start) / 50, 0.05))
            leaf.block_until_ready()
        return time.monotonic() - start

    def live_arrays(self) -> list[Any]:
        platforms = {device.platform for device in self._devices().values()}
        return [array for platform in platforms for array in self._jax.live_arrays(platform)]

    def buffers(self, array: Any) -> Buffers:
        shards = [shard for leaf in self._leaves(array) for shard in leaf.addressable_shards]
        return {
            (each.device, each.data.unsafe_buffer_pointer()): (str(each.device), each.data.nbytes)
            for each in shards
        }


# By the name of the module. A library is asked only if the user has imported it.
LIBRARIES: dict[str, Library] = {"jax": Jax()}


def imported() -> dict[str, Library]:
    return {name: library for name, library in LIBRARIES.items() if name in sys.modules}
