"""The table of a container's arrays."""

from collections.abc import Sequence

from arrayviz.arrays.dtypes import is_time
from arrayviz.arrays.records import Leaf, Summary
from arrayviz.arrays.trees import Tree
from arrayviz.render import numbers
from arrayviz.render.arrays import labels, values
from arrayviz.render.nodes import Block, Card, Fold, Line, Phrase, Span, Table

_ROWS_IN_VIEW = 16
_MOST_ROWS = 300
_COLUMNS = {
    "shape": "l",
    "dtype": "l",
    "unit": "l",
    "device": "l",
    "bytes": "r",
    "bad values": "l",
    "range": "l",
    "mean ± std": "l",
}


def tree_card(tree: Tree) -> Block:
    summaries = [leaf.summary for leaf in tree.leaves if leaf.summary]
    stats = [summary.stats for summary in summaries if summary.stats]
    header: list[Phrase] = [
        Span(labels.shortened(tree.kind, 60), "muted"),
        Span(numbers.counted(len(summaries), "array"), "strong"),
        numbers.counted(sum(summary.size for summary in summaries), "element"),
        numbers.size(tree.nbytes),
    ]
    header += _device_totals(tree.bytes_by_device)
    counts = {"NaN": [each.nan for each in stats], "inf": [each.inf for each in stats]}
    bad = [
        Span(f"{sum(found):,} {name} in {numbers.counted(sum(map(bool, found)), 'array')}", "bad")
        for name, found in counts.items()
        if any(found)
    ]
    if masked := sum(each.masked for each in stats):
        header.append(Span(f"{masked:,} masked", "warn"))
    if tree.incomplete:
        header.append(Span(tree.incomplete, "warn"))
    return Card([Line(header + bad), *_tables(tree.leaves)], "bad" if bad else "info")


def _device_totals(totals: dict[str, int]) -> list[Phrase]:
    """Devices that hold the same amount share a label."""
    devices_by_total: dict[int, list[str]] = {}
    for device, nbytes in totals.items():
        devices_by_total.setdefault(nbytes, []).append(device)
    return [
        Span(f"{numbers.size(nbytes)} on {_each_of(devices)}", "info")
        for nbytes, devices in sorted(devices_by_total.items(), reverse=True)[:16]
    ]


def _each_of(devices: Sequence[str]) -> str:
    return "each of " * (len(devices) > 1) + labels.devices_label(devices)


def _tables(leaves: Sequence[Leaf]) -> list[Block]:
    if len(leaves) <= _ROWS_IN_VIEW + 8:
        return [_table(leaves)] if leaves else []
    # Rows with bad values, and then arrays, are the last to be left out.
    ranked = sorted(range(len(leaves)), key=lambda row: _rank(leaves[row]))
    in_view, folded = sorted(ranked[:_ROWS_IN_VIEW]), sorted(ranked[_ROWS_IN_VIEW:_MOST_ROWS])
    left_out = len(leaves) - len(in_view) - len(folded)
    title = numbers.counted(len(folded), "more row") + f", and {left_out:,} not listed" * bool(
        left_out
    )
    return [
        _table([leaves[row] for row in in_view]),
        Fold([Span(title, "muted")], [_table([leaves[row] for row in folded])]),
    ]


def _rank(leaf: Leaf) -> int:
    if leaf.summary is None:
        return 2
    stats = leaf.summary.stats
    return 0 if stats and (stats.nan or stats.inf) else 1


def field_table(fields: Sequence[Leaf]) -> Table:
    """The columns of a structured array, which all have its shape and place."""
    return _table(fields, "field", ("shape", "device", "bytes"))


def _table(leaves: Sequence[Leaf], first_column: str = "path", omit: Sequence[str] = ()) -> Table:
    """One row for each leaf, with only the columns that have something to say."""
    cells = [_cells(leaf.summary) if leaf.summary else {} for leaf in leaves]
    columns = [
        name for name in _COLUMNS if name not in omit and any(row.get(name) for row in cells)
    ]
    columns = columns or ["range"]
    rows, above = [], ""
    for leaf, row in zip(leaves, cells, strict=True):
        facts = [row.get(name, "") for name in columns] if row else [_clipped(leaf.text)]
        if columns[-1] == "mean ± std" and row and not facts[-1]:
            facts.pop()
        rows.append([_path(leaf.path, above), *facts])
        above = leaf.path
    has_values = any(leaf.summary and leaf.summary.excerpt for leaf in leaves)
    titles = ["range or values" if name == "range" and has_values else name for name in columns]
    return Table([first_column, *titles], rows, "l" + "".join(_COLUMNS[name] for name in columns))


def _clipped(text: str) -> str:
    return labels.shortened(text, 100)


def _path(path: str, above: str) -> Phrase:
    """What a path shares with the row above is dimmed, which draws the tree."""
    path, above = labels.shortened(path, 72), labels.shortened(above, 72)
    pairs = enumerate(zip(path, above, strict=False))
    shared = next((i for i, (ours, theirs) in pairs if ours != theirs), len(above))
    cut = max(path.rfind(".", 0, shared) + 1, path.rfind("[", 0, shared + 1), 0)
    return (Span(path[:cut], "muted"), path[cut:]) if cut else path


def _cells(summary: Summary) -> dict[str, Phrase]:
    cells: dict[str, Phrase] = {
        "shape": numbers.shape(summary.shape),
        "dtype": labels.dtype_label(summary),
        "unit": "" if summary.unit is None else Span(labels.unit_label(summary), "unit"),
        "device": labels.devices_label(summary.placement.devices)
        + " (partial)" * summary.placement.partial,
        "bytes": numbers.size(summary.nbytes),
        "range": labels.range_label(summary),
        "bad values": [part for badge in labels.badges(summary, False) for part in (badge, " ")],
    }
    stats = summary.stats
    if summary.unread:
        cells["range"] = Span(
            labels.shortened(
                summary.unread.partition(":")[0]
                if summary.chunks
                else summary.kind or summary.unread,
                60,
            ),
            "muted",
            summary.unread,
        )
    elif summary.excerpt:
        cells["range"] = _clipped(values.one_line(summary, precision=5))
    elif stats and stats.mean is not None and stats.std and not is_time(summary.dtype):
        mean = labels.value_formatter(summary)(stats.mean)
        cells["mean ± std"] = f"{mean} ± {numbers.number(stats.std, 3)}"
    return cells
