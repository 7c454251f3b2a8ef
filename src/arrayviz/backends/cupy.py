"""CuPy: its devices, and its arrays as the values of quantities."""

from collections.abc import Mapping, Sequence
from typing import Any

import cupy

from arrayviz.backends import Function
from arrayviz.backends.devices import Device
from arrayviz.backends.dtypes import Array
from arrayviz.backends.eager import EagerLibrary


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    return a.clip(min if a_min is None else a_min, max if a_max is None else a_max)


class CuPy(EagerLibrary):
    """CuPy computes on the current device, so each step first makes the array's device current."""

    name = "cupy"
    packages = ("cupy",)
    array_types = (cupy.ndarray,)
    device_types = (cupy.cuda.Device,)
    namespace = cupy

    def replacements(self) -> Mapping[str, Function]:
        return {"clip": _clip}

    def place(self, leaf: Array) -> str:
        return f"a CuPy array on cuda:{leaf.device.id}"

    def location(self, leaf: Array) -> Any:
        return leaf.device.id

    def run(self, function: Function, anchor: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        with anchor.device:
            return function(*args, **kwargs)

    def multiply(self, leaf: Array, factor: float) -> Any:
        with leaf.device:
            return super().multiply(leaf, factor)

    def cast(self, leaf: Array, dtype: Any, **options: Any) -> Any:
        with leaf.device:
            return leaf.astype(dtype, **options)

    def select(self, leaf: Array, index: Any) -> Any:
        with leaf.device:
            return super().select(leaf, index)

    def update(self, leaf: Array, index: Any, operation: str, values: Any, **options: Any) -> Any:
        with (leaf if isinstance(leaf, cupy.ndarray) else values).device:
            return super().update(leaf, index, operation, values, **options)

    def to_host(self, leaf: Array) -> Any:
        return cupy.asnumpy(leaf)

    def upload(self, values: Any, like: Any) -> Any:
        return self.to_device(values, like.device)

    def to_device(self, leaf: Array, device: Any) -> Any:
        with cupy.cuda.Device(device if isinstance(device, int) else device.id):
            return cupy.asarray(leaf)

    def wait(self, leaf: Array) -> None:
        leaf.device.synchronize()

    def restored(self, array: Any, **traits: Any) -> Any:
        return cupy.asarray(array)

    def devices(self, held: Sequence[Any]) -> list[Device]:
        in_use, found = {each.device.id for each in held}, []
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

    def is_ready(self, leaf: Array) -> bool:
        with leaf.device:
            return bool(cupy.cuda.get_current_stream().done)


LIBRARY = CuPy()
