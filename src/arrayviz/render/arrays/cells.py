"""What a row says of one leaf, in a table or in an outline."""

from collections.abc import Collection, Mapping, Sequence

from arrayviz.arrays.dtypes import is_time
from arrayviz.arrays.records import Summary
from arrayviz.arrays.source import CLOSED
from arrayviz.arrays.trees import Row
from arrayviz.render import fitting, numbers
from arrayviz.render.arrays import flags, labels, values
from arrayviz.render.columns import width_of
from arrayviz.render.nodes import Phrase, Span, inlines

Cells = dict[str, Phrase]

# Each column with its alignment. A leaf's values run across those from "range" on.
COLUMNS = {
    "shape": "l",
    "dtype": "l",
    "unit": "l",
    "device": "l",
    "bytes": "r",
    "bad values": "l",
    "grad norm": "r",
    "range": "l",
    "mean ± std": "l",
}
_FIRST_TO_GO = ("bytes", "mean ± std")
# Characters to leave for a badge after a text.
_BADGE = 10
_PARTIAL = " (partial)"
# Characters that the texts of one display share, and that each has at least.
_ROOM_FOR_TEXTS, _ROOM_FOR_ONE = 16_000, 50


def cells_of(row: Row) -> Cells:
    """Without "range" if the row has `printed` lines in its place."""
    summary = row.summary
    if summary is None:
        return {}
    cells: Cells = {
        "shape": labels.shape_label(summary),
        "dtype": fitting.span(dtype, 24)
        if len(dtype := labels.dtype_label(summary)) > 24
        else dtype,
        "unit": "" if summary.unit is None else labels.unit_chip(summary),
        "device": labels.devices_label(summary.placement.devices)
        + _PARTIAL * summary.placement.partial,
        "bytes": numbers.size(summary.nbytes),
    }
    if row.tied_to is not None:
        tie = Span(f"same as {fitting.path(row.tied_to, 32)}", "neutral", row.tied_to)
        return cells | {"range": tie}
    cells["bad values"] = spaced([*labels.badges(summary, False), *flags.field_badges(summary)])
    if (gradient := summary.gradient) and (length := flags.norm(gradient)) is not None:
        # With a NaN or inf, the norm is one too, and the count says more.
        cells["grad norm"] = spaced(labels.badges(gradient, False)) or numbers.number(length, 3)
    return cells if row.prints_values else cells | statistics(summary)


def spaced(phrases: Sequence[Phrase]) -> Phrase:
    return [inline for phrase in phrases for inline in ("  ", *inlines(phrase))][1:]


def statistics(summary: Summary) -> Cells:
    stats = summary.stats
    if summary.is_table and summary.unread != CLOSED:
        if summary.size == 1 and (row := _only_row(summary)):
            return {"range": fitting.span(row, 80)}
        names = ", ".join(summary.columns)
        listed = f"{numbers.counted(len(summary.columns), 'column')}: {names}"
        return {"range": Span(fitting.clipped(listed, 60), "muted", names[:1000])}
    if summary.unread:
        brief = labels.unread_cause(summary)
        # For an unread JAX or torch array, `kind` is the cause in short, such as "deleted".
        is_plain = brief != summary.unread or summary.library not in ("jax", "torch")
        said = brief if is_plain else summary.kind or brief
        return {"range": Span(fitting.clipped(said, 60), "muted", summary.unread)}
    cells: Cells = {"range": labels.range_label(summary)}
    if stats and stats.min == stats.max and 1 < stats.count == summary.size:
        cells["range"] = f"{'' if summary.dtype == 'bool' else 'all '}{cells['range']}"
    is_measured = not (is_time(summary.dtype) or summary.dtype == "bool")
    if stats and stats.mean is not None and stats.std and is_measured:
        mean = labels.value_formatter(summary)(stats.mean)
        cells["mean ± std"] = f"{mean} ± {numbers.number(stats.std, 3)}"
    return cells


def _only_row(table: Summary) -> str:
    """The values of a table with one row, such as a point on the sky. Empty if they are unread."""
    read = [(each.path, each.summary) for each in table.fields if each.summary]
    said = [
        f"{name} {values.one_line(column).strip('[]')} {column.unit or ''}".rstrip()
        for name, column in read
        if column.excerpt
    ]
    return ", ".join([*said, *table.traits]) if said and len(said) == len(read) else ""


def columns_of(cells: Sequence[Cells], omit: Collection[str], room: int) -> dict[str, int]:
    """The columns that have something to say and fit `room`, with their widths and gaps.

    If there is only one device, the header names it.
    """
    used = {name for row in cells for name, cell in row.items() if cell} | {"range"}
    devices = {str(row["device"]) for row in cells if row}
    if len(devices) < 2 and not any(each.endswith(_PARTIAL) for each in devices):
        used.discard("device")
    widths = {}
    for name in (name for name in COLUMNS if name in used and name not in omit):
        # What has no mean beside it runs on under that column.
        rows = [row for row in cells if name != "range" or "mean ± std" in row] or cells
        widths[name] = 2 + max([len(name), *(width_of(row.get(name, "")) for row in rows)])
    for name in _FIRST_TO_GO:
        if sum(widths.values()) > room:
            widths.pop(name, None)
    return widths


def up_to_range(cells: Mapping[str, Phrase], columns: Sequence[str]) -> list[Phrase]:
    return [cells.get(name, "") for name in columns[: columns.index("range")]]


def facts(cells: Cells, columns: Sequence[str]) -> list[Phrase]:
    """The cells of a row with statistics. Without a mean, the range runs on."""
    return [cells.get(name, "") for name in columns if name != "mean ± std" or name in cells]


def text_room(rows: Sequence[Row]) -> int:
    texts = sum(not (row.summary and row.summary.stats) for row in rows)
    return max(_ROOM_FOR_ONE, _ROOM_FOR_TEXTS // max(texts, 1))


def printed(row: Row, width: int, room: int) -> list[Phrase]:
    """The lines of a row's values, or of the text that stands for what is no array."""
    if row.summary:
        laid_out = values.lines(row.summary, width)
        # Only strings, objects and records, which have no statistics, can be of any length.
        fits = max(map(len, laid_out)) <= width and sum(map(len, laid_out)) <= room
        if not (row.summary.stats or fits):
            laid_out = fitting.wrapped(values.one_line(row.summary), width, room)
        # The dtype's own column has no room for the names of fields.
        names = ", ".join(field.path for field in row.summary.fields)
        fields = fitting.wrapped(f"fields {names}", width, room) if names else []
        return [*laid_out, *(Span(line, "muted") for line in fields)]
    lines: list[Phrase] = list(fitting.wrapped(row.text, width - _BADGE * len(row.bad), room))
    if row.bad:
        lines[-1] = spaced([lines[-1], *flags.totals([row])])
    return lines
