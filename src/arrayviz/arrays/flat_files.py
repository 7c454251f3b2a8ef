"""Boxes of an array whose elements lie one after another in a stream, as in FITS and `.npy`."""

import math
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from arrayviz.arrays import boxes
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.records import Index, Values

# Reading past this many unwanted bytes costs less than another call.
_SLACK_BYTES = 2**18


class Stream(Protocol):
    def seek(self, offset: int, /) -> object: ...

    def read(self, size: int, /) -> bytes: ...


def bytes_at(stream: Stream, offset: int, size: int) -> bytes:
    stream.seek(offset)
    if len(found := stream.read(size)) < size:
        raise EOFError("the file ends before its data does")
    return found


@dataclass(frozen=True)
class FlatArray:
    """It is read and not mapped, since each page of a map stays in the process's memory."""

    stream: Stream
    offset: int
    shape: Index
    dtype: np.dtype[Any]

    def read(self, box: Box) -> Values:
        size, lengths = self.dtype.itemsize, boxes.shape_of(box)
        strides = [size * math.prod(self.shape[axis + 1 :]) for axis in range(len(box))]
        first = sum(cut.start * stride for cut, stride in zip(box, strides, strict=True))
        span = size + sum((n - 1) * stride for n, stride in zip(lengths, strides, strict=True))
        if span <= 2 * size * math.prod(lengths) + _SLACK_BYTES:
            held = bytes_at(self.stream, self.offset + first, span)
            return np.ndarray(lengths, self.dtype, held, strides=strides)
        axis = next(axis for axis, length in enumerate(lengths) if length > 1)
        start, middle, stop = box[axis].start, box[axis].start + lengths[axis] // 2, box[axis].stop
        halves = (slice(start, middle), slice(middle, stop))
        return np.concatenate(
            [self.read((*box[:axis], half, *box[axis + 1 :])) for half in halves], axis
        )
