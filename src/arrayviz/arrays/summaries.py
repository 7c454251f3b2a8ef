"""From one array to its summary."""

from dataclasses import replace
from enum import IntEnum

import numpy as np

from arrayviz.arrays import excerpts, preview, progress
from arrayviz.arrays.brief import reason
from arrayviz.arrays.dtypes import has_statistics
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Leaf, Placement, Stats, Summary
from arrayviz.arrays.source import Source, library_of, source_of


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
        state = "computed" if summary.chunks else "read"
        return replace(summary, unread=f"not {state}: av.inspect(x, compute=True) reads it")
    try:
        with np.errstate(all="ignore"):
            return _read(source, depth)
    except Exception as error:
        return replace(summary, unread=reason(error))


def _attached(array: object) -> Summary:
    """Of a field or a gradient, which is read whenever its array is, lazy or not."""
    return summary_of(replace(source_or_excuse(array), lazy=False), Depth.STATISTICS)


def _read(source: Source, depth: Depth) -> Summary:
    summary, reader = source.summary, Reader(source)
    tally = reader.tally() if has_statistics(summary.dtype) else None
    stats = tally.stats() if tally else None
    fields = tuple(Leaf(name, _attached(column)) for name, column in source.fields.items())
    gradient = None if source.gradient is None else _attached(source.gradient)
    excerpt = thumbnail = spread = None
    if depth >= Depth.VALUES:
        first_bad = stats and (stats.first_nan or stats.first_inf)
        where = preview.choose_slice(summary.shape, first_bad or reader.parts[0].start)
        excerpt = excerpts.excerpt(reader, summary, where)
        if depth >= Depth.PICTURES and tally and tally.count and summary.size > 1:
            thumbnail = preview.thumbnail(reader, tally, where)
            spread = preview.spread(reader, tally, thumbnail)
    return replace(
        summary,
        stats=stats,
        fields=fields,
        gradient=gradient,
        excerpt=excerpt,
        thumbnail=thumbnail,
        spread=spread,
    )
