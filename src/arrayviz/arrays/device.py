"""A block on an accelerator, reduced there."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias

from arrayviz.arrays import boxes, progress
from arrayviz.arrays import device_kernels as kernels
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.grid import Extent, Grid, block_sizes, boxes_for
from arrayviz.arrays.records import Index, Values
from arrayviz.arrays.tally import Tally, merge

# kernel(xp, values, *constants) gives a few small arrays, and never branches on the values.
Kernel: TypeAlias = Callable[..., dict[str, Any]]


class Engine(Protocol):
    """How one library runs kernels on one of its arrays."""

    @property
    def box_elements(self) -> int:
        """The most elements to give a kernel at once; under 2**31."""

    def run(self, kernel: Kernel, box: Box, *constants: object) -> dict[str, Values]:
        """Runs `kernel` on `box`, widened to at least 32 bits, and fetches the results."""

    def gather(self, indices: Sequence[Values]) -> Values: ...


@dataclass(frozen=True)
class DevicePart:
    engine: Engine
    start: Index
    shape: Index

    def gather(self, indices: Sequence[Values]) -> Values:
        return self.engine.gather(indices)

    def tally(self, grid: Grid | None = None) -> Tally:
        pieces = list(boxes_for(grid, self.shape, self.engine.box_elements))
        stretches = boxes.stretches_per_box(len(pieces))
        tallies = []
        for box in pieces:
            tally = self._tally_box(box, stretches)
            if grid:
                self._draw(grid, box, tally)
            tallies.append(tally.moved(boxes.start_of(box)))
        return merge(tallies)

    def _draw(self, grid: Grid, box: Box, tally: Tally) -> None:
        runs, has_gaps = grid.runs(box), bool(tally.nan or tally.inf)
        found = self.engine.run(
            kernels.blocks, box, runs, grid.components, grid.with_means, has_gaps
        )
        gaps: dict[str, Values] = {name: found[name] for name in ("nan", "inf") if name in found}
        extents = []
        for each in grid.components:
            total = None
            if grid.with_means:
                counts = block_sizes(runs) - sum(gaps.values())
                total = found[f"{each} total"] + counts * found[f"{each} origin"].item()
            extents.append(Extent(found[f"{each} low"], found[f"{each} high"], total))
        grid.send(box, runs, extents, gaps, tally)

    def _tally_box(self, box: Box, stretches: int) -> Tally:
        engine, shape = self.engine, boxes.shape_of(box)
        size, found = math.prod(shape), self._statistics(box)

        def finder(end: str) -> Callable[[], Index]:
            return lambda: boxes.unravel(int(engine.run(kernels.extremes, box)[end]), shape)

        count, nan = found["count"], found["nan"]
        tally = Tally(count, nan, size - count - nan, found["zeros"])
        if count:
            tally.low, tally.high = found["low"], found["high"]
            tally.find_low, tally.find_high = finder("low"), finder("high")
            mean, mean_square = found["sum"] / count, found["squares"] / count
            tally.origin = found["origin"]
            tally.offset = found.get("centre", 0) + mean * 2 * found["half_spread"]
            tally.std = math.sqrt(max(mean_square - mean**2, 0)) * 2 * found["half_spread"]
        if tally.nan or tally.inf:
            bad = engine.run(kernels.bad_values, box, stretches)
            tally.nan_at, tally.inf_at = (
                boxes.index_rows(first[first >= 0], shape) if is_present else None
                for first, is_present in ((bad["nan"], tally.nan), (bad["inf"], tally.inf))
            )
        progress.advance(size)
        return tally.scaled(2 if "halved" in found else 1)

    def _statistics(self, box: Box) -> dict[str, Any]:
        def run(kernel: Kernel) -> dict[str, Any]:
            return {name: value.item() for name, value in self.engine.run(kernel, box).items()}

        found = run(kernels.plain_statistics)
        if "count" in found:
            return found
        # A NaN, an inf or an overflow shows in the squares. Those of a narrow spread underflow.
        if math.isfinite(found["squares"]) and not 0 < found["high"] - found["low"] < 1e-10:
            return found | {"count": math.prod(boxes.shape_of(box)), "nan": 0, "half_spread": 0.5}
        return run(kernels.statistics)
