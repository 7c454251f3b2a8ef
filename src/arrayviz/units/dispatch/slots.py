"""What a planner works with: the call, and a slot in place of each operand."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import astropy.units as u
import numpy as np

from arrayviz.backends import HOST, NUMPY_HINTS, Function, Library, library_for, library_of
from arrayviz.backends.dtypes import PYTHON_NUMBERS, Array
from arrayviz.units import rules
from arrayviz.units.operands import leaves_in, split
from arrayviz.units.range import spans
from arrayviz.units.range.plans import Plan, Results
from arrayviz.units.range.spans import Growth
from arrayviz.units.tags import ONE, Tag, tag_of

_DEX = tag_of(u.dex)


@dataclass(frozen=True)
class Slot:
    """An operand's place in a call, and what is done to it before the function gets it."""

    # Among the operands. None for an integer that is written in the call.
    position: int | None
    kind: type
    tag: Tag | None = None
    # Whether it is a bare 0, inf or NaN, which fits any unit.
    is_wild: bool = False
    factor: float = 1.0
    # A conversion that no factor can make. It comes after the factor.
    then: Function | None = None
    # How `then` can change the magnitudes, if it can take them out of range.
    growth: Growth | None = None
    constant: Any = None

    @property
    def is_on_host(self) -> bool:
        return library_for(self.kind) is HOST

    def times(self, factor: float) -> "Slot":
        if self.then and factor != 1:
            before = self.then
            return replace(self, then=lambda values: _times(before(values), factor))
        return replace(self, factor=self.factor * factor)


class Stacked(NamedTuple):
    """Nested lists of slots, which the function gets as one array."""

    items: Any


class Option(NamedTuple):
    """An argument that is part of a call's description, although it looks like an operand."""

    value: Any


def as_slot(value: Any) -> Slot:
    if type(value) is Slot:
        return value
    number = split(value)[0]
    return Slot(None, type(number), is_wild=number == 0, constant=number)


def rule_tags(slots: Sequence[Slot]) -> list[Tag | None]:
    """The tags as rules take them, with `ANY` for a bare 0, inf or NaN beside a unit."""
    has_unit = any(slot.tag and slot.tag.dimensions for slot in slots)
    return [rules.ANY if has_unit and slot.is_wild else slot.tag for slot in slots]


def as_number(name: str, slot: Slot) -> Slot:
    """An operand that must be dimensionless."""
    return slot.times(rules.dimensionless(name, slot.tag).factors[0])


def scaled_up(slots: Sequence[Slot]) -> tuple[list[Slot], float]:
    """The slots in the smallest unit among the arrays, and the factor back to the unit they had.

    Comparisons and whole multiples need that: 3 km is exactly 3000 m, but not the other way round.
    """
    arrays = [slot for slot in slots if not slot.is_on_host] or slots
    least = min((abs(slot.factor) for slot in arrays if not slot.is_wild), default=1.0)
    return [slot if slot.is_wild else slot.times(1 / least) for slot in slots], least


def on_one_zero_point(name: str, slots: Sequence[Slot]) -> list[Slot]:
    """The slots, with magnitudes converted to the first unit wherever a factor cannot do it."""
    tags = [slot.tag for slot in slots if slot.tag]
    if not any(tag.logarithmic for tag in tags):
        return list(slots)
    converted = [(converted_slot(slot, tags[0]) if slot.tag else slot, slot) for slot in slots]
    for new, old in converted:
        if new is None:
            raise rules.mismatch(name, old.tag, tags[0])
    return [new for new, _ in converted if new]


def physical(tag: Tag) -> Tag:
    """What a magnitude measures. Any other unit is returned as it is."""
    return tag_of(tag.unit.physical_unit) if tag.logarithmic else tag


def converted_slot(slot: Slot, target: Tag) -> Slot | None:
    """The slot in the target unit, if a factor or a logarithm takes it there."""
    source = slot.tag or ONE
    if (factor := rules.factor(source, target)) is not None:
        return replace(slot.times(factor), tag=target)
    ends = physical(source), physical(target)
    factor = rules.factor(*ends)
    if factor is None or any(each.dimensions == _DEX.dimensions for each in ends):
        return None
    # The size of a step is in dex.
    step, per_step = rules.step(source).size, 1 / rules.step(target).size
    slot = replace(slot, tag=target)
    if not source.logarithmic:
        return replace(slot.times(factor), then=lambda x: _times(_call("log10", x), per_step))
    if target.logarithmic:
        offset = math.log10(factor) * per_step
        return replace(slot.times(step * per_step), then=lambda x: x + offset)
    growth = spans.exponential(math.log2(10), math.log2(factor))
    linear = lambda dex: _times(_call("power", 10.0, dex), factor)  # noqa: E731
    return replace(slot.times(step), then=linear, growth=growth)


def _call(name: str, *values: Array) -> Array:
    result = library_of(values).function(name)(*values)
    return float(result) if all(type(each) is float for each in values) else result


def _times(values: Array, factor: float) -> Array:
    return values if factor == 1 else library_of((values,)).multiply(values, factor)


def slots_in(value: Any) -> Iterator[Slot]:
    if type(value) is Slot:
        yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from slots_in(item)


def _filled(value: Any, arrays: Sequence[Array]) -> Any:
    """An argument with its operands in place of the slots."""
    kind = type(value)
    if kind is Slot:
        if value.position is None:
            return _times(value.constant, value.factor)
        return value.then(arrays[value.position]) if value.then else arrays[value.position]
    if kind is Stacked:
        items = _filled(value.items, arrays)
        return library_of(leaves_in(items)).as_array(items)
    if kind is list or kind is tuple:
        return kind([_filled(item, arrays) for item in value])
    return value.value if kind is Option else value


class Call(NamedTuple):
    """The name of a function, and what its operands are. A planner gets this first."""

    name: str
    library: Library
    kinds: tuple[type, ...]

    def plan(
        self,
        args: Sequence[Any],
        results: Results,
        growth: Growth | None = None,
        *,
        kwargs: dict[str, Any] | None = None,
        function: Function | None = None,
        **details: Any,
    ) -> Plan:
        """The plan to call `function`, by default the library's of this name, with these slots."""
        kwargs = kwargs or {}
        slots = [each for each in slots_in([*args, *kwargs.values()]) if each.position is not None]
        factors = {slot.position: slot.factor for slot in slots}
        if own := next((slot.growth for slot in slots if slot.growth), None):
            growth, details = own, details | {"has_constant": True, "tells_span": False}
        kernel = self._kernel(function or self._function(kwargs), args, kwargs)
        if self.library is HOST and all(kind in PYTHON_NUMBERS for kind in self.kinds):
            kernel = partial(_weakly, kernel)
        return Plan(
            self.name,
            self.library,
            self.kinds,
            [factors.get(position, 1.0) for position in range(len(self.kinds))],
            kernel,
            results,
            growth,
            wild_numbers=sum(slot.is_wild and slot.kind in PYTHON_NUMBERS for slot in slots),
            **details,
        )

    def _function(self, kwargs: dict[str, Any]) -> Function:
        if kwargs.keys().isdisjoint({*NUMPY_HINTS, "end_values"}):
            return self.library.function(self.name)
        return lambda *args, **options: self.library.call(self.name, args, options)

    def _kernel(self, function: Function, args: Sequence[Any], kwargs: dict[str, Any]) -> Function:
        """`function`, taking the operands alone."""
        count = len(self.kinds)
        leading = [each.position for each in args[:count] if type(each) is Slot and not each.then]
        if leading != list(range(count)):
            return lambda *arrays: function(
                *[_filled(each, arrays) for each in args],
                **{key: _filled(each, arrays) for key, each in kwargs.items()},
            )
        rest = [_filled(each, ()) for each in args[count:]]
        options = {key: _filled(each, ()) for key, each in kwargs.items()}
        if rest or options:
            return lambda *arrays: function(*arrays, *rest, **options)
        return function


def _weakly(function: Function, *numbers: Any) -> Any:
    """NumPy's arithmetic (1 / 0 is inf), but a scalar result is a Python number again."""
    result = function(*numbers)
    return result.item() if isinstance(result, np.inexact) else result
