"""The pictures of a card, with a caption that says what was chosen."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from arrayviz.arrays.dtypes import is_time
from arrayviz.arrays.records import Lane, Planes, Scale, Summary
from arrayviz.render import numbers
from arrayviz.render.arrays import labels, maps, plots
from arrayviz.render.arrays.axes import Wording
from arrayviz.render.nodes import Beside, Block, Line, Phrase, Picture, Span, Table


def pictures(summary: Summary, spare: Callable[[list[Block]], float]) -> list[Block]:
    """`spare` gives the bytes of HTML that a card with the given blocks has left."""
    thumbnail = summary.thumbnail
    if not thumbnail:
        return []
    wording = Wording(summary, thumbnail)
    style = wording.style

    @cache
    def left_after(count: int) -> float:
        """The bytes that the first `count` plots leave. Only HTML asks, so text does not pay."""
        if count:
            return left_after(count - 1) - len(plotted[count - 1].uri())
        return (
            math.inf
            if style.width
            else spare(arranged([replace(each, uri=str) for each in plotted]))
        )

    def room(number: int) -> Callable[[], float]:
        return lambda: left_after(number) / (len(plotted) - number)

    def arranged(drawn: list[Picture]) -> list[Block]:
        shown = [_lane_table(drawn, wording)] if len(thumbnail.lanes) > 1 else drawn
        said = Line([Span(" · ".join(caption), "muted")], in_text=not thumbnail.planes)
        return [Beside([*shown, *histograms]), *[said] * bool(caption)]

    if thumbnail.planes:
        caption = _planes_caption(wording)
        plotted = [
            maps.planes_picture(planes, wording, ", ".join(caption), room(number))
            for number, planes in enumerate(thumbnail.planes)
        ]
    else:
        caption, left = _lanes_caption(wording), plots.label_width(wording)
        plotted = [
            plots.line_plot(number, wording, left, "line plot", room(number))
            for number in range(len(thumbnail.lanes))
        ]
    histograms = [plots.histogram(summary.histogram, wording)] if summary.histogram else []
    for picture in (*plotted, *histograms):
        picture.uri = cache(picture.uri)
    return arranged(plotted)


def _lane_table(plotted: list[Picture], wording: Wording) -> Table:
    rows = [
        [_lane_name(lane, wording), plot, *_lane_statistics(lane, wording)]
        for lane, plot in zip(wording.thumbnail.lanes, plotted, strict=True)
    ]
    prefix = "|z| " * ("complex" in wording.summary.dtype)
    return Table(["", "", *(prefix + name for name in ("range", "mean", "std"))], rows, "llrrr")


def _lane_name(lane: Lane, wording: Wording) -> str:
    is_named = any(map(wording.names, wording.thumbnail.layout.stack))
    return labels.shortened(wording.item(lane.where) if is_named else wording.slice(lane.where), 30)


def _lane_statistics(lane: Lane, wording: Wording) -> list[Phrase]:
    own = replace(wording.summary, stats=lane.stats)
    badges = [
        each
        for badge in labels.badges(own, with_index=False)
        for each in (" ", replace(badge, tooltip=""))
    ]
    extent: Phrase = [labels.range_label(own), *badges]
    if lane.stats.mean is None or lane.stats.std is None or is_time(own.dtype):
        return [extent, "", ""]
    return [extent, labels.value_formatter(own)(lane.stats.mean), numbers.number(lane.stats.std)]


def _lanes_caption(wording: Wording) -> list[str]:
    thumbnail = wording.thumbnail
    count, total = len(thumbnail.lanes), _stack_size(wording)
    caption = []
    if total > 1:
        shown = f"{count} of {total:,}" if count < total else count
        caption.append(
            f"{shown} lines along {wording.along(thumbnail.layout.axes)}, each on its own scale"
        )
    for lane in thumbnail.lanes:
        if said := _scale_caption(lane.scale):
            caption.append(f"{_lane_name(lane, wording)} {said}" if count > 1 else said)
    return caption


def _planes_caption(wording: Wording) -> list[str]:
    layout, groups = wording.thumbnail.layout, wording.thumbnail.planes
    last, total = groups[-1], _stack_size(wording)
    what = "heat map" if layout.channel is None else "colour image"
    what = "pattern of non-zeros" if last.is_pattern else what
    if last.is_projection:
        caption = ["projection"]
    elif len(last.wheres) > 1:
        shown = f"{len(last.wheres)} of {total:,}" if len(last.wheres) < total else total
        noun = "planes" if layout.channel is None else "colour images"
        sheet = f"{shown} {noun} along {wording.along(layout.stack)}"
        caption = [f"projection, and {sheet}" if layout.kind == "cube" else sheet]
    else:
        caption = [f"{what} of {wording.slice(last.wheres[0])}" if total > 1 else what]
    if last.part and (len(last.wheres) > 1 or last.is_projection):
        caption.append(last.part)
    if len(last.wheres) > 1 and wording.summary.dims:
        # The planes of a sheet have no room for their axes.
        rows, columns = (wording.along((axis,)) for axis in layout.axes)
        caption.append(f"{rows} {'up' if wording.is_flipped else 'down'}, {columns} across")
    if last.steps != (1, 1):
        blocks = f"{last.steps[0]:,} × {last.steps[1]:,} blocks"
        kept = f"largest of {blocks}" if last.is_pattern else f"means of {blocks}, outliers kept"
        caption.append(kept)
    elif groups[0].is_projection:
        caption.append("outliers kept")
    if any(planes.marks_most for planes in groups):
        caption.append("only blocks that are mostly bad are marked")
    if any(planes.lone_outliers is not None for planes in groups):
        caption.append("lone outliers ringed")
    if layout.channel is not None:
        return caption + _colour_caption(last, wording)
    if all(planes.ends == (0, 0) for planes in groups):
        caption.append("zero throughout")
    said = (_scale_caption(planes.scale) for planes in groups)
    return caption + (list(dict.fromkeys(filter(None, said))) or ["linear scale"])


def _scale_caption(scale: Scale) -> str:
    """Empty for a linear scale that covers everything."""
    if scale.stretch != "linear":
        return f"{scale.stretch} scale" + ", clipped" * scale.clips
    return "" if not scale.clips else "clipped" if scale.is_given else "robust scale, clipped"


def _colour_caption(planes: Planes, wording: Wording) -> list[str]:
    scale = planes.scale
    stretch = [f"{scale.stretch} scale"] * (scale.stretch != "linear")
    if (scale.low, scale.high) in ((0, 1), (0, 255)) and not scale.clips:
        return stretch
    ends = f"black at {wording.value(scale.low, 3)}, white at {wording.value(scale.high, 3)}"
    return [*stretch, ends + ", clipped" * scale.clips]


def _stack_size(wording: Wording) -> int:
    thumbnail = wording.thumbnail
    return math.prod(len(thumbnail.indices[axis]) for axis in thumbnail.layout.stack)
