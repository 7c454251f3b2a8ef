"""The rules that choose a picture's scale. docs/pictures.md states them for users."""

import numpy as np

from arrayviz.arrays.records import Scale, Values

# The tails dominate if the middle 98% of the values span less than this share of the range. A
# height can be read more finely than a colour, so a line bears longer tails.
_LEAST_FOR_COLOURS, _LEAST_FOR_LINES = 1 / 4, 1 / 100


def quantile(rising: Values, share: float) -> float:
    """NumPy's default quantile, of values that are sorted already."""
    below, fraction = divmod(share * (len(rising) - 1), 1)
    low = float(rising[int(below)])
    if not fraction or low == (high := float(rising[int(below) + 1])):
        return low
    return low * (1 - fraction) + high * fraction


def choose_scale(rising: Values, low: float, high: float, *, for_line: bool = False) -> Scale:
    """The scale for values from `low` to `high`, of which `rising` is a sorted, finite sample."""
    if len(rising) and low < high:
        p1, median, p99 = (quantile(rising, share) for share in (0.01, 0.5, 0.99))
        # Three decades, and a linear scale would give half of the values one colour.
        if low >= 0 and p1 > 0 and p99 >= 1000 * p1 and p99 >= 30 * median:
            floor = max(low, p1 / 10) or p1
            return Scale(floor, high, "log", clips=floor > low)
        least = _LEAST_FOR_LINES if for_line else _LEAST_FOR_COLOURS
        if 0 < p99 - p1 < high * least - low * least:
            return linear_scale(*robust_limits(rising, low, high), low, high, for_line=for_line)
    return linear_scale(low, high, low, high, for_line=for_line)


def robust_limits(rising: Values, low: float, high: float) -> tuple[float, float]:
    """The 1% and 99% points, moved out by a quarter of their distance so that noise fits."""
    p1, p99 = quantile(rising, 0.01), quantile(rising, 0.99)
    margin = p99 / 4 - p1 / 4
    return (max(low, p1 - margin), min(high, p99 + margin)) if margin else (low, high)


def linear_scale(
    bottom: float, top: float, low: float, high: float, *, for_line: bool = False
) -> Scale:
    """From `bottom` to `top`, for values from `low` to `high`; about zero if both signs matter."""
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
    data = np.ma.compressed(values)
    return np.sort(data[np.isfinite(data)])
