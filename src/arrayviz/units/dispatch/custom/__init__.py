"""The table of NumPy functions that have code of their own, and what that code shares."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from arrayviz.backends import Function, library_of
from arrayviz.units import rules
from arrayviz.units.dispatch.by_signature import planner_for, refuse_out
from arrayviz.units.dispatch.calls import as_operand, execute
from arrayviz.units.dispatch.conversion import convert
from arrayviz.units.dispatch.signatures import Signature
from arrayviz.units.dispatch.slots import Call, Option
from arrayviz.units.operands import has_unit, leaves_in
from arrayviz.units.range import spans
from arrayviz.units.range.plans import Plan, Powers
from arrayviz.units.rules import ANY, Exponent
from arrayviz.units.tags import ONE, Tag, Tagged, relabelled

FUNCTIONS: dict[str, Function] = {}


def handles(names: str) -> Function:
    """Register a function for each of these names, which it gets as its first argument."""

    def register(function: Function) -> Function:
        FUNCTIONS.update({name: partial(function, name) for name in names.split()})
        return function

    return register


def by_signature(name: str, signature: Signature, *args: Any, **kwargs: Any) -> Any:
    """Runs the function as a signature says that depends on its options."""
    return execute(name, planner_for(name, signature), args, kwargs)


def _as_list(results: Any) -> Any:
    return list(map(_as_list, results)) if type(results) is tuple else results


def _plan_as_given(
    call: Call, results: Option, powers: Option, /, *args: Any, **kwargs: Any
) -> Plan:
    if kwargs.pop("out", None) is not None:
        raise refuse_out(call.name)
    groups = [((position,), float(power)) for position, power in enumerate(powers.value)]
    degrees: Powers = [(group, abs(power)) for group, power in groups]
    degrees = degrees or [(range(len(call.kinds)), 1)]
    growth, tags = spans.polynomial(degrees), _as_list(results.value)
    return call.plan(args, tags, growth, kwargs=kwargs, powers=groups, multiplies=bool(groups))


def as_given(
    name: str, results: Any, args: Sequence[Any], powers: Sequence[Exponent] = (), /, **kwargs: Any
) -> Any:
    """Runs the function on arguments that need no conversion.

    `results` is a tag, None or a tuple of them. `powers` are those of the operands in a product.
    """
    return execute(name, _plan_as_given, (Option(results), Option(tuple(powers)), *args), kwargs)


def product_tag(name: str, operands: Sequence[Tagged], powers: Sequence[Exponent]) -> Tag | None:
    return rules.powers(*powers)(name, *map(tag_or_none, operands)).result


def tag_or_none(operand: Tagged) -> Tag | None:
    return None if operand._tag is ANY else operand._tag


def bare_call(name: str, *args: Any, **kwargs: Any) -> Any:
    """For a function whose results do not depend on the values' magnitudes."""
    if kwargs.pop("out", None) is not None:
        raise refuse_out(name)
    return library_of(leaves_in([*args, *kwargs.values()])).call(name, args, kwargs)


def as_quantity(value: Any) -> Any:
    operand = as_operand(value)
    return operand if type(operand) is Tagged.public else relabelled(operand, ONE)


def in_unit(name: str, value: Any, tag: Tag) -> Any:
    """The value as a quantity in this unit. A bare 0, inf or NaN fits any."""
    operand = as_operand(value)
    if tag_or_none(operand) is None and library_of((operand._leaf,)).fits_any_unit(operand._leaf):
        return relabelled(operand, tag)
    return convert(as_quantity(operand), tag, name=name)


def number(name: str, value: Any) -> Any:
    """An argument that has no unit, or else a dimensionless one."""
    if not has_unit(value):
        return value
    rules.dimensionless(name, as_operand(value)._tag)
    return in_unit(name, value, ONE)
