"""The `wide` primitive, which runs a formula in wide arithmetic, and the two that formulas use.

A formula is a hashable function from arrays to a list of arrays, written in ordinary JAX. The
derivatives of `wide` are `wide` again, of a formula that JAX derives. So a derivative has the same
range as the value.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from arrayviz.backends import Function
from arrayviz.backends.dtypes import Array, is_narrow
from arrayviz.jaxprs import compiling
from arrayviz.units.range import arithmetic, interpreter

wide_p = Primitive("wide")
wide_p.multiple_results = True


def wide(
    formula: Function,
    arrays: Sequence[Array],
    types: Sequence[Any],
    name: str,
    effects: frozenset[Any] = frozenset(),
    placing: Any = None,
) -> list[Array]:
    """`formula(*arrays)`, whose results have these abstract types. `name` is for readers.

    `placing` is a jaxpr that names the devices which the formula uses. `jit` looks for those in
    every jaxpr among the parameters, and cannot look into a formula.
    """
    params = {"name": name, "formula": formula, "types": tuple(types), "side_effects": effects}
    results: list[Array] = wide_p.bind(*arrays, **params, placing=placing)
    return results


def _evaluate(
    *arrays: Array, formula: Function, side_effects: frozenset[Any], **_: Any
) -> list[Array]:
    return interpreter.evaluate(formula, arrays, bool(side_effects))


def _eagerly(*arrays: Array, **params: Any) -> Any:
    key = (params["formula"], *map(jax.typeof, arrays))
    return compiling.cached(key, lambda: compiling.Repeated(partial(_evaluate, **params)))(arrays)


def _with(
    arrays: Sequence[Array], positions: Sequence[int], values: Sequence[Array]
) -> list[Array]:
    return list((dict(enumerate(arrays)) | dict(zip(positions, values, strict=True))).values())


@dataclass(frozen=True, repr=False)
class _Tangent:
    """Takes the formula's arrays, then the tangents of the `moving` ones."""

    formula: Function
    moving: tuple[int, ...]
    results: tuple[int, ...]

    def of_moving(self, primals: Sequence[Array]) -> tuple[Function, list[Array]]:
        def function(*values: Array) -> list[Array]:
            results = self.formula(*_with(primals, self.moving, values))
            return [results[position] for position in self.results]

        return function, [primals[position] for position in self.moving]

    def __call__(self, *arrays: Array) -> Any:
        count = len(arrays) - len(self.moving)
        return jax.jvp(*self.of_moving(arrays[:count]), list(arrays[count:]))[1]

    def __repr__(self) -> str:
        return f"jvp({self.formula})"


@dataclass(frozen=True, repr=False)
class _Transposed:
    """Takes the arrays in which the formula is not linear, then the cotangents of `results`."""

    formula: Function
    # For each of the formula's arrays, its type if the formula is linear in it.
    linear: tuple[Any | None, ...]
    results: tuple[int, ...]

    def __call__(self, *arrays: Array) -> Any:
        count = len(arrays) - len(self.results)
        known, cotangents = iter(arrays[:count]), list(arrays[count:])
        operands = [ad.instantiate_zeros(ad.Zero(t)) if t else next(known) for t in self.linear]
        positions = [position for position, each in enumerate(self.linear) if each]
        formula = self.formula
        if type(formula) is _Tangent:
            # By `vjp`, which a `custom_vjp` function inside the formula needs.
            first = len(operands) - len(formula.moving)
            moving = tuple(formula.moving[position - first] for position in positions)
            results = tuple(formula.results[position] for position in self.results)
            function, point = _Tangent(formula.formula, moving, results).of_moving(operands[:first])
            return jax.vjp(function, *point)[1](cotangents)
        function, point = _Tangent(formula, tuple(positions), self.results).of_moving(operands)
        return jax.linear_transpose(function, *point)(cotangents)

    def __repr__(self) -> str:
        return f"transpose({self.formula})"


@dataclass(frozen=True, repr=False)
class _Batched:
    formula: Function
    axes: tuple[int | None, ...]
    size: int
    axis_name: Any

    def __call__(self, *arrays: Array) -> Any:
        options = {"axis_size": self.size, "axis_name": self.axis_name}
        return jax.vmap(lambda *each: list(self.formula(*each)), self.axes, **options)(*arrays)

    def __repr__(self) -> str:
        return f"vmap({self.formula})"


def _jvp(primals: Any, tangents: Any, **params: Any) -> Any:
    types = params["types"]
    moving = tuple(i for i, each in enumerate(tangents) if type(each) is not ad.Zero)
    floats = tuple(i for i, each in enumerate(types) if jnp.issubdtype(each.dtype, jnp.inexact))
    arrays = [*primals, *(tangents[position] for position in moving)]
    slope_types = [types[position] for position in floats]
    formula = _Tangent(params["formula"], moving, floats)
    slopes = (
        wide(formula, arrays, slope_types, params["name"], placing=params["placing"])
        if floats
        else []
    )
    zeros = [ad.Zero(each.to_tangent_aval()) for each in types]
    return wide_p.bind(*primals, **params), _with(zeros, floats, slopes)


def _transpose(
    cotangents: Any, *arrays: Any, formula: Function, name: str, placing: Any, **_: Any
) -> Any:
    linear = tuple(each.aval if ad.is_undefined_primal(each) else None for each in arrays)
    results = tuple(i for i, each in enumerate(cotangents) if type(each) is not ad.Zero)
    if not results:
        return [None] * len(arrays)
    known = [each for each in arrays if not ad.is_undefined_primal(each)]
    known += [cotangents[position] for position in results]
    types = [each for each in linear if each]
    found = iter(wide(_Transposed(formula, linear, results), known, types, name, placing=placing))
    return [next(found) if each else None for each in linear]


def _batch(axis: Any, arrays: Any, axes: Any, **params: Any) -> Any:
    # JAX's name for an axis that has none is a plain object.
    name = None if type(axis.name) is object else axis.name
    if name is None and all(each is None for each in axes):
        return wide_p.bind(*arrays, **params), [None] * len(params["types"])
    formula = _Batched(params["formula"], tuple(axes), axis.size, name)
    types = jax.make_jaxpr(lambda *each: formula(*each))(*arrays).out_avals
    return wide(
        formula, arrays, types, params["name"], params["side_effects"], params["placing"]
    ), [0] * len(types)


wide_p.def_impl(_eagerly)
wide_p.def_effectful_abstract_eval(
    lambda *_, types, side_effects, **__: (list(types), side_effects)
)
mlir.register_lowering(wide_p, mlir.lower_fun(_evaluate, multiple_results=True))
ad.primitive_jvps[wide_p] = _jvp
ad.primitive_transposes[wide_p] = _transpose
batching.fancy_primitive_batchers[wide_p] = _batch
interpreter.EXPANSIONS[wide_p] = lambda *arrays, formula, **_: formula(*arrays)


def elementwise(name: str, compute: Function, dtype: Any = None) -> Primitive:
    """A primitive whose result is like its first operand, in `dtype` if that is given."""

    def result_type(first: Any, *_: Any, **__: Any) -> Any:
        return first if dtype is None else first.update(dtype=np.dtype(dtype), weak_type=False)

    primitive = Primitive(name)
    primitive.def_impl(compute)
    primitive.def_abstract_eval(result_type)
    mlir.register_lowering(primitive, mlir.lower_fun(compute, multiple_results=False))
    batching.defvectorized(primitive)
    return primitive


def _shift(array: Array, exponent: Array) -> Array:
    if not is_narrow(jnp.result_type(array)):
        # With 64-bit JAX, a constant is a float64 until it meets float32 data.
        return array * jnp.ldexp(1.0, exponent)
    value = arithmetic.shifted(arithmetic.of_array(array), exponent)
    return arithmetic.narrowed(value, jnp.result_type(array))


def _batch_shift(arrays: Any, axes: Any) -> Any:
    size = next(x.shape[axis] for x, axis in zip(arrays, axes, strict=True) if axis is not None)
    array, exponent = map(batching.bdim_at_front, arrays, axes, (size, size))
    exponent = jnp.expand_dims(exponent, range(exponent.ndim, array.ndim))
    return shift_p.bind(array, exponent), 0


# `array * 2**exponent`: how a value beyond its dtype's range enters or leaves a formula.
shift_p = elementwise("shift", _shift)
batching.primitive_batchers[shift_p] = _batch_shift
ad.defjvp(shift_p, lambda tangent, _, exponent: shift_p.bind(tangent, exponent), None)
ad.primitive_transposes[shift_p] = lambda cotangent, _, exponent: [
    cotangent if type(cotangent) is ad.Zero else shift_p.bind(cotangent, exponent),
    None,
]

# About the binary logarithm of each element, as an integer.
exponent_p = elementwise(
    "exponent", lambda array: arithmetic.in_parts(arithmetic.of_array(array))[1], np.int32
)
ad.primitive_jvps[exponent_p] = lambda primals, _: (
    result := exponent_p.bind(*primals),
    ad.Zero(jax.typeof(result).to_tangent_aval()),
)


def in_parts(array: Array) -> tuple[Array, Array]:
    """Inside a formula: the mantissa and exponent, which can leave it whatever the value is."""
    exponent = jnp.where(array == 0, 0, exponent_p.bind(array))
    return shift_p.bind(array, -exponent), exponent
