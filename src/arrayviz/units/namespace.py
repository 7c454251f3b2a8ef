"""The functions of `arrayviz.numpy`."""

import sys
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from arrayviz.backends import HOST, Function, library_named, library_of
from arrayviz.units.dispatch import protocols
from arrayviz.units.dispatch.custom import FUNCTIONS, in_unit
from arrayviz.units.dispatch.signatures import SIGNATURES, UNSUPPORTED
from arrayviz.units.operands import has_unit, leaves_in
from arrayviz.units.quantity import Quantity
from arrayviz.units.tags import wrap

_CREATORS = """array asarray arange full zeros ones empty eye identity tri linspace logspace
    geomspace indices from_dlpack fft.fftfreq fft.rfftfreq""".split()  # noqa: SIM905


def _asarray(
    name: str, value: Any, dtype: Any = None, *, device: Any = None, copy: Any = None
) -> Any:
    quantity = Quantity(value)
    quantity = quantity if dtype is None else quantity.astype(dtype)
    quantity = quantity if device is None else quantity.to_device(device)
    return quantity.copy() if copy or (copy is None and name == "array") else quantity


def _full(shape: Any, fill_value: Any, dtype: Any = None, **options: Any) -> Any:
    return _asarray("array", np.broadcast_to(Quantity(fill_value), shape), dtype, **options)


def _arange(
    start: Any, stop: Any = None, step: Any = None, dtype: Any = None, **options: Any
) -> Any:
    if step is None:
        raise TypeError("arange of quantities needs a step with a unit.")
    tag = Quantity(start if stop is None else stop)._tag
    start, stop = (0, start) if stop is None else (start, stop)
    bounds = [in_unit("arange", each, tag).value for each in (start, stop, step)]
    library = library_of(bounds)
    if library.name in ("numpy", "jax"):
        values = library.function("arange")(*bounds)
    else:
        values = library.beside(np.arange(*map(library.to_host, bounds)), bounds)
    return _asarray("asarray", wrap(values, tag), dtype, **options)


def _frequencies(name: str, n: int, d: Any, **options: Any) -> Any:
    library = library_of((Quantity(d)._leaf,))
    return (library if library.name == "jax" else HOST).function(name)(n, **options) / Quantity(d)


_WITH_UNITS: dict[str, Function] = {
    "array": partial(_asarray, "array"),
    "asarray": partial(_asarray, "asarray"),
    "full": _full,
    "arange": _arange,
    "fft.fftfreq": partial(_frequencies, "fft.fftfreq"),
    "fft.rfftfreq": partial(_frequencies, "fft.rfftfreq"),
}


def _with_units(name: str, original: Any) -> Function:
    if name in _WITH_UNITS:
        return _WITH_UNITS[name]
    if isinstance(original, np.ufunc):
        return partial(protocols.array_ufunc, None, original, "__call__")
    if isinstance(ufunc := getattr(original, "__self__", None), np.ufunc):
        return partial(protocols.array_ufunc, None, ufunc, original.__name__)
    # An alias, such as concat, goes by the name of its original.
    handler = protocols.relay(protocols.name_of(original))
    return lambda *args, **kwargs: handler(args, kwargs)


def _function(name: str, original: Any) -> Function:
    with_units = _with_units(name, original)

    def function(*args: Any, **kwargs: Any) -> Any:
        if (args and type(args[0]) is Quantity) or has_unit((*args, *kwargs.values())):
            result = with_units(*args, **kwargs)
            if result is NotImplemented:
                kinds = ", ".join(type(arg).__name__ for arg in args)
                raise TypeError(f"{name} cannot combine {kinds}.")
            return result
        library = library_of(leaves_in((*args, *kwargs.values())))
        if library is HOST and name in _CREATORS:
            library = library_named("jax")
        return library.call(name, args, kwargs)

    function.__name__ = function.__qualname__ = name.rpartition(".")[2]
    function.__doc__ = f"As `numpy.{name}`, for quantities and bare arrays."
    if isinstance(original, np.ufunc):
        for method in ("reduce", "accumulate", "reduceat", "outer"):
            setattr(function, method, _function(f"{name}.{method}", getattr(original, method)))
    return function


def populate(module: ModuleType, source: ModuleType, prefix: str = "") -> list[str]:
    """Give `module` the public names of NumPy's `source`, and list them."""
    names = [name for name in source.__all__ if name in vars(source) and not name.startswith("_")]
    exported = []
    for name in names:
        value, full = vars(source)[name], prefix + name
        if callable(value) and not isinstance(value, type):
            known = isinstance(value, np.ufunc) or full in _CREATORS
            if not known and hasattr(value, "__name__"):
                original = protocols.name_of(value)
                known = any(original in table for table in (FUNCTIONS, SIGNATURES, UNSUPPORTED))
            value = _function(full, value) if known else value
        if not isinstance(value, ModuleType):
            setattr(module, name, value)
            exported.append(name)
    return exported


def submodule(parent: str, name: str) -> ModuleType:
    module = sys.modules[f"{parent}.{name}"] = ModuleType(f"{parent}.{name}")
    vars(module)["__all__"] = populate(module, getattr(np, name), f"{name}.")
    return module
