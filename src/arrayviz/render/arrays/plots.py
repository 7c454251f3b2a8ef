"""The line plot, the heat map and the histogram of a card."""

import math
from html import escape

import numpy as np

from arrayviz.arrays.preview import plot_origin
from arrayviz.arrays.records import Index, Spread, Thumbnail, Values
from arrayviz.render import svg
from arrayviz.render.arrays import colours
from arrayviz.render.arrays.colours import fractions
from arrayviz.render.arrays.labels import Formatter
from arrayviz.render.nodes import Picture
from arrayviz.render.theme import ACCENTS, INK

_BLUE = ACCENTS["info"]
_PLOT_HEIGHT = 84
_LINE_WIDTH = 360
_MAP_WIDTH, _MAP_HEIGHT, _LARGEST_CELL, _THINNEST_MAP = 360, 150, 22, 14
_HISTOGRAM_WIDTH, _MOST_BINS = 160, 40
# Room above a plot for its top label, and below it for the axis.
_TOP, _BOTTOM = 6, 16
_MOST_RINGS = 12
_BARS = " ▁▂▃▄▅▆▇█"


def line_plot(thumbnail: Thumbnail, lengths: Index, text: Formatter, caption: str) -> Picture:
    (length,) = lengths
    values = np.ma.filled(thumbnail.values, np.nan)
    low, high = _finite_range(values)
    top_label, bottom_label = text(high), text(low)
    left = _text_width(top_label, bottom_label) + 6
    width, height = left + _LINE_WIDTH + 4, _TOP + _PLOT_HEIGHT + _BOTTOM
    across = thumbnail.positions[0] / (length - 1)
    up = fractions(np.where(np.isfinite(values), values, np.nan), low, high)

    def draw() -> str:
        zero = _PLOT_HEIGHT * (1 - fractions(np.zeros(1), low, high)[0]) if low < 0 < high else None
        body = (
            _rule(_PLOT_HEIGHT + 2, _LINE_WIDTH)
            + ("" if zero is None else _rule(zero, _LINE_WIDTH, 'stroke-dasharray="2 3"'))
            + _bad_columns(across, thumbnail.values)
            + _curve(across, up)
            + svg.label(-6, 5, top_label, "end")
            + svg.label(-6, _PLOT_HEIGHT + 2, bottom_label, "end") * (low != high)
            + _axis_ends(_LINE_WIDTH, _PLOT_HEIGHT, "0", f"{length - 1:,}")
            + _caption(_LINE_WIDTH / 2, _PLOT_HEIGHT + 14, caption, thumbnail.values, "middle")
        )
        return svg.image(width, height, _shifted(left, _TOP, body))

    def sketch() -> str:
        _, lows, highs = _envelope(across, up, 47)
        extreme = np.where(highs - 0.5 > 0.5 - lows, highs, lows)
        bars = "".join(_BARS[0 if math.isnan(y) else 1 + round(7 * y)] for y in extreme.tolist())
        return f"{bars}  {caption}"

    return Picture(draw, width, height, f"line plot {caption}".rstrip(), sketch)


def heat_map(thumbnail: Thumbnail, lengths: Index, text: Formatter, caption: str) -> Picture:
    rows, columns = lengths
    cell = min(_MAP_WIDTH / columns, _MAP_HEIGHT / rows, _LARGEST_CELL)
    cell = int(cell) if cell >= 4 else cell
    across = round(max(columns * cell, min(columns * _THINNEST_MAP, 96)))
    down = round(max(rows * cell, min(rows * _THINNEST_MAP, _PLOT_HEIGHT + 2)))
    scale = colours.scale_for(*_finite_range(np.ma.filled(thumbnail.values, np.nan)))
    last_row, ends = f"{rows - 1:,}", (text(scale.high), text(scale.low))
    left, bar = _text_width(last_row) + 5, max(down, 40)
    legend = 7 * len(_bad_flags(thumbnail.values))
    width = left + max(across + 24 + _text_width(*ends), _text_width(caption + " " * legend))
    height = _TOP + bar + _BOTTOM + 14 * bool(caption or legend)

    def draw() -> str:
        pixels = svg.data_uri("image/png", colours.png(thumbnail.values, scale))
        body = (
            f'<image href="{pixels}" width="{across}" height="{down}" preserveAspectRatio="none" '
            f'style="image-rendering:{"auto" if thumbnail.sampled else "pixelated"}"/>'
            + _rings(thumbnail.values, across, down) * (cell < 6)
            + svg.label(-5, 9, "0", "end")
            + svg.label(-5, down - 1, last_row, "end") * (rows > 1)
            + _axis_ends(across, down - 2, "0", f"{columns - 1:,}" * (columns > 1))
            + _shifted(across + 10, 0, _colour_bar(scale, bar, *ends))
            + _caption(0, bar + 26, caption, thumbnail.values, "start")
        )
        return svg.image(width, height, _shifted(left, _TOP, body))

    return Picture(draw, width, height, f"heat map {caption}".rstrip())


def bin_counts(spread: Spread, low: float, high: float) -> list[int]:
    """Counts in equal bins from `low` to `high`, the array's minimum and maximum."""
    values = np.ma.filled(spread.values, np.nan)
    values = values[np.isfinite(values)]
    origin = plot_origin(low, high)
    low, high = low - origin, high - origin
    bins = min(_MOST_BINS, max(5, round(1.5 * math.sqrt(values.size))))
    if isinstance(low, int):
        # Bins that hold unequal numbers of integers would draw a comb.
        width = math.ceil((high - low + 1) / bins)
        bins, places = int(high - low) // width + 1, (values - low) / width
    else:
        places = fractions(values, low, high) * bins
    return list(np.bincount(places.astype(np.intp).clip(0, bins - 1), minlength=bins).tolist())


def histogram(spread: Spread, low: float, high: float, text: Formatter) -> Picture:
    counts, ends = bin_counts(spread, low, high), (text(low), text(high))
    tallest = max(*counts, 1)
    width = max(_HISTOGRAM_WIDTH, _text_width(*ends) * 2 + 12 + 48 * spread.sampled)
    height = _TOP + _PLOT_HEIGHT + _BOTTOM
    title = "sampled histogram" if spread.sampled else "histogram"

    def draw() -> str:
        step = width / len(counts)
        bars = "".join(
            f"M{(slot + 0.5) * step:.1f} {_PLOT_HEIGHT + 2}v-{1 + _PLOT_HEIGHT * count // tallest}"
            for slot, count in enumerate(counts)
            if count
        )
        body = (
            f'<path d="{bars}" stroke="{_BLUE}" opacity=".6" stroke-width="{step - 1:.1f}"/>'
            + _rule(_PLOT_HEIGHT + 2, width)
            + _axis_ends(width, _PLOT_HEIGHT, *ends)
            + svg.label(width / 2, _PLOT_HEIGHT + 14, "sampled", "middle") * spread.sampled
        )
        return svg.image(width, height, _shifted(0, _TOP, body))

    def sketch() -> str:
        return f"{''.join(_BARS[-(-8 * count // tallest)] for count in counts)}  {title}"

    return Picture(draw, width, height, title, sketch)


def _finite_range(values: Values) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def _text_width(*texts: str) -> int:
    return round(6.7 * max(map(len, texts)))


def _shifted(x: float, y: float, body: str) -> str:
    return f'<g transform="translate({x} {y})">{body}</g>'


def _rule(y: float, width: int, style: str = "") -> str:
    return f'<path d="M0 {y:.0f}.5h{width}" stroke="{INK}" opacity=".45" {style}/>'


def _axis_ends(width: int, height: int, first: str, last: str) -> str:
    return svg.label(0, height + 14, first) + svg.label(width, height + 14, last, "end")


def _caption(x: float, y: float, caption: str, values: Values, anchor: str) -> str:
    """The caption, and a key to the marks on bad values."""
    key = "".join(
        f' <tspan fill="{colour}">■</tspan> {"NaN" if colour == colours.NAN else "inf"}'
        for _, colour in _bad_flags(values)
    )
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(caption)}{key}</text>'


def _envelope(across: Values, up: Values, steps: int) -> tuple[Values, Values, Values]:
    """Each column that has points, with the lowest and the highest of them."""
    columns = np.rint(across * steps).astype(np.intp)
    starts = np.flatnonzero(np.diff(columns, prepend=-1))
    return columns[starts], np.fmin.reduceat(up, starts), np.fmax.reduceat(up, starts)


def _curve(across: Values, up: Values) -> str:
    columns, lows, highs = _envelope(across, up, _LINE_WIDTH)
    # In quarter pixels, since whole numbers are short and quick to write.
    bottoms, tops = (
        np.nan_to_num(4 * _PLOT_HEIGHT * (1 - y), nan=-1).astype(int) for y in (lows, highs)
    )
    path, pen = [], "M"
    for x, bottom, top in zip(columns.tolist(), bottoms.tolist(), tops.tolist(), strict=True):
        if bottom >= 0:
            path.append(f"{pen}{x} {bottom}" + (f"V{top}" if top != bottom or pen == "M" else ""))
        pen = "L" if bottom >= 0 else "M"
    curve = (
        f'<path d="{"".join(path)}" transform="scale(1 .25)" fill="none" stroke="{_BLUE}" '
        'stroke-width="1.3" stroke-linejoin="round" stroke-linecap="round" '
        'vector-effect="non-scaling-stroke"/>'
    )
    if len(columns) > 60:
        return curve
    points = zip(columns.tolist(), tops.tolist(), strict=True)
    dots = "".join(f"M{x} {y / 4}h0" for x, y in points if y >= 0)
    return f'{curve}<path d="{dots}" stroke="{_BLUE}" stroke-width="4.5" stroke-linecap="round"/>'


def _bad_flags(values: Values) -> list[tuple[Values, str]]:
    data = np.ma.filled(values, 0)
    flags = ((np.isinf(data), colours.INF), (np.isnan(data), colours.NAN))
    return [(flagged, colour) for flagged, colour in flags if flagged.any()]


def _bad_columns(across: Values, values: Values) -> str:
    marks = []
    for flagged, colour in _bad_flags(values):
        columns = np.unique(np.rint(across[flagged] * _LINE_WIDTH / 3).astype(int) * 3).tolist()
        path = "".join(f"M{x} 0v{_PLOT_HEIGHT}" for x in columns)
        pen = 'stroke-width="2"' if len(columns) <= _MOST_RINGS else 'stroke-width="3" opacity=".3"'
        marks.append(f'<path d="{path}" stroke="{colour}" {pen}/>')
    return "".join(marks)


def _rings(values: Values, width: int, height: int) -> str:
    """Circles round bad cells that are too few and small to be seen by their colour."""
    return "".join(
        f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4.5" fill="{colour}" '
        'stroke="#fff" stroke-width="1.5"/>'
        for flagged, colour in _bad_flags(values)
        if np.count_nonzero(flagged) <= _MOST_RINGS
        for y, x in (np.argwhere(flagged) + 0.5) / values.shape * (height, width)
    )


def _colour_bar(scale: colours.Scale, height: int, top: str, bottom: str) -> str:
    stops = "".join(
        f'<stop offset="{position / (len(scale.stops) - 1):.2f}" stop-color="{colour}"/>'
        for position, colour in enumerate(scale.stops)
    )
    return (
        f'<linearGradient id="g" x2="0" y1="1" y2="0">{stops}</linearGradient>'
        f'<rect width="8" height="{height}" rx="2" fill="url(#g)"/>'
        + svg.label(12, 8, top)
        + svg.label(12, height / 2 + 4, "0") * (scale.low < 0 < scale.high)
        + svg.label(12, height, bottom)
    )
