"""A reader of a slice of an array, which leaves the data where it is."""

import copy
import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np

from arrayviz.arrays import device_kernels as kernels
from arrayviz.arrays.boxes import Box, boxes
from arrayviz.arrays.device import DevicePart
from arrayviz.arrays.engine import Engine, Job, Kernel, Launched
from arrayviz.arrays.grid import Grid
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Index, Values
from arrayviz.arrays.source import Part
from arrayviz.arrays.tally import Tally

# The indices taken along each axis. An axis that an integer picks from keeps a length of one.
Selection: TypeAlias = tuple[range, ...]

_GATHERED_ELEMENTS = 2**20


@runtime_checkable
class Sliceable(Protocol):
    """A part that can take a slice of itself without reading it."""

    def sliced(self, cuts: Box, start: Index) -> Part: ...


def cropped(reader: Reader, selection: Selection) -> Reader:
    """Reads `selection` as an array of its own. It has no parts if other processes hold it."""
    if selection == tuple(map(range, reader.shape)):
        return reader
    crop = copy.copy(reader)
    crop.shape = tuple(map(len, selection))
    crop.parts = [piece for part in reader.parts for piece in _cropped(part, selection)]
    return crop


def slice_text(selection: Selection, shape: Index) -> str:
    """As NumPy writes it: "[3, :, 10:20]"."""

    def written(taken: range, length: int) -> str:
        if len(taken) == 1 or taken == range(length):
            return str(taken[0]) if len(taken) == 1 else ":"
        stop = taken.stop if taken.stop >= 0 else ""
        return f"{taken.start}:{stop}" + f":{taken.step}" * (taken.step != 1)

    return f"[{', '.join(map(written, selection, shape))}]"


def cut_from(selection: Selection, box: Box) -> Selection:
    return tuple(taken[cut] for taken, cut in zip(selection, box, strict=True))


def _cropped(part: Part, selection: Selection) -> Iterator[Part]:
    """What `part` holds of `selection`, as parts of the sliced array."""
    spans = [overlap(*each) for each in zip(selection, part.start, part.shape, strict=True)]
    local = tuple(
        range(taken.start - start, taken.stop - start, taken.step)
        for taken, start in zip(cut_from(selection, tuple(spans)), part.start, strict=True)
    )
    if not all(local):
        return
    start, shape = tuple(span.start for span in spans), tuple(map(len, local))
    cuts: Any = (*(slice(r.start, r.stop if r.stop >= 0 else None, r.step) for r in local), ...)
    if isinstance(part, DevicePart):
        yield DevicePart(_CroppedEngine(part.engine, local), start, shape)
    elif isinstance(part, HostPart):
        yield HostPart(part.data[cuts], start, None if part.mask is None else part.mask[cuts])
    elif isinstance(part, Sliceable):
        yield part.sliced(cuts, start)
    else:
        for box in boxes(shape, _GATHERED_ELEMENTS):
            corner = tuple(first + cut.start for first, cut in zip(start, box, strict=True))
            yield _GatheredPart(part, cut_from(local, box), corner)


@dataclass(frozen=True)
class _GatheredPart:
    """A piece of a sparse or copied part, which is on the host only while it is being read."""

    part: Part
    selection: Selection
    start: Index

    @property
    def shape(self) -> Index:
        return tuple(map(len, self.selection))

    def gather(self, indices: Sequence[Values]) -> Values:
        return self.part.gather(within(self.selection, indices))

    def tally(self, grid: Grid | None = None) -> Tally:
        values = self.gather(np.ix_(*(np.arange(length) for length in self.shape)))
        return (
            HostPart(np.ma.getdata(values), self.start, np.ma.getmaskarray(values))
            .tally(grid)
            .detached()
        )


def within(selection: Selection, indices: Sequence[Values]) -> list[Values]:
    return [r.start + r.step * along for r, along in zip(selection, indices, strict=True)]


def overlap(taken: range, start: int, length: int) -> slice:
    """Which items of `taken` are among the `length` indices from `start`."""
    rising = taken if taken.step > 0 else taken[::-1]
    first, last = bisect_left(rising, start), bisect_left(rising, start + length)
    return slice(first, last) if taken.step > 0 else slice(len(taken) - last, len(taken) - first)


@dataclass(frozen=True)
class _CroppedEngine:
    engine: Engine
    selection: Selection

    @property
    def box_elements(self) -> int:
        return max(1, self.engine.box_elements // math.prod(abs(r.step) for r in self.selection))

    def launch(self, job: Job) -> Launched:
        taken = cut_from(self.selection, job.box)
        bounds = tuple(slice(min(r[0], r[-1]), max(r[0], r[-1]) + 1) for r in taken)
        steps = tuple(r.step for r in taken)
        kernel = job.kernel if set(steps) <= {1} else _Stepped(job.kernel, steps)
        return self.engine.launch(job._replace(kernel=kernel, box=bounds))

    def launch_copy(self) -> Launched:
        return self.launch(Job(kernels.copy, tuple(slice(0, len(r)) for r in self.selection)))

    def gather(self, indices: Sequence[Values]) -> Values:
        return self.engine.gather(within(self.selection, indices))


@dataclass(frozen=True)
class _Stepped:
    """A class, so that equal kernels are compiled once."""

    kernel: Kernel
    steps: Index

    def __call__(self, xp: Any, values: Any, *constants: object) -> dict[str, Any]:
        values = values[tuple(slice(None, None, abs(step)) for step in self.steps)]
        backwards = tuple(axis for axis, step in enumerate(self.steps) if step < 0)
        return self.kernel(xp, xp.flip(values, axis=backwards) if backwards else values, *constants)
