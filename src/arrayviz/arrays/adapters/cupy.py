"""CuPy arrays, reduced on their GPU."""

from collections.abc import Sequence
from typing import Any

import array_api_compat.cupy as xp
import cupy

from arrayviz.arrays.array_api_engine import ArrayApiEngine, Fetcher
from arrayviz.arrays.device import DevicePart
from arrayviz.arrays.engine import Job, Launched
from arrayviz.arrays.memory import distinct_elements
from arrayviz.arrays.records import Placement, Summary, Values
from arrayviz.arrays.source import Source, adapts


class _CupyFetcher(Fetcher):
    def arrays(self, arrays: Sequence[Any]) -> list[Values]:
        with arrays[0].device:
            return super().arrays(arrays)


class _CupyEngine(ArrayApiEngine):
    """CuPy computes on the current device, not on the array's."""

    def fetcher(self) -> Fetcher:
        return _CupyFetcher(self.xp, self.to_host, self.data.device)

    def launch(self, job: Job) -> Launched:
        with self.data.device:
            return super().launch(job)

    def gather(self, indices: Sequence[Values]) -> Values:
        with self.data.device:
            return super().gather(indices)


@adapts(cupy.ndarray)
def adapt(array: Any) -> Source:
    memory, number = array.data.mem, array.device.id
    stored = distinct_elements(array.shape, array.strides) * array.itemsize
    placement = Placement.on(
        f"cuda:{number}",
        array.shape,
        min(stored, memory.size or stored),
        platform="cuda",
        device_kind=cupy.cuda.runtime.getDeviceProperties(number)["name"].decode(),
        memory="device",
    )
    summary = Summary("cupy", array.shape, array.dtype.name, array.nbytes, placement)
    part = DevicePart(_CupyEngine(xp, array, cupy.asnumpy), (0,) * array.ndim, array.shape)
    return Source(summary, lambda: [part], (memory.ptr, memory.size or array.nbytes))
