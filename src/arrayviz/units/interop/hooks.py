"""How astropy, JAX, matplotlib and others come to know Quantity, without being imported for it."""

from functools import wraps
from importlib import import_module
from operator import attrgetter
from typing import Any

import astropy.units as u
import numpy as np
from wrapt import register_post_import_hook

from arrayviz.units import labelled
from arrayviz.units.tags import Tagged, wrap

_ASTROPY_METHODS = {f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge", "add", "sub")}
_ASTROPY_METHODS |= {"__mul__", "__truediv__", "__array_ufunc__", "__array_function__"}
_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
_OPERATORS = [f"__{prefix}{name}__" for name in _ARITHMETIC for prefix in ("", "i")]
_OPERATORS += [f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge")]
_OPERATORS += ["__rmul__", "__rtruediv__", "__array_ufunc__", "__array_function__"]


class Exported(u.Quantity):
    """An astropy Quantity that came from ours. Only these get our matplotlib converter."""

    def __quantity_subclass__(self, unit: Any) -> tuple[type, bool]:
        return Exported, True

    def _set_unit(self, unit: Any) -> None:
        self._unit = unit


def as_objects(quantity: Any) -> Any:
    """An object array of scalar quantities, which keeps the unit."""
    exported = quantity.to_astropy()
    objects = np.empty(exported.shape, object)
    for index, value in np.ndenumerate(exported.view(np.ndarray)):
        objects[index] = wrap(value.item(), quantity._tag)
    return objects


def _defer(owner: type, name: str, quantity: type[Tagged], is_labelled: bool = False) -> None:
    """Make a method step aside when one of its arguments is our Quantity.

    astropy takes anything with `.unit` and `.value` as its own, so `c * q` would copy `q` to the
    host. NumPy's protocols give the right-hand operand no way to prevent that. A labelled array
    with no unit to lose goes on, so that the result keeps its labels.
    """
    original = getattr(owner, name)
    by_type = name == "__array_function__"

    @wraps(original)
    def method(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        is_ours = quantity in (args[1] if by_type else map(type, args))
        if is_ours and (not is_labelled or any(map(_has_labelled_unit, (self, *args)))):
            return NotImplemented
        return original(self, *args, **kwargs)

    setattr(owner, name, method)


def _has_labelled_unit(operand: object) -> bool:
    kind: Any = type(operand)
    if labelled.is_labelled(kind):
        return labelled.has_unit(operand)
    return labelled.is_table_with_units(operand)


def _defer_throughout(owner: type, quantity: type[Tagged]) -> None:
    for name in _ASTROPY_METHODS & vars(owner).keys():
        _defer(owner, name, quantity)
    # Constants hold copies of Quantity's methods, and magnitudes have their own.
    subclass: type
    for subclass in owner.__subclasses__():
        _defer_throughout(subclass, quantity)


def _defer_operators(owner: type, quantity: type[Tagged], is_labelled: bool) -> None:
    """For a library whose operators raise for an unknown operand, or take it as a bare number."""
    for name in _OPERATORS:
        if callable(getattr(owner, name, None)):
            _defer(owner, name, quantity, is_labelled)


def install(quantity: type[Tagged]) -> None:
    _defer_throughout(u.Quantity, quantity)

    def register_with(module: str) -> Any:
        return lambda _: import_module(f"arrayviz.units.interop.{module}").register(quantity)

    def defer(path: str, is_labelled: bool = False) -> Any:
        return lambda module: _defer_operators(attrgetter(path)(module), quantity, is_labelled)

    register_post_import_hook(defer("ndarray"), "dpnp")
    register_post_import_hook(defer("Quantity"), "saiunit")
    register_post_import_hook(defer("Unit"), "saiunit")
    register_post_import_hook(defer("AbstractQuantity"), "unxt")
    for name in ("DataArray", "Variable", "Dataset"):
        register_post_import_hook(defer(name, is_labelled=True), "xarray")
    for name in ("Series", "DataFrame"):
        register_post_import_hook(defer(name, is_labelled=True), "pandas")
    register_post_import_hook(
        lambda compat: compat.upcast_type_map.update({"arrayviz.Quantity": quantity}), "pint.compat"
    )
    register_post_import_hook(register_with("pytree"), "jax")
    register_post_import_hook(register_with("plotting"), "matplotlib.units")
    register_post_import_hook(
        lambda registry: registry.register_mixin_handler(
            "arrayviz.Quantity", lambda q: q.to_astropy(), force=True
        ),
        "astropy.table.mixins.registry",
    )
