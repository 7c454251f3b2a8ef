"""NumPy's dispatch protocols: from a function or ufunc to the code that handles it."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from arrayviz.backends import library_of
from arrayviz.backends.dtypes import is_inexact, numpy_dtype
from arrayviz.units.dispatch.by_signature import planner_for, refuse_out
from arrayviz.units.dispatch.calls import as_operand, execute
from arrayviz.units.dispatch.conversion import cast
from arrayviz.units.dispatch.custom import (
    FUNCTIONS,
    algebra,  # noqa: F401
    general,
    histograms,  # noqa: F401
)
from arrayviz.units.dispatch.operators import OPERATIONS
from arrayviz.units.dispatch.signatures import SIGNATURES, UNSUPPORTED
from arrayviz.units.operands import UnsupportedOperand
from arrayviz.units.tags import Tagged

Handler = Callable[[Sequence[Any], dict[str, Any]], Any]
_MODULES = {"numpy": "", "numpy.linalg": "linalg.", "numpy.fft": "fft."}


def unsupported(name: str) -> TypeError:
    reason = UNSUPPORTED.get(name, "arrayviz has no unit rule for it")
    return TypeError(
        f"{name} does not take a Quantity: {reason}. For the bare values, pass q.to_value(unit)."
    )


@lru_cache(1024)
def relay(name: str) -> Handler:
    """What runs the NumPy function `name`, such as "linalg.norm", on quantities."""
    if name in FUNCTIONS:
        function = FUNCTIONS[name]
        return lambda args, kwargs: function(*args, **kwargs)
    if name in SIGNATURES:
        return partial(execute, name, planner_for(name))

    def refuse(args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        raise unsupported(name)

    return refuse


def call(name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    return relay(name)(args, kwargs)


def name_of(function: Any) -> str:
    module = function.__module__
    return str(_MODULES.get(module, f"{module}.") + function.__name__)


@lru_cache(1024)
def _handler(function: Any) -> Handler:
    return relay(name_of(function))


def array_function(self: Tagged, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    return _handler(function)(args, kwargs)


_BY_UFUNC = {getattr(np, name): operation for name, operation in OPERATIONS.items()}


def array_ufunc(self: Any, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
    try:
        if method == "__call__" and not kwargs and ufunc in _BY_UFUNC:
            return _BY_UFUNC[ufunc](*inputs)
        name = ufunc.__name__
        if name == "clip" and method == "__call__":
            # The ufunc behind `ndarray.clip`.
            return call(name, inputs, {"out": kwargs.get("out")})
        if ufunc not in _BY_UFUNC:
            raise unsupported(name)
        if "out" in kwargs:
            out, where = kwargs.pop("out")[0], kwargs.pop("where", True)
            if method != "__call__" or type(out) is not np.ndarray or not _gives_bools(name):
                raise refuse_out(name)
            # Such a result has no unit to lose. The errorbar of matplotlib 3.10.0 asks for one,
            # and wraps a scalar quantity in an array of objects.
            operands = [x[()] if type(x) is np.ndarray else x for x in inputs]
            np.copyto(out, _with_options(name, operands, kwargs), where=np.asarray(where))
            return out
        if method == "__call__":
            return _with_options(name, inputs, kwargs)
        if method == "outer":
            first, second = map(_as_array, inputs)
            shape = tuple(np.shape(first)) + (1,) * np.ndim(second)
            first = first.reshape(shape) if np.ndim(first) else first
            return _with_options(name, (first, second), kwargs)
        if method == "at":
            raise TypeError(f"A Quantity is immutable. For {name}.at, write q.at[index].add(x).")
        return general.reduction(name, method, *inputs, **kwargs)
    except UnsupportedOperand:
        return NotImplemented


def _gives_bools(name: str) -> bool:
    return all(loop.endswith(("?", "O")) for loop in getattr(np, name).types)


def _with_options(name: str, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
    if options.pop("where", True) is not True:
        raise TypeError(f"where= of {name} needs out=. Write np.where(mask, result, other).")
    dtype = options.pop("dtype", None)
    if dtype is not None and not is_inexact(numpy_dtype(dtype)):
        if numpy_dtype(dtype).kind == "b" and _gives_bools(name):
            # It is the dtype of a comparison's result, and not of its operands.
            dtype = None
        elif options.get("casting") != "unsafe":
            raise TypeError(f"{name} cannot give {numpy_dtype(dtype)}. Cast with q.astype(dtype).")
    if dtype is not None:
        inputs = [_cast(_as_array(each), dtype) for each in inputs]
    return OPERATIONS[name](*inputs, **options)


def _as_array(value: Any) -> Any:
    """A Quantity of ours, or a bare array or number."""
    operand = as_operand(value)
    return operand if type(operand) is Tagged.public else operand._leaf


def _cast(value: Any, dtype: Any) -> Any:
    if isinstance(value, Tagged):
        return cast(value, dtype)
    return library_of((value,)).cast(value, dtype) if np.ndim(value) else value
