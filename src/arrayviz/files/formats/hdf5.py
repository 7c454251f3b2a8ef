"""HDF5, and so netCDF-4 and NeXus. A container is a group, and a unit the attribute `units`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import h5py
import numpy as np

from arrayviz.arrays.packing import Packing
from arrayviz.arrays.records import Values
from arrayviz.arrays.unit_text import as_text, unit_in
from arrayviz.files.contents import Contents, DType, Entry, Format, Name, is_plain, widened
from arrayviz.files.formats.columns import columns_of

_MANIFEST = "arrayviz"
# Beside a table of astropy's, a dataset with this ending has the columns' units.
_ASTROPY_COLUMNS = ".__table_column_meta__"
_MEANINGFUL = re.compile(rf"/|^\.?$|{re.escape(_ASTROPY_COLUMNS)}$")
_NETCDF_PLACEHOLDER = "This is a netCDF dimension but not a netCDF variable"


def _write(path: Path, contents: Contents) -> None:
    with h5py.File(path, "w") as file:
        file.attrs[_MANIFEST] = contents.manifest
        for name, (values, unit) in contents.entries.items():
            is_text = values.dtype.kind == "U"
            data = values.astype(h5py.string_dtype()) if is_text else values
            dataset = file.create_dataset("/".join(name), data=data)
            if unit:
                dataset.attrs["units"] = unit


def _read(path: Path) -> Contents:
    with h5py.File(path, "r") as file:
        return Contents(dict(_entries(file, (), ())), file.attrs.get(_MANIFEST))


def _entries(
    group: h5py.Group, name: Name, parents: tuple[h5py.Group, ...]
) -> Iterator[tuple[Name, Entry]]:
    # Not `visititems`, which leaves out soft links and the second name of a dataset.
    parents = (*parents, group)
    items = dict(group.items())
    for key, item in items.items():
        if item is None:
            raise ValueError(f"{'/'.join((*name, key))} is damaged, or links to what is not there")
        if isinstance(item, h5py.Group) and item not in parents:
            yield from _entries(item, (*name, key), parents)
        elif key + _ASTROPY_COLUMNS in items:
            from astropy.table import Table

            table = Table.read(group, format="hdf5", path=key)
            yield from (((*name, key, each), entry) for each, entry in columns_of(table))
        elif isinstance(item, h5py.Dataset) and not key.endswith(_ASTROPY_COLUMNS):
            attributes = dict(item.attrs)
            is_placeholder = as_text(attributes.get("NAME")).startswith(_NETCDF_PLACEHOLDER)
            if item.shape is not None and not is_placeholder:
                values = Packing.of_attributes(attributes, item.dtype)(_values(item))
                yield (*name, key), Entry(values, unit_in(attributes))


def _values(dataset: h5py.Dataset) -> Values:
    text = h5py.check_string_dtype(dataset.dtype)
    if text and text.length is None:
        return np.array(dataset.asstr("utf-8", "backslashreplace")[()]).astype(str)
    return np.asarray(dataset[...])


def _stored_dtype(dtype: DType) -> DType | None:
    stored = widened(dtype)
    if stored.kind == "U":
        return stored
    try:
        h5py.h5t.py_create(stored, logical=True)
    except TypeError:
        return None
    return stored if is_plain(stored) else None


def _name_for(keys: Sequence[str]) -> Name:
    return tuple(_MEANINGFUL.sub("_", key) for key in keys) or ("data",)


FORMAT = Format(_read, _write, _stored_dtype, _name_for)
