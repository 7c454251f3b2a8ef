"""What `av.explore` shows below its controls."""

import math
from collections.abc import Sequence

import numpy as np

from arrayviz.arrays.layouts import MOST_LINES
from arrayviz.arrays.records import Scale, Values
from arrayviz.jupyter.panel.encoding import texts_of
from arrayviz.jupyter.panel.places import axis_name, coordinates, places_of
from arrayviz.jupyter.panel.protocol import Refusal
from arrayviz.jupyter.panel.survey import Survey, floats_of, stops_of
from arrayviz.jupyter.panel.thinning import thinned
from arrayviz.jupyter.panel.viewing import View, Window
from arrayviz.render import numbers
from arrayviz.render.arrays.labels import dtype_label, shape_label, shortened
from arrayviz.render.arrays.plane import line_picture, plane_picture
from arrayviz.render.nodes import Block, Line, Picture, Span, Stack, Table

_SAMPLES = (320, 512)
_FEWEST_SAMPLES = 48
_PAGE = (12, 6)
# The scale of a picture in which no value has a place.
_NO_SCALE = Scale(0, 0)


class Plane:
    """The plane of `axes` through the cursor `at`, which counts within the slice."""

    def __init__(self, view: View, axes: list[int], at: list[int]) -> None:
        self._view, self._axes, self._at = view, axes, at
        # The array's own indices of the rows and of the columns.
        self._indices = [*(view.selection[axis] for axis in axes), range(1), range(1)][:2]
        self._cursor = [*(at[axis] for axis in axes), 0, 0][:2]

    def _window(self, taken: dict[int, range]) -> Window:
        return [taken.get(axis, range(at, at + 1)) for axis, at in enumerate(self._at)]

    def _read(
        self, taken: Sequence[range], mode: str = "grid", channel: int | None = None
    ) -> Values:
        """The rows and columns in `taken`, and then all of the axis `channel`."""
        by_axis = dict(zip(self._axes, taken, strict=False))
        if channel is not None:
            by_axis[channel] = range(self._view.shape[channel])
        values = _in_order(thinned(self._view, self._window(by_axis), mode).values, list(by_axis))
        lengths = [*map(len, taken), *[-1] * (channel is not None)]
        return self._view.converted(values.reshape(lengths))

    def _texts(self, taken: Sequence[range]) -> list[str]:
        values, digits = self._read(taken).ravel(), self._view.digits
        data = np.ma.getdata(values)
        texts = [f"{each:.{digits}g}" for each in data] if digits else texts_of(data)
        masks = np.ma.getmaskarray(values).tolist()
        return ["--" if masked is True else text for text, masked in zip(texts, masks, strict=True)]

    def readout(self) -> list[Span]:
        view = self._view
        index = [taken[at] for taken, at in zip(view.selection, self._at, strict=True)]
        (value,) = self._texts([range(at, at + 1) for at in self._cursor])
        unit = columns[self._at[1]]["unit"] if (columns := view.columns) else view.unit
        return [
            Span(f"{dtype_label(view.summary)} {shape_label(view.summary)}", "muted"),
            Span(f"{numbers.index(index)} = {value}", "code"),
            *([Span(unit, "warn" if view.summary.unit_error else "unit")] if unit else []),
            *(Span(place, "code") for place in places_of(view, self._at)),
        ]

    def _labels(self, side: int, shown: range) -> list[str]:
        """For the rows or the columns: each one's index with its coordinate, or its name."""
        view, indices = self._view, [self._indices[side][at] for at in shown]
        if side and (columns := view.columns):
            named = (columns[at] for at in shown)
            return [each["name"] + f" [{each['unit']}]" * bool(each["unit"]) for each in named]
        if side >= len(self._axes) or self._axes[side] not in view.source.coords:
            return list(map(str, indices))
        labels = coordinates(view.source, self._axes[side], indices)
        return [f"{index}: {label}" for index, label in zip(indices, labels, strict=True)]

    def table(self) -> Block:
        rows, columns = (
            range(len(indices))[at - at % page :][:page]
            for indices, at, page in zip(self._indices, self._cursor, _PAGE, strict=True)
        )
        texts = iter(self._texts([rows, columns]))
        body = [
            [
                Span(label, "muted"),
                *(
                    Span(
                        shortened(next(texts), 60),
                        "highlight" if [row, column] == self._cursor else "plain",
                    )
                    for column in columns
                ),
            ]
            for row, label in zip(rows, self._labels(0, rows), strict=True)
        ]
        header = ["", *self._labels(1, columns)]
        return Table(header if len(self._axes) > 1 else [], body, "r" * len(header))

    def picture(self, mode: str, scale_name: str) -> Block:
        """A "heatmap" or an "image"."""
        view, survey = self._view, Survey(self._view)
        channel = self._channel(survey) if mode == "image" else None
        # The same step for both, unless that would leave too little of a short side.
        step = max(len(each) / most for each, most in zip(self._indices, _SAMPLES, strict=True))
        taken = [
            range(0, len(each), math.ceil(min(step, len(each) / _FEWEST_SAMPLES)))
            for each in self._indices
        ]
        values = floats_of(self._read(taken, mode, channel))
        scale = survey.scale(scale_name, mode, values) or _NO_SCALE
        bad = [
            [*((index[axis] + 0.5) / view.shape[axis] for axis in self._axes), 0.5][:2]
            for index in self._bad_among(survey, [*self._axes, channel])
        ]
        rows, columns = self._indices
        if self._axes[0] in view.summary.upward:
            values, rows, bad = values[::-1], rows[::-1], [[1 - y, x] for y, x in bad]
        picture = plane_picture(values, [rows, columns], scale, stops_of(view, scale, mode), bad)
        return _captioned(picture, [each.step for each in taken])

    def _bad_among(self, survey: Survey, shown: Sequence[int | None]) -> list[list[int]]:
        """The NaNs and infs that are at the cursor on every axis but those `shown`."""
        held = [axis for axis in range(len(self._at)) if axis not in shown]
        return [
            index for index in survey.bad if all(index[axis] == self._at[axis] for axis in held)
        ]

    def _channel(self, survey: Survey) -> int:
        shape = self._view.shape
        for axis in (survey.start().channel, *reversed(range(len(shape)))):
            if axis is not None and axis not in self._axes and shape[axis] in (3, 4):
                return axis
        raise Refusal("An image needs an axis of 3 or 4 colours, besides its rows and columns.")

    def lines(self, along: int, scale_name: str) -> Block:
        """A line for each index of a short axis, if there is one."""
        view, survey = self._view, Survey(self._view)
        start, length = survey.start(), view.shape[along]
        others = [axis for axis in (start.channel, *start.axes) if axis not in (None, along)]
        lanes = [axis for axis in others if axis is not None and 1 < view.shape[axis] <= MOST_LINES]
        starts = range(0, length, math.ceil(length / _SAMPLES[1]))
        taken = {axis: range(view.shape[axis]) for axis in lanes[:1]} | {along: starts}
        window = self._window(taken)
        stored, offsets = thinned(view, window, "line", along)
        points = stored.shape[along]
        values = view.converted(_in_order(stored, list(taken)).reshape(-1, points))
        places = np.broadcast_to(np.repeat(starts, points // len(starts)), values.shape)
        if offsets is not None:
            places = places + _in_order(offsets, list(taken)).reshape(-1, points)
        scale = survey.scale(scale_name, "line", floats_of(values)) or _NO_SCALE
        names = _line_names(view, lanes[0]) if lanes else [""]
        if np.iscomplexobj(values):
            values, places = np.ma.concatenate([values.real, values.imag]), np.tile(places, (2, 1))
            names = [f"{name} {part}".strip() for part in ("real", "imaginary") for name in names]
        bad = [index[along] for index in self._bad_among(survey, list(taken))]
        picture = line_picture(floats_of(values), places, names, view.selection[along], scale, bad)
        return _captioned(picture, [starts.step if offsets is None else 1])


def _line_names(view: View, axis: int) -> list[str]:
    name, indices = axis_name(view, axis), view.selection[axis]
    if axis in view.source.coords:
        return [f"{name} {label}" for label in coordinates(view.source, axis, indices)]
    return [f"{index} on {name}" for index in indices]


def _in_order(values: Values, axes: list[int]) -> Values:
    """With `axes` first. The others have a length of one."""
    return values.transpose([*axes, *(axis for axis in range(values.ndim) if axis not in axes)])


def _captioned(picture: Picture, steps: list[int]) -> Block:
    """In a narrow window the picture's own labels shrink with it."""
    shown = " × ".join(f"{step:,}" for step in steps)
    note = Span(f"1 in {shown} shown: narrow the slice to see all", "muted")
    return Stack([picture, Line([Span(picture.alt, "muted"), *[note] * (max(steps) > 1)])])
