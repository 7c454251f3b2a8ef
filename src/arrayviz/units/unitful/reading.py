"""The unit of every value in a program whose conversions are in place already."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from arrayviz.backends.jax import Jax
from arrayviz.jaxprs import compat
from arrayviz.units.tags import Tag, tag_of
from arrayviz.units.unitful.annotation import Annotated
from arrayviz.units.unitful.errors import Mismatch, UnitError
from arrayviz.units.unitful.facts import Change, Fact, Site, change
from arrayviz.units.unitful.families import Outcome
from arrayviz.units.unitful.inference import Inference

_UNKNOWN = Fact(fault=UnitError(Mismatch("A value has no known unit.", None)))


class Reading(Inference):
    """Where the rules do not hold, as for work on `q.value`, the unit is left unknown.

    `labels` has the tags that quantities gave to variables while the program was traced.
    """

    def __init__(self, labels: Mapping[Any, Tag]) -> None:
        super().__init__()
        self._labels = labels
        self._tags = list(dict.fromkeys(labels.values()))

    def define(self, facts: dict[Any, Fact], variables: Any, results: Sequence[Fact]) -> None:
        for variable, fact in zip(variables, results, strict=True):
            tag = self._labels.get(variable)
            facts[variable] = Fact(tag) if tag else fact

    def equation(self, site: Site, operands: list[Fact]) -> Outcome:
        equation = site.equation
        if converted := self._converted(site, operands):
            return Outcome([Fact(converted)])
        try:
            outcome = super().equation(site, operands)
            lacks = outcome.after or any(map(_lacks_conversion, operands, outcome.needs))
            if outcome.bodies or not lacks:
                return outcome
        except UnitError:
            pass
        bodies = [
            self.body(body.jaxpr, [_UNKNOWN] * len(compat.opened(body.jaxpr).invars), site)
            for body in compat.sub_jaxprs(equation.params)
        ]
        return Outcome([_UNKNOWN] * len(equation.outvars), (), bodies)

    def _converted(self, site: Site, operands: Sequence[Fact]) -> Tag | None:
        """The result's tag, if this is a factor that a quantity applied."""
        name = site.equation.primitive.name
        if name not in ("mul", "div") or not operands[0].tag or not operands[1].known:
            return None
        frames = compat.frames(site.equation.source_info)
        if not any(code is Jax.multiply.__code__ for code, _ in frames):
            return None
        tag, factor = operands[0].tag, abs(operands[1].known) ** (1 if name == "mul" else -1)
        size = tag.size / factor
        for other in self._tags:
            if other.dimensions == tag.dimensions and math.isclose(other.size, size, rel_tol=1e-6):
                return other
        return None if tag.logarithmic else tag_of(tag.unit / factor)


def _lacks_conversion(fact: Fact, need: Fact | Change | None) -> bool:
    missing = type(need) is Fact and change(fact, need)
    return bool(missing and not math.isclose(missing.factor, 1, rel_tol=1e-6))


def unit_name(annotated: Annotated, variable: Any) -> str | None:
    fact = annotated.facts[variable]
    if fact.tag is None or fact.fault or fact.logs or fact.weight != 1:
        return None
    return str(fact.tag.unit)
