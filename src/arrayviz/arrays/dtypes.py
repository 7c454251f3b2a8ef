"""Sorting dtypes by name, which is what all libraries have in common."""

import re

_NUMBER = re.compile(r"bool|q?u?int\d|b?float[1-9]|b?complex|datetime64|timedelta64")


def has_statistics(dtype: str) -> bool:
    return bool(_NUMBER.match(dtype))


def is_time(dtype: str) -> bool:
    return dtype.startswith(("datetime64", "timedelta64"))


def is_constant_magnitude(dtype: str, low: float, high: float) -> bool:
    """Whether these are complex numbers whose magnitudes differ by no more than rounding."""
    return "complex" in dtype and high - low <= high * (1e-14 if dtype == "complex128" else 1e-6)
