"""Reading an array through its parts, wherever they are."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from arrayviz.arrays import boxes
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.device import DevicePart, tally_together
from arrayviz.arrays.fetching import parts_of
from arrayviz.arrays.grid import Grid
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.records import Index, Values
from arrayviz.arrays.source import Part, Source
from arrayviz.arrays.tally import Tally, merge


@runtime_checkable
class BoxReader(Protocol):
    """A part that can give a box of itself for less than its elements one by one."""

    def values_in(self, box: Box) -> Values: ...


class Reader:
    def __init__(self, source: Source) -> None:
        self.shape: Index = source.summary.shape
        self.parts: Sequence[Part] = parts_of(source)
        # What stored values are multiplied by. Tallies and gathered values have been.
        self.scale = source.scale

    def tally(self, grid: Grid | None = None) -> Tally:
        """Statistics of every element. A grid gets the blocks of the values as they are stored."""
        grids = [grid and grid.at(part.start) for part in self.parts]
        if on_devices := self.device_parts:
            tallies = tally_together(on_devices, grids)
        else:
            tallies = [part.tally(own) for part, own in zip(self.parts, grids, strict=True)]
        moved = [each.moved(part.start) for each, part in zip(tallies, self.parts, strict=True)]
        return merge(moved).scaled(self.scale)

    @property
    def device_parts(self) -> list[DevicePart]:
        """The parts if all of them are reduced on devices, and else none."""
        found = [part for part in self.parts if isinstance(part, DevicePart)]
        return found if len(found) == len(self.parts) else []

    def gather(self, indices: Sequence[Values]) -> Values:
        """The elements at `indices`, masked where they are masked or in another process."""
        if self.parts[0].shape == self.shape:
            return self._scaled(self.parts[0].gather(indices))
        return self._scaled(self._gather_across_parts(indices))

    def window(self, indices: Sequence[Values]) -> Values:
        """Every combination of the given indices along each axis."""
        return self.gather(np.ix_(*indices))

    def whole(self) -> Values:
        """All of the array on the host, which is a view if it is there already."""
        if self.parts[0].shape == self.shape:
            return self._scaled(_all_of(self.parts[0]))
        blocks = [(boxes.box_at(part.start, part.shape), _all_of(part)) for part in self.parts]
        return self._scaled(_assembled(self.shape, blocks))

    def _scaled(self, values: Values) -> Values:
        if self.scale == 1:
            return values
        scaled: Values = values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)
        scaled *= self.scale
        return scaled

    def _gather_across_parts(self, indices: Sequence[Values]) -> Values:
        points = np.broadcast_arrays(*indices)
        found: list[tuple[Values, Values]] = []
        for part in self.parts:
            within = np.ones(points[0].shape, bool)
            for along, start, length, whole in zip(
                indices, part.start, part.shape, self.shape, strict=True
            ):
                if length < whole:
                    within &= (start <= along) & (along < start + length)
            # The first part is read even for no points, to learn the dtype.
            if not found or within.any():
                local = [
                    axis[within] - start for axis, start in zip(points, part.start, strict=True)
                ]
                found.append((within, part.gather(local)))
        return _assembled(points[0].shape, found)


def _all_of(part: Part) -> Values:
    if isinstance(part, HostPart):
        return part.data if part.mask is None else np.ma.MaskedArray(part.data, part.mask)
    if isinstance(part, BoxReader):
        return part.values_in(boxes.box_at((0,) * len(part.shape), part.shape))
    return part.gather(np.ix_(*(np.arange(length) for length in part.shape)))


def _assembled(shape: Index, pieces: Sequence[tuple[Box | Values, Values]]) -> Values:
    """Each piece put where its index says, masked where there is none."""
    values, missing = np.zeros(shape, pieces[0][1].dtype), np.ones(shape, bool)
    for where, piece in pieces:
        values[where], missing[where] = piece, np.ma.getmask(piece)
    return np.ma.MaskedArray(values, missing) if missing.any() else values
