"""NumPy functions whose units depend on their options, or that no `Signature` describes."""

import math
from typing import Any

import astropy.units as u
import numpy as np

from arrayviz.backends import HOST, Function, library_of
from arrayviz.units import rules
from arrayviz.units.dispatch.calls import as_operand
from arrayviz.units.dispatch.custom import (
    as_given,
    as_quantity,
    bare_call,
    by_signature,
    handles,
    in_unit,
    number,
    tag_or_none,
)
from arrayviz.units.dispatch.operators import OPERATIONS
from arrayviz.units.dispatch.signatures import BARE, SIGNATURES, Several, Signature, X
from arrayviz.units.operands import has_unit
from arrayviz.units.range.eager import of_scaled_leaf, scale_of
from arrayviz.units.tags import ONE, RADIAN, relabelled, tag_of, wrap

_KEEPING = Signature(("0",), X)
# A list of one bare result, since with `BARE` alone the comparison could be made in another unit.
_CLOSE = Signature(("0 1",), Several(BARE))


@handles("round around")
def _round(name: str, a: Any, decimals: int = 0, out: Any = None) -> Any:
    return by_signature("round", _KEEPING, a, decimals, out=out)


@handles("fix")
def _fix(name: str, x: Any) -> Any:
    return OPERATIONS["trunc"](x)


@handles("zeros_like ones_like empty_like")
def _like(name: str, a: Any, *args: Any, subok: bool = True, **kwargs: Any) -> Any:
    a = as_quantity(a)
    return wrap(bare_call(name, a._leaf, *args, **kwargs), a._tag if subok else None)


@handles("astype")
def _astype(name: str, x: Any, dtype: Any, device: Any = None, **options: Any) -> Any:
    result = as_quantity(x).astype(dtype, **options)
    return result if device is None else result.to_device(device)


@handles("prod nanprod cumprod nancumprod cumulative_prod i0")
def _of_numbers(name: str, a: Any, *args: Any, **kwargs: Any) -> Any:
    a = as_quantity(number(name, a))
    return by_signature(name, _KEEPING._replace(degree=a.size), a, *args, **kwargs)


@handles("sinc")
def _sinc(name: str, x: Any) -> Any:
    rules.angle(name, as_quantity(x)._tag)
    return as_given(name, ONE, (in_unit(name, x, RADIAN),))


@handles("angle")
def _angle(name: str, z: Any, deg: bool = False) -> Any:
    return as_given(name, tag_of(u.deg) if deg else RADIAN, (as_quantity(z), deg))


@handles("real_if_close")
def _real_if_close(name: str, a: Any, tol: float = 100) -> Any:
    return wrap(bare_call(name, a.value, tol), a._tag)


@handles("unwrap")
def _unwrap(name: str, p: Any, discont: Any = None, axis: int = -1, *, period: Any = None) -> Any:
    p, period = as_quantity(p), wrap(2 * math.pi, RADIAN) if period is None else period
    discont = None if discont is None else in_unit(name, discont, p._tag)
    return as_given(name, p._tag, (p, discont, axis), period=in_unit(name, period, p._tag))


@handles("percentile nanpercentile")
def _percentile(name: str, a: Any, q: Any, *args: Any, **kwargs: Any) -> Any:
    q = in_unit(name, q, tag_of(u.percent)).value if has_unit(q) else q
    return by_signature(name, _KEEPING, a, q, *args, **kwargs)


@handles("isclose allclose")
def _close(
    name: str, a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False
) -> Any:
    if has_unit(atol):
        tags = [tag_or_none(as_operand(each)) for each in (a, b)]
        # A bare tolerance is in the unit of the first argument, as in astropy.
        atol = in_unit(name, atol, rules.step(tags[0] or tags[1] or ONE))
        atol = relabelled(atol, None)
    return by_signature(name, _CLOSE, a, b, rtol, atol, equal_nan)


@handles("array_equal array_equiv")
def _array_equal(name: str, a1: Any, a2: Any, *args: Any, **kwargs: Any) -> Any:
    try:
        return by_signature(name, SIGNATURES["isin"], a1, a2, *args, **kwargs)
    except u.UnitConversionError:
        if any(not has_unit(x) and library_of((x,)).is_traced(x) for x in (a1, a2)):
            raise
        return False


@handles("atleast_1d atleast_2d atleast_3d broadcast_arrays meshgrid")
def _each_its_own(name: str, *arrays: Any, subok: bool = True, **kwargs: Any) -> Any:
    operands = list(map(as_operand, arrays))
    results = as_given(name, tuple(map(tag_or_none, operands)), operands, **kwargs)
    return tuple(results) if isinstance(results, list) else results


def _leaves(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return type(value)(map(_leaves, value))
    return as_operand(value)._leaf if has_unit(value) else value


@handles("""shape size ndim isrealobj iscomplexobj diag_indices_from tril_indices_from
    triu_indices_from lexsort result_type einsum_path""")
def _unit_blind(name: str, *args: Any, **kwargs: Any) -> Any:
    return bare_call(name, *_leaves(args), **{key: _leaves(each) for key, each in kwargs.items()})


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
    arr = as_quantity(arr)
    found: list[Any] = []

    def bare(row: Any) -> Any:
        result = func1d(of_scaled_leaf(row, scale_of(arr), arr._tag), *args, **kwargs)
        found.append(tag_or_none(as_operand(result)))
        return (
            in_unit(name, result, found[0] or ONE).value if has_unit(result) or found[0] else result
        )

    return wrap(bare_call(name, bare, axis, arr._leaf), found[0])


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
        result = by_signature("where", SIGNATURES["where"], condition, piece, result)
    return result


def reduction(name: str, method: str, array: Any, *args: Any, **kwargs: Any) -> Any:
    """`reduce`, `accumulate` or `reduceat` of a ufunc, whose unit must not change on the way."""
    array, label = as_quantity(array), f"{name}.{method}"
    if name in ("add", "subtract", "hypot", "remainder", "fmod"):
        rules.linear(name, array._tag)
    elif name not in ("maximum", "minimum", "fmax", "fmin"):
        array = number(label, array)
    if kwargs.get("initial") is not None:
        kwargs["initial"] = in_unit(label, kwargs["initial"], array._tag)
    return as_given(label, array._tag, (array, *args), **kwargs)
