"""The equations of the user's own run that gave a NaN or an infinity."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np

from arrayviz.jaxprs import compat
from arrayviz.trace.nans.events import Event, Place
from arrayviz.trace.nans.labels import CONSTANT, has_non_finite
from arrayviz.trace.nans.reach import Named
from arrayviz.trace.nans.replay import Replay
from arrayviz.trace.nans.values import same_numbers
from arrayviz.trace.nnx import unseen_by_flax


class Step(NamedTuple):
    place: Place
    operands: Sequence[Any]
    results: Sequence[Any]
    mesh: Any


@dataclass
class Tape:
    """`arguments` has the leaves that are not finite, with their paths."""

    arguments: Named
    steps: list[Step] = field(default_factory=list)

    @contextmanager
    def recording(self, on_reference: Callable[[Place, Any], None]) -> Iterator[None]:
        """JAX runs as it is, but for donation: the arguments stay usable.

        `on_reference` gets each mutable array after an equation that may have written to it.
        """

        def run(primitive: Any, operands: Any, params: Mapping[str, Any], source_info: Any) -> Any:
            if "donated_invars" in params:
                params = {**params, "donated_invars": (False,) * len(operands)}
            outcome = primitive.bind(*operands, **params)
            results = outcome if primitive.multiple_results else [outcome]
            closed_over = getattr(params.get("jaxpr"), "consts", ())
            for reference in (
                each for each in (*operands, *closed_over) if isinstance(each, jax.Ref)
            ):
                on_reference(Place().at(primitive, params, source_info), reference)
            if any(map(has_non_finite, results)):
                place = Place().at(primitive, params, source_info)
                # NumPy arrays may be changed in place later on.
                operands = [each.copy() if type(each) is np.ndarray else each for each in operands]
                self.steps.append(Step(place, operands, results, jax.sharding.get_mesh()))
            return outcome

        with unseen_by_flax(compat.intercepting(run)):
            yield

    def has_made(self, value: Any) -> bool:
        """Whether it is the result of an equation, or a copy of one."""
        made = (each for step in self.steps for each in step.results if has_non_finite(each))
        return any(each is value or same_numbers(each, value) for each in made)

    def replay(self, run: Replay, values: Sequence[Any]) -> list[Any]:
        """The labels of `values`."""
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
                if label is not None and same_numbers(value, other):
                    return label
            return CONSTANT

        for place, operands, results, mesh in self.steps:
            labels = [label_of(each, np.size(each) > 1) for each in operands]
            with nullcontext() if mesh.empty else jax.set_mesh(mesh):
                _, labels = run.equation(place, operands, labels, results)
            known.update(zip(map(id, results), zip(results, labels, strict=True), strict=True))
        return run.read_constants(values, [label_of(each, True) for each in values], Place())
