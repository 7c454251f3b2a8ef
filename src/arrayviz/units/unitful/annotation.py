"""A jaxpr with the unit of each value, and the conversions that it needs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from arrayviz.units.unitful.facts import Change, Fact, Site, change


class Amendment(NamedTuple):
    """What an equation needs beyond itself."""

    site: Site
    changes: Sequence[Change | None]
    # In the order of `compat.sub_jaxprs`. None is a body that stays as it is.
    bodies: Sequence["Annotated | None"]
    # The conversion of its one result, if that needs one.
    after: Change | None = None


@dataclass(slots=True)
class Annotated:
    jaxpr: Any
    inputs: Sequence[Fact]
    facts: dict[Any, Fact] = field(default_factory=dict)
    # By the position of the equation.
    amendments: dict[int, Amendment] = field(default_factory=dict)
    # The results as they are computed, and as they leave.
    computed: Sequence[Fact] = ()
    results: Sequence[Fact] = ()
    # Whether any equation changes, also in a nested body.
    converts: bool = False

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
        return self.converts or any(self.result_changes)
