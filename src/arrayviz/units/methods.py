"""The operators, attributes and methods that a Quantity shares with arrays."""

import math
from functools import lru_cache
from typing import Any

import astropy.units as u
import numpy as np

from arrayviz.backends import Function, library_for, library_of, on_host
from arrayviz.units.dispatch.calls import as_operand
from arrayviz.units.dispatch.operators import OPERATIONS
from arrayviz.units.dispatch.protocols import call, relay
from arrayviz.units.operands import UnsupportedOperand
from arrayviz.units.tags import UNITS, Tagged


def _operator(name: str) -> Function:
    operation = OPERATIONS[name]

    def method(self: Tagged, other: Any) -> Any:
        try:
            return operation(self, other)
        except UnsupportedOperand:
            return NotImplemented

    return method


def _reflected(name: str) -> Function:
    operation = OPERATIONS[name]

    def method(self: Tagged, other: Any) -> Any:
        if name in ("multiply", "divide") and isinstance(other, UNITS):
            return OPERATIONS["multiply"](
                self if name == "multiply" else OPERATIONS["reciprocal"](self), other
            )
        try:
            return operation(other, self)
        except UnsupportedOperand:
            return NotImplemented

    return method


def _equality(name: str, unlike: bool) -> Function:
    operator = _operator(name)

    def method(self: Tagged, other: Any) -> Any:
        try:
            return operator(self, other)
        except u.UnitConversionError:
            # A length never equals a time, as in astropy. But a bare array may hold zeros.
            other = as_operand(other)
            if other._tag is None and library_of((other._leaf,)).is_traced(other._leaf):
                raise
            return unlike

    return method


def _method(name: str) -> Function:
    function = relay(name)

    def method(*args: Any, **kwargs: Any) -> Any:
        return function(args, kwargs)

    method.__name__ = name
    method.__doc__ = f"As `numpy.{name}`, with the unit."
    return method


@lru_cache(64)
def _outside_jax(kind: type) -> bool:
    library = library_for(kind)
    return library is not None and library.name != "jax"


def _attribute(function: str) -> property:
    def read(self: Tagged) -> Any:
        return call(function, (self,), {})

    return property(read, doc=f"As `numpy.{function}`, with the unit.")


class ArrayMethods(Tagged):
    __slots__ = ()
    __hash__ = None  # type: ignore[assignment]

    __add__, __radd__ = _operator("add"), _reflected("add")
    __sub__, __rsub__ = _operator("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _operator("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _operator("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _operator("remainder"), _reflected("remainder")
    __divmod__, __rdivmod__ = _operator("divmod"), _reflected("divmod")
    __pow__, __rpow__ = _operator("power"), _reflected("power")
    __matmul__, __rmatmul__ = _operator("matmul"), _reflected("matmul")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _equality("equal", False), _equality("not_equal", True)
    __neg__, __pos__ = OPERATIONS["negative"], OPERATIONS["positive"]
    __abs__ = OPERATIONS["absolute"]
    conj = conjugate = OPERATIONS["conjugate"]

    T, mT = _attribute("transpose"), _attribute("matrix_transpose")
    real, imag = _attribute("real"), _attribute("imag")

    all, any = _method("all"), _method("any")
    argmax, argmin, argsort = _method("argmax"), _method("argmin"), _method("argsort")
    argpartition, nonzero = _method("argpartition"), _method("nonzero")
    searchsorted, sort, take = _method("searchsorted"), _method("sort"), _method("take")
    copy, diagonal = _method("copy"), _method("diagonal")
    cumprod, cumsum, prod = _method("cumprod"), _method("cumsum"), _method("prod")
    diff, ediff1d, dot = _method("diff"), _method("ediff1d"), _method("dot")
    max, min, ptp = _method("max"), _method("min"), _method("ptp")
    mean, std, var = _method("mean"), _method("std"), _method("var")
    sum, trace = _method("sum"), _method("trace")
    ravel, flatten, repeat = _method("ravel"), _method("ravel"), _method("repeat")
    squeeze, swapaxes = _method("squeeze"), _method("swapaxes")
    round = __round__ = _method("round")

    def clip(self, min: Any = None, max: Any = None, *args: Any, **kwargs: Any) -> Any:
        """As `numpy.ndarray.clip`, with the unit."""
        # The function, unlike the method, needs both bounds, and on NumPy 2.0 has other names.
        return call("clip", (self, min, max, *args), kwargs)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(getattr(self._leaf, "shape", ()))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def isscalar(self) -> bool:
        return not self.shape

    @property
    def dtype(self) -> Any:
        leaf = self._leaf
        return leaf.dtype if hasattr(leaf, "dtype") else np.dtype(type(leaf))

    @property
    def weak_type(self) -> bool:
        return getattr(self._leaf, "weak_type", type(self._leaf) in (float, complex))

    @property
    def itemsize(self) -> int:
        return int(self.dtype.itemsize)

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def device(self) -> Any:
        """The array's device; "cpu" for a host value, as in NumPy."""
        return "cpu" if on_host(self._leaf) else self._leaf.device

    @property
    def sharding(self) -> Any:
        """The array's sharding; None outside JAX."""
        return None if _outside_jax(type(self._leaf)) else self._leaf.sharding  # type: ignore[arg-type]

    def devices(self) -> set[Any]:
        return set() if on_host(self._leaf) else set(self._leaf.devices())

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return call("reshape", (self, shape[0] if len(shape) == 1 else shape), options)

    def transpose(self, *axes: Any) -> Any:
        return call("transpose", (self, axes[0] if len(axes) == 1 else axes or None), {})

    def compress(self, condition: Any, *args: Any, **options: Any) -> Any:
        return call("compress", (condition, self, *args), options)
