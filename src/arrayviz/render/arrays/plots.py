"""The line plots and the histogram of a card."""

import math
from collections.abc import Callable

import numpy as np

from arrayviz.arrays import framing
from arrayviz.arrays.records import Curve, Histogram, Lane, Scale, Summary, Values
from arrayviz.render import svg
from arrayviz.render.arrays import axes, colours, rasters
from arrayviz.render.arrays.axes import Wording
from arrayviz.render.nodes import Phrase, Picture, Span
from arrayviz.render.theme import ACCENTS, CATEGORIES, INK

_HISTOGRAM_SIZE, _SMALL_HISTOGRAM_SIZE = (160, 84), (96, 15)
# Room above a plot for its top label, and below it for a row of text.
_TOP, _ROW = 6, 14
_MOST_DOTS, _MOST_SHARP_MARKS = 60, 12
# Without the pink, which is too like the mark of a NaN.
_INKS = (*CATEGORIES[:3], *CATEGORIES[4:], INK)
_BARS = " ▁▂▃▄▅▆▇█"


def label_width(wording: Wording) -> int:
    """The room on the left of every lane, so that they line up."""
    ends = (end for lane in wording.thumbnail.lanes for end in _lane_ends(lane, wording))
    return 6 + svg.text_width(*ends)


def _lane_ends(lane: Lane, wording: Wording) -> tuple[str, str]:
    """The labels of the bottom and the top. None if the table of lanes has them as the range."""
    is_range = (lane.scale.low, lane.scale.high) == lane.ends
    if len(wording.thumbnail.lanes) > 1 and len(lane.curves) == 1 and is_range:
        return "", ""
    bottom, top = wording.ends(lane.scale, *lane.ends)
    return bottom * (lane.scale.low != lane.scale.high), top


def line_plot(
    number: int, wording: Wording, left: int, alt: str, room: Callable[[], float]
) -> Picture:
    """One lane, with `left` pixels for its labels. The last has the axis and the key."""
    thumbnail = wording.thumbnail
    lane, (width, height) = thumbnail.lanes[number], thumbnail.lane_size
    (axis,), scale = thumbnail.layout.axes, lane.scale
    blocks = len(lane.curves[0].lows)
    across = np.arange(blocks) / (blocks - 1) if blocks > 1 else np.array([0.5])
    inks = _INKS if len(lane.curves) > 1 else [_INKS[number]]
    footer, below = _footer(wording, axis) if lane is thumbnail.lanes[-1] else ("", 4)
    size = (left + width + 4, _TOP + height + below)

    def draw() -> str:
        bottom, top = _lane_ends(lane, wording)
        frame = (
            rasters.CHEQUER * ("url(#m)" in footer or "masked" in lane.gaps)
            + _rule(height + 2, width)
            + _zero_rule(scale, width, height)
            + svg.label(-6, 5 if bottom else height / 2 + 4, top, "end") * bool(top)
            + svg.label(-6, height + 2, bottom, "end") * bool(bottom)
            + footer
        )
        # Noise takes many bytes, and looks the same in wider columns.
        for pitch in (1, 2, 3, 5, 10, 30):
            marks = _bad_columns(across, lane, width, height, max(pitch, 3))
            marks += _clip_marks(across, lane, width, height, max(2 * pitch, 6))
            curves = "".join(
                _curve(across, curve, scale, (width, height), pitch, ink)
                for curve, ink in zip(lane.curves, inks, strict=False)
            )
            uri = svg.image(*size, svg.shifted(left, _TOP, frame + marks + curves))
            if len(uri) <= room():
                break
        return uri

    def sketch() -> str:
        return "  ".join(
            f"{_sparkline(across, curve, scale, 47 // len(lane.curves))} {curve.name}".rstrip()
            for curve in lane.curves
        )

    return Picture(draw, *size, alt, sketch)


def _footer(wording: Wording, axis: int) -> tuple[str, int]:
    """The indices and the key under the lanes, and their height."""
    thumbnail = wording.thumbnail
    width, height = thumbnail.lane_size
    length = len(thumbnail.indices[axis])
    if named := wording.ticks(axis, width, 10):
        # The first and the last point are at the very ends of a line.
        ticks = [((at * length - 0.5) / max(length - 1, 1), name) for at, name in named]
        body, below = axes.column_names(ticks, width, height + 2)
    else:
        title = wording.axis_title(axis)
        body, rows = axes.under_axis(wording.first_and_last(axis), title, width, height + _ROW)
        below = _ROW + 2 + 12 * (rows - 1)
    kinds = [kind for kind in axes.MARKS if any(kind in lane.gaps for lane in thumbnail.lanes)]
    key, key_width = wording.key(kinds)
    for curve, ink in zip(thumbnail.lanes[0].curves, _INKS, strict=False):
        if curve.name:
            key += f'<g fill="{ink}">{svg.label(key_width, 0, f"— {curve.name}")}</g>'
            key_width += 50
    if not key:
        return body, below
    below += _ROW * bool(named or wording.axis_title(axis))
    return body + svg.shifted((width - key_width) // 2, height + below - 2, key), below


def histogram(record: Histogram, wording: Wording) -> Picture:
    scale, style, (width, height) = record.scale, wording.style, _HISTOGRAM_SIZE
    if wording.thumbnail.layout.kind == "histogram":
        width = style.width or framing.LINE[0]
        height = style.height or width // 3
    stats, origin = wording.summary.stats, wording.thumbnail.origin
    assert stats and stats.min is not None and stats.max is not None
    low, high = record.nonzero_ends or (float(stats.min - origin), float(stats.max - origin))
    ends = wording.ends(scale, low, high)
    heights, tails, notes = _bars(record, low, high)
    note = ", ".join(notes)
    width = max(width, svg.text_width("".join(ends)) + 12, svg.text_width(note))
    note_row = 1 if svg.text_width(note) + 2 * svg.text_width(*ends) <= width else 2
    full_height = _TOP + height + 2 + _ROW * (note_row if note else 1)
    title = f"histogram, {note}" if note else "histogram"

    def draw() -> str:
        body = (
            _strokes(heights, tails, width, height)
            + _rule(height + 2, width)
            + _axis_ends(width, height, *ends)
            + svg.label(width / 2, height + note_row * _ROW, note, "middle") * bool(note)
        )
        return svg.image(width, full_height, svg.shifted(0, _TOP, body))

    return Picture(draw, width, full_height, title, lambda: f"{_sketch(heights)}  {title}")


def small_histogram(summary: Summary) -> Phrase:
    """For a row of a table. What is unusual about its bars is said beside it."""
    record, stats = summary.histogram, summary.stats
    assert record and stats and stats.min is not None and stats.max is not None
    low, high = float(stats.min - record.origin), float(stats.max - record.origin)
    heights, tails, notes = _bars(record, low, high)
    (width, height), said = _SMALL_HISTOGRAM_SIZE, [each for each in notes if each != "sampled"]
    # Text has room for half as many bars.
    halved = np.maximum.reduceat(heights, np.arange(0, len(heights), 1 + len(heights) // 18))
    picture = Picture(
        lambda: svg.image(width, height + 2, _strokes(heights, tails, width, height)),
        width,
        height + 2,
        ", ".join(["histogram", *notes]),
        lambda: _sketch(halved),
    )
    is_log = any(each.startswith("log") for each in said)
    return [picture, *[Span(" log", "muted", ", ".join(said))] * is_log]


def _bars(record: Histogram, low: float, high: float) -> tuple[Values, list[int], list[str]]:
    """Their heights from 0 to 1, how many values are clipped at each end, and remarks."""
    scale, counts = record.scale, record.counts.copy()
    if record.sampled:
        # The least and the greatest value are there, even if the sample missed them.
        counts[0], counts[-1] = (
            max(counts[0], low == scale.low),
            max(counts[-1], high == scale.high),
        )
    filled = sorted(count for count in counts.tolist() if count) or [0]
    # A peak, such as a sky's background or a sparse matrix's zeros, must not flatten the rest.
    is_log = filled[-1] > 20 * filled[(len(filled) - 1) // 2]
    # What is clipped stands apart, as a paler bar at its end.
    tails = [max(record.below, low < scale.low), max(record.above, high > scale.high)]
    bars = np.array([tails[0]] * bool(tails[0]) + counts.tolist() + [tails[1]] * bool(tails[1]))
    bars = np.log1p(bars) if is_log else bars
    heights = bars / max(bars.max(), 1e-9)
    notes = ["non-zeros"] * bool(record.nonzero_ends) + ["sampled"] * record.sampled
    notes += ["log bins"] * (scale.stretch == "log") + ["clipped"] * any(tails)
    return heights, tails, notes + ["log counts"] * is_log


def _strokes(heights: Values, tails: list[int], width: int, height: int) -> str:
    step = width / len(heights)
    strokes = [
        f"M{(slot + 0.5) * step:.1f} {height + 2}v-{1 + int(height * share)}" * (share > 0)
        for slot, share in enumerate(heights.tolist())
    ]
    pale = (strokes.pop(0) if tails[0] else "") + (strokes.pop() if tails[1] else "")
    return (
        f'<g stroke-width="{max(step - 1, step * 0.7):.1f}" opacity=".6">'
        f'<path d="{"".join(strokes)}" stroke="{ACCENTS["info"]}"/>'
        + f'<path d="{pale}" stroke="{ACCENTS["warn"]}"/>' * bool(pale)
        + "</g>"
    )


def _sketch(heights: Values) -> str:
    return "".join(_BARS[math.ceil(8 * share)] for share in heights.tolist())


def _rule(y: float, width: int, style: str = "") -> str:
    return f'<path d="M0 {y:.0f}.5h{width}" stroke="{INK}" opacity=".45" {style}/>'


def _zero_rule(scale: Scale, width: int, height: int) -> str:
    if not scale.low < 0 < scale.high:
        return ""
    y = height * (1 - colours.positions(np.zeros(1), scale)[0])
    return _rule(y, width, 'stroke-dasharray="2 3"')


def _axis_ends(width: int, height: int, first: str, last: str) -> str:
    return svg.label(0, height + _ROW, first) + svg.label(width, height + _ROW, last, "end")


def _envelope(across: Values, curve: Curve, scale: Scale, steps: int) -> tuple[Values, ...]:
    """Each column that has blocks, with the lowest and the highest of them from 0 to 1."""
    columns = np.rint(across * steps).astype(np.intp)
    starts = np.flatnonzero(np.concatenate([[True], columns[1:] != columns[:-1]]))
    ends = np.array([np.fmin.reduceat(curve.lows, starts), np.fmax.reduceat(curve.highs, starts)])
    return columns[starts], *colours.positions(ends, scale)


def _sparkline(across: Values, curve: Curve, scale: Scale, steps: int) -> str:
    _, lows, highs = _envelope(across, curve, scale, steps)
    # Of a column's two ends, the one further from the line's middle, so that spikes show.
    middles = np.sort((lows + highs)[np.isfinite(lows)]) / 2
    middle = middles[len(middles) // 2] if len(middles) else 0.5
    extreme = np.where(highs - middle > middle - lows, highs, lows)
    return "".join(_BARS[0 if math.isnan(y) else 1 + round(7 * y)] for y in extreme.tolist())


def _curve(
    across: Values, curve: Curve, scale: Scale, size: tuple[int, int], pitch: int, ink: str
) -> str:
    width, height = size
    columns, lows, highs = _envelope(across, curve, scale, width // pitch)
    # In quarter pixels, since whole numbers are short and quick to write.
    bottoms, tops = np.fmax(4 * height * (1 - np.array([lows, highs])), -1).astype(int).tolist()
    path, pen_x, pen_y = [], 0, -1
    for x, bottom, top in zip((columns * pitch).tolist(), bottoms, tops, strict=True):
        # The pen enters a column at its nearer end, so that a smooth line does not double back.
        first, last = (top, bottom) if 2 * pen_y < top + bottom else (bottom, top)
        if bottom >= 0 and pen_y < 0:
            path.append(f"M{x} {first}V{last}")
        elif bottom >= 0:
            path.append(f"l{x - pen_x} {first - pen_y}" + (f"V{last}" if last != first else ""))
        pen_x, pen_y = x, last
    line = (
        f'<path d="{"".join(path)}" transform="scale(1 .25)" fill="none" stroke="{ink}" '
        f'stroke-width="{max(1.3, pitch * 0.7):.1f}" stroke-linejoin="round" '
        'stroke-linecap="round" vector-effect="non-scaling-stroke"/>'
    )
    if len(across) > _MOST_DOTS:
        return line
    points = zip((columns * pitch).tolist(), tops, strict=True)
    dots = "".join(f"M{x} {y / 4:g}h0" for x, y in points if y >= 0)
    return (
        f'{line}<path d="{dots}" stroke="{ink}" stroke-width="{min(4.5, height / 10):g}" '
        'stroke-linecap="round"/>'
    )


def _clip_marks(across: Values, lane: Lane, width: int, height: int, pitch: int) -> str:
    """Arrowheads where the line leaves its scale."""
    if not lane.scale.clips:
        return ""
    over = np.any([curve.highs > lane.scale.high for curve in lane.curves], axis=0)
    under = np.any([curve.lows < lane.scale.low for curve in lane.curves], axis=0)
    path = "".join(
        f"M{x - 3} {y}h6l-3 {tip}"
        for flags, y, tip in ((over, -1, -5), (under, height, 5))
        for x in _columns(across[flags], width, pitch)
    )
    return f'<path d="{path}" fill="{ACCENTS["warn"]}"/>'


def _columns(across: Values, width: int, pitch: int) -> list[int]:
    """The pixels of `across`, with no more than one in each `pitch`."""
    pixels = np.rint(across * width).astype(int)
    return list(pixels[np.diff(pixels // pitch, prepend=-1) > 0].tolist())


def _bad_columns(across: Values, lane: Lane, width: int, height: int, pitch: int) -> str:
    marks = []
    for kind, flags in lane.gaps.items():
        columns = _columns(across[flags], width, pitch)
        path = "".join(f"M{x} 0v{height}" for x in columns)
        is_few = np.count_nonzero(flags) <= _MOST_SHARP_MARKS
        pen = 'stroke-width="2"' if is_few else f'stroke-width="{pitch}" opacity=".3"'
        marks.append(f'<path d="{path}" stroke="{axes.MARKS[kind]}" {pen}/>')
    return "".join(marks)
