"""The magnitudes in an array, and how an operation changes them.

A span is `(low, high, room)`: the binary logarithms of the least and largest magnitudes, and how
far from 0 those may go in the array's dtype. An array is measured once. The spans of its results
are worked out from that, so most operations read no values.

A growth is a function from the operands' spans to one that covers the result and the steps to it.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from arrayviz.backends import HOST, library_for
from arrayviz.backends.dtypes import DType, Extent, is_inexact, is_narrow, normal_range
from arrayviz.units.tags import Tagged

Span = tuple[float, float, float]
Growth = Callable[..., Span]

# The room in float32. Only float16 has less, whose small elements underflow in ordinary use.
_SINGLE_ROOM = 120
# A number further than this many bits from 1, about 1e4, counts as a constant.
CONSTANT_BITS = 14
# The span of values that are traced, or on a device that would have to be waited for.
UNREAD: Span = (-math.inf, math.inf, 0)
# The spans of float64 and of integers, which are never read. Integers may become float32.
UNLIMITED: Span = (0, 0, math.inf)
_INTEGERS: Span = (0, 0, _SINGLE_ROOM)
# `Tagged._span` of an array that the user has passed to `Quantity`, until it is measured. Like the
# None of any other unmeasured array, it is false.
GIVEN: Any = ()
# A difference can be this many bits smaller than its terms.
_DIGITS = 24


@lru_cache(64)
def room_of(dtype: DType) -> float:
    if not is_narrow(dtype):
        return math.inf
    return min(_SINGLE_ROOM, math.log2(normal_range(dtype).peak) - 2)


def span_of(extent: Extent, room: float) -> Span:
    if not extent.peak:
        return 0, 0, room
    high = math.log2(extent.peak)
    return high if room < _SINGLE_ROOM else math.log2(extent.least), high, room


def glance(operand: Tagged) -> Span:
    """The operand's span, or `UNREAD` if measuring it means waiting for a device."""
    leaf = operand._leaf
    if type(leaf) is float or type(leaf) is int:
        bits = math.log2(abs(leaf)) if 0 < abs(leaf) < math.inf else 0
        operand._span = span = bits, bits, math.inf
        return span
    library = library_for(type(leaf)) or HOST  # type: ignore[arg-type]
    if hasattr(leaf, "dtype") and room_of(leaf.dtype) == math.inf:
        return UNLIMITED if is_inexact(leaf.dtype) else _INTEGERS
    return measure(operand) if library.is_in_host_memory(leaf) else UNREAD


def measure(operand: Tagged) -> Span:
    """The span of an operand that is not traced. A quantity keeps it."""
    leaf = operand._leaf
    library = library_for(type(leaf)) or HOST  # type: ignore[arg-type]
    room = room_of(leaf.dtype) if hasattr(leaf, "dtype") else math.inf
    operand._span = span = span_of(library.extent(leaf), room)
    return span


def fits(span: Span, dtype: DType | None = None) -> bool:
    """Whether the magnitudes are within the room of this dtype, or else the span's own."""
    room = span[2] if dtype is None else room_of(dtype)
    return -room <= span[0] and span[1] <= room


def reach(span: Span) -> float:
    """How many bits from 1 the furthest magnitude is."""
    return max(-span[0], span[1])


def is_constant(number: complex) -> bool:
    size = abs(number)
    return 0 < size < math.inf and abs(math.log2(size)) > CONSTANT_BITS


def kept(span: Span) -> Span:
    return span


def union(first: Span, *others: Span) -> Span:
    """The growth of a choice among the operands."""
    low, high, room = first
    for other_low, other_high, other_room in others:
        low = other_low if other_low < low else low
        high = other_high if other_high > high else high
        room = other_room if other_room < room else room
    return low, high, room


def total(*spans: Span) -> Span:
    """The growth of a sum. Only among small values can cancelling terms leave the range."""
    span = union(*spans)
    return (span[0] - _DIGITS, span[1], span[2]) if span[0] < -CONSTANT_BITS else span


def product(a: Span, b: Span) -> Span:
    return a[0] + b[0], a[1] + b[1], a[2] if a[2] < b[2] else b[2]


def quotient(a: Span, b: Span) -> Span:
    return a[0] - b[1], a[1] - b[0], a[2] if a[2] < b[2] else b[2]


def power(exponent: float) -> Growth:
    first, last = (0, 1) if exponent > 0 else (1, 0)
    return lambda span: (span[first] * exponent, span[last] * exponent, span[2])


def exponential(rate: float, offset: float = 0) -> Growth:
    """The growth of `2 ** (rate * x + offset)`."""

    def growth(*spans: Span) -> Span:
        low, high, room = union(*spans)
        bits = abs(rate) * 2 ** min(high, _SINGLE_ROOM) + abs(offset)
        return min(low, -bits), bits, room

    return growth


def variable_power(base: Span, exponent: Span) -> Span:
    bits = reach(base) * 2 ** min(exponent[1], _SINGLE_ROOM)
    return union(base, exponent, (-bits, bits, math.inf))


def polynomial(groups: Sequence[tuple[Sequence[int], float]]) -> Growth:
    """The growth of a sum of products, given the positions and degree of each kind of factor."""

    def growth(*spans: Span) -> Span:
        bits, room = 0.0, math.inf
        for positions, degree in groups:
            low, high, own = spans[positions[0]]
            if len(positions) > 1 or low < -CONSTANT_BITS:
                low, high, own = total(*[spans[position] for position in positions])
            bits += degree * (high if high > -low else -low)
            room = own if own < room else room
        # A quarter of the room is left for the number of terms.
        return -bits, bits + room / 4, room

    return growth


def after_factors(growth: Growth, factors: Sequence[float]) -> Growth:
    """The growth for operands that are converted first, and must fit before and after that."""
    shifts = [math.log2(abs(factor)) for factor in factors]

    def converted(*spans: Span) -> Span:
        moved, furthest = [], 0.0
        for (low, high, room), shift in zip(spans, shifts, strict=False):
            moved.append((low + shift, high + shift, room))
            furthest = max(furthest, -low, high, -low - shift, high + shift)
        span = growth(*moved)
        return span if furthest <= span[2] else (-math.inf, math.inf, span[2])

    return converted
