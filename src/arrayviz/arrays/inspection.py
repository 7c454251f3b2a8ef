"""From an object to its record."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from arrayviz.arrays import progress
from arrayviz.arrays.brief import brief, is_array
from arrayviz.arrays.memory import bytes_by_device
from arrayviz.arrays.records import Leaf, Summary
from arrayviz.arrays.source import Source, source_of
from arrayviz.arrays.summaries import Depth, source_or_excuse, summarise, summary_of
from arrayviz.arrays.trees import Tree
from arrayviz.arrays.walk import MOST_VISITS, Remark, Walk, walk

# A table row has room for this many values.
_ROW_VALUES = 8


def inspect(x: object, *, compute: bool = False) -> Summary | Tree:
    """The summary of an array or quantity, or the tree of summaries of a container with some.

    A lazy array, such as Dask's, has statistics only with `compute=True`.

    >>> import numpy as np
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
        return summarise(source_or_excuse(obj), depth)
    walked = walk(obj)
    return tree_of(type(obj).__name__, walked, depth) if walked.arrays else None


def tree_of(kind: str, walked: Walk, depth: Depth) -> Tree:
    sources = {id(obj): source_or_excuse(obj) for _, obj in walked.found if is_array(obj)}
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


def _row(source: Source, depth: Depth) -> Summary:
    most = Depth.VALUES if source.summary.size <= _ROW_VALUES else Depth.STATISTICS
    return summary_of(
        replace(source, lazy=False) if depth == Depth.COMPUTED else source, min(depth, most)
    )
