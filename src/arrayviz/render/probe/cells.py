"""What is said of one row of a probe."""

import math

from arrayviz.render import numbers
from arrayviz.render.arrays.labels import share
from arrayviz.render.excerpt import clipped, location
from arrayviz.render.nodes import Inline, Phrase, Span
from arrayviz.render.probe.trend import trend_picture
from arrayviz.trace.probe.records import Row
from arrayviz.trace.promotion.dtypes import short_dtype

Cells = dict[str, Phrase]
# The columns after the source, each with its alignment.
COLUMNS = {
    "array": "l",
    "unit": "l",
    "range": "l",
    "mean ± std": "l",
    "zeros": "r",
    "bad": "l",
    "off by": "r",
    "error": "r",
    "turns": "l",
    "": "l",
}
# A last cell, without which the end of a chip before it would be cut off.
MARGIN = Span(" ", "muted")


def where(row: Row) -> str:
    return location(row.span) if row.span else ""


def typed(row: Row) -> str:
    return f"{short_dtype(row.dtype)}[{','.join(map(str, row.shape))}]"


def error_text(error: float) -> str:
    return (
        f"{error:.1e}".replace("e-0", "e-")
        if 0 < error < 0.1
        else numbers.number(error, 3 if error >= 1 else 2)
    )


def named(row: Row, width: int = 90) -> list[Phrase]:
    """The line in full, for a headline."""
    items: list[Phrase] = [Span(where(row), "muted")] if where(row) else []
    items += [Span(row.module, "neutral")] if row.module else []
    items.append(Span(clipped(row.source, width), "code"))
    return [*items, Span("backward", "info")] if row.backward else items


def bad_counts(row: Row) -> list[tuple[int, str]]:
    counts = [(row.stats.nan, "NaN"), (row.stats.inf, "inf")] if row.stats else []
    return [each for each in counts if each[0]]


def cells_of(row: Row, is_growth: bool, is_marked: bool) -> Cells:
    cells: Cells = {"array": typed(row), **_statistics(row)}
    if is_marked:
        cells[""] = MARGIN
    if row.unit is not None:
        cells["unit"] = Span(clipped(row.unit or "1", 24), "unit")
    if counts := bad_counts(row):
        text = ", ".join(f"{count:,} {name}" for count, name in counts)
        cells["bad"] = Span(text, "bad" if is_marked else "strong")
    if row.error is not None and row.max_abs is not None:
        cells["off by"] = Span(error_text(row.max_abs), "muted")
        text = error_text(row.error)
        cells["error"] = Span(text, "warn") if is_growth else text
    if row.loop:
        turns: list[Inline] = [f"×{row.runs:,}"]
        if (trend := row.loop.trend) and len(trend.starts) > 1:
            turns[:0] = trend_picture(trend), " "
        cells["turns"] = turns
    return cells


def _statistics(row: Row) -> Cells:
    stats = row.stats
    if stats is None:
        return {"range": Span("not read" if math.prod(row.shape) else "empty", "muted")}
    if stats.min is None or stats.max is None:
        return {}
    if row.dtype == "bool":
        return {"range": f"{share(stats.count - stats.zeros, stats.count)} true"}
    if stats.min == stats.max:
        return {"range": "all " * (stats.count > 1) + numbers.number(stats.min)}
    digits = numbers.digits_to_tell_apart(stats.min, stats.max) - 1
    low, high, mean = (
        numbers.number(each or 0, digits) for each in (stats.min, stats.max, stats.mean)
    )
    size = stats.count + stats.nan + stats.inf
    return {
        "range": f"{low} … {high}",
        "mean ± std": f"{mean} ± {numbers.number(stats.std or 0.0, 3)}",
        "zeros": share(stats.zeros, size) if stats.zeros else "",
    }
