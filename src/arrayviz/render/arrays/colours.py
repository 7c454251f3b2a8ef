"""Colour scales, and values as a picture with one pixel each."""

from dataclasses import dataclass
from functools import cache
from io import BytesIO

import numpy as np

from arrayviz.arrays.records import Values

NAN, INF = "#ff00c8", "#ff8a00"
SEQUENTIAL = ("#3b1a63", "#3d4e8c", "#25808e", "#2bb07f", "#8bd44a", "#f8e632")
DIVERGING = ("#1d4f9c", "#4f93cf", "#b0d1e8", "#f1f0ee", "#f3bda3", "#da6a52", "#9e1b2b")
# Odd, so that zero has a colour of its own; few, so that noise stays small as a PNG.
_LEVELS = 45


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    stops: tuple[str, ...]


def scale_for(low: float, high: float) -> Scale:
    """Diverging about zero if the data is signed."""
    if low < 0 < high:
        largest = max(-low, high)
        return Scale(-largest, largest, DIVERGING)
    return Scale(low, high, SEQUENTIAL)


def fractions(values: Values, low: float, high: float) -> Values:
    """Where each value lies between `low` and `high`, even if their distance overflows."""
    if low == high:
        return np.asarray(values * 0 + 0.5)
    with np.errstate(under="ignore"):
        if high - low == np.inf:
            values, low, high = values / 2, low / 2, high / 2
        return np.asarray((values - low) / (high - low))


def png(values: Values, scale: Scale) -> bytes:
    from PIL import Image

    data = np.ma.getdata(values)
    with np.errstate(all="ignore"):
        levels = (fractions(data, scale.low, scale.high) * _LEVELS).clip(0, _LEVELS - 1)
        pixels = levels.astype(np.uint8)
    pixels[np.isnan(data)] = _LEVELS
    pixels[np.isinf(data)] = _LEVELS + 1
    pixels[np.ma.getmask(values)] = _LEVELS + 2
    image = Image.fromarray(pixels)
    image.putpalette(_palette(scale.stops))
    file = BytesIO()
    image.save(file, "PNG", transparency=_LEVELS + 2, compress_level=1)
    return file.getvalue()


@cache
def _palette(stops: tuple[str, ...]) -> bytes:
    channels = np.array([list(bytes.fromhex(stop[1:])) for stop in stops]).T
    steps = np.linspace(0, len(stops) - 1, _LEVELS)
    ramp = np.stack([np.interp(steps, range(len(stops)), each) for each in channels], axis=1)
    return ramp.round().astype(np.uint8).tobytes() + bytes.fromhex(f"{NAN[1:]}{INF[1:]}888888")
