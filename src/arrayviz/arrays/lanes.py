"""The lines of an array's picture, as the extremes of each block along them."""

import math
from dataclasses import replace

import numpy as np

from arrayviz.arrays import framing, layouts, scales
from arrayviz.arrays.grid import Component
from arrayviz.arrays.records import Curve, Lane, Thumbnail
from arrayviz.arrays.stacks import Stack, Subject, read_stack
from arrayviz.arrays.tally import Tally


def with_lanes(thumbnail: Thumbnail, subject: Subject) -> tuple[Thumbnail, Tally]:
    (axis,), count = subject.layout.axes, min(subject.stack_size, layouts.MOST_LINES)
    width, height = framing.lane_size(count)
    width, height = subject.request.room((width, height * count))
    # Up to two blocks for a pixel, so that no column of pixels is left without one.
    step = math.ceil(subject.reader.shape[axis] / (2 * width))
    components: tuple[Component, ...] = ("real", "imag") if subject.is_complex else ("value",)
    stack = read_stack(subject, count, {axis: step}, components)
    lanes = tuple(_lane(subject, stack, number) for number in range(count))
    size = (width, max(height // count, 12))
    return replace(thumbnail, lanes=lanes, lane_size=size), stack.tally


def _lane(subject: Subject, stack: Stack, number: int) -> Lane:
    blocks, tally = stack.blocks, stack.tallies[number]
    curves = tuple(
        Curve("" if name == "value" else name, cells.low[number, :, 0], cells.high[number, :, 0])
        for name, cells in blocks.cells.items()
    )
    good, nan, inf = (each[number, :, 0] > 0 for each in (blocks.good, blocks.nan, blocks.inf))
    gaps = {"masked": ~(good | nan | inf), "inf": inf, "nan": nan}
    drawn = scales.finite_sorted(np.array([(curve.lows, curve.highs) for curve in curves]))
    ends = (float(drawn[0]), float(drawn[-1])) if len(drawn) else (0.0, 0.0)
    # The sample judges better than extremes do, but several lines are mixed in it.
    is_sampled = subject.stack_size == 1 and not subject.is_complex
    highs = np.array([curve.highs for curve in curves])
    rising = subject.sample.rising if is_sampled else scales.finite_sorted(highs)
    chosen = scales.choose_scale(rising, *ends, for_line=True)
    if chosen.stretch == "linear" and not is_sampled:
        chosen = scales.choose_scale(drawn, *ends, for_line=True)
    return Lane(
        subject.where(stack.items[number]),
        curves,
        {name: flags for name, flags in gaps.items() if flags.any()},
        subject.request.scale(chosen, drawn, ends, subject.sample.origin, is_map=False),
        ends,
        tally.stats(),
    )
