"""A line's values over the turns of a scan, in a picture as high as a line of text."""

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.render import svg
from arrayviz.render.nodes import Picture
from arrayviz.render.theme import ACCENTS
from arrayviz.trace.probe.records import Trend

# Eight characters wide, as its sketch is, so that the columns after it stay in line.
_WIDTH, _HEIGHT, _SKETCH_WIDTH = 58, 15, 8
_BARS = "▁▂▃▄▅▆▇█"


def trend_picture(trend: Trend) -> Picture:
    """The range as a band, the mean as a line, and a mark where there were NaNs or infinities."""
    return Picture(
        lambda: svg.image(_WIDTH, _HEIGHT, _drawing(trend)),
        _WIDTH,
        _HEIGHT,
        "the range and mean over the turns",
        lambda: _sketch(trend),
    )


def _from_0_to_1(values: Values) -> Values:
    # Halves, whose differences cannot overflow.
    halves = values / 2
    low, high = np.nanmin(halves, initial=np.inf), np.nanmax(halves, initial=-np.inf)
    return np.asarray((halves - low) / (high - low) if high > low else halves * 0 + 0.5)


def _drawing(trend: Trend) -> str:
    xs = np.linspace(1, _WIDTH - 1, len(trend.starts))
    lows, means, highs = 1 + (_HEIGHT - 2) * (
        1 - _from_0_to_1(np.stack([trend.min, trend.mean, trend.max]))
    )

    def points(ys: Values, step: int = 1) -> str:
        pairs = zip(xs[::step], ys[::step], strict=True)
        return " ".join(f"{x:.3g},{y:.3g}" for x, y in np.round(list(pairs), 1) if y == y)

    marks = "".join(f"M{x:.0f} 0v{_HEIGHT}" for x in xs[trend.bad > 0])
    colour = ACCENTS["info"]
    return (
        f'<path d="{marks}" stroke="{ACCENTS["bad"]}" stroke-width="2" opacity=".55"/>'
        f'<polygon points="{points(highs)} {points(lows, -1)}" fill="{colour}" opacity=".3"/>'
        f'<polyline points="{points(means)}" fill="none" stroke="{colour}" stroke-width="1.2"/>'
    )


def _sketch(trend: Trend) -> str:
    """A bar for the largest magnitude in each stretch, or "!" if that has a bad value."""
    sizes = np.fmax(np.abs(trend.min), np.abs(trend.max))
    starts = np.unique(np.linspace(0, len(sizes), _SKETCH_WIDTH, endpoint=False).astype(int))
    heights = _from_0_to_1(np.fmax.reduceat(sizes, starts))
    bars = (
        "!" if bad else " " if np.isnan(height) else _BARS[round(height * 7)]
        for height, bad in zip(heights, np.add.reduceat(trend.bad, starts), strict=True)
    )
    return "".join(bars).ljust(_SKETCH_WIDTH)
