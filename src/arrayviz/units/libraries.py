"""The one place that decides which library computes on a value.

To support another library, subclass `Library` and add it to `_DEVICE_LIBRARIES`.
"""

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from importlib import import_module
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

Function = Callable[..., Any]
PYTHON_NUMBERS = (float, int, complex, bool)
# NumPy's options about algorithm and memory, which other libraries decide for themselves.
NUMPY_HINTS = frozenset(("kind", "overwrite_input", "subok", "casting"))


class Limits(NamedTuple):
    """The range of a dtype, and how far from 1 a factor may be for each way of handling it."""

    tiny: float
    max: float
    # Applied without a look at the values.
    free: float
    # Applied if the values are seen to allow it. Traced, it waits for other factors to cancel it,
    # but only until the next product of arrays.
    moderate: float
    # Waits, but is applied when the quantity enters or leaves a JAX transformation.
    large: float

    def holds(self, peak: float) -> bool:
        return peak == 0 or self.tiny <= peak <= self.max


HALF = Limits(2.0**-14, 65504.0, 4.0, 128.0, 128.0)
SINGLE = Limits(2.0**-126, 3.3895e38, 2.0**14, 2.0**40, 2.0**84)
DOUBLE = Limits(sys.float_info.min, sys.float_info.max, 2.0**500, 2.0**500, 2.0**700)


@lru_cache(256)
def limits_of(dtype: Any) -> Limits:
    if dtype.name in ("float32", "complex64", "bfloat16"):
        return SINGLE
    return HALF if "float" in dtype.name and dtype.itemsize <= 2 else DOUBLE


@lru_cache(256)
def is_inexact(dtype: Any) -> bool:
    # By name, because bfloat16 and its kin are not NumPy floats. JAX's float0 has no size.
    return ("float" in dtype.name or "complex" in dtype.name) and dtype.itemsize > 0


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
            found: Function = attrgetter(name)(self.namespace)
        except AttributeError:
            raise TypeError(f"{self.namespace.__name__} has no {name}.") from None
        return found

    def call(self, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Call the counterpart of a NumPy function with the arguments that NumPy takes."""
        return self.function(name)(*args, **kwargs)

    def dtype(self, *leaves: Any) -> Any:
        """The floating dtype in which these values would be combined."""
        return self.namespace.result_type(*leaves, 1.0)

    def is_traced(self, leaf: Any) -> bool:
        return isinstance(leaf, self.tracer_types)

    def unreadable(self, leaf: Any) -> str | None:
        """Why the values cannot be brought to the host, in a word or two."""
        return None

    def to_host(self, leaf: Any) -> Any:
        return np.asarray(leaf)

    def from_host(self, array: Any) -> Any:
        return array

    def to_device(self, leaf: Any, device: Any) -> Any:
        return leaf

    def peak(self, leaf: Any) -> float | None:
        """The largest finite magnitude, or None if the values are not known."""
        return host_peak(leaf)

    def fits_any_unit(self, leaf: Any) -> bool:
        """Whether the values are known to be zero, inf or NaN throughout."""
        return self.peak(leaf) == 0

    def multiply(self, leaf: Any, factor: float) -> Any:
        """`leaf * factor` in the leaf's dtype, also where the dtype cannot hold the factor."""
        if type(leaf) in PYTHON_NUMBERS:
            return leaf * factor
        dtype = self.dtype(leaf)
        if limits_of(dtype) is DOUBLE:
            return leaf * factor
        with np.errstate(over="ignore", under="ignore"):
            return (leaf * np.float64(factor)).astype(dtype)

    def compile(self, function: Function) -> Function | None:
        """The function as one kernel, if the library can make such."""
        return None

    def update(self, leaf: Any, index: Any, operation: str, values: Any, **options: Any) -> Any:
        """A copy with `.at[index].operation(values)` applied."""
        if options.keys() - {"indices_are_sorted", "unique_indices"}:
            raise TypeError(f".at[] on a host value does not take {', '.join(options)}.")
        copy = np.array(leaf)
        if operation == "set":
            copy[index] = values
        else:
            name = {"min": "minimum", "max": "maximum"}.get(operation, operation)
            self.function(name).at(copy, index, values)
        return copy


def host_peak(values: Any) -> float:
    if type(values) in PYTHON_NUMBERS:
        peak = float(abs(values))
        return peak if peak < math.inf else 0.0
    if not values.size:
        return 0.0
    if values.size > 4096 and values.dtype.kind == "f":
        peak = max(float(values.max()), -float(values.min()))
    else:
        # For a small array argmax takes a third of the time of max.
        magnitudes = abs(values)
        peak = float(magnitudes.item(magnitudes.argmax()))
    if peak < math.inf:
        return peak
    return float(np.max(abs(values), where=np.isfinite(values), initial=0))


HOST = Library()

# A library's module, and ours for it, which has `LIBRARY` and `ARRAY_TYPES`.
_DEVICE_LIBRARIES = {"jax": "arrayviz.units.jax_library"}


def library_named(name: str) -> Library:
    library: Library = HOST if name == HOST.name else import_module(_DEVICE_LIBRARIES[name]).LIBRARY
    return library


@lru_cache(256)
def library_for(kind: type) -> Library | None:
    """The library of an array type. It imports none that the user has not imported."""
    if issubclass(kind, (*PYTHON_NUMBERS, np.ndarray, np.generic)):
        return HOST
    for name, module in _DEVICE_LIBRARIES.items():
        if name in sys.modules and issubclass(kind, import_module(module).ARRAY_TYPES):
            return library_named(name)
    return None


def library_of(leaves: Iterable[Any]) -> Library:
    """The library that computes on these values: host values follow a device array."""
    for leaf in leaves:
        library = library_for(type(leaf))  # type: ignore[arg-type]
        if library is not HOST and library is not None:
            return library
    return HOST


def on_host(leaf: Any) -> bool:
    return library_for(type(leaf)) is HOST  # type: ignore[arg-type]
