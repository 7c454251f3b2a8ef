"""torch's own functions and operators, called with a Quantity: `torch.sin(q)`, `tensor * q`."""

from typing import Any

import astropy.units as u
import numpy as np

from arrayviz.units.dispatch import protocols
from arrayviz.units.dispatch.operators import OPERATIONS

_RENAMED = {
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "true_divide": "divide",
    "lt": "less",
    "le": "less_equal",
    "pow": "power",
    "gt": "greater",
    "ge": "greater_equal",
    "abs": "absolute",
    "neg": "negative",
    "asin": "arcsin",
    "acos": "arccos",
    "atan": "arctan",
    "atan2": "arctan2",
    "asinh": "arcsinh",
    "acosh": "arccosh",
    "atanh": "arctanh",
    "conj": "conjugate",
    "cat": "concatenate",
    "concat": "concatenate",
    "clamp": "clip",
    "equal": "array_equal",
}
# Those that mean in torch what they do in NumPy, with their options in torch's order.
_ALIKE = {
    "sum mean nansum nanmean amax amin": ("input", "dim", "keepdim"),
    "cumsum": ("input", "dim"),
    "concatenate stack": ("tensors", "dim"),
    "hstack vstack": ("tensors",),
    "where": ("condition", "input", "other"),
    "clip": ("input", "min", "max"),
    "reshape": ("input", "shape"),
    "dot outer array_equal isclose allclose": ("input", "other"),
    "max min ravel zeros_like ones_like round": ("input",),
}
_PARAMETERS = {name: words for names, words in _ALIKE.items() for name in names.split()}
_OPTIONS = {"dim": "axis", "keepdim": "keepdims", "min": "min", "max": "max"}


def torch_function(cls: type, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
    own, kwargs = function.__name__, kwargs or {}
    name = _RENAMED.get(own, own)
    if own.startswith("__"):
        # An operator, which Python then offers to the Quantity.
        if own not in ("__getitem__", "__setitem__"):
            return NotImplemented
    elif own in ("eq", "ne") and len(args) == 2 and not kwargs:
        ours, other = args if isinstance(args[0], cls) else args[::-1]
        return ours == other if own == "eq" else ours != other
    elif name in OPERATIONS and not kwargs and len(args) == getattr(np, name).nin:
        return OPERATIONS[name](*args)
    elif len(args) <= len(words := _PARAMETERS.get(name, ())) and kwargs.keys() <= set(words):
        given = dict(zip(words, args, strict=False)) | kwargs
        arrays = [given[word] for word in words if word in given and word not in _OPTIONS]
        options = {_OPTIONS[word]: value for word, value in given.items() if word in _OPTIONS}
        return protocols.call(name, arrays, options)
    raise u.UnitTypeError(
        f"torch's {own}, called like this, would drop the unit. Call its counterpart in numpy or"
        " arrayviz.numpy, which keeps the device and the gradient, or pass q.to_value(unit)."
    )
