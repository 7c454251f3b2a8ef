"""Refuses a result that would fill the memory, before any of it is made."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from arrayviz.units.calculator.errors import MOST_ELEMENTS, CalculatorError, Placed


def _shape(value: Any) -> tuple[int, ...]:
    return tuple(getattr(value, "shape", ()))


def check(place: Placed, count: int, operands: Sequence[Any]) -> None:
    """The user's own arrays may be of any size, and so may a result that is no larger."""
    if count > MOST_ELEMENTS and all(count > math.prod(_shape(each)) for each in operands):
        raise CalculatorError(
            f"This would have {count:,} elements, and the limit is {MOST_ELEMENTS:,}.",
            "Use fewer points, or work it out in Python.",
            place,
        )


def check_list(place: Placed, items: Sequence[Any]) -> None:
    check(place, sum(math.prod(_shape(item)) for item in items), items)


def check_operation(place: Placed, name: str, operands: Sequence[Any]) -> None:
    """`name` is an operator or a function."""
    shapes = [_shape(each) for each in operands]
    if name == "linspace":
        count = _broadcast(shapes[:2]) * (operands[2] if len(operands) > 2 else 50)
    elif not any(shapes):
        return
    elif name in ("@", "dot", "percentile") and len(shapes) == 2:
        count = _contracted(name, *shapes)
    else:
        count = _broadcast(shapes[:1] if name == "interp" else shapes)
    check(place, count, operands)


def _broadcast(shapes: Sequence[tuple[int, ...]]) -> int:
    # Shapes that do not fit get the array library's own error.
    with suppress(ValueError):
        return math.prod(np.broadcast_shapes(*shapes))
    return 0


def _contracted(name: str, left: tuple[int, ...], right: tuple[int, ...]) -> int:
    if name == "percentile":
        return math.prod(left[1:]) * math.prod(right)
    columns = right[-1] if len(right) > 1 else 1
    if name == "dot":
        return math.prod(left[:-1]) * math.prod(right[:-2]) * columns
    return _broadcast([left[:-2], right[:-2]]) * math.prod(left[-2:-1]) * columns


def check_index(place: Placed, array: Any, index: Sequence[Any]) -> None:
    # JAX would clamp an index that is out of range. NumPy checks it, on a view with no memory.
    seen = tuple(map(_extremes, index))
    picked = np.broadcast_to(False, _shape(array))[seen]
    positions = [_shape(each) for each, cut in zip(index, seen, strict=True) if type(cut) is list]
    if positions:
        check(place, picked.size // 2 * _broadcast(positions), [array, *index])


def _extremes(index: Any) -> Any:
    """Enough of an index array to check its range."""
    if not hasattr(index, "dtype"):
        return index
    if "bool" in str(index.dtype):
        return np.broadcast_to(False, index.shape)
    return [int(index.min()), int(index.max())] if np.size(index) else slice(0)
