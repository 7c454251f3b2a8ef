"""Colour maps, and where values lie on a scale."""

import math
from functools import lru_cache

import numpy as np

from arrayviz.arrays.records import Scale, Values

NAN, INF = "#ff00c8", "#ff8a00"
SEQUENTIAL = ("#3b1a63", "#3d4e8c", "#25808e", "#2bb07f", "#8bd44a", "#f8e632")
DIVERGING = ("#1d4f9c", "#4f93cf", "#b0d1e8", "#f1f0ee", "#f3bda3", "#da6a52", "#9e1b2b")
# For the few cells of a sparse array. Each colour stands out on a light page and on a dark one.
PATTERN = ("#6f5fd8", "#2f8fc8", "#22a884", "#c9a800")
PATTERN_SIGNED = ("#2f6fd0", "#5fa8d8", "#8f8f9a", "#e08a66", "#d0302f")
GREYS = ("#000000", "#ffffff")
# For phases: its ends meet, and none of it is near the magenta of a NaN.
CYCLIC = ("#e8e4e6", "#7fa6c4", "#5a55ad", "#2f1a3c", "#8c3350", "#c98a68", "#e8e4e6")


def stops_for(scale: Scale, dtype: str) -> tuple[str, ...]:
    """Bytes are taken for a photograph, unless they are so small that they are likely labels."""
    if scale.diverging:
        return DIVERGING
    return GREYS if dtype == "uint8" and scale.high > 31 else SEQUENTIAL


def fractions(values: Values, low: float, high: float) -> Values:
    """Where each value lies between `low` and `high`, even if their distance overflows."""
    if low == high:
        return np.asarray(values * 0 + 0.5)
    with np.errstate(under="ignore"):
        if high - low == np.inf:
            values, low, high = values / 2, low / 2, high / 2
        return np.asarray((values - low) / (high - low))


def positions(values: Values, scale: Scale) -> Values:
    """From 0 to 1 along `scale`, with what it clips at its ends. A NaN stays one."""
    low, high = scale.low, scale.high
    with np.errstate(all="ignore"):
        values = values.clip(low, high)
        if scale.stretch == "log":
            values, low, high = np.log(values), math.log(low), math.log(high)
        shares = fractions(values, low, high).clip(0, 1)
        if not scale.curve:
            return shares
        if not scale.diverging:
            return scale.curve(shares)
        return np.asarray(0.5 + np.copysign(scale.curve(abs(2 * shares - 1)), shares - 0.5) / 2)


@lru_cache(maxsize=64)
def ramp(stops: tuple[str, ...], levels: int) -> Values:
    """Red, green and blue bytes of `levels` colours that run evenly through `stops`."""
    channels = np.array([list(bytes.fromhex(stop[1:])) for stop in stops]).T
    steps = np.linspace(0, len(stops) - 1, levels)
    mixed = np.stack([np.interp(steps, range(len(stops)), each) for each in channels], axis=1)
    return mixed.round().astype(np.uint8)
