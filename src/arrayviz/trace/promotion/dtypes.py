"""Dtypes by name, which is what the libraries have in common."""

import re
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np

from arrayviz.backends.recognition import package_of


class Kind(IntEnum):
    BOOL = 0
    INTEGER = 1
    FLOAT = 2
    COMPLEX = 3


PYTHON_SCALARS: dict[str, Any] = {"bool": True, "int": 1, "float": 1.0, "complex": 1j}
HALVES = frozenset({"float16", "bfloat16"})
# What JAX turns each 64-bit dtype into while x64 is off.
WITHOUT_X64 = {
    "int64": "int32",
    "uint64": "uint32",
    "float64": "float32",
    "complex128": "complex64",
}
_KINDS = {
    Kind.BOOL: "bool",
    Kind.INTEGER: r"u?int\d*",
    Kind.FLOAT: r"b?float(?!0)\w*",
    Kind.COMPLEX: r"b?complex\d*",
}
_FOREIGN_DTYPES = {("torch", "dtype"), ("array_api_strict", "dtype")}
_SHORT = {"bfloat": "bf", "float": "f", "uint": "u", "int": "i", "complex": "c"}
_PREFIXES = {"s": "int", "fp": "float", **{short: name for name, short in _SHORT.items()}}
_ALIASES = {
    "half": "float16",
    "single": "float32",
    "double": "float64",
    "long": "int64",
    "short": "int16",
    "bfloat": "bfloat16",
    "boolean": "bool",
    "bool_": "bool",
    "i*": "int",
    "f*": "float",
    "c*": "complex",
}


@cache
def kind_of(dtype: str) -> Kind | None:
    """None for what is not a number: text, dates, random keys."""
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(pattern, dtype)), None)


def bits_of(dtype: str) -> int:
    """Python's own numbers count as 64 bits wide."""
    digits = re.search(r"\d+", dtype)
    return int(digits[0]) if digits else 1 if dtype == "bool" else 64


def is_unsigned(dtype: str) -> bool:
    return dtype.startswith("uint")


def integer_range(dtype: str) -> tuple[int, int]:
    size = 2 ** bits_of(dtype)
    return (0, size - 1) if is_unsigned(dtype) else (-size // 2, size // 2 - 1)


@cache
def numpy_dtype(name: str) -> np.dtype[Any]:
    # Teaches NumPy the names of bfloat16 and the other narrow types.
    import ml_dtypes  # noqa: F401

    return np.dtype(name)


def float_info(dtype: str) -> Any:
    import ml_dtypes

    return ml_dtypes.finfo(numpy_dtype(dtype))


def name_of(dtype: Any) -> str | None:
    """The name of any library's dtype or scalar type. None for anything else."""
    if isinstance(dtype, np.dtype):
        return str(dtype) if dtype.kind in "SU" else dtype.name
    if isinstance(dtype, type):
        is_scalar_type = issubclass(dtype, np.generic) and dtype in np.sctypeDict.values()
        is_scalar_type |= isinstance(vars(dtype).get("dtype"), np.dtype)
        return np.dtype(dtype).name if is_scalar_type else None
    if (package_of(type(dtype)), type(dtype).__name__.lower()) in _FOREIGN_DTYPES:
        return str(dtype).rpartition(".")[2]
    return None


@cache
def short_dtype(dtype: str) -> str:
    """`f32` for `float32`, as in a jaxpr."""
    return re.sub(r"^[a-z]+(?=\d)", lambda kind: _SHORT.get(kind[0], kind[0]), dtype)


def spelled(text: str) -> str | None:
    """The dtype meant by `Float16`, `jnp.int8`, `bf16` or `half`. Widths count bits, as in JAX."""
    name = text.strip().strip("\"'").lower()
    name = re.sub(r"^(np|jnp|numpy|jax\.numpy|torch|xp|ml_dtypes)\.", "", name)
    name = _ALIASES.get(name, name).removesuffix("*")
    if short := re.fullmatch(r"([a-z]{1,2})(8|16|32|64|128)", name):
        name = _PREFIXES.get(short[1], short[1]) + short[2]
    if name in PYTHON_SCALARS:
        return name
    if kind_of(name) is None or name == "uint":
        return None
    try:
        return numpy_dtype(name).name
    except TypeError:
        return None
