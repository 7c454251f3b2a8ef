"""An array as the viewer and the explorer read it: sliced, in a unit, a window at a time."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np

from arrayviz.arrays import progress
from arrayviz.arrays.dtypes import has_statistics, is_time
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Index, Values
from arrayviz.arrays.selection import indices_of, next_bad_value, parse_slice, tally_of
from arrayviz.arrays.source import source_of
from arrayviz.arrays.sparse import SparsePart
from arrayviz.arrays.tally import Tally
from arrayviz.jupyter.panel.conversion import Conversion
from arrayviz.jupyter.panel.protocol import Json, Refusal

# The indices to read along each axis.
Window: TypeAlias = Sequence[range]

MOST_CELLS = 2**20
# No more elements are read unasked, so that a larger array opens at once.
MOST_SURVEYED = 2**24


class View:
    """Indices count within the slice `cut`, in which every axis of the array remains."""

    def __init__(self, array: object, cut: str = "", unit: str = "") -> None:
        self.source = source_of(array)
        self.summary = summary = self.source.summary
        if self.source.parts is None:
            if summary.is_table and not summary.unread:
                raise Refusal(f"A table of shape {summary.shape} has no grid. Open a column of it.")
            raise Refusal(f"There are no values to show: {summary.unread}.")
        try:
            self.selection = parse_slice(cut, summary.shape)
        except ValueError as error:
            raise Refusal(str(error)) from None
        self.shape: Index = tuple(map(len, self.selection))
        self.size = math.prod(self.shape)
        conversion = Conversion(summary.unit, unit) if unit.strip() else None
        self.unit = conversion.unit if conversion else summary.unit
        # The stored unit, however it is spelt, leaves the values as they are.
        self.conversion = conversion if conversion and conversion.exponent != 0 else None
        if self.conversion and not self.is_numeric:
            raise Refusal(f"Values of {summary.dtype} cannot be converted.")

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.source)

    @property
    def is_numeric(self) -> bool:
        return has_statistics(self.summary.dtype) and not is_time(self.summary.dtype)

    @property
    def is_sparse(self) -> bool:
        return all(isinstance(part, SparsePart) for part in self.reader.parts)

    @property
    def columns(self) -> list[Json] | None:
        """For a table, the name, unit and kind of each column in the slice."""
        return None

    @property
    def digits(self) -> int | None:
        """How many digits of a converted value mean something. None if it is as stored."""
        if self.conversion is None and self.source.scale == 1:
            return None
        dtype = self.summary.dtype
        return 15 if "int" in dtype or dtype in ("float64", "complex128") else 7

    def converted(self, stored: Values) -> Values:
        return self.conversion(stored) if self.conversion else stored

    def stored(self, window: Window) -> Values:
        """The values in the array's own unit."""
        if math.prod(map(len, window)) > MOST_CELLS:
            raise Refusal(f"No more than {MOST_CELLS:,} values can be read at once.")
        return self._read(window)

    def _read(self, window: Window) -> Values:
        pairs = zip(self.selection, window, strict=True)
        return self.reader.window(
            [indices_of(all_[r.start : r.stop : r.step]) for all_, r in pairs]
        )

    def tally(self) -> Tally:
        """Of the whole slice, in the array's own unit."""
        return tally_of(self.reader, self.selection).scaled(self.source.scale)

    def find(self, what: str, after: Sequence[int] | None = None) -> Index | None:
        """The index of the "minimum", the "maximum" or the next "bad" value, if there is one."""
        if what not in ("minimum", "maximum", "bad"):
            raise Refusal("Only the minimum, the maximum or a bad value can be found.")
        if not has_statistics(self.summary.dtype) or not self.size:
            return None
        with progress.task(self.size):
            if what == "bad":
                return next_bad_value(self.reader, self.selection, self.inside(after))
            tally = self.tally()
        if not tally.count:
            return None
        # The least magnitude is the greatest flux.
        ends = self.converted(np.array([tally.low, tally.high]))
        wants_low = (what == "minimum") != bool(ends[0] > ends[1])
        return tally.find_low() if wants_low else tally.find_high()

    def inside(self, index: Sequence[int] | None) -> Index | None:
        """`index`, or None if the shape has changed so that it is outside."""
        if index is None or len(index) != len(self.shape):
            return None
        inside = all(0 <= each < length for each, length in zip(index, self.shape, strict=True))
        return tuple(index) if inside else None
