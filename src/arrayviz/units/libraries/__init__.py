"""The one place that decides which library computes on a value.

To support another library, subclass `EagerLibrary` and add it to `_DEVICE_LIBRARIES`.
"""

import inspect
import math
import operator
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np

from arrayviz.units.libraries.dtypes import (
    PYTHON_NUMBERS,
    Array,
    DType,
    Extent,
    double_of,
    host_extent,
    is_inexact,
    is_narrow,
)

Function = Callable[..., Any]
# NumPy's options about algorithm and memory, which other libraries decide for themselves.
NUMPY_HINTS = frozenset(("kind", "overwrite_input", "subok", "casting"))
# A factor within this is applied to float32 at once, and a larger one in steps of 2**_STEP.
_AT_ONCE, _STEP = 2.0**40, 100
# NumPy before 2.4 has no signatures for the functions that it writes in C.
_C_PARAMETERS = {
    "concatenate": "arrays axis out",
    "where": "condition x y",
    "dot": "a b out",
    "inner": "a b",
    "vdot": "a b",
    "bincount": "x weights minlength",
    "empty_like": "prototype",
}


class PlacementError(TypeError, ValueError):
    """Operands are in different libraries, on different devices or on different queues."""


class Library:
    """NumPy and Python numbers, and the interface that each device library implements."""

    name = "numpy"
    namespace: Any = np
    tracer_types: tuple[type, ...] = ()

    def __init__(self) -> None:
        self.function = lru_cache(1024)(self._function)

    def _function(self, name: str) -> Function:
        """The library's counterpart of the NumPy function `name`, such as "linalg.norm"."""
        try:
            found: Function = operator.attrgetter(name)(self.namespace)
        except AttributeError:
            raise TypeError(f"{self.namespace.__name__} has no {name}.") from None
        return found

    def call(self, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Call the counterpart of a NumPy function with the arguments that NumPy takes."""
        return self.function(name)(*args, **kwargs)

    def dtype(self, *leaves: Any) -> Any:
        """The floating dtype in which these values would be combined."""
        return self.namespace.result_type(*leaves, 1.0)

    def is_traced(self, leaf: Array) -> bool:
        return isinstance(leaf, self.tracer_types)

    def unreadable(self, leaf: Array) -> str | None:
        """Why the values cannot be brought to the host, in a word or two."""
        return None

    def to_host(self, leaf: Array) -> Any:
        return np.asarray(leaf)

    def from_host(self, array: Any) -> Any:
        return array

    def to_device(self, leaf: Array, device: Any) -> Any:
        return leaf

    def place(self, leaf: Array) -> str:
        """The array's library and device, for messages."""
        return "a NumPy array on the host"

    def beside(self, leaf: Array, others: Sequence[Any]) -> Any:
        """A host value as an array that can be combined with the library's among `others`."""
        return self.from_host(leaf)

    def as_array(self, values: Any) -> Any:
        """Nested lists that hold arrays of the library, as one array."""
        return self.namespace.asarray(values)

    def cast(self, leaf: Array, dtype: Any, **options: Any) -> Any:
        return leaf.astype(dtype, **options)

    def as_float(self, leaf: Array) -> Any:
        return leaf.astype(float)

    def select(self, leaf: Array, index: Any) -> Any:
        return leaf[index]

    def wait(self, leaf: Array) -> None:
        """Return once the values have been computed."""

    def traits(self, leaf: Array) -> dict[str, Any]:
        """What a pickle keeps beside the values, for `restored`."""
        return {}

    def restored(self, array: Any, **traits: Any) -> Any:
        """A pickled array, back in the library unless that would narrow it."""
        return array

    def is_in_host_memory(self, leaf: Array) -> bool:
        """Whether the values can be read without waiting for a device."""
        return True

    def extent(self, leaf: Array) -> Extent:
        """The least and largest magnitudes, of values that are not traced."""
        return host_extent(leaf)

    def fits_any_unit(self, leaf: Array) -> bool:
        """Whether the values are known to be zero, inf or NaN throughout."""
        return not self.is_traced(leaf) and self.extent(leaf).peak == 0

    def allowing_float64(self) -> AbstractContextManager[Any]:
        """The context in which `widened` arrays are made and used."""
        return nullcontext()

    def widened(self, leaf: Array) -> Array:
        """Floats as float64. An array whose device has no float64 moves to the CPU."""
        is_float = hasattr(leaf, "dtype") and is_inexact(leaf.dtype)
        return self.cast(leaf, double_of(leaf.dtype)) if is_float else leaf

    def narrowed(self, values: Array, dtype: DType | None, like: Array) -> Array:
        """A result of `widened` arrays in the place of `like`. Without a dtype it is no float."""
        with np.errstate(over="ignore", under="ignore"):
            return values if dtype is None else self.cast(values, dtype)

    def multiply(self, leaf: Array, factor: float) -> Any:
        """`leaf * factor` in the leaf's dtype, also where the dtype cannot hold the factor."""
        if type(leaf) in PYTHON_NUMBERS:
            return leaf * factor
        dtype = self.dtype(leaf)
        if not is_narrow(dtype):
            return leaf * factor
        with np.errstate(over="ignore", under="ignore"):
            # In float64 a buffer at a time, where `astype` would need a wide copy of the whole.
            product = np.empty_like(leaf, dtype)
            return np.multiply(leaf, np.float64(factor), out=product, casting="unsafe")[()]

    def compile(self, function: Function) -> Function:
        """The function as one kernel, if the library can make such."""
        return function

    def update(self, leaf: Array, index: Any, operation: str, values: Any, **options: Any) -> Any:
        """A copy with `.at[index].operation(values)` applied."""
        if options.keys() - {"indices_are_sorted", "unique_indices"}:
            raise TypeError(f".at[] on a host value does not take {', '.join(options)}.")
        copy = np.array(leaf)
        if operation == "set":
            copy[index] = values
        else:
            name = {"min": "minimum", "max": "maximum"}.get(operation, operation)
            getattr(np, name).at(copy, index, values)
        return copy


class DeviceLibrary(Library):
    """A library that may have no float64 in which to apply a factor."""

    def barrier(self, leaf: Array) -> Any:
        """The leaf, such that a compiler cannot merge the factors on either side of it."""
        return leaf

    def multiply(self, leaf: Array, factor: float) -> Any:
        dtype = self.dtype(leaf)
        if dtype.itemsize <= 2:
            return self.cast(self.multiply(self.cast(leaf, np.float32), factor), dtype)
        if not is_narrow(dtype) or not 0 < abs(factor) < math.inf:
            return leaf * factor
        if 1 / _AT_ONCE <= abs(factor) <= _AT_ONCE:
            # 1000 is exact and 0.001 is not, so 3000 m gives 3 km only by division.
            divisor = round(1 / factor)
            is_whole = 1 < divisor < 2**24 and abs(divisor * factor - 1) < 1e-15
            return leaf / float(divisor) if is_whole else leaf * factor
        # Steps in one direction cannot leave the range before the result does.
        mantissa, exponent = math.frexp(factor)
        while mantissa != 1 or exponent:
            shift = max(-_STEP, min(_STEP, exponent))
            leaf = self.barrier(self.barrier(leaf) * math.ldexp(mantissa, shift))
            mantissa, exponent = 1.0, exponent - shift
        return leaf


HOST = Library()

# A library's module, and ours for it, which has `LIBRARY`, `ARRAY_TYPES` and `DEVICE_TYPES`.
_DEVICE_LIBRARIES = {
    name: f"arrayviz.units.libraries.{name}" for name in ("jax", "torch", "dpnp", "cupy")
}


@lru_cache(1024)
def parameters(name: str) -> tuple[str, ...]:
    """The names of the parameters that NumPy's function takes by position."""
    if name in _C_PARAMETERS:
        return tuple(_C_PARAMETERS[name].split())
    found = inspect.signature(HOST.function(name)).parameters.values()
    return tuple(p.name for p in found if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD))


def library_named(name: str) -> Library:
    library: Library = HOST if name == HOST.name else import_module(_DEVICE_LIBRARIES[name]).LIBRARY
    return library


@lru_cache(256)
def library_for(kind: type) -> Library | None:
    """The library of an array type. It imports none that the user has not imported."""
    if issubclass(kind, (*PYTHON_NUMBERS, np.ndarray, np.generic)):
        return HOST
    return _owner(kind, "ARRAY_TYPES")


def library_of_device(device: Any) -> Library | None:
    return _owner(type(device), "DEVICE_TYPES")


def _owner(kind: type, types: str) -> Library | None:
    for name, module in _DEVICE_LIBRARIES.items():
        if sys.modules.get(name) and issubclass(kind, getattr(import_module(module), types)):
            return library_named(name)
    return None


def misplaced(first: Any, second: Any, name: str = "An operation") -> PlacementError:
    here, there = (library_of((leaf,)).place(leaf) for leaf in (first, second))
    return PlacementError(
        f"{name} cannot combine {here} with {there}. Move one, as in q.to_device(other.device)."
    )


def library_of(leaves: Iterable[Any]) -> Library:
    """The library that computes on these values: host values follow a device array."""
    found, first = HOST, None
    for leaf in leaves:
        library = library_for(type(leaf))  # type: ignore[arg-type]
        if library is not found and library is not HOST and library is not None:
            if found is not HOST:
                raise misplaced(first, leaf)
            found, first = library, leaf
    return found


def on_host(leaf: Array) -> bool:
    return library_for(type(leaf)) is HOST  # type: ignore[arg-type]
