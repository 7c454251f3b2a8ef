"""The card of a table: a row for each column, and its first values."""

from collections.abc import Sequence

import numpy as np

from arrayviz.arrays.bad_values import has_bad_values
from arrayviz.arrays.dtypes import time_texts
from arrayviz.arrays.records import Summary, Values
from arrayviz.arrays.trees import MOST_LISTED
from arrayviz.render import fitting, numbers
from arrayviz.render.arrays import cells, labels, plots
from arrayviz.render.nodes import Block, Fold, Line, Phrase, Span, Table

_Column = tuple[str, Summary]

_ALIGNMENTS = {
    "column": "l",
    "dtype": "l",
    "unit": "l",
    "missing": "l",
    "histogram": "l",
    "range": "l",
    "mean ± std": "l",
}
# A table is shown whole up to the first number of columns, and else with the second in view.
_WHOLE, _IN_VIEW = 40, 24
# The first rows are given for this many columns, in so many characters each.
_MOST_ACROSS, _LONGEST_VALUE = 16, 28


def column_blocks(table: Summary) -> tuple[list[Block], list[Fold]]:
    """What is in view, and what is folded away."""
    columns = [(each.path, each.summary) for each in table.fields if each.summary]
    if not columns:
        return [], []
    ranked = sorted(range(len(columns)), key=lambda at: not has_bad_values(columns[at][1]))
    count = len(columns) if len(columns) <= _WHOLE else _IN_VIEW
    in_view, folded = (
        [columns[at] for at in sorted(chosen)]
        for chosen in (ranked[:count], ranked[count:MOST_LISTED])
    )
    blocks: list[Block] = [_table(in_view)]
    if folded:
        left_out = len(columns) - len(in_view) - len(folded)
        title = numbers.counted(len(folded), "more column")
        title += f", and {left_out:,} not listed" * bool(left_out)
        blocks.append(Fold([Span(title, "muted")], [_table(folded)]))
    if any(each.histogram and each.histogram.sampled for _, each in columns):
        blocks.append(Line([Span("histograms are of a sample", "muted")]))
    return blocks, _first_rows(table, columns)


def _table(columns: Sequence[_Column]) -> Table:
    facts = [_facts(name, summary) for name, summary in columns]
    used = [name for name in _ALIGNMENTS if any(each.get(name) for each in facts)]
    rows = [[each.get(name, "") for name in used] for each in facts]
    if "mean ± std" in used:
        # Without a mean, the range runs on under that column.
        rows = [row if row[-1] else row[:-1] for row in rows]
    return Table(used, rows, "".join(_ALIGNMENTS[name] for name in used))


def _facts(name: str, summary: Summary) -> dict[str, Phrase]:
    inner = f" {summary.shape[1:]}" * (len(summary.shape) > 1)
    description = dict(summary.details).get("description", "")
    facts: dict[str, Phrase] = {
        "column": Span(fitting.clipped(name, 40), "strong", (description or name)[:200]),
        "dtype": fitting.clipped(summary.dtype, 24) + inner,
        "missing": cells.spaced(labels.badges(summary, with_index=False)),
        **cells.statistics(summary),
    }
    if summary.unit is not None:
        facts["unit"] = labels.unit_chip(summary)
    elif summary.time_zone:
        facts["unit"] = Span(summary.time_zone, "muted")
    if summary.histogram:
        facts["histogram"] = plots.small_histogram(summary)
    return facts


def _first_rows(table: Summary, columns: Sequence[_Column]) -> list[Fold]:
    read = [(name, each.excerpt.values) for name, each in columns if each.excerpt]
    if not read:
        return []
    shapes = {name: each.shape for name, each in columns}
    shown = {name: value_texts(values, shapes[name]) for name, values in read[:_MOST_ACROSS]}
    rows: list[tuple[Phrase, ...]] = list(zip(*shown.values(), strict=True))
    is_whole = len(rows) >= (table.shape or (1,))[0]
    title = "values" if is_whole else f"first {len(rows)} rows"
    title += f" of the first {len(shown)} columns" * (len(shown) < len(read))
    header = [fitting.clipped(name, _LONGEST_VALUE) for name in shown]
    if index := table.coords.get(0):
        header.insert(0, labels.axis_name(table, 0))
        names = (fitting.clipped(index.labels[at], _LONGEST_VALUE) for at in range(len(rows)))
        rows = [(Span(name, "muted"), *row) for name, row in zip(names, rows, strict=True)]
    body = Table(header, rows, "l" * bool(index) + "r" * len(shown))
    return [Fold([Span(title, "muted")], [body], open=is_whole, in_text=is_whole)]


def value_texts(values: Values, shape: tuple[int, ...]) -> list[str]:
    """A text for each row of the excerpt of a column, whose whole `shape` may have more axes."""
    data = np.ma.getdata(values).ravel()
    if data.dtype.kind in "mM":
        texts = time_texts(data)
    else:
        texts = [f"{item:.8g}" if isinstance(item, np.floating) else str(item) for item in data]
    masked = np.ma.getmaskarray(values).ravel()
    texts = ["--" if hidden else text for text, hidden in zip(texts, masked, strict=True)]
    if len(shape) > 1:
        across, more = len(texts) // len(values), ", …" * (values.shape[1:] != shape[1:])
        rows = (texts[first : first + across] for first in range(0, len(texts), across))
        texts = [f"[{', '.join(row)}{more}]" for row in rows]
    return [fitting.clipped(text, _LONGEST_VALUE) for text in texts]
