"""Range safety for arguments that are traced, and so cannot be read: 2e30 kg under `jit`.

A program with sound units gives the same physical result in any system of units. So while it runs
it can take the system in which its arguments are nearest to 1, among those that leave its
constants as they are. The factors are powers of two, which lose no digit.
"""

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_derivatives import SymbolicZero

from arrayviz.units.libraries import SINGLE, Function, is_inexact, limits_of
from arrayviz.units.scaling import within
from arrayviz.units.tags import RADIAN, Tag, tag_of
from arrayviz.units.unitful.annotation import Annotated
from arrayviz.units.unitful.dimensions import Dimensions, as_products
from arrayviz.units.unitful.facts import Fact

# Where there is no constant such as h or c, these are the signs of astronomy in SI.
_TELLTALES = frozenset(tag_of(unit).dimensions for unit in ("kg2", "m3 / (kg s2)"))
_NEVER_EXTREME = frozenset(tag_of(unit).dimensions for unit in ("", "rad", "K"))
_SAMPLE = 1024
# These three are binary exponents: the most that an argument moves, the coarsest step that is of
# use, and how far from 1 an argument is expected to be.
_FURTHEST, _COARSEST, _EXPECTED = 110, 12, 40

Powers = tuple[tuple[int, ...], ...]


def may_be_extreme(tag: Tag, dtype: Any) -> bool:
    """Values in SI or cgs may be anything. Whoever chose solar masses or THz has values near 1."""
    is_everyday = 0.99e-7 < tag.size < 100 and tag.dimensions not in _NEVER_EXTREME
    return is_everyday and not tag.pending and limits_of(dtype) is SINGLE


class Centring(NamedTuple):
    """Each argument's and result's power of each dimension that is free to be rescaled."""

    arguments: Powers
    results: Powers
    # The binary exponent of the part of each result's pending scale that is applied to it.
    applied: tuple[int, ...]

    def run(self, program: Function, arrays: Sequence[Any]) -> Any:
        @jax.custom_jvp
        def centred(*arrays: Any) -> Any:
            before, after = _shifts(self, arrays)
            return _shifted(program(*_shifted(arrays, before)), after)

        # A tangent of 1 kg beside 2e30 kg would underflow, so tangents are centred by themselves.
        @partial(centred.defjvp, symbolic_zeros=True)
        def derivative(arrays: Any, tangents: Any) -> Any:
            before, after = _shifts(self, arrays)
            moved = _shifted(arrays, before)
            live = [i for i, each in enumerate(tangents) if type(each) is not SymbolicZero]
            shifts = [0 if before[i] is None else before[i] for i in live]
            middle = (reduce(jnp.minimum, shifts) + reduce(jnp.maximum, shifts)) // 2

            def of_live(*values: Any) -> Any:
                given = dict(zip(live, values, strict=True))
                return program(*(given.get(i, array) for i, array in enumerate(moved)))

            steps = _shifted([tangents[i] for i in live], [each - middle for each in shifts])
            results, slopes = jax.jvp(of_live, [moved[i] for i in live], steps)
            back = [middle if each is None else each + middle for each in after]
            return _shifted(results, after), _shifted(slopes, back)

        return centred(*arrays)

    def tags(self, results: Sequence[Fact]) -> list[Tag | None]:
        pairs = zip(results, self.applied, strict=True)
        return [fact.tag and fact.tag.scaled(math.ldexp(fact.scale, -n)) for fact, n in pairs]


def centring_for(annotated: Annotated) -> Centring | None:
    """For a program that raises unread arguments to powers, and shows signs of extreme values."""
    if not any(fact.degree for fact in annotated.inputs):
        return None
    bodies = list(annotated.nested())
    facts = [fact for body in bodies for fact in body.facts.values() if fact.tag]
    constants = [fact for body in bodies for fact in body.constants]
    # The program has been fitted to these, too.
    constants += [fact for fact in annotated.inputs if not within(fact.size or 1, SINGLE.free)]
    is_extreme = any(not within(fact.scale * (fact.size or 1), SINGLE.free) for fact in constants)
    if not (is_extreme or any(_kind(fact) in _TELLTALES for fact in facts)):
        return None
    if max(abs(fact.degree) for fact in facts) <= 1 or not _is_covariant(bodies):
        return None
    # Bare code takes the radian for a number, and magnitudes do not scale.
    fixed = {RADIAN.dimensions, *map(_kind, constants)}
    fixed |= {_kind(fact) for fact in facts if fact.tag and fact.tag.logarithmic}
    ends = list(map(_kind, (*annotated.inputs, *annotated.results)))
    kinds = list(dict.fromkeys([*fixed, *ends]))
    products = dict(zip(kinds, as_products(kinds), strict=True))
    count = len(annotated.inputs)
    powers = np.array([products[kind][len(fixed) :] for kind in ends])
    powers = powers[:, (powers[:count] != 0).any(axis=0)]
    powers = powers * math.lcm(*(power.denominator for power in powers.flat))
    if not powers.size or abs(powers[:count]).max() > _COARSEST:
        return None
    rows = tuple(tuple(map(int, row)) for row in powers)
    return Centring(rows[:count], rows[count:], tuple(map(_applied, annotated.results)))


def _kind(fact: Fact) -> Dimensions:
    return fact.tag.dimensions if fact.tag else frozenset()


def _is_covariant(bodies: Sequence[Annotated]) -> bool:
    """Whether nothing in the program depends on the numbers in one particular unit."""
    whole = bodies[0]
    if whole.jaxpr.effects or any(body.has_tolerance or body.has_own_rule for body in bodies):
        return False
    # Inside `shard_map` each device would choose for itself.
    if jax.sharding.get_abstract_mesh().manual_axes:
        return False
    if any(isinstance(constant, jax.core.Tracer) for constant in whole.jaxpr.consts):
        return False
    dtypes = [aval.dtype for aval in (*whole.jaxpr.in_avals, *whole.jaxpr.out_avals)]
    return all(limits_of(dtype) is SINGLE for dtype in dtypes if is_inexact(dtype))


def _applied(result: Fact) -> int:
    """In `h * nu**3` the array is likely to be as far from 1 as the scale, the other way."""
    most = round(_EXPECTED * abs(result.degree)) if abs(result.degree) > 1 else 0
    return min(max(round(math.log2(result.scale)), -most), most)


@partial(jax.jit, static_argnums=0)
def _shifts(centring: Centring, arrays: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """The binary exponent of each argument's factor and each result's, by least squares."""
    moving = [position for position, powers in enumerate(centring.arguments) if any(powers)]
    powers = np.array([centring.arguments[position] for position in moving], np.float32)
    exponents = jnp.stack([_exponent(arrays[position]) for position in moving])
    steps = (np.linalg.pinv(powers) * exponents[None]).sum(axis=1)
    furthest = jnp.maximum(abs((powers * steps[None]).sum(axis=1)).max(), _FURTHEST)
    steps = jnp.round(steps * (_FURTHEST / furthest)).astype(np.int32)

    def shift(powers: Sequence[int], more: int = 0) -> Any:
        total = (np.array(powers, np.int32) * steps).sum(dtype=np.int32) + more
        return total if more or any(powers) else None

    before = [shift([-power for power in powers]) for powers in centring.arguments]
    return before, list(map(shift, centring.results, centring.applied))


def _shifted(arrays: Sequence[Any], shifts: Sequence[Any]) -> list[Any]:
    return [
        _times_power(array, shift)
        if shift is not None and is_inexact(jnp.result_type(array))
        else array
        for array, shift in zip(arrays, shifts, strict=True)
    ]


@jax.jit
def _times_power(array: Any, shift: Any) -> Any:
    """In two steps, since the factor may be out of range where the product is not."""
    for part in (shift // 2, shift - shift // 2):
        bits = jnp.clip(part + 127, 1, 254).astype(np.int32) << 23
        array = array * lax.bitcast_convert_type(bits, np.float32).astype(array.dtype)
    return array


def _exponent(array: Any) -> Any:
    """The middle of the range of the elements' binary exponents, or 0 if none has one."""
    array = lax.stop_gradient(array)
    if array.size > 4 * _SAMPLE and jax.typeof(array).sharding.mesh.empty:
        array = array.ravel()[:: array.size // _SAMPLE | 1]
    bits = lax.bitcast_convert_type(abs(array).astype(np.float32), np.int32) >> 23
    ordinary = (bits > 0) & (bits < 255)
    middle = bits.min(where=ordinary, initial=254) + bits.max(where=ordinary, initial=0) - 254
    return middle.astype(np.float32) / 2
