"""Asking each library for the dtype that it gives to a mix of operands."""

import re
from collections.abc import Sequence
from functools import reduce
from importlib import import_module
from typing import Any

import numpy as np

from arrayviz.trace.promotion.dtypes import (
    PYTHON_SCALARS,
    WITHOUT_X64,
    bits_of,
    kind_of,
    name_of,
    numpy_dtype,
    spelled,
)
from arrayviz.trace.promotion.operands import operand_of
from arrayviz.trace.promotion.records import Operand

MODULES = {
    "jax": "jax.numpy",
    "numpy": "numpy",
    "torch": "torch",
    "array_api": "array_api_strict",
    "dpnp": "dpnp",
}
TITLES = {
    "jax": "JAX",
    "numpy": "NumPy",
    "torch": "torch",
    "array_api": "the Array API",
    "dpnp": "dpnp",
}
_ALIASES = {
    "jnp": "jax",
    "jax_numpy": "jax",
    "np": "numpy",
    "pytorch": "torch",
    "arrayapi": "array_api",
    "array_api_strict": "array_api",
}


def result_type(*operands: Any, library: str = "jax") -> Any:
    """The dtype that `library` promotes the operands to, whatever their order.

    Args:
        *operands: Arrays, quantities, dtypes or their names, and Python scalars, from any library.
        library: "jax", "numpy", "torch", "dpnp" or "array_api". The result is its own dtype.

    Example:
        >>> av.result_type("int8", 1.0, "float16", library="numpy")
        dtype('float16')
    """
    name = re.sub(r"[\s.-]+", "_", str(library).strip().lower())
    name = _ALIASES.get(name, name)
    if name not in MODULES:
        raise ValueError(f"Unknown library {library!r}: choose from {', '.join(MODULES)}.")
    if not operands:
        raise TypeError("result_type needs at least one array, dtype or Python scalar.")
    return promoted([_described(each, name) for each in operands], name)


def promoted(operands: list[Operand], library: str) -> Any:
    # A library that folds pair by pair may refuse a pair that a float would have absorbed, so the
    # order is always the same, highest first.
    ordered = sorted(
        operands,
        key=lambda each: (not each.weak, kind_of(each.dtype) or 0, bits_of(each.dtype), each.dtype),
        reverse=True,
    )
    if library == "torch":
        return _torch_type(ordered)
    return namespace(library).result_type(*(stand_in(each, library) for each in ordered))


def common_dtype(operands: Sequence[Operand], library: str) -> str | None:
    """None for a mix that the library's `result_type` refuses, as its operations may not."""
    if library not in MODULES or not operands:
        return None
    try:
        return name_of(promoted(list(operands), library))
    except (TypeError, ValueError, RuntimeError):
        return None


def namespace(library: str) -> Any:
    return import_module(MODULES[library])


def dtype_in(library: str, name: str) -> Any:
    if library in ("jax", "numpy"):
        return numpy_dtype(name)
    dtype = getattr(namespace(library), name, None)
    if name_of(dtype) is None:
        raise TypeError(f"There is no {name} in {TITLES[library]}.")
    return np.dtype(dtype) if library == "dpnp" else dtype


def dtype_operand(name: str, source: str = "") -> Operand:
    """For a name that `spelled` returns. "int", "float" and "complex" are Python's scalars."""
    if name in PYTHON_SCALARS and name != "bool":
        return Operand(source, "python", name, "Python scalar", weak=True)
    return Operand(source, "", name, "dtype")


def stand_in(operand: Operand, library: str) -> Any:
    """A Python scalar for what is weak in `library`, and otherwise a dtype or an array."""
    if operand.is_weak_in(library):
        return list(PYTHON_SCALARS.values())[kind_of(operand.dtype) or 0]
    # JAX warns about a 64-bit dtype while x64 is off, but not about an array that has it.
    is_wide = library == "jax" and operand.dtype in WITHOUT_X64
    return np.empty(0, operand.dtype) if is_wide else dtype_in(library, operand.dtype)


def _described(value: Any, library: str) -> Operand:
    if isinstance(value, str):
        # In NumPy's own codes "i8" is 8 bytes wide, and in JAX's notation 8 bits.
        if re.fullmatch(r"[iuf]8|f16", value.strip()):
            raise TypeError(f"{value!r} can mean bits or bytes: write the dtype's full name.")
        name = spelled(value) or str(name_of(np.dtype(value)))
        return _python_type(name, library) if name in PYTHON_SCALARS else dtype_operand(name)
    if any(value is each for each in (bool, int, float, complex)):
        return _python_type(value.__name__, library)
    if name := name_of(value):  # type: ignore[assignment]
        return dtype_operand(name)
    if (operand := operand_of(value)) is None:
        raise TypeError(
            f"result_type takes arrays, dtypes and Python scalars, not {type(value).__name__}."
        )
    return operand


def _python_type(name: str, library: str) -> Operand:
    """JAX takes `float` for a weak type, and the others for their widest."""
    return dtype_operand(name if library == "jax" else np.dtype(name).name)


def _torch_type(operands: list[Operand]) -> Any:
    """torch promotes within three ranks, and a lower rank matters only if its kind is higher."""
    torch = namespace("torch")
    scalars = [each for each in operands if each.form in ("Python scalar", "NumPy scalar")]
    lower: Any = None
    if scalars:
        lower = list(PYTHON_SCALARS.values())[max(kind_of(each.dtype) or 0 for each in scalars)]
        result = torch.result_type(lower, lower)
    for forms, shape in ((("0-d",), ()), (("array", "dtype"), (1,))):
        if dtypes := [dtype_in("torch", each.dtype) for each in operands if each.form in forms]:
            result = reduce(torch.promote_types, dtypes)
            if lower is not None:
                result = torch.result_type(torch.empty(shape, dtype=result, device="meta"), lower)
            lower = torch.empty((), dtype=result, device="meta")
    return result
