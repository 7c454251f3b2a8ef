"""Bytes in use on each device."""

from collections import Counter
from collections.abc import Iterable

from arrayviz.arrays.source import Source


def bytes_by_device(sources: Iterable[Source]) -> dict[str, int]:
    """Aliases and views together count for no more than the memory that they share."""
    held: Counter[tuple[str, int]] = Counter()
    for source in sources:
        placement = source.summary.placement
        owner, capacity = source.owner or (id(source), placement.nbytes)
        for shard in (shard for shard in placement.shards if shard.local):
            held[shard.device, owner] = min(held[shard.device, owner] + shard.nbytes, capacity)
    totals: Counter[str] = Counter()
    for (device, _), nbytes in held.items():
        totals[device] += nbytes
    return dict(totals)
