"""The least, greatest and total of each block of a chunk in host memory."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from arrayviz.arrays.grid import Component, Extent, Runs, reduce_blocks
from arrayviz.arrays.records import Values
from arrayviz.arrays.tally import Tally

# MXNet needs a NumPy from before `concat`.
_NUMPY = SimpleNamespace(reshape=np.ndarray.reshape, concat=np.concatenate)
# NumPy's inner loop is vectorised, but starting one costs about as much as this many elements.
_SHORT_LOOP = 32


def reduced(ufunc: np.ufunc, values: Values, runs: tuple[Runs, ...], dtype: Any = None) -> Values:
    result: Values = reduce_blocks(_NUMPY, partial(_fold, ufunc, dtype), values, runs)
    return result


def _fold(ufunc: np.ufunc, dtype: Any, values: Values) -> Any:
    _, _, length, inner = values.shape
    if (length if inner == 1 else inner) >= _SHORT_LOOP:
        return ufunc.reduce(values, 2, dtype)
    with_long_loops = np.ascontiguousarray(values.transpose(2, 3, 0, 1))
    return ufunc.reduce(with_long_loops, 0, dtype).transpose(1, 2, 0)


def component_of(data: Values, numbers: Values, component: Component) -> Values:
    """`numbers` are the magnitudes of `data`, if that is complex."""
    if component == "value":
        return numbers
    native = data if data.dtype.kind == "c" else data.astype(np.complex64)
    return np.ascontiguousarray(getattr(native, component))


def sum_type(numbers: Values, tally: Tally) -> type:
    """float32 is twice as fast, and serves unless it would overflow or drown the variation."""
    is_narrow = numbers.itemsize <= (4 if numbers.dtype.kind == "f" else 2)
    largest = max(-tally.low, tally.high)
    return np.float32 if is_narrow and largest < min(1e30, 1e3 * tally.std) else np.float64


def extent_with_gaps(
    numbers: Values, gaps: Values, runs: tuple[Runs, ...], total_type: type | None
) -> Extent:
    """Leaves out the elements at the flat positions `gaps`."""
    limits = np.finfo(numbers.dtype) if numbers.dtype.kind == "f" else np.iinfo(numbers.dtype)
    filled = numbers.copy() if gaps.size else numbers

    def filled_and_reduced(ufunc: np.ufunc, neutral: Any, dtype: type | None = None) -> Values:
        if gaps.size:
            filled.reshape(-1)[gaps] = neutral
        # A copy, since blocks of one element would be `filled` itself.
        return reduced(ufunc, filled, runs, dtype).copy()

    return Extent(
        filled_and_reduced(np.minimum, limits.max),
        filled_and_reduced(np.maximum, limits.min),
        filled_and_reduced(np.add, 0, total_type) if total_type else None,
    )
