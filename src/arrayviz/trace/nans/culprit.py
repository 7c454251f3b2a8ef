"""An event, as the record that the user sees."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from arrayviz.jaxprs import primitives
from arrayviz.trace.nans import flow
from arrayviz.trace.nans.causes import explanation
from arrayviz.trace.nans.events import Event
from arrayviz.trace.nans.overflow import widened
from arrayviz.trace.nans.records import Culprit, Number, Operand
from arrayviz.trace.nans.replay import is_key

Selection = tuple[int | slice, ...]
_ALL = slice(None)


def index_text(index: Sequence[object]) -> str:
    return f"[{', '.join(map(str, index))}]" if index else ""


def culprit_of(event: Event, index: tuple[int, ...], backward: bool) -> Culprit:
    place, value = event.place, _array(event.value)
    arrays = [_array(each) for each in event.operands if not is_key(each)]
    selections = [_selection(event, side, array, index) for side, array in enumerate(arrays)]
    parts = [widened(array[each]) for array, each in zip(arrays, selections, strict=True)]
    number = widened(value[index]).item()
    reason, advice = explanation(event, parts, number, backward)
    return Culprit(
        event.origin,
        place.primitive and place.operation,
        place.span,
        number,
        str(value.dtype),
        value.shape,
        index,
        count_like(number, value),
        reason,
        advice,
        tuple(
            operand_record(str(array.dtype), array.shape, selection, part)
            for array, selection, part in zip(arrays, selections, parts, strict=True)
        ),
        event.argument,
        place.loops,
        place.callers,
        place.shard,
        backward,
    )


def count_like(number: Number, values: Any) -> int:
    return int(np.count_nonzero(np.isnan(values) if np.isnan(number) else np.isinf(values)))


def _array(value: Any) -> Any:
    """A literal is a Python number that knows its dtype."""
    return np.asarray(value, getattr(value, "dtype", None))


def _selection(event: Event, side: int, operand: Any, index: tuple[int, ...]) -> Selection:
    """The part of an operand that the result's element at `index` is computed from."""
    name, params, axes = event.place.primitive.name, event.place.params, range(operand.ndim)
    if name in primitives.ELEMENTWISE:
        return tuple(index[axis] if operand.shape[axis] > 1 else 0 for axis in axes)
    fixed: dict[int, int] = {}
    if name in primitives.REDUCTIONS:
        kept = [axis for axis in axes if axis not in flow.reduced_axes(params)]
        fixed = dict(zip(kept, index, strict=False))
    elif name in primitives.CUMULATIVE:
        fixed = {axis: index[axis] for axis in axes if axis != params["axis"]}
    elif name in primitives.MATRIX:
        fixed = dict(enumerate(index[: np.ndim(event.operands[0]) - 2]))
    elif name == "dot_general":
        contracted, batch = (pair[side] for pair in params["dimension_numbers"])
        free = [axis for axis in axes if axis not in (*contracted, *batch)]
        start = len(index) - len(free) if side else len(batch)
        fixed = dict(zip(batch, index, strict=False)) | dict(zip(free, index[start:], strict=False))
    return tuple(fixed.get(axis, _ALL) for axis in axes)


def operand_record(dtype: str, shape: tuple[int, ...], selection: Selection, part: Any) -> Operand:
    where = tuple(each if isinstance(each, int) else ":" for each in selection)
    operand = Operand(dtype, shape, where, None)
    if part.size <= 1:
        return operand._replace(value=part.item() if part.size else None)
    part = np.abs(part) if part.dtype.kind == "c" else part
    return operand._replace(
        low=np.fmin.reduce(part, None).item(), high=np.fmax.reduce(part, None).item()
    )
