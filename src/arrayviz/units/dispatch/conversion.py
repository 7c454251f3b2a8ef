"""Conversion between units (by a factor, through logarithms, by an equivalency) and dtypes."""

import math
from typing import Any

import astropy.units as u

from arrayviz.backends import HOST, library_of
from arrayviz.backends.dtypes import Array, DType, is_inexact, normal_range, numpy_dtype
from arrayviz.units import rules
from arrayviz.units.dispatch.by_signature import planner_for
from arrayviz.units.dispatch.calls import as_operand, execute, plan_of
from arrayviz.units.dispatch.slots import Call, Option, Slot, converted_slot, physical
from arrayviz.units.range import spans
from arrayviz.units.range.limits import as_converted, value_of
from arrayviz.units.range.plans import Plan
from arrayviz.units.range.running import run
from arrayviz.units.tags import ONE, Tag, Tagged, relabelled, tag_of, wrap


def _unchanged(values: Array) -> Array:
    return values


def _plan(call: Call, slot: Slot, target: Tag) -> Plan:
    is_factor = slot.then is None
    return call.plan(
        (slot,),
        target,
        spans.kept,
        function=_unchanged,
        powers=[((0,), 1)] * is_factor,
        tells_span=is_factor,
        # XLA would multiply by the reciprocal, and 3000 m must give exactly 3 km.
        is_compilable=abs(slot.factor) >= 1,
    )


def _plan_conversion(call: Call, slot: Slot, target: Tag) -> Plan | None:
    converted = converted_slot(slot, target)
    return _plan(call, converted, target) if converted else None


def _plan_factor(call: Call, slot: Slot, factor: Option, target: Option) -> Plan:
    return _plan(call, slot.times(factor.value), target.value)


def _rescaled(value: Tagged, factor: float, target: Tag) -> Any:
    """The numbers times a factor, under another tag."""
    if factor == 1:
        return relabelled(value, target)
    return execute("to", _plan_factor, (value, Option(factor), Option(target)), {})


def convert(quantity: Tagged, target: Tag, equivalencies: Any = (), name: str = "to") -> Any:
    """The quantity in the target unit. Without a factor or an equivalency for it, it raises."""
    source = quantity._tag or ONE
    if (source.is_step and target.is_point) or (source.is_point and target.is_step):
        # A difference takes no offset, whatever the equivalencies say.
        quantity, target = relabelled(quantity, rules.step(source)), rules.step(target)
    converted = _directly(quantity, target)
    if converted is None and equivalencies:
        converted = _by_equivalencies(quantity, target, equivalencies)
    if converted is None:
        raise rules.mismatch(name, quantity._tag, target)
    return converted


def _directly(quantity: Tagged, target: Tag) -> Any:
    leaf, tag = quantity._leaf, quantity._tag
    if rules.factor(tag or ONE, target) == 1:
        return as_converted(relabelled(quantity, target))
    plan = plan_of("to", _plan_conversion, (), type(leaf), tag, Option, (Tag, target))
    return plan and run(plan, (quantity,))


def convert_on_request(quantity: Tagged, target: Tag, equivalencies: Any) -> Any:
    """`convert` for `Quantity.to`, which also honours the globally enabled equivalencies."""
    if equivalencies is None or quantity._tag.dimensions == target.dimensions:
        return convert(quantity, target)
    enabled = u.get_current_unit_registry().equivalencies
    if not library_of((quantity._leaf,)).is_traced(quantity._leaf):
        return convert(quantity, target, [*equivalencies, *enabled])
    try:
        return convert(quantity, target, equivalencies)
    except u.UnitConversionError as error:
        if not enabled:
            raise
        raise u.UnitConversionError(
            f"{error} Globally enabled equivalencies do not apply to traced values, since the"
            " compiled code would outlive them. Pass equivalencies= to .to()."
        ) from None


def _by_equivalencies(quantity: Tagged, target: Tag, equivalencies: Any) -> Any:
    dtype = getattr(quantity._leaf, "dtype", None)
    if dtype is not None and dtype.itemsize <= 2:
        # The steps of a formula need more digits than 16 bits have.
        result = _by_equivalencies(cast(quantity, "float32"), target, equivalencies)
        return None if result is None else cast(result, dtype)
    # An equivalency relates what magnitudes measure.
    linear, goal = _directly(quantity, physical(quantity._tag)), physical(target)
    for entry in equivalencies if linear is not None else ():
        if (result := _by_equivalency(linear, goal, entry)) is not None:
            return _directly(result, target)
    return None


def _by_equivalency(quantity: Tagged, target: Tag, entry: Any) -> Any:
    if not isinstance(entry, (tuple, list)) or not 2 <= len(entry) <= 4:
        raise ValueError(f"Invalid equivalency entry {entry!r}: pass a list such as u.spectral().")
    tag = quantity._tag
    first, second, *functions = entry
    if second is None:
        # The unit counts as a number, in any power: dimensionless_angles.
        try:
            factor = (tag.unit / target.unit).decompose().decompose([first]).scale
        except u.UnitsError:
            return None
        return _rescaled(quantity, factor, target)
    forward, backward = (functions[0], functions[-1]) if functions else (None, None)
    for start, end, function in ((first, second, forward), (second, first, backward)):
        before, after = rules.factor(tag, tag_of(start)), rules.factor(tag_of(end), target)
        if before is not None and after is not None:
            # astropy's formula runs on a dimensionless Quantity, which keeps its constants in
            # range and the work on the device.
            result = _formula(function, _rescaled(quantity, before, ONE))
            return _rescaled(as_operand(result), after, target)
    return None


def _formula(function: Any, number: Any) -> Any:
    if function is None:
        return number
    if getattr(function, "__name__", "") == "parallax_converter":
        # astropy's own assigns into a NumPy array.
        return execute("where", planner_for("where"), (number < 0, math.nan, 1 / number), {})
    return function(number)


def _plan_cast(call: Call, slot: Slot, dtype: Option, **options: Any) -> Plan:
    def function(values: Array) -> Array:
        return call.library.cast(values, dtype.value, **options)

    return call.plan(
        (slot,),
        slot.tag,
        spans.kept,
        function=function,
        powers=[((0,), 1)],
        dtype=numpy_dtype(dtype.value),
    )


def cast(quantity: Tagged, dtype: DType, **options: Any) -> Any:
    """The same quantity in another dtype. A float keeps, in its twin, the range that it lacks."""
    leaf, target = quantity._leaf, numpy_dtype(dtype)
    if not hasattr(leaf, "dtype"):
        quantity = wrap(leaf := HOST.to_host(leaf), quantity._tag)
    library = library_of((leaf,))
    if not is_inexact(target):
        return wrap(library.cast(value_of(quantity), dtype, **options), quantity._tag)
    if quantity._twin is None and _surely_holds(target, quantity):
        return wrap(library.cast(leaf, dtype, **options), quantity._tag)
    return execute("astype", _plan_cast, (quantity, Option(dtype)), options)


def _surely_holds(dtype: DType, quantity: Tagged) -> bool:
    if quantity._span and spans.fits(quantity._span, dtype):
        return True
    own = quantity._leaf.dtype
    return not is_inexact(own) or normal_range(dtype).peak >= normal_range(own).peak
