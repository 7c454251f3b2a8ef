"""Statistics of one cache-sized run of numbers in host memory.

This is apart from the device kernel because it can look before it works: clean data takes five
vectorised passes and no copy, where a kernel without branches needs several times that.
"""

import math
from functools import cache

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.arrays.tally import Tally, nearest_zero

# Short rows keep float32 sums exact to about 1e-7, and enough of them make NumPy release the GIL.
_ROW = 1024
# The longest dot product that BLAS leaves in the calling thread.
_ONE_DOT = 10_000
# Up to here float64 costs next to nothing.
_ALWAYS_FLOAT64 = 2**15


def as_numbers(flat: Values) -> Values:
    """Native integers, float32 or wider floats with the same values; magnitudes if complex."""
    dtype = flat.dtype
    if dtype.kind in "iu" or (dtype.kind == "f" and dtype.itemsize >= 4):
        return flat.astype(dtype.newbyteorder("="), copy=False)
    if dtype.kind in "mM":
        return flat.astype(np.int64)
    if dtype.kind == "b":
        return flat.astype(np.uint8)
    if "complex" in dtype.name:
        return _magnitudes(flat)
    if "int" in dtype.name:
        return flat.astype(np.int8)
    if dtype.name == "bfloat16" or flat.size <= _ALWAYS_FLOAT64:
        return flat.astype(np.float32)
    return np.asarray(_every_value(dtype).take(flat.view(f"u{dtype.itemsize}"), mode="wrap"))


@cache
def _every_value(dtype: np.dtype[np.generic]) -> Values:
    """A look-up table, since the casts from float16 and float8 go element by element."""
    patterns = np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}")
    return patterns.view(dtype).astype(np.float32)


def _magnitudes(flat: Values) -> Values:
    if flat.size > _ALWAYS_FLOAT64 and flat.dtype.kind == "c":
        magnitudes: Values = np.abs(flat)
        if np.isfinite(magnitudes.max()):
            return magnitudes
    wide = flat.astype(np.complex128)
    # abs(inf + nan j) is inf, and a NaN must not hide there.
    return np.where(np.isnan(wide), np.nan, np.abs(wide))


def without(values: Values, gaps: Values) -> Values:
    """`values` but for those at the rising positions `gaps`, in another order.

    The last values move into the gaps, which is several times as fast as a boolean index.
    """
    if not gaps.size:
        return values
    count = values.size - gaps.size
    holes = gaps.searchsorted(count)
    is_kept = np.ones(gaps.size, bool)
    is_kept[gaps[holes:] - count] = False
    kept = values[:count].copy()
    kept[gaps[:holes]] = values[count:].compress(is_kept)
    return kept


def tally_if_finite(
    values: Values, lows: Values | None = None, highs: Values | None = None
) -> Tally | None:
    """The tally of what `as_numbers` gave, or None if a NaN or inf is among them.

    `lows` and `highs` are the extremes of its blocks, if those are known.
    """
    if not values.size:
        return Tally()
    low = np.minimum.reduce(values if lows is None else lows, None).item()
    if not low > -math.inf:
        return None
    high = np.maximum.reduce(values if highs is None else highs, None).item()
    if not high < math.inf:
        return None
    if values.itemsize > 8:
        if math.isinf(float(low)) or math.isinf(float(high)):
            raise OverflowError("the values are beyond the range of a Python float")
        low, high = float(low), float(high)
    zeros = _zeros(values) if low <= 0 <= high else 0
    tally = Tally(count=values.size, zeros=zeros, low=low, high=high, origin=low)
    if low == high:
        return tally
    if values.dtype.kind == "f":
        tally.origin, tally.offset, tally.std = _moments(values, max(-low, high))
        return tally
    tally.origin = nearest_zero(low, high)
    offsets = values - tally.origin if tally.origin else values
    largest = max(tally.origin - low, high - tally.origin)
    is_exact = largest * _ROW < 2**24 and values.size > _ALWAYS_FLOAT64
    floats = offsets.astype(np.float32 if is_exact else np.float64)
    centre, offset, tally.std = _moments(floats, largest)
    tally.offset = centre + offset
    return tally


def _zeros(values: Values) -> int:
    # NumPy counts integers and booleans with vector instructions, but not floats.
    nonzero = values != 0 if values.dtype.kind == "f" else values
    return values.size - int(np.count_nonzero(nonzero))


def _moments(values: Values, largest: float) -> tuple[float, float, float]:
    """(origin, offset of the mean from it, std) of finite floats no larger than `largest`."""
    single = values.itemsize == 4
    if single and (values.size <= _ALWAYS_FLOAT64 or not 1e-10 < largest < 1e15):
        return _moments(values.astype(np.float64), largest)
    if not 1e-130 < largest < 1e130:
        fraction, exponent = math.frexp(largest)
        origin, offset, std = _moments(np.ldexp(values, -exponent), fraction)
        return math.ldexp(origin, exponent), math.ldexp(offset, exponent), math.ldexp(std, exponent)
    origin = 0.0
    mean, mean_square = _means(values)
    if single and largest**2 > 1e4 * mean_square:
        # Outliers swallow their neighbours in a float32 sum.
        return _moments(values.astype(np.float64), largest)
    if mean**2 > 0.8 * mean_square:
        # The variance would be a small difference of large numbers.
        origin = float(values.dtype.type(mean))
        mean, mean_square = _means(values - origin)
    return origin, mean, math.sqrt(max(mean_square - mean**2, 0))


def _means(values: Values) -> tuple[float, float]:
    """The mean of the values and of their squares."""
    is_short = values.size <= _ONE_DOT and values.itemsize > 4
    whole, ones = 0 if is_short else values.size - values.size % _ROW, _ones(values.dtype)
    total = squares = 0.0
    if (rest := values[whole:]).size:
        total, squares = float(rest.dot(ones[: rest.size])), float(rest.dot(rest))
    if whole:
        # A stack of dot products: one matrix product would start BLAS's own threads.
        rows = values[:whole].reshape(-1, 1, _ROW)
        sums = np.empty((2, len(rows), 1, 1), values.dtype)
        np.matmul(rows, ones[:_ROW, None], out=sums[0])
        np.matmul(rows, rows.swapaxes(1, 2), out=sums[1])
        row_total, row_squares = np.add.reduce(sums.reshape(2, -1), 1, np.float64).tolist()
        total, squares = total + row_total, squares + row_squares
    return total / values.size, squares / values.size


@cache
def _ones(dtype: np.dtype[np.floating]) -> Values:
    return np.ones(_ONE_DOT, dtype)
