"""NumPy functions whose units depend on their options, or that no `Signature` describes."""

import math
from typing import Any

import astropy.units as u
import numpy as np

from arrayviz.units import rules, scaling
from arrayviz.units.dispatch.by_signature import number, unify
from arrayviz.units.dispatch.custom import as_quantity, bare_call, handles, single_group, value_in
from arrayviz.units.dispatch.signatures import BARE, X
from arrayviz.units.dispatch.ufuncs import apply, rounded
from arrayviz.units.libraries import (
    HOST,
    SINGLE,
    Function,
    is_inexact,
    library_of,
    limits_of,
    on_host,
)
from arrayviz.units.operands import has_unit, split
from arrayviz.units.tags import ONE, RADIAN, tag_of, wrap


@handles("round around")
def _round(name: str, a: Any, decimals: int = 0, out: Any = None) -> Any:
    leaf, tag = split(a)
    return rounded(lambda values: bare_call("round", values, decimals, out=out), leaf, tag or ONE)


@handles("fix")
def _fix(name: str, x: Any) -> Any:
    return apply("trunc", x)


@handles("zeros_like ones_like empty_like")
def _like(name: str, a: Any, *args: Any, subok: bool = True, **kwargs: Any) -> Any:
    leaf, tag = split(a)
    tag = tag or ONE
    result = bare_call(name, leaf, *args, **kwargs)
    if name != "ones_like" and is_inexact(result.dtype):
        # Zeros start a loop's carry or fill a branch, so they keep a scale that JAX would see.
        scale = scaling.fitted(leaf, tag, SINGLE)[1].scale if on_host(leaf) else tag.scale
        if SINGLE.is_extreme(scale) or limits_of(result.dtype).is_extreme(scale):
            return wrap(result, tag.scaled(scale, tag.typical) if subok else None)
    return wrap(result, tag.plain if subok else None)


@handles("astype")
def _astype(name: str, x: Any, dtype: Any, device: Any = None, **options: Any) -> Any:
    result = as_quantity(x).astype(dtype, **options)
    return result if device is None else result.to_device(device)


@handles("prod nanprod cumprod nancumprod cumulative_prod i0")
def _of_numbers(name: str, a: Any, *args: Any, **kwargs: Any) -> Any:
    return single_group(name, "0", X)((wrap(number(name, a), ONE), *args), kwargs)


@handles("sinc")
def _sinc(name: str, x: Any) -> Any:
    operand = split(x)
    return wrap(
        bare_call(name, *scaling.in_unit([operand], rules.angle(name, operand[1]).factors)), ONE
    )


@handles("angle")
def _angle(name: str, z: Any, deg: bool = False) -> Any:
    return wrap(bare_call(name, split(z)[0], deg), tag_of(u.deg) if deg else RADIAN)


@handles("real_if_close")
def _real_if_close(name: str, a: Any, tol: float = 100) -> Any:
    return wrap(bare_call(name, a.value, tol), a._tag.plain)


@handles("unwrap")
def _unwrap(name: str, p: Any, discont: Any = None, axis: int = -1, *, period: Any = None) -> Any:
    period = wrap(2 * math.pi, RADIAN) if period is None else period
    tag = as_quantity(p)._tag.plain
    p, discont, period = (
        None if x is None else value_in(name, x, tag) for x in (p, discont, period)
    )
    return wrap(bare_call(name, p, discont, axis, period=period), tag)


@handles("percentile nanpercentile")
def _percentile(name: str, a: Any, q: Any, *args: Any, **kwargs: Any) -> Any:
    q = value_in(name, q, tag_of(u.percent)) if has_unit(q) else q
    return single_group(name, "0", X)((a, q, *args), kwargs)


@handles("isclose allclose")
def _close(
    name: str, a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False
) -> Any:
    operands = [split(a), split(b)]
    (a, b), tag = unify(name, operands, library_of(leaf for leaf, _ in operands))
    step = rules.step(tag or ONE)
    # A bare tolerance is in the unit of the first argument, as in astropy.
    atol = value_in(name, atol, step) if has_unit(atol) else scaling.times(atol, 1 / step.scale)
    if type(atol) is float:
        atol = min(atol, scaling.limits_for(library_of((a, b)), (a, b)).max)
    return bare_call(name, a, b, number(f"rtol of {name}", rtol), atol, equal_nan)


@handles("array_equal array_equiv")
def _array_equal(name: str, a1: Any, a2: Any, *args: Any, **kwargs: Any) -> Any:
    try:
        return single_group(name, "0 1", BARE)((a1, a2, *args), kwargs)
    except u.UnitConversionError:
        if any(not has_unit(x) and library_of((x,)).is_traced(x) for x in (a1, a2)):
            raise
        return False


@handles("atleast_1d atleast_2d atleast_3d broadcast_arrays meshgrid")
def _each_its_own(name: str, *arrays: Any, subok: bool = True, **kwargs: Any) -> Any:
    operands = [split(array) for array in arrays]
    library = library_of(leaf for leaf, _ in operands)
    for position, (leaf, tag) in enumerate(operands):
        if tag and library is not HOST and on_host(leaf):
            operands[position] = scaling.fitted(leaf, tag, scaling.limits_for(library, (leaf,)))
    results = bare_call(name, *(leaf for leaf, _ in operands), **kwargs)
    if not isinstance(results, (list, tuple)):
        return wrap(results, operands[0][1])
    return tuple(wrap(leaf, tag) for leaf, (_, tag) in zip(results, operands, strict=True))


def _leaves(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return type(value)(map(_leaves, value))
    return split(value)[0] if has_unit(value) else value


@handles("lexsort result_type einsum_path")
def _unit_blind(name: str, *args: Any, **kwargs: Any) -> Any:
    return bare_call(name, *_leaves(args), **kwargs)


@handles("can_cast common_type min_scalar_type")
def _about_dtypes(name: str, *args: Any, **kwargs: Any) -> Any:
    if name == "can_cast":
        return np.can_cast(args[0].dtype, *args[1:], **kwargs)
    if name == "min_scalar_type":
        return args[0].dtype if args[0].ndim else np.min_scalar_type(args[0].to_astropy().value)
    return np.common_type(*(np.empty(0, each.dtype) for each in args))


@handles("shares_memory may_share_memory")
def _shares_memory(name: str, a: Any, b: Any, *args: Any, **kwargs: Any) -> Any:
    a, b = _leaves(a), _leaves(b)
    library = library_of((a, b))
    if library.is_traced(a) or library.is_traced(b):
        return a is b
    return a is b or HOST.call(name, (library.to_host(a), library.to_host(b), *args), kwargs)


@handles("array2string array_str array_repr")
def _text(name: str, a: Any, *args: Any, **kwargs: Any) -> Any:
    return repr(a) if name == "array_repr" else HOST.call(name, (a.to_astropy(), *args), kwargs)


@handles("logspace")
def _logspace(name: str, start: Any, stop: Any, *args: Any, **kwargs: Any) -> Any:
    start, stop = as_quantity(start), as_quantity(stop)
    if not (start._tag.logarithmic and stop._tag.logarithmic) or "base" in kwargs or args[2:]:
        raise u.UnitTypeError(
            f"logspace needs logarithmic units such as dex(m), and no base; it got"
            f" {start._tag.describe()} and {stop._tag.describe()}. Try geomspace."
        )
    unit = u.dex(stop.unit.physical_unit)
    return np.linspace(start.to(unit), stop.to(unit), *args, **kwargs).physical


@handles("apply_along_axis")
def _apply_along_axis(
    name: str, func1d: Function, axis: int, arr: Any, *args: Any, **kwargs: Any
) -> Any:
    leaf, tag = split(arr)
    found: list[Any] = []

    def bare(row: Any) -> Any:
        result = func1d(wrap(row, tag), *args, **kwargs)
        found.append(split(result)[1])
        return value_in(name, result, found[0]) if found[0] else number(name, result)

    return wrap(bare_call(name, bare, axis, leaf), found[0])


@handles("apply_over_axes")
def _apply_over_axes(name: str, func: Function, a: Any, axes: Any) -> Any:
    for axis in np.lib.array_utils.normalize_axis_tuple(axes, a.ndim, allow_duplicate=True):
        result = func(a, axis)
        a = result if result.ndim == a.ndim else np.expand_dims(result, axis)
    return a


@handles("piecewise")
def _piecewise(name: str, x: Any, condlist: Any, funclist: Any, *args: Any, **kwargs: Any) -> Any:
    conditions = list(condlist) if isinstance(condlist, (list, tuple)) else [condlist]
    pieces = [piece(x, *args, **kwargs) if callable(piece) else piece for piece in funclist]
    if len(pieces) - len(conditions) not in (0, 1):
        raise ValueError("piecewise needs a function for each condition, and at most one more.")
    result = pieces.pop() if len(pieces) > len(conditions) else 0.0
    for condition, piece in zip(conditions, pieces, strict=True):
        result = single_group("where", "1 2", X)((condition, piece, result), {})
    return result


def reduction(name: str, method: str, array: Any, *args: Any, **kwargs: Any) -> Any:
    """`reduce`, `accumulate` or `reduceat` of a ufunc, whose unit must not change on the way."""
    leaf, tag = split(array)
    tag = tag or ONE
    if name in ("add", "subtract", "hypot", "remainder", "fmod"):
        rules.linear(name, tag.plain)
    elif name not in ("maximum", "minimum", "fmax", "fmin"):
        leaf, tag = number(f"{name}.{method}", array), ONE
    if kwargs.get("initial") is not None:
        kwargs["initial"] = value_in(f"{name}.{method}", kwargs["initial"], tag)
    return wrap(bare_call(f"{name}.{method}", leaf, *args, **kwargs), tag)
