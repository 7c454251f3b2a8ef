"""dpnp arrays, and the `usm_ndarray` inside them, on any SYCL device."""

import sys
from typing import Any

import numpy as np

from arrayviz.arrays.array_api_engine import ArrayApiEngine
from arrayviz.arrays.device import DevicePart
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.records import Placement, Summary
from arrayviz.arrays.source import Part, Source, adapts, library_of


@adapts("dpnp.dpnp_array")
def adapt_dpnp(array: Any) -> Source:
    return adapt_usm(array.get_array()).relabelled(kind="")


@adapts("dpnp.usm_ndarray", "dpctl.usm_ndarray")
def adapt_usm(array: Any) -> Source:
    library, device, memory = library_of(type(array)), array.sycl_device, array.usm_data
    placement = Placement.on(
        device_name(device),
        array.shape,
        min(array.nbytes, memory.nbytes),
        platform=f"SYCL {device.backend.name}",
        device_kind=device.name,
        memory=f"USM {array.usm_type}",
    )
    summary = Summary(
        library,
        array.shape,
        array.dtype.name,
        array.nbytes,
        placement,
        kind="usm_ndarray",
        traits=(placement.memory, queue_name(array.sycl_queue)),
        details=(("strides", str(tuple(step * array.itemsize for step in array.strides))),),
    )

    def parts() -> list[Part]:
        origin = (0,) * array.ndim
        if array.usm_type == "host" or (array.usm_type == "shared" and device.is_cpu):
            array.sycl_queue.wait()
            return [HostPart(np.from_dlpack(array, device="cpu"), origin)]
        tensor = sys.modules[f"{library}.tensor"]
        return [DevicePart(ArrayApiEngine(tensor, array, tensor.asnumpy), origin, array.shape)]

    address = memory.__sycl_usm_array_interface__["data"][0]
    return Source(summary, parts, (address, memory.nbytes))


def device_name(device: Any) -> str:
    if device.parent_device is None:
        return str(device.filter_string)
    return f"{device_name(device.parent_device)}/sub-{hash(device) % 16**4:04x}"


def queue_name(queue: Any) -> str:
    """Two queues on one device print alike, but their arrays cannot be mixed."""
    return f"queue {hash(queue):x}"
