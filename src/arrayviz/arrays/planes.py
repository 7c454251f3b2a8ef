"""The heat maps, colour images and contact sheets of an array's picture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from arrayviz.arrays import cells, framing, layouts, sampling, scales
from arrayviz.arrays.dtypes import is_constant_magnitude
from arrayviz.arrays.framing import Frame, Size
from arrayviz.arrays.grid import Component
from arrayviz.arrays.records import Planes, Scale, Thumbnail, Values, Where
from arrayviz.arrays.stacks import Subject, choose_items, read_stack
from arrayviz.arrays.tally import Tally

_CUBE_FACETS = 18


@dataclass(frozen=True)
class _Drawn:
    """Cells by plane, row, column and channel, before they have a scale."""

    values: Values
    phases: Values | None
    wheres: Sequence[Where]
    frame: Frame
    tally: Tally
    # Before outliers took their places. None if each cell is one element.
    means: Values | None = None
    marks_most: bool = False


def with_planes(thumbnail: Thumbnail, subject: Subject) -> tuple[Thumbnail, Tally]:
    kind, room = subject.layout.kind, subject.request.room
    if kind == "cube":
        # The parts share the size that was asked for, and the card's bytes.
        zoom = min(np.divide(room(framing.SHEET), framing.SHEET).tolist())
        left, right = (
            (round(width * zoom), round(height * zoom))
            for width, height in (framing.PROJECTION, framing.CUBE_SHEET)
        )
        first = _projection(subject, left, share=0.35)
        count = min(subject.stack_size, _CUBE_FACETS)
        sheet = _facets(subject, count, right, share=0.65, tally=first.tally)
        planes = [*_scaled(subject, first, is_projection=True), *_scaled(subject, sheet)]
    elif kind == "projection":
        first = _projection(subject, room(framing.PLANE), share=1)
        planes = _scaled(subject, first, is_projection=True)
    else:
        count = min(subject.stack_size, layouts.MOST_FACETS) if kind == "sheet" else 1
        # A complex plane has its phase beside it.
        is_pair = subject.is_complex and count == 1
        default = framing.SHEET if count > 1 else framing.PAIR if is_pair else framing.PLANE
        # The tiles of a sheet take bytes for their markup.
        share = 0.85 if count > 1 else 0.5 if is_pair else 1
        first = _facets(subject, count, room(default), share)
        planes = _scaled(subject, first, with_phase=is_pair)
    return replace(thumbnail, planes=tuple(planes)), first.tally


def _frame(subject: Subject, count: int, room: Size, share: float) -> Frame:
    layout, style = subject.layout, subject.request.style
    rows, columns = (subject.reader.shape[axis] for axis in layout.axes)
    if style and style.width:
        # Only a sheet, or a picture of several parts, has to keep to a height of its own.
        is_free = count == 1 and layout.kind != "cube"
        height = style.height if is_free else room[1]
        return framing.sized_frame(rows, columns, count, room[0], height, fills=is_free)
    most = framing.MOST_CELLS if layout.channel is None else framing.MOST_COLOUR_CELLS
    if _is_pattern(subject):
        most = framing.MOST_PATTERN_CELLS
    return framing.default_frame(rows, columns, count, room, int(most * share))


def _projection(subject: Subject, room: Size, share: float) -> _Drawn:
    frame = _frame(subject, 1, room, share)
    whole = dict(zip(subject.layout.stack, subject.stack_shape, strict=True))
    drawn = _reduced(subject, subject.stack_size, frame, whole)
    return replace(drawn, wheres=[subject.where(None)])


def _facets(
    subject: Subject, count: int, room: Size, share: float, tally: Tally | None = None
) -> _Drawn:
    frame = _frame(subject, count, room, share)
    if frame.steps != (1, 1):
        return _reduced(subject, count, frame, {}, tally)
    # Each element has a cell of its own, so there is nothing to reduce.
    tally = tally or subject.reader.tally().detached()
    items = choose_items(subject, count, tally)
    elements = subject.elements(items)
    values, phases = sampling.as_floats(elements, subject.sample.origin), None
    if subject.is_complex:
        phases = np.angle(np.asarray(elements).astype(np.complex128))
    return _Drawn(values, phases, [subject.where(item) for item in items], frame, tally)


def _reduced(
    subject: Subject, count: int, frame: Frame, steps: dict[int, int], tally: Tally | None = None
) -> _Drawn:
    components: tuple[Component, ...] = (
        ("value", "real", "imag") if subject.is_complex else ("value",)
    )
    is_projection = bool(steps)
    steps = steps | dict(zip(subject.layout.axes, frame.steps, strict=True))
    stack = read_stack(subject, count, steps, components, tally)
    blocks, phases = stack.blocks, None
    is_pattern = _is_pattern(subject)
    values = (cells.largest if is_pattern else cells.means_and_outliers)(blocks.cells["value"])
    values, marks_most = cells.marked(values, blocks.good, blocks.nan, blocks.inf)
    if subject.is_complex:
        phases = np.arctan2(blocks.cells["imag"].mean, blocks.cells["real"].mean)
    wheres = [] if is_projection else [subject.where(item) for item in stack.items]
    means = None if is_pattern else blocks.cells["value"].mean
    return _Drawn(values, phases, wheres, frame, stack.tally, means, marks_most)


def _is_pattern(subject: Subject) -> bool:
    """A mean would hide the few elements of a sparse array among its zeros."""
    return subject.sparse_part is not None and subject.layout.channel is None


def _usual_means(subject: Subject, means: Values, tally: Tally) -> Values:
    """A sorted sample of the means, without those that a star or a fill value has pulled away."""
    rising = scales.finite_sorted(means.ravel()[sampling.sample_positions(means.size)])
    elements = scales.fitted_scale(subject.sample.rising, *subject.ends(tally))
    if elements.stretch != "linear" or not elements.clips:
        return rising
    return rising[rising.searchsorted(elements.low) : rising.searchsorted(elements.high, "right")]


def _scaled(
    subject: Subject, drawn: _Drawn, *, is_projection: bool = False, with_phase: bool = False
) -> list[Planes]:
    """The cells with their scale. Complex numbers of one magnitude show only their phase."""
    tally, frame, request = drawn.tally, drawn.frame, subject.request
    is_colour = subject.layout.channel is not None
    # A colour's alpha has no say in how bright the image is.
    rising = scales.finite_sorted(drawn.values[..., :3])
    if is_pattern := _is_pattern(subject):
        rising = rising[rising != 0]
    ends = (float(rising[0]), float(rising[-1])) if len(rising) else (0.0, 0.0)
    if is_colour:
        chosen = scales.colour_scale(subject.sample.rising, *subject.ends(tally), subject.dtype)
    else:
        usual = rising if drawn.means is None else _usual_means(subject, drawn.means, tally)
        chosen = scales.choose_scale(usual, *ends)
    scale = request.scale(chosen, rising, subject.ends(tally), subject.sample.origin, not is_colour)
    has_rings = (
        not (is_colour or is_pattern)
        and scale.stretch == "linear"
        and framing.has_small_cells(frame.size, drawn.values.shape)
    )
    planes = Planes(
        tuple(drawn.wheres),
        drawn.values,
        frame.steps,
        scale,
        ends,
        frame.size,
        frame.columns,
        is_projection=is_projection,
        marks_most=drawn.marks_most,
        lone_outliers=cells.lone_outliers(drawn.values[..., 0], rising) if has_rings else None,
        is_pattern=is_pattern,
    )
    if drawn.phases is None:
        return [planes]
    # A copy carries over the marks of bad and masked cells.
    values = drawn.values.copy()
    np.copyto(np.asarray(values), drawn.phases, where=np.isfinite(np.asarray(values)))
    ends = (-math.pi, math.pi)
    phase = replace(
        planes, part="phase", values=values, scale=Scale(*ends), ends=ends, lone_outliers=None
    )
    is_asked = bool(request.stretch or request.limits)
    if is_constant_magnitude(subject.dtype, tally.low, tally.high) and not is_asked:
        return [phase]
    return [replace(planes, part="magnitude"), *[phase] * with_phase]
