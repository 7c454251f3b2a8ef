"""NumPy functions built from simpler ones, for libraries that lack them.

Each takes `xp`, the library under NumPy's names and meanings, and then NumPy's own arguments.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from arrayviz.backends import Function


class Namespace:
    def __init__(self, function: Callable[[str], Function]) -> None:
        self._function = function

    def __getattr__(self, name: str) -> Function:
        return self._function(name)


def positions(xp: Any, vector: Any) -> Any:
    """0, 1, 2 and so on for each element, in the vector's place."""
    return xp.cumsum(xp.ones_like(vector, dtype=np.int64)) - 1


def _reduced_last(xp: Any, a: Any, axis: Any, keepdims: bool) -> tuple[Any, tuple[int, ...]]:
    """The array with the axes to reduce merged into its last, and the shape of the result."""
    axes = normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)
    kept = [each for each in range(a.ndim) if each not in axes]
    lengths = [a.shape[each] for each in kept]
    merged = xp.reshape(xp.transpose(a, (*kept, *axes)), (*lengths, -1))
    ones = [1 if each in axes else length for each, length in enumerate(a.shape)]
    return merged, tuple(ones if keepdims else lengths)


def _quantile(
    xp: Any,
    a: Any,
    q: Any,
    axis: Any = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
    skip_nan: bool = False,
    whole: float = 1.0,
) -> Any:
    if method != "linear":
        raise TypeError(f"Quantiles on this device take method='linear', not {method!r}.")
    shares = np.asarray(q.tolist() if hasattr(q, "tolist") else q, float) / whole
    if not ((shares >= 0) & (shares <= 1)).all():
        raise ValueError(f"q must be between 0 and {whole:g}.")
    merged, shape = _reduced_last(xp, a, axis, keepdims)
    ordered = xp.sort(merged)
    last = xp.sum(~xp.isnan(ordered), axis=-1, keepdims=True) - 1
    results = []
    for share in shares.ravel().tolist():
        # In integers, since float32 cannot count the elements of a large array.
        top, bottom = round(share * 2**53) >> 26, round(share * 2**53) % 2**26
        place = xp.maximum(last, 0) * top + xp.maximum(last, 0) * bottom // 2**26
        rest = xp.maximum(last, 0) * bottom % 2**26
        weight = (xp.astype(place % 2**27, _wide(a)) + xp.astype(rest, _wide(a)) / 2**26) / 2**27
        low = xp.take_along_axis(ordered, place // 2**27, -1)
        high = xp.take_along_axis(ordered, place // 2**27 + (weight > 0), -1)
        value = xp.where(high == low, low, low + (high - low) * xp.astype(weight, low.dtype))
        if not skip_nan:
            value = xp.where(last + 1 < ordered.shape[-1], math.nan, value)
        results.append(value)
    return xp.reshape(xp.stack(results), shares.shape + shape)


def _wide(a: Any) -> Any:
    if "float" not in str(a.dtype):
        raise TypeError(f"Quantiles on this device need real floats, not {a.dtype}.")
    return a.dtype if a.dtype.itemsize > 2 else np.float32


def _filled(name: str, fill: float) -> Function:
    def function(xp: Any, a: Any, *args: Any, **kwargs: Any) -> Any:
        return getattr(xp, name)(xp.where(xp.isnan(a), fill, a), *args, **kwargs)

    return function


def _nan_extreme(name: str, fill: float) -> Function:
    def function(xp: Any, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
        empty = xp.sum(~xp.isnan(a), axis=axis, keepdims=keepdims) == 0
        found = _filled(name, fill)(xp, a, axis, keepdims=keepdims)
        if "arg" in name and xp.count_nonzero(empty):
            raise ValueError("All-NaN slice encountered")
        return found if "arg" in name else xp.where(empty, math.nan, found)

    return function


def _nanvar(xp: Any, a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    known = ~xp.isnan(a)
    mean = xp.nanmean(a, axis, keepdims=True)
    squares = xp.absolute(xp.where(known, a - mean, 0)) ** 2
    count = xp.sum(known, axis, keepdims=keepdims) - ddof
    return xp.where(count > 0, xp.sum(squares, axis, keepdims=keepdims) / count, math.nan)


def _average(
    xp: Any,
    a: Any,
    axis: Any = None,
    weights: Any = None,
    returned: bool = False,
    *,
    keepdims: bool = False,
) -> Any:
    weights = xp.ones_like(a) if weights is None else weights
    if weights.shape != a.shape:
        if not isinstance(axis, int) or tuple(weights.shape) != (a.shape[axis],):
            raise ValueError("weights must have the shape of the array, or of one given axis.")
        weights = xp.reshape(weights, (-1,) + (1,) * (a.ndim - 1 - axis % a.ndim))
    total = xp.sum(xp.ones_like(a) * weights, axis, keepdims=keepdims)
    mean = xp.sum(a * weights, axis, keepdims=keepdims) / total
    return (mean, total) if returned else mean


def _interp(xp: Any, x: Any, knots: Any, values: Any, left: Any = None, right: Any = None) -> Any:
    if knots.ndim != 1 or knots.shape != values.shape:
        raise ValueError("xp and fp of interp must be vectors of one length.")
    low = xp.clip(xp.searchsorted(knots, x, side="right") - 1, 0, len(knots) - 1)
    high = xp.minimum(low + 1, len(knots) - 1)
    width = knots[high] - knots[low]
    share = (x - knots[low]) / xp.where(width == 0, 1, width)
    result = xp.where(
        x == knots[low], values[low], values[low] + share * (values[high] - values[low])
    )
    result = xp.where(x < knots[0], values[0] if left is None else left, result)
    return xp.where(x > knots[-1], values[-1] if right is None else right, result)


def _append(xp: Any, a: Any, values: Any, axis: int | None = None) -> Any:
    return xp.concatenate([a, values], axis=axis)


def _ediff1d(xp: Any, a: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    parts = (to_begin, xp.diff(xp.ravel(a)), to_end)
    return xp.concatenate([part for part in parts if part is not None], axis=None)


def _select(xp: Any, conditions: Any, choices: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(conditions, choices, strict=True))):
        default = xp.where(condition, choice, default)
    return default


def _block(xp: Any, arrays: Any) -> Any:
    if not isinstance(arrays[0], list):
        return xp.concatenate([xp.atleast_1d(each) for each in arrays], axis=-1)
    if any(isinstance(each, list) for each in arrays[0]):
        raise TypeError("block on this device takes at most two levels of lists.")
    rows = [xp.concatenate([xp.atleast_2d(each) for each in row], axis=-1) for row in arrays]
    return xp.concatenate(rows, axis=-2)


def _difference(xp: Any, a: Any, b: Any, invert: bool = True) -> Any:
    values = xp.unique(a)
    return values[xp.isin(values, b, invert=invert)]


def _rearranged(name: str) -> Function:
    """For a function that only picks elements along an axis: NumPy picks their positions."""

    def function(xp: Any, a: Any, picks: Any, axis: int | None = None) -> Any:
        length = math.prod(a.shape) if axis is None else a.shape[axis]
        picks = picks.tolist() if hasattr(picks, "tolist") else picks
        return xp.take(a, getattr(np, name)(np.arange(length), picks), axis)

    return function


def _pad(xp: Any, a: Any, pad_width: Any, mode: str = "constant", constant_values: Any = 0) -> Any:
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        raise TypeError(f"pad on this device does not take mode={mode!r}.")
    ends = constant_values if isinstance(constant_values, (tuple, list)) else [constant_values] * 2
    if len(ends) != 2 or any(np.ndim(end) for end in ends):
        raise TypeError("pad on this device takes one constant, or one for each end.")
    widths = pad_width.tolist() if hasattr(pad_width, "tolist") else pad_width
    for axis, width in enumerate(np.broadcast_to(widths, (a.ndim, 2))):
        places = np.arange(a.shape[axis])
        a = xp.take(a, np.pad(places, width, "edge" if mode == "constant" else mode), axis)  # type: ignore[call-overload]
        if mode == "constant":
            side = np.pad(0 * places, width, constant_values=(-1, 1))
            side = side.reshape(-1, *[1] * (a.ndim - 1 - axis))
            a = xp.where(side < 0, ends[0], xp.where(side > 0, ends[1], a))
    return a


def _digitize(xp: Any, x: Any, bins: Any, right: bool = False) -> Any:
    side = "left" if right else "right"
    if not xp.count_nonzero(xp.diff(bins) < 0):
        return xp.searchsorted(bins, x, side=side)
    if xp.count_nonzero(xp.diff(bins) > 0):
        raise ValueError("bins must be monotonically increasing or decreasing")
    return len(bins) - xp.searchsorted(xp.flip(bins), x, side=side)


def _unwrap(xp: Any, p: Any, discont: Any = None, axis: int = -1, *, period: Any = math.tau) -> Any:
    steps = xp.diff(p, axis=axis, prepend=xp.take(p, [0], axis))
    turns = xp.sign(steps) * xp.ceil(xp.absolute(steps) / period - 0.5)
    turns = turns if discont is None else xp.where(xp.absolute(steps) < discont, 0, turns)
    return p - xp.cumsum(turns, axis) * period


def _cbrt(xp: Any, x: Any) -> Any:
    return xp.sign(x) * xp.absolute(x) ** (1 / 3)


def _modf(xp: Any, x: Any) -> Any:
    return xp.copysign(xp.where(xp.isinf(x), 0, x - xp.trunc(x)), x), xp.trunc(x)


def _array_equal(xp: Any, a: Any, b: Any, equal_nan: bool = False) -> bool:
    if a.shape != b.shape:
        return False
    return not xp.count_nonzero((a != b) & ~(xp.isnan(a) & xp.isnan(b) & equal_nan))


def _reduce(name: str) -> Function:
    return lambda xp, a, axis=0, **options: getattr(xp, name)(a, axis, **options)


_FUNCTIONS: dict[str, Function] = {
    "quantile": _quantile,
    "nanquantile": partial(_quantile, skip_nan=True),
    "percentile": partial(_quantile, whole=100),
    "nanpercentile": partial(_quantile, skip_nan=True, whole=100),
    "median": lambda xp, a, axis=None, **options: xp.quantile(a, 0.5, axis, **options),
    "nanmedian": lambda xp, a, axis=None, **options: xp.nanquantile(a, 0.5, axis, **options),
    "nansum": _filled("sum", 0),
    "nancumsum": _filled("cumsum", 0),
    "nanprod": _filled("prod", 1),
    "nancumprod": _filled("cumprod", 1),
    "nanmax": _nan_extreme("max", -math.inf),
    "nanmin": _nan_extreme("min", math.inf),
    "nanargmax": _nan_extreme("argmax", -math.inf),
    "nanargmin": _nan_extreme("argmin", math.inf),
    "nanmean": lambda xp, a, axis=None, **options: xp.mean(a, axis, where=~xp.isnan(a), **options),
    "nanvar": _nanvar,
    "nanstd": lambda xp, *args, **options: xp.sqrt(xp.nanvar(*args, **options)),
    "ptp": lambda xp, *args, **options: xp.max(*args, **options) - xp.min(*args, **options),
    "average": _average,
    "interp": _interp,
    "append": _append,
    "ediff1d": _ediff1d,
    "select": _select,
    "block": _block,
    "union1d": lambda xp, a, b: xp.unique(xp.append(a, b)),
    "setdiff1d": _difference,
    "intersect1d": lambda xp, a, b: _difference(xp, a, b, False),
    "setxor1d": lambda xp, a, b: xp.union1d(_difference(xp, a, b), _difference(xp, b, a)),
    "flatnonzero": lambda xp, a: xp.nonzero(xp.ravel(a))[0],
    "extract": lambda xp, condition, a: xp.ravel(a)[xp.flatnonzero(condition)],
    "compress": lambda xp, condition, a, axis=None: xp.take(a, xp.flatnonzero(condition), axis),
    "partition": lambda xp, a, kth, axis=-1: xp.sort(a, axis),
    "argpartition": lambda xp, a, kth, axis=-1: xp.argsort(a, axis),
    "delete": _rearranged("delete"),
    "resize": _rearranged("resize"),
    "pad": _pad,
    "digitize": _digitize,
    "unwrap": _unwrap,
    "cbrt": _cbrt,
    "modf": _modf,
    "array_equal": _array_equal,
    "shape": lambda xp, a: tuple(a.shape),
    "ndim": lambda xp, a: a.ndim,
    "size": lambda xp, a, axis=None: math.prod(a.shape) if axis is None else a.shape[axis],
    "iscomplexobj": lambda xp, a: "complex" in str(a.dtype),
    "isrealobj": lambda xp, a: "complex" not in str(a.dtype),
    "iscomplex": lambda xp, a: ~xp.isreal(a),
    "add.reduce": _reduce("sum"),
    "add.accumulate": _reduce("cumsum"),
    "multiply.reduce": _reduce("prod"),
    "multiply.accumulate": _reduce("cumprod"),
    "maximum.reduce": _reduce("max"),
    "minimum.reduce": _reduce("min"),
}


def bound(name: str, xp: Namespace) -> Function | None:
    return partial(_FUNCTIONS[name], xp) if name in _FUNCTIONS else None
