"""Cutting an array into boxes, and finding flagged elements in one."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from arrayviz.arrays.records import Index, Values

Box: TypeAlias = tuple[slice, ...]
MOST_STRETCHES = 2048


def boxes(
    shape: Index, limit: int, borders: Sequence[tuple[int, int]] | None = None
) -> Iterator[Box]:
    """Boxes of at most `limit` elements that cover `shape`, in C order.

    `borders` has a (step, offset) for each axis: a box ends, if it can, at an index that is a
    multiple of the step once the offset is added.
    """
    whole = tuple(slice(0, length) for length in shape)
    if math.prod(shape) <= limit:
        yield whole
        return
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= limit)
    most = limit // math.prod(shape[axis + 1 :])
    cuts = list(_cuts(shape[axis], most, *(borders[axis] if borders else (1, 0))))
    for outer in np.ndindex(shape[:axis]):
        for cut in cuts:
            yield (*(slice(i, i + 1) for i in outer), cut, *whole[axis + 1 :])


def _cuts(length: int, most: int, step: int, offset: int) -> Iterator[slice]:
    start = 0
    while length - start > most:
        border = start + most - (start + most + offset) % step
        yield slice(start, start := border if border > start else start + most)
    yield slice(start, length)


def box_at(start: Index, shape: Index) -> Box:
    return tuple(slice(first, first + length) for first, length in zip(start, shape, strict=True))


def start_of(box: Box) -> Index:
    return tuple(cut.start for cut in box)


def shape_of(box: Box) -> Index:
    return tuple(cut.stop - cut.start for cut in box)


def unravel(flat: int, shape: Index) -> Index:
    return tuple(map(int, np.unravel_index(flat, shape)))


def stretches_per_box(box_count: int) -> int:
    """Enough stretches to mark bad values all over a picture, in bounded memory."""
    return max(4, min(MOST_STRETCHES, 2**15 // box_count))


def first_in_each_stretch(xp: Any, flags: Any, stretches: int) -> Any:
    """The flat index of the first flag in each of `stretches` equal stretches, or -1."""
    flat = xp.reshape(flags, (-1,))
    length = -(-flat.shape[0] // stretches)
    padding = xp.zeros_like(flat[:1])
    padding = xp.broadcast_to(padding, (-flat.shape[0] % length,))
    padded = xp.concat([flat, padding])
    first = xp.argmax(xp.reshape(padded, (-1, length)), axis=1)
    first += xp.cumulative_sum(xp.full_like(first, length)) - length
    return xp.where(xp.astype(xp.take(padded, first), xp.bool), first, xp.full_like(first, -1))


def index_rows(found: Values, shape: Index) -> Values:
    """One row of indices for each of the flat positions `found`."""
    if not shape:
        return np.zeros((1, 0), np.intp)
    return found[:, None] if len(shape) == 1 else np.array(np.unravel_index(found, shape)).T
