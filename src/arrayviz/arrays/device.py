"""Blocks on an accelerator, reduced there. Each round of kernels is fetched with one wait."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from arrayviz.arrays import boxes, progress
from arrayviz.arrays import device_kernels as kernels
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.copied import CopiedPart
from arrayviz.arrays.engine import Engine, Job, Kernel, Launched, Results, fetch_all
from arrayviz.arrays.grid import Extent, Grid, block_sizes, boxes_for
from arrayviz.arrays.records import Index, Values
from arrayviz.arrays.tally import Tally, merge

# Bounds the results that are held at once, and the work that an interrupt has to wait for.
_MOST_BOXES_IN_FLIGHT = 256


@dataclass(frozen=True)
class DevicePart:
    engine: Engine
    start: Index
    shape: Index
    # Its statistics, if they were fetched with those of other arrays.
    tallied: Tally | None = None

    def gather(self, indices: Sequence[Values]) -> Values:
        return self.engine.gather(indices)

    def tally(self, grid: Grid | None = None) -> Tally:
        return tally_together([self], [grid])[0]


def tally_together(parts: Sequence[DevicePart], grids: Sequence[Grid | None]) -> list[Tally]:
    """The tally of each part, with all their devices working at once."""
    by_part = [
        [] if part.tallied and not grid else _pieces(part, grid)
        for part, grid in zip(parts, grids, strict=True)
    ]
    # The first box of each part, then the second of each, so that no device is left idle.
    rounds = range(max(map(len, by_part), default=0))
    waiting = (pieces[number] for number in rounds for pieces in by_part if number < len(pieces))
    while batch := list(islice(waiting, _MOST_BOXES_IN_FLIGHT)):
        _read(batch)
    return [
        merge([each.tally.moved(boxes.start_of(each.box)) for each in pieces])
        if pieces
        else part.tallied or Tally()
        for part, pieces in zip(parts, by_part, strict=True)
    ]


def next_bad(parts: Sequence[DevicePart], after: Index | None) -> Index | None:
    """The first NaN or inf that follows `after` in C order, going round to the start."""
    corners, shapes, launched = [], [], []
    for part in parts:
        for box in boxes.boxes(part.shape, part.engine.box_elements):
            corners.append(tuple(a + cut.start for a, cut in zip(part.start, box, strict=True)))
            shapes.append(boxes.shape_of(box))
            passed = 0 if after is None else _elements_up_to(after, corners[-1], shapes[-1])
            launched.append(part.engine.launch(Job(kernels.next_bad, box, (), (passed,))))
    results = fetch_all(launched)
    for name in ("next", "first"):
        found = [
            tuple(a + b for a, b in zip(corner, boxes.unravel(flat, shape), strict=True))
            for corner, shape, result in zip(corners, shapes, results, strict=True)
            if (flat := int(result[name])) < math.prod(shape)
        ]
        if found:
            return min(found)
    return None


def _elements_up_to(index: Index, corner: Index, shape: Index) -> int:
    """How many elements of a box do not follow `index` in the C order of the whole array."""
    count = 0
    for axis, (at, first, length) in enumerate(zip(index, corner, shape, strict=True)):
        count += min(max(at - first, 0), length) * math.prod(shape[axis + 1 :])
        if not first <= at < first + length:
            return count
    return count + 1


def _pieces(part: DevicePart, grid: Grid | None) -> list["_Piece"]:
    cut = list(boxes_for(grid, part.shape, part.engine.box_elements))
    return [_Piece(part.engine, box, grid, boxes.stretches_per_box(len(cut))) for box in cut]


def _read(pieces: Sequence["_Piece"]) -> None:
    """One round for plain numbers, a second if any are not, and one more for a picture."""
    first = fetch_all([each.launch(kernels.plain_statistics) for each in pieces])
    for piece, found in zip(pieces, first, strict=True):
        piece.found = _numbers(found)
    unusual = [each for each in pieces if not each.is_plain]
    second = fetch_all(
        [each.launch(kernels.careful_statistics, each.stretches) for each in unusual]
    )
    for piece, found in zip(unusual, second, strict=True):
        piece.bad_at = {kind: found.pop(f"{kind} at") for kind in ("nan", "inf")}
        piece.found = _numbers(found)
    for piece in pieces:
        piece.tally = piece.tally_on_host() if piece.needs_host else piece.tally_as_found()
    drawn = [(each, each.grid) for each in pieces if each.grid and not each.needs_host]
    third = fetch_all([piece.launch_blocks(grid) for piece, grid in drawn])
    for (piece, grid), found in zip(drawn, third, strict=True):
        piece.draw(grid, found)


def _numbers(found: Results) -> dict[str, Any]:
    return {name: value.item() for name, value in found.items()}


@dataclass
class _Piece:
    """One box of a part, and what the rounds so far have found out about it."""

    engine: Engine
    box: Box
    grid: Grid | None
    stretches: int
    found: dict[str, Any] = field(default_factory=dict)
    bad_at: Results = field(default_factory=dict)
    tally: Tally = field(default_factory=Tally)

    @property
    def shape(self) -> Index:
        return boxes.shape_of(self.box)

    def launch(self, kernel: Kernel, *constants: object) -> Launched:
        return self.engine.launch(Job(kernel, self.box, constants))

    @property
    def is_plain(self) -> bool:
        """Whether the first round's statistics can be trusted, and there is no NaN to locate."""
        found = self.found
        if "count" in found:
            return bool(found["count"] == math.prod(self.shape))
        # A NaN, an inf or an overflow shows in the squares. Those of a narrow spread underflow.
        return math.isfinite(found["squares"]) and not 0 < found["high"] - found["low"] < 1e-10

    @property
    def has_flushed_end(self) -> bool:
        """Whether the least or greatest value may be a subnormal that was taken for zero."""
        found = self.found
        return bool(found.get("subnormal") and min(map(abs, self._ends)) < found["tiny"])

    @property
    def needs_host(self) -> bool:
        """Whether subnormals decide the mean, or a complex extreme, which bits do not give."""
        found = self.found
        if found.get("subnormal") and max(map(abs, self._ends)) < found["tiny"] * 2**24:
            return True
        return "halved" in found and self.has_flushed_end

    @property
    def _ends(self) -> tuple[float, float]:
        return self.found["low"], self.found["high"]

    def tally_on_host(self) -> Tally:
        start = boxes.start_of(self.box)
        engine = self.engine

        def copy(box: Box) -> Values:
            corner = tuple(first + cut.start for first, cut in zip(start, box, strict=True))
            job = Job(kernels.copy, boxes.box_at(corner, boxes.shape_of(box)))
            return fetch_all([engine.launch(job)])[0]["values"]

        part = CopiedPart(copy, engine.gather, start, self.shape)
        return part.tally(self.grid and self.grid.at(start))

    def tally_as_found(self) -> Tally:
        size = math.prod(self.shape)
        found: dict[str, Any] = {"count": size, "nan": 0, "half_spread": 0.5} | self.found
        count, nan = found["count"], found["nan"]
        tally = Tally(count, nan, size - count - nan, found["zeros"])
        if count:
            if self.has_flushed_end:
                extremes = _Extremes(self.engine, Job(kernels.extremes_by_bits, self.box))
                tally.low, tally.high = extremes.found["values"].tolist()
            else:
                extremes = _Extremes(self.engine, Job(kernels.extremes, self.box))
                tally.low, tally.high = self._ends
            tally.find_low, tally.find_high = extremes.low, extremes.high
            mean, mean_square = found["sum"] / count, found["squares"] / count
            tally.origin = found["origin"]
            tally.offset = found.get("centre", 0) + mean * 2 * found["half_spread"]
            tally.std = math.sqrt(max(mean_square - mean**2, 0)) * 2 * found["half_spread"]
        for kind, first in self.bad_at.items():
            if getattr(tally, kind):
                setattr(tally, f"{kind}_at", boxes.index_rows(first[first >= 0], self.shape))
        progress.advance(size)
        return tally.scaled(2 if "halved" in found else 1)

    def launch_blocks(self, grid: Grid) -> Launched:
        has_gaps = bool(self.tally.nan or self.tally.inf)
        runs = grid.runs(self.box)
        return self.launch(kernels.blocks, runs, grid.components, grid.with_means, has_gaps)

    def draw(self, grid: Grid, found: Results) -> None:
        runs = grid.runs(self.box)
        gaps: dict[str, Values] = {name: found[name] for name in ("nan", "inf") if name in found}
        extents = []
        for each in grid.components:
            total = None
            if grid.with_means:
                counts = block_sizes(runs) - sum(gaps.values())
                total = found[f"{each} total"] + counts * found[f"{each} origin"].item()
            extents.append(Extent(found[f"{each} low"], found[f"{each} high"], total))
        grid.send(self.box, runs, extents, gaps, self.tally)


@dataclass
class _Extremes:
    """Where the least and the greatest value of a box are, found together when first wanted."""

    engine: Engine
    job: Job

    @cached_property
    def found(self) -> Results:
        return fetch_all([self.engine.launch(self.job)])[0]

    def low(self) -> Index:
        return boxes.unravel(int(self.found["low"]), boxes.shape_of(self.job.box))

    def high(self) -> Index:
        return boxes.unravel(int(self.found["high"]), boxes.shape_of(self.job.box))
