"""A formula of float32 arrays, evaluated in more range than float32 has.

A CPU does that in float64, at next to no cost. Many accelerators have slow float64 or none, so
there each value's exponent is kept apart in an integer.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from operator import add
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from arrayviz.units.libraries import Function

# None for an array. Otherwise a ufunc's name, and a number and a tree for each of its operands.
# The number is the operand's power, or in a sum its coefficient.
Tree = tuple[str, tuple[float, ...], tuple[Any, ...]] | None
_BIAS, _FRACTION_BITS = 127, 23

# A primitive, so that a jaxpr has one equation and JAX's own rules never meet the float64.
_WIDE = Primitive("wide_product")


def evaluate(tree: Tree, arrays: Sequence[Any], coefficient: float, dtype: Any) -> Any:
    """The coefficient times the tree, whose arrays are given from left to right."""
    arrays = [jnp.asarray(each) for each in arrays]
    rank = max(each.ndim for each in arrays)
    # The batching rule takes scalars and arrays of one rank, and at least two. A spare is ignored.
    arrays += [jnp.zeros((), dtype)] * (len(arrays) == 1)
    arrays = [lax.expand_dims(x, range(rank - x.ndim)) if x.ndim else x for x in arrays]
    return _WIDE.bind(*arrays, tree=tree, coefficient=coefficient, dtype=dtype, by=())


def has_fast_float64() -> bool:
    return jax.default_backend() == "cpu"


def _compute(
    for_cpu: bool, *arrays: Any, tree: Tree, coefficient: float, dtype: Any, by: Sequence[int]
) -> Any:
    """The formula, differentiated `by` the arrays at these positions."""

    def run(formula: Function, working: Any) -> Any:
        derivative = reduce(_partial_derivative, by, formula)
        return derivative(*(jnp.asarray(each, working) for each in arrays)).astype(dtype)

    if not (for_cpu and has_fast_float64()):
        return run(lambda *values: _joined(*_in_parts(tree, iter(values)), coefficient), np.float32)
    with jax.enable_x64(True):
        return run(lambda *values: _in_float64(tree, iter(values)) * coefficient, np.float64)


def _partial_derivative(function: Function, position: int) -> Function:
    def derivative(*values: Any) -> Any:
        before, value, after = values[:position], values[position], values[position + 1 :]
        return jax.jvp(lambda x: function(*before, x, *after), [value], [jnp.ones_like(value)])[1]

    return derivative


def _result_type(*avals: Any, dtype: Any, **_: Any) -> Any:
    summed = jax.make_jaxpr(lambda *arrays: reduce(add, [x.astype(dtype) for x in arrays]))
    return summed(*avals).out_avals[0]


def _tangent(arrays: Any, steps: Any, *, by: Sequence[int], **params: Any) -> Any:
    terms = [
        _WIDE.bind(*arrays, by=(*by, position), **params) * step.astype(params["dtype"])
        for position, step in enumerate(steps)
        if type(step) is not ad.Zero
    ]
    result = _WIDE.bind(*arrays, by=by, **params)
    return result, reduce(add, terms) if terms else jnp.zeros_like(result)


def _transpose(cotangent: Any, *arrays: Any, **params: Any) -> list[Any]:
    """For a formula that is linear in some arrays, as in a `custom_jvp` rule or a linear solve."""
    linear = [i for i, each in enumerate(arrays) if ad.is_undefined_primal(each)]

    def formula(point: dict[int, Any]) -> Any:
        return _WIDE.bind(*(point.get(i, each) for i, each in enumerate(arrays)), **params)

    # The derivative by those arrays is the same at any point.
    ones = {i: ad.instantiate_zeros(ad.Zero(arrays[i].aval)) + 1 for i in linear}
    (cotangents,) = jax.vjp(formula, ones)[1](ad.instantiate_zeros(cotangent))
    return [cotangents.get(i) for i in range(len(arrays))]


_WIDE.def_impl(partial(_compute, True))
_WIDE.def_abstract_eval(_result_type)
# A program may be exported from a CPU for another platform.
mlir.register_lowering(_WIDE, mlir.lower_fun(partial(_compute, False), multiple_results=False))
mlir.register_lowering(
    _WIDE, mlir.lower_fun(partial(_compute, True), multiple_results=False), platform="cpu"
)
batching.defbroadcasting(_WIDE)
ad.primitive_jvps[_WIDE] = _tangent
ad.primitive_transposes[_WIDE] = _transpose


def _in_float64(tree: Tree, arrays: Iterator[Any]) -> Any:
    if tree is None:
        return next(arrays)
    name, numbers, trees = tree
    values = [_in_float64(each, arrays) for each in trees]
    if name == "add":
        return values[0] + values[1] * numbers[1]
    if name in ("power", "float_power"):
        return values[0] ** (int(numbers[0]) if numbers[0].is_integer() else numbers[0])
    # A number divided by an array has left only the array in the tree.
    return 1 / values[0] if numbers == (-1,) else getattr(jnp, name)(*values)


def _joined(values: Any, shift: Any, coefficient: float) -> Any:
    mantissa, exponent = math.frexp(coefficient)
    shift = jnp.clip(shift + exponent, 2 - 2 * _BIAS, 2 * _BIAS - 2)
    half = shift >> 1
    return values * mantissa * _two_to(half) * _two_to(shift - half)


def _two_to(exponent: Any) -> Any:
    # By bits, because jnp.ldexp and jnp.frexp cost several times as much.
    return lax.bitcast_convert_type((exponent + _BIAS) << _FRACTION_BITS, np.float32)


def _split(array: Any) -> tuple[Any, Any]:
    bits = lax.bitcast_convert_type(lax.stop_gradient(array), np.int32)
    field = (bits >> _FRACTION_BITS) & 255
    # Zero is not shifted, so that the derivative there stays in range.
    shift = jnp.where(field == 0, 0, jnp.minimum(field - _BIAS, _BIAS - 1))
    return array * _two_to(-shift), shift


def _sum(a: Any, i: Any, b: Any, j: Any) -> tuple[Any, Any]:
    top = jnp.where(a == 0, j, jnp.where(b == 0, i, jnp.maximum(i, j)))
    a, b = (x * _two_to(jnp.clip(k - top, 1 - _BIAS, _BIAS)) for x, k in ((a, i), (b, j)))
    values, shift = _split(a + b)
    return values, shift + top


def _in_parts(tree: Tree, arrays: Iterator[Any]) -> tuple[Any, Any]:
    """Values near 1, and the power of two by which each is to be multiplied."""
    if tree is None:
        return _split(next(arrays))
    name, numbers, trees = tree
    parts = [_in_parts(each, arrays) for each in trees]
    if len(parts) == 2:
        (a, i), (b, j) = parts
        if name == "add":
            mantissa, exponent = math.frexp(numbers[1])
            return _sum(a, i, b * mantissa, j + exponent)
        return (a * b, i + j) if name == "multiply" else (a / b, i - j)
    ((values, shift),), (power,) = parts, numbers
    if power == int(power):
        values = values ** int(power)
        return -values if name == "negative" else values, shift * int(power)
    if power == 0.5:
        return jnp.sqrt(values * _two_to(shift & 1)), shift >> 1
    # `shift * power` in two parts, since float32 would round away its fraction.
    coarse, real = round(power * 256) / 256, shift.astype(np.float32)
    whole = jnp.round(real * coarse)
    fraction = (real * coarse - whole) + real * (power - coarse)
    values = jnp.cbrt(values) if name == "cbrt" else values**power
    return values * jnp.exp2(fraction), whole.astype(np.int32)
