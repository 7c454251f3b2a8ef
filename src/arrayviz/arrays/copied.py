"""A block that NumPy cannot view, copied to the host a piece at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from arrayviz.arrays import boxes
from arrayviz.arrays.boxes import Box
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

    def tally(self) -> Tally:
        return merge([self._tally_box(box) for box in boxes.boxes(self.shape, _PIECE_ELEMENTS)])

    def _tally_box(self, box: Box) -> Tally:
        def read() -> Tally:
            return HostPart(self.copy(box), self.start).tally()

        # The copy is let go, and made again for the one piece whose extreme is wanted.
        tally = read()
        tally.find_low, tally.find_high = lambda: read().find_low(), lambda: read().find_high()
        return tally.moved(boxes.start_of(box))
