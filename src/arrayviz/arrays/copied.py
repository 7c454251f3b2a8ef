"""A block that NumPy cannot view, copied to the host a piece at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from arrayviz.arrays import boxes
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.grid import Grid
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.records import Index, Values
from arrayviz.arrays.tally import Tally, merge

_PIECE_ELEMENTS = 2**21


@dataclass(frozen=True)
class CopiedPart:
    copy: Callable[[Box], Values]
    pick: Callable[[Sequence[Values]], Values]
    start: Index
    shape: Index

    def gather(self, indices: Sequence[Values]) -> Values:
        return self.pick(indices)

    def tally(self, grid: Grid | None = None) -> Tally:
        pieces = boxes.boxes(self.shape, _PIECE_ELEMENTS)
        return merge([self._tally_box(box, grid) for box in pieces])

    def _tally_box(self, box: Box, grid: Grid | None) -> Tally:
        def read(grid: Grid | None = None) -> Tally:
            return HostPart(self.copy(box), self.start).tally(grid)

        # The copy is let go, and made again for the one piece whose extreme is wanted.
        tally = read(grid and grid.at(boxes.start_of(box)))
        tally.find_low, tally.find_high = lambda: read().find_low(), lambda: read().find_high()
        return tally.moved(boxes.start_of(box))
