"""The datasets and groups of HDF5 files, which include netCDF 4."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import h5py
import numpy as np

from arrayviz.arrays.containers import key_step
from arrayviz.arrays.on_disk import file_source, within_elements
from arrayviz.arrays.source import CLOSED, ClosedFile, Source, adapts, opens, without_values
from arrayviz.arrays.unit_text import as_text
from arrayviz.arrays.walk import Remark

# Other attributes can be large, or of types that h5py cannot read.
_WANTED = {
    *("units", "unit", "bunit", "long_name", "standard_name"),
    *("scale_factor", "add_offset", "_fillvalue", "missing_value", "_unsigned"),
}
_ASTROPY_META = ".__table_column_meta__"
_PLACEHOLDER = "This is a netCDF dimension but not a netCDF variable"


@adapts(h5py.Dataset)
def adapt(dataset: Any) -> Source:
    # An object of a closed file is false.
    if not dataset:
        return without_values(dataset, CLOSED)
    if dataset.shape is None:
        return without_values(dataset, "empty: it has a dtype, but no shape and no values")
    names, dtype = list(dataset.attrs), dataset.dtype
    attributes = {name: dataset.attrs[name] for name in names if name.lower() in _WANTED}
    if dtype.kind in "iuf" and dataset.fillvalue:
        # HDF5 gives this where nothing was written. Its default, zero, cannot be told from data.
        attributes.setdefault("_FillValue", dataset.fillvalue)
    # The elements of an array dtype have axes of their own.
    axes, chunk = dataset.ndim, dataset.chunks and dataset.chunks + dtype.shape
    source = file_source(
        "h5py",
        dataset.shape + dtype.shape,
        dtype.base,
        lambda box: within_elements(np.asarray(dataset[box[:axes]], dtype.base), box[axes:]),
        attributes,
        chunk,
        _astropy_units(dataset) if dtype.names else {},
    )
    summary = source.summary
    storage = [f"chunks {dataset.chunks}"] * bool(dataset.chunks) + [dataset.compression]
    title = ": ".join(filter(None, (dataset.name, summary.title)))
    source = source.relabelled(
        kind="Dataset", title=title, traits=("on disk", *filter(None, storage), *summary.traits)
    )
    is_labelled = "DIMENSION_LIST" in names or "DIMENSION_LABELS" in names
    return _with_dimensions(source, dataset) if is_labelled and not dtype.shape else source


def _astropy_units(dataset: Any) -> dict[str, str]:
    """By column, those that `Table.write` keeps as lines of YAML in a dataset beside the table."""
    if not dataset.name or (lines := dataset.file.get(dataset.name + _ASTROPY_META)) is None:
        return {}
    from astropy.table.meta import get_header_from_yaml

    columns = get_header_from_yaml(map(bytes.decode, lines[()]))["datatype"]
    return {column["name"]: str(column["unit"]) for column in columns if "unit" in column}


def _with_dimensions(source: Source, dataset: Any) -> Source:
    names, coords = [], {}
    for axis, dimension in enumerate(dataset.dims):
        scale: Any = dimension[0] if len(dimension) else None
        names.append(dimension.label or (str(scale.name).rpartition("/")[2] if scale else ""))
        fits = scale and scale.shape == (dataset.shape[axis],)
        if fits and not as_text(scale.attrs.get("NAME")).startswith(_PLACEHOLDER):
            coords[axis] = scale
    return replace(source.relabelled(dims=tuple(names) if any(names) else None), coords=coords)


@opens(h5py.Group)
def members(group: Any) -> Iterator[tuple[str, object]]:
    if not group:
        raise ClosedFile(CLOSED)
    return ((key_step(name), _member(group, name)) for name in group)


def _member(group: Any, name: str | bytes) -> object:
    if isinstance(name, bytes):
        return Remark("not read: its name is not UTF-8")
    link = group.get(name, getlink=True)
    if isinstance(link, h5py.ExternalLink):
        # Following it would open another file.
        return Remark(f"link to {link.path} in {link.filename}")
    if (member := group.get(name)) is None:
        return Remark(f"broken link to {link.path}")
    if isinstance(member, h5py.Group):
        # Each look-up makes a new object, so the walk cannot see a cycle.
        above = group
        while above != member and above.name not in ("/", None):
            above = above.parent
        if above == member:
            return Remark(f"cycle back to {above.name}")
    return member
