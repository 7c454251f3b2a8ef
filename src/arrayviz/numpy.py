"""NumPy's names, for quantities and bare arrays alike.

A function follows the unit rules if an argument has a unit. Otherwise it is `jax.numpy`'s if an
argument is a JAX array, and NumPy's if not. Functions that make an array from nothing, such as
`zeros`, make a JAX array. This module is also `Quantity.__array_namespace__()`.
"""

import sys
from typing import Any

import numpy

from arrayviz import backends
from arrayviz.units import namespace

__array_api_version__ = numpy.__array_api_version__
fft = namespace.submodule(__name__, "fft")
linalg = namespace.submodule(__name__, "linalg")
__all__ = ["fft", "linalg"]
__all__ += namespace.populate(sys.modules[__name__], numpy)


def __getattr__(name: str) -> Any:
    if name in ("bfloat16", "__array_namespace_info__"):
        return getattr(backends.library_named("jax").namespace, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
