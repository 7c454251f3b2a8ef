"""Tracing with units: none is dropped, and each value gets its own."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import astropy.units as u

from arrayviz.jaxprs import compat
from arrayviz.units.unitful import UnitError, unitful
from arrayviz.units.unitful.annotation import Annotated
from arrayviz.units.unitful.facts import BARE
from arrayviz.units.unitful.guard import NeedsUnitful, guarded
from arrayviz.units.unitful.reading import Reading, unit_name

T = TypeVar("T")
Function = Callable[..., Any]
# How Quantity and JAX say that a function was written for bare arrays.
_WANTS_BARE_ARRAYS = ("Quantity", "would drop the unit")


class Units(NamedTuple):
    """The units in one body of a program."""

    annotated: Annotated

    def of(self, variable: Any) -> str | None:
        return unit_name(self.annotated, variable)

    def inside(self, position: int, index: int) -> "Units | None":
        """Those in a body of the equation at this position."""
        amendment = self.annotated.amendments.get(position)
        body = amendment.bodies[index] if amendment and amendment.bodies else None
        return Units(body) if body else None


def traced_with_units(
    trace: Callable[[Function], T], call: Function
) -> tuple[T, dict[Any, Any] | None]:
    """`trace(call)`, and its variables' tags if it has units. Bare code goes through unitful."""
    try:
        traced, labels = _labelled(trace, call)
        return traced, labels or None
    except NeedsUnitful:
        return _labelled(trace, unitful(call))
    except (TypeError, ValueError) as error:
        if isinstance(error, UnitError) or not any(s in str(error) for s in _WANTS_BARE_ARRAYS):
            raise
        first = error
    try:
        return _labelled(trace, unitful(call))
    except u.UnitsError:
        raise
    except Exception:
        raise first from None


def _labelled(trace: Callable[[Function], T], call: Function) -> tuple[T, dict[Any, Any]]:
    labels: dict[Any, Any] = {}
    with guarded(labels):
        return trace(call), labels


def read_units(jaxpr: Any, labels: dict[Any, Any], inputs: Sequence[Any]) -> Units:
    """`inputs` are the inputs' tags. They survive where JAX has traced the program again."""
    variables = compat.opened(jaxpr).invars
    labels = {**labels, **{v: tag for v, tag in zip(variables, inputs, strict=True) if tag}}
    return Units(Reading(labels).body(jaxpr, [BARE] * len(variables)))
