"""Any array that follows the Array API standard and has no adapter of its own."""

import math
from typing import Any

import numpy as np

from arrayviz.arrays.array_api_engine import ArrayApiEngine
from arrayviz.arrays.device import DevicePart
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.records import Placement, Summary
from arrayviz.arrays.source import Part, Source
from arrayviz.backends.recognition import package_of

_DLPACK_CPU = 1
_STANDARD_DTYPES = (
    "bool",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *("float16", "float32", "float64", "complex64", "complex128"),
)


def adapt(array: Any) -> Source:
    xp, shape = array.__array_namespace__(), tuple(array.shape)
    dtype = next(name for name in _STANDARD_DTYPES if array.dtype == getattr(xp, name, name))
    origin, nbytes = (0,) * len(shape), math.prod(shape) * np.dtype(dtype).itemsize
    # An array with no memory to export may be a recipe, which looking must not run.
    lazy = not hasattr(array, "__dlpack_device__")

    def parts() -> list[Part]:
        if not lazy and array.__dlpack_device__()[0] == _DLPACK_CPU:
            return [HostPart(np.from_dlpack(array), origin)]
        return [DevicePart(ArrayApiEngine(xp, array), origin, shape)]

    placement = Placement.on(str(array.device), shape, nbytes)
    summary = Summary(package_of(type(array)), shape, dtype, nbytes, placement)
    return Source(summary, parts, (id(array), nbytes), lazy=lazy)
