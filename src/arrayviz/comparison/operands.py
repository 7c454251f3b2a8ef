"""One side of a comparison: any array, read on the host a box at a time."""

import copy
import math
import numbers
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from arrayviz.arrays.boxes import Box
from arrayviz.arrays.cropping import cropped
from arrayviz.arrays.device import DevicePart
from arrayviz.arrays.engine import fetch_all
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.layers import boxed_array
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Index, Values
from arrayviz.arrays.sampling import sample_positions
from arrayviz.arrays.source import Source, adapter_for, source_of

Points = Sequence[Values]


@dataclass(frozen=True)
class Operand:
    """`read` and `gather` give NumPy arrays, which may be masked, and may be views."""

    shape: Index
    read: Callable[[Box], Values]
    # Takes an array of indices for each axis. They broadcast.
    gather: Callable[[Points], Values]
    # Whether it is in host memory, so that any thread may read a small box at little cost.
    is_in_place: bool = True

    @classmethod
    def of(cls, values: Values) -> "Operand":
        def pick(where: Sequence[Any]) -> Values:
            # The ellipsis keeps the result an array when there are no axes.
            return values[(*where, ...)]

        return cls(values.shape, pick, pick)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def at(self, positions: Values) -> Values:
        """The elements at flat positions, in C order."""
        return self.gather(np.unravel_index(positions, self.shape))

    def with_an_axis(self) -> "Operand":
        """A scalar as an array of one element, and any other array as it is."""
        return self if self.shape else Operand.of(self.read(()).reshape(1))

    def mapped(self, function: Callable[[Values], Values]) -> "Operand":
        """With `function` applied to each element as it is read."""

        def apply(values: Values) -> Values:
            with np.errstate(all="ignore"):
                result = np.asarray(function(np.asarray(values)))
            is_masked = isinstance(values, np.ma.MaskedArray)
            return np.ma.MaskedArray(result, np.ma.getmask(values)) if is_masked else result

        return replace(
            self, read=lambda box: apply(self.read(box)), gather=lambda at: apply(self.gather(at))
        )

    def transposed(self, axes: Index) -> "Operand":
        def undone(items: Sequence[Any]) -> tuple[Any, ...]:
            return tuple(items[axes.index(axis)] for axis in range(len(axes)))

        return Operand(
            tuple(self.shape[axis] for axis in axes),
            lambda box: self.read(undone(box)).transpose(axes),
            lambda points: self.gather(undone(points)),
            self.is_in_place,
        )

    def rearranged(self, shape: Index, source_points: Callable[[Points], Points]) -> "Operand":
        """An array of `shape`, whose elements are this one's at `source_points(their indices)`.

        Both have at least one axis.
        """

        def gather(points: Points) -> Values:
            return self.gather(source_points(points))

        def read(box: Box) -> Values:
            return gather(np.ix_(*(np.arange(cut.start, cut.stop) for cut in box)))

        return Operand(shape, read, gather, self.is_in_place)


def is_one_array(obj: object) -> bool:
    """Whether it is an array with no fields, a number, or nested lists of numbers."""
    cls: type = type(obj)
    if adapter_for(cls):
        return not fields_of(obj)
    return boxed_array(obj) is not None or _is_numbers(obj)


def fields_of(obj: object) -> dict[str, object]:
    """The columns of a structured array or a table."""
    cls: type = type(obj)
    return dict(source_of(obj).fields) if adapter_for(cls) else {}


def _is_numbers(obj: object, depth: int = 0) -> bool:
    if not isinstance(obj, list | tuple) or hasattr(obj, "_fields"):
        return isinstance(obj, numbers.Number | np.bool_)
    kinds = set(map(type, obj))
    if all(issubclass(kind, numbers.Number | np.bool_) for kind in kinds):
        return True
    is_rectangle = kinds <= {list, tuple} and len(set(map(len, obj))) == 1
    return is_rectangle and depth < 32 and all(_is_numbers(row, depth + 1) for row in obj)


def source_for(obj: Any) -> Source:
    """The source of an array, of what stands for one, or else of the object as one element."""
    cls: type = type(obj)
    if not adapter_for(cls):
        boxed = boxed_array(obj)
        return source_of(_as_array(obj) if boxed is None else boxed)
    if isinstance(obj, Source):
        return obj
    source = source_of(obj)
    if source.summary.kind == "PRNG key":
        return source_of(sys.modules["jax"].random.key_data(obj))
    if source.spread is not None:
        # The source of astropy's distribution has only the means of its samples.
        return source_of(obj.distribution)
    if (source.summary.library, source.summary.kind) == ("astropy", "Time"):
        # Its source has the digits that it prints, which by default end at a millisecond.
        finest = obj.replicate()
        finest.precision = 9
        return source_of(finest)
    return source


def _as_array(obj: object) -> Values:
    if _is_numbers(obj):
        return np.asarray(obj)
    element = np.empty((), object)
    element[()] = obj
    return element


def operand_of(source: Source, name: str) -> Operand:
    """Raises if any of the values is out of reach, since the rest would pass for all."""
    summary = source.summary
    if source.parts is None:
        raise ValueError(f"{name} has no values to compare: {summary.unread}")
    if not summary.size:
        return Operand.of(np.empty(summary.shape))
    reader = Reader(source)
    if sum(math.prod(part.shape) for part in reader.parts) < summary.size:
        raise ValueError(f"other processes hold part of {name}: gather it, or compare its shards")
    is_in_place = all(isinstance(part, HostPart) for part in reader.parts)
    if is_in_place and len(reader.parts) == 1 and reader.scale == 1:
        return Operand.of(reader.whole())
    return Operand(summary.shape, partial(_read, reader), reader.gather, is_in_place)


def _read(reader: Reader, box: Box) -> Values:
    crop = copy.copy(cropped(reader, tuple(range(cut.start, cut.stop) for cut in box)))
    on_devices = [part for part in crop.parts if isinstance(part, DevicePart)]
    copies = fetch_all([part.engine.launch_copy() for part in on_devices])
    crop.parts = [
        *(part for part in crop.parts if not isinstance(part, DevicePart)),
        *(
            HostPart(got["values"], part.start)
            for part, got in zip(on_devices, copies, strict=True)
        ),
    ]
    return crop.whole()


def spread_over(size: int) -> Values:
    """About a thousand positions from all over an array."""
    positions = sample_positions(size)
    return positions[:: len(positions) // 1024 | 1]
