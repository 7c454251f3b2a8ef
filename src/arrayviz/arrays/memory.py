"""Bytes in use on each device."""

import math
from collections import Counter
from collections.abc import Iterable

from arrayviz.arrays.records import Index
from arrayviz.arrays.source import Source


def distinct_elements(shape: Index, strides: Index) -> int:
    """A broadcast axis repeats one item."""
    steps = zip(shape, strides, strict=True)
    return math.prod(length if stride else min(length, 1) for length, stride in steps)


def bytes_by_device(sources: Iterable[Source]) -> dict[str, int]:
    """Aliases and views together count for no more than the memory that they share."""
    held: Counter[tuple[str, str, int]] = Counter()
    for source in sources:
        placement = source.summary.placement
        owner, capacity = source.owner or (id(source), placement.nbytes)
        for shard in (shard for shard in placement.shards if shard.local):
            key = "cpu" if placement.is_in_host_memory else shard.device, shard.device, owner
            # Another library's view of the same address may know of only a part of the memory.
            held[key] = max(held[key], min(held[key] + shard.nbytes, capacity))
    totals: Counter[str] = Counter()
    for (device, _, _), nbytes in held.items():
        totals[device] += nbytes
    return dict(totals)
