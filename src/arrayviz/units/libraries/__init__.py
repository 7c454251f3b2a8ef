"""The one place that decides which library computes on a value.

To support another library, subclass `EagerLibrary` and add it to `_DEVICE_LIBRARIES`.
"""

import math
import operator
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np

from arrayviz.units.libraries.ranges import DOUBLE as DOUBLE
from arrayviz.units.libraries.ranges import HALF as HALF
from arrayviz.units.libraries.ranges import PYTHON_NUMBERS as PYTHON_NUMBERS
from arrayviz.units.libraries.ranges import SINGLE as SINGLE
from arrayviz.units.libraries.ranges import Limits as Limits
from arrayviz.units.libraries.ranges import dtype_name as dtype_name
from arrayviz.units.libraries.ranges import host_glance as host_glance
from arrayviz.units.libraries.ranges import host_peak as host_peak
from arrayviz.units.libraries.ranges import is_inexact as is_inexact
from arrayviz.units.libraries.ranges import limits_of as limits_of
from arrayviz.units.libraries.ranges import numpy_dtype as numpy_dtype

Function = Callable[..., Any]
# A leaf, the scale that is still pending, and its `Tag.typical`.
Rescaled = tuple[Any, float, float]
# NumPy's options about algorithm and memory, which other libraries decide for themselves.
NUMPY_HINTS = frozenset(("kind", "overwrite_input", "subok", "casting"))
_STEP = 100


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

    def place(self, leaf: Any) -> str:
        """The array's library and device, for messages."""
        return "a NumPy array on the host"

    def beside(self, leaf: Any, others: Sequence[Any]) -> Any:
        """A host value as an array that can be combined with the library's among `others`."""
        return self.from_host(leaf)

    def as_array(self, values: Any) -> Any:
        """Nested lists that hold arrays of the library, as one array."""
        return self.namespace.asarray(values)

    def cast(self, leaf: Any, dtype: Any, **options: Any) -> Any:
        return leaf.astype(dtype, **options)

    def as_float(self, leaf: Any) -> Any:
        return leaf.astype(float)

    def snapshot(self, leaf: Any) -> Any:
        """The values as they are now, whatever is later done to the array in place."""
        return leaf

    def select(self, leaf: Any, index: Any) -> Any:
        return leaf[index]

    def wait(self, leaf: Any) -> None:
        """Return once the values have been computed."""

    def traits(self, leaf: Any) -> dict[str, Any]:
        """What a pickle keeps beside the values, for `restored`."""
        return {}

    def restored(self, array: Any, **traits: Any) -> Any:
        """A pickled array, back in the library unless that would narrow it."""
        return array

    def peak(self, leaf: Any) -> float | None:
        """The largest finite magnitude, or None if the values are not known."""
        return host_peak(leaf)

    def glance(self, leaf: Any) -> float | None:
        """About the peak, or None if that means waiting for a device."""
        return host_glance(np.asarray(leaf))

    def is_normal(self, leaf: Any) -> bool:
        """True if a quick look shows that no value overflowed, and not all underflowed."""
        return False

    def remembers(self, leaves: Sequence[Any]) -> bool:
        """Whether a product of these can be formed again in more range, as in `jax_products`."""
        return False

    def remember(self, result: Any, name: str, leaves: Sequence[Any], powers: Sequence[Any]) -> Any:
        """The result, with a note that it is the ufunc of the leaves: a product or a sum."""
        return result

    def is_product(self, leaf: Any) -> bool:
        """Whether the leaf is a remembered product of several arrays, or a power of one."""
        return False

    def rescaled(self, leaf: Any, scale: float, typical: float, keep: bool) -> Rescaled | None:
        """A remembered product that has met a constant, formed again. It may `keep` its scale."""
        return None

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
            # In float64 a buffer at a time, where `astype` would need a wide copy of the whole.
            product = np.empty_like(leaf, dtype)
            return np.multiply(leaf, np.float64(factor), out=product, casting="unsafe")[()]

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
            getattr(np, name).at(copy, index, values)
        return copy


class DeviceLibrary(Library):
    """A library that may have no float64 in which to apply a factor."""

    def by_number(self, operation: Function, leaf: Any, number: float) -> Any:
        return operation(leaf, number)

    def barrier(self, leaf: Any) -> Any:
        """The leaf, such that a compiler cannot merge the factors on either side of it."""
        return leaf

    def multiply(self, leaf: Any, factor: float) -> Any:
        dtype = self.dtype(leaf)
        limits = limits_of(dtype)
        if dtype.itemsize <= 2:
            return self.cast(self.multiply(self.cast(leaf, np.float32), factor), dtype)
        if limits is not SINGLE or not 0 < abs(factor) < math.inf:
            return leaf * factor
        if 1 / limits.moderate <= abs(factor) <= limits.moderate:
            # 1000 is exact and 0.001 is not, so 3000 m gives 3 km only by division.
            divisor = round(1 / factor)
            exact = 1 < divisor < 2**24 and abs(divisor * factor - 1) < 1e-15
            if exact:
                return self.by_number(operator.truediv, leaf, float(divisor))
            return self.by_number(operator.mul, leaf, factor)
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


def on_host(leaf: Any) -> bool:
    return library_for(type(leaf)) is HOST  # type: ignore[arg-type]
