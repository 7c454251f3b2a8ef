"""Values with standard uncertainties, propagated to first order with their correlations.

Each uncertainty that is typed is an independent *source*. A result keeps how far it moves when each
source moves by one standard deviation. That is found by working the whole line out again with the
source shifted a little, so it holds for every function, equivalency and temperature scale alike.
"""

import math
import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from arrayviz.units.calculator.errors import MOST_ELEMENTS, MOST_SOURCES
from arrayviz.units.calculator.formatting.text import uncertain_text
from arrayviz.units.calculator.tree import Measured
from arrayviz.units.quantity import Quantity
from arrayviz.units.vocabulary import step_of

Source: TypeAlias = Hashable

_USUAL_SHIFT = 1e-3
# A change of fewer rounding errors than this does not give the slope well enough.
_CLEAR_CHANGE = 1e5


def new_origin() -> int:
    """A number that no other line has, in any process, since results can be pickled."""
    return int.from_bytes(os.urandom(16))


@dataclass(frozen=True, eq=False, repr=False)
class Uncertain:
    """A quantity and its standard uncertainty, as the calculator returns them.

    It is no `Quantity`, so that Python code cannot drop the uncertainty by accident. Take
    `nominal` and `error`, or pass it to the calculator again, which knows its correlations.

    >>> from arrayviz import calculate
    >>> length = calculate("(5.0 ± 0.1) m").to("cm")
    >>> length, round(float(length.error.value), 6)
    ((500 ± 10) cm, 10.0)
    """

    nominal: Quantity
    # For each source, the change in the numbers of `nominal` for one standard deviation of it.
    changes: Mapping[Source, Any]
    # Whether it was typed just so. Otherwise `changes` hold only for small shifts.
    is_typed: bool = False

    # NumPy would make an array of objects of it.
    __array_ufunc__ = None

    @property
    def unit(self) -> Any:
        return self.nominal.unit

    @property
    def shape(self) -> tuple[int, ...]:
        return self.nominal.shape

    @property
    def error(self) -> Quantity:
        """The standard uncertainty: a difference, so in Δ°C for °C and in mag for mag(AB)."""
        total = np.hypot.reduce([np.zeros(self.shape), *self.changes.values()])
        unit = getattr(self.unit, "function_unit", step_of(self.unit))
        return Quantity(total if self.shape else float(total), unit)

    def to(self, unit: Any, equivalencies: Any = ()) -> "Uncertain":
        """The same in another unit, as `Quantity.to` gives it."""

        def converted(sources: Sources) -> Quantity:
            return sources.variable(self).to(unit, equivalencies)

        sources = Sources()
        return replace(propagated(converted(sources), converted, sources), is_typed=self.is_typed)

    def __repr__(self) -> str:
        return uncertain_text(self)


class Sources:
    """Gives an evaluation its uncertain values, with one source shifted, and notes all it meets."""

    def __init__(self, shifted: Source = None, deviations: float = 0.0) -> None:
        self.shifted, self.deviations = shifted, deviations
        # For each source, the shift with which to find its slope.
        self.shifts: dict[Source, float] = {}
        # Those that come by way of an earlier result, which has kept only their slopes.
        self.linearised: set[Source] = set()

    def number(self, number: Measured) -> float:
        self._note(number.source, number, number.error)
        return float(number) + number.error * self.deviations * (number.source == self.shifted)

    def array(self, origin: Source, value: Quantity, errors: Any) -> Quantity:
        """`value ± errors`, in which each element is independent of the others."""
        if errors.size > MOST_SOURCES:
            raise ValueError(f"At most {MOST_SOURCES} elements can each have an uncertainty")
        numbers, change = numbers_of(value), np.zeros(errors.shape)
        for index in np.ndindex(errors.shape):
            self._note((origin, index), numbers[index], errors[index])
            change[index] = errors[index] * self.deviations * ((origin, index) == self.shifted)
        return _moved(value, change)

    def variable(self, value: Uncertain) -> Quantity:
        numbers = numbers_of(value.nominal)
        for source, change in value.changes.items():
            self._note(source, _largest(numbers), _largest(change))
        self.linearised.update(() if value.is_typed else value.changes)
        return _moved(value.nominal, self.deviations * value.changes.get(self.shifted, 0))

    def _note(self, source: Source, number: float, error: float) -> None:
        # Small, yet not lost in the rounding of a number such as a Julian date.
        shift = min(max(1e-9 * abs(number) / error, _USUAL_SHIFT), 1.0) if error else 1.0
        self.shifts[source] = max(self.shifts.get(source, 0), float(shift))


def numbers_of(quantity: Quantity) -> Any:
    """On the host, in double precision."""
    numbers = np.asarray(quantity.to_astropy().value)
    return numbers.astype(np.promote_types(numbers.dtype, float))


def _moved(quantity: Quantity, change: Any) -> Quantity:
    if not np.any(change):
        return quantity
    numbers = numbers_of(quantity) + change
    return Quantity(numbers if numbers.ndim else numbers.item(), quantity.unit)


def propagated(
    nominal: Quantity,
    evaluate: Callable[[Sources], Quantity],
    sources: Sources,
    largest_term: float = 0.0,
) -> Uncertain:
    """`evaluate` gave `nominal` and met `sources`.

    The `largest_term` of a sum tells how much of the result is rounding.
    """
    shifts = sources.shifts
    if len(shifts) > MOST_SOURCES or len(shifts) * nominal.size > MOST_ELEMENTS:
        raise ValueError(
            f"A result has at most {MOST_SOURCES} independent uncertainties, and"
            f" {MOST_ELEMENTS:,} over all its elements"
        )
    centre = numbers_of(nominal)
    if np.iscomplexobj(centre):
        raise ValueError("A complex number cannot have an uncertainty. Take abs, real or imag")
    precision = 2.0 ** {2: -10, 4: -23}.get(nominal.itemsize, -52)
    rounding = precision * np.maximum(np.abs(centre), largest_term)

    def parts(source: Source, shift: float) -> tuple[Any, Any]:
        """The odd and the even part of the change: the slope and the bend."""
        up, down = (
            numbers_of(evaluate(Sources(source, x)).to(nominal.unit)) for x in (shift, -shift)
        )
        both = (up - down) / 2, ((up - centre) + (down - centre)) / 2
        odd, even = (np.where(np.abs(part) <= 4 * rounding, 0, part) for part in both)
        return odd, even

    changes: dict[Source, Any] = {}
    for source, shift in shifts.items():
        odd, even = parts(source, shift)
        size = _largest(odd)
        found = {source: odd / shift}
        if size <= _CLEAR_CHANGE * _largest(rounding) or size <= 4 * _largest(even):
            # The slope is lost in rounding, or this is a peak or a jump, where it says nothing.
            # So a whole deviation is taken, and the bend counts as a source of its own.
            whole, bend = parts(source, 1.0)
            if source not in sources.linearised:
                found = {source: whole, (source, "bend"): math.sqrt(2) * bend}
            elif 0 < size / shift <= 1e-5 * (_largest(whole) + _largest(bend)):
                # The slopes cancel, to the precision that they have.
                found = {}
            elif np.all(np.abs(whole * shift - odd) <= 8 * rounding):
                found = {source: whole}
        for key, change in found.items():
            changes[key] = changes.get(key, 0) + change
    return Uncertain(nominal, {key: change for key, change in changes.items() if np.any(change)})


def _largest(numbers: Any) -> float:
    return float(np.max(np.abs(numbers), initial=0, where=np.isfinite(numbers)))
