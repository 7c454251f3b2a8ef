"""The display of a container: one line, a table, curves or an outline."""

from collections.abc import Sequence

from arrayviz.arrays.records import Leaf
from arrayviz.arrays.trees import Branch, Row, Tree
from arrayviz.render import fitting, numbers
from arrayviz.render.arrays import flags, labels, table, values
from arrayviz.render.arrays.curves import curves
from arrayviz.render.arrays.outline import outline
from arrayviz.render.columns import width_of
from arrayviz.render.nodes import Block, Card, Inline, Line, Phrase, Span, Table

# Scalars that take no more characters than this need no table.
_CALM_WIDTH = 160


def tree_card(tree: Tree, card: table.CardView) -> Block:
    """`card` is the view of one array, which the rows of a small table unfold into."""
    if line := _calm_line(tree):
        return line
    with_curves = [row for row in tree.leaves if row.curve is not None]
    others = [row for row in tree.leaves if row.curve is None]
    facts, root = header(tree), tree.root
    blocks = curves(with_curves) if with_curves else []
    if root and (_has_layers(root) or (root.branches and not table.is_short(others))):
        dtypes = {labels.dtype_label(row.summary) for row in others if row.summary}
        if len(dtypes) == 1:
            facts.insert(3, *dtypes)
        blocks.append(outline(tree.leaves, root, ["dtype"] * (len(dtypes) == 1)))
    else:
        blocks += table.tables(others, card)
    bad = flags.totals(tree.leaves, with_paths=True)
    return Card([Line(facts + bad), *blocks], "bad" if bad else "info")


def field_table(fields: Sequence[Leaf]) -> Table:
    """The columns of a structured array, which all have its shape and place."""
    rows = [Row(field.path, field.summary) for field in fields]
    return table.table(rows, "field", ("shape", "device", "bytes"))


def _has_layers(branch: Branch) -> bool:
    return any(inner.is_layer or _has_layers(inner) for inner in branch.branches)


def header(tree: Tree) -> list[Phrase]:
    """What the container is, and its totals."""
    label = tree.root.label if tree.root else tree.kind
    arrays = [row for row in tree.leaves if row.counted and row.curve is None]
    lengths = [row.curve.size for row in tree.leaves if row.curve is not None]
    facts: list[Phrase] = [fitting.span(label, 100, "muted")]
    if arrays or not lengths:
        facts += _array_totals(arrays)
        # One device's total says the same, unless memory is shared, repeated or not there.
        nbytes = sum(row.summary.nbytes for row in arrays if row.summary)
        facts += [numbers.size(nbytes)] * (list(tree.bytes_by_device.values()) != [nbytes])
    if lengths:
        steps = "up to " * (len(set(lengths)) > 1) + numbers.counted(max(lengths), "step")
        facts.append(Span(f"{numbers.counted(len(lengths), 'curve')} of {steps}", "strong"))
    facts += _device_totals(tree.bytes_by_device)
    if tied := sum(row.tied_to is not None for row in tree.leaves):
        facts.append(Span(f"{numbers.counted(tied, 'tie')}, counted once", "neutral"))
    if (length := flags.gradient_norm(arrays)) is not None:
        facts.append(f"grad norm {numbers.number(length)}")
    if masked := sum(
        row.summary.stats.masked for row in arrays if row.summary and row.summary.stats
    ):
        facts.append(Span(f"{masked:,} masked", "warn"))
    if unread := sum(bool(row.summary and row.summary.unread) for row in arrays):
        facts.append(Span(f"{unread:,} not read", "neutral"))
    if tree.incomplete:
        facts.append(Span(tree.incomplete, "warn"))
    return facts


def _array_totals(rows: Sequence[Row]) -> list[Phrase]:
    summaries = [row.summary for row in rows if row.summary]
    elements = sum(each.size for each in summaries)
    count = numbers.counted(elements, "element")
    if parameters := sum(row.summary.size for row in rows if row.summary and row.is_parameter):
        count = numbers.counted(parameters, "parameter")
        if others := elements - parameters:
            count += f" and {numbers.counted(others, 'other element')}"
    return [Span(numbers.counted(len(summaries), "array"), "strong"), count]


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


def _calm_line(tree: Tree) -> Line | None:
    """Scalars and short texts, as in `x.shape, x.mean(), x.std()`. None for anything more."""
    rows, root = tree.leaves, tree.root
    if root is None or root.is_layer or _has_layers(root) or not all(map(is_scalar, rows)):
        return None
    items = [named(row, _scalar(row), tree) for row in rows]
    if tree.incomplete or sum(width_of(item) + 2 for item in items) > _CALM_WIDTH:
        return None
    summaries = [row.summary for row in rows if row.summary]
    kinds = dict.fromkeys(f"{each.library} {labels.dtype_label(each)}" for each in summaries)
    devices = labels.devices_label(list(tree.bytes_by_device))
    return Line(
        [
            *enclosed(items, tree),
            Span(", ".join(kinds), "muted"),
            *[Span(devices, "info")] * bool(devices),
            *flags.totals(rows, with_paths=True),
        ]
    )


def is_scalar(row: Row) -> bool:
    if row.summary is None:
        return "\n" not in row.text
    return row.prints_values and not row.summary.shape and not row.summary.gradient


def _scalar(row: Row) -> list[Inline]:
    if row.summary is None:
        return [Span(row.text, "strong")]
    value: list[Inline] = [Span(values.one_line(row.summary), "strong")]
    if row.summary.unit is not None:
        value += [" ", labels.unit_chip(row.summary)]
    return value


def named(row: Row, value: Sequence[Inline], tree: Tree) -> list[Inline]:
    """The value after its path, unless its position in a flat list says as much."""
    is_flat_list = tree.kind in ("list", "tuple") and tree.root and not tree.root.branches
    return [*value] if is_flat_list else [Span(f"{row.path}: ", "muted"), *value]


def enclosed(items: Sequence[Sequence[Inline]], tree: Tree) -> list[list[Inline]]:
    """With the commas and brackets of the container's repr."""
    brackets = {"list": "[]", "tuple": "()", "dict": "{}"}.get(tree.kind, (f"{tree.kind}(", ")"))
    parts = [[*item, ","] for item in items]
    parts[0].insert(0, brackets[0])
    parts[-1][-1] = "," * (tree.kind == "tuple" and len(parts) == 1) + brackets[1]
    return parts
