"""The picture that a viewer starts with, and its scales. The rules are those of the card."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from arrayviz.arrays import layouts, sampling, scales
from arrayviz.arrays.cropping import cropped
from arrayviz.arrays.records import Index, Layout, Scale, Values
from arrayviz.arrays.tally import Tally
from arrayviz.jupyter.panel.protocol import Refusal
from arrayviz.jupyter.panel.viewing import MOST_SURVEYED, View
from arrayviz.render.arrays import colours

SCALES = ("auto", "robust", "linear", "log", "symmetric")
_MOST_MARKS = 2000


@dataclass(frozen=True)
class Start:
    # "heatmap", "image", "line", or "grid" if there is no picture.
    picture: str
    # The rows and the columns, or as many as the array has axes.
    axes: Index
    # The axis that a line runs along.
    along: int | None
    # The axis of an image's colours.
    channel: int | None
    # An index on every axis, through which the plane or the line goes.
    at: Index


@dataclass(frozen=True)
class _Spread:
    """Finite values from `low` to `high`, of which `rising` is a sorted sample."""

    rising: Values
    low: float
    high: float


class Survey:
    """What is known of a whole slice: a sample, and exact extremes unless those are dear."""

    def __init__(self, view: View) -> None:
        self._view = view
        # Every chunk of a lazy array would be computed, even for a sample.
        self._is_readable = view.is_numeric and view.size > 0 and not view.source.lazy
        is_cheap = self._is_readable and (view.size <= MOST_SURVEYED or view.is_sparse)
        self._tally = view.tally() if is_cheap else Tally()

    @property
    def bad(self) -> list[list[int]]:
        """Indices of NaN and inf from all over the slice."""
        found = [rows for rows in (self._tally.nan_at, self._tally.inf_at) if rows is not None]
        return [row for rows in found for row in rows[:: len(rows) // _MOST_MARKS + 1].tolist()]

    @cached_property
    def _sample(self) -> Values:
        view = self._view
        crop = cropped(view.reader, view.selection) if self._is_readable else None
        if not crop or not crop.parts:
            return np.empty(0)
        return scales.finite_sorted(floats_of(view.converted(sampling.sample_of(crop))))

    @cached_property
    def _whole(self) -> _Spread | None:
        tally = self._tally
        ends = self._view.converted(np.array([tally.low, tally.high], np.float64))
        if not (tally.count and np.isfinite(ends).all()):
            return None
        return _Spread(self._sample, float(ends.min()), float(ends.max()))

    @property
    def has_range(self) -> bool:
        """Whether a scale can span the whole slice, and not only the values in view."""
        return self._whole is not None

    @cached_property
    def white(self) -> float | None:
        """1 or 255, if the values are in the range of an image's pixels."""
        return scales.white(self._sample, self._view.summary.dtype)

    def start(self) -> Start:
        view = self._view
        layout = layouts.choose_layout(view.shape, self.white is not None)
        # Even every nth value of so large a picture is in most of the file's chunks.
        is_dear = (
            view.source.lazy and math.prod(view.shape[at] for at in layout.axes) > MOST_SURVEYED
        )
        if not view.is_numeric or not view.shape or is_dear:
            picture = "grid"
        elif layout.kind == "line":
            picture = "line"
        else:
            picture = "heatmap" if layout.channel is None else "image"
        # A line has one axis, and a grid needs two.
        spare = [axis for axis in reversed(range(len(view.shape))) if axis not in layout.axes]
        axes = tuple(sorted(list(dict.fromkeys([*layout.axes, *layout.stack, *spare]))[:2]))
        along = layout.axes[-1] if layout.axes else None
        return Start(picture, axes, along, layout.channel, self._through(layout))

    def _through(self, layout: Layout) -> Index:
        """The edge of a cube is often blank: its peak if that stands out, and else its middle."""
        shape = self._view.shape
        if layout.kind != "cube":
            return (0,) * len(shape)
        whole, tally = self._whole, self._tally
        index = tuple((length - 1) // 2 for length in shape)
        if whole and _scale("auto", "heatmap", whole, "").clips:
            index = tally.find_high() if tally.high >= -tally.low else tally.find_low()
        return tuple(index[axis] if axis in layout.stack else 0 for axis in range(len(shape)))

    def scale(self, name: str, mode: str, in_view: Values, fit: bool = False) -> Scale | None:
        """For the whole slice if it has a range, unless it is to `fit` the floats `in_view`."""
        if name not in SCALES:
            raise Refusal(f"The scale must be one of {', '.join(SCALES)}.")
        finite = np.ma.compressed(in_view)
        finite = finite[np.isfinite(finite)]
        spread = None if fit else self._whole
        if spread is None:
            if not finite.size:
                return None
            sample = np.sort(finite[sampling.sample_positions(finite.size)])
            spread = _Spread(sample, float(finite.min()), float(finite.max()))
        if name == "log":
            return _log_scale(spread, finite)
        return _scale(name, mode, spread, self._view.summary.dtype)


def stops_of(view: View, scale: Scale, mode: str) -> tuple[str, ...]:
    """The colours along `scale`. Greys would tint a grid's cells as if they were disabled."""
    if mode == "image":
        return colours.GREYS
    return colours.stops_for(scale, "" if mode == "grid" else view.summary.dtype)


def floats_of(values: Values) -> Values:
    """What is drawn for each value: the magnitude, if it is complex."""
    with np.errstate(all="ignore"):
        return sampling.as_floats(values)


def _scale(name: str, mode: str, spread: _Spread, dtype: str) -> Scale:
    rising, low, high = spread.rising, spread.low, spread.high
    # The lines of complex numbers are their two parts, which have either sign.
    if name == "symmetric" or (mode == "line" and "complex" in dtype):
        return Scale(-max(-low, high), max(-low, high), diverging=True)
    if name == "linear":
        return Scale(low, high)
    if name == "robust":
        ends = scales.robust_limits(rising, low, high) if len(rising) else (low, high)
        return scales.linear_scale(*ends, low, high, for_line=mode in ("line", "image"))
    if mode == "image":
        return scales.colour_scale(rising, low, high, dtype)
    return scales.choose_scale(rising, low, high, for_line=mode == "line")


def _log_scale(spread: _Spread, in_view: Values) -> Scale | None:
    seen = np.concatenate([spread.rising, in_view, [spread.low, spread.high]])
    positive = seen[seen > 0]
    return Scale(float(positive.min()), spread.high, "log") if positive.size else None
