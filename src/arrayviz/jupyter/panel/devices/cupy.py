"""CuPy's devices. Whoever has a CuPy array has started CUDA."""

from collections.abc import Sequence
from typing import Any

from arrayviz.jupyter.panel.devices.library import Device, Library, poll


class CuPy(Library):
    name = "cupy"
    packages = ("cupy",)

    def devices(self, held: Sequence[Any]) -> list[Device]:
        cupy, in_use, found = self.module, {each.device.id for each in held}, []
        for index in range(cupy.cuda.runtime.getDeviceCount()):
            handle, used = cupy.cuda.Device(index), None
            # Making a device current creates a context on it.
            if index in in_use:
                with handle:
                    used = cupy.get_default_memory_pool().used_bytes()
            facts = cupy.cuda.runtime.getDeviceProperties(index)
            kind, capacity = facts["name"].decode(), facts["totalGlobalMem"]
            found.append(Device(f"cuda:{index}", kind, True, handle, used, capacity))
        return found

    def copied(self, array: Any, target: Any) -> Any:
        with array.device if target is None else target:
            return array.copy()

    def wait(self, leaf: Any) -> None:
        with leaf.device:
            stream = self.module.cuda.get_current_stream()
            poll(lambda: stream.done)
