"""Describing an operand, and reading its values."""

import math
from typing import Any

import numpy as np

from arrayviz.arrays.inspection import describe
from arrayviz.arrays.records import Values
from arrayviz.arrays.source import adapter_for, library_of
from arrayviz.trace.promotion.dtypes import PYTHON_SCALARS, Kind, kind_of, name_of, numpy_dtype
from arrayviz.trace.promotion.records import Form, Operand

# Checking takes a few float64 copies of an array.
MAX_CHECKED = 2**24
_SHOWN_VALUES = 3
_LIBRARIES = {"jaxlib": "jax", "array_api_strict": "array_api", "ml_dtypes": "numpy"}


def operand_of(value: Any, source: str = "") -> Operand | None:
    """None for anything but an array, a quantity or a number."""
    if isinstance(value, np.generic):
        return Operand(source, "numpy", value.dtype.name, "NumPy scalar")
    for name, example in PYTHON_SCALARS.items():
        if isinstance(value, type(example)):
            return Operand(source, "python", name, "Python scalar", weak=True)
    if adapter_for(type(value)):  # type: ignore[arg-type]
        summary = describe(value)
        library = _library(type(bare(value)))
        # Only arrays that can be somewhere else say where they are.
        devices = () if library == "numpy" else summary.placement.devices
        dtype, shape, weak, unit = summary.dtype, summary.shape, summary.weak_type, summary.unit
        return Operand(source, library, dtype, _form(shape), weak, shape, unit, devices)
    if hasattr(type(value), "dtype") and hasattr(type(value), "shape"):
        dtype, shape = name_of(value.dtype) or str(value.dtype), tuple(value.shape)
        library = _library(type(value))
        devices = (str(value.device),) if library == "torch" else ()
        return Operand(source, library, dtype, _form(shape), False, shape, None, devices)
    return None


def numbers_of(value: Any, source: str) -> Operand | None:
    """A list of Python numbers as one operand, with the type of the highest of them."""
    items = [value]
    while items and all(isinstance(item, list | tuple) for item in items):
        items = [inner for item in items for inner in item]
        if len(items) > MAX_CHECKED or any(item is value for item in items[:1]):
            return None
    types = set(map(type, items))
    if not types or not types <= {bool, int, float, complex}:
        return None
    dtype = max((each.__name__ for each in types), key=list(PYTHON_SCALARS).index)
    return Operand(source, "python", dtype, "list", weak=True, shape=(len(items),))


def bare(value: Any) -> Any:
    """The array inside a quantity, or `value` itself."""
    is_quantity = hasattr(type(value), "unit") and hasattr(type(value), "value")
    return value.value if is_quantity else value


def is_large(operand: Operand) -> bool:
    return math.prod(operand.shape) > MAX_CHECKED


def host_values(value: Any, operand: Operand) -> Values | None:
    """The numbers in NumPy. None if there are too many, or none within reach."""
    if kind_of(operand.dtype) is None or is_large(operand):
        return None
    value = bare(value)
    match operand.library:
        case "python":
            return _python_values(value)
        case "numpy":
            return np.asarray(np.ma.filled(value, 0))
        case "jax" if _is_concrete(value):
            return np.asarray(value)
        case "torch":
            return _torch_values(value, operand.dtype)
        case "array_api":
            return np.from_dlpack(value)
    return None


def printed(values: Values) -> str:
    """The first few values, with the digits that their dtype holds."""
    shown = ", ".join(map(written, values.flat[:_SHOWN_VALUES]))
    return f"[{shown}{', …' * (values.size > _SHOWN_VALUES)}]" if values.ndim else shown


def written(number: Any) -> str:
    dtype = np.asarray(number).dtype
    if (
        kind_of(dtype.name) is Kind.FLOAT
        and 1000 <= abs(float(number)) < 1e16
        and float(number).is_integer()
    ):
        # NumPy's shortest form of a large float hides its last digits: 1.6777216e+07, 6.55e+04.
        return repr(float(number))
    return str(number)


def _form(shape: tuple[int, ...]) -> Form:
    return "array" if shape else "0-d"


def _library(cls: type) -> str:
    if issubclass(cls, np.ndarray | np.generic):
        return "numpy"
    base = next(each for each in reversed(cls.__mro__) if "dtype" in vars(each) or each is cls)
    return _LIBRARIES.get(library_of(base), library_of(base))


def _is_concrete(array: Any) -> bool:
    return type(array).__name__ == "ArrayImpl" and (
        not array.is_deleted() and array.is_fully_addressable
    )


def _python_values(numbers: Any) -> Values | None:
    try:
        values = np.asarray(numbers)
        # Integers beyond 64 bits come as objects.
        return values.astype(float) if values.dtype == object else values
    except (ValueError, OverflowError):
        return None


def _torch_values(tensor: Any, dtype: str) -> Values | None:
    if tensor.is_meta or str(tensor.layout) != "torch.strided" or dtype == "complex32":
        return None
    if numpy_dtype(dtype).type.__module__ == "ml_dtypes":
        return np.asarray(tensor.float().numpy(force=True)).astype(dtype)
    return np.asarray(tensor.numpy(force=True))
