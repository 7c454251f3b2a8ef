"""Sorting dtypes by name, which is what all libraries have in common."""

import re

from arrayviz.arrays.records import Values

_NUMBER = re.compile(r"bool|q?u?int\d|b?float[1-9]|b?complex|datetime64|timedelta64")


def has_statistics(dtype: str) -> bool:
    return bool(_NUMBER.match(dtype))


def is_time(dtype: str) -> bool:
    return dtype.startswith(("datetime64", "timedelta64"))


def time_texts(values: Values) -> list[str]:
    """Dates or durations, all in the coarsest unit that loses nothing of any."""
    kind = values.dtype.kind
    for unit in ("D", "m", "s", "ms", "us") if kind == "M" else ("D", "h", "m", "s", "ms", "us"):
        coarse = values.astype(f"{kind}8[{unit}]")
        # As bytes, NaT equals itself.
        if coarse.astype(values.dtype).tobytes() == values.tobytes():
            return list(map(str, coarse))
    return list(map(str, values))


def is_constant_magnitude(dtype: str, low: float, high: float) -> bool:
    """Whether these are complex numbers whose magnitudes differ by no more than rounding."""
    return "complex" in dtype and high - low <= high * (1e-14 if dtype == "complex128" else 1e-6)
