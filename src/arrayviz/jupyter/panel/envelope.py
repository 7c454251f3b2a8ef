"""A line with more points than there are pixels, thinned so that no spike is lost."""

import math
from typing import NamedTuple

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.jupyter.panel.survey import floats_of
from arrayviz.jupyter.panel.viewing import MOST_CELLS, MOST_SURVEYED, View, Window


class Envelope(NamedTuple):
    """Along the line, a few values for each stretch, in their order."""

    # In the array's own unit.
    values: Values
    # How far each is from the start of its stretch.
    offsets: Values


def envelope_of(view: View, window: Window, along: int) -> Envelope | None:
    """The extremes of the stretches that start at the indices of `window` on the axis `along`.

    None if the window leaves nothing out, or too much to read.
    """
    starts = window[along]
    in_stretch = math.prod(map(len, window)) // len(starts) * starts.step
    if starts.step == 1 or in_stretch > MOST_CELLS or in_stretch * len(starts) > MOST_SURVEYED:
        return None
    at_once = MOST_CELLS // in_stretch
    pieces = [
        _extremes(view, window, along, starts[first : first + at_once])
        for first in range(0, len(starts), at_once)
    ]
    values, offsets = zip(*pieces, strict=True)
    return Envelope(np.ma.concatenate(values, along), np.concatenate(offsets, along))


def _extremes(view: View, window: Window, along: int, starts: range) -> tuple[Values, Values]:
    points = range(starts[0], min(starts[-1] + starts.step, view.shape[along]))
    values = np.moveaxis(view.stored([*window[:along], points, *window[along + 1 :]]), along, -1)
    found = []
    for part in (values.real, values.imag) if np.iscomplexobj(values) else (values,):
        floats = np.ma.filled(floats_of(part), np.nan)
        # The last stretch may be short.
        padded = np.full((*floats.shape[:-1], len(starts) * starts.step), np.nan)
        padded[..., : len(points)] = floats
        stretches = padded.reshape(*floats.shape[:-1], len(starts), starts.step)
        finite = np.isfinite(stretches)
        found.append(np.where(finite, stretches, np.inf).argmin(-1))
        found.append(np.where(finite, stretches, -np.inf).argmax(-1))
    offsets = np.sort(np.stack(found, -1))
    places = offsets + np.arange(len(starts))[:, None] * starts.step
    flat = (*values.shape[:-1], -1)
    picked = np.take_along_axis(values, places.reshape(flat), -1)
    return np.moveaxis(picked, -1, along), np.moveaxis(offsets.reshape(flat), -1, along)
