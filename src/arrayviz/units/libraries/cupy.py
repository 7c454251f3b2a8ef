"""CuPy arrays as the values of quantities."""

from typing import Any

import cupy

from arrayviz.units.libraries import Function
from arrayviz.units.libraries.dtypes import Array
from arrayviz.units.libraries.eager import EagerLibrary

ARRAY_TYPES = (cupy.ndarray,)
DEVICE_TYPES = (cupy.cuda.Device,)


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    return a.clip(min if a_min is None else a_min, max if a_max is None else a_max)


_REPLACEMENTS: dict[str, Function] = {"clip": _clip}


class CuPy(EagerLibrary):
    """CuPy computes on the current device, so each step first makes the array's device current."""

    name = "cupy"
    namespace = cupy
    array_type = cupy.ndarray
    replacements = _REPLACEMENTS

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


LIBRARY = CuPy()
