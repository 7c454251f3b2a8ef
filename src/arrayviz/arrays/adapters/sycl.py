"""dpnp arrays, and the `usm_ndarray` inside them, on any SYCL device."""

import sys
from functools import partial
from typing import Any

import numpy as np

from arrayviz.arrays.array_api_engine import ArrayApiEngine
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.copied import CopiedPart
from arrayviz.arrays.device import DevicePart
from arrayviz.arrays.engine import Job, Launched
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.memory import distinct_elements
from arrayviz.arrays.records import Placement, Summary, Values
from arrayviz.arrays.source import Part, Source, adapts
from arrayviz.backends.recognition import package_of
from arrayviz.backends.sycl import device_name, queue_name

HOST_PLATFORMS = frozenset({"cpu"})


class _Engine(ArrayApiEngine):
    def launch(self, job: Job) -> Launched:
        # dpctl frees temporaries only once their kernels have run, so boxes must not pile up.
        _wait_for(self.data)
        return super().launch(job)


@adapts("dpnp.dpnp_array")
def adapt_dpnp(array: Any) -> Source:
    return adapt_usm(array.get_array()).relabelled(kind="")


@adapts("dpnp.usm_ndarray", "dpctl.usm_ndarray")
def adapt_usm(array: Any) -> Source:
    library, device, memory = package_of(type(array)), array.sycl_device, array.usm_data
    placement = Placement.on(
        device_name(device),
        array.shape,
        min(distinct_elements(array.shape, array.strides) * array.itemsize, memory.nbytes),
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
        details=(("strides", str(_byte_strides(array))),),
    )

    def parts() -> list[Part]:
        origin = (0,) * array.ndim
        on_host = device.device_type.name in HOST_PLATFORMS
        if array.usm_type == "host" or (array.usm_type == "shared" and on_host):
            return [HostPart(_view(array), origin)]
        tensor = sys.modules[f"{library}.tensor"]
        engine = _Engine(tensor, array, tensor.asnumpy)
        if on_host:
            # The same processor either way, and NumPy's kernels are far faster than unfused ones.
            return [CopiedPart(partial(_copy, tensor, array), engine.gather, origin, array.shape)]
        return [DevicePart(engine, origin, array.shape)]

    address = memory.__sycl_usm_array_interface__["data"][0]
    return Source(summary, parts, (address, memory.nbytes))


def _view(array: Any) -> Values:
    """Of memory that the host can address. DLPack would make a copy."""
    _wait_for(array)
    offset = array.__sycl_usm_array_interface__["offset"] * array.itemsize
    return np.ndarray(array.shape, array.dtype, array.usm_data, offset, _byte_strides(array))


def _copy(tensor: Any, array: Any, box: Box) -> Values:
    """Not `asnumpy`, which copies the whole allocation that a view belongs to."""
    piece = tensor.asarray(array[box], order="C")
    _wait_for(piece)
    octets = sys.modules["dpctl"].memory.as_usm_memory(piece).copy_to_host()
    return np.ndarray(piece.shape, piece.dtype, octets)


def _wait_for(array: Any) -> None:
    sys.modules["dpctl"].utils.SequentialOrderManager[array.sycl_queue].wait()


def _byte_strides(array: Any) -> tuple[int, ...]:
    return tuple(step * array.itemsize for step in array.strides)
