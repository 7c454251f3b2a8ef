"""The eager fast path of NumPy functions that convert, or have several results.

The whole call, unit rules included, is compiled once for its units and options. Later calls cost
what the library's own function does, and convert without a pass over memory of their own.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations
from typing import Any

import astropy.units as u

from arrayviz.units.libraries import HOST, SINGLE, Function, Library, library_for
from arrayviz.units.peaks import SUMMED, reach
from arrayviz.units.scaling import within
from arrayviz.units.tags import Tag, Tagged, wrap

Handler = Callable[[Sequence[Any], dict[str, Any]], Any]

# Their results' shapes do not depend on values, and their integer options seldom vary.
_NAMES = """where clip select append concatenate stack hstack vstack dstack column_stack diff
    isclose allclose average trapezoid gradient round around sum nansum mean nanmean std var max min
    split array_split atleast_1d atleast_2d atleast_3d meshgrid nan_to_num searchsorted digitize
    dot vdot inner outer cross tensordot convolve correlate sinc angle unwrap linalg.det linalg.svd
    linalg.qr linalg.eigh linalg.solve linalg.matrix_power linalg.multi_dot einsum"""
COMPILED = frozenset(_NAMES.split())
# For those with code of their own that multiply. The last two depend on a size or an option.
DEGREES = {"trapezoid": 1, "gradient": 2, "linalg.multi_dot": 1, "einsum": 1}
DEGREES |= {"linalg.det": 4, "linalg.matrix_power": 4}
_MOST_OPERANDS = 32
_STATIC = frozenset((int, bool, str, type(None)))


class _Unsuitable(Exception):
    """The call needs the general path."""


def _describe(values: Any, leaves: list[Any], quantities: list[Any]) -> tuple[Any, ...]:
    """All that the kernel depends on. What it takes as arguments goes to `leaves`."""
    if len(values) > _MOST_OPERANDS:
        raise _Unsuitable
    quantity = Tagged.public
    described: list[Any] = []
    for value in values:
        kind, tag = type(value), None
        if kind in _STATIC:
            described.append(("static", kind, value))
            continue
        if kind is quantity:
            quantities.append(value)
            value, tag = value._leaf, value._tag
            kind = type(value)
        elif kind is list or kind is tuple:
            described.append(("sequence", kind, _describe(value, leaves, quantities)))
            continue
        if kind is float:
            if tag is None and not 0 < abs(value) < math.inf:
                described.append(("special", kind, repr(value)))
                continue
            if value and not 1 / SINGLE.moderate <= abs(value) <= SINGLE.moderate:
                raise _Unsuitable
        elif getattr(getattr(value, "dtype", None), "itemsize", 2) == 2:
            raise _Unsuitable
        described.append(("leaf", kind, tag))
        leaves.append(value)
    return tuple(described)


def _rebuild(described: tuple[Any, ...], leaves: Iterator[Any]) -> list[Any]:
    values = []
    for role, kind, detail in described:
        if role == "leaf":
            values.append(wrap(next(leaves), detail))
        elif role == "sequence":
            values.append(kind(_rebuild(detail, leaves)))
        else:
            values.append(float(detail) if role == "special" else detail)
    return values


def _operands(described: tuple[Any, ...]) -> Iterator[tuple[type, Tag | None]]:
    for role, kind, detail in described:
        if role == "leaf":
            yield kind, detail
        elif role == "sequence":
            yield from _operands(detail)


def _library(described: tuple[Any, ...]) -> Library | None:
    """The library of the operands, if they are concrete and the range is in no danger."""
    operands = set(_operands(described))
    libraries = {library_for(kind) for kind, _ in operands if kind is not float}
    library = libraries.pop() if len(libraries) == 1 else None
    if library in (None, HOST) or any(issubclass(k, library.tracer_types) for k, _ in operands):
        return None
    tags = [tag for _, tag in operands if tag]
    if any(tag.pending or tag.logarithmic for tag in tags):
        return None
    alike = (pair for pair in combinations(tags, 2) if pair[0].dimensions == pair[1].dimensions)
    return library if all(within(a.size / b.size, SINGLE.moderate) for a, b in alike) else None


class _Kernel:
    """One call's kernel, or None where it has none."""

    def __init__(self, handler: Handler, keys: tuple[str, ...], described: tuple[Any, ...]) -> None:
        def call(*leaves: Any) -> Any:
            values = _rebuild(described, iter(leaves))
            count = len(values) - len(keys)
            return handler(values[:count], dict(zip(keys, values[count:], strict=True)))

        library = _library(described)
        self.run: Function | None = library.compile(call) if library else None


_kernel = lru_cache(512)(_Kernel)


def compiled(handler: Handler, degree: float = 0) -> Handler:
    """`handler`, by way of a kernel where the call allows one.

    `degree` is the power to which it raises each operand in a product, if it forms one. A kernel
    cannot read values, so those that would then leave the range go to `handler` itself.
    """
    bound = SUMMED ** (1 / (degree or 1))

    def run(args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        leaves: list[Any] = []
        quantities: list[Any] = []
        try:
            described = _describe((*args, *kwargs.values()) if kwargs else args, leaves, quantities)
        except _Unsuitable:
            return handler(args, kwargs)
        if degree and math.prod(map(reach, quantities)) > bound:
            return handler(args, kwargs)
        kernel = _kernel(handler, tuple(kwargs), described)
        if kernel.run:
            try:
                return kernel.run(*leaves)
            except (TypeError, ValueError, u.UnitsError):
                # The general path can read values, such as bare zeros, or else gives the error.
                kernel.run = None
        return handler(args, kwargs)

    return run
