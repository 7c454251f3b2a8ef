"""The numbers in a value, whichever library it is from."""

import cmath
import sys
from functools import lru_cache
from typing import Any, Literal, TypeAlias

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.backends.recognition import package_of
from arrayviz.units.tags import Tagged

# A JAX or NumPy array, a tensor, a mutable JAX reference, or a number.
Numbers: TypeAlias = Any
Library: TypeAlias = Literal["jax", "torch", "host"]


def library_of(value: object) -> Library | None:
    """Who computes with it. "host" stands for NumPy and Python."""
    cls: type = type(value)
    return _library_of_class(cls)


def wrapper_of(value: object) -> str | None:
    """The kind of labelled array or quantity that it is, if `unwrapped` can open it."""
    cls: type = type(value)
    return _wrapper_of_class(cls)


@lru_cache(maxsize=1024)
def _library_of_class(cls: type) -> Library | None:
    if issubclass(cls, np.ndarray | np.generic | int | float | complex):
        return "host"
    if issubclass(cls, jax.core.Tracer | jax.Ref) or package_of(cls) == "jaxlib":
        return "jax" if hasattr(cls, "dtype") else None
    torch = sys.modules.get("torch")
    return "torch" if torch and issubclass(cls, torch.Tensor) else None


@lru_cache(maxsize=1024)
def _wrapper_of_class(cls: type) -> str | None:
    if issubclass(cls, Tagged):
        return "Tagged"
    known = {
        "pandas": ("Series", "DataFrame"),
        "xarray": ("DataArray",),
        "pint": ("PlainQuantity",),
    }
    bases = (base for base in cls.__mro__ if base.__name__ in known.get(package_of(base), ()))
    return next((base.__name__ for base in bases), None)


def unwrapped(value: Any) -> list[tuple[str, Any]]:
    """The arrays in a wrapper, over the same memory if possible, each with the step to it."""
    match wrapper_of(value):
        case "Tagged":
            return [("", value._leaf)]
        case "DataFrame":
            return [(f"[{name!r}]", _column(column)) for name, column in value.items()]
        case "Series":
            return [("", _column(value))]
        case "DataArray":
            return [("", value.data)]
    return [("", value.magnitude)]


def _column(series: Any) -> Values:
    if series.dtype.kind == "f" and not isinstance(series.dtype, np.dtype):
        return np.asarray(series.to_numpy(float, na_value=np.nan))
    # A missing label or date is no NaN, though pandas writes it as one.
    return np.asarray(series) if series.dtype.kind in "fciu" or series.dtype == object else _NONE


_NONE = np.empty(0)


def has_own_operations(tensor: Any) -> bool:
    """Reading a distributed or fake tensor would run its own code, and maybe a collective."""
    return type(tensor).__torch_dispatch__ is not sys.modules["torch"].Tensor.__torch_dispatch__


def dtype_name(value: Numbers) -> str:
    dtype = value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype
    return str(dtype).removeprefix("torch.")


def is_inexact(value: Numbers) -> bool:
    if library_of(value) == "torch":
        return bool(value.is_floating_point() or value.is_complex())
    dtype = getattr(value, "dtype", None)
    return isinstance(value, float | complex) if dtype is None else _is_inexact_dtype(dtype)


def is_integer(value: Numbers) -> bool:
    return dtype_name(value).startswith(("int", "uint"))


@lru_cache(maxsize=256)
def _is_inexact_dtype(dtype: Any) -> bool:
    return bool(jnp.issubdtype(dtype, np.inexact))


def on_host(value: Numbers) -> Values:
    """It may share the value's memory. Floats that NumPy lacks come as float32."""
    if library_of(value) == "torch":
        value = value.detach()
        value = value.to_padded_tensor(0) if value.is_nested else value.to_dense()
        is_narrow = value.is_floating_point() and value.element_size() < 4
        return np.asarray((value.float() if is_narrow else value).numpy(force=True))
    array = np.asarray(value[...] if isinstance(value, jax.Ref) else np.ma.filled(value, 0))
    return array.astype(np.float32) if array.dtype == ml_dtypes.bfloat16 else array


def is_finite(value: Numbers) -> bool:
    if not is_inexact(value):
        return True
    can_sum = library_of(value) == "torch" and value.element_size() > 1 and not value.is_nested
    # A sum is one pass with no copy. Only one that overflows needs the second look.
    if can_sum and cmath.isfinite(value.detach().sum().item()):
        return True
    values = on_host(value)
    return bool(np.isfinite(values.flat[:1]).all() and np.isfinite(values).all())


def same_numbers(a: Numbers, b: Numbers) -> bool:
    if np.shape(a) != np.shape(b):
        return False
    a, b = np.asarray(a), np.asarray(b)
    return bool(((a == b) | (np.isnan(a) & np.isnan(b))).all())
