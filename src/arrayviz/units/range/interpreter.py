"""Runs a jaxpr in wide arithmetic.

The jaxpr is typed in float32, and every narrow float in it becomes a `Wide`. A primitive without a
rule gets ordinary arrays, which is right for functions of plain numbers.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend import core

from arrayviz.backends import Function
from arrayviz.backends.dtypes import Array, is_narrow
from arrayviz.jaxprs import compat
from arrayviz.jaxprs.primitives import CALLS
from arrayviz.units.range import arithmetic, wide_rules
from arrayviz.units.range.arithmetic import Wide

# Our own primitives. Each is run as this function of its operands and parameters.
EXPANSIONS: dict[core.Primitive, Function] = {}


def evaluate(function: Function, arrays: Sequence[Array], has_effects: bool) -> list[Array]:
    """`function(*arrays)`, a list of arrays. Only those have to fit their dtypes."""
    with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
        jaxpr = _jaxpr_of(function, arrays)
        results = _Interpreter(has_effects).run(jaxpr, arrays)
        return list(map(_ordinary, results, jaxpr.out_avals))


def _jaxpr_of(function: Function, arguments: Sequence[Any]) -> Any:
    # A new function each time, or JAX's caches would keep the formula and its arrays alive.
    return compat.as_run(jax.jit(lambda *arrays: function(*arrays)).trace(*arguments))


def _is_narrow(aval: Any) -> bool:
    return isinstance(getattr(aval, "dtype", None), np.dtype) and is_narrow(aval.dtype)


def _widened(value: Any, aval: Any) -> Any:
    if type(value) is Wide or not _is_narrow(aval):
        return value
    if not aval.shape and aval.dtype.kind != "c" and not isinstance(value, jax.Array):
        return arithmetic.of_number(float(np.asarray(value)))
    return arithmetic.of_array(value)


def _ordinary(value: Any, aval: Any) -> Array:
    return arithmetic.narrowed(value, aval.dtype) if type(value) is Wide else value


class _Interpreter:
    def __init__(self, has_effects: bool) -> None:
        # A derivative computes the function again, and must not print a second time.
        self._has_effects = has_effects

    def run(self, jaxpr: Any, arguments: Sequence[Any]) -> list[Any]:
        inner, values = compat.opened(jaxpr), dict[Any, Any]()

        def define(variables: Any, results: Any) -> None:
            for variable, result in zip(variables, results, strict=True):
                values[variable] = _widened(result, variable.aval)

        def read(atom: Any) -> Any:
            return _widened(atom.val, atom.aval) if type(atom) is core.Literal else values[atom]

        define(inner.constvars, getattr(jaxpr, "consts", ()))
        define(inner.invars, arguments)
        for equation in self._needed(inner):
            with equation.ctx.manager:
                define(equation.outvars, self._equation(equation, list(map(read, equation.invars))))
        return list(map(read, inner.outvars))

    def _needed(self, jaxpr: Any) -> list[Any]:
        needed, equations = set(map(id, jaxpr.outvars)), []
        for equation in reversed(jaxpr.eqns):
            is_read = not needed.isdisjoint(map(id, equation.outvars))
            if is_read or (equation.effects and self._has_effects):
                needed.update(map(id, equation.invars))
                equations.append(equation)
        return equations[::-1]

    def _equation(self, equation: Any, operands: list[Any]) -> Sequence[Any]:
        primitive, params = equation.primitive, equation.params
        if primitive in EXPANSIONS:
            expansion = partial(EXPANSIONS[primitive], **params)
            return self.run(_jaxpr_of(expansion, [atom.aval for atom in equation.invars]), operands)
        if primitive.name in CALLS:
            return self.run(compat.sub_jaxprs(params)[0].jaxpr, operands)
        if primitive.name in _CONTROL:
            return _CONTROL[primitive.name](self, params, operands)
        rule = wide_rules.RULES.get(primitive.name)
        avals = [atom.aval for atom in (*equation.invars, *equation.outvars)]
        if rule and any(map(_is_narrow, avals)) and (found := rule(equation, *operands)):
            return [found] if type(found) is Wide else found
        arrays = [_ordinary(*pair) for pair in zip(operands, avals, strict=False)]
        if primitive.name == "shard_map":
            return self._on_shards(params, arrays)
        results = primitive.bind(*arrays, **primitive.get_bind_params(params))
        return results if primitive.multiple_results else [results]

    def _on_shards(self, params: Any, arrays: Sequence[Array]) -> list[Array]:
        def body(*shards: Array) -> tuple[Array, ...]:
            avals = [atom.aval for atom in compat.opened(params["jaxpr"]).outvars]
            return tuple(map(_ordinary, self.run(params["jaxpr"], shards), avals))

        return list(compat.shard_map_like(params, body)(*arrays))


def _packed(values: Sequence[Any]) -> list[Any]:
    """Wide values in the one form that a loop can carry, or two branches can share."""

    def pack(value: Wide) -> tuple[Array, Array]:
        mantissa, exponent = arithmetic.in_parts(value)
        # The exponent of a value that has died away must not wrap around.
        return mantissa, jnp.clip(exponent, -(2**20), 2**20)

    return [pack(value) if type(value) is Wide else value for value in values]


def _unpacked(values: Sequence[Any]) -> list[Any]:
    return [
        Wide(value[0], value[1], reach=3) if type(value) is tuple else value for value in values
    ]


def _scan(interpreter: _Interpreter, params: Any, operands: list[Any]) -> list[Any]:
    start, count = compat.scan_counts(params)

    def body(carried: Any, slices: Any) -> Any:
        arguments = [*operands[:start], *_unpacked([*carried, *slices])]
        results = _packed(interpreter.run(params["jaxpr"], arguments))
        return results[:count], results[count:]

    rest = _packed(operands[start:])
    options = {name: params[name] for name in ("length", "reverse", "unroll")}
    carried, stacked = lax.scan(body, rest[:count], rest[count:], **options)
    return _unpacked([*carried, *stacked])


def _while(interpreter: _Interpreter, params: Any, operands: list[Any]) -> list[Any]:
    first = params["cond_nconsts"]
    start = first + params["body_nconsts"]

    def goes_on(carried: Any) -> Array:
        return interpreter.run(params["cond_jaxpr"], [*operands[:first], *_unpacked(carried)])[0]

    def body(carried: Any) -> Any:
        arguments = [*operands[first:start], *_unpacked(carried)]
        results = _packed(interpreter.run(params["body_jaxpr"], arguments))
        if not params["cond_jaxpr"].out_avals[0].shape:
            return results
        # Under `vmap` each member of the batch stops by itself.
        return jax.tree.map(partial(_pick, goes_on(carried)), results, carried)

    initial = _packed(operands[start:])
    return _unpacked(lax.while_loop(lambda carried: jnp.any(goes_on(carried)), body, initial))


def _pick(running: Array, new: Array, old: Array) -> Array:
    return lax.select(lax.broadcast_in_dim(running, new.shape, range(running.ndim)), new, old)


def _cond(interpreter: _Interpreter, params: Any, operands: list[Any]) -> list[Any]:
    def branch(jaxpr: Any) -> Any:
        return _packed(interpreter.run(jaxpr, operands[1:]))

    branches = [partial(branch, jaxpr) for jaxpr in params["branches"]]
    if platforms := params.get("branches_platforms"):
        named = {
            name or "default": function
            for names, function in zip(platforms, branches, strict=True)
            for name in names or [None]
        }
        return _unpacked(lax.platform_dependent(**named))
    return _unpacked(lax.switch(operands[0], branches))


def _linear_solve(interpreter: _Interpreter, params: Any, operands: list[Any]) -> list[Any]:
    counts = params["const_lengths"]
    start = counts.matvec + counts.vecmat
    constants = operands[start : start + counts.solve]
    return interpreter.run(params["jaxprs"].solve, [*constants, *operands[sum(counts) :]])


_CONTROL: dict[str, Callable[[_Interpreter, Any, list[Any]], list[Any]]] = {
    "scan": _scan,
    "while": _while,
    "cond": _cond,
    "custom_linear_solve": _linear_solve,
}
