"""The user's own run, of which only the steps that gave a NaN or an infinity are kept."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, NamedTuple

import jax
import numpy as np

from arrayviz.arrays.containers import children, is_container
from arrayviz.jaxprs import compat
from arrayviz.trace.nans.events import Event, Place
from arrayviz.trace.nans.labels import CONSTANT, has_non_finite
from arrayviz.trace.nans.replay import Replay
from arrayviz.units.tags import Tagged

Named = list[tuple[str, Any]]
_NUMBERS = (jax.Array, np.ndarray, np.generic, int, float, complex)


class Step(NamedTuple):
    place: Place
    operands: Sequence[Any]
    results: Sequence[Any]
    mesh: Any


@dataclass
class Tape:
    """`arguments` and `results` have the leaves that are not finite, with their paths."""

    arguments: Named
    steps: list[Step] = field(default_factory=list)
    results: Named = field(default_factory=list)

    def replay(self, run: Replay) -> list[Any]:
        """The labels of the results."""
        known = {
            id(leaf): (leaf, run.event(Event("argument", Place(), (), leaf, argument=name)))
            for name, leaf in self.arguments
        }

        def label_of(value: Any, may_be_copy: bool) -> Any:
            if id(value) in known:
                return known[id(value)][1]
            if not has_non_finite(value):
                return None
            # `float(x)` and `np.asarray(x)` make a new object of the same numbers.
            for other, label in reversed(known.values()) if may_be_copy else ():
                if label is not None and _same_numbers(value, other):
                    return label
            return CONSTANT

        for place, operands, results, mesh in self.steps:
            labels = [label_of(each, np.size(each) > 1) for each in operands]
            with nullcontext() if mesh.empty else jax.set_mesh(mesh):
                _, labels = run.equation(place, operands, labels, results)
            known.update(zip(map(id, results), zip(results, labels, strict=True), strict=True))
        values = [leaf for _, leaf in self.results]
        return run.read_constants(values, [label_of(each, True) for each in values], Place())


def record(call: Callable[[dict[str, Any]], Any], arguments: dict[str, Any]) -> Tape:
    """Runs `call(arguments)` as it is, but for donation: the arguments stay usable."""
    leaves = [leaf for name, tree in arguments.items() for leaf in numbers_in(tree, name)]
    if any(isinstance(leaf, jax.core.Tracer) for _, leaf in leaves):
        raise TypeError("first_nan needs values: call it outside jit, grad and vmap.")
    tape = Tape([pair for pair in leaves if has_non_finite(pair[1])])

    def run(primitive: Any, operands: Any, params: Mapping[str, Any], source_info: Any) -> Any:
        if "donated_invars" in params:
            params = {**params, "donated_invars": (False,) * len(operands)}
        outcome = primitive.bind(*operands, **params)
        results = outcome if primitive.multiple_results else [outcome]
        if any(map(has_non_finite, results)):
            place = Place().at(primitive, params, source_info)
            # NumPy arrays may be changed in place later on.
            operands = [each.copy() if type(each) is np.ndarray else each for each in operands]
            tape.steps.append(Step(place, operands, results, jax.sharding.get_mesh()))
        return outcome

    with compat.intercepting(run):
        result = call(_with_own_modules(arguments))
    leaves = list(numbers_in(result, "result"))
    if not leaves:
        raise NoNumbers(type(result).__name__)
    tape.results = [pair for pair in leaves if has_non_finite(pair[1])]
    return tape


def _with_own_modules(arguments: dict[str, Any]) -> dict[str, Any]:
    """Flax lets a module be changed only under the trace that made it, so the run gets clones."""
    if (nnx := sys.modules.get("flax.nnx")) is None:
        return arguments
    modules = {name: value for name, value in arguments.items() if isinstance(value, nnx.Pytree)}
    return {**arguments, **nnx.clone(modules)} if modules else arguments


class NoNumbers(Exception):
    """The result, whose type this names, has nothing in it to check."""


def numbers_in(tree: Any, path: str, within: tuple[int, ...] = ()) -> Iterator[tuple[str, Any]]:
    """The arrays and numbers in a container, each with its path."""
    if isinstance(tree, Tagged):
        tree = tree._leaf
    if isinstance(tree, SimpleNamespace):
        tree = vars(tree)
    if isinstance(tree, jax.Ref):
        return
    if isinstance(tree, _NUMBERS):
        if not (isinstance(tree, jax.Array) and _is_deleted(tree)):
            yield path, tree
    elif is_container(type(tree)) and id(tree) not in within:
        for step, child in children(tree):
            yield from numbers_in(child, path + step, (*within, id(tree)))


def _is_deleted(array: Any) -> bool:
    return not isinstance(array, jax.core.Tracer) and bool(array.is_deleted())


def _same_numbers(a: Any, b: Any) -> bool:
    if np.shape(a) != np.shape(b):
        return False
    a, b = np.asarray(a), np.asarray(b)
    return bool(((a == b) | (np.isnan(a) & np.isnan(b))).all())
