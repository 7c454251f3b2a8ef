"""The devices of each array library. To add a library, put its `Library` in `LIBRARIES`.

No module here imports its library.
"""

import sys
from collections.abc import Sequence
from typing import TypeAlias

from arrayviz.jupyter.panel.devices.cupy import CuPy
from arrayviz.jupyter.panel.devices.jax import Jax
from arrayviz.jupyter.panel.devices.library import Device, Library
from arrayviz.jupyter.panel.devices.mxnet import MXNet
from arrayviz.jupyter.panel.devices.sycl import Sycl
from arrayviz.jupyter.panel.devices.torch import Torch

Offers: TypeAlias = dict[Library, list[Device]]

JAX = Jax()
LIBRARIES = (JAX, Torch(), CuPy(), Sycl(), MXNet())


def imported() -> list[Library]:
    return [library for library in LIBRARIES if sys.modules.get(library.packages[0])]


def offers(arrays: Sequence[object], start_jax: bool = False) -> Offers:
    """The devices of the libraries that `arrays` belong to.

    JAX cannot list its devices without taking most of a GPU's memory, so without an array of it
    that waits to be asked for.
    """
    return {
        library: library.devices(held)
        for library in imported()
        if (held := library.leaves(arrays)) or (start_jax and library is JAX)
    }
