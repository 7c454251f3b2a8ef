"""What a name can mean: a variable, a constant, a unit or a function of the user's."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from arrayviz.arrays.source import adapter_for
from arrayviz.units import foreign
from arrayviz.units.calculator import constants
from arrayviz.units.calculator.constants import Constant
from arrayviz.units.calculator.names import spellings
from arrayviz.units.calculator.names.members import as_variable, has_members
from arrayviz.units.calculator.records import Answer
from arrayviz.units.calculator.uncertainty import Uncertain
from arrayviz.units.calculator.values import UNITS
from arrayviz.units.vocabulary.names import built_in, is_rare, unit_named

LAST_RESULT = ("ans", "_")
_MOST_DIMENSIONS = 8


@dataclass(frozen=True, repr=False)
class Function:
    """One that was defined in the calculator. Its body is read anew in each line that calls it."""

    name: str
    parameters: tuple[str, ...]
    body: str
    # Tells the uncertainties that are typed in the body from all others.
    origin: int

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(self.parameters)}) = {self.body}"


@dataclass(frozen=True)
class Parameter:
    """In the body of a function, the variable that stands for an argument."""

    position: int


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
        issubclass(kind, (numbers.Number, Answer, Uncertain, Parameter, *UNITS))
        or (adapter_for(kind) is not None and not has_members(value))
        or foreign.is_foreign(value)
    )


def is_bare(value: Any) -> bool:
    """Whether a variable holds numbers with no unit."""
    if isinstance(value, (Parameter, *UNITS)) or foreign.is_foreign(value):
        return False
    unit = getattr(value, "unit", None)
    return unit is None or getattr(unit, "bases", None) == []


class Scope(NamedTuple):
    variables: Mapping[str, Any]
    last: Any = None
    # The functions whose bodies are being read, outermost first.
    calls: tuple[Function, ...] = ()

    def variable(self, name: str) -> Any:
        if self.calls and name in self.calls[-1].parameters:
            return Parameter(self.calls[-1].parameters.index(name))
        if name == "_" and self.last is not None:
            return self.last
        value = self.variables.get(name)
        if value is None or not is_usable(value):
            return self.last if name == "ans" else None
        return value.value if isinstance(value, Answer) else as_variable(value)

    def function(self, name: str) -> Function | None:
        value = self.variables.get(name)
        return value if isinstance(value, Function) and self.variable(name) is None else None

    def inside(self, function: Function) -> "Scope":
        return self._replace(calls=(*self.calls, function))

    def meanings(self, name: str) -> Meanings:
        variable = self.variable(name)
        if variable is not None and constants.is_astropys(name, variable):
            variable = None
        constant = constants.constant_named(name) if variable is None else None
        # A unit that the user has enabled, such as the c of CDS, does not hide a constant.
        unit = built_in(name) if constant else unit_named(name)
        if name in spellings.EITHER:
            unit = unit_named(spellings.EITHER[name][0])
        elif name == "k" or (constant and is_rare(name)):
            # The kayser is written in full.
            unit = None
        elif constant and unit is not None and is_same_as_unit(name):
            constant = None
        if isinstance(variable, UNITS) and (unit is None or variable == unit):
            return Meanings(None, constants.constant_named(name), variable)
        return Meanings(variable, constant, unit)


def is_same_as_unit(name: str) -> bool:
    """Whether a constant, such as `pc` or `M_sun`, is a unit of the same size."""
    return name in ("u", "au", "pc", "kpc", "atm") or constants.is_body(built_in(name))
