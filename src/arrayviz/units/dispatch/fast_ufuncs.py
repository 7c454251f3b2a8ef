"""The eager fast path of operators and ufuncs.

For device arrays without pending scales, everything but the library's own call depends only on
units and types. That part is worked out once and cached. All else goes to `ufuncs.apply`.
"""

from functools import lru_cache
from typing import Any

import astropy.units as u
import numpy as np

from arrayviz.units import rules
from arrayviz.units.dispatch.ufuncs import CONTRACTIONS, STEPPED, SUMS, UFUNCS, apply
from arrayviz.units.libraries import (
    HALF,
    HOST,
    SINGLE,
    Function,
    host_peak,
    is_inexact,
    library_for,
    library_of,
    limits_of,
)
from arrayviz.units.operands import UnsupportedOperand, as_float, split
from arrayviz.units.peaks import ELEMENTWISE, FAR, SUMMED, insist, look, reach, takes_at_once
from arrayviz.units.scaling import scaled, times, within
from arrayviz.units.tags import CACHE_SIZE, ONE, UNITS, Operand, Tag, Tagged, tag_of, wrap

_POWERS = ("power", "float_power")
_NO_SHORTCUT = ("divmod", "modf", "frexp", "heaviside", "ldexp", *_POWERS)
_HOST = frozenset((float, int, np.float64, np.float32, np.ndarray))
_PRODUCTS = ("multiply", "divide")


def _find_route(name: str, *described: Any) -> tuple[Function, Tag | None, bool] | None:
    """From each operand's tag and type: what to call, its result's tag, and whether it converts."""
    tags, kinds = described[::2], described[1::2]
    libraries = {library_for(kind) for kind in kinds if kind not in _HOST}
    library = libraries.pop() if len(libraries) == 1 else None
    if library is None or library is HOST or name in _NO_SHORTCUT:
        return None
    if any(tag and (tag.pending or tag.logarithmic) for tag in tags):
        return None
    try:
        factors, result = UFUNCS[name].rule(name, *tags)
    except u.UnitsError:
        return None
    function = library.function(name)
    traced = any(issubclass(kind, library.tracer_types) for kind in kinds)
    if traced and (UFUNCS[name].exponents or name in ("negative", *SUMS)):
        # Traced products, and sums of them, have to remember their factors.
        return None
    if set(factors) == {1}:
        if name in _PRODUCTS and float in kinds:
            # Called directly, a kernel skips the checks that JAX makes of a Python number.
            function = library.compile(function) or function
        return function, result, False
    if traced:
        return None
    bound = SINGLE.moderate if name in STEPPED else SINGLE.large
    if not all(within(factor, bound) for factor in factors):
        return None
    if _HOST & set(kinds):
        if kinds[1] is not float or factors[0] != 1 or not within(factors[1], SINGLE.moderate):
            return None
        return lambda array, host: function(array, host * factors[1]), result, True
    common = 1.0
    if name in STEPPED or (result is None and len(factors) == 2):
        # These scale up, since 3 km is exactly 3000 m but not the other way round.
        common = min(map(abs, factors))

    def converting(*leaves: Any) -> Any:
        values = function(*(times(x, f / common) for x, f in zip(leaves, factors, strict=True)))
        return times(values, common) if name in ("remainder", "fmod") else values

    return library.compile(converting) or converting, result, True


_route: Function = lru_cache(CACHE_SIZE)(_find_route)


def unary(name: str) -> Function:
    squares = name == "square"

    def operation(x: Any) -> Any:
        if type(x) is not Tagged.public:
            return apply(name, x)
        leaf = x._leaf
        route = _route(name, x._tag, type(leaf))
        if route is None or (route[2] and leaf.dtype.itemsize < 4):
            return apply(name, x)
        if squares and reach(x) ** 2 > ELEMENTWISE:
            return apply(name, x)
        return wrap(route[0](leaf), route[1])

    return operation


def binary(name: str) -> Function:
    if name in _POWERS:
        return _power(name)
    if UFUNCS[name].exponents:
        return _product(name)

    def operation(x: Any, y: Any) -> Any:
        quantity = Tagged.public
        a, s = (x._leaf, x._tag) if type(x) is quantity else _foreign(x)
        b, t = (y._leaf, y._tag) if type(y) is quantity else _foreign(y)
        left, right = type(a), type(b)
        route = _route(name, s, left, t, right)
        if route is None and t is None and right in (int, float) and b == 0 and s and s.dimensions:
            route = _route(name, s, left, rules.ANY, right)
        if route is None:
            return apply(name, x, y)
        function, tag, converts = route
        if right in _HOST:
            fast = _is_ordinary(b, t, a, converts)
        elif left in _HOST:
            fast = _is_ordinary(a, s, b, converts)
        else:
            fast = not converts or (a.dtype.itemsize > 2 and b.dtype.itemsize > 2)
        return wrap(function(a, b), tag) if fast else apply(name, x, y)

    return operation


def _product(name: str) -> Function:
    divides, elementwise = name == "divide", name not in CONTRACTIONS
    bound = ELEMENTWISE if elementwise else SUMMED

    def operation(x: Any, y: Any) -> Any:
        quantity = Tagged.public
        a, s = (x._leaf, x._tag) if type(x) is quantity else _foreign(x)
        b, t = (y._leaf, y._tag) if type(y) is quantity else _foreign(y)
        left, right = type(a), type(b)
        route = _route(name, s, left, t, right)
        if route is None:
            return _general(name, x, y)
        function, tag, _ = route
        if right in _HOST or left in _HOST:
            array, leaf, host, unit = (x, a, b, t) if right in _HOST else (y, b, a, s)
            factor = 0.0
            if type(host) is float and host and elementwise and (host is b or not divides):
                factor = 1 / host if divides else host
            if factor and type(array) is quantity and takes_at_once(array, factor):
                product = function(a, b)
                # Inside a trace even this gives a tracer, which has to remember the constant.
                if type(product) is type(leaf) or within(factor, SINGLE.free):
                    return wrap(product, tag)
            if not _is_ordinary(host, unit, leaf, False):
                # A constant is one more factor.
                waits = factor and tag and tag.dimensions
                return scaled(as_float(leaf), tag, factor) if waits else apply(name, x, y)
        p = (x._peak or look(x)) if type(x) is quantity else _bare_peak(a, y)
        q = (y._peak or look(y)) if type(y) is quantity else _bare_peak(b, x)
        if 1 / FAR < (p / q if divides else p * q) < FAR:
            return wrap(function(a, b), tag)
        # Beside values far from 1, those on an accelerator are worth the wait.
        p = insist(x) if p == 1 and type(x) is quantity else p
        q = insist(y) if q == 1 and type(y) is quantity else q
        if not 1 / bound < (p / q if divides else p * q) < bound:
            return apply(name, x, y)
        result = wrap(function(a, b), tag)
        if tag:
            result._peak = None
        return result

    return operation


def _bare_peak(value: Any, other: Any) -> float:
    """A bare array has nowhere to keep its peak, so it is read only beside values far from 1."""
    if type(value) in (int, float):
        return abs(value) or 1.0
    if type(other) is Tagged.public and reach(other) < FAR:
        return 1.0
    return library_of((value,)).peak(value) or 1.0


def _foreign(value: Any) -> Operand:
    return split(value) if isinstance(value, u.Quantity) else (value, None)


def _is_ordinary(host: Any, tag: Tag | None, array: Any, converts: bool) -> bool:
    """Whether the host value can go to the array's library as it is."""
    if type(host) is np.ndarray:
        if host.dtype.kind not in "fiub" or not host.dtype.isnative:
            return False
        size = host_peak(host)
    else:
        size = abs(float(host))
    if not size or (not converts and 0.25 <= size <= 4):
        return True
    limits = limits_of(array.dtype) if is_inexact(array.dtype) else SINGLE
    bound = limits.free if tag else limits.moderate
    return bool(1 / bound <= size <= bound) and not (converts and limits is HALF)


def _general(name: str, x: Any, y: Any) -> Any:
    if name in _PRODUCTS and isinstance(y, (*UNITS, str)):
        if not isinstance(x, Tagged):
            raise UnsupportedOperand(f"{name} of {type(x).__name__} and a unit")
        other = tag_of(y)
        if name == "multiply" and x._tag.plain is ONE:
            return wrap(x._leaf, other.scaled(x._tag.scale))
        result = UFUNCS[name].rule(name, x._tag.plain, other).result
        return wrap(x._leaf, result and result.scaled(x._tag.scale, x._tag.typical))
    return apply(name, x, y)


def _power(name: str) -> Function:
    def operation(x: Any, y: Any) -> Any:
        if type(y) in (int, float) and type(x) is Tagged.public:
            library, tag = library_for(type(x._leaf)), x._tag  # type: ignore[arg-type]
            if library and library is not HOST and not (tag.pending or library.is_traced(x._leaf)):
                if not abs(y) < 1e6 or (abs(y) > 1 and reach(x) > ELEMENTWISE ** (1 / abs(y))):
                    return apply(name, x, y)
                result = rules.powers(y)(name, tag).result
                return wrap(library.function(name)(x._leaf, y), result)
        return apply(name, x, y)

    return operation


OPERATIONS = {
    name: (binary if getattr(HOST.namespace, name).nin == 2 else unary)(name) for name in UFUNCS
}
