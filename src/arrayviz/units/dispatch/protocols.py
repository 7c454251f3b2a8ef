"""NumPy's dispatch protocols: from a function or ufunc to the code that handles it."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from arrayviz.units.dispatch import ufuncs
from arrayviz.units.dispatch.by_signature import Relay, refuse_out
from arrayviz.units.dispatch.custom import (
    FUNCTIONS,
    algebra,  # noqa: F401
    general,
    histograms,  # noqa: F401
)
from arrayviz.units.dispatch.fast_functions import COMPILED, DEGREES, Handler, compiled
from arrayviz.units.dispatch.fast_ufuncs import OPERATIONS
from arrayviz.units.dispatch.signatures import SIGNATURES, UNSUPPORTED
from arrayviz.units.libraries import is_inexact, numpy_dtype
from arrayviz.units.operands import UnsupportedOperand, split
from arrayviz.units.tags import Tagged, wrap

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

        def handler(args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
            return function(*args, **kwargs)

        return compiled(handler, DEGREES.get(name, 0)) if name in COMPILED else handler
    if name in SIGNATURES:
        return Relay(name, SIGNATURES[name], name in COMPILED).__call__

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
            raise refuse_out(name)
        if method == "__call__":
            return _with_options(name, inputs, kwargs)
        if method == "outer":
            first, second = (wrap(*split(value)) for value in inputs)
            shape = tuple(np.shape(first)) + (1,) * np.ndim(second)
            first = first.reshape(shape) if np.ndim(first) else first
            return _with_options(name, (first, second), kwargs)
        if method == "at":
            raise TypeError(f"A Quantity is immutable. For {name}.at, write q.at[index].add(x).")
        return general.reduction(name, method, *inputs, **kwargs)
    except UnsupportedOperand:
        return NotImplemented


def _with_options(name: str, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
    if options.pop("where", True) is not True:
        raise TypeError(f"where= of {name} needs out=. Write np.where(mask, result, other).")
    dtype = options.pop("dtype", None)
    if dtype is not None and not is_inexact(numpy_dtype(dtype)):
        if numpy_dtype(dtype).kind == "b" and getattr(np, name).types[0].endswith("?"):
            # It is the dtype of a comparison's result, and not of its operands.
            dtype = None
        elif options.get("casting") != "unsafe":
            raise TypeError(f"{name} cannot give {numpy_dtype(dtype)}. Cast with q.astype(dtype).")
    if dtype is not None:
        pairs = map(split, inputs)
        inputs = [wrap(x, tag).astype(dtype) if tag or np.ndim(x) else x for x, tag in pairs]
    return ufuncs.apply(name, *inputs, **options)
