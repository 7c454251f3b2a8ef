"""Reading a window that has more elements than pixels, so that no spike or hot pixel is lost.

Each index of such a window starts a block, as long as its step. What stands for a block is always
a real element, so that the viewer can say where it is.
"""

import math
from typing import NamedTuple

import numpy as np

from arrayviz.arrays import sampling, scales
from arrayviz.arrays.canvas import Canvas
from arrayviz.arrays.cropping import cropped
from arrayviz.arrays.records import Values
from arrayviz.arrays.sparse import SparsePart
from arrayviz.jupyter.panel.survey import floats_of
from arrayviz.jupyter.panel.viewing import MOST_CELLS, MOST_SURVEYED, View, Window

# An offset is sent in 32 bits.
_MOST_OFFSET = 2**32


class Thinned(NamedTuple):
    # In the array's own unit.
    values: Values
    # Where each is in its block, counted in C order. None if each is the first of its block.
    offsets: Values | None = None


def thinned(view: View, window: Window, mode: str, along: int | None = None) -> Thinned:
    """What stands for the blocks of `window` in a "heatmap", or in a line `along` an axis."""
    in_block = math.prod(each.step for each in window)
    covered = math.prod(map(len, _blocks_of(view, window)))
    if view.is_numeric and mode == "heatmap" and 1 < in_block < _MOST_OFFSET and view.is_sparse:
        return _pattern(view, window)
    if view.is_numeric and 1 < in_block <= MOST_CELLS and covered <= MOST_SURVEYED:
        if along is not None and 0 <= along < len(window):
            return _envelope(view, window, along)
        if mode == "heatmap" and not view.source.lazy:
            return _with_outliers(view, window)
    return Thinned(view.stored(window))


def _blocks_of(view: View, window: Window) -> tuple[range, ...]:
    """All the elements of the blocks, as indices of the whole array."""
    pairs = zip(view.selection, window, strict=True)
    return tuple(taken[starts[0] : starts[-1] + starts.step] for taken, starts in pairs)


def _pattern(view: View, window: Window) -> Thinned:
    """The largest element of each block of a sparse array, whose first is nearly always zero."""
    shape, steps = tuple(map(len, window)), tuple(each.step for each in window)
    (part,) = cropped(view.reader, _blocks_of(view, window)).parts
    assert isinstance(part, SparsePart)
    indices = np.array(np.unravel_index(part.positions, part.shape))
    blocks, within = np.divmod(indices, np.array(steps)[:, None])
    cells = np.ravel_multi_index(tuple(blocks), shape)
    sizes = np.nan_to_num(np.abs(floats_of(part.stored)), nan=np.inf, posinf=np.inf)
    largest = np.zeros(math.prod(shape))
    np.maximum.at(largest, cells, sizes)
    (candidates,) = np.nonzero(sizes == largest[cells])
    chosen = candidates[np.unique(cells[candidates], return_index=True)[1]]
    values, offsets = np.zeros(shape, part.stored.dtype), np.zeros(shape, np.intp)
    values.flat[cells[chosen]] = part.stored[chosen]
    offsets.flat[cells[chosen]] = np.ravel_multi_index(tuple(within[:, chosen]), steps)
    return Thinned(values, offsets)


def _with_outliers(view: View, window: Window) -> Thinned:
    """The first element of each block, or its extreme if that is far from the usual values."""
    values, steps = view.stored(window), tuple(each.step for each in window)
    crop = cropped(view.reader, _blocks_of(view, window))
    usual = scales.finite_sorted(floats_of(values.ravel()[sampling.sample_positions(values.size)]))
    if not len(usual) or not crop.parts:
        return Thinned(values)
    p1, p99 = scales.quantile(usual, 0.01), scales.quantile(usual, 0.99)

    def excess(floats: Values) -> Values:
        """How far beyond twice the span of the middle 98%: noise hardly ever gets there."""
        beyond = np.abs(np.ma.filled(floats, np.nan) - (p1 / 2 + p99 / 2)) - (p99 - p1)
        finite: Values = np.where(np.isfinite(beyond), beyond, 0)
        return finite

    offsets = np.zeros(values.shape, np.intp)
    with np.errstate(all="ignore"):
        canvas = Canvas(crop.shape, steps, with_means=False, factor=view.source.scale)
        crop.tally(canvas.grid)
        cells = canvas.cells()
        worst = np.maximum(excess(cells.low), excess(cells.high)).ravel()
        # Only these blocks leave the device, to be searched for the element itself.
        chosen = np.flatnonzero(worst > 0)
        chosen = chosen[np.argsort(-worst[chosen])[: MOST_CELLS // math.prod(steps)]]
        if len(chosen):
            blocks, within = np.unravel_index(chosen, values.shape), np.indices(steps)
            axes = zip(blocks, steps, within, crop.shape, strict=True)
            found = crop.gather(
                [
                    np.minimum(at[:, None] * step + inner.ravel(), length - 1)
                    for at, step, inner, length in axes
                ]
            )
            offsets[blocks] = excess(floats_of(found)).argmax(1)
            values[blocks] = found[np.arange(len(chosen)), offsets[blocks]]
    return Thinned(values, offsets)


def _envelope(view: View, window: Window, along: int) -> Thinned:
    """The least and the greatest value of each block, in their order along the line."""
    starts = window[along]
    in_stretch = math.prod(map(len, window)) // len(starts) * starts.step
    at_once = max(1, MOST_CELLS // in_stretch)
    pieces = [
        _extremes(view, window, along, starts[first : first + at_once])
        for first in range(0, len(starts), at_once)
    ]
    values, offsets = zip(*pieces, strict=True)
    return Thinned(np.ma.concatenate(values, along), np.concatenate(offsets, along))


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
