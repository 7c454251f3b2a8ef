"""One pass over two arrays: every count, peak and picture of their difference."""

import math
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from arrayviz.arrays import boxes
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.brief import brief
from arrayviz.arrays.host_blocks import reduced
from arrayviz.arrays.records import Index, Values
from arrayviz.comparison import chunks
from arrayviz.comparison.errors import Errors, Scratch, measured
from arrayviz.comparison.gaps import Gaps
from arrayviz.comparison.operands import Operand
from arrayviz.comparison.pictures import MapMaker, Sample, sample_of
from arrayviz.comparison.records import Gap, GapKind, Metric, Peak, Place, Tolerance
from arrayviz.comparison.tolerances import Precision

# Where most elements differ, this many on each face of a chunk show that the region fills it.
_GLANCE = 16


@dataclass
class Findings:
    """Of a chunk, or of several that were added up in C order."""

    mismatched: int = 0
    different: int = 0
    region: tuple[range, ...] = ()
    peaks: dict[Metric, Peak] = field(default_factory=dict)
    gaps: dict[GapKind, Gap] = field(default_factory=dict)
    shared_gaps: Counter[GapKind] = field(default_factory=Counter)
    # See `Gaps.surplus`.
    surplus_gaps: int = 0
    # The norm and the sum of the errors, and the norm of `expected`.
    norm: float = 0.0
    total: complex = 0.0
    expected_norm: float = 0.0
    samples: list[Sample] = field(default_factory=list)

    def add(self, later: "Findings") -> None:
        self.mismatched += later.mismatched
        self.different += later.different
        if self.region and later.region:
            spans = zip(self.region, later.region, strict=True)
            self.region = tuple(range(min(a.start, b.start), max(a.stop, b.stop)) for a, b in spans)
        self.region = self.region or later.region
        for metric, peak in later.peaks.items():
            if metric not in self.peaks or peak.error > self.peaks[metric].error:
                self.peaks[metric] = peak
        for kind, gap in later.gaps.items():
            own = self.gaps.get(kind)
            self.gaps[kind] = replace(own, count=own.count + gap.count) if own else gap
        self.shared_gaps.update(later.shared_gaps)
        self.surplus_gaps += later.surplus_gaps
        self.norm = math.hypot(self.norm, later.norm)
        self.total += later.total
        self.expected_norm = math.hypot(self.expected_norm, later.expected_norm)
        self.samples += later.samples


class Scan:
    """`run` reads two operands of one shape, which has an axis and elements."""

    def __init__(
        self, actual: Operand, expected: Operand, tolerance: Tolerance, precision: Precision | None
    ) -> None:
        self._operands, self._tolerance, self._precision = (actual, expected), tolerance, precision
        self._scratch = Scratch()
        self.map_maker = MapMaker(expected.shape)
        # The largest errors so far, under which no chunk need look for the place of its own.
        # Threads may overwrite each other's, which only leaves a lower bar.
        self._to_beat: dict[Metric, float] = {"absolute": 0.0, "relative": 0.0, "ulps": 0.0}

    def run(self) -> Findings:
        found = Findings()
        for each in chunks.map_chunks(self._read, self._operands):
            found.add(each)
        return found

    def _read(self, box: Box, pair: Sequence[Values]) -> Findings:
        return measured(pair[0], pair[1], self._scratch, partial(self._findings, box, pair))

    def _findings(self, box: Box, pair: Sequence[Values], errors: Errors, gaps: Gaps) -> Findings:
        found = Findings(shared_gaps=Counter(gaps.shared), expected_norm=errors.expected_norm())
        if not (errors.largest or gaps.strays):
            return found
        found.surplus_gaps = gaps.surplus
        if errors.largest:
            found.norm, found.total = errors.norm(), errors.total
            found.peaks = self._peaks(box, pair, errors)
            found.different = int(np.count_nonzero(different := errors.different()))
            share = errors.absolute.size / self._operands[0].size
            found.samples = [sample_of(errors.absolute, different, found.different, share)]
        flags = errors.beyond(self._tolerance)
        for kind, strays in gaps.strays.items():
            count = int(np.count_nonzero(strays))
            found.gaps[kind] = Gap(kind, count, _place(box, pair, int(strays.argmax())))
            found.different += count
            flags = strays if flags is None else flags | strays
            errors.absolute[strays] = np.nan if kind == "NaN" else np.inf
        if flags is not None and (count := int(np.count_nonzero(flags))):
            found.mismatched, found.region = count, _region(box, flags)
        self.map_maker.add(box, errors.absolute.reshape(boxes.shape_of(box)))
        return found

    def _peaks(self, box: Box, pair: Sequence[Values], errors: Errors) -> dict[Metric, Peak]:
        peaks: dict[Metric, Peak] = {}
        for metric, (at, error) in errors.peaks(self._precision, self._to_beat):
            peaks[metric] = Peak(**vars(_place(box, pair, at)), error=error)
            self._to_beat[metric] = max(error, self._to_beat[metric])
        return peaks


def _place(box: Box, pair: Sequence[Values], position: int) -> Place:
    local = boxes.unravel(position, boxes.shape_of(box))
    index: Index = tuple(cut.start + at for cut, at in zip(box, local, strict=True))
    return Place(index, *(_element(values, local) for values in pair))


def _element(values: Values, index: Index) -> object:
    element = values[index]
    if element is np.ma.masked:
        return None
    if values.dtype.kind == "O":
        return brief(element)
    return element if values.dtype.kind in "mMT" else element.item()


def _region(box: Box, flags: Values) -> tuple[range, ...]:
    """The least box around the flags. Each axis is folded away in turn, which leaves ever less."""
    shaped = flags.reshape(boxes.shape_of(box))
    faces = (shaped.swapaxes(0, axis)[end, ...] for axis in range(len(box)) for end in (0, -1))
    if all(any(face.flat[:_GLANCE]) for face in faces):
        return tuple(range(cut.start, cut.stop) for cut in box)
    spans = []
    for cut in box:
        rows = flags.reshape(cut.stop - cut.start, -1)
        width = rows.shape[1]
        # A search of bytes stops at the first flag from either end.
        text = rows.tobytes()
        first, last = text.find(1) // width, text.rfind(1) // width
        spans.append(range(cut.start + first, cut.start + last + 1))
        flags = reduced(np.logical_or, rows, (((1, len(rows)),), ((width, 1),)))
    return tuple(spans)


def agree(actual: Operand, expected: Operand, tolerance: Tolerance) -> bool:
    """Whether every pair is close. Once a chunk is not, the rest are passed over."""
    scratch, failed = Scratch(), threading.Event()

    def check(box: Box, pair: Sequence[Values]) -> bool:
        if not (failed.is_set() or chunks_agree(pair[0], pair[1], tolerance, scratch)):
            failed.set()
        return not failed.is_set()

    return all(chunks.map_chunks(check, (actual, expected)))


def chunks_agree(actual: Values, expected: Values, tolerance: Tolerance, scratch: Scratch) -> bool:
    def are_close(errors: Errors, gaps: Gaps) -> bool:
        return not gaps.strays and ((flags := errors.beyond(tolerance)) is None or not flags.any())

    return measured(actual, expected, scratch, are_close)
