"""From an object to its record."""

from collections.abc import Callable
from typing import Any

import numpy as np

from arrayviz.arrays.brief import is_array
from arrayviz.arrays.containers import children
from arrayviz.arrays.layers import boxed_array
from arrayviz.arrays.records import Summary
from arrayviz.arrays.series import series_in
from arrayviz.arrays.source import CLOSED, ClosedFile, Source, is_group, source_of, without_values
from arrayviz.arrays.summaries import Depth, source_or_excuse, summarise
from arrayviz.arrays.tabulation import tabulate
from arrayviz.arrays.trees import Tree
from arrayviz.arrays.walk import walk

# A list of NumPy scalars has a line of repr for each, which up to here is easy to read.
_MOST_SCALARS = 100


def inspect(x: object, *, compute: bool = False) -> Summary | Tree:
    """The summary of an array or quantity, or the tree of summaries of a container with some.

    Args:
        x: An array of any library, a quantity, a labelled array, a table, a sparse matrix, an open
            file, or a container or model with some in it.
        compute: Whether to read what is lazy, such as a Dask array or an HDF5 dataset. Without
            it, those give their structure only.

    >>> inspect(np.arange(5.0)).stats.mean
    2.0
    """
    depth = Depth.COMPUTED if compute else Depth.PICTURES
    if record := record_of(x, depth):
        return record
    return tabulate(x, depth) if series_in(x) else summarise(source_of(x), depth)


def describe(array: object) -> Summary:
    """The summary without anything that needs the values."""
    return source_of(array).summary


def record_of(
    obj: object, depth: Depth = Depth.PICTURES, counts: Callable[[object], bool] = is_array
) -> Summary | Tree | None:
    """None if `obj` is not an array or a group, and holds no array that `counts`."""
    if source := lone_source(obj):
        return summarise(source, depth)
    is_wanted = is_group(type(obj)) or any(counts(each) for _, each in walk(obj).found)
    return tabulate(obj, depth) if is_wanted or _is_numpy_history(obj) else None


def lone_source(obj: object) -> Source | None:
    """The source of an array, or of a variable that only wraps one, or of a closed file."""
    if is_array(obj):
        return source_or_excuse(obj)
    if is_group(type(obj)):
        try:
            children(obj)
        except ClosedFile:
            return without_values(obj, CLOSED)
    if (array := boxed_array(obj)) is None:
        return None
    source = source_or_excuse(array)
    return source.relabelled(kind=f"{type(obj).__name__} {source.summary.kind}".rstrip())


def _is_numpy_history(obj: Any) -> bool:
    """Whether it is a long list of steps whose numbers are NumPy's floats."""
    if type(obj) is not list or len(obj) <= _MOST_SCALARS:
        return False
    last = obj[-1].values() if type(obj[-1]) is dict else obj[-1:]
    return any(issubclass(type(each), np.floating) for each in last) and bool(series_in(obj))
