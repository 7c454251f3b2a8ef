"""The primitives that carry units in a jaxpr."""

from typing import Any

import jax.numpy as jnp
from jax import lax
from jax.extend.core import Primitive
from jax.interpreters import ad

from arrayviz.backends import Function
from arrayviz.backends.jax import LIBRARY
from arrayviz.units.range import boundary, interpreter
from arrayviz.units.range.primitive import elementwise
from arrayviz.units.tags import Tag

_ORDINARY = 2.0**30


def _elementwise(name: str, compute: Function) -> Primitive:
    primitive = elementwise(name, compute)
    interpreter.EXPANSIONS[primitive] = lambda x, **params: [compute(x, **params)]
    return primitive


# The identity, which multiplies the unit by `unit`. `fresh` says that the operand must be bare, and
# `bits` is the binary logarithm of its magnitude.
with_unit_p = _elementwise("with_unit", lambda x, **_: x)
boundary.CONSTANTS[with_unit_p] = lambda params: params["is_constant"]
ad.deflinear2(
    with_unit_p,
    lambda cotangent, _, **params: [with_unit_p.bind(cotangent, **{**params, "fresh": False})],
)


def _is_far(params: Any) -> bool:
    """Metres beside kilometres give factors up to a cube's, which need no wide arithmetic."""
    return bool(params["factor"]) and not 1 / _ORDINARY <= abs(params["factor"]) <= _ORDINARY


def _convert(x: Any, *, factor: float, offset: float, unit: Tag | None) -> Any:
    if factor != 1:
        x = LIBRARY.multiply(x, factor)
    return x + offset if offset else x


# `x * factor + offset`, which is then in `unit`. A tangent or a logarithm is given none.
convert_unit_p = _elementwise("convert_unit", _convert)
boundary.CONSTANTS[convert_unit_p] = _is_far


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
