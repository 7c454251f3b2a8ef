"""The partition spec of each value, from Shardy, the part of XLA that chooses them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from jax.extend.mlir import passmanager
from jax.sharding import PartitionSpec

from arrayviz.jaxprs.primitives import IDENTITIES
from arrayviz.trace.program import tags
from arrayviz.trace.program.control import runs_of
from arrayviz.trace.program.equations import Body, Equation, Value

# As in `<@mesh, [{"data"}, {}]>`.
_SHARDING = re.compile(r"<(?:@\w+|mesh<.*?>), \[(.*?)\]")
_REPLICATED = PartitionSpec()
_Result = tuple[tuple[int, ...], PartitionSpec]


def propagated(
    lowered: Any, body: Body, equations: Sequence[Equation], inputs: Sequence[Any]
) -> dict[int, PartitionSpec]:
    """By the numbers of values, for the tagged program whose arguments have these shardings.

    What the compiler drops has no spec, and nor have the blocks inside a `shard_map`.
    """
    module = lowered.compiler_ir()
    results: dict[Equation, list[_Result]] = defaultdict(list)
    with module.context:
        copy = module.operation.clone().operation
        if not any(each.name == "sdy.mesh" for each in tags.children(copy)):
            return {}
        passmanager.PassManager.parse("builtin.module(sdy-propagation-pipeline)").run(copy)
        for operation in _operations(copy):
            if (position := tags.position_in(str(operation.location))) is not None:
                results[equations[position]] += _results(operation)
    specs = {
        value.number: _fitted(getattr(sharding, "spec", ()), value)
        for value, sharding in zip(body.inputs, inputs, strict=True)
    }
    _assign(body, results, specs)
    specs.pop(0, None)
    return specs


def _operations(parent: Any) -> Iterator[Any]:
    for operation in tags.children(parent):
        yield from _operations(operation)
        yield operation


def _results(operation: Any) -> list[_Result]:
    shapes = [tuple(getattr(each.type, "shape", ())) for each in operation.results]
    names = [name for name in ("sdy.sharding", "sharding") if name in operation.attributes]
    found = _SHARDING.findall(str(operation.attributes[names[0]])) if names else []
    specs = [_spec(each) for each in found] or [_REPLICATED] * len(shapes)
    return list(zip(shapes, specs, strict=False))


def _spec(dimensions: str) -> PartitionSpec:
    """A part of an axis, which only the compiler uses, is named as Shardy does: `model:(1)2`."""
    axes = [
        tuple(name + part for name, part in re.findall(r'"([^"]*)"(:\(\d+\)\d+)?', each))
        for each in re.findall(r"\{(.*?)\}", dimensions)
    ]
    return PartitionSpec(*(each[0] if len(each) == 1 else each or None for each in axes))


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
        elif runs := runs_of(equation):
            for run in runs:
                for outer, inner in zip(run.operands, run.body.inputs, strict=True):
                    hand_on(outer, inner)
                _assign(run.body, results, specs)
            for inner, outer in zip(runs[-1].body.outputs, outputs, strict=True):
                hand_on(inner, outer)
        elif equation in results:
            _match(outputs, results[equation], specs)
        elif equation.primitive in IDENTITIES or equation.primitive == "convert_element_type":
            for operand, result in zip(equation.inputs, outputs, strict=False):
                hand_on(operand, result)


def _match(
    outputs: Sequence[Value], results: list[_Result], specs: dict[int, PartitionSpec]
) -> None:
    """An equation's results are the last of their shapes that its operations make."""
    for value in reversed(outputs):
        rank = len(value.shape)
        for index in reversed(range(len(results))):
            shape, spec = results[index]
            # A random key has one more axis once it is lowered.
            if (shape[:rank] if value.dtype.startswith("key") else shape) == value.shape:
                specs[value.number] = _fitted(spec, value)
                del results[index]
                break
