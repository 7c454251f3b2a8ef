"""Quantities as JAX pytrees: the one leaf is the value, and the unit is the metadata.

Flattening computes nothing and forgets the twin. It refuses a value that JAX's dtype cannot hold.
"""

import math
from contextlib import suppress
from typing import Any

import astropy.units as u
import jax
import numpy as np

from arrayviz.backends.dtypes import is_inexact, is_narrow, normal_range
from arrayviz.backends.jax import LIBRARY
from arrayviz.units.operands import split
from arrayviz.units.range import limits
from arrayviz.units.range.eager import Exact
from arrayviz.units.tags import Tagged, TreeKey, tagged

_ON_HOST = frozenset((float, complex, np.ndarray, np.float64, np.complex128))
_SINGLE = normal_range(np.float32)
_VALUE = jax.tree_util.GetAttrKey("value")
_REMEDIES = f"use av.jit in place of jax.jit, or {limits.ENABLE_X64}"


def _check_twin(quantity: Tagged) -> None:
    twin, dtype = quantity._twin, quantity._leaf.dtype
    if type(twin) is Exact:
        if twin.scale != 1:
            raise limits.overflow(limits.peak_of(quantity), quantity._tag, dtype, _REMEDIES)
    elif twin.has_constant and twin.typical is not None and not twin.is_converted:
        least, peak = map(math.log2, normal_range(dtype))
        if not least <= twin.typical <= peak and not limits.IS_ALL_WIDE.get():
            typical = 2 ** max(-1000, min(twin.typical, 1000))
            error = limits.overflow(typical, quantity._tag, dtype, _REMEDIES)
            raise OverflowError(
                f"The constants of this formula alone take it out of range: {error}"
            )


def _check_host_value(quantity: Tagged) -> None:
    values = quantity._leaf
    is_plain = type(values) is float and not limits.is_julian_date(values, quantity._tag)
    if is_plain and (_SINGLE.least <= abs(values) <= _SINGLE.peak or not values):
        return
    if hasattr(values, "dtype") and (is_narrow(values.dtype) or not is_inexact(values.dtype)):
        return
    if is_narrow(dtype := LIBRARY.dtype(values)):
        peak = limits.peak_of(quantity)
        if peak and not _SINGLE.least <= peak <= _SINGLE.peak:
            raise limits.overflow(peak, quantity._tag, dtype, _REMEDIES)
        limits.refuse_epochs(values, quantity._tag, dtype)


def _flatten(quantity: Tagged) -> tuple[tuple[Any], TreeKey]:
    # A leaf need not be an array: JAX also puts shardings, axes and placeholders there.
    leaf = quantity._leaf
    if quantity._twin is not None:
        _check_twin(quantity)
    elif type(leaf) in _ON_HOST:
        _check_host_value(quantity)
    return (leaf,), quantity._tag.key


def _unflatten(key: TreeKey, leaves: Any) -> Any:
    (leaf,) = leaves
    return tagged(leaf, key.tag)


def _flatten_astropy(quantity: u.Quantity) -> tuple[tuple[Any], TreeKey]:
    return _flatten(tagged(*split(quantity)))


def _unflatten_astropy(key: TreeKey, leaves: Any) -> Any:
    """astropy's own class can hold only a host value."""
    (leaf,) = leaves
    if isinstance(leaf, (float, complex, np.inexact)) or (
        type(leaf) is np.ndarray and leaf.dtype.kind in "fc"
    ):
        return u.Quantity(leaf, key.tag.unit, copy=None, subok=True)
    return tagged(leaf, key.tag)


def _register(cls: type, flatten: Any, unflatten: Any) -> None:
    def flatten_with_keys(quantity: Any) -> tuple[tuple[Any], TreeKey]:
        (leaf,), key = flatten(quantity)
        return ((_VALUE, leaf),), key

    jax.tree_util.register_pytree_with_keys(cls, flatten_with_keys, unflatten, flatten)


def _register_astropy(cls: type, /, **_: Any) -> None:
    """To JAX an astropy quantity is otherwise a NumPy array, and its unit is dropped."""
    # JAX refuses a class that another package has registered, which then stays as it is.
    with suppress(ValueError):
        _register(cls, _flatten_astropy, _unflatten_astropy)
    subclass: type
    for subclass in cls.__subclasses__():
        _register_astropy(subclass)


def register(quantity: type[Tagged]) -> None:
    _register(quantity, _flatten, _unflatten)
    _register_astropy(u.Quantity)
    # Constants, angles and the user's own classes may be defined later.
    u.Quantity.__init_subclass__ = classmethod(_register_astropy)
