"""From whatever a user passes to an array and a tag."""

import numbers
import re
from functools import lru_cache
from typing import Any

import astropy.units as u
import numpy as np

from arrayviz.arrays.unit_text import parse_label
from arrayviz.backends import HOST, library_for, library_named, library_of
from arrayviz.backends.dtypes import PYTHON_NUMBERS, Array, is_inexact
from arrayviz.backends.recognition import is_ours
from arrayviz.units import foreign, labelled
from arrayviz.units.tags import Tag, Tagged, tag_of

# An array, and its tag unless it is bare.
Split = tuple[Array, Tag | None]
_NUMBER = re.compile(r"\s*[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_DOUBLE = np.dtype(float)


class UnsupportedOperand(TypeError):
    """Not a number, an array or a quantity. An operator leaves it to the other operand."""


@lru_cache(256)
def _is_astropy(kind: type) -> bool:
    return issubclass(kind, u.Quantity) and not hasattr(kind, "mask")


def split(value: Any) -> Split:
    """The array and tag of another library's quantity, a column, an array or a list of numbers."""
    kind: Any = type(value)
    if _is_astropy(kind) and not value.ndim and value.dtype is _DOUBLE:
        return np.ndarray.item(value), tag_of(value.unit)
    if kind in PYTHON_NUMBERS or library_for(kind) not in (HOST, None):
        return value, None
    if isinstance(value, (np.ndarray, np.generic)):
        return _from_numpy(value)
    if isinstance(value, numbers.Number):
        return complex(value) if isinstance(value, complex) else float(value), None  # type: ignore[arg-type]
    if isinstance(value, (list, tuple, range)):
        items = leaves_in(value)
        if any(map(labelled.is_labelled, set(map(type, items)))):
            return split([split(item)[0] for item in value])
        for item in items:
            _refuse_mask(item)
        library = library_of(items)
        if library is not HOST:
            return library.as_array(value), None
        return _from_numpy(np.asarray(value))
    if foreign.is_foreign(value):
        array, unit = foreign.value_and_unit(value)
        return split(array)[0], tag_of(unit)
    if labelled.is_labelled(kind):
        return _from_labelled(value)
    if labelled.is_table_with_units(value):
        raise TypeError(f"The columns of this {kind.__name__} have units. Take one, as in x[name].")
    if kind.__name__ == "usm_ndarray":
        return library_named("dpnp").namespace.asarray(value), None
    if hasattr(value, "to_numpy") and not hasattr(value, "units") and not hasattr(value, "unit"):
        return _from_numpy(np.asarray(value.to_numpy()))
    raise UnsupportedOperand(
        f"A Quantity holds numbers, or arrays of NumPy, JAX, torch, dpnp or CuPy, not"
        f" {kind.__name__}."
    )


def _from_labelled(value: object) -> Split:
    array, unit = labelled.value_and_unit(value)
    if is_ours(array):
        # An operand that is split has no twin, so a value beyond its dtype goes to the host.
        return (array.value, array._tag) if array.stored.scale == 1 else split(array.to_astropy())
    array, tag = split(array)
    if tag or unit is None:
        return array, tag
    return array, tag_of(parse_label(unit) if isinstance(unit, str) else unit)


def split_text(text: str) -> Split:
    """The number and the unit, if there is one, in text such as "3 km"."""
    if not (number := _NUMBER.match(text)):
        raise TypeError(
            f"Cannot read {text[:80]!r} as a Quantity: it does not start with a number."
        )
    unit = text[number.end() :].strip()
    return float(number.group()), tag_of(unit) if unit else None


def _refuse_mask(value: Any) -> None:
    if isinstance(value, np.ndarray) and np.any(getattr(value, "mask", False)):
        raise ValueError(
            "A Quantity has no mask, so masked entries would count as data."
            " Fill them first, as in x.filled(np.nan)."
        )


def _from_numpy(value: Any) -> Split:
    tag = None
    if type(value) is not np.ndarray and isinstance(value, np.ndarray):
        _refuse_mask(value)
        unit = getattr(value, "unit", None)
        tag = None if unit is None else tag_of(unit)
        value = np.asarray(getattr(value, "unmasked", value))
        if not value.ndim and value.dtype in (np.float64, np.complex128):
            # Weakly typed, so that a constant does not widen the array that it meets.
            return value.item(), tag
    dtype = value.dtype
    if dtype.kind == "O" and all(isinstance(item, numbers.Real) for item in value.flat):
        return value.astype(float), tag
    if dtype.kind not in "fiub" and not is_inexact(dtype):
        raise UnsupportedOperand(f"A Quantity holds numbers, not values of dtype {dtype}.")
    return value if dtype.isnative else value.astype(dtype.newbyteorder("=")), tag


def leaves_in(value: Any) -> list[Any]:
    """The items of nested lists and tuples."""
    if not isinstance(value, (list, tuple)):
        return [value]
    return [leaf for item in value for leaf in leaves_in(item)]


def has_unit(value: Any) -> bool:
    """Whether this is a quantity or a column with a unit, or nested lists that hold one."""
    if isinstance(value, (list, tuple)):
        return any(type(item) not in PYTHON_NUMBERS and has_unit(item) for item in value)
    if isinstance(value, np.ndarray):
        return getattr(value, "unit", None) is not None
    if isinstance(value, Tagged) or foreign.is_foreign(value):
        return True
    kind: Any = type(value)
    return labelled.is_labelled(kind) and labelled.has_unit(value)


def as_float(leaf: Array) -> Array:
    """Integers and booleans become their library's default float."""
    if type(leaf) in PYTHON_NUMBERS:
        return leaf if type(leaf) is complex else float(leaf)
    if is_inexact(leaf.dtype):
        return leaf
    library = library_of((leaf,))
    if library.name == "jax" and not isinstance(leaf.dtype, np.dtype):
        raise UnsupportedOperand(f"A Quantity holds numbers, not values of dtype {leaf.dtype}.")
    return library.as_float(leaf)


def is_quantity(node: Any) -> bool:
    """For a node of a pytree: whether it is one array with a unit, of ours or another library's."""
    return not isinstance(node, (list, tuple)) and has_unit(node)
