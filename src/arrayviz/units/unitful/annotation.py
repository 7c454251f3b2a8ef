"""A jaxpr with the unit of each value, and the conversions that it needs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from arrayviz.jaxprs import compat
from arrayviz.units.unitful.facts import Change, Fact, Site, change

# A guess, for a loop whose length is not known.
_TURNS = 16


class Step(NamedTuple):
    """What an equation needs beyond itself."""

    site: Site
    changes: Sequence[Change | None]
    # In the order of `compat.sub_jaxprs`. None is a body that stays as it is.
    bodies: Sequence["Annotated | None"]

    @property
    def cost(self) -> float:
        """How many elements its bodies convert."""
        equation = self.site.equation
        turns = _TURNS if equation.primitive.name == "while" else equation.params.get("length", 1)
        return math.fsum(turns * body.cost for body in self.bodies if body)


@dataclass(slots=True)
class Annotated:
    jaxpr: Any
    inputs: Sequence[Fact]
    facts: dict[Any, Fact] = field(default_factory=dict)
    # By the position of the equation.
    steps: dict[int, Step] = field(default_factory=dict)
    # The results as they are computed, and as they leave.
    computed: Sequence[Fact] = ()
    results: Sequence[Fact] = ()
    # Whether any equation changes, also in a nested body.
    converts: bool = False
    # The conversions that bring the arguments to `inputs`.
    entry: Sequence[Change | None] = ()
    # How many elements are converted before the results leave, and which values by what factor.
    spent: float = 0
    done: set[tuple[Any, float]] = field(default_factory=set)
    # The quantities that it closes over.
    constants: list[Fact] = field(default_factory=list)
    # Whether it depends on the numbers in one unit: through `isclose`, or a user's rule.
    has_tolerance: bool = False
    has_own_rule: bool = False

    def add(self, position: int, step: Step) -> None:
        self.steps[position] = step
        self.spent += step.cost if step.bodies else 0
        for atom, each in zip(step.site.equation.invars, step.changes, strict=False):
            if each and (id(atom), each.factor) not in self.done:
                self.done.add((id(atom), each.factor))
                self.spent += atom.aval.size

    def nested(self) -> Iterator["Annotated"]:
        """This, and the bodies in it at any depth."""
        yield self
        for step in self.steps.values():
            for body in filter(None, step.bodies):
                yield from body.nested()

    def deliver(self, targets: Sequence[Fact | None]) -> "Annotated":
        """Has the first results converted to these, which must be compatible."""
        delivered = [new or old for new, old in zip(targets, self.results, strict=False)]
        self.results = [*delivered, *self.results[len(delivered) :]]
        return self

    @property
    def result_changes(self) -> list[Change | None]:
        return list(map(change, self.computed, self.results))

    @property
    def changed(self) -> bool:
        return self.converts or any(self.entry) or any(self.result_changes)

    @property
    def cost(self) -> float:
        pairs = zip(compat.opened(self.jaxpr).outvars, self.result_changes, strict=True)
        return self.spent + math.fsum(atom.aval.size for atom, each in pairs if each)
