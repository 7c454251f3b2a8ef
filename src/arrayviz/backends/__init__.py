"""One module for each array library: recognise, place, move, wait, devices and memory.

To add a library, write a module whose `LIBRARY` is a `Library`, and name it in `_MODULES`. For its
arrays to carry units, make that an `EagerLibrary`.
"""

import sys
from collections.abc import Iterable, Sequence
from functools import lru_cache
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np

from arrayviz.backends.devices import Device
from arrayviz.backends.dtypes import PYTHON_NUMBERS, Array
from arrayviz.backends.library import HOST as HOST
from arrayviz.backends.library import NUMPY_HINTS as NUMPY_HINTS
from arrayviz.backends.library import DeviceLibrary as DeviceLibrary
from arrayviz.backends.library import Function as Function
from arrayviz.backends.library import Library as Library
from arrayviz.backends.library import parameters as parameters

Offers: TypeAlias = dict[Library, list[Device]]

# By a library's name: our module for it, which is loaded once the user has imported this package.
_MODULES = {
    "jax": ("jax", "jax"),
    "torch": ("torch", "torch"),
    "cupy": ("cupy", "cupy"),
    "dpnp": ("sycl", "dpctl"),
    "mxnet": ("mxnet", "mxnet"),
}


class PlacementError(TypeError, ValueError):
    """Operands are in different libraries, on different devices or on different queues."""


def library_named(name: str) -> Library:
    if name == HOST.name:
        return HOST
    library: Library = import_module(f"{__name__}.{_MODULES[name][0]}").LIBRARY
    return library


def imported() -> list[Library]:
    """The libraries other than NumPy that the user has imported."""
    return [
        library_named(name) for name, (_, package) in _MODULES.items() if sys.modules.get(package)
    ]


def offers(arrays: Sequence[object], start_jax: bool = False) -> Offers:
    """The devices of the libraries that `arrays` belong to.

    JAX cannot list its devices without taking most of a GPU's memory, so without an array of it
    that waits to be asked for.
    """
    return {
        library: library.devices(held)
        for library in imported()
        if (held := library.leaves(arrays)) or (start_jax and library.name == "jax")
    }


@lru_cache(256)
def library_for(kind: type) -> Library | None:
    """The library of an array type that a quantity can hold."""
    if issubclass(kind, (*PYTHON_NUMBERS, np.ndarray, np.generic)):
        return HOST
    return next((each for each in imported() if issubclass(kind, each.array_types)), None)


def library_of_device(device: Any) -> Library | None:
    return next((each for each in imported() if issubclass(type(device), each.device_types)), None)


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


def on_host(leaf: Array) -> bool:
    return library_for(type(leaf)) is HOST  # type: ignore[arg-type]
