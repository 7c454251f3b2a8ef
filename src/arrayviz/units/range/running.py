"""Running a plan: on the leaves where that is safe, and otherwise in more range."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from arrayviz.units.range import eager
from arrayviz.units.range.limits import refuse_lost_epochs
from arrayviz.units.range.plans import Plan, map_results
from arrayviz.units.range.spans import GIVEN, Span, fits, glance
from arrayviz.units.tags import Tag, Tagged, tagged, wrap

_new = object.__new__


def run(plan: Plan, operands: Sequence[Tagged]) -> Any:
    """The plan's results. The usual eager call ends here, so this is written for speed."""
    if not plan.is_direct:
        return _run_with_care(plan, operands)
    leaves, spans, check = [], [], plan.check
    for operand in operands:
        if operand._twin is not None:
            return _run_with_care(plan, operands)
        leaves.append(operand._leaf)
        spans.append(operand._span or (check and glance(operand)))
    if not check:
        span = operands[0]._span
    else:
        # A loop mostly meets the same magnitudes again.
        checked, span = plan.last_checked
        if spans != checked:
            if not fits(span := check(*spans)):
                return _run_with_care(plan, operands)
            plan.last_checked = spans, span
    if not plan.tells_span:
        # A constant may have taken the result far from 1, so even on a device it is measured.
        span = GIVEN if plan.has_constant else None
    values, tag = plan.on_leaves(*leaves), plan.results
    if type(values) is not plan.array_type or type(tag) is list:
        return _finished(plan, operands, values, span)
    if tag is None:
        return values
    result = _new(Tagged.public)
    result._leaf, result._tag, result._twin, result._span = values, tag, None, span
    return result


def _finished(plan: Plan, operands: Sequence[Tagged], values: Any, span: Span | None) -> Any:
    first = values[0] if isinstance(values, (list, tuple)) and values else values
    if isinstance(first, plan.library.tracer_types):
        # Inside `jit`, even concrete operands give a tracer, which must know of their constants.
        return _traced().remembered(plan, operands, values)
    if first is values and type(plan.results) is Tag:
        return tagged(values, plan.results, None, span)
    return map_results(wrap, values, plan.results)


def _run_with_care(plan: Plan, operands: Sequence[Tagged]) -> Any:
    refuse_lost_epochs(plan, operands)
    if plan.is_traced:
        return _traced().run(plan, operands)

    def on_leaves(span: Span | None) -> Any:
        return _finished(plan, operands, plan.on_leaves(*[x._leaf for x in operands]), span)

    return eager.run(plan, operands, on_leaves)


def _traced() -> Any:
    # Loaded late, because work on the host imports no JAX.
    return import_module("arrayviz.units.range.traced")
