"""The range of each dtype, and how much of it the values of a host array use."""

import math
import sys
from functools import lru_cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

PYTHON_NUMBERS = (float, int, complex, bool)
# A glance at an array reads about this many of its values at most.
SAMPLE = 4096


class Limits(NamedTuple):
    """The range of a dtype, and how far from 1 a factor may be for each way of handling it."""

    tiny: float
    max: float
    # Applied without a look at the values.
    free: float
    # Applied if the values are seen to allow it. Traced, it waits for other factors to cancel it.
    moderate: float
    # Waits, but is applied where JAX needs pytrees to agree in structure.
    large: float
    # The same for a factor below 1. Values too small for the dtype are rarer than those too large.
    small: float

    def holds(self, peak: float) -> bool:
        return peak == 0 or self.tiny <= peak <= self.max

    def is_extreme(self, scale: float) -> bool:
        """Whether a pending scale is part of a pytree's structure."""
        return not self.small <= scale <= self.large


HALF = Limits(2.0**-14, 65504.0, 4.0, 128.0, 128.0, 2.0**-7)
SINGLE = Limits(2.0**-126, 3.3895e38, 2.0**14, 2.0**40, 2.0**84, 2.0**-116)
DOUBLE = Limits(sys.float_info.min, sys.float_info.max, 2.0**500, 2.0**500, 2.0**700, 2.0**-700)


def dtype_name(dtype: Any) -> str:
    return str(getattr(dtype, "name", dtype)).removeprefix("torch.")


@lru_cache(256)
def numpy_dtype(dtype: Any) -> np.dtype[Any]:
    """NumPy's dtype for that of any library, or for anything that names one."""
    if type(dtype).__module__ != "torch":
        return np.dtype(dtype)  # type: ignore[no-any-return]
    name = dtype_name(dtype)
    return np.dtype(getattr(import_module("ml_dtypes"), name, name))


@lru_cache(256)
def limits_of(dtype: Any) -> Limits:
    name = dtype_name(dtype)
    if name in ("float32", "complex64", "bfloat16"):
        return SINGLE
    return HALF if "float" in name and dtype.itemsize <= 2 else DOUBLE


@lru_cache(256)
def is_inexact(dtype: Any) -> bool:
    # By name, because bfloat16 and its kin are not NumPy floats. JAX's float0 has no size.
    name = dtype_name(dtype)
    return ("float" in name or "complex" in name) and dtype.itemsize > 0


def host_peak(values: Any) -> float:
    if type(values) in PYTHON_NUMBERS:
        peak = float(abs(values))
        return peak if peak < math.inf else 0.0
    if not values.size:
        return 0.0
    if values.size > SAMPLE and values.dtype.kind == "f":
        peak = max(float(values.max()), -float(values.min()))
    else:
        # For a small array argmax takes a third of the time of max.
        magnitudes = abs(values)
        peak = float(magnitudes.item(magnitudes.argmax()))
    if peak < math.inf:
        return peak
    return float(np.max(abs(values), where=np.isfinite(values), initial=0))


def host_glance(values: Any) -> float:
    """`host_peak` of evenly spaced values, the first and last among them."""
    if values.size <= SAMPLE:
        return host_peak(values)
    # An odd step is less likely to meet the same column of every row.
    step = values.size // (SAMPLE // 4) | 1
    return host_peak(np.append(values.flat[::step], values.flat[-1]))


def is_normal(values: Any) -> bool:
    """Whether no value of a real array is inf or NaN, and the largest has all of its digits."""
    signed, unsigned, least, infinity = _bit_patterns(values.dtype)
    # As integers, because NumPy compares 16-bit floats one at a time.
    bits = _largest(values.view(unsigned))
    if bits >= (sign := 1 << 8 * values.itemsize - 1):
        bits = max(bits - sign, _largest(values.view(signed)))
    return least <= bits < infinity


def _largest(values: Any) -> int:
    return int(values.max() if values.size > SAMPLE else values.item(values.argmax()))


@lru_cache(16)
def _bit_patterns(dtype: Any) -> tuple[Any, Any, int, int]:
    """The integer dtypes of the same width, and the bits of the least normal number and of inf."""
    signed, unsigned = np.dtype(f"i{dtype.itemsize}"), np.dtype(f"u{dtype.itemsize}")
    least, infinity = np.array([limits_of(dtype).tiny, np.inf], dtype).view(unsigned).tolist()
    return signed, unsigned, least, infinity
