"""The coordinates along an array's axes, as text."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from arrayviz.arrays.dtypes import has_statistics, time_texts
from arrayviz.arrays.excerpts import plain_text
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Coordinate, Summary, Values
from arrayviz.arrays.source import Source, source_of

# Up to this many names along an axis, such as those of stations, all get a tick.
_MOST_NAMES = 64
_LONGEST_LABEL = 80


def labels_at(source: Source, axis: int, indices: Sequence[int]) -> list[str]:
    """The coordinates at `indices` along an axis that has some, without their unit."""
    return _labels(source_of(source.coords[axis]), indices)


def coordinates_of(source: Source, summary: Summary, *, may_load: bool) -> dict[int, Coordinate]:
    """By axis, the coordinates of the indices that a card of `summary` names."""
    found = {}
    for axis, array in source.coords.items():
        # An array is still worth its card without a coordinate that cannot be read.
        with suppress(Exception):
            along = source_of(array)
            if along.summary.size and (may_load or not along.lazy):
                is_names = not has_statistics(along.summary.dtype)
                is_whole = is_names and along.summary.size <= _MOST_NAMES
                indices = (
                    range(along.summary.size) if is_whole else sorted({*_named(summary, axis)})
                )
                labels = dict(zip(indices, _labels(along, indices), strict=True))
                found[axis] = Coordinate(labels, along.summary.unit, is_whole)
    return found


def _named(summary: Summary, axis: int) -> Iterator[int]:
    yield from (0, summary.shape[axis] - 1)
    if thumbnail := summary.thumbnail:
        yield from (thumbnail.indices[axis][0], thumbnail.indices[axis][-1])
        wheres = [lane.where for lane in thumbnail.lanes]
        wheres += [where for planes in thumbnail.planes for where in planes.wheres]
        yield from (held for where in wheres if (held := where[axis]) is not None)


def _labels(along: Source, indices: Sequence[int]) -> list[str]:
    values = Reader(along).gather([np.asarray(indices)])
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
    texts = [plain_text(item)[:_LONGEST_LABEL] for item in items]
    return [text if text.isprintable() else repr(text)[1:-1] for text in texts]
