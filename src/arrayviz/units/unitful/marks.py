"""The primitives that carry units in a jaxpr."""

import math
from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from arrayviz.units.libraries import SINGLE, Function
from arrayviz.units.libraries.jax import LIBRARY
from arrayviz.units.scaling import within
from arrayviz.units.tags import Tag


def _elementwise(name: str, compute: Function) -> Primitive:
    primitive = Primitive(name)
    primitive.def_impl(compute)
    primitive.def_abstract_eval(lambda aval, **_: aval)
    mlir.register_lowering(primitive, mlir.lower_fun(compute, multiple_results=False))
    batching.defvectorized(primitive)
    return primitive


# The identity, which multiplies the unit by `unit`. `fresh` says that the operand must be bare.
with_unit_p = _elementwise("with_unit", lambda x, **_: x)
ad.deflinear2(
    with_unit_p,
    lambda cotangent, _, **params: [with_unit_p.bind(cotangent, **{**params, "fresh": False})],
)


def _convert(x: Any, *, factor: float, offset: float, unit: Tag | None) -> Any:
    if factor != 1:
        x = LIBRARY.multiply(x, factor)
    if math.frexp(factor)[0] == 0.5 and not within(factor, SINGLE.free):
        # This one is for range, and XLA turns (x * c) * (y * c) into (x * y) * (c * c).
        x = lax.optimization_barrier(x)
    return x + offset if offset else x


# `x * factor + offset`, which is then in `unit`. Without one, only its scale differs.
convert_unit_p = _elementwise("convert_unit", _convert)


def _convert_tangent(tangent: Any, _: Any, *, factor: float, **__: Any) -> Any:
    return convert_unit_p.bind(tangent, factor=factor, offset=0.0, unit=None)


ad.defjvp(convert_unit_p, _convert_tangent)
ad.primitive_transposes[convert_unit_p] = lambda cotangent, x, **params: [
    cotangent if type(cotangent) is ad.Zero else _convert_tangent(cotangent, x, **params)
]


def _angle_factor(x: Any, *, source: Tag, target: Tag) -> Any:
    return lax.full_like(jnp.asarray(x), source.size / target.size)


# What `deg2rad(x)` or `rad2deg(x)` multiplies by, in the unit that makes the product come out in
# `target`. As a factor of its own it gives derivatives the right unit too.
angle_factor_p = _elementwise("angle_factor", _angle_factor)
ad.defjvp(angle_factor_p, None)
