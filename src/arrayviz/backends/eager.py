"""What torch, dpnp and CuPy share: each array has one place, and host values must be sent there."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from arrayviz.backends import (
    NUMPY_HINTS,
    DeviceLibrary,
    Function,
    fallbacks,
    library_of,
    misplaced,
    on_host,
)
from arrayviz.backends.dtypes import Array, Extent, is_inexact, numpy_dtype

# Positions at which NumPy takes a number or a list, and these libraries only an array.
_ARRAY_POSITIONS = {
    """append dot vdot inner outer kron cross tensordot convolve correlate isclose allclose isin
    array_equal array_equiv searchsorted digitize take take_along_axis union1d setdiff1d setxor1d
    intersect1d compress extract linalg.solve linalg.lstsq linalg.outer linalg.cross""": (0, 1),
    "where interp": (0, 1, 2),
    "clip": (0,),
    "atleast_1d atleast_2d atleast_3d broadcast_arrays meshgrid": range(64),
}
_ARRAYS = {name: places for names, places in _ARRAY_POSITIONS.items() for name in names.split()}
_SEQUENCES = dict.fromkeys(("concatenate", "stack", "hstack", "vstack", "dstack"), 0)
_SEQUENCES |= {"column_stack": 0, "choose": 1, "select": 1}
# Their other arguments are shapes and positions, which stay on the host.
_SHAPING = frozenset(("split", "array_split", "hsplit", "vsplit", "dsplit", "reshape", "tile"))
_COMBINED = {"min": "minimum", "max": "maximum"}
# Measuring an array makes temporaries of this many elements.
_MEASURED_AT_ONCE = 2**22


def _pieces(array: Array) -> Iterator[Array]:
    """Views that cover the array, each small enough to be measured at once."""
    if math.prod(array.shape) <= _MEASURED_AT_ONCE:
        yield array
        return
    half = len(array) // 2
    for piece in (array[:half], array[half:]) if half else (array[0],):
        yield from _pieces(piece)


class EagerLibrary(DeviceLibrary):
    """A library that computes at once, on arrays that can be changed in place."""

    # Whether binary ufuncs need arrays on both sides.
    needs_arrays = False

    def __init__(self) -> None:
        super().__init__()
        self.numpy = fallbacks.Namespace(self.function)

    def replacements(self) -> Mapping[str, Function]:
        """Functions with NumPy's signature and meaning, where the namespace's own have not."""
        return {}

    def location(self, leaf: Array) -> Any:
        """What must be equal for arrays to be combined. None if the array goes anywhere."""
        return leaf.device

    def upload(self, values: Any, like: Any) -> Any:
        """A copy of a NumPy array, in the place of `like`."""
        raise NotImplementedError

    def default_float(self, like: Any) -> np.dtype[Any]:
        return np.dtype(np.float64)

    def run(self, function: Function, anchor: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        return function(*args, **kwargs)

    def native(self, name: str) -> Function | None:
        try:
            return super()._function(name)
        except TypeError:
            return None

    def _function(self, name: str) -> Function:
        # An alias, such as concat, goes by the name of its original.
        name = getattr(vars(np).get(name), "__name__", name)
        found = (
            self.replacements().get(name) or self.native(name) or fallbacks.bound(name, self.numpy)
        )
        if found is None:
            raise TypeError(
                f"{self.name} has no counterpart of numpy.{name}. To run it on the host, pass"
                " q.to_astropy()."
            )
        function = found
        is_ufunc = isinstance(getattr(np, name, None), np.ufunc)
        positions = (0, 1) if is_ufunc and self.needs_arrays else _ARRAYS.get(name, ())
        if name in ("power", "float_power"):
            positions = (0,)

        def placed(*args: Any, **kwargs: Any) -> Any:
            arrays = self._arrays([*args, *kwargs.values()], [])
            if not arrays:
                return function(*args, **kwargs)
            anchor = self._anchor(name, arrays)
            sent = [
                self._argument(name, position, value, position in positions, anchor, arrays)
                for position, value in enumerate(args)
            ]
            options = {
                key: self._sent(value, anchor, arrays)
                for key, value in kwargs.items()
                if key not in NUMPY_HINTS
            }
            return self.run(function, anchor, sent, options)

        return placed

    def _arrays(self, values: Sequence[Any], found: list[Any]) -> list[Any]:
        for value in values:
            if isinstance(value, self.array_types):
                found.append(value)
            elif isinstance(value, (list, tuple)):
                self._arrays(value, found)
        return found

    def _anchor(self, name: str, arrays: Sequence[Any]) -> Any:
        """An array in the place where all of them are."""
        anchor, here = arrays[0], self.location(arrays[0])
        for array in arrays[1:]:
            there = self.location(array)
            if here is None:
                anchor, here = array, there
            elif there is not None and there != here:
                raise misplaced(anchor, array, name)
        return anchor

    def _argument(
        self, name: str, position: int, value: Any, is_array: bool, anchor: Any, arrays: Any
    ) -> Any:
        if position and name in _SHAPING:
            return value.tolist() if isinstance(value, np.ndarray) else value
        if _SEQUENCES.get(name) == position:
            return [self._sent(item, anchor, arrays, True) for item in value]
        return self._sent(value, anchor, arrays, is_array)

    def _sent(self, value: Any, anchor: Any, arrays: Sequence[Any], is_array: bool = False) -> Any:
        """The value with what it has on the host in the arrays' place and precision."""
        if isinstance(value, self.array_types):
            return value
        library_of((anchor, value))
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, (list, tuple)):
            if not is_array:
                return type(value)([self._sent(item, anchor, arrays) for item in value])
            if self._arrays(value, []):
                return self.function("stack")(value)
        elif not isinstance(value, np.ndarray) and not (is_array and on_host(value)):
            return value
        values, real = np.asarray(value), self.dtype(*arrays, value)
        if real.kind == "c":
            real = np.finfo(real).dtype
        if values.dtype.kind == "c":
            values = values.astype(np.complex64 if real.itemsize < 8 else np.complex128)
        elif is_inexact(values.dtype) or (type(value) is int and is_inexact(anchor.dtype)):
            with np.errstate(over="ignore"):
                values = values.astype(real)
        return self.upload(values, anchor)

    def dtype(self, *leaves: Any) -> Any:
        """Host values follow the arrays, though an array of them is at least float32."""
        arrays = self._arrays(leaves, [])
        if not arrays:
            return np.dtype(np.float32)
        dtypes = {numpy_dtype(array.dtype) for array in arrays if is_inexact(array.dtype)}
        if not dtypes:
            return self.default_float(arrays[0])
        if any(isinstance(leaf, np.ndarray) and is_inexact(leaf.dtype) for leaf in leaves):
            dtypes.add(np.dtype(np.float32))
        if len(dtypes) == 1:
            return dtypes.pop()
        return np.result_type(np.float32, *(dtype for dtype in dtypes if dtype.itemsize > 2))

    def as_array(self, values: Any) -> Any:
        return self.function("stack")(values)

    def beside(self, leaf: Array, others: Sequence[Any]) -> Any:
        arrays = self._arrays(others, [])
        return self._sent(leaf, arrays[0], arrays, True)

    def is_in_host_memory(self, leaf: Array) -> bool:
        return False

    def extent(self, leaf: Array) -> Extent:
        if not math.prod(leaf.shape):
            return Extent(0.0, 0.0)
        ends = self.to_host(self.numpy.stack([self._ends(piece) for piece in _pieces(leaf)]))
        least, peak = float(ends[:, 0].min()), float(ends[:, 1].max())
        return Extent(min(least, peak), peak)

    def _ends(self, piece: Array) -> Array:
        xp = self.numpy
        sizes = xp.absolute(piece if is_inexact(piece.dtype) else self.as_float(piece))
        sizes = xp.where(xp.isfinite(sizes), sizes, 0)
        return xp.stack([xp.min(xp.where(xp.greater(sizes, 0), sizes, math.inf)), xp.max(sizes)])

    def as_float(self, leaf: Array) -> Any:
        return self.cast(leaf, self.default_float(leaf))

    def _index(self, leaf: Array, index: Any) -> Any:
        parts = index if type(index) is tuple else (index,)
        self._anchor("An index", self._arrays([leaf, *parts], []))
        return tuple(self._sent(part, leaf, [leaf], type(part) is list) for part in parts)

    def select(self, leaf: Array, index: Any) -> Any:
        return leaf[self._index(leaf, index)]

    def update(self, leaf: Array, index: Any, operation: str, values: Any, **options: Any) -> Any:
        if options.keys() - {"indices_are_sorted", "unique_indices"}:
            raise TypeError(f".at[] on a {self.name} array does not take {', '.join(options)}.")
        leaf = self.beside(leaf, [leaf, values])
        self._anchor(f".at[].{operation}", self._arrays([leaf, values], []))
        index, values = self._index(leaf, index), self.beside(values, [leaf])
        copy = self.function("copy")(leaf)
        if operation == "set":
            copy[index] = self.cast(values, leaf.dtype)
            return copy
        combine = self.function(_COMBINED.get(operation, operation))
        if not any(isinstance(part, self.array_types) for part in index):
            copy[index] = self.cast(combine(leaf[index], values), leaf.dtype)
            return copy
        return self._accumulate(copy, index, combine, values)

    def _accumulate(self, copy: Any, index: Any, combine: Function, values: Any) -> Any:
        """An update in which an element may be named several times, and takes every value."""
        xp, flat = self.numpy, self.numpy.ravel(copy)
        targets = xp.reshape(fallbacks.positions(xp, flat), copy.shape)[index]
        values, targets = xp.ravel(xp.broadcast_to(values, targets.shape)), xp.ravel(targets)
        order = xp.argsort(targets)
        targets, values = targets[order], values[order]
        # Each round takes one value for every element that has any left.
        rounds = fallbacks.positions(xp, targets) - xp.searchsorted(targets, targets)
        for each in range(int(xp.max(rounds)) + 1 if len(targets) else 0):
            chosen = rounds == each
            now = targets[chosen]
            flat[now] = self.cast(combine(flat[now], values[chosen]), copy.dtype)
        return xp.reshape(flat, copy.shape)
