"""Values that can be read: an operation that might leave the range runs in float64."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from arrayviz.backends import Library, library_of, on_host
from arrayviz.backends.dtypes import (
    Array,
    DType,
    double_of,
    is_inexact,
    is_narrow,
    normal_range,
    numpy_dtype,
)
from arrayviz.units.range import spans
from arrayviz.units.range.plans import Plan, map_results
from arrayviz.units.range.spans import GIVEN, UNREAD, Span
from arrayviz.units.tags import Tag, Tagged, tagged

# Beside values this many bits from 1, about 1e12, those on an accelerator are worth the wait.
_FAR_BITS = 40


class Exact(NamedTuple):
    """The twin of a value that its dtype cannot hold in full."""

    # The value is `leaf * scale`. The scale is 1 if the largest magnitude fits the dtype.
    scale: float
    # The value in float64, if the leaf has lost the smallest elements.
    values: Array | None = None


def scale_of(operand: Tagged) -> float:
    return operand._twin.scale if type(operand._twin) is Exact else 1.0


def run(plan: Plan, operands: Sequence[Tagged], on_leaves: Callable[[Span | None], Any]) -> Any:
    """Runs the plan in float64 if it must. If not, `on_leaves` gets the result's span, if known."""
    if any(operand._twin for operand in operands):
        return in_float64(plan, operands)
    leaves = [operand._leaf for operand in operands]
    room = spans.room_of(plan.dtype or plan.library.dtype(*leaves))
    if plan.check is None or room == math.inf:
        return on_leaves(None)
    known = [_span_without_waiting(operand) for operand in operands]
    if UNREAD in known and _only_rescales(plan, operands, known):
        # It is still the user's own data, to be measured when it meets another array.
        is_given = any(operand._span is GIVEN for operand in operands)
        return on_leaves(GIVEN if is_given else None)
    if UNREAD in known and _is_worth_waiting(plan, operands, known):
        if any(library_of((leaf,)).is_traced(leaf) for leaf in leaves):
            return in_float64(plan, operands)
        known = [operand._span or spans.measure(operand) for operand in operands]
    # What stays unread is taken to be near 1, as it is by the bare code.
    span = plan.check(*[(0, 0, room) if each is UNREAD else (*each[:2], room) for each in known])
    if not spans.fits(span):
        return in_float64(plan, operands)
    if plan.tells_span and UNREAD not in known:
        return on_leaves(span)
    # A constant may have taken the result far from 1, so it is measured before a product too.
    return on_leaves(GIVEN if plan.has_constant else None)


def _span_without_waiting(operand: Tagged) -> Span:
    if on_host(operand._leaf):
        return operand._span or spans.measure(operand)
    return operand._span or spans.glance(operand)


def _only_rescales(plan: Plan, operands: Sequence[Tagged], known: Sequence[Span]) -> bool:
    """Whether one array on a device is multiplied or divided by an ordinary number."""
    if plan.name not in ("multiply", "divide") or plan.has_constant or plan.dtype is not None:
        return False
    return any(
        type(operand._leaf) in (int, float) and spans.reach(span) <= spans.CONSTANT_BITS
        for operand, span in zip(operands, known, strict=True)
    )


def _is_worth_waiting(plan: Plan, operands: Sequence[Tagged], known: Sequence[Span]) -> bool:
    """A device is waited for at a constant, beside far values, and once for the user's own data."""
    if plan.has_constant or plan.dtype is not None:
        return True
    for operand, span in zip(operands, known, strict=True) if plan.multiplies else ():
        far = spans.CONSTANT_BITS if on_host(operand._leaf) else _FAR_BITS
        if operand._span is GIVEN if span is UNREAD else spans.reach(span) > far:
            return True
    return False


def widened(operand: Tagged) -> Array:
    """The whole value in float64. Call it inside the library's `allowing_float64`."""
    scale, values = operand._twin or Exact(1.0)
    if values is not None:
        return values
    values = library_of((operand._leaf,)).widened(operand._leaf)
    return values if scale == 1 else values * scale


def on_host_in_float64(operand: Tagged) -> Any:
    """The whole value as a NumPy array."""
    scale, values = operand._twin or Exact(1.0)
    if values is not None:
        return library_of((values,)).to_host(values)
    values = library_of((operand._leaf,)).to_host(operand._leaf)
    return np.asarray(values.astype(double_of(values.dtype)) * scale)


def in_float64(plan: Plan, operands: Sequence[Tagged]) -> Any:
    library, leaves = plan.library, [operand._leaf for operand in operands]
    dtype = numpy_dtype(plan.dtype or library.dtype(*leaves))
    like = next((leaf for leaf in leaves if not on_host(leaf)), None)

    def finish(values: Array, tag: Tag | None) -> Any:
        if not (hasattr(values, "dtype") and is_inexact(values.dtype)):
            result = library.narrowed(values, None, like)
            return tagged(result, tag) if tag else result
        own = _counterpart(dtype, numpy_dtype(values.dtype))
        if tag is None:
            return library.narrowed(values, own, like)
        return settled(library, values, own, tag, like)

    with library.allowing_float64():
        values = plan.converted([widened(operand) for operand in operands])
        # A cast is made by `settled`, which keeps what the new dtype cannot hold.
        results = values[0] if plan.name == "astype" else plan.function(*values)
        return map_results(finish, results, plan.results)


def _counterpart(dtype: np.dtype[Any], result: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype as precise as `dtype` that is complex if the result is."""
    if result.kind == "c":
        return np.result_type(dtype if dtype.isbuiltin == 1 else np.float32, np.complex64)
    return np.finfo(dtype).dtype if dtype.kind == "c" else dtype


def settled(library: Library, values: Array, dtype: DType, tag: Tag, like: Array) -> Any:
    """The quantity of these float64 values in `dtype`, with a twin if that cannot hold them."""
    if not is_narrow(dtype):
        return tagged(library.narrowed(values, dtype, like), tag)
    if library.is_traced(values):
        # Inside torch's transformations nothing can be read, so the twin always stays.
        return tagged(library.narrowed(values, dtype, like), tag, Exact(1.0, values))
    extent, limits, room = library.extent(values), normal_range(dtype), spans.room_of(dtype)
    scale = 1.0
    if extent.peak and not limits.least <= extent.peak <= limits.peak:
        # The peak goes high in the range, since the other elements need what is below it.
        scale = 2.0 ** max(round(math.log2(extent.peak) - room), -1022)
    span = spans.span_of(extent, room)
    is_whole = 2 ** span[0] / scale >= limits.least or not extent.peak
    leaf = library.narrowed(values if scale == 1 else values / scale, dtype, like)
    if scale == 1 and is_whole:
        return tagged(leaf, tag, None, span)
    # The gradient of a scaled leaf is scaled too, and would leave the range.
    needs_values = not is_whole or library.records_gradient(values)
    return tagged(leaf, tag, Exact(scale, values if needs_values else None))


def of_scaled_leaf(leaf: Array, scale: float, tag: Tag) -> Any:
    """The quantity `leaf * scale`, with the scale applied if the result fits."""
    library = library_of((leaf,))
    if scale == 1 or not hasattr(leaf, "dtype"):
        return tagged(leaf if scale == 1 else leaf * scale, tag)
    with library.allowing_float64():
        return settled(library, library.widened(leaf) * scale, leaf.dtype, tag, leaf)


def with_leaf(quantity: Tagged, move: Callable[[Array], Array]) -> Any:
    """The quantity, after a function that copies or moves its array."""
    twin = quantity._twin
    if type(twin) is not Exact:
        return tagged(move(quantity._leaf), quantity._tag)
    # A float64 copy cannot follow everywhere, so the elements that the leaf has lost stay lost.
    return tagged(
        move(quantity._leaf), quantity._tag, None if twin.scale == 1 else Exact(twin.scale)
    )
