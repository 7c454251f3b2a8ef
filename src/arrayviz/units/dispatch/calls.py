"""From a call to its plan, which is made once for each combination of units, types and options."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import count
from typing import Any

import astropy.units as u
import numpy as np
from astropy.constants import Constant

from arrayviz.backends import HOST, library_for, library_of
from arrayviz.backends.dtypes import PYTHON_NUMBERS
from arrayviz.units.dispatch.by_signature import planner_for
from arrayviz.units.dispatch.slots import Call, Option, Slot
from arrayviz.units.operands import UnsupportedOperand, has_unit, leaves_in, split
from arrayviz.units.range.plans import Plan
from arrayviz.units.range.running import run
from arrayviz.units.rules import ANY
from arrayviz.units.tags import CACHE_SIZE, Tagged, tagged

# Takes a `Call`, and then the function's own arguments with slots in place of the operands.
Planner = Callable[..., Plan]
_OPTIONS = frozenset((int, bool, str, type(None), type(...), type, Option))
# A longer list of plain numbers is one array, and not an operand for each.
_LONGEST_LIST = 32
_LARGEST_INTEGER = 2**31
_new = object.__new__
_CONSTANTS: dict[int, tuple[Tagged, Any]] = {}


def as_operand(value: Any) -> Tagged:
    """Any quantity, array, number or list as one operand. A bare 0, inf or NaN is tagged `ANY`."""
    kind: Any = type(value)
    if kind is float or kind is int:
        operand = _new(Tagged)
        operand._leaf = value if kind is float or abs(value) < _LARGEST_INTEGER else float(value)
        operand._tag = None if 0 < abs(value) < math.inf else ANY
        operand._twin = operand._span = None
        return operand
    if isinstance(value, Tagged):
        return value
    if _is_device_array(kind):
        return tagged(value, None)  # type: ignore[no-any-return]
    if isinstance(value, Constant):
        return _of_constant(value)
    if isinstance(value, (list, tuple)) and has_unit(value):
        value = execute("stack", planner_for("stack"), (list(value),), {})
        return value if isinstance(value, Tagged) else tagged(value, None)  # type: ignore[no-any-return]
    return tagged(*split(value))  # type: ignore[no-any-return]


@lru_cache(256)
def _is_device_array(kind: Any) -> bool:
    return library_for(kind) not in (HOST, None)


def _of_constant(constant: Any) -> Tagged:
    """astropy's constants never change, and finding a unit's tag takes as long as a product."""
    if (key := id(constant)) not in _CONSTANTS:
        # With the constant itself, so that its id is not used again.
        _CONSTANTS[key] = tagged(*split(constant)), constant
    return _CONSTANTS[key][0]


def _describe(values: Sequence[Any], operands: list[Tagged]) -> tuple[Any, ...]:
    """All that a plan depends on, as a kind and a detail for each value. Collects the operands."""
    described: list[Any] = []
    quantity = Tagged.public
    for value in values:
        kind: Any = type(value)
        if kind is not quantity:
            if kind in _OPTIONS:
                # With the type, since 1 == True.
                described += (Option, (kind, value))
                continue
            if _is_device_array(kind):
                value = tagged(value, None)
            elif _is_walked(value):
                items = (value.start, value.stop, value.step) if kind is slice else value
                described += (kind if kind in (list, slice) else tuple, _describe(items, operands))
                continue
            elif not isinstance(value := _operand_or_option(value), Tagged):
                described += (Option, (kind, value))
                continue
        operands.append(value)
        described += (type(value._leaf), value._tag)
    return tuple(described)


def _is_walked(value: Any) -> bool:
    if type(value) is list and len(value) > _LONGEST_LIST:
        return not all(type(item) in PYTHON_NUMBERS for item in leaves_in(value))
    return isinstance(value, (list, tuple, slice))


def _operand_or_option(value: Any) -> Any:
    if isinstance(value, (np.integer, np.bool_)):
        return value.item()
    try:
        return value if isinstance(value, np.dtype) else as_operand(value)
    except UnsupportedOperand:
        return value


def _with_slots(
    described: tuple[Any, ...], positions: Iterator[int], kinds: list[type]
) -> list[Any]:
    values: list[Any] = []
    for kind, detail in zip(described[::2], described[1::2], strict=True):
        if kind is Option:
            values.append(detail[1])
        elif kind in (list, tuple, slice):
            items = _with_slots(detail, positions, kinds)
            values.append(slice(*items) if kind is slice else kind(items))
        else:
            kinds.append(kind)
            values.append(
                Slot(next(positions), kind, None if detail is ANY else detail, detail is ANY)
            )
    return values


class SeveralLibraries(Exception):
    """Only the operands themselves can say where each is, for the message."""


def _plan_of(name: str, planner: Planner, keys: tuple[str, ...], *described: Any) -> Plan:
    """The plan for a description, whose last values are the keyword arguments `keys`."""
    kinds: list[type] = []
    values = _with_slots(described, count(), kinds)
    libraries = {library for kind in kinds if (library := library_for(kind)) is not HOST}
    if len(libraries - {None}) > 1:
        raise SeveralLibraries
    library = next(filter(None, libraries), HOST)
    first_keyword = len(values) - len(keys)
    keywords = dict(zip(keys, values[first_keyword:], strict=True))
    return planner(Call(name, library, tuple(kinds)), *values[:first_keyword], **keywords)


plan_of: Callable[..., Plan] = lru_cache(CACHE_SIZE)(_plan_of)


def execute(name: str, planner: Planner, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Runs a call as its planner says."""
    if not kwargs and len(args) == 1 and type(only := args[0]) is Tagged.public:
        return run(plan_of(name, planner, (), type(only._leaf), only._tag), args)
    operands: list[Tagged] = []
    described = _describe((*args, *kwargs.values()) if kwargs else args, operands)
    try:
        plan = plan_of(name, planner, tuple(kwargs), *described)
    except SeveralLibraries:
        library_of(operand._leaf for operand in operands)
        raise
    except u.UnitConversionError:
        # A bare array that turns out to hold only zeros fits any unit.
        if not any(map(_is_zero_array, operands)):
            raise
        return execute(name, planner, *_with_wild_arrays((args, kwargs)))
    return run(plan, operands)


def _is_zero_array(operand: Tagged) -> bool:
    return operand._tag is None and library_of((operand._leaf,)).fits_any_unit(operand._leaf)


def _with_wild_arrays(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_wild_arrays(item) for key, item in value.items()}
    if type(value) in (list, tuple) and _is_walked(value):
        return type(value)(_with_wild_arrays(item) for item in value)
    operand = value if type(value) in _OPTIONS else _operand_or_option(value)
    if isinstance(operand, Tagged) and _is_zero_array(operand):
        operand = tagged(operand._leaf, None)
        operand._tag = ANY
        return operand
    return value
