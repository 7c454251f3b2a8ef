"""One line of text about an array or a container, for logs and loops."""

import numpy as np

from arrayviz.arrays.brief import reason
from arrayviz.arrays.dtypes import is_time
from arrayviz.arrays.glance import glance
from arrayviz.arrays.inspection import lone_source
from arrayviz.arrays.records import UNKNOWN, Leaf, Stats, Summary
from arrayviz.arrays.source import Source
from arrayviz.arrays.summaries import Depth, summary_of
from arrayviz.arrays.tabulation import tabulate
from arrayviz.arrays.trees import Row, Tree
from arrayviz.render import fitting, numbers
from arrayviz.render.arrays import curves, flags, labels, values
from arrayviz.render.arrays.tree import enclosed, header, is_scalar, named
from arrayviz.render.display import as_text
from arrayviz.render.nodes import Line, Phrase

# Up to this many elements, the values say more than statistics would.
_MOST_VALUES = 8
# A container is given leaf by leaf up to this many arrays or curves, and this many leaves in all.
_MOST_ITEMISED, _MOST_LEAVES = 4, 40
# Characters for a text that is all there is to say, and for one among others.
_LONGEST, _LONGEST_TEXT = 400, 80


def brief(x: object) -> str:
    """One line of text about `x`, for logs and loops.

    Args:
        x: An array, a quantity, a container or model with some in it, or a plain number. What
            cannot be read, such as a tracer under `jit`, is described without its values.

    >>> print(brief(np.array([0.0, 1, 2, 3, 4, 5, 6, 7, 8, np.nan])))
    float64 (10,)  0 … 8  mean 4  std 2.582  1 NaN at [9]  cpu
    >>> print(brief({"loss": np.array(0.25), "step": 7}))
    {loss: 0.25, step: 7}
    """
    if source := lone_source(x):
        line = _of_array(source)
    else:
        line = _of_tree(tabulate(x, Depth.VALUES, with_cards=False))
    # Users' keys and strings must not break the line or drive the terminal.
    return line if line.isprintable() else as_text(Line([line]))


def _of_array(source: Source) -> str:
    summary = source.summary
    if summary.dtype == UNKNOWN:
        return f"{summary.kind}: {summary.unread}"
    if summary.size > _MOST_VALUES and not source.fields and source.gradient is None:
        try:
            with np.errstate(all="ignore"):
                stats = glance(source)
            if stats:
                return _line(summary, _statistics(summary, stats))
        except Exception as error:
            return _line(summary, [reason(error)])
    summary = summary_of(source, Depth.VALUES if summary.size <= _MOST_VALUES else Depth.STATISTICS)
    return _line(summary, _contents(summary))


def _line(summary: Summary, contents: list[str]) -> str:
    devices = labels.devices_label(summary.placement.devices)
    return "  ".join(filter(None, (_title(summary), *contents, devices)))


def _title(summary: Summary) -> str:
    unit = "" if summary.unit is None else f" {labels.unit_label(summary)}"
    if summary.is_table:
        return f"{summary.kind} of {labels.table_size(summary)}"
    title = f"{labels.dtype_label(summary)} {labels.shape_label(summary)}{unit}"
    if summary.stored is not None:
        return f"{title}  {labels.density(summary)}"
    if summary.kind == "Distribution" and summary.size > _MOST_VALUES:
        return f"{title}  means of distributions"
    return f"{title} {summary.time_zone}".rstrip()


def _contents(summary: Summary) -> list[str]:
    stats = summary.stats
    if summary.is_table:
        said = [fitting.clipped(", ".join(map(_of_column, summary.fields)), _LONGEST)]
        said += [summary.unread] * bool(summary.unread)
    elif summary.excerpt and summary.size <= _MOST_VALUES:
        said = [fitting.clipped(values.one_line(summary), _LONGEST)]
        said += _counts(summary, stats) if stats else []
    elif stats:
        said = _statistics(summary, stats)
    elif summary.texts:
        said = [labels.range_label(summary), *(each.text for each in labels.badges(summary, False))]
    else:
        said = [f"{summary.kind}: " * bool(summary.kind) + summary.unread] * bool(summary.unread)
    said += [badge.text for badge in flags.field_badges(summary)]
    if (gradient := summary.gradient) and gradient.stats:
        said.append(f"grad norm {numbers.number(flags.norm(gradient) or 0.0)}")
        said += [f"grad: {count}" for count in _counts(gradient, gradient.stats)]
    return said


def _of_column(column: Leaf) -> str:
    summary = column.summary
    assert summary
    unit = "" if summary.unit is None else labels.unit_label(summary)
    extent = labels.range_label(summary) if summary.stats else summary.dtype
    gaps = [f"({each.text})" for each in labels.badges(summary, False) if each.tone == "warn"]
    return " ".join(filter(None, (f"{column.path}:", extent, unit or summary.time_zone, *gaps)))


def _statistics(summary: Summary, stats: Stats) -> list[str]:
    """Takes `stats` beside the summary, since a copy of that would cost as much as a small read."""
    counts = _counts(summary, stats)
    if stats.min is None or stats.max is None or stats.mean is None or stats.std is None:
        return ["no finite values", *counts]
    if summary.dtype == "bool":
        return [f"{stats.count - stats.zeros:,} true", f"{stats.zeros:,} false", *counts]
    if is_time(summary.dtype):
        return [labels.time_range(summary, stats), *counts]
    digits = numbers.digits_to_tell_apart(stats.min, stats.max)
    magnitude = "magnitude " * ("complex" in summary.dtype)
    low = numbers.number(stats.min, digits)
    if stats.min == stats.max:
        return [f"{magnitude}{'otherwise' if counts else 'all'} {low}", *counts]
    return [
        f"{magnitude}{low} … {numbers.number(stats.max, digits)}",
        f"mean {numbers.number(stats.mean, digits)}",
        f"std {numbers.number(stats.std)}",
        *counts,
    ]


def _counts(summary: Summary, stats: Stats) -> list[str]:
    said = []
    for count, name, first in (
        (stats.nan, labels.nan_name(summary), stats.first_nan),
        (stats.inf, "inf", stats.first_inf),
        (stats.masked, "masked", None),
    ):
        if count:
            place = f"{', first' * (count > 1)} at {numbers.index(first)}" if first else ""
            said.append(f"{count:,} {name}{place}")
    return said + ["local shards only"] * summary.placement.partial


def _of_tree(tree: Tree) -> str:
    rows = tree.leaves
    if tree.root is None:
        named_rows = (f"{row.path}: " * (len(rows) > 1) + _of_row(row, _LONGEST) for row in rows)
        return ", ".join(named_rows)
    is_model = any(row.is_parameter for row in rows)
    is_long = len(rows) > _MOST_LEAVES or sum(not is_scalar(row) for row in rows) > _MOST_ITEMISED
    if is_model or is_long or tree.incomplete:
        totals: list[Phrase] = [*header(tree), *_overall(rows)]
        return as_text(Line([*totals, *flags.totals(rows, with_paths=True)]))
    items = enclosed([named(row, [_of_row(row)], tree) for row in rows], tree)
    return " ".join(as_text(Line([item])) for item in items)


def _of_row(row: Row, longest: int = _LONGEST_TEXT) -> str:
    summary = row.summary
    if summary is None:
        text = fitting.clipped(" ".join(row.text.split("\n")), longest)
        hidden = flags.totals([row], with_paths=True) if len(row.text) > longest else []
        return "  ".join([text, *(as_text(Line([badge])) for badge in hidden)])
    unit = "" if summary.unit is None else f" {labels.unit_label(summary)}"
    if row.curve is not None:
        said = [f"{name} {text}" for name, text in curves.landmarks(row).items() if text]
        said += [badge.text for badge in labels.badges(summary, True) if badge.tone == "bad"]
        return "  ".join([numbers.counted(summary.size, "step") + f" in{unit}" * bool(unit), *said])
    if is_scalar(row):
        return values.one_line(summary) + unit
    if (cause := labels.unread_cause(summary)) != summary.unread and not summary.is_table:
        return f"{_title(summary)}  {cause}"
    return "  ".join(filter(None, (_title(summary), *_contents(summary))))


def _overall(rows: tuple[Row, ...]) -> list[Phrase]:
    """The range and norm of all the floats together, if they were all read and have one unit."""
    counted = [row.counted for row in rows if row.counted and row.curve is None]
    floats = [each for each in counted if "float" in each.dtype and not each.fields]
    length = flags.joint_norm(floats)
    if length is None or len({each.unit for each in floats}) > 1:
        return []
    stats = [each.stats for each in floats if each.stats]
    ends = [end for each in stats for end in (each.min, each.max) if end is not None]
    unit = f" {floats[0].unit}" * bool(floats[0].unit)
    span = f"floats {numbers.number(min(ends))} … {numbers.number(max(ends))}{unit}" if ends else ""
    return [span, f"norm {numbers.number(length)}{unit}"]
