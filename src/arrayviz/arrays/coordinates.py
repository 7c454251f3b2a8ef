"""The coordinates along an array's axes, as text."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from arrayviz.arrays.columns import FIRST_ROWS
from arrayviz.arrays.dtypes import has_statistics, time_texts
from arrayviz.arrays.excerpts import plain_text
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Coordinate, Summary, Values, changed
from arrayviz.arrays.source import Source, source_of

# Up to this many names along an axis, such as those of stations, all get a tick.
_MOST_NAMES = 64
_MOST_SCALARS, _LONGEST_LABEL = 6, 80


def labels_at(source: Source, axis: int, indices: Sequence[int]) -> list[str]:
    """The coordinates at `indices` along an axis that has some, without their unit."""
    return _labels(Reader(source_of(source.coords[axis])).gather([np.asarray(indices)]))


def with_coordinates(source: Source, summary: Summary) -> Summary:
    """With the coordinates that its card names. Lazy ones are read only if the array was."""
    coords, selected, upward = {}, [], list(summary.upward)
    # An array is still worth its card without a coordinate that cannot be read.
    for axis, array in source.coords.items():
        with suppress(Exception):
            if along := _readable(array, summary):
                size = along.summary.size
                are_names = not has_statistics(along.summary.dtype) and size <= _MOST_NAMES
                indices = range(size) if are_names else sorted({*_named(summary, axis)})
                values = Reader(along).gather([np.asarray(indices)])
                labels = dict(zip(indices, _labels(values), strict=True))
                coords[axis] = Coordinate(labels, _unit(along.summary), are_names)
                if axis not in upward and rises(values):
                    upward.append(axis)
    for name, array in islice(source.scalar_coords.items(), _MOST_SCALARS):
        with suppress(Exception):
            if one := _readable(array, summary):
                (label,) = _labels(Reader(one).whole().reshape(1))
                selected.append((name, f"{label} {_unit(one.summary) or ''}".rstrip()))
    return changed(summary, coords=coords, selected_at=tuple(selected), upward=tuple(upward))


def rises(coordinates: Values) -> bool:
    """If so, they run up the page, so that a map has north at the top as in xarray's plots."""
    return coordinates.dtype.kind in "iufmM" and bool(coordinates[0] < coordinates[-1])


def _readable(array: object, summary: Summary) -> Source | None:
    source = source_of(array)
    return source if source.summary.size and not (source.lazy and summary.unread) else None


def _unit(coordinate: Summary) -> str | None:
    return coordinate.time_zone or coordinate.unit


def _named(summary: Summary, axis: int) -> Iterator[int]:
    yield from (0, summary.shape[axis] - 1)
    if summary.is_table:
        yield from range(min(FIRST_ROWS, summary.shape[axis]))
    if thumbnail := summary.thumbnail:
        yield from (thumbnail.indices[axis][0], thumbnail.indices[axis][-1])
        wheres = [lane.where for lane in thumbnail.lanes]
        wheres += [where for planes in thumbnail.planes for where in planes.wheres]
        yield from (held for where in wheres if (held := where[axis]) is not None)


def _labels(values: Values) -> list[str]:
    if not np.ma.isMaskedArray(values):
        return _texts(values)
    texts = zip(_texts(np.ma.getdata(values)), np.ma.getmaskarray(values).tolist(), strict=True)
    return ["--" if is_masked else text for text, is_masked in texts]


def _texts(values: Values) -> list[str]:
    if values.dtype.kind in "mM":
        return time_texts(values)
    items = values.tolist()
    if values.dtype.kind == "f":
        for digits in range(6, 18):
            texts = [f"{item:.{digits}g}" for item in items]
            if len(set(texts)) >= len(set(items)):
                break
        return texts
    # Control characters are not allowed in an SVG.
    texts = [_object_text(item)[:_LONGEST_LABEL] for item in items]
    return [text if text.isprintable() else repr(text)[1:-1] for text in texts]


def _object_text(item: object) -> str:
    if isinstance(item, tuple):
        # The levels of a MultiIndex.
        return f"({', '.join(map(_object_text, item))})"
    # The dates of pandas and cftime are objects, which spell out midnight.
    return plain_text(item).removesuffix("" if isinstance(item, str) else " 00:00:00")
