"""Where an array lives, and which block is on which device."""

import math
from collections import defaultdict
from collections.abc import Sequence

from arrayviz.arrays.records import Index, Placement, Shard, Summary
from arrayviz.render import numbers
from arrayviz.render.arrays.labels import devices_label, shortened
from arrayviz.render.nodes import Block, Line, Phrase, Span, Tile, Tiles

_MOST_TILES = 32
_MOST_COLUMNS = 8


def placement_title(placement: Placement) -> str:
    count, replicas = len(placement.shards), placement.replicas
    if count < 2:
        return "placement"
    if replicas == count:
        return f"replicated on {count} devices"
    copies = f", each on {replicas} devices" * (replicas > 1)
    return f"sharded into {count // replicas} blocks{copies}"


def placement_details(summary: Summary) -> list[Block]:
    placement = summary.placement
    facts = {
        "platform": placement.platform,
        "device kind": placement.device_kind,
        "memory": placement.memory,
        "committed": {True: "yes", False: "no", None: ""}[placement.committed],
    }
    layout = {
        "mesh": ", ".join(f"{axis.name}={axis.size} ({axis.type})" for axis in placement.mesh),
        "spec": f"P({', '.join(map(_spec_entry, placement.spec))})" * bool(placement.mesh),
    }
    if len(placement.shards) > 1:
        layout["per device"] = numbers.size(max(shard.nbytes for shard in placement.shards))
        layout["in all"] = numbers.size(placement.nbytes)
    lines: list[Block] = [
        Line([(Span(f"{name} ", "muted"), shortened(text, 240)) for name, text in pairs if text])
        for pairs in (facts.items(), layout.items(), summary.details)
        if any(text for _, text in pairs)
    ]
    return [*_diagram(placement, summary.shape), *lines] if len(placement.shards) > 1 else lines


def chunk_layout(summary: Summary) -> Line:
    grid, largest = list(map(len, summary.chunks)), tuple(map(max, summary.chunks))
    nbytes = summary.nbytes * math.prod(largest) // max(summary.size, 1)
    facts = {
        "chunks": " × ".join(f"{count:,}" for count in grid),
        "largest": f"{numbers.shape(largest)}, {numbers.size(nbytes)}",
    }
    return Line([(Span(f"{name} ", "muted"), text) for name, text in facts.items()])


def _spec_entry(names: tuple[str, ...]) -> str:
    return repr(names[0] if len(names) == 1 else names or None)


def _diagram(placement: Placement, shape: Index) -> list[Block]:
    """A grid with the last split axis across, and every other split axis down."""
    blocks: dict[Index, list[Shard]] = defaultdict(list)
    for shard in sorted(placement.shards, key=lambda shard: shard.start):
        blocks[shard.start].append(shard)
    counts = [len({start[axis] for start in blocks}) for axis in range(len(shape))]
    split = [axis for axis, count in enumerate(counts) if count > 1]
    # One split axis always runs across, which is more compact.
    columns = counts[split[-1]] if split else 1
    if len(split) == 1 or math.prod(counts) != len(blocks):
        columns = min(len(blocks), _MOST_COLUMNS)
    holders = list(blocks.values())
    rows = [holders[first : first + columns] for first in range(0, len(holders), columns)]
    across = min(columns, _MOST_COLUMNS)
    shown = [row[:across] for row in rows[: _MOST_TILES // across]]
    tiles = [
        [
            _tile(shards, shape, placement.partial, number * columns + column)
            for column, shards in enumerate(row)
        ]
        for number, row in enumerate(shown)
    ]
    hidden = len(blocks) - sum(map(len, shown))
    notes: list[Phrase] = [
        Span(f"axis {axis} over {' × '.join(placement.spec[axis])}"[:80], "neutral")
        for axis in split
        if placement.spec
    ]
    used = {name for names in placement.spec for name in names}
    if spare := [axis.name for axis in placement.mesh if axis.name not in used and axis.size > 1]:
        notes.append(Span(f"replicated over {' × '.join(spare)}"[:80], "neutral"))
    if hidden:
        notes.append(Span(f"{numbers.counted(hidden, 'more block')} not drawn", "muted"))
    return [Tiles(tiles), *[Line(notes)] * bool(notes)]


def _tile(shards: Sequence[Shard], shape: Index, partial: bool, colour: int) -> Tile:
    spans = zip(shards[0].start, shards[0].stop, shape, strict=True)
    block = ", ".join(
        ":" if stop - start == whole else f"{start}:{stop}" for start, stop, whole in spans
    )
    devices = devices_label([shard.device for shard in shards])
    lines: list[Phrase] = [Span(devices, "strong"), shortened(f"[{block}]", 44)]
    if partial:
        processes = ", ".join(map(str, sorted({shard.process for shard in shards})))
        here = " (this one)" * any(shard.local for shard in shards)
        lines.append(f"process {shortened(processes, 16)}{here}")
    return Tile(lines, shards[0].process if partial else colour)
