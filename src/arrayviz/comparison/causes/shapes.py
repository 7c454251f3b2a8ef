"""Guesses that move whole axes: a transpose, a reshape, a broadcast."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from arrayviz.arrays.records import Index, Values
from arrayviz.comparison.causes.guesses import Case, Guess
from arrayviz.comparison.records import Cause

_MOST_TRANSPOSES = 120


def transposes(case: Case) -> Iterator[Guess]:
    shape, own = case.actual.shape, case.expected.shape
    if sorted(shape) != sorted(own):
        return
    for axes in islice(_axis_orders(own, shape), _MOST_TRANSPOSES):
        if axes != tuple(range(len(axes))):
            text = "actual is the transpose of expected" + f", with axes {axes}" * (len(axes) > 2)
            yield case.guess("transpose", text, case.expected.transposed(axes))


def _axis_orders(own: Index, wanted: Index, taken: Index = ()) -> Iterator[Index]:
    """Each order of the axes that turns the shape `own` into `wanted`. Axes of one keep theirs."""
    if len(taken) == len(own):
        yield taken
        return
    length = wanted[len(taken)]
    free = [axis for axis in range(len(own)) if own[axis] == length and axis not in taken]
    for axis in free[:1] if length == 1 else free:
        yield from _axis_orders(own, wanted, (*taken, axis))


def reshapes(case: Case) -> Iterator[Guess]:
    shape, own = case.actual.shape, case.expected.shape

    def source_points(points: Sequence[Values]) -> Sequence[Values]:
        flat = np.asarray(np.ravel_multi_index(tuple(points), shape))
        # NumPy 2.4 unravels a long column wrongly, so it is given one axis.
        return [along.reshape(flat.shape) for along in np.unravel_index(flat.ravel(), own)]

    if case.actual.size == case.expected.size:
        text = f"actual is expected reshaped to {shape}"
        yield case.guess("reshape", text, case.expected.rearranged(shape, source_points))


def broadcast_cause(case: Case, larger: str, smaller: str) -> tuple[Cause, ...]:
    """Whether `case.expected` broadcasts to `case.actual`, which have the given names."""
    shape, own = case.actual.shape, case.expected.shape
    lengths = zip(reversed(own), reversed(shape), strict=False)
    if len(own) > len(shape) or any(length not in (1, wanted) for length, wanted in lengths):
        return ()

    def source_points(points: Sequence[Values]) -> Sequence[Values]:
        last = np.broadcast_arrays(*points)[len(shape) - len(own) :]
        return [along % length for along, length in zip(last, own, strict=True)]

    text = f"{larger} is {smaller} broadcast to {shape}"
    guess = case.guess("broadcast", text, case.expected.rearranged(shape, source_points))
    return case.first_that_holds([guess])
