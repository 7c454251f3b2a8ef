"""A whole program in wide arithmetic, with quantities of any magnitude going in and coming out.

Inside it nothing has to fit float32: not a loop's carry, and not the argument of a nested `jit`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import is_not
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

from arrayviz.backends import on_host
from arrayviz.backends.dtypes import Array, is_narrow, normal_range
from arrayviz.backends.jax import LIBRARY
from arrayviz.jaxprs import compat, compiling
from arrayviz.jaxprs.primitives import PLACINGS
from arrayviz.units.operands import is_quantity, split
from arrayviz.units.range import eager, limits, spans
from arrayviz.units.range.primitive import exponent_p, in_parts, shift_p, wide, wide_p
from arrayviz.units.range.traced import Input, Twin, as_array
from arrayviz.units.tags import Tag, Tagged, tagged, wrap

# Primitives that bring a constant into a program. Each has a test on its parameters.
CONSTANTS: dict[core.Primitive, Any] = {wide_p: lambda _: True, shift_p: lambda _: True}
_LOWEST = -(2**24)
# A leaf can also be a stand-in, such as the shape and dtype that `lower` takes.
_VALUES = (jax.Array, np.ndarray, np.generic, float, complex)


def has_constant(jaxpr: Any) -> bool:
    equations = compat.all_equations(jaxpr)
    return any(e.primitive in CONSTANTS and CONSTANTS[e.primitive](e.params) for e in equations)


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """A jaxpr without constants, as a formula.

    Each result in `quantities` is followed, after all results, by what lets it pass its dtype.
    """

    jaxpr: Any
    # The arguments that are mantissas. Their exponents follow all the arguments.
    shifted: tuple[int, ...]
    quantities: tuple[int, ...]
    # Traced results keep their leaves, and gain a mantissa and an exponent for each element.
    # Results that will be read are divided by one power of two, which is 1 if they fit.
    is_traced: bool

    def __call__(self, *arrays: Array) -> list[Array]:
        count = len(self.jaxpr.in_avals)
        arguments = list(arrays[:count])
        for position, exponent in zip(self.shifted, arrays[count:], strict=True):
            arguments[position] = shift_p.bind(arguments[position], exponent)
        results = list(core.jaxpr_as_fun(self.jaxpr)(*arguments))
        for position in self.quantities:
            if self.is_traced:
                results += in_parts(results[position])
            else:
                results.append(exponent := _excess(results[position]))
                results[position] = shift_p.bind(results[position], -exponent)
        return results

    @cached_property
    def _key(self) -> Any:
        return compiling.fingerprint(self.jaxpr), self.shifted, self.quantities, self.is_traced

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self._key == other._key

    def __repr__(self) -> str:
        return str(compat.opened(self.jaxpr).debug_info.func_name)


def _excess(array: Array) -> Array:
    counted = (array != 0) & jnp.isfinite(array)
    top = jnp.where(counted, exponent_p.bind(array), _LOWEST).max(initial=_LOWEST)
    least, peak = (math.frexp(end)[1] - 1 for end in normal_range(array.dtype))
    fits = (top == _LOWEST) | ((least <= top) & (top < peak))
    return jnp.where(fits, 0, top - int(spans.room_of(array.dtype)))


def _quantities(jaxpr: Any, tags: Sequence[Tag | None]) -> tuple[int, ...]:
    pairs = enumerate(zip(jaxpr.out_avals, tags, strict=True))
    return tuple(position for position, (aval, tag) in pairs if tag and is_narrow(aval.dtype))


def _bind(jaxpr: Any, arrays: Sequence[Array], quantities: tuple[int, ...], is_traced: bool) -> Any:
    inputs = [each if type(each) is Input else Input(each) for each in (*jaxpr.consts, *arrays)]
    exponents = {i: each.exponent for i, each in enumerate(inputs) if each.exponent is not None}
    program = Program(compat.taking_constants(jaxpr), tuple(exponents), quantities, is_traced)
    types = list(jaxpr.out_avals)
    for aval in [types[position] for position in quantities]:
        integers = aval.update(dtype=np.dtype(np.int32), weak_type=False)
        # One exponent varies between shards as the array does, but has no axes to be sharded over.
        types += [aval, integers] if is_traced else jax.make_jaxpr(_any_element)(integers).out_avals
    operands = [*(each.array for each in inputs), *exponents.values()]
    is_placed = any(each.primitive.name in PLACINGS for each in compat.all_equations(jaxpr))
    placing = program.jaxpr if is_placed else None
    return wide(program, operands, types, repr(program), frozenset(jaxpr.effects), placing)


def _any_element(array: Array) -> Array:
    return array.max(initial=0)


def scaled_results(
    jaxpr: Any, arrays: Sequence[Array], tags: Sequence[Tag | None]
) -> tuple[list[Array], dict[int, Array]]:
    """The results, and by position the power of two by which each quantity's has been divided."""
    quantities = _quantities(jaxpr, tags)
    results = _bind(jaxpr, arrays, quantities, is_traced=False)
    return results[: len(tags)], dict(zip(quantities, results[len(tags) :], strict=True))


def as_quantities(
    results: Sequence[Array], exponents: dict[int, Array], tags: Sequence[Tag | None]
) -> list[Any]:
    """What `scaled_results` gave, as quantities and bare arrays. It waits for the exponents."""
    found = list(map(wrap, results, tags))
    is_traced = any(LIBRARY.is_traced(results[position]) for position in exponents)
    for position, exponent in (exponents if is_traced else jax.device_get(exponents)).items():
        leaf, tag = results[position], tags[position]
        if is_traced:
            twin = Twin(Input(leaf, exponent), has_constant=True)
            found[position] = tagged(shift_p.bind(leaf, exponent), tag, twin)
        elif exponent and tag:
            # Beyond float64 too, a value is inf or 0.
            scale = 2.0 ** int(np.clip(exponent, -1074, 1023))
            found[position] = eager.of_scaled_leaf(leaf, scale, tag)
    return found


def run(jaxpr: Any, arrays: Sequence[Array], tags: Sequence[Tag | None]) -> list[Any]:
    """The results of a closed jaxpr, as quantities with these tags. An array may be an `Input`."""
    if not any(map(LIBRARY.is_traced, jax.tree.leaves((jaxpr.consts, arrays)))):
        return as_quantities(*scaled_results(jaxpr, arrays, tags), tags)
    quantities = _quantities(jaxpr, tags)
    results = _bind(jaxpr, arrays, quantities, is_traced=True)
    found, rest = list(map(wrap, results, tags)), results[len(tags) :]
    for position, source in zip(quantities, map(Input, rest[::2], rest[1::2]), strict=True):
        found[position] = tagged(results[position], tags[position], Twin(source, has_constant=True))
    return found


def as_input(quantity: Tagged) -> Input:
    """The quantity in arrays that JAX can take, whatever its magnitude."""
    if on_host(quantity._leaf):
        quantity = limits.narrowed_for(LIBRARY, quantity)
    leaf, twin = quantity._leaf, quantity._twin
    if type(twin) is Twin and twin.has_constant:
        jaxpr = jax.make_jaxpr(lambda: [as_array(quantity)[0]])()
        return Input(*_bind(jaxpr, [], (0,), is_traced=True)[1:])
    if (scale := eager.scale_of(quantity)) == 1:
        return Input(leaf)
    return Input(leaf, jnp.full_like(leaf, math.log2(scale), np.int32))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Packed:
    """A quantity of any magnitude, as a pytree with an exponent for each element."""

    mantissa: Tagged
    exponent: Array

    def as_array(self) -> Array:
        """The value, for a program that will run in wide arithmetic."""
        return shift_p.bind(self.mantissa._leaf, self.exponent)


def is_packed(node: Any) -> bool:
    return type(node) is Packed


def packed(tree: Any) -> Any:
    """The tree, with a `Packed` for each quantity that JAX could not take or would not hold."""
    nodes, structure = jax.tree.flatten(tree, is_leaf=is_quantity)
    changed = list(map(_packed, nodes))
    # Rebuilding would copy a static argument, which `jit` may know by its identity.
    return jax.tree.unflatten(structure, changed) if any(map(is_not, nodes, changed)) else tree


def _packed(node: Any) -> Any:
    if not is_quantity(node):
        return node
    quantity = node if isinstance(node, Tagged) else tagged(*split(node))
    if not isinstance(quantity._leaf, _VALUES):
        return node
    array, exponent = as_input(quantity)
    plain = tagged(array, quantity._tag)
    return plain if exponent is None else Packed(plain, exponent)


def unpacked(tree: Any) -> Any:
    def unpack(node: Any) -> Any:
        if not is_packed(node):
            return node
        return run(jax.make_jaxpr(lambda: [node.as_array()])(), [], [node.mantissa._tag])[0]

    return jax.tree.map(unpack, tree, is_leaf=lambda node: is_packed(node) or is_quantity(node))
