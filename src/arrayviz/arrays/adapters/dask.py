"""Dask arrays, which are computed only when asked, on the user's scheduler."""

import contextvars
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain, product
from typing import Any

import numpy as np
from dask.base import compute, get_scheduler
from dask.callbacks import Callback
from dask.delayed import delayed

from arrayviz.arrays import progress
from arrayviz.arrays.adapters.numpy import dtype_name
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.grid import Grid, Patch
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Index, Placement, Summary, Values
from arrayviz.arrays.source import Source, adapts, source_of
from arrayviz.arrays.stored import joined
from arrayviz.arrays.tally import Tally, merge

_Result = tuple[Tally, list[Patch]]


@adapts("dask.Array")
def adapt(array: Any) -> Source:
    is_known = not any(map(math.isnan, array.shape))
    summary = Summary(
        "dask",
        array.shape,
        dtype_name(array.dtype),
        array.nbytes if is_known else 0,
        Placement(),
        chunks=array.chunks if is_known else (),
        details=(("task", array.name.rpartition("-")[0] or array.name),),
        unread="" if is_known else "its shape is unknown until .compute_chunk_sizes()",
    )
    # Dask's empty example of a chunk. It can be wrong, so each real chunk is checked against it.
    summary = Source(summary).in_unit_of(array._meta).summary
    if summary.unit is not None:
        summary = replace(summary, traits=("unit inferred by Dask",))
    if not is_known:
        return Source(summary)
    part = _DaskPart(array, (0,) * array.ndim, array.shape, summary.unit)
    return Source(summary, lambda: [part], lazy=True)


@dataclass(frozen=True)
class _DaskPart:
    array: Any
    start: Index
    shape: Index
    unit: str | None

    def tally(self, grid: Grid | None = None) -> Tally:
        chunks = self.array.chunks
        starts = product(*(list(accumulate(lengths[:-1], initial=0)) for lengths in chunks))
        blocks = zip(self.array.to_delayed().flat, starts, product(*chunks), strict=True)
        # Workers return their patches, since the canvas is in this process.
        portable = grid and replace(grid, receive=_discard)
        tasks = [
            (delayed(partial(_tally_block, start, self.unit, portable))(block), math.prod(shape))
            for block, start, shape in blocks
            if math.prod(shape)
        ]
        sizes = {task.key: size for task, size in tasks}
        results = _with_progress([task for task, _ in tasks], sizes)
        for patch in chain.from_iterable(patches for _, patches in results):
            assert grid
            grid.receive(patch)
        return merge([tally for tally, _ in results])

    def sliced(self, cuts: Box, start: Index) -> "_DaskPart":
        array = self.array[cuts]
        return _DaskPart(array, start, array.shape, self.unit)

    def gather(self, indices: Sequence[Values]) -> Values:
        if not indices:
            return _gather_block(self.array.compute(), indices)
        points = np.broadcast_arrays(*indices)
        edges = [np.cumsum([0, *lengths]) for lengths in self.array.chunks]
        owners = [
            np.searchsorted(edge, axis, "right") - 1
            for edge, axis in zip(edges, points, strict=True)
        ]
        local = [
            (axis - edge[owner]).ravel()
            for axis, edge, owner in zip(points, edges, owners, strict=True)
        ]
        block_numbers = np.ravel_multi_index(owners, self.array.numblocks).ravel()
        order = np.argsort(block_numbers, kind="stable")
        numbers, firsts = np.unique(block_numbers[order], return_index=True)
        blocks = self.array.to_delayed().ravel()
        tasks = [
            delayed(_gather_block)(blocks[number], [axis[chosen] for axis in local])
            for number, chosen in zip(numbers, np.split(order, firsts[1:]), strict=True)
        ]
        # No element counts as done, but the progress line shows, and can stop the work.
        pieces = _with_progress(tasks, {})
        values: Values = joined(pieces)[np.argsort(order)]
        return values.reshape(points[0].shape)


def _discard(patch: Patch) -> None:
    pass


def _tally_block(start: Index, unit: str | None, grid: Grid | None, block: Any) -> _Result:
    source = source_of(block)
    if (source.summary.unit or "") != (unit or ""):
        found, expected = source.summary.unit or "none", unit or "none"
        raise ValueError(f"a chunk has the unit {found}, where Dask inferred {expected}")
    patches: list[Patch] = []
    grid = grid and replace(grid.at(start), receive=patches.append)
    # In a context of its own, so that a scheduler in this thread does not count progress twice.
    tally = contextvars.Context().run(Reader(source).tally, grid)
    return tally.moved(start).detached(), patches


def _gather_block(block: Any, indices: Sequence[Values]) -> Values:
    return Reader(source_of(block)).gather(indices)


def _with_progress(tasks: list[Any], sizes: dict[object, int]) -> Sequence[Any]:
    """Local schedulers report progress through callbacks, and a cluster through futures."""
    client = getattr(get_scheduler(collections=tasks), "__self__", None)
    distributed = sys.modules.get("distributed")
    if distributed is None or not isinstance(client, distributed.Client):
        with Callback(posttask=lambda key, *_: progress.advance(sizes.get(key, 0))):
            return list(compute(*tasks))
    futures = client.compute(tasks)
    try:
        for future in distributed.as_completed(futures):
            progress.advance(sizes.get(future.key, 0))
        return list(client.gather(futures))
    finally:
        client.cancel(futures)
