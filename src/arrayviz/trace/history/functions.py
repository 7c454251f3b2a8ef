"""The functions that may be called again, because they only compute, and how each is rehearsed."""

import math
import sys
from enum import Enum, auto
from functools import cache
from types import BuiltinFunctionType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from arrayviz.backends.recognition import package_of
from arrayviz.source import Author, author_of
from arrayviz.trace.promotion import families
from arrayviz.trace.promotion.dtypes import name_of


class Route(Enum):
    # It needs the values of its arguments, which are not arrays: `math.sqrt`, `jax.P`.
    SCALAR = auto()
    # It makes an array whose size depends on its arguments: `zeros`, `arange`.
    MAKER = auto()
    # It takes no time on a stand-in of any size: `reshape`, `len`.
    VIEW = auto()
    # It lays arrays end to end: `concatenate`, `stack`.
    JOIN = auto()
    # Each axis of its result is an operand's: `sqrt`, `sum`, `matmul`.
    MINIATURE = auto()
    # One of JAX's, which computes nothing inside a trace.
    TRACED = auto()
    # The user's own, compiled by `jax.jit`.
    JITTED = auto()


class Callee(NamedTuple):
    name: str
    package: str
    route: Route


def _routed(route: Route, names: str) -> dict[str, Route]:
    return dict.fromkeys(names.split(), route)


# The functions and methods of NumPy and torch. Any of NumPy's ufuncs is a MINIATURE too.
HOST_ROUTES = {
    **dict.fromkeys(
        families.MIXING - {"kron", "append", "block"}
        | families.ELEMENTWISE
        | families.ACCUMULATING
        | {*families.SYNONYMS, *families.TORCH_CASTS},
        Route.MINIATURE,
    ),
    **_routed(
        Route.MINIATURE,
        """
        astype asarray array asanyarray ascontiguousarray to type type_as tensor as_tensor
        from_numpy numpy copy clone detach contiguous cpu cuda Quantity with_unit to_value decompose
        zeros_like ones_like empty_like full_like real imag conj angle round around nan_to_num
        mean average median percentile quantile var std ptp min max amin amax any all argmin argmax
        nanmean nanmedian nanpercentile nanquantile nanvar nanstd nanmin nanmax count_nonzero
        sort argsort flip flipud fliplr roll tril triu diff isclose take_along_axis gather interp
        norm vector_norm matrix_norm inv pinv solve det cholesky
        fft ifft fft2 ifft2 fftn ifftn fftshift ifftshift
        sqrt rsqrt log log2 log10 log1p sin cos tan tanh asin acos atan erf sign floor ceil trunc
        isnan isinf isfinite logical_and logical_or logical_not masked_fill lerp addmm baddbmm
        sigmoid relu leaky_relu elu gelu silu softplus softmax log_softmax logsumexp normalize
        linear embedding mse_loss l1_loss cross_entropy cosine_similarity
        """,
    ),
    **_routed(
        Route.VIEW,
        """
        reshape view ravel flatten unflatten transpose permute swapaxes moveaxis movedim t squeeze
        unsqueeze expand_dims expand broadcast_to diagonal size numel dim
        """,
    ),
    **_routed(Route.SCALAR, "finfo iinfo"),
    **_routed(Route.JOIN, "concatenate concat cat stack hstack vstack dstack column_stack"),
    **_routed(Route.MAKER, "zeros ones empty full eye identity arange linspace logspace"),
}

_BUILTINS = {
    id(abs): Callee("abs", "builtins", Route.MINIATURE),
    id(len): Callee("len", "builtins", Route.VIEW),
    **{
        id(each): Callee(each.__name__, "builtins", Route.SCALAR)
        for each in (float, int, math.sqrt, math.log, math.log2, math.log10, math.exp, math.prod)
    },
}
_MODULES = """
    numpy numpy.linalg numpy.fft scipy.special astropy.units arrayviz.units.quantity
    arrayviz.numpy arrayviz.numpy.linalg arrayviz.numpy.fft
    jax.numpy jax.numpy.linalg jax.numpy.fft jax.nn jax.lax jax.lax.linalg jax.random
    jax.scipy.special jax.scipy.linalg jax.scipy.signal jax
    torch torch.linalg torch.fft torch.special torch.nn.functional
""".split()  # noqa: SIM905
_LIBRARIES = {"numpy", "jax", "jaxlib", "torch", "astropy", "arrayviz", "ml_dtypes"}
_AT_THE_TOP_OF_JAX = {"device_put": Route.TRACED, **_routed(Route.SCALAR, "NamedSharding P")}
# These read files or memory, or change settings.
_IMPURE_IN_JAX = ("load", "save", "from", "set_", "printoptions")


def callee_of(function: Any) -> Callee | None:
    """None for all that could be, or could call, the user's code, unless it is jitted."""
    if builtin := _BUILTINS.get(id(function)):
        return builtin
    if not _is_a_librarys(function):
        return None
    if issubclass(type(function), type) and (dtype := name_of(function)):
        is_jax = package_of(type(function)) == "jax"
        return Callee(dtype, *(("jax", Route.TRACED) if is_jax else ("numpy", Route.MINIATURE)))
    for module in filter(sys.modules.__contains__, _MODULES):
        if (found := _exports(module).get(id(function))) and (callee := _listed(module, *found)):
            return callee
    if "jax" in sys.modules and type(function) is _jitted_type():
        return Callee("", "jax", Route.JITTED)
    return None


def _listed(module: str, name: str, function: Any) -> Callee | None:
    package = module.partition(".")[0]
    route = Route.MINIATURE if type(function) is np.ufunc else HOST_ROUTES.get(name)
    if module == "jax":
        route = _AT_THE_TOP_OF_JAX.get(name)
    elif package == "jax":
        route = None if name.startswith(_IMPURE_IN_JAX) else Route.TRACED
    return route and Callee(name, package, route)


def _is_a_librarys(function: Any) -> bool:
    """The user may have put a function of their own into a library's module."""
    cls = type(function)
    if cls is FunctionType:
        return author_of(function.__code__.co_filename) is not Author.USER
    if issubclass(cls, type):
        return package_of(function) in _LIBRARIES
    return cls is BuiltinFunctionType or package_of(cls) in _LIBRARIES


@cache
def _exports(module: str) -> dict[int, tuple[str, Any]]:
    """By id, since a lookup by name or by hash would ask the user's object for one."""
    members = list(vars(sys.modules[module]).items())
    # Of two names for one function, the one with a route comes last, and so is kept.
    members.sort(key=lambda member: member[0] in HOST_ROUTES)
    return {id(value): (name, value) for name, value in members if not name.startswith("_")}


@cache
def _jitted_type() -> type:
    return type(sys.modules["jax"].jit(abs))
