"""What the arrays of HDF5, zarr and `.npz` files have in common."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from arrayviz.arrays.adapters.numpy import dtype_name
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.packing import Packing
from arrayviz.arrays.records import Index, Placement, Summary, Values
from arrayviz.arrays.source import Source
from arrayviz.arrays.stored import ReadBox, stored_source
from arrayviz.arrays.tables import Columns, LastRows, stored_table
from arrayviz.arrays.unit_text import labels_for, title_in, unit_in


def file_source(
    library: str,
    shape: Index,
    stored: np.dtype[Any],
    read: ReadBox,
    attributes: Mapping[str, Any],
    chunk: Index | None = None,
) -> Source:
    """`read` gives stored values, which the attributes say how to unpack. Records are a table."""
    packing = Packing.of_attributes(attributes, stored)
    dtype = packing.dtype(stored)
    summary = Summary(
        library,
        shape,
        dtype_name(dtype),
        math.prod(shape) * dtype.itemsize,
        Placement(),
        traits=packing.traits(stored),
        title=title_in(attributes),
        **labels_for(unit_in(attributes)),
    )
    if not (names := stored.names) or len(shape) != 1:
        # One number is part of a file's structure, like an attribute.
        lazy = bool(shape)
        source = stored_source(summary, lambda box: packing(read(box)), lazy=lazy, chunk=chunk)
        fields = {name: _field(summary, name, stored, read, chunk) for name in names or ()}
        return replace(source, fields=fields)
    last_rows = LastRows(lambda rows: read((rows,)))

    def records(box: Box) -> Values:
        held, rows = last_rows(box[0])
        return np.asarray(held[rows])

    column_at: Callable[[str], Source] = partial(_field, summary, stored=stored, read=records)
    return stored_table(summary, Columns(names, lambda at: column_at(names[at])), lazy=True)


def within_elements(values: Values, cuts: Box) -> Values:
    """Cuts the last axes, which are those of each element of an array dtype."""
    where: Any = (..., *cuts)
    cut: Values = values[where]
    return cut


def _field(
    whole: Summary, name: str, stored: np.dtype[Any], read: ReadBox, chunk: Index | None = None
) -> Source:
    own, axes = stored[name], len(whole.shape)
    nbytes = whole.size * own.itemsize
    summary = Summary(
        whole.library, whole.shape + own.shape, dtype_name(own.base), nbytes, Placement()
    )
    return stored_source(
        summary,
        lambda box: within_elements(read(box[:axes])[name], box[axes:]),
        lazy=True,
        chunk=chunk and chunk + own.shape,
        bytes_per_element=stored.itemsize // max(math.prod(own.shape), 1),
    )
