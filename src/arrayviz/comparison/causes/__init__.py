"""The usual reasons why two arrays differ.

Each is a guess at how `actual` came from `expected`. A guess is tried on a sample, which rules out
nearly all at little cost, and is named only once it holds for every element.
"""

from dataclasses import replace
from itertools import chain

from arrayviz.comparison.causes.formulas import formulas, signs_cause
from arrayviz.comparison.causes.guesses import Case
from arrayviz.comparison.causes.orders import order_cause
from arrayviz.comparison.causes.rounding import rounding_cause
from arrayviz.comparison.causes.shapes import broadcast_cause, reshapes, transposes
from arrayviz.comparison.operands import spread_over
from arrayviz.comparison.records import Cause
from arrayviz.comparison.scan import Findings

__all__ = ["Case", "causes_of_errors", "causes_of_shapes"]


def causes_of_shapes(case: Case) -> tuple[Cause, ...]:
    """For arrays whose shapes differ."""
    if case.actual.size == case.expected.size:
        return case.first_that_holds(chain(reshapes(case), transposes(case)))
    if case.actual.size > case.expected.size:
        return broadcast_cause(case, "actual", "expected")
    swapped = replace(case.swapped(), positions=spread_over(case.expected.size))
    return broadcast_cause(swapped, "expected", "actual")


def causes_of_errors(case: Case, found: Findings, dtypes: tuple[str, str]) -> tuple[Cause, ...]:
    """For arrays of one shape that are not identical. `dtypes` are of `actual` and `expected`."""
    rounded = rounding_cause(case, found, dtypes)
    if rounded or not found.mismatched or case.actual.size < 2:
        return rounded
    return (
        case.first_that_holds(chain(transposes(case), formulas(case)))
        or signs_cause(case)
        or order_cause(case, found)
    )
