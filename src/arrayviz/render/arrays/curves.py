"""A curve for each number that a loop recorded at every step."""

from collections.abc import Sequence

import numpy as np

from arrayviz.arrays.records import Summary, Values
from arrayviz.arrays.trees import Row
from arrayviz.render import fitting, numbers, svg
from arrayviz.render.arrays import labels, values
from arrayviz.render.nodes import (
    Beside,
    Block,
    Code,
    Drawers,
    Fold,
    Line,
    Phrase,
    Picture,
    Span,
    Stack,
    Table,
)
from arrayviz.render.theme import ACCENTS, RULE

_MOST_CURVES, _MOST_LISTED = 16, 200
_SIZE_ALONE, _SIZE = (560, 120), (370, 64)
# Up to this many steps, the values are in view as well.
_FEW_STEPS = 24
# Bytes that the printed values of all the curves share.
_ROOM_FOR_VALUES = 30_000
# Positive values get a logarithmic axis if the greatest is this many times the least.
_LOG_RATIO = 100
_BARS = "▁▂▃▄▅▆▇█"
_SKETCH_WIDTH = 40


def curves(rows: Sequence[Row]) -> list[Block]:
    """A small plot for each row, those with bad values if there are too many, then the values."""
    ranked = sorted(range(len(rows)), key=lambda number: not rows[number].bad)
    shown = [rows[number] for number in sorted(ranked[:_MOST_CURVES])]
    blocks: list[Block] = [Beside([_plot(row, is_alone=len(rows) == 1) for row in shown])]
    if rest := [rows[number] for number in sorted(ranked[_MOST_CURVES:])]:
        body = [[fitting.path(row.path, 40), *landmarks(row).values()] for row in rest]
        listed = Table(["path", *landmarks(rest[0])], body[:_MOST_LISTED], "lllll")
        title = f"{numbers.counted(len(rest), 'more curve')}, {len(listed.rows)} of them listed"
        blocks.append(Fold([Span(title, "muted")], [listed]))
    printed: list[Block] = []
    for row in shown:
        if row.summary and row.summary.excerpt:
            _, text = values.printed(row.summary.excerpt, _ROOM_FOR_VALUES // len(shown))
            printed += [*[Line([_name(row)])] * (len(rows) > 1), Code(text.split("\n"))]
    are_few = all(row.summary and row.summary.size <= _FEW_STEPS for row in shown)
    return [*blocks, Drawers([Fold([Span("values", "muted")], printed, are_few, are_few)])]


def _name(row: Row) -> Span:
    return Span(fitting.path(row.path.removeprefix("[:]."), 44), "strong", row.path)


def _plot(row: Row, is_alone: bool) -> Block:
    summary, curve = row.summary, row.curve
    assert summary and curve is not None
    steps = np.flatnonzero(~np.ma.getmaskarray(curve))
    recorded = np.ma.getdata(curve)[steps].astype(np.float64)
    is_log = _is_logarithmic(summary)
    title: list[Phrase] = [_name(row)] * (row.path != "[:]")
    if summary.unit is not None:
        title.append(Span(labels.unit_label(summary), "unit"))
    if len(steps) < curve.size:
        title.append(Span(f"at {len(steps):,} of {curve.size:,} steps", "muted"))
    if is_log:
        title.append(Span("log scale", "muted"))
    title += [badge for badge in labels.badges(summary, with_index=True) if badge.tone == "bad"]
    facts = [(Span(f"{name} ", "muted"), text) for name, text in landmarks(row).items() if text]
    lines = [title], [facts] if is_alone else [facts[:2], facts[2:]]
    above, below = ([Line(items) for items in each if items] for each in lines)
    size = _SIZE_ALONE if is_alone else _SIZE
    return Stack([*above, _picture(steps / (curve.size - 1), recorded, is_log, size), *below])


def landmarks(row: Row) -> dict[str, str]:
    """The first, last, least and greatest value of a curve, the extremes with their steps."""
    summary, curve = row.summary, row.curve
    assert summary and curve is not None
    steps = np.flatnonzero(~np.ma.getmaskarray(curve))
    recorded = np.ma.getdata(curve)[steps]
    if recorded.dtype.kind not in "iu":
        recorded = recorded.astype(np.float64)
    finite = np.flatnonzero(np.isfinite(recorded))
    text = labels.value_formatter(summary) if finite.size else numbers.number
    facts = {"first": text(recorded[0].item()), "last": text(recorded[-1].item())}
    for name, find in (("least", np.argmin), ("greatest", np.argmax)):
        facts[name] = ""
        if finite.size:
            position = finite[find(recorded[finite])]
            facts[name] = f"{text(recorded[position].item())} at [{steps[position]}]"
    return facts


def _is_logarithmic(summary: Summary) -> bool:
    stats = summary.stats
    if not stats or stats.min is None or stats.max is None or "float" not in summary.dtype:
        return False
    return stats.min > 0 and stats.max > _LOG_RATIO * stats.min


def _picture(across: Values, recorded: Values, is_log: bool, size: tuple[int, int]) -> Picture:
    """`across` is how far along each recorded value is, from 0 to 1."""
    with np.errstate(all="ignore"):
        heights = _from_0_to_1(np.log(recorded) if is_log else recorded)
    return Picture(
        lambda: svg.image(*size, _drawing(across, heights, *size)),
        *size,
        "the value at each step",
        lambda: _sketch(across, heights),
    )


def _from_0_to_1(recorded: Values) -> Values:
    """NaN for what is not finite."""
    finite = np.isfinite(recorded)
    # Halves, whose differences cannot overflow.
    halves = np.where(finite, recorded / 2, np.nan)
    low, high = (np.nanmin(halves), np.nanmax(halves)) if finite.any() else (0, 0)
    return np.asarray((halves - low) / (high - low) if high > low else halves * 0 + 0.5)


def _drawing(across: Values, heights: Values, width: int, height: int) -> str:
    xs, ys = 3 + across * (width - 6), height - 3 - heights * (height - 6)
    is_bad = np.isnan(ys)
    marks = "".join(f"M{x} 0v{height}" for x in np.unique(xs[is_bad].round().astype(int)))
    body = f'<path d="M0 {height - 0.5}h{width}" stroke="{RULE}"/>'
    if marks:
        body += f'<path d="{marks}" stroke="{ACCENTS["bad"]}" stroke-width="2" opacity=".55"/>'
    xs, ys = xs[~is_bad], ys[~is_bad]
    if not xs.size:
        return body
    least = ys.argmax()
    dot = f'<circle cx="{xs[least]:.1f}" cy="{ys[least]:.1f}" r="2.6" fill="{ACCENTS["good"]}"/>'
    if xs.size > width:
        # Each column of pixels keeps its extremes, so that no spike is lost.
        columns, starts = np.unique(xs.round(), return_index=True)
        ends = np.minimum.reduceat(ys, starts), np.maximum.reduceat(ys, starts)
        xs, ys = columns.repeat(2), np.stack(ends, axis=1).ravel()
    points = " ".join(f"{x:.4g},{y:.3g}" for x, y in zip(xs.round(1), ys.round(1), strict=True))
    stroke = f'stroke="{ACCENTS["info"]}" stroke-width="1.3" stroke-linejoin="round"'
    return f'{body}<polyline points="{points}" fill="none" {stroke}/>{dot}'


def _sketch(across: Values, heights: Values) -> str:
    """A bar for the mean of each stretch, or "!" if that has a bad value."""
    stretches = np.minimum(across * _SKETCH_WIDTH, _SKETCH_WIDTH - 1).astype(int)
    counts = np.bincount(stretches)
    means = np.bincount(stretches, heights)[counts > 0] / counts[counts > 0]
    return "".join("!" if np.isnan(mean) else _BARS[round(mean * 7)] for mean in means)
