"""An array as the viewer and the explorer see it: sliced, in a unit, a window at a time."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from arrayviz.arrays.brief import is_array
from arrayviz.arrays.dtypes import has_statistics, is_time
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Index, Values
from arrayviz.arrays.selection import indices_of, next_bad_value, parse_slice, tally_of
from arrayviz.arrays.source import source_of
from arrayviz.arrays.tally import Tally
from arrayviz.jupyter.panel.conversion import Conversion, other_units
from arrayviz.jupyter.panel.protocol import Json, Refusal
from arrayviz.render.arrays import colours, labels

MOST_CELLS = 2**20
# A larger array takes its colours from the window, so that it opens at once.
_MOST_FOR_RANGE = 2**24
_MOST_MARKS = 2000


class View:
    """Indices count within the slice `cut`, in which every axis of the array remains."""

    def __init__(self, array: object, cut: str = "", unit: str = "") -> None:
        if not is_array(array):
            raise Refusal(f"This is a {type(array).__name__}, not an array.")
        self.source = source_of(array)
        self.summary = summary = self.source.summary
        if self.source.parts is None:
            raise Refusal(f"There are no values to show: {summary.unread}.")
        try:
            self.selection = parse_slice(cut, summary.shape)
        except ValueError as error:
            raise Refusal(str(error)) from None
        self.shape: Index = tuple(map(len, self.selection))
        self.conversion = Conversion(summary.unit, unit) if unit.strip() else None
        self.unit = self.conversion.unit if self.conversion else summary.unit

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self.source)

    @property
    def is_numeric(self) -> bool:
        return has_statistics(self.summary.dtype) and not is_time(self.summary.dtype)

    @property
    def digits(self) -> int | None:
        """How many digits of a converted value mean something. None if it is as stored."""
        if self.conversion is None and self.source.scale == 1:
            return None
        dtype = self.summary.dtype
        return 15 if "int" in dtype or dtype in ("float64", "complex128") else 7

    def require_shape(self, shape: Sequence[int]) -> None:
        if tuple(shape) != self.shape:
            raise Refusal(f"The shape has changed to {self.summary.shape}.")

    def layout(self) -> Json:
        summary, size = self.summary, math.prod(self.shape)
        is_cheap = 0 < size <= _MOST_FOR_RANGE and not self.source.lazy
        tally = self._tally() if self.is_numeric and is_cheap else Tally()
        bad = [rows for rows in (tally.nan_at, tally.inf_at) if rows is not None]
        return {
            "shape": self.shape,
            "axes": [
                {"start": taken.start, "step": taken.step, "size": size, "mesh": ", ".join(mesh)}
                for taken, size, mesh in zip(
                    self.selection,
                    summary.shape,
                    summary.placement.spec or [()] * len(self.shape),
                    strict=True,
                )
            ],
            "dtype": labels.dtype_label(summary),
            "numeric": self.is_numeric,
            "unit": self.unit,
            "otherUnits": other_units(summary.unit) if summary.unit else [],
            "range": self._range(tally),
            "bad": [row for rows in bad for row in rows[:: len(rows) // _MOST_MARKS + 1].tolist()],
            "shards": [
                {"device": shard.device, "start": shard.start, "stop": shard.stop}
                for shard in summary.placement.shards
            ],
            "colours": {
                "sequential": colours.SEQUENTIAL,
                "diverging": colours.DIVERGING,
                "nan": colours.NAN,
                "inf": colours.INF,
            },
        }

    def _tally(self) -> Tally:
        return tally_of(self._reader, self.selection).scaled(self.source.scale)

    def _range(self, tally: Tally) -> list[float] | None:
        if not tally.count or ("complex" in self.summary.dtype and self.conversion):
            return None
        ends = self._converted(np.array([tally.low, tally.high], np.float64))
        return sorted(ends.tolist()) if np.isfinite(ends).all() else None

    def _converted(self, values: Values) -> Values:
        return self.conversion(values) if self.conversion else values

    def window(self, spans: Sequence[Sequence[int]]) -> Values:
        """The values at a (start, count, step) of indices along each axis."""
        if len(spans) != len(self.shape) or any(len(span) != 3 for span in spans):
            raise Refusal("A window needs a start, a count and a step for each axis.")
        for (start, count, step), length in zip(spans, self.shape, strict=True):
            if min(start + 1, count, step) < 1 or start + (count - 1) * step >= length:
                raise Refusal(f"The window is not within the shape {self.shape}.")
        if math.prod(count for _, count, _ in spans) > MOST_CELLS:
            raise Refusal(f"No more than {MOST_CELLS:,} values can be read at once.")
        indices = [
            indices_of(taken[start::step][:count])
            for taken, (start, count, step) in zip(self.selection, spans, strict=True)
        ]
        return self._converted(self._reader.window(indices))

    def find(self, what: str, after: Sequence[int] | None = None) -> Any:
        """The index of the "minimum", the "maximum" or the next "bad" value, if there is one."""
        if what not in ("minimum", "maximum", "bad"):
            raise Refusal("Only the minimum, the maximum or a bad value can be found.")
        if after is not None:
            self.window([(index, 1, 1) for index in after])
        if not has_statistics(self.summary.dtype) or not math.prod(self.shape):
            return None
        if what == "bad":
            return next_bad_value(self._reader, self.selection, tuple(after or ()))
        tally = self._tally()
        return (tally.find_low if what == "minimum" else tally.find_high)() if tally.count else None
