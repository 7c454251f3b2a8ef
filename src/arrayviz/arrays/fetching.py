"""Bringing what is wanted of many device arrays to the host together.

A small block is copied whole, which costs less than to compile or launch kernels for it.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from arrayviz.arrays.device import DevicePart, tally_together
from arrayviz.arrays.dtypes import has_statistics
from arrayviz.arrays.engine import fetch_all
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.records import Summary
from arrayviz.arrays.source import Part, Source, source_of

MOST_COPIED_BYTES = 2**20
# The copies of one batch are in the device's memory and then in the host's at the same time.
_BATCH_BYTES = 2**25
# Where reading is a view, with nothing to wait for.
_HOST_LIBRARIES = frozenset({"numpy", "astropy"})


def parts_of(source: Source) -> list[Part]:
    """The parts that have elements, with the small ones copied from their devices."""
    parts = _nonempty(source)
    if not any(isinstance(part, DevicePart) for part in parts):
        return parts
    return _with_copies([(source.summary, parts)])[0]


def read_ahead(sources: Iterable[Source], *, with_statistics: bool = True) -> Iterator[Source]:
    """The same sources, with the work for a whole batch launched before any of it is waited for.

    Large blocks come with their statistics, and a gradient as a source that was read likewise.
    """
    batch: list[Source] = []
    nbytes = 0
    for source in sources:
        batch.append(source)
        summary = source.summary
        if summary.nbytes <= MOST_COPIED_BYTES * max(len(summary.placement.shards), 1):
            nbytes += summary.nbytes * (1 if source.gradient is None else 2)
        if nbytes >= _BATCH_BYTES:
            yield from _fetched_if_possible(batch, with_statistics)
            batch, nbytes = [], 0
    yield from _fetched_if_possible(batch, with_statistics)


def _fetched_if_possible(batch: list[Source], with_statistics: bool) -> list[Source]:
    try:
        gradients = [source_of(each.gradient) for each in batch if each.gradient is not None]
        fetched = _fetched([*batch, *gradients], with_statistics)
    except Exception:
        # Read one at a time, the array at fault gives its reason and the others their values.
        return batch
    attached = iter(fetched[len(batch) :])
    return [
        each if each.gradient is None else replace(each, gradient=next(attached))
        for each in fetched[: len(batch)]
    ]


def _fetched(sources: list[Source], with_statistics: bool) -> list[Source]:
    wanted = [number for number, each in enumerate(sources) if _may_wait(each)]
    found = _with_copies([(sources[n].summary, _nonempty(sources[n])) for n in wanted])
    if with_statistics:
        large = [part for parts in found for part in parts if isinstance(part, DevicePart)]
        tallies = iter(tally_together(large, [None] * len(large)))
        found = [
            [replace(p, tallied=next(tallies)) if isinstance(p, DevicePart) else p for p in parts]
            for parts in found
        ]
    fetched = list(sources)
    for number, parts in zip(wanted, found, strict=True):
        fetched[number] = replace(sources[number], parts=parts.copy)
    return fetched


def _may_wait(source: Source) -> bool:
    summary = source.summary
    if source.parts is None or source.lazy or summary.library in _HOST_LIBRARIES:
        return False
    return bool(summary.size) and has_statistics(summary.dtype)


def _nonempty(source: Source) -> list[Part]:
    assert source.parts is not None
    return [part for part in source.parts() if math.prod(part.shape)]


def _with_copies(arrays: Sequence[tuple[Summary, list[Part]]]) -> list[list[Part]]:
    small = {
        id(part): part
        for summary, parts in arrays
        for part in parts
        if isinstance(part, DevicePart)
        and not part.tallied
        and math.prod(part.shape) * summary.nbytes <= MOST_COPIED_BYTES * summary.size
    }
    results = fetch_all([part.engine.launch_copy() for part in small.values()])
    copies: dict[int, Part] = {
        key: HostPart(found["values"], part.start)
        for (key, part), found in zip(small.items(), results, strict=True)
    }
    return [[copies.get(id(part), part) for part in parts] for _, parts in arrays]
