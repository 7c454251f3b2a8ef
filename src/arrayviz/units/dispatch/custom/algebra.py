"""Linear algebra and calculus whose units depend on shapes or options."""

import math
from functools import lru_cache, partial
from typing import Any

import numpy as np

from arrayviz.units import products, rules
from arrayviz.units.dispatch.by_signature import number
from arrayviz.units.dispatch.custom import bare_call, handles, product, single_group, value_in
from arrayviz.units.dispatch.signatures import BARE, NUMBER, X
from arrayviz.units.libraries import library_of
from arrayviz.units.operands import has_unit, split
from arrayviz.units.tags import ONE, wrap


@handles("einsum")
def _einsum(name: str, *args: Any, **kwargs: Any) -> Any:
    if not isinstance(args[0], str):
        raise ValueError("einsum on quantities takes its subscripts as a string.")
    return product(
        name, args[1:], [1] * len(args[1:]), lambda *x: bare_call(name, args[0], *x, **kwargs)
    )


@handles("linalg.multi_dot")
def _multi_dot(name: str, arrays: Any, **kwargs: Any) -> Any:
    return product(name, arrays, [1] * len(arrays), lambda *x: bare_call(name, x, **kwargs))


@handles("linalg.det")
def _det(name: str, a: Any) -> Any:
    return product(name, [a], [np.shape(a)[-1]], partial(bare_call, name))


@handles("linalg.matrix_power")
def _matrix_power(name: str, a: Any, n: int) -> Any:
    return product(name, [a], [n], lambda leaf: bare_call(name, leaf, n))


@handles("linalg.norm linalg.vector_norm")
def _norm(name: str, x: Any, *args: Any, **kwargs: Any) -> Any:
    order = args[0] if args else kwargs.get("ord")
    power = 2 if order is None or isinstance(order, str) else abs(float(order))
    degree = math.ceil(power) if 2 < power < math.inf else 2
    return _norm_relay(name, power == 0, degree)((x, *args), kwargs)


@lru_cache(64)
def _norm_relay(name: str, counts: bool, degree: int) -> Any:
    return single_group(name, "0", NUMBER if counts else X, logarithmic="refuse", degree=degree)


@handles("linalg.svd")
def _svd(
    name: str, a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    relay = single_group(
        name, "0", *((BARE, X, BARE) if compute_uv else (X,)), logarithmic="refuse"
    )
    return relay((a, full_matrices, compute_uv, hermitian), {})


@handles("linalg.qr")
def _qr(name: str, a: Any, mode: str = "reduced") -> Any:
    if mode == "raw":
        raise TypeError("linalg.qr with mode='raw' mixes units in one array. Use another mode.")
    return single_group(name, "0", *((X,) if mode == "r" else (NUMBER, X)))((a, mode), {})


@handles("linalg.matrix_rank")
def _matrix_rank(name: str, A: Any, tol: Any = None, hermitian: bool = False, **kwargs: Any) -> Any:
    leaf, tag = split(A)
    tag = tag or ONE
    if tol is not None:
        kwargs["tol"] = value_in(name, tol if has_unit(tol) else wrap(tol, tag.plain), tag)
    if hermitian:
        kwargs["hermitian"] = True
    kwargs = {key: number(f"{key} of {name}", value) for key, value in kwargs.items()}
    return bare_call(name, leaf, **kwargs)


@handles("trapezoid")
def _trapezoid(name: str, y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    key, spacing = ("dx", dx) if x is None else ("x", x)
    leaf, tag = split(spacing)
    return product(
        name,
        [y, wrap(leaf, tag and rules.step(tag))],
        [1, 1],
        lambda y, step: bare_call(name, y, axis=axis, **{key: step}),
    )


@handles("gradient")
def _gradient(name: str, f: Any, *spacings: Any, **kwargs: Any) -> Any:
    operands = [(leaf, tag and rules.step(tag)) for leaf, tag in map(split, (f, *spacings))]
    library = library_of(leaf for leaf, _ in operands)
    # Uneven spacings are squared on the way.
    leaves, scales = products.balanced(library, operands, [1] + [2] * len(spacings))
    results = bare_call(name, *leaves, **kwargs)

    def finish(axis: int, result: Any) -> Any:
        used = [0, min(axis + 1, len(spacings))] if spacings else [0]
        tags = [operands[i][1] for i in used]
        return products.monomial(
            name, result, tags, [scales[i] for i in used], (1, -1)[: len(used)]
        )

    if isinstance(results, (list, tuple)):
        return tuple(finish(axis, result) for axis, result in enumerate(results))
    return finish(0, results)
