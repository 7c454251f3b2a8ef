"""From one array to its summary."""

from dataclasses import replace
from enum import IntEnum
from itertools import islice

import numpy as np

from arrayviz.arrays import preview, progress
from arrayviz.arrays.brief import reason
from arrayviz.arrays.dtypes import has_statistics
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Leaf, Placement, Stats, Summary
from arrayviz.arrays.source import Source, library_of, source_of

_MOST_FIELDS = 40


class Depth(IntEnum):
    """How much to read. Each level includes those before it."""

    LAYOUT = 0
    STATISTICS = 1
    VALUES = 2
    PICTURES = 3
    # Lazy arrays too.
    COMPUTED = 4


def summarise(source: Source, depth: Depth) -> Summary:
    with progress.task(source.summary.size * max(len(source.fields), 1)):
        return summary_of(source, depth)


def statistics_of(source: Source) -> Stats | None:
    """The statistics alone, at the least cost. None if there are no numbers to read now."""
    summary = source.summary
    if source.parts is None or source.lazy or not (summary.size and has_statistics(summary.dtype)):
        return None
    return Reader(source).tally().stats()


def source_or_excuse(array: object) -> Source:
    try:
        return source_of(array)
    except Exception as error:
        cls = type(array)
        blank = Summary(library_of(cls), (), "unknown", 0, Placement(), kind=cls.__name__)
        return Source(replace(blank, unread=reason(error)))


def summary_of(source: Source, depth: Depth) -> Summary:
    summary = source.summary
    if depth == Depth.LAYOUT or source.parts is None or not summary.size:
        return summary
    if source.lazy and depth < Depth.COMPUTED:
        return replace(summary, unread="not computed: av.inspect(x, compute=True) reads it")
    try:
        with np.errstate(all="ignore"):
            return _read(source, depth)
    except Exception as error:
        return replace(summary, unread=reason(error))


def _read(source: Source, depth: Depth) -> Summary:
    summary, reader = source.summary, Reader(source)
    tally = reader.tally() if has_statistics(summary.dtype) else None
    stats = tally.stats() if tally else None
    fields = tuple(
        Leaf(name, summary_of(source_or_excuse(column), Depth.STATISTICS))
        for name, column in islice(source.fields.items(), _MOST_FIELDS)
    )
    excerpt = thumbnail = spread = None
    if depth >= Depth.VALUES:
        first_bad = stats and (stats.first_nan or stats.first_inf)
        where = preview.choose_slice(summary.shape, first_bad or reader.parts[0].start)
        excerpt = preview.excerpt(reader, summary, where)
        if depth >= Depth.PICTURES and tally and tally.count and summary.size > 1:
            thumbnail = preview.thumbnail(reader, tally, where)
            spread = preview.spread(reader, tally, thumbnail)
    return replace(
        summary, stats=stats, fields=fields, excerpt=excerpt, thumbnail=thumbnail, spread=spread
    )
