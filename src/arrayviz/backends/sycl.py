"""SYCL devices, and dpnp arrays as the values of quantities. Results stay on their queue."""

import inspect
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import dpctl
import numpy as np

from arrayviz.backends import Function, parameters
from arrayviz.backends.devices import Device, Spans
from arrayviz.backends.dtypes import Array, DType
from arrayviz.backends.eager import EagerLibrary

# dpctl can be installed without dpnp, and then has arrays but none that a quantity can hold.
dpnp: Any = import_module("dpnp") if find_spec("dpnp") else None


def device_name(device: Any) -> str:
    if device.parent_device is None:
        return str(device.filter_string)
    return f"{device_name(device.parent_device)}/sub-{hash(device) % 16**4:04x}"


def queue_name(queue: Any) -> str:
    """Two queues on one device print alike, but their arrays cannot be mixed."""
    return f"queue {hash(queue):x}"


def _capacity(device: Any) -> int | None:
    return None if device.is_cpu else int(device.global_mem_size)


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


class Dpnp(EagerLibrary):
    name = "dpnp"
    packages = ("dpctl", "dpnp")
    array_types = (dpnp.ndarray,) if dpnp else ()
    device_types = (dpctl.SyclDevice, dpctl.SyclQueue, dpnp.tensor.Device) if dpnp else ()
    namespace = dpnp

    def replacements(self) -> Mapping[str, Function]:
        return {"interp": _interp, "pad": _pad}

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

    def devices(self, held: Sequence[Any]) -> list[Device]:
        # Sub-devices are known only from the arrays on them.
        queues = {each.sycl_queue for each in held}
        found = [*dpctl.get_devices(), *(queue.sycl_device for queue in queues)]
        return [
            Device(name, each.name, not each.is_cpu, each, capacity=_capacity(each))
            for name, each in {device_name(each): each for each in found}.items()
        ]

    def copied(self, array: Any, target: Any) -> Any:
        # This gives the device's default queue, so arrays from different queues can be combined.
        moved = array if target is None else array.to_device(target)
        return moved.__array_namespace__().asarray(moved, copy=True)

    def running(self, target: Any, compiling: Spans) -> Any:
        # A process's default device is fixed when it starts.
        return super().running(None, compiling)


LIBRARY = Dpnp()
