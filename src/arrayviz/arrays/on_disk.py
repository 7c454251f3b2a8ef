"""What the arrays of HDF5, zarr and `.npz` files have in common."""

import math
from collections.abc import Iterator, Mapping, Sequence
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
from arrayviz.arrays.unit_text import as_text, labels_for, title_in, unit_attribute, unit_in


def file_source(
    library: str,
    shape: Index,
    stored: np.dtype[Any],
    read: ReadBox,
    attributes: Mapping[str, Any],
    chunk: Index | None = None,
    column_units: Mapping[str, str] | None = None,
) -> Source:
    """`read` gives stored values, which the attributes say how to unpack. Records are a table."""
    packing = Packing.of_attributes(attributes, stored)
    dtype, listed = packing.dtype(stored), _listed_units(attributes, stored.names or ())
    unit = None if listed else unit_in(attributes)
    summary = Summary(
        library,
        shape,
        dtype_name(dtype),
        math.prod(shape) * dtype.itemsize,
        Placement(),
        traits=packing.traits(stored),
        title=title_in(attributes),
        **labels_for(unit),
    )
    paths, units = list(_paths(stored)), {**listed, **(column_units or {})}

    def field_at(position: int, read: ReadBox, chunk: Index | None = None) -> Source:
        path = paths[position]
        field = _field(summary, path, stored, read, chunk)
        return field.relabelled(**labels_for(units.get(path[0], unit)))

    names = [".".join(path) for path in paths]
    if not paths or len(shape) != 1:
        # One number is part of a file's structure, like an attribute.
        lazy = bool(shape)
        source = stored_source(summary, lambda box: packing(read(box)), lazy=lazy, chunk=chunk)
        return replace(source, fields=Columns(names, partial(field_at, read=read, chunk=chunk)))
    last_rows = LastRows(lambda rows: read((rows,)))

    def records(box: Box) -> Values:
        held, rows = last_rows(box[0])
        return np.asarray(held[rows])

    return stored_table(summary, Columns(names, partial(field_at, read=records)), lazy=True)


def _paths(dtype: np.dtype[Any]) -> Iterator[tuple[str, ...]]:
    """The names that lead to each field, through any records inside the records."""
    names = dtype.names or ()
    masks = {_mask_of(name, dtype) for name in names}
    for name in (name for name in names if name not in masks):
        inside = _paths(dtype[name]) if dtype[name].names else [()]
        yield from ((name, *path) for path in inside)


def _mask_of(name: str, dtype: np.dtype[Any]) -> str | None:
    """The field in which astropy keeps the mask of a column."""
    mask = f"{name}.mask"
    is_there = mask in (dtype.fields or ())
    return mask if is_there and dtype[mask] == np.dtype((bool, dtype[name].shape)) else None


def _listed_units(attributes: Mapping[str, Any], names: Sequence[str]) -> dict[str, str]:
    """By field, if the attribute is a list with a unit for each."""
    given = unit_attribute(attributes)
    if isinstance(given, list | np.ndarray) and np.shape(given) == (len(names),):
        return dict(zip(names, map(as_text, given), strict=True))
    return {}


def within_elements(values: Values, cuts: Box) -> Values:
    """Cuts the last axes, which are those of each element of an array dtype."""
    where: Any = (..., *cuts)
    cut: Values = values[where]
    return cut


def _field(
    whole: Summary, path: tuple[str, ...], stored: np.dtype[Any], read: ReadBox, chunk: Index | None
) -> Source:
    own, axes = _follow(stored, path), len(whole.shape)
    nbytes = whole.size * own.itemsize
    summary = Summary(
        whole.library, whole.shape + own.shape, dtype_name(own.base), nbytes, Placement()
    )
    mask = _mask_of(path[0], stored) if len(path) == 1 else None

    def read_field(box: Box) -> Values:
        records = read(box[:axes])
        values = _follow(records, path)
        values = np.ma.MaskedArray(values, records[mask]) if mask else values
        return within_elements(values, box[axes:])

    return stored_source(
        summary,
        read_field,
        lazy=True,
        chunk=chunk and chunk + own.shape,
        bytes_per_element=stored.itemsize // max(math.prod(own.shape), 1),
    )


def _follow(records: Any, path: tuple[str, ...]) -> Any:
    for name in path:
        records = records[name]
    return records
