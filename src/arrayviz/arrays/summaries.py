"""From one array to its summary."""

from dataclasses import replace
from enum import IntEnum

import numpy as np

from arrayviz.arrays import columns, excerpts, layouts, progress
from arrayviz.arrays.brief import reason
from arrayviz.arrays.coordinates import with_coordinates
from arrayviz.arrays.dtypes import has_statistics
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Leaf, Stats, Summary, changed
from arrayviz.arrays.request import Request
from arrayviz.arrays.source import Source, source_of, without_values
from arrayviz.arrays.stored import BoxPart
from arrayviz.arrays.thumbnails import read_with_pictures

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
    with progress.task(elements_in(source)):
        return summary_of(source, depth)


def elements_in(source: Source) -> int:
    """About how many there are to read."""
    return source.summary.size * (len(source.fields) or source.parts is not None)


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
        return without_values(array, reason(error))


def summary_of(source: Source, depth: Depth) -> Summary:
    summary = source.summary
    if depth == Depth.LAYOUT:
        return summary
    is_put_off = source.lazy and depth < Depth.COMPUTED and bool(summary.size)
    if is_put_off and not summary.unread:
        state = "computed" if summary.chunks else "read"
        summary = replace(summary, unread=f"not {state}: av.inspect(x, compute=True) reads it")
    if summary.is_table:
        return _with_coordinates(source, _with_columns(source, summary, depth), depth)
    if is_put_off or source.parts is None or not summary.size:
        return _with_coordinates(source, summary, depth)
    try:
        with np.errstate(all="ignore"):
            return read(source, depth)
    except Exception as error:
        return replace(summary, unread=reason(error))


def _with_columns(table: Source, summary: Summary, depth: Depth) -> Summary:
    try:
        sources = [source_or_excuse(column) for column in table.fields.values()]
    except Exception as error:
        return replace(summary, unread=reason(error))
    found = [each.summary for each in sources]
    if summary.size and not summary.unread:
        if depth < Depth.COMPUTED:
            # A table in memory can have a column that is not.
            sources = [
                Source(summary_of(each, depth)) if each.lazy and not table.batch_rows else each
                for each in sources
            ]
        with np.errstate(all="ignore"):
            found = columns.read_columns(
                table,
                sources,
                with_values=depth >= Depth.VALUES,
                with_histograms=depth >= Depth.PICTURES,
            )
    return replace(summary, fields=tuple(map(Leaf, table.fields, found)))


def _with_coordinates(source: Source, summary: Summary, depth: Depth) -> Summary:
    is_wanted = (source.coords or source.scalar_coords) and depth >= Depth.VALUES
    return with_coordinates(source, summary) if is_wanted else summary


def _attached(array: object) -> Summary:
    """Of a field or a gradient, which is read whenever its array is, lazy or not."""
    source = array if isinstance(array, Source) else source_or_excuse(array)
    return summary_of(replace(source, lazy=False), Depth.STATISTICS)


def _is_counted_text(source: Source, reader: Reader) -> bool:
    """Text in a file, a column or a labelled array can have gaps that its corners do not show."""
    summary = source.summary
    is_labelled = summary.library in ("astropy", "xarray")
    return not source.fields and (is_labelled or isinstance(reader.parts[0], BoxPart))


def read(source: Source, depth: Depth, request: Request = _BY_THE_RULES) -> Summary:
    """The summary of a source that has values, raising whatever goes wrong."""
    summary, reader = source.summary, Reader(source)
    stats = texts = excerpt = thumbnail = histogram = None
    if has_statistics(summary.dtype):
        if depth >= Depth.PICTURES and summary.size > 1:
            stats, thumbnail, histogram = read_with_pictures(reader, summary.dtype, request)
        else:
            stats = reader.tally().stats()
    elif _is_counted_text(source, reader):
        texts = columns.texts_of(source)
    fields = tuple(Leaf(name, _attached(column)) for name, column in source.fields.items())
    gradient = None if source.gradient is None else _attached(source.gradient)
    if depth >= Depth.VALUES and not request.selection:
        first_bad = stats and (stats.first_nan or stats.first_inf)
        drawn = thumbnail.layout.axes if thumbnail else ()
        where = layouts.printed_slice(summary.shape, first_bad or reader.parts[0].start, drawn)
        excerpt = excerpts.excerpt(source, reader, where)
    summary = changed(
        summary,
        stats=stats,
        fields=fields,
        gradient=gradient,
        excerpt=excerpt,
        thumbnail=thumbnail,
        histogram=histogram,
        texts=texts,
    )
    return _with_coordinates(source, summary, depth)
