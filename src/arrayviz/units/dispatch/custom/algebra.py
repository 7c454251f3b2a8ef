"""Linear algebra and calculus whose units depend on shapes or options."""

import math
from functools import lru_cache
from typing import Any

from arrayviz.units import rules
from arrayviz.units.dispatch.by_signature import planner_for
from arrayviz.units.dispatch.calls import as_operand, execute
from arrayviz.units.dispatch.custom import (
    as_given,
    as_quantity,
    by_signature,
    handles,
    in_unit,
    number,
    product_tag,
    tag_or_none,
)
from arrayviz.units.dispatch.signatures import BARE, NUMBER, Several, Signature, X
from arrayviz.units.operands import has_unit
from arrayviz.units.tags import Tagged, relabelled


@handles("einsum")
def _einsum(name: str, subscripts: Any, *arrays: Any, **kwargs: Any) -> Any:
    if not isinstance(subscripts, str):
        raise ValueError("einsum on quantities takes its subscripts as a string.")
    operands, powers = list(map(as_operand, arrays)), [1] * len(arrays)
    return as_given(
        name, product_tag(name, operands, powers), (subscripts, *operands), powers, **kwargs
    )


@handles("linalg.multi_dot")
def _multi_dot(name: str, arrays: Any, **kwargs: Any) -> Any:
    operands, powers = list(map(as_operand, arrays)), [1] * len(arrays)
    return as_given(name, product_tag(name, operands, powers), (operands,), powers, **kwargs)


@handles("linalg.det")
def _det(name: str, a: Any) -> Any:
    a = as_quantity(a)
    return as_given(name, product_tag(name, [a], a.shape[-1:]), (a,), a.shape[-1:])


@handles("linalg.matrix_power")
def _matrix_power(name: str, a: Any, n: int) -> Any:
    a = as_quantity(a)
    return as_given(name, product_tag(name, [a], [n]), (a, n), [n])


@handles("linalg.norm linalg.vector_norm")
def _norm(name: str, *args: Any, **kwargs: Any) -> Any:
    return execute(
        name, _norm_planner(name, args[1] if args[1:] else kwargs.get("ord")), args, kwargs
    )


@lru_cache(64)
def _norm_planner(name: str, order: Any) -> Any:
    power = 2 if order is None or isinstance(order, str) else abs(float(order))
    degree = math.ceil(power) if 2 < power < math.inf else 2
    return planner_for(name, Signature(("0",), X if power else NUMBER, "refuse", degree))


@handles("linalg.svd")
def _svd(
    name: str, a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    signature = Signature(("0",), Several(BARE, X, BARE) if compute_uv else X, "refuse")
    return by_signature(name, signature, a, full_matrices, compute_uv, hermitian)


@handles("linalg.qr")
def _qr(name: str, a: Any, mode: str = "reduced") -> Any:
    if mode == "raw":
        raise TypeError("linalg.qr with mode='raw' mixes units in one array. Use another mode.")
    return by_signature(name, Signature(("0",), X if mode == "r" else Several(NUMBER, X)), a, mode)


@handles("linalg.matrix_rank")
def _matrix_rank(name: str, A: Any, tol: Any = None, hermitian: bool = False, **kwargs: Any) -> Any:
    A = as_quantity(A)
    kwargs = {key: number(f"{key} of {name}", value) for key, value in kwargs.items()}
    if tol is not None:
        kwargs["tol"] = in_unit(name, tol, A._tag) if has_unit(tol) else tol
    if hermitian:
        kwargs["hermitian"] = True
    return as_given(name, None, (A,), **kwargs)


def _as_steps(value: Any) -> Tagged:
    """Differences of magnitudes are in mag, whatever their zero point."""
    operand = as_operand(value)
    return relabelled(operand, rules.step(tag)) if (tag := tag_or_none(operand)) else operand  # type: ignore[no-any-return]


@handles("trapezoid")
def _trapezoid(name: str, y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    key, y, spacing = "dx" if x is None else "x", as_operand(y), _as_steps(dx if x is None else x)
    result = product_tag(name, [y, spacing], (1, 1))
    return as_given(name, result, (y,), (1, 1), axis=axis, **{key: spacing})


@handles("gradient")
def _gradient(name: str, f: Any, *spacings: Any, **kwargs: Any) -> Any:
    f, *steps = map(_as_steps, (f, *spacings))
    results = tuple(product_tag(name, [f, step], (1, -1)) for step in steps) or f._tag
    # Uneven spacings are squared on the way.
    found = as_given(name, results, (f, *steps), [1] + [-2] * len(steps), **kwargs)
    return tuple(found) if isinstance(found, list) else found
