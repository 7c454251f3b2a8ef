"""From an object to its record."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum
from itertools import islice

import numpy as np

from arrayviz.arrays import preview, progress
from arrayviz.arrays.brief import brief, is_array, reason
from arrayviz.arrays.dtypes import has_statistics
from arrayviz.arrays.memory import bytes_by_device
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Leaf, Placement, Summary, Tree
from arrayviz.arrays.source import Source, library_of, source_of
from arrayviz.arrays.walk import MOST_VISITS, Remark, Walk, walk

_MOST_FIELDS = 40
# A table row has room for this many values.
_ROW_VALUES = 8


class Depth(IntEnum):
    """How much to read. Each level includes those before it."""

    LAYOUT = 0
    STATISTICS = 1
    VALUES = 2
    PICTURES = 3
    # Lazy arrays too.
    COMPUTED = 4


def inspect(x: object, *, compute: bool = False) -> Summary | Tree:
    """The summary of an array or quantity, or the tree of summaries of a container with some.

    A lazy array, such as Dask's, has statistics only with `compute=True`.

    >>> inspect(np.arange(5.0)).stats.mean
    2.0
    """
    depth = Depth.COMPUTED if compute else Depth.PICTURES
    return record_of(x, depth) or summarise(source_of(x), depth)


def describe(array: object) -> Summary:
    """The summary without anything that needs the values."""
    return source_of(array).summary


def record_of(obj: object, depth: Depth = Depth.PICTURES) -> Summary | Tree | None:
    """None if `obj` is not an array and holds none."""
    if is_array(obj):
        return summarise(_source_or_excuse(obj), depth)
    walked = walk(obj)
    return tree_of(type(obj).__name__, walked, depth) if walked.arrays else None


def summarise(source: Source, depth: Depth) -> Summary:
    with progress.task(source.summary.size * max(len(source.fields), 1)):
        return _summary(source, depth)


def tree_of(kind: str, walked: Walk, depth: Depth) -> Tree:
    sources = {id(obj): _source_or_excuse(obj) for _, obj in walked.found if is_array(obj)}
    with progress.task(sum(each.summary.size for each in sources.values() if each.parts)):
        summaries = {key: _row(source, depth) for key, source in sources.items()}
    leaves = tuple(
        Leaf(path, summaries[id(obj)])
        if id(obj) in summaries
        else Leaf(path, text=obj.text if type(obj) is Remark else brief(obj))
        for path, obj in _distinct(walked.found)
    )
    incomplete = "" if walked.complete else f"only the first {MOST_VISITS:,} items were looked at"
    return Tree(kind, leaves, bytes_by_device(sources.values()), incomplete)


def _distinct(found: list[tuple[str, object]]) -> Iterator[tuple[str, object]]:
    """Numbers the paths that read alike, such as those to `{"a.b": x}` and `{"a": {"b": y}}`."""
    seen: Counter[str] = Counter()
    for path, obj in found:
        seen[path] += 1
        yield path if seen[path] == 1 else f"{path} ({seen[path]})", obj


def _source_or_excuse(array: object) -> Source:
    try:
        return source_of(array)
    except Exception as error:
        cls = type(array)
        blank = Summary(library_of(cls), (), "unknown", 0, Placement(), kind=cls.__name__)
        return Source(replace(blank, unread=reason(error)))


def _row(source: Source, depth: Depth) -> Summary:
    most = Depth.VALUES if source.summary.size <= _ROW_VALUES else Depth.STATISTICS
    return _summary(
        replace(source, lazy=False) if depth == Depth.COMPUTED else source, min(depth, most)
    )


def _summary(source: Source, depth: Depth) -> Summary:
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
        Leaf(name, _summary(_source_or_excuse(column), Depth.STATISTICS))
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
