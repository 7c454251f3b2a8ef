"""The eager fast path of operators and ufuncs.

For device arrays without pending scales, everything but the library's own call depends only on
units and types. That part is worked out once and cached. All else goes to `elementwise.apply`.
"""

from functools import lru_cache
from typing import Any

import astropy.units as u

from arrayviz.units import rules
from arrayviz.units.elementwise import UFUNCS, apply
from arrayviz.units.libraries import HALF, HOST, SINGLE, Function, library_for, limits_of
from arrayviz.units.operands import UNITS, UnsupportedOperand
from arrayviz.units.scaling import within
from arrayviz.units.tagged import Tagged, wrap
from arrayviz.units.tags import CACHE_SIZE, Tag, tag_of

_POWERS = ("power", "float_power")
_NO_SHORTCUT = ("divmod", "modf", "frexp", "heaviside", "ldexp", *_POWERS)
_REAL = (float, int)


@lru_cache(CACHE_SIZE)
def _route(name: str, *described: Any) -> tuple[Function, Tag | None, bool] | None:
    """From each operand's tag and type: what to call, its result's tag, and whether it converts."""
    tags, kinds = described[::2], described[1::2]
    libraries = {library_for(kind) for kind in kinds if kind not in _REAL}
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
    if result is None and len(factors) == 2 and not set(kinds) & set(_REAL):
        # A comparison scales up, since 3 km is exactly 3000 m but not the other way round.
        factors = tuple(factor / min(map(abs, factors)) for factor in factors)
    if set(factors) == {1}:
        return function, result, False
    if any(issubclass(kind, library.tracer_types) for kind in kinds):
        return None
    if len(kinds) == 2 and kinds[1] in _REAL and factors[0] == 1:
        factor = factors[1]
        if within(factor, SINGLE.moderate):
            return lambda array, number: function(array, number * factor), result, True
    if set(kinds) & set(_REAL) or not all(within(factor, SINGLE.large) for factor in factors):
        return None
    fused = library.fuse(function, factors)
    return fused and (fused, result, True)


def unary(name: str) -> Function:
    def operation(x: Tagged) -> Any:
        leaf = x._leaf
        route = _route(name, x._tag, type(leaf))
        if route is None or (route[2] and leaf.dtype.itemsize < 4):
            return apply(name, x)
        return wrap(route[0](leaf), route[1])

    return operation


def binary(name: str) -> Function:
    if name in _POWERS:
        return _power(name)

    def operation(x: Any, y: Any) -> Any:
        quantity = Tagged.public
        a, s = (x._leaf, x._tag) if type(x) is quantity else (x, None)
        b, t = (y._leaf, y._tag) if type(y) is quantity else (y, None)
        left, right = type(a), type(b)
        route = _route(name, s, left, t, right)
        if route is None:
            # A bare zero fits every unit.
            if not (t is None and right in _REAL and b == 0 and s and s.dimensions):
                return _general(name, x, y)
            route = _route(name, s, left, rules.ANY, right)
            if route is None:
                return _general(name, x, y)
        function, tag, converts = route
        if right in _REAL:
            fast = _is_ordinary(b, t, a, converts)
        elif left in _REAL:
            fast = _is_ordinary(a, s, b, converts)
        else:
            fast = not converts or (a.dtype.itemsize > 2 and b.dtype.itemsize > 2)
        return wrap(function(a, b), tag) if fast else apply(name, x, y)

    return operation


def _is_ordinary(number: float, tag: Tag | None, array: Any, converts: bool) -> bool:
    """Whether the number can go to the array's library as it is."""
    size = abs(number)
    if not converts and (0.25 <= size <= 4 or not size):
        return True
    limits = limits_of(array.dtype)
    bound = limits.free if tag else limits.moderate
    return 1 / bound <= size <= bound and not (converts and limits is HALF)


def _general(name: str, x: Any, y: Any) -> Any:
    if name in ("multiply", "divide") and isinstance(y, (*UNITS, str)):
        if not isinstance(x, Tagged):
            raise UnsupportedOperand(f"{name} of {type(x).__name__} and a unit")
        other = tag_of(y)
        result = UFUNCS[name].rule(name, x._tag.plain, other).result
        if other.logarithmic and name == "multiply" and not x._tag.dimensions:
            result = other
        return wrap(x._leaf, result and result.scaled(x._tag.scale, x._tag.typical))
    return apply(name, x, y)


def _power(name: str) -> Function:
    def operation(x: Any, y: Any) -> Any:
        if type(y) in _REAL and type(x) is Tagged.public:
            library, tag = library_for(type(x._leaf)), x._tag  # type: ignore[arg-type]
            if library and library is not HOST and not tag.pending and abs(y) < 1e6:
                result = rules.powers(y)(name, tag).result
                return wrap(library.function(name)(x._leaf, y), result)
        return apply(name, x, y)

    return operation


OPERATIONS = {
    name: (binary if getattr(HOST.function(name), "nin", 1) == 2 else unary)(name)
    for name in UFUNCS
    if hasattr(HOST.namespace, name)
}
