"""Runs kernels on the device of any Array API array, one operation at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from arrayviz.arrays.boxes import Box
from arrayviz.arrays.device import Kernel
from arrayviz.arrays.records import Values


def _through_dlpack(array: Any) -> Values:
    return np.from_dlpack(array, device="cpu")


@dataclass(frozen=True)
class ArrayApiEngine:
    xp: Any
    data: Any
    to_host: Callable[[Any], Values] = _through_dlpack
    # Turns a piece of `data` into an array that `xp` can compute with.
    decode: Callable[[Any], Any] = lambda piece: piece
    # Each operation makes a temporary of this size.
    box_elements: int = 2**22

    def run(self, kernel: Kernel, box: Box, *constants: object) -> dict[str, Values]:
        xp, values = self.xp, self.decode(self.data[box])
        if xp.isdtype(values.dtype, "real floating") and xp.finfo(values.dtype).bits < 32:
            values = xp.astype(values, xp.float32)
        elif xp.isdtype(values.dtype, ("bool", xp.int8, xp.uint8, xp.int16, xp.uint16)):
            values = xp.astype(values, xp.int32)
        # Libraries built on NumPy would warn of the overflow that the kernels allow for.
        with np.errstate(all="ignore"):
            found = kernel(xp, values, *constants)
        return {name: self.to_host(each) for name, each in found.items()}

    def gather(self, indices: Sequence[Values]) -> Values:
        xp, device = self.xp, self.data.device
        index_type = xp.__array_namespace_info__().default_dtypes(device=device)["indexing"]
        points = tuple(xp.asarray(each, dtype=index_type, device=device) for each in indices)
        return np.array(self.to_host(self.decode(self.data[points])))
