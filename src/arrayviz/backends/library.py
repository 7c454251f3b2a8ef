"""What arrayviz asks of an array library, answered here for NumPy."""

import inspect
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from typing import Any

import numpy as np

from arrayviz.backends.devices import Device, Spans, poll
from arrayviz.backends.dtypes import (
    PYTHON_NUMBERS,
    Array,
    DType,
    Extent,
    double_of,
    host_extent,
    is_inexact,
    is_narrow,
)
from arrayviz.backends.recognition import bare, package_of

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


class Library:
    """NumPy and Python numbers, and the interface that each device library implements."""

    name = "numpy"
    namespace: Any = np
    # The packages that define its array types.
    packages: tuple[str, ...] = ("numpy",)
    # The arrays that a quantity can hold, and what `to_device` takes.
    array_types: tuple[type, ...] = ()
    device_types: tuple[type, ...] = ()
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

    def records_gradient(self, leaf: Array) -> bool:
        """Whether a backward pass will go through this array, in its dtype."""
        return False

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

    def leaves(self, arrays: Iterable[object]) -> list[Array]:
        """Its own arrays among `arrays`, or inside those that are quantities."""
        return [
            leaf
            for leaf in map(bare, arrays)
            if any(package_of(base) in self.packages for base in type(leaf).__mro__)
        ]

    def unlisted(self, container: object) -> list[Array]:
        """Arrays of `container` that are not among its children, but must move with them."""
        return []

    def live_arrays(self) -> list[Array]:
        """Every array that exists, if the library keeps a list."""
        return []

    def devices(self, held: Sequence[Array]) -> list[Device]:
        """With their memory. `held` are the user's leaves, which show what has been started."""
        return []

    def copied(self, array: Array, target: Any) -> Array:
        """A copy of one of its arrays, outside any autograd graph.

        It is on the device with the handle `target`, or with None, where `array` is.
        """
        return array.copy(order="K")

    def running(self, target: Any, compiling: Spans) -> AbstractContextManager[object]:
        """Has new arrays made on `target`, if any, and adds the time spent compiling."""
        return nullcontext() if target is None else target

    def is_deleted(self, value: object) -> bool:
        """Whether it is an array of this library that has lost its values."""
        return False

    def is_ready(self, leaf: Array) -> bool:
        """False if the values are known to be still being computed."""
        return True

    def wait(self, leaf: Array) -> None:
        """Return once the values have been computed."""

    def wait_interruptibly(self, leaf: Array) -> None:
        poll(lambda: self.is_ready(leaf))
        self.wait(leaf)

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


@lru_cache(1024)
def parameters(name: str) -> tuple[str, ...]:
    """The names of the parameters that NumPy's function takes by position."""
    if name in _C_PARAMETERS:
        return tuple(_C_PARAMETERS[name].split())
    found = inspect.signature(HOST.function(name)).parameters.values()
    return tuple(p.name for p in found if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD))
