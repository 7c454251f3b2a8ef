"""Reading the columns of a table: statistics, a histogram and the first values of each."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from arrayviz.arrays import excerpts, sampling, scales
from arrayviz.arrays.brief import reason
from arrayviz.arrays.cropping import cropped
from arrayviz.arrays.dtypes import has_statistics
from arrayviz.arrays.host import HostPart
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Excerpt, Summary, Texts, Values
from arrayviz.arrays.source import Source
from arrayviz.arrays.stored import BoxPart, joined
from arrayviz.arrays.tally import Tally, merge
from arrayviz.arrays.trees import MOST_LISTED

FIRST_ROWS = 5
# Of a cell that is an array itself, no more than this is read to print it.
_MOST_IN_CELL = 4
_MOST_COMMON, _LONGEST_TEXT = 16, 60


def read_columns(
    table: Source, columns: list[Source], *, with_values: bool, with_histograms: bool
) -> list[Summary]:
    """A table that is kept row by row is read in one pass, a batch of rows at a time."""
    readings = [
        _Reading(
            each, with_values and number < MOST_LISTED, with_histograms and number < MOST_LISTED
        )
        for number, each in enumerate(columns)
    ]
    rows = range(table.summary.shape[0]) if table.summary.shape else range(1)
    batch = table.batch_rows or len(rows)
    for first in rows[::batch]:
        for reading in readings:
            reading.add(rows[first : first + batch])
    return [reading.summary() for reading in readings]


def texts_of(source: Source) -> Texts:
    """Of an array whose values are neither numbers nor dates."""
    reader = Reader(source)
    return _texts(sampling.sample_of(reader), _count_masked(reader), source.summary.size)


class _Reading:
    """One column, as far as it has been read. An error in it leaves the others whole."""

    def __init__(self, source: Source, with_values: bool, with_histogram: bool) -> None:
        self._source, self._with_values = source, with_values
        self._is_numeric = has_statistics(source.summary.dtype)
        self._takes_sample = with_histogram or not self._is_numeric
        self._unread = source.summary.unread
        self._tallies: list[Tally] = []
        self._samples: list[Values] = []
        self._excerpt: Excerpt | None = None

    def add(self, rows: range) -> None:
        if self._unread or self._source.parts is None or not self._source.summary.size:
            return
        try:
            self._add(Reader(self._source), rows)
        except Exception as error:
            self._unread = reason(error)

    def _add(self, whole: Reader, rows: range) -> None:
        shape = whole.shape
        reader = cropped(whole, (rows, *map(range, shape[1:]))) if shape else whole
        if self._is_numeric:
            tally = reader.tally().moved((rows.start, *[0] * len(shape))[: len(shape)])
            # Only the first NaN and inf are told, and a tally's finders would keep its rows alive.
            nan_at, inf_at = (
                None if found is None else found[:1].copy()
                for found in (tally.nan_at, tally.inf_at)
            )
            tally = replace(tally, nan_at=nan_at, inf_at=inf_at, find_low=tuple, find_high=tuple)
        else:
            tally = Tally(masked=_count_masked(reader))
        self._tallies.append(tally)
        if self._takes_sample:
            self._samples.append(sampling.share_of_sample(reader, rows.start, math.prod(shape)))
        if self._with_values and not rows.start:
            most = (FIRST_ROWS, *[_MOST_IN_CELL] * len(shape))
            first = [np.arange(min(pair)) for pair in zip(shape, most, strict=False)]
            values = excerpts.printable_at(self._source, whole, first)
            self._excerpt = Excerpt(values, None, (None,) * len(shape))

    def summary(self) -> Summary:
        summary = self._source.summary
        if self._unread or not self._tallies:
            return replace(summary, unread=self._unread)
        tally, summary = merge(self._tallies), replace(summary, excerpt=self._excerpt)
        if not self._is_numeric:
            return replace(summary, texts=_texts(joined(self._samples), tally.masked, summary.size))
        summary = replace(summary, stats=tally.stats())
        if not self._samples or not tally.low < tally.high:
            return summary
        sample = sampling.sorted_sample(joined(self._samples))
        if not len(rising := sample.rising):
            return summary
        ends = (float(end - sample.origin) for end in (tally.low, tally.high))
        scale, is_integral = scales.fitted_scale(rising, *ends), isinstance(tally.low, int)
        histogram = sampling.histogram(rising, scale, is_integral, len(rising) < tally.count)
        return replace(summary, histogram=replace(histogram, origin=sample.origin))


def _count_masked(reader: Reader) -> int:
    count = 0
    for part in reader.parts:
        if isinstance(part, BoxPart):
            count += part.count_masked()
        elif isinstance(part, HostPart) and part.mask is not None and not part.mask.dtype.names:
            count += int(np.count_nonzero(part.mask))
    return count


def _texts(sample: Values, missing: int, size: int) -> Texts:
    present = np.ma.getdata(sample).ravel()
    if not sample.dtype.names:
        present = present[~np.ma.getmaskarray(sample).ravel()]
    items = present.tolist()
    if not set(map(type, items)) <= {str, bytes}:
        items = list(map(excerpts.plain_text, items))
    counts = Counter(items)
    commonest = tuple(
        (excerpts.plain_text(text)[:_LONGEST_TEXT], count)
        for text, count in counts.most_common(_MOST_COMMON)
    )
    return Texts(size - missing, missing, len(items), len(counts), commonest)
