"""The rules that choose a picture's scale. docs/pictures.md states them for users."""

import math

import numpy as np

from arrayviz.arrays.records import Scale, Values

# The tails dominate if the middle 98% of the values span less than the first share of the range.
# The scale then reaches beyond them by the second share of their span. A height can be read more
# finely than a colour, so a line bears longer tails, and it needs room for spikes to show.
_FOR_COLOURS, _FOR_LINES = (1 / 4, 1 / 4), (1 / 100, 1.0)
_FEWEST_TO_JUDGE = 13


def quantile(rising: Values, share: float) -> float:
    """NumPy's default quantile, of values that are sorted already."""
    below, fraction = divmod(share * (len(rising) - 1), 1)
    low = float(rising[int(below)])
    if not fraction or low == (high := float(rising[int(below) + 1])):
        return low
    return min(max(low * (1 - fraction) + high * fraction, low), high)


def choose_scale(rising: Values, low: float, high: float, *, for_line: bool = False) -> Scale:
    """The scale for values from `low` to `high`, of which `rising` is a sorted, finite sample."""
    scale = fitted_scale(rising, low, high, for_line=for_line)
    if scale.stretch == "log":
        return scale
    return linear_scale(scale.low, scale.high, low, high, for_line=for_line)


def fitted_scale(rising: Values, low: float, high: float, *, for_line: bool = False) -> Scale:
    """Log for many decades, clipped if the tails dominate, and else from `low` to `high`."""
    if len(rising) < _FEWEST_TO_JUDGE or low == high:
        return Scale(low, high)
    p1, p99 = _middle(rising)
    if low >= 0 and p1 > 0 and _spans_decades(p1, quantile(rising, 0.5), p99, high):
        floor = low if low >= p1 / 1000 else p1
        return Scale(floor, high, "log", clips=floor > low)
    least_share, margin = _FOR_LINES if for_line else _FOR_COLOURS
    if _span(*_middle(_without_fill(rising))) >= _span(low, high) * least_share:
        return Scale(low, high)
    bottom, top = robust_limits(rising, low, high, margin)
    return Scale(bottom, top, clips=low < bottom or top < high)


def _spans_decades(p1: float, median: float, p99: float, high: float) -> bool:
    """Three decades, which come neither from a few outliers nor from tails that fade to zero.

    A bell curve has such tails, and its median would be high up on a log scale.
    """
    return high >= 1000 * p1 and p99 >= 10 * median and median <= p1**0.4 * high**0.6


def _span(low: float, high: float) -> float:
    """Half of the distance, which cannot overflow."""
    return high / 2 - low / 2


def _without_fill(rising: Values) -> Values:
    """Counts the least and the greatest value once, since a fill such as -9999 is one of those.

    Not so if little else is left, as in a mask or a sparse matrix.
    """
    first, last = rising.searchsorted(rising[0], "right") - 1, rising.searchsorted(rising[-1])
    return rising[first : last + 1] if 4 * (last - first) > len(rising) else rising


def _middle(rising: Values) -> tuple[float, float]:
    """The 1% and 99% points, taken inwards so that in a short array no outlier is part of them."""
    cut = math.ceil((len(rising) - 1) / 100) if len(rising) > 2 else 0
    return float(rising[cut]), float(rising[-1 - cut])


def robust_limits(
    rising: Values, low: float, high: float, margin: float = _FOR_COLOURS[1]
) -> tuple[float, float]:
    """The 1% and 99% points, moved out by `margin` times their distance so that noise fits."""
    p1, p99 = _middle(_without_fill(rising))
    extra = 2 * margin * _span(p1, p99)
    if not extra:
        return low, high
    # Not past zero, which would make data of one sign look as if it had both.
    bottom = p1 - extra if p1 < 0 else max(p1 - extra, 0)
    top = p99 + extra if p99 > 0 else min(p99 + extra, 0)
    return max(low, bottom), min(high, top)


def linear_scale(
    bottom: float, top: float, low: float, high: float, *, for_line: bool = False
) -> Scale:
    """From `bottom` to `top`, for values from `low` to `high`; about zero if both signs matter."""
    if bottom == top and not for_line:
        # One value has the colour that it would have beside zero.
        bottom, top = (min(bottom, 0.0), max(top, 0.0)) if top else (0.0, 1.0)
    diverging = not for_line and min(-bottom, top) > max(-bottom, top) / 10
    if diverging:
        bottom, top = min(bottom, -top), max(top, -bottom)
    return Scale(bottom, top, diverging=diverging, clips=low < bottom or top < high)


def white(rising: Values, dtype: str) -> float | None:
    """1 or 255, if a sorted sample is in the range of an image's pixels."""
    if not len(rising) or not dtype.startswith(("uint", "int", "float", "bfloat")):
        return None
    if dtype == "uint8":
        return 255.0 if rising[-1] > 1 else 1.0
    # Resampling overshoots a little.
    p1, p99 = quantile(rising, 0.01), quantile(rising, 0.99)
    return next(
        (full for full in (1.0, 255.0) if -full / 20 <= p1 and full / 8 <= p99 <= full * 1.05), None
    )


def colour_scale(rising: Values, low: float, high: float, dtype: str) -> Scale:
    """From black to white, for the channels of an image."""
    full = white(rising, dtype)
    bottom, top = (low, high) if not len(rising) else robust_limits(rising, low, high)
    if full:
        bottom, top = 0.0, full
    return Scale(bottom, top, clips=low < bottom or top < high)


def finite_sorted(values: Values) -> Values:
    data = values.compressed() if isinstance(values, np.ma.MaskedArray) else values
    return np.sort(data[np.isfinite(data)])
