"""Values that JAX is tracing, and so cannot be read.

Each result's twin is the formula that led to it. Until that formula meets a constant, the leaves
are computed as the bare code would, and the twin only remembers. From then on each leaf is one
`wide` equation, which computes the whole formula from its inputs. The compiler drops the leaves
that nobody reads, so the program is left with one such equation for each result.
"""

import itertools
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from arrayviz.backends import on_host
from arrayviz.backends.dtypes import Array, host_extent, is_inexact, is_narrow
from arrayviz.backends.jax import LIBRARY
from arrayviz.jaxprs.compiling import value_key
from arrayviz.units.range import eager, spans
from arrayviz.units.range.plans import Plan, map_results
from arrayviz.units.range.primitive import in_parts, shift_p, wide
from arrayviz.units.tags import Tag, Tagged, tag_of, tagged, wrap

# A longer formula is cut, so that tracing a long chain stays linear in its length.
_MOST_STEPS = 32
# A host value within this many bits of 1 goes to JAX as it is.
_SINGLE_BITS = 120
# Plain numbers, angles and temperatures are near 1 in any system of units.
_NEVER_FAR = frozenset(tag_of(unit).dimensions for unit in ("", "rad", "K"))


class Input(NamedTuple):
    """Where a formula starts: `array * 2**exponent`."""

    array: Array
    exponent: Array | None = None


class Result(NamedTuple):
    step: "Step"
    position: int


@dataclass(frozen=True)
class Fixed:
    """A host number, index or mask, which is part of the formula itself."""

    key: Hashable
    value: Any = field(compare=False)


class Twin(NamedTuple):
    source: Input | Result | Fixed
    has_constant: bool = False
    # The binary logarithm of the value if the data is near 1. None if the data may be anything.
    typical: float | None = None
    # Whether `.to()` gave it its unit.
    is_converted: bool = False


@dataclass(eq=False)
class Step:
    plan: Plan
    operands: Sequence[Input | Result | Fixed]
    # What is left of the plan's factors once those of host values have been applied.
    factors: tuple[float, ...]
    # The steps that lead here, in order.
    earlier: tuple["Step", ...]
    has_constant: bool


@dataclass(frozen=True, repr=False)
class Formula:
    """Steps as a function of their inputs. A number stands for an input or an earlier result."""

    steps: tuple[tuple[Plan, tuple[float, ...], tuple[Any, ...]], ...]
    # Whether the last step's results are followed by their mantissas and exponents.
    is_cut: bool = False

    def __call__(self, *inputs: Array) -> list[Array]:
        results: list[list[Array]] = []

        def read(place: Any) -> Array:
            if type(place) is Fixed:
                return _number(place.value, spans.CONSTANT_BITS)
            if place[0] == "result":
                return results[place[1]][place[2]]
            return inputs[place[1]] if place[2] is None else shift_p.bind(*inputs[place[1] :][:2])

        for plan, factors, places in self.steps:
            results.append(jax.tree.leaves(_apply(plan, factors, list(map(read, places)))))
        parts = [in_parts(each) for each in results[-1] if self.is_cut and _has_range(each)]
        return results[-1] + [part for pair in parts for part in pair]

    def extends(self, other: object) -> bool:
        """Whether the other formula's operations are among this one's, in the same order."""
        own = iter(plan for plan, _, _ in self.steps)
        return isinstance(other, Formula) and all(plan in own for plan, _, _ in other.steps)

    def __repr__(self) -> str:
        return ">".join(plan.name for plan, _, _ in self.steps)


def _apply(plan: Plan, factors: Sequence[float], arrays: Sequence[Array]) -> Any:
    pairs = zip(arrays, factors, strict=True)
    return plan.function(*[x if f == 1 else LIBRARY.multiply(x, f) for x, f in pairs])


def _number(value: Any, bits: float = _SINGLE_BITS) -> Array:
    """A Python number beyond `bits` as a weakly typed array, which even float16 can meet."""
    if type(value) not in (float, complex, int) or _fits(value, bits):
        return value
    exponent = math.frexp(abs(value))[1] - 1
    return shift_p.bind(jnp.asarray(value / 2.0**exponent), np.int32(exponent))


def _fits(values: Array, bits: float = _SINGLE_BITS) -> bool:
    return spans.reach(spans.span_of(host_extent(values), math.inf)) <= bits


def _has_range(array: Any) -> bool:
    return isinstance(getattr(array, "dtype", None), np.dtype) and is_narrow(array.dtype)


def twin_of(operand: Tagged, factor: float = 1.0) -> Twin:
    """The operand's twin. For a host value it includes the factor, which is applied in float64."""
    leaf, twin = operand._leaf, operand._twin
    if type(twin) is Twin:
        return twin
    if LIBRARY.is_traced(leaf):
        return Twin(Input(leaf), typical=None if may_be_far(operand._tag) else 0.0)
    if hasattr(leaf, "dtype") and not is_inexact(leaf.dtype) and factor == 1:
        copy = np.array(leaf)
        return Twin(Fixed(value_key(copy), copy), typical=0.0)
    if twin is None and not on_host(leaf):
        # Only a quantity can be a constant, so a bare array is not read.
        span = (operand._span or spans.measure(operand)) if operand._tag else spans.UNLIMITED
        return Twin(Input(leaf), spans.reach(span) > spans.CONSTANT_BITS, span[1])
    if hasattr(leaf, "dtype"):
        values = eager.on_host_in_float64(operand) * (factor if on_host(leaf) else 1)
        source: Input | Fixed = _host_input(values, LIBRARY.dtype(leaf))
    else:
        values = leaf if factor == 1 else leaf * factor
        source = Fixed(value_key(values), values)
    span = spans.span_of(host_extent(values), math.inf)
    return Twin(source, spans.reach(span) > spans.CONSTANT_BITS, span[1])


def _host_input(values: Any, dtype: Any) -> Input:
    if not is_narrow(dtype) or _fits(values):
        return Input(np.asarray(values).astype(dtype))
    exponent = np.frexp(abs(values))[1].astype(np.int32)
    return Input(np.asarray(values * 2.0**-exponent).astype(dtype), np.asarray(exponent))


def may_be_far(tag: Tag | None) -> bool:
    """Data in SI or cgs may be anything. Whoever chose solar masses or THz has values near 1."""
    return tag is not None and 0.99e-7 < tag.size < 100 and tag.dimensions not in _NEVER_FAR


def as_array(operand: Tagged) -> tuple[Array, Twin]:
    """For a formula that is being traced: the value as one array of any magnitude."""
    twin = twin_of(operand)
    source = twin.source
    if isinstance(source, Fixed):
        return _number(source.value), twin
    if isinstance(source, Result):
        formula, inputs = _formula(source.step)
        return formula(*inputs)[source.position], twin
    return source.array if source.exponent is None else shift_p.bind(*source), twin


def run(plan: Plan, operands: Sequence[Tagged]) -> Any:
    leaves = [operand._leaf for operand in operands]
    is_in_leaves = not any(type(x._twin) is Twin and x._twin.has_constant for x in operands)
    if is_in_leaves and not is_narrow(LIBRARY.dtype(*leaves)) and plan.dtype is None:
        return map_results(wrap, plan.on_leaves(*map(_in_float64, operands)), plan.results)
    step, twins = _step(plan, operands)
    if not step.has_constant or _is_one_rounding(step):
        return _with_twins(step, twins, plan.on_leaves(*leaves))
    formula, inputs = _formula(step)

    def last_step() -> Any:
        pairs = zip(operands, step.operands, strict=True)
        arrays = [
            _number(s.value, spans.CONSTANT_BITS) if type(s) is Fixed else _like(x._leaf)
            for x, s in pairs
        ]
        return _apply(plan, step.factors, arrays)

    jaxpr, shapes = jax.make_jaxpr(last_step, return_shape=True)()
    types = list(jaxpr.out_avals)
    count = len(types)
    if formula.is_cut:
        whole = [(each, each.update(dtype=np.dtype(np.int32), weak_type=False)) for each in types]
        types += [part for pair in whole if _has_range(pair[0]) for part in pair]
    results = wide(formula, inputs, types, plan.name)
    parts = list(map(Input, results[count::2], results[count + 1 :: 2]))
    values = jax.tree.unflatten(jax.tree.structure(shapes), results[:count])
    return _with_twins(step, twins, values, parts)


def _like(leaf: Array) -> Array:
    """An array of the type that the leaf has in JAX. A host array's values might not fit it."""
    return np.zeros_like(leaf, LIBRARY.dtype(leaf)) if on_host(leaf) else leaf


def _in_float64(operand: Tagged) -> Array:
    is_exact = type(operand._twin) is eager.Exact
    return eager.on_host_in_float64(operand) if is_exact else operand._leaf


def remembered(plan: Plan, operands: Sequence[Tagged], values: Any) -> Any:
    """Results that were computed from the leaves, with their twins."""
    return _with_twins(*_step(plan, operands), values)


def _step(plan: Plan, operands: Sequence[Tagged]) -> tuple[Step, list[Twin]]:
    twins = list(map(twin_of, operands, plan.factors))
    pairs = zip(operands, plan.factors, strict=True)
    factors = tuple(1.0 if on_host(operand._leaf) else factor for operand, factor in pairs)
    before = [twin.source.step for twin in twins if type(twin.source) is Result]
    earlier = dict.fromkeys(each for step in before for each in (*step.earlier, step))
    has_constant = plan.has_constant or any(twin.has_constant for twin in twins)
    if plan.converts and not has_constant:
        # Even a factor of 1000 takes float16 out of range.
        has_constant = LIBRARY.dtype(*[operand._leaf for operand in operands]) == np.float16
    sources = [twin.source for twin in twins]
    return Step(plan, sources, factors, tuple(earlier), has_constant), twins


def _is_one_rounding(step: Step) -> bool:
    """Whether it only converts an input, or multiplies it by a number, as a leaf can by itself."""
    first, *others = sorted(step.operands, key=lambda source: type(source) is Fixed)
    if type(first) is not Input or first.exponent is not None or first.array.dtype.itemsize <= 2:
        return False
    if not all(type(other) is Fixed and _fits(other.value) for other in others):
        return False
    name, is_product = step.plan.name, bool(step.plan.powers)
    is_divided = name == "divide" and first is step.operands[0]
    return is_divided or (is_product and name in ("to", "multiply"))


def _formula(last: Step) -> tuple[Formula, list[Array]]:
    numbers = {step: number for number, step in enumerate(last.earlier)}
    inputs: list[Array] = []
    positions: dict[int, int] = {}

    def place(source: Input | Result | Fixed) -> Any:
        if isinstance(source, Fixed):
            return source
        if isinstance(source, Result):
            return "result", numbers[source.step], source.position
        if id(source.array) not in positions:
            positions[id(source.array)] = len(inputs)
            inputs.extend(each for each in source if each is not None)
        return "input", positions[id(source.array)], None if source.exponent is None else "shifted"

    steps = [(s.plan, s.factors, tuple(map(place, s.operands))) for s in (*last.earlier, last)]
    return Formula(tuple(steps), len(steps) > _MOST_STEPS), inputs


def _with_twins(step: Step, twins: Sequence[Twin], values: Any, parts: Sequence[Input] = ()) -> Any:
    """The results as quantities. `parts` has new inputs for them, if the formula was cut."""
    plan, positions, cuts = step.plan, itertools.count(), iter(parts)
    has_constant = step.has_constant
    typical = _typical(step, twins)

    def finish(leaf: Array, tag: Tag | None) -> Any:
        source: Input | Result = Result(step, next(positions))
        if not _has_range(leaf):
            return wrap(leaf, tag)
        if len(step.earlier) >= _MOST_STEPS:
            source = next(cuts, Input(leaf))
        twin = Twin(source, has_constant, typical, plan.name == "to")
        return tagged(leaf, tag, twin) if tag else leaf

    return map_results(finish, values, plan.results)


def _typical(step: Step, twins: Sequence[Twin]) -> float | None:
    bits = 0.0
    for positions, power in step.plan.powers:
        terms = [(twins[i], math.log2(abs(step.factors[i]))) for i in positions]
        sizes = [None if twin.typical is None else twin.typical + shift for twin, shift in terms]
        fixed = [twin.typical or 0 for twin, _ in terms if type(twin.source) is Fixed]
        # A constant term beyond the range decides a sum, whatever the data is.
        size = max(fixed) if max(fixed, default=0) > _SINGLE_BITS else typical_term(sizes)
        if size is None:
            return None
        bits += power * size
    return bits


def typical_term(sizes: Sequence[float | None]) -> float | None:
    """The typical size of a sum or a choice: the nearest to 1, since any other term may be zero."""
    known = [size for size in sizes if size is not None]
    return min(known, key=abs) if len(known) == len(sizes) else None
