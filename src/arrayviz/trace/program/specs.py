"""The partition spec of each value, read from the module that XLA is about to partition."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from jax.sharding import PartitionSpec

from arrayviz.jaxprs.primitives import ELEMENTWISE, IDENTITIES
from arrayviz.trace.program import hlo, tags
from arrayviz.trace.program.communication import Axes
from arrayviz.trace.program.control import LOOPS, runs_of
from arrayviz.trace.program.equations import Body, Equation, Value

_REPLICATED = PartitionSpec()
_Result = tuple[tuple[int, ...], PartitionSpec]


def read_specs(
    text: str, body: Body, equations: Sequence[Equation], meshes: Sequence[Axes]
) -> dict[int, PartitionSpec]:
    """By the numbers of values, for a tagged program.

    What the compiler drops may have no spec, and the blocks inside a `shard_map` have none.
    """
    results: dict[Equation, list[_Result]] = defaultdict(list)
    specs: dict[int, PartitionSpec] = {}
    known: dict[str, PartitionSpec | None] = {}
    for name, instructions in hlo.computations(text).items():
        for each in instructions:
            if each.type.startswith("("):
                continue
            sharding = each.attribute(r"\bsharding=\{(.*?)\}(?:, \w+=|$)") or "replicated"
            if sharding not in known:
                known[sharding] = spec_from(sharding, meshes)
            if (spec := known[sharding]) is None:
                continue
            if each.operation != "parameter":
                if (position := tags.position_in(each.attributes)) is not None:
                    shape = tuple(hlo.numbers(each.type.partition("[")[2]))
                    results[equations[position]].append((shape, spec))
            elif name == hlo.ENTRY and (value := _argument(each, body)):
                specs[value.number] = _fitted(spec, value)
    _assign(body, results, specs)
    specs.pop(0, None)
    return specs


def _argument(parameter: hlo.Instruction, body: Body) -> Value | None:
    """By its name, since tokens can come before the arguments."""
    index = parameter.attribute(r'op_name="args\[(\d+)\]"')
    return body.inputs[int(index)] if index else None


def spec_from(sharding: str, meshes: Sequence[Axes]) -> PartitionSpec | None:
    """None for a sharding that no spec describes. A part of an axis is named `model:(1)2`."""
    if "manual" in sharding:
        return None
    if named := re.match(r"mesh\[.*?\].*?, \[(\{.*?\})\]", sharding):
        dimensions = re.findall(r"\{(.*?)\}", named[1])
        parts = (re.findall(r"'([^']*)'(:\(\d+\)\d+)?", each) for each in dimensions)
        return _spec([name + part for name, part in each] for each in parts)
    if not (tiled := re.match(r"devices=\[([\d,]+)\](?:<=)?(\S+)", sharding)):
        return _REPLICATED if "replicated" in sharding else None
    tiles = hlo.numbers(tiled[1])
    # The tile of each device, along each dimension.
    positions = np.unravel_index(np.argsort(hlo.device_order(tiled[2])), tiles)
    rank = len(tiles) - ("last_tile_dim" in sharding)
    for mesh in (each for each in meshes if math.prod(each.values()) == math.prod(tiles)):
        axes = [_axes_along(each, mesh) for each in positions[:rank]]
        if None not in axes:
            return _spec(each or [] for each in axes)
    return None


def _spec(dimensions: Iterable[list[str]]) -> PartitionSpec:
    return PartitionSpec(
        *(each[0] if len(each) == 1 else tuple(each) or None for each in dimensions)
    )


def _axes_along(tiles: np.ndarray, mesh: Axes) -> list[str] | None:
    """The axes, major first, whose coordinates are the digits of each device's tile."""
    factors = [(name, *each) for name, size in mesh.items() for each in _prime_factors(size)]
    shape = [size for _, _, size in factors]
    grid = tiles.reshape(shape)
    strides = [int(grid[tuple(unit)]) for unit in np.eye(len(shape), dtype=int)]
    if not np.array_equal(np.tensordot(strides, np.indices(shape), 1), grid):
        return None
    used = sorted((i for i, stride in enumerate(strides) if stride), key=lambda i: -strides[i])
    axes = []
    # Factors that are neighbours both here and in their axis make one part of it.
    for (name, _), run in groupby(enumerate(used), lambda at: (factors[at[1]][0], at[1] - at[0])):
        parts = [factors[index] for _, index in run]
        size = math.prod(size for _, _, size in parts)
        axes.append(name if size == mesh[name] else f"{name}:({parts[0][1]}){size}")
    return axes


def _prime_factors(size: int) -> Iterator[tuple[int, int]]:
    """Each comes after the product of those before it."""
    before = 1
    for prime in range(2, size + 1):
        while size // before % prime == 0:
            yield before, prime
            before *= prime


def _fitted(entries: Iterable[Any], value: Value) -> PartitionSpec:
    """With an entry for each of the value's axes, or with none if it is replicated."""
    rank = len(value.shape)
    padded = [*entries, *[None] * rank][:rank]
    return PartitionSpec(*padded) if any(padded) else _REPLICATED


def _assign(
    body: Body, results: dict[Equation, list[_Result]], specs: dict[int, PartitionSpec]
) -> None:
    def hand_on(source: Value, target: Value) -> None:
        """A scan slices the first axis off its inputs, and stacks its results along a new one."""
        if (spec := specs.get(source.number)) is not None:
            extra = len(target.shape) - len(source.shape)
            entries = [None] * extra + list(spec)[max(-extra, 0) :]
            specs[target.number] = _fitted(entries, target)

    for equation in body.equations:
        outputs = equation.outputs
        if equation.primitive == "shard_map":
            for value, spec in zip(outputs, equation.params["out_specs"], strict=True):
                specs[value.number] = _fitted(spec, value)
            # Over the axes that it does not map, the compiler chooses.
            _match(outputs, results[equation], specs)
        elif runs := runs_of(equation):
            for run in runs:
                for outer, inner in zip(run.operands, run.body.inputs, strict=True):
                    hand_on(outer, inner)
                _assign(run.body, results, specs)
            for inner, outer in zip(runs[-1].body.outputs, outputs, strict=True):
                hand_on(inner, outer)
                # A loop can carry a value in another way than its body computes it.
                is_loop = equation.primitive in LOOPS
                if is_loop and len(found := set(_of_shape(outer, results[equation]))) == 1:
                    specs[outer.number] = found.pop()
        elif equation in results:
            _match(outputs, results[equation], specs)
        elif equation.primitive in IDENTITIES:
            for operand, result in zip(equation.inputs, outputs, strict=False):
                hand_on(operand, result)
        elif equation.primitive in ELEMENTWISE or equation.primitive == "convert_element_type":
            # XLA has simplified it away, as it does `x + 0`.
            alike = {
                each.number: each for each in equation.inputs if each.shape == outputs[0].shape
            }
            if len({specs.get(number) for number in alike}) == 1:
                hand_on(alike.popitem()[1], outputs[0])


def _match(
    outputs: Sequence[Value], results: Sequence[_Result], specs: dict[int, PartitionSpec]
) -> None:
    """An equation's results are the last of their shapes that its instructions make."""
    later: Counter[tuple[int, ...]] = Counter()
    for value in reversed(outputs):
        if found := _of_shape(value, results):
            # Some may have been dropped as unused.
            specs[value.number] = found[max(len(found) - 1 - later[value.shape], 0)]
        later[value.shape] += 1


def _of_shape(value: Value, results: Sequence[_Result]) -> list[PartitionSpec]:
    # A random key has one more axis once it is lowered.
    rank = len(value.shape) if value.dtype.startswith("key") else None
    return [_fitted(spec, value) for shape, spec in results if shape[:rank] == value.shape]
