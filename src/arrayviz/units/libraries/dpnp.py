"""dpnp arrays as the values of quantities. Each result stays on its operands' SYCL queue."""

import inspect
from typing import Any

import dpctl
import dpnp
import numpy as np

from arrayviz.arrays.adapters.sycl import device_name, queue_name
from arrayviz.units.libraries import Function, parameters
from arrayviz.units.libraries.dtypes import Array, DType
from arrayviz.units.libraries.eager import EagerLibrary

ARRAY_TYPES = (dpnp.ndarray,)
DEVICE_TYPES = (dpctl.SyclDevice, dpctl.SyclQueue, dpnp.tensor.Device)


def _interp(x: Any, *args: Any, **options: Any) -> Any:
    return (
        dpnp.interp(x.ravel(), *args, **options)
        .reshape(x.shape)
        .astype(dpnp.result_type(x, *args[:2], 1.0))
    )


def _pad(*args: Any, **options: Any) -> Any:
    for key in options.keys() & {"constant_values", "end_values"}:
        options[key] = _numbers(options[key])
    return dpnp.pad(*args, **options)


def _numbers(ends: Any) -> Any:
    if isinstance(ends, (tuple, list)):
        return [_numbers(end) for end in ends]
    return ends.tolist() if hasattr(ends, "tolist") else ends


_REPLACEMENTS: dict[str, Function] = {
    "interp": _interp,
    "pad": _pad,
}


class Dpnp(EagerLibrary):
    name = "dpnp"
    namespace = dpnp
    array_type = dpnp.ndarray
    replacements = _REPLACEMENTS

    def native(self, name: str) -> Function | None:
        """dpnp takes only by keyword much that NumPy also takes by position."""
        function = super().native(name)
        if function is None or not inspect.isfunction(function):
            return function
        own = inspect.getfullargspec(function)
        if own.varargs or not own.kwonlyargs:
            return function
        count = len(own.args)

        def call(*args: Any, **options: Any) -> Any:
            named = dict(zip(parameters(name)[count : len(args)], args[count:], strict=True))
            return function(*args[:count], **named, **options)

        return call

    def place(self, leaf: Array) -> str:
        return f"a dpnp array on {device_name(leaf.sycl_device)}, {queue_name(leaf.sycl_queue)}"

    def location(self, leaf: Array) -> Any:
        return leaf.sycl_queue

    def default_float(self, like: Any) -> Any:
        return np.dtype(np.float64 if like.sycl_device.has_aspect_fp64 else np.float32)

    def to_host(self, leaf: Array) -> Any:
        return dpnp.asnumpy(leaf)

    def upload(self, values: Any, like: Any) -> Any:
        return dpnp.asarray(values, sycl_queue=like.sycl_queue, usm_type=like.usm_type)

    def to_device(self, leaf: Array, device: Any) -> Any:
        return dpnp.asarray(leaf, device=device)

    def widened(self, leaf: Array) -> Array:
        has_float64 = leaf.sycl_device.has_aspect_fp64
        return super().widened(leaf if has_float64 else dpnp.asarray(leaf, device="cpu"))

    def narrowed(self, values: Array, dtype: DType | None, like: Array) -> Array:
        values = super().narrowed(values, dtype, like)
        is_moved = isinstance(values, dpnp.ndarray) and values.sycl_queue != like.sycl_queue
        return self.upload(values, like) if is_moved else values

    def wait(self, leaf: Array) -> None:
        leaf.sycl_queue.wait()

    def traits(self, leaf: Array) -> dict[str, Any]:
        return {"usm_type": leaf.usm_type}

    def restored(self, array: Any, **traits: Any) -> Any:
        leaf = dpnp.asarray(array, usm_type=traits.get("usm_type"))
        return leaf if leaf.dtype == array.dtype else array


LIBRARY = Dpnp()
