"""Where the errors are and how large, drawn by the plots of an array's card."""

from dataclasses import replace

import numpy as np

from arrayviz.arrays import layouts
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.records import Curve, Lane, Layout, Planes, Scale, Stats, Summary, Thumbnail
from arrayviz.comparison.records import Comparison, ErrorMap
from arrayviz.render.arrays import maps, plots
from arrayviz.render.arrays.axes import Wording
from arrayviz.render.nodes import Beside, Block, Line, Picture, Span

_PICTURE_BYTES = 20_000


def pictures(record: Comparison) -> list[Block]:
    if not (errors := record.error_map):
        return []
    shape = record.expected.shape
    stats = HostPart(errors.cells, (0,) * errors.cells.ndim).tally().stats()
    summary = Summary("", shape, "float64", 0, record.expected.placement, stats=stats)
    layout = Layout("line" if len(errors.axes) == 1 else "heatmap", errors.axes)
    thumbnail = Thumbnail(layout, tuple(map(range, shape)), 0)
    caption = _caption(record, errors)
    draw = _line if layout.kind == "line" else _heat_map
    drawn = [draw(errors, stats, Wording(summary, thumbnail), caption)]
    if histogram := record.histogram:
        ends = replace(stats, min=histogram.scale.low, max=histogram.scale.high)
        bars = plots.histogram(histogram, Wording(replace(summary, stats=ends), thumbnail))
        # Text has no room for the scale, without which the bars say nothing.
        drawn.append(replace(bars, sketch=str))
        caption += " · histogram of the errors that are not zero"
    return [Beside(drawn), Line([Span(caption, "muted")], in_text=False)]


def _caption(record: Comparison, errors: ErrorMap) -> str:
    shape = record.expected.shape
    others = tuple(a for a, length in enumerate(shape) if length > 1 and a not in errors.axes)
    spans = []
    if max(errors.steps) > 1:
        spans.append(f"in each block of {' × '.join(f'{step:,}' for step in errors.steps)}")
    if others:
        spans.append(f"along {layouts.axes_named(others)}")
    caption = "absolute error" + f", the largest {' and '.join(spans)}" * bool(spans)
    return caption + "; an unmatched mask is marked as inf" * any(
        gap.kind == "masked" for gap in record.gaps
    )


def _line(errors: ErrorMap, stats: Stats, wording: Wording, alt: str) -> Picture:
    cells, top = errors.cells, float(stats.max or 0)
    highs = np.where(np.isfinite(cells), cells, np.nan)
    flags = {"nan": np.isnan(cells), "inf": np.isinf(cells)}
    gaps = {kind: each for kind, each in flags.items() if each.any()}
    curve = Curve("", highs, highs)
    lane = Lane((None,), (curve,), gaps, Scale(0.0, top or 1.0), (0.0, top), stats)
    thumbnail = replace(wording.thumbnail, lanes=(lane,), lane_size=errors.size)
    wording = replace(wording, thumbnail=thumbnail)
    plot = plots.line_plot(0, wording, plots.label_width(wording), alt, lambda: _PICTURE_BYTES)
    return replace(plot, sketch=lambda: f"{plot.sketch()}  {alt}" if top else "")


def _heat_map(errors: ErrorMap, stats: Stats, wording: Wording, alt: str) -> Picture:
    cells, top = errors.cells[np.newaxis], float(stats.max or 0)
    # One wrong element in millions is a speck, so the largest error gets a ring.
    ringed = np.zeros(cells.shape, bool)
    ringed.flat[np.argmax(cells == top)] = top > 0
    planes = Planes(
        ((None,) * len(wording.summary.shape),),
        cells[..., np.newaxis],
        errors.steps,
        Scale(0.0, top or 1.0),
        (0.0, top),
        errors.size,
        lone_outliers=ringed,
    )
    return maps.planes_picture(planes, wording, alt, lambda: _PICTURE_BYTES)
