"""From one array to its summary."""

from dataclasses import replace
from enum import IntEnum

import numpy as np

from arrayviz.arrays import excerpts, layouts, progress
from arrayviz.arrays.brief import reason
from arrayviz.arrays.dtypes import has_statistics
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Leaf, Placement, Stats, Summary
from arrayviz.arrays.request import Request
from arrayviz.arrays.source import Source, source_of
from arrayviz.arrays.thumbnails import read_with_pictures
from arrayviz.backends.recognition import package_of

_BY_THE_RULES = Request()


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
        blank = Summary(package_of(cls), (), "unknown", 0, Placement(), kind=cls.__name__)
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
            return read(source, depth)
    except Exception as error:
        return replace(summary, unread=reason(error))


def _attached(array: object) -> Summary:
    """Of a field or a gradient, which is read whenever its array is, lazy or not."""
    source = array if isinstance(array, Source) else source_or_excuse(array)
    return summary_of(replace(source, lazy=False), Depth.STATISTICS)


def read(source: Source, depth: Depth, request: Request = _BY_THE_RULES) -> Summary:
    """The summary of a source that has values, raising whatever goes wrong."""
    summary, reader = source.summary, Reader(source)
    stats = excerpt = thumbnail = histogram = None
    if has_statistics(summary.dtype):
        if depth >= Depth.PICTURES and summary.size > 1:
            stats, thumbnail, histogram = read_with_pictures(reader, summary.dtype, request)
        else:
            stats = reader.tally().stats()
    fields = tuple(Leaf(name, _attached(column)) for name, column in source.fields.items())
    gradient = None if source.gradient is None else _attached(source.gradient)
    if depth >= Depth.VALUES and not request.selection:
        first_bad = stats and (stats.first_nan or stats.first_inf)
        drawn = thumbnail.layout.axes if thumbnail else ()
        where = layouts.printed_slice(summary.shape, first_bad or reader.parts[0].start, drawn)
        excerpt = excerpts.excerpt(reader, summary, where)
    return replace(
        summary,
        stats=stats,
        fields=fields,
        gradient=gradient,
        excerpt=excerpt,
        thumbnail=thumbnail,
        histogram=histogram,
    )
