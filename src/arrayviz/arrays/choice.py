"""The picture and scale that a viewer starts with, by the rules of the card."""

import math
from dataclasses import dataclass

import numpy as np

from arrayviz.arrays import layouts, preview, scales
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Layout, Scale
from arrayviz.arrays.tally import Tally


@dataclass(frozen=True)
class Choice:
    layout: Layout
    scale: Scale


def choose(
    reader: Reader,
    dtype: str,
    selection: tuple[range, ...] | None = None,
    tally: Tally | None = None,
) -> Choice:
    """Reads a few thousand elements of `selection`. Its `tally` makes the scale's range exact.

    The scale is of magnitudes if `dtype` is complex, and of ticks if it is a date's.
    """
    selection = tuple(map(range, reader.shape)) if selection is None else selection
    shape = tuple(map(len, selection))
    size = math.prod(shape)
    points = np.unravel_index(preview.sample_positions(size), shape) if shape else ()
    indices = [taken.start + taken.step * at for taken, at in zip(selection, points, strict=True)]
    with np.errstate(all="ignore"):
        rising = scales.finite_sorted(preview.as_floats(reader.gather(indices)))
    low, high = (float(rising[0]), float(rising[-1])) if len(rising) else (0.0, 0.0)
    if tally and tally.count:
        low, high = float(tally.low), float(tally.high)
    layout = layouts.choose_layout(shape, scales.white(rising, dtype) is not None)
    if layout.channel is not None:
        return Choice(layout, scales.colour_scale(rising, low, high, dtype))
    return Choice(layout, scales.choose_scale(rising, low, high, for_line=layout.kind == "line"))
