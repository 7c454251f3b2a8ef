"""Going through operands of one shape side by side, in bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from arrayviz.arrays import boxes
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.records import Values
from arrayviz.arrays.threads import THREADS, map_in_threads
from arrayviz.comparison.operands import Operand

# Few enough elements that a thread's buffers stay in the cache, and enough to outweigh Python.
CHUNK = 2**19 // max(THREADS, 2)
# What is fetched at once from a device, a file or a lazy array.
SLAB = 2**20
_Result = TypeVar("_Result")


def map_chunks(
    function: Callable[[Box, Sequence[Values]], _Result], operands: Sequence[Operand]
) -> Iterator[_Result]:
    """`function` of each box and the operands' values there, in threads. Results are in C order."""
    shape = operands[0].shape
    is_in_place = all(each.is_in_place for each in operands)
    for slab in boxes.boxes(shape, operands[0].size if is_in_place else SLAB):
        fetched = operands if is_in_place else [Operand.of(each.read(slab)) for each in operands]
        yield from _map_slab(function, slab, fetched)


def _map_slab(
    function: Callable[[Box, Sequence[Values]], _Result], slab: Box, operands: Sequence[Operand]
) -> list[_Result]:
    def apply(box: Box) -> _Result:
        start = tuple(outer.start + inner.start for outer, inner in zip(slab, box, strict=True))
        values = [each.read(box) for each in operands]
        return function(boxes.box_at(start, boxes.shape_of(box)), values)

    return map_in_threads(apply, list(boxes.boxes(operands[0].shape, CHUNK)), operands[0].size)
