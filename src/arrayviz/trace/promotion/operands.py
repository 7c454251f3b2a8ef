"""Describing an operand, and reading its values."""

import math
from typing import Any, NamedTuple

import numpy as np

from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Values
from arrayviz.arrays.source import adapter_for, source_of
from arrayviz.trace.promotion.dtypes import PYTHON_SCALARS, Kind, kind_of, numpy_dtype
from arrayviz.trace.promotion.records import Form, Operand

# Checking reads every value on the host.
MAX_CHECKED = 2**24
TOO_LARGE = f"Values were not checked: there are more than {MAX_CHECKED:,}."
_SHOWN_VALUES = 3
_LIBRARIES = {"astropy": "numpy", "array_api_strict": "array_api"}


class Term(NamedTuple):
    operand: Operand
    value: Any


def operand_of(value: Any, source: str = "") -> Operand | None:
    """None for anything but an array, a quantity or a number."""
    if isinstance(value, np.generic):
        return Operand(source, "numpy", value.dtype.name, "NumPy scalar")
    for name, example in PYTHON_SCALARS.items():
        if isinstance(value, type(example)):
            return Operand(source, "python", name, "Python scalar", weak=True)
    if adapter_for(type(value)) is None:  # type: ignore[arg-type]
        return None
    array = source_of(value)
    summary, library = array.summary, array.inner_library or array.summary.library
    library = _LIBRARIES.get(library, library)
    # Only arrays that could be somewhere else say where they are.
    devices = () if library in ("numpy", "array_api") else summary.placement.devices
    form: Form = "array" if summary.shape else "0-d"
    return Operand(
        source,
        library,
        summary.dtype,
        form,
        summary.weak_type,
        summary.shape,
        summary.unit,
        devices,
    )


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


def is_large(operand: Operand) -> bool:
    return math.prod(operand.shape) > MAX_CHECKED


def host_values(value: Any, operand: Operand) -> Values | None:
    """The numbers in NumPy. None if there are too many, or none within reach."""
    if kind_of(operand.dtype) is None or is_large(operand):
        return None
    if operand.library == "python":
        return _python_values(value)
    array = source_of(value)
    # A quantity that holds a factor apart has an array that is in no danger.
    if array.parts is None or array.lazy or array.scale != 1 or array.summary.placement.partial:
        return None
    if not array.summary.size:
        return np.empty(operand.shape, numpy_dtype(operand.dtype))
    return np.asarray(np.ma.filled(Reader(array).whole(), 0))


def printed(values: Values) -> str:
    """The first few values, with the digits that their dtype holds."""
    shown = ", ".join(map(written, values.flat[:_SHOWN_VALUES]))
    return f"[{shown}{', …' * (values.size > _SHOWN_VALUES)}]" if values.ndim else shown


def written(number: Any) -> str:
    is_float = kind_of(np.asarray(number).dtype.name) is Kind.FLOAT
    if not is_float or not 1000 <= abs(float(number)) < 1e16:
        return str(number)
    # NumPy's shortest form of a large float hides its last digits: 1.6777216e+07, 6.55e+04.
    return repr(float(number if float(number).is_integer() else str(number)))


def _python_values(numbers: Any) -> Values | None:
    try:
        values = np.asarray(numbers)
        # Integers beyond 64 bits come as objects.
        return values.astype(float) if values.dtype == object else values
    except (ValueError, OverflowError):
        return None
