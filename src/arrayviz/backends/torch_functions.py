"""torch under NumPy's names, signatures and meanings.

Many of torch's functions share a name with NumPy's and differ from it: `std` divides by n - 1,
`median` takes the lower of two, `split` takes a size and `max` returns indices too. So only what
is listed here is ever called, through array-api-compat where that has NumPy's meaning.
"""

import math
from collections.abc import Sequence
from functools import reduce
from operator import attrgetter
from typing import Any

import array_api_compat.torch as xp
import numpy as np
import torch
from array_api_compat.torch.linalg import cross
from numpy.lib.array_utils import normalize_axis_tuple

from arrayviz.backends import Function
from arrayviz.backends.dtypes import torch_dtype


def _alike(tensors: Sequence[Any]) -> list[Any]:
    """Many of torch's functions refuse mixed dtypes, or let a 0-d tensor's count for nothing."""
    dtype = reduce(torch.promote_types, [each.dtype for each in tensors])
    return [each if each.dtype is dtype else each.to(dtype) for each in tensors]


def _promoting(function: Function, count: int = 2) -> Function:
    return lambda *args, **options: function(*_alike(args[:count]), *args[count:], **options)


def _named(function: Function, names: str, count: int = 1, **renamed: str) -> Function:
    """For a function that takes by keyword what NumPy, after `count` arrays, takes by position."""

    def call(*args: Any, **options: Any) -> Any:
        if len(args) > count + len(names.split()):
            raise TypeError(f"{function.__name__} on torch takes no more than: {names}.")
        options.update(zip(names.split(), args[count:], strict=False))
        if options.pop("out", None) is not None or options.pop("order", "C") != "C":
            raise TypeError(f"{function.__name__} on torch takes neither out= nor order=.")
        if "dtype" in options and (dtype := torch_dtype(options.pop("dtype"))):
            options["dtype"] = dtype
        return function(*args[:count], **{renamed.get(k, k): v for k, v in options.items()})

    return call


def _flat(function: Function, default: int | None = None) -> Function:
    """For a function along one axis, where None stands for the flattened array."""

    def call(a: Any, axis: int | None = default, **options: Any) -> Any:
        if axis is None:
            a, axis = a.reshape(-1), 0
        return function(a, axis=axis, **options)

    return call


def _reduction(function: Function, combine: Function, neutral: float) -> Function:
    def call(a: Any, *, initial: Any = None, where: Any = True, **options: Any) -> Any:
        result = function(a if where is True else torch.where(where, a, neutral), **options)
        if initial is None:
            return result
        return combine(result, torch.as_tensor(initial, dtype=result.dtype, device=a.device))

    return call


def _mean(a: Any, *, where: Any = True, dtype: Any = None, **options: Any) -> Any:
    a = a.to(dtype or torch.result_type(a, 1.0))
    if where is True:
        return xp.mean(a, **options)
    return xp.sum(torch.where(where, a, 0), **options) / xp.sum(where.expand(a.shape), **options)


def _transpose(a: Any, axes: Any = None) -> Any:
    return a.permute(tuple(range(a.ndim))[::-1] if axes is None else tuple(axes))


def _expand_dims(a: Any, axis: Any) -> Any:
    count = len(axis) if isinstance(axis, (tuple, list)) else 1
    return reduce(torch.unsqueeze, sorted(normalize_axis_tuple(axis, a.ndim + count)), a)


def _split(a: Any, sections: Any, axis: int = 0) -> list[Any]:
    if isinstance(sections, int) and a.shape[axis] % sections:
        raise ValueError("array split does not result in an equal division")
    return list(torch.tensor_split(a, sections, axis))


def _take(a: Any, indices: Any, axis: int | None = None) -> Any:
    if axis is None:
        a, axis = a.reshape(-1), 0
    return a[(slice(None),) * (axis % a.ndim) + (indices.long(),)]


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for bound in (a_min, min):
        a = a if bound is None else torch.clamp(a, min=bound)
    for bound in (a_max, max):
        a = a if bound is None else torch.clamp(a, max=bound)
    return a


def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    shape = list(a.shape)
    shape[axis] = 1
    ends = [
        end if end is None or np.ndim(end) else a.new_zeros(shape) + end
        for end in (prepend, append)
    ]
    return torch.diff(a, n, axis, *ends)


def _gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: int = 1) -> Any:
    axes = normalize_axis_tuple(range(f.ndim) if axis is None else axis, f.ndim)
    steps = spacings if len(spacings) > 1 else (spacings or (1.0,)) * len(axes)
    results = tuple(
        torch.gradient(f * 1.0, spacing=[step * 1.0], dim=each, edge_order=edge_order)[0]
        if np.ndim(step)
        else torch.gradient(f * 1.0, dim=each, edge_order=edge_order)[0] / step
        for each, step in zip(axes, steps, strict=True)
    )
    return results if len(results) > 1 else results[0]


def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    return torch.trapezoid(y, dim=axis) * dx if x is None else torch.trapezoid(y, x, dim=axis)


def _linspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, retstep: bool = False
) -> Any:
    # torch's own has no gradient.
    step = (stop - start) / max(num - endpoint, 1)
    counts = torch.arange(num, device=step.device).reshape(-1, *[1] * step.ndim)
    values = start + counts * step
    if endpoint and num > 1:
        values[-1] = stop
    return (values, step) if retstep else values


def _dot(a: Any, b: Any) -> Any:
    return torch.tensordot(a, b, ([-1], [max(b.ndim - 2, 0)])) if a.ndim and b.ndim else a * b


def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    a, v = sorted(map(torch.atleast_1d, (a, v)), key=len, reverse=True)
    short = len(v) - 1
    full = torch.conv1d(a[None], v.flip(0)[None, None], padding=short)[0]
    spans = {"full": (0, len(full)), "same": (short // 2, len(a)), "valid": (short, len(a) - short)}
    if mode not in spans:
        raise ValueError(f"mode is 'full', 'same' or 'valid', not {mode!r}.")
    return full.narrow(0, *spans[mode])


def _where(condition: Any, *choices: Any) -> Any:
    return torch.where(condition != 0, *_alike(choices)) if choices else xp.nonzero(condition)


def _unique(a: Any, *, return_inverse: bool = False, return_counts: bool = False) -> Any:
    if torch.isnan(a).sum() > 1:
        raise ValueError("unique on torch cannot merge NaNs. Leave them out first.")
    return torch.unique(a, return_inverse=return_inverse, return_counts=return_counts)


def _round(a: Any, decimals: int = 0) -> Any:
    return torch.round(a, decimals=decimals) if decimals else xp.round(a)


def _nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    return torch.nan_to_num(
        x, *(each if each is None else float(each) for each in (nan, posinf, neginf))
    )


def _svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    return torch.linalg.svd(a, full_matrices) if compute_uv else torch.linalg.svdvals(a)


def _qr(a: Any, mode: str = "reduced") -> Any:
    return torch.linalg.qr(a, mode).R if mode == "r" else torch.linalg.qr(a, mode)


def _histogram_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    if isinstance(bins, str):
        raise TypeError(f"A histogram on torch takes a count or edges, not bins={bins!r}.")
    if np.ndim(bins):
        return torch.as_tensor(bins, device=a.device)
    low, high = map(float, range or (a.detach().min(), a.detach().max()))
    edges = np.histogram_bin_edges((), bins, (low, high))
    return torch.as_tensor(edges, dtype=torch.result_type(a, 1.0), device=a.device)


def _histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    a, edges = _alike([a.reshape(-1), _histogram_edges(a, bins, range)])
    if (edges.diff() < 0).any():
        raise ValueError("bins must increase monotonically.")
    inside = (a >= edges[0]) & (a <= edges[-1])
    places = (torch.searchsorted(edges, a[inside], right=True) - 1).clamp(max=len(edges) - 2)
    weights = torch.ones_like(places) if weights is None else weights.reshape(-1)[inside]
    counts = weights.new_zeros(len(edges) - 1).index_add(0, places, weights)
    return counts / counts.sum() / edges.diff() if density else counts, edges


def _each(names: str, module: Any, adapt: Function = lambda f: f) -> dict[str, Function]:
    return {name: adapt(attrgetter(name)(module)) for name in names.split()}


def _joining(function: Function) -> Function:
    return lambda arrays, *args, **options: function(_alike(arrays), *args, **options)


_EXTREMES = "axis out keepdims initial where"
_SUMS = "axis dtype out keepdims initial where"
_SPREADS = "axis dtype out ddof keepdims"
_max = _named(_reduction(xp.max, torch.maximum, -math.inf), _EXTREMES)
_min = _named(_reduction(xp.min, torch.minimum, math.inf), _EXTREMES)

FUNCTIONS: dict[str, Function] = {
    **_each(
        """square sqrt reciprocal negative absolute positive isfinite isinf isnan signbit floor
        ceil trunc exp exp2 expm1 log log2 log10 log1p cos cosh sin tan sinh tanh arccos arccosh
        arcsin arctan arcsinh arctanh deg2rad rad2deg frexp isposinf isneginf isreal real i0 sinc
        fliplr flipud argwhere atleast_1d atleast_2d atleast_3d ravel float_power logical_not
        logical_and logical_or logical_xor linalg.inv linalg.det linalg.cholesky linalg.eig
        linalg.eigh linalg.eigvals linalg.eigvalsh linalg.svdvals linalg.matrix_power linalg.cond
        linalg.tensorinv""",
        torch,
    ),
    **_each(
        """add subtract multiply divide maximum minimum fmax fmin hypot remainder fmod nextafter
        not_equal less less_equal greater greater_equal floor_divide arctan2 logaddexp logaddexp2
        copysign isclose allclose inner kron linalg.tensorsolve""",
        torch,
        _promoting,
    ),
    **_each(
        """sign matrix_transpose unstack nonzero broadcast_to broadcast_arrays meshgrid
        unique_values unique_counts unique_inverse cumulative_sum cumulative_prod
        linalg.matrix_transpose linalg.diagonal linalg.trace linalg.vector_norm
        linalg.matrix_norm""",
        xp,
    ),
    **_each(
        """matmul vecdot linalg.matmul linalg.vecdot linalg.outer linalg.cross linalg.solve
        linalg.tensordot""",
        xp,
        _promoting,
    ),
    **_each("hstack vstack dstack column_stack linalg.multi_dot", torch, _joining),
    **_each(
        "fft.fft fft.ifft fft.rfft fft.irfft fft.hfft fft.ihfft",
        torch,
        lambda f: _named(f, "n axis norm", axis="dim"),
    ),
    **_each(
        "fft.fft2 fft.ifft2 fft.rfft2 fft.irfft2 fft.fftn fft.ifftn fft.rfftn fft.irfftn",
        torch,
        lambda f: _named(f, "s axes norm", axes="dim"),
    ),
    **_each("fft.fftshift fft.ifftshift", torch, lambda f: _named(f, "axes", axes="dim")),
    **_each("zeros_like ones_like empty_like", torch, lambda f: _named(f, "dtype")),
    **_each("argmax argmin all any", xp, lambda f: _named(f, "axis out")),
    **_each("std var", xp, lambda f: _named(f, _SPREADS, ddof="correction")),
    **_each("sort argsort", xp, lambda f: _flat(f, -1)),
    **_each("tril triu", xp, lambda f: _named(f, "k")),
    **_each("flip count_nonzero", xp, lambda f: _named(f, "axis")),
    **_each("diag diagflat", torch, lambda f: lambda a, k=0: f(a, k)),
    **_each("hsplit vsplit dsplit", torch, lambda f: lambda a, sections: list(f(a, sections))),
    **dict.fromkeys(("max", "amax"), _max),
    **dict.fromkeys(("min", "amin"), _min),
    "power": torch.pow,
    "fabs": torch.abs,
    "rint": xp.round,
    "conjugate": xp.conj,
    "radians": torch.deg2rad,
    "degrees": torch.rad2deg,
    "copy": torch.clone,
    "equal": _promoting(torch.eq),
    "heaviside": _promoting(lambda x, h: torch.where(x.isnan(), x, torch.heaviside(x, h))),
    "ldexp": torch.ldexp,
    "imag": lambda a: a.imag if a.is_complex() else torch.zeros_like(a),
    "angle": lambda z, deg=False: torch.rad2deg(z.angle()) if deg else z.angle(),
    "sum": _named(_reduction(xp.sum, torch.add, 0), _SUMS),
    "prod": _named(_reduction(xp.prod, torch.multiply, 1), _SUMS),
    "mean": _named(_mean, "axis dtype out keepdims"),
    "cumsum": _named(_flat(xp.cumulative_sum), "axis dtype out"),
    "cumprod": _named(_flat(xp.cumulative_prod), "axis dtype out"),
    "astype": lambda a, dtype: a.to(torch_dtype(dtype)),
    "asarray": lambda a, dtype=None: a.to(torch_dtype(dtype)),
    "array": lambda a, dtype=None: a.to(torch_dtype(dtype), copy=True),
    "full_like": lambda a, fill, dtype=None: (torch.zeros_like(a) + fill).to(torch_dtype(dtype)),
    "reshape": _named(lambda a, shape: a.reshape(shape), "shape order"),
    "transpose": _transpose,
    "swapaxes": lambda a, axis1, axis2: a.swapaxes(axis1, axis2),
    "moveaxis": lambda a, source, destination: a.moveaxis(source, destination),
    "squeeze": lambda a, axis=None: a.squeeze() if axis is None else xp.squeeze(a, axis),
    "expand_dims": _expand_dims,
    "rot90": lambda a, k=1, axes=(0, 1): torch.rot90(a, k, axes),
    "roll": lambda a, shift, axis=None: xp.roll(a, shift, axis=axis),
    "repeat": lambda a, repeats, axis=None: torch.repeat_interleave(a, repeats, axis),
    "tile": lambda a, reps: a.tile(tuple(np.atleast_1d(reps).tolist())),
    "diagonal": lambda a, offset=0, axis1=0, axis2=1: a.diagonal(offset, axis1, axis2),
    "trace": lambda a, offset=0, axis1=0, axis2=1: a.diagonal(offset, axis1, axis2).sum(-1),
    "split": _split,
    "array_split": lambda a, sections, axis=0: list(torch.tensor_split(a, sections, axis)),
    "concatenate": _joining(lambda arrays, axis=0: xp.concat(arrays, axis=axis)),
    "stack": _joining(lambda arrays, axis=0: torch.stack(arrays, axis)),
    "take": _take,
    "take_along_axis": lambda a, indices, axis=-1: xp.take_along_axis(a, indices, axis=axis),
    "where": _where,
    "clip": _clip,
    "round": _round,
    "nan_to_num": _nan_to_num,
    "diff": _diff,
    "gradient": _gradient,
    "trapezoid": _trapezoid,
    "linspace": _linspace,
    "unique": _unique,
    "histogram": _histogram,
    "histogram_bin_edges": _histogram_edges,
    "bincount": lambda x, weights=None, minlength=0: torch.bincount(x, weights, minlength),
    "isin": _promoting(lambda a, b, *, invert=False: torch.isin(a, b, invert=invert)),
    "searchsorted": _promoting(
        lambda a, v, side="left": torch.searchsorted(a.contiguous(), v.contiguous(), side=side)
    ),
    "convolve": _promoting(_convolve),
    "dot": _promoting(_dot),
    "vdot": _promoting(lambda a, b: torch.vdot(a.ravel(), b.ravel())),
    "outer": _promoting(lambda a, b: torch.outer(a.ravel(), b.ravel())),
    "cross": _promoting(cross),
    "tensordot": _promoting(lambda a, b, axes=2: xp.tensordot(a, b, axes=axes)),
    "einsum": lambda text, *arrays, optimize=False: torch.einsum(text, *_alike(arrays)),
    "linalg.norm": _named(torch.linalg.norm, "ord axis keepdims", axis="dim", keepdims="keepdim"),
    "linalg.pinv": _named(torch.linalg.pinv, "rcond hermitian", rcond="rtol"),
    "linalg.matrix_rank": _named(torch.linalg.matrix_rank, "tol hermitian", tol="atol"),
    "linalg.svd": _svd,
    "linalg.qr": _qr,
}
