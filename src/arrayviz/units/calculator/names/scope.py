"""What a name can mean: a variable, a constant or a unit."""

import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

import astropy.constants

from arrayviz.arrays.source import adapter_for
from arrayviz.units.calculator.names import catalogue, spellings
from arrayviz.units.calculator.names.catalogue import Constant
from arrayviz.units.calculator.records import Answer
from arrayviz.units.calculator.values import UNITS
from arrayviz.units.interop import foreign

LAST_RESULT = ("ans", "_")
_MOST_DIMENSIONS = 8


class Meanings(NamedTuple):
    variable: Any = None
    constant: Constant | None = None
    unit: Any = None

    @property
    def known(self) -> bool:
        return any(meaning is not None for meaning in self)

    @property
    def is_value(self) -> bool:
        return self.variable is not None or self.constant is not None


def is_usable(value: Any, depth: int = 0) -> bool:
    """Whether a variable holds something to calculate with. Others collide with nothing."""
    kind: Any = type(value)
    if kind in (list, tuple):
        # The ends tell nested numbers from, say, an optimiser's state. The depth stops a cycle.
        ends = value[:1] + value[-1:]
        return (
            bool(ends) and depth < _MOST_DIMENSIONS and all(is_usable(x, depth + 1) for x in ends)
        )
    return (
        issubclass(kind, (numbers.Number, Answer, *UNITS))
        or adapter_for(kind) is not None
        or foreign.is_foreign(value)
        or kind.__name__ == "Series"
    )


class Scope(NamedTuple):
    variables: Mapping[str, Any]
    last: Any = None

    def variable(self, name: str) -> Any:
        if name == "_" and self.last is not None:
            return self.last
        value = self.variables.get(name)
        if value is None or not is_usable(value):
            return self.last if name == "ans" else None
        return value.value if isinstance(value, Answer) else value

    def meanings(self, name: str) -> Meanings:
        variable, unit = self.variable(name), catalogue.unit_named(name)
        constant = None if catalogue.is_unit_too(name) else catalogue.constant_named(name)
        if constant and catalogue.is_rare(name):
            unit = None
        if name in spellings.EITHER:
            unit = catalogue.unit_named(spellings.EITHER[name][0])
        if isinstance(variable, UNITS) and (unit is None or variable == unit):
            return Meanings(None, constant, variable)
        if variable is not None and variable is vars(astropy.constants).get(name):
            variable = None
        return Meanings(variable, constant if variable is None else None, unit)
