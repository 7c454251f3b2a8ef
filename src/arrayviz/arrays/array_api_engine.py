"""Runs kernels on the device of any Array API array, one operation at a time."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from arrayviz.arrays.engine import Job, Launched, Results
from arrayviz.arrays.records import Values


def _through_dlpack(array: Any) -> Values:
    return np.from_dlpack(array, device="cpu")


@dataclass(frozen=True)
class Fetcher:
    """Joins the results that are on one device, so that they cross to the host together."""

    xp: Any
    to_host: Callable[[Any], Values]
    device: object

    def __call__(self, tickets: Sequence[dict[str, Any]]) -> list[Results]:
        fetched = iter(self.arrays([array for each in tickets for array in each.values()]))
        return [{name: next(fetched) for name in each} for each in tickets]

    def arrays(self, arrays: Sequence[Any]) -> list[Values]:
        """One transfer for each dtype, since the standard cannot view one as another."""
        by_dtype = defaultdict(list)
        for number, array in enumerate(arrays):
            by_dtype[str(array.dtype)].append(number)
        found = {}
        for numbers in by_dtype.values():
            flat = [self.xp.reshape(arrays[number], (-1,)) for number in numbers]
            joined, start = self.to_host(self.xp.concat(flat)), 0
            for number in numbers:
                shape = tuple(arrays[number].shape)
                found[number] = joined[start : (start := start + math.prod(shape))].reshape(shape)
        return [found[number] for number in range(len(arrays))]


@dataclass(frozen=True)
class ArrayApiEngine:
    xp: Any
    data: Any
    to_host: Callable[[Any], Values] = _through_dlpack
    # Turns a piece of `data` into an array that `xp` can compute with.
    decode: Callable[[Any], Any] = lambda piece: piece
    # Each operation makes a temporary of this size.
    box_elements: int = 2**22

    def fetcher(self) -> Fetcher:
        return Fetcher(self.xp, self.to_host, self.data.device)

    def launch(self, job: Job) -> Launched:
        values = self._widened(self.decode(self.data[job.box]))
        # Libraries built on NumPy would warn of the overflow that the kernels allow for.
        with np.errstate(all="ignore"):
            found = job.kernel(self.xp, values, *job.constants, *job.numbers)
        return Launched(self.fetcher(), found)

    def _widened(self, values: Any) -> Any:
        xp = self.xp
        # NumPy's `isdtype`, which CuPy uses, raises for the dtypes that ml_dtypes adds.
        if str(values.dtype).startswith(("bfloat16", "float8")):
            return xp.astype(values, xp.float32)
        if xp.isdtype(values.dtype, "real floating") and xp.finfo(values.dtype).bits < 32:
            return xp.astype(values, xp.float32)
        if xp.isdtype(values.dtype, ("bool", xp.int8, xp.uint8, xp.int16, xp.uint16)):
            return xp.astype(values, xp.int32)
        return values

    def launch_copy(self) -> Launched:
        return Launched(self.fetcher(), {"values": self.decode(self.data)})

    def gather(self, indices: Sequence[Values]) -> Values:
        xp, device = self.xp, self.data.device
        index_type = xp.__array_namespace_info__().default_dtypes(device=device)["indexing"]
        points = tuple(xp.asarray(each, dtype=index_type, device=device) for each in indices)
        return np.array(self.to_host(self.decode(self.data[points])))
