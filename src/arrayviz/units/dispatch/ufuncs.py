"""The planners of operators and ufuncs. Each ufunc has a unit rule, and a growth."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import astropy.units as u
import numpy as np

from arrayviz.backends import Function, library_of
from arrayviz.backends.dtypes import Array
from arrayviz.units import rules
from arrayviz.units.dispatch.slots import (
    Call,
    Option,
    Slot,
    as_number,
    on_one_zero_point,
    rule_tags,
    scaled_up,
)
from arrayviz.units.range import spans
from arrayviz.units.range.plans import Plan
from arrayviz.units.range.spans import Growth
from arrayviz.units.rules import Exponent, Rule
from arrayviz.units.tags import ONE, Tag

# These jump at whole multiples, so a conversion that rounds would change the answer.
_STEPPED = ("floor_divide", "remainder", "fmod")


class Ufunc(NamedTuple):
    # Takes the call, this record, the slots and the options.
    planner: Function
    rule: Rule
    growth: Growth | None = None
    # The result goes as the operands to these powers.
    exponents: tuple[Exponent, ...] = ()


def plan_ufunc(call: Call, /, *slots: Any, **options: Any) -> Plan:
    ufunc = UFUNCS[call.name]
    plan: Plan = ufunc.planner(call, ufunc, slots, options)
    return plan


def _in_one_unit(call: Call, ufunc: Ufunc, slots: list[Slot], options: Any) -> Plan:
    """For sums, comparisons and choices."""
    if ufunc.rule in (rules.like, rules.compare):
        slots = on_one_zero_point(call.name, slots)
    tags, is_sum = rule_tags(slots), ufunc.rule in (rules.add, rules.subtract)
    special = rules.temperature_sum(call.name, *tags) if is_sum else None
    (factors, result), offset = special or (ufunc.rule(call.name, *tags), 0.0)
    slots, back = list(map(Slot.times, slots, factors)), 1.0
    if offset:
        slots[1] = replace(slots[1], then=lambda x: x + offset)
    if result is None or call.name in _STEPPED:
        slots, back = scaled_up(slots)
    keeps_unit = ufunc.rule not in (rules.compare, rules.ratio, rules.direction)
    function = own = call.library.function(call.name)
    if keeps_unit and back != 1:

        def function(*arrays: Array, **options: Any) -> Array:
            values = own(*arrays, **options)
            return library_of((values,)).multiply(values, back)

    return call.plan(
        slots,
        result,
        ufunc.growth,
        kwargs=options,
        function=function,
        powers=[((0, 1), 1)] * (keeps_unit and not offset),
        tells_span=keeps_unit and not offset and call.name not in _STEPPED,
        is_compilable=True,
    )


def _converting(call: Call, ufunc: Ufunc, slots: list[Slot], options: Any) -> Plan:
    """For a function whose operands each take the factor that its rule gives."""
    factors, result = ufunc.rule(call.name, *(slot.tag for slot in slots))
    return call.plan(
        list(map(Slot.times, slots, factors)),
        result,
        ufunc.growth,
        kwargs=options,
        powers=[((0,), 1)] * (ufunc.rule in (rules.keep, rules.linear)),
        is_compilable=True,
    )


def _product(call: Call, ufunc: Ufunc, slots: list[Slot], options: Any) -> Plan:
    result = ufunc.rule(call.name, *(slot.tag for slot in slots)).result
    return call.plan(
        slots,
        result,
        ufunc.growth,
        kwargs=options,
        powers=[((position,), float(each)) for position, each in enumerate(ufunc.exponents)],
        tells_span=ufunc.growth is not _CONTRACTION,
        multiplies=sum(abs(float(each)) for each in ufunc.exponents) > 1,
        is_compilable=True,
    )


def plan_power(
    call: Call, base: Slot, exponent: Slot | Option, fixed: Option, **options: Any
) -> Plan:
    """`fixed` is the one number in the exponent, or None if that is traced or varies."""
    tag, power = base.tag or ONE, fixed.value
    if isinstance(exponent, Slot):
        exponent = as_number(f"The exponent of {call.name}", exponent)
    if power is not None:
        result = rules.powers(power)(call.name, tag).result
        growth, arguments = spans.power(float(power)), (base, exponent)
        return call.plan(
            arguments,
            result,
            lambda span, *_: growth(span),
            kwargs=options,
            powers=[((0,), float(power))],
            tells_span=True,
            multiplies=abs(power) > 1,
        )
    if tag.dimensions:
        raise ValueError(
            f"{call.name}: the unit of the result depends on the exponent, so for {tag.describe()}"
            " it must be one known number, not traced or varying."
        )
    return call.plan((base.times(tag.size), exponent), ONE, spans.variable_power, kwargs=options)


def plan_magnitude_multiple(call: Call, magnitude: Slot, number: Option) -> Plan:
    """Twice a magnitude is the magnitude of the square."""
    assert magnitude.tag
    power = number.value if call.name == "multiply" else 1 / number.value
    result = rules.measuring(magnitude.tag, magnitude.tag.unit.physical_unit**power)
    return call.plan((magnitude, number), result)


def _second_is_a_number(call: Call, ufunc: Ufunc, slots: list[Slot], options: Any) -> Plan:
    first, second = slots
    if second.tag and call.name == "ldexp":
        raise TypeError("ldexp takes integers as its second argument, not a quantity.")
    second = as_number(f"The second argument of {call.name}", second)
    result = first.tag if call.name == "ldexp" else ONE
    return call.plan((first, second), result, kwargs=options)


def _frexp_rule(name: str, tag: Tag) -> rules.Ruling:
    if rules.dimensionless(name, tag).factors != (1,):
        raise u.UnitTypeError(f"frexp needs an unscaled dimensionless value, not '{tag.unit}'.")
    return rules.Ruling((1.0,), None)


def _power(exponent: Exponent) -> Ufunc:
    return Ufunc(_product, rules.powers(exponent), spans.power(float(exponent)), (exponent,))


_CONTRACTION = spans.polynomial([((0,), 1), ((1,), 1)])
_EXPONENTIAL = spans.exponential(math.log2(math.e))
_FAMILIES = {
    "add": Ufunc(_in_one_unit, rules.add, spans.total),
    "subtract": Ufunc(_in_one_unit, rules.subtract, spans.total),
    "maximum minimum fmax fmin": Ufunc(_in_one_unit, rules.like),
    "hypot remainder fmod nextafter": Ufunc(_in_one_unit, rules.linear, spans.union),
    "equal not_equal less less_equal greater greater_equal": Ufunc(_in_one_unit, rules.compare),
    "floor_divide": Ufunc(_in_one_unit, rules.ratio, spans.quotient),
    "arctan2": Ufunc(_in_one_unit, rules.direction),
    "multiply": Ufunc(_product, rules.product, spans.product, (1, 1)),
    "divide": Ufunc(_product, rules.quotient, spans.quotient, (1, -1)),
    "matmul vecdot matvec vecmat": Ufunc(_product, rules.product, _CONTRACTION, (1, 1)),
    "square": _power(2),
    "sqrt": _power(0.5),
    "cbrt": _power(Fraction(1, 3)),
    "reciprocal": _power(-1),
    "negative absolute fabs conjugate spacing": Ufunc(_converting, rules.linear),
    "positive copysign rint floor ceil trunc": Ufunc(_converting, rules.keep),
    "isfinite isinf isnan sign signbit": Ufunc(_converting, rules.drop),
    "exp exp2 expm1": Ufunc(_converting, rules.dimensionless, _EXPONENTIAL),
    "log log2 log10 log1p logaddexp logaddexp2 modf": Ufunc(_converting, rules.dimensionless),
    "sin cos tan tanh": Ufunc(_converting, rules.angle),
    "sinh cosh": Ufunc(_converting, rules.angle, _EXPONENTIAL),
    "arcsin arccos arctan arcsinh arccosh arctanh": Ufunc(_converting, rules.inverse_angle),
    "radians deg2rad": Ufunc(_converting, rules.to_radians),
    "degrees rad2deg": Ufunc(_converting, rules.to_degrees),
    "heaviside ldexp": Ufunc(_second_is_a_number, rules.keep),
    "frexp": Ufunc(_converting, _frexp_rule),
}
# NumPy has matvec and vecmat only since 2.2.
UFUNCS = {
    name: ufunc for names, ufunc in _FAMILIES.items() for name in names.split() if hasattr(np, name)
}
