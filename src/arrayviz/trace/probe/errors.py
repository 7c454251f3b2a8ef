"""The error of a value beside its twin: the same value, computed in a wider dtype all along."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from arrayviz.trace.probe.records import Row

WIDE_DTYPES = ("float32", "float64")
# The gap between 1 and the next number. NumPy does not know the narrow dtypes.
_EPSILONS = {
    **dict.fromkeys(("float64", "complex128"), 2.0**-52),
    **dict.fromkeys(("float32", "complex64"), 2.0**-23),
    **dict.fromkeys(("float16", "complex32"), 2.0**-10),
    "bfloat16": 2.0**-7,
}
_FLOAT8 = 2.0**-3


def epsilon(dtype: str) -> float:
    """0 for integers and booleans."""
    return _EPSILONS.get(dtype, _FLOAT8 if dtype.startswith("float") else 0.0)


def distance(xp: Any, value: Any, twin: Any) -> tuple[Any, Any]:
    """The largest absolute error, and that over the twin's largest finite magnitude.

    Both arrays have the twin's dtype. A NaN or an infinity that only one has is an infinite error.
    """
    is_same = (value == twin) | (xp.isnan(value) & xp.isnan(twin))
    gaps = xp.where(is_same, 0, xp.abs(value - twin))
    gap = xp.max(xp.where(xp.isnan(gaps), math.inf, gaps))
    size = xp.max(xp.where(xp.isfinite(twin), xp.abs(twin), 0))
    # Beside a twin of zeros, all of the value is error.
    return gap, gap / xp.where(size > 0, size, xp.where(xp.isfinite(gap) & (gap > 0), gap, 1))


def first_growth(rows: Sequence[Row]) -> Row | None:
    """The first float whose error is halfway, in digits, from one rounding to the worst error.

    It must also have lost two fifths of its dtype's digits.
    """
    floats = [row for row in rows if row.error is not None and epsilon(row.dtype)]
    if not floats:
        return None
    rounding = max(epsilon(row.dtype) for row in floats) / 2
    worst = min(max(row.error or 0 for row in floats), 1)
    limit = max(rounding**0.6, math.sqrt(rounding * worst))
    grown = [row for row in floats if (row.error or 0) > limit]
    if not grown or not (loop := grown[0].loop):
        return next(iter(grown), None)

    def turn(row: Row) -> int:
        trend = row.loop and row.loop.trend
        return int(np.argmax(trend.error > limit)) if trend and trend.error is not None else 0

    # An error from late in a loop's body reaches its first lines in the next turn.
    return min((row for row in grown if row.loop and row.loop.number == loop.number), key=turn)
