"""The dtypes of every library under NumPy's names, and the magnitudes in a host array."""

import math
from functools import lru_cache
from importlib import import_module
from typing import Any, NamedTuple, TypeAlias

import numpy as np

# An array of any library, a JAX tracer, or a Python number.
Array: TypeAlias = Any
# A dtype of any library.
DType: TypeAlias = Any

PYTHON_NUMBERS = (float, int, complex, bool)
# This many magnitudes stay in the processor's cache while both of their ends are found.
_CHUNK = 2**16


class Extent(NamedTuple):
    """The least and largest magnitudes other than 0, inf and NaN. Both are 0 if there is none."""

    least: float
    peak: float


def dtype_name(dtype: DType) -> str:
    return str(getattr(dtype, "name", dtype)).removeprefix("torch.")


@lru_cache(256)
def numpy_dtype(dtype: DType) -> np.dtype[Any]:
    """NumPy's dtype for that of any library, or for anything that names one."""
    if type(dtype).__module__ != "torch":
        return np.dtype(dtype)  # type: ignore[no-any-return]
    name = dtype_name(dtype)
    return np.dtype(getattr(import_module("ml_dtypes"), name, name))


def torch_dtype(dtype: DType) -> DType:
    """torch's dtype for anything that names one. None stays None."""
    if dtype is None or type(dtype).__module__ == "torch":
        return dtype
    return getattr(import_module("torch"), dtype_name(np.dtype(dtype)))


@lru_cache(256)
def is_inexact(dtype: DType) -> bool:
    # By name, because bfloat16 and its kin are not NumPy floats. JAX's float0 has no size.
    name = dtype_name(dtype)
    return ("float" in name or "complex" in name) and dtype.itemsize > 0


@lru_cache(256)
def is_narrow(dtype: DType) -> bool:
    """Whether it is a float with less range than float64, in which a formula can overflow."""
    return is_inexact(dtype) and dtype.itemsize < (16 if "complex" in dtype_name(dtype) else 8)


def double_of(dtype: DType) -> np.dtype[Any]:
    return np.dtype(complex if "complex" in dtype_name(dtype) else float)


@lru_cache(64)
def normal_range(dtype: DType) -> Extent:
    """The least and largest magnitudes that a float holds with all of its digits."""
    dtype = numpy_dtype(dtype)
    limits = (np if dtype.isbuiltin == 1 else import_module("ml_dtypes")).finfo(dtype)
    return Extent(float(limits.tiny), float(limits.max))


def host_extent(values: Array) -> Extent:
    if type(values) in PYTHON_NUMBERS:
        size = float(abs(values))
        return Extent(size, size) if size < math.inf else Extent(0.0, 0.0)
    if values.size <= _CHUNK:
        return _chunk_extent(values) if values.size else Extent(0.0, 0.0)
    chunks = np.nditer(values, ["external_loop", "buffered"], buffersize=_CHUNK)
    extents = [each for each in map(_chunk_extent, chunks) if each.peak] or [Extent(0.0, 0.0)]
    return Extent(min(each.least for each in extents), max(each.peak for each in extents))


def _chunk_extent(values: Array) -> Extent:
    # NumPy compares 16-bit floats one at a time.
    sizes = abs(values.astype(np.float32) if values.itemsize <= 2 else values)
    # For a small array argmax takes a third of the time of max.
    least, peak = sizes.item(sizes.argmin()), sizes.item(sizes.argmax())
    if not (least > 0 and peak < math.inf):
        sizes = np.asarray(sizes)[(sizes > 0) & (sizes < math.inf)]
        least, peak = (sizes.min(), sizes.max()) if sizes.size else (0, 0)
    return Extent(float(least), float(peak))
