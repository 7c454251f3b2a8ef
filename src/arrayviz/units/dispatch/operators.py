"""Each ufunc as a function of any mix of quantities, arrays and numbers."""

import math
from fractions import Fraction
from typing import Any

import astropy.units as u
import numpy as np

from arrayviz.backends import Function, library_of
from arrayviz.units import rules
from arrayviz.units.dispatch.calls import SeveralLibraries, as_operand, execute, plan_of
from arrayviz.units.dispatch.conversion import convert
from arrayviz.units.dispatch.slots import Option
from arrayviz.units.dispatch.ufuncs import UFUNCS, plan_magnitude_multiple, plan_power, plan_ufunc
from arrayviz.units.operands import UnsupportedOperand
from arrayviz.units.range.eager import on_host_in_float64
from arrayviz.units.range.running import run
from arrayviz.units.rules import ANY, Exponent
from arrayviz.units.tags import ONE, UNITS, Tagged, relabelled, tag_of


def _unary(name: str) -> Function:
    def operation(x: Any, **options: Any) -> Any:
        if options or type(x) is not Tagged.public:
            return execute(name, plan_ufunc, (as_operand(x),), options)
        return run(plan_of(name, plan_ufunc, (), type(x._leaf), x._tag), (x,))

    return operation


def _binary(name: str) -> Function:
    """As `execute`, without its walk through the arguments, which operators cannot afford."""
    is_product = name in ("multiply", "divide")

    def operation(x: Any, y: Any, **options: Any) -> Any:
        if type(x) is not Tagged.public:
            x = as_operand(x)
        if type(y) is not Tagged.public:
            if is_product and type(y) is not float and isinstance(y, (*UNITS, str)):
                return _with_unit(name, x, y)
            y = as_operand(y)
        if options:
            return execute(name, plan_ufunc, (x, y), options)
        try:
            plan = plan_of(name, plan_ufunc, (), type(x._leaf), x._tag, type(y._leaf), y._tag)
        except (u.UnitsError, u.UnitTypeError, SeveralLibraries):
            plan = None
        return run(plan, (x, y)) if plan else _unusual(name, x, y)

    return operation


def _with_unit(name: str, x: Tagged, unit: Any) -> Any:
    if type(x) is not Tagged.public:
        raise UnsupportedOperand(f"{name} of {type(x._leaf).__name__} and a unit")
    if name == "multiply" and x._tag is ONE:
        return relabelled(x, tag_of(unit))
    return relabelled(x, UFUNCS[name].rule(name, x._tag, tag_of(unit)).result)


def _unusual(name: str, x: Tagged, y: Tagged) -> Any:
    """A multiple of a magnitude, a bare array of zeros, or an error."""
    if name in ("multiply", "divide"):
        first, second = (y, x) if name == "multiply" and x._tag in (None, ANY) else (x, y)
        is_number = second._tag in (None, ANY) and isinstance(second._leaf, (int, float, np.number))
        if first._tag and first._tag.logarithmic and is_number:
            return execute(name, plan_magnitude_multiple, (first, Option(second._leaf)), {})
    return execute(name, plan_ufunc, (x, y), {})


def _power(name: str) -> Function:
    def operation(x: Any, y: Any, **options: Any) -> Any:
        x = x if type(x) is Tagged.public else as_operand(x)
        if type(y) in (int, float) and math.isfinite(y):
            if not options and x._tag is not ANY:
                option = Option, (type(y), Option(y))
                return run(
                    plan_of(name, plan_power, (), type(x._leaf), x._tag, *option, *option), (x,)
                )
            return execute(name, plan_power, (x, Option(y), Option(y)), options)
        y = as_operand(y)
        fixed = None if x._tag in (None, ANY, ONE) else _uniform(name, y)
        return execute(name, plan_power, (x, y, Option(fixed)), options)

    return operation


def _uniform(name: str, exponent: Tagged) -> Exponent | None:
    """The one real number in the exponent, if it has just one and can be read."""
    if exponent._tag not in (None, ANY):
        rules.dimensionless(f"The exponent of {name}", exponent._tag)
        exponent = convert(exponent, ONE)
    library = library_of((exponent._leaf,))
    if library.is_traced(exponent._leaf):
        return None
    values = library.to_host(exponent._leaf)
    if not values.size or values.dtype.kind == "c" or not (values == values.flat[0]).all():
        return None
    number = float(on_host_in_float64(exponent).flat[0])
    if not math.isfinite(number):
        return None
    # A third in float32 is still a third.
    fraction = Fraction(number).limit_denominator(100)
    return fraction if values.dtype.type(float(fraction)) == values.flat[0] else number


def _divmod(x: Any, y: Any, **options: Any) -> Any:
    return tuple(OPERATIONS[name](x, y, **options) for name in ("floor_divide", "remainder"))


OPERATIONS: dict[str, Function] = {
    **{name: (_binary if getattr(np, name).nin == 2 else _unary)(name) for name in UFUNCS},
    "power": _power("power"),
    "float_power": _power("float_power"),
    "divmod": _divmod,
}
