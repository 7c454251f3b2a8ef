"""pandas' series, indices and data frames."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from arrayviz.arrays.adapters.numpy import dtype_name, host_source
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.records import Placement, Summary, Values
from arrayviz.arrays.source import Source, adapts
from arrayviz.arrays.stored import stored_source
from arrayviz.arrays.tables import Columns, table_source
from arrayviz.arrays.unit_text import as_text, labels_for, unit_in

_POINTER_BYTES = 8


@adapts("pandas.DataFrame", keeps_display=True)
def adapt_frame(frame: Any) -> Source:
    columns = Columns(frame.columns, lambda position: frame.iloc[:, position])
    # Not `memory_usage`, which makes a series of every column.
    nbytes = len(frame) * sum(map(_itemsize, frame.dtypes))
    return _with_index(table_source("pandas", frame, (len(frame),), nbytes, columns), frame.index)


@adapts("pandas.Series", keeps_display=True)
def adapt_series(series: Any) -> Source:
    title = "" if series.name is None else str(series.name)
    source = _values(series, series.array).relabelled(title=title, **labels_for(_unit(series)))
    return _with_index(source, series.index)


@adapts("pandas.Index", keeps_display=True)
def adapt_index(index: Any) -> Source:
    # The `.array` of a range would store every number, and a MultiIndex has none.
    return _values(index, index)


@adapts("pandas.ExtensionArray", keeps_display=True)
def adapt_extension_array(array: Any) -> Source:
    return _values(array, array)


def _unit(series: Any) -> str | None:
    """A column has its frame's `attrs`, in which `units` may be a dict by column."""
    by_column = series.attrs.get("units")
    if isinstance(by_column, Mapping):
        return None if (unit := by_column.get(series.name)) is None else as_text(unit)
    return unit_in(series.attrs)


def _with_index(source: Source, index: Any) -> Source:
    if index.name is None and _is_range(index) and (index.start, index.step) == (0, 1):
        return source
    names = ", ".join(str(name) for name in index.names if name is not None)
    return replace(source.relabelled(dims=(names or "index",)), coords={0: index})


def _is_range(index: object) -> bool:
    return type(index).__name__ == "RangeIndex"


def _values(owner: Any, items: Any) -> Source:
    """`items` are those of `owner`, in a form that slices by position."""
    dtype, shape, kind = owner.dtype, (len(owner),), type(owner).__name__
    if isinstance(dtype, np.dtype) and dtype.kind != "O" and not _is_range(owner):
        data = np.asarray(items)
        return host_source(data, data).relabelled(library="pandas", kind=kind, traits=())
    plain = _numpy_dtype(dtype)
    zone = getattr(dtype, "tz", None)
    nbytes = len(owner) * _itemsize(dtype)
    is_nullable = plain.kind != "O" and not isinstance(dtype, np.dtype)
    summary = Summary(
        "pandas",
        shape,
        dtype.name if plain.kind == "O" else dtype_name(plain),
        nbytes,
        Placement.on("cpu", shape, nbytes, platform="cpu", memory="host"),
        kind=kind,
        traits=(str(zone),) if zone else (dtype.name,) * is_nullable,
    )

    def read(box: Box) -> Values:
        piece = items[box[0]]
        if plain.kind in "mM":
            return np.asarray(piece.tz_localize(None) if zone else piece, plain)
        if getattr(piece, "nlevels", 1) > 1:
            return np.asarray(piece)
        missing = np.asarray(piece.isna())
        if plain.kind == "O" or not missing.any():
            values = np.asarray(piece, plain)
        else:
            values = piece.to_numpy(plain, na_value=plain.type(0))
        return np.ma.MaskedArray(values, missing) if missing.any() else values

    return replace(stored_source(summary, read, lazy=False), owner=(id(owner), nbytes))


def _numpy_dtype(dtype: Any) -> np.dtype[Any]:
    """That of the numbers or dates in a nullable, sparse, Arrow or zoned dtype. Else `object`."""
    if dtype.kind not in "biufcmM":
        return np.dtype(object)
    found = (getattr(dtype, name, None) for name in ("numpy_dtype", "subtype", "base"))
    return next((each for each in found if isinstance(each, np.dtype)), np.dtype(object))


def _itemsize(dtype: Any) -> int:
    plain = dtype if isinstance(dtype, np.dtype) else _numpy_dtype(dtype)
    if dtype.name == "category":
        return np.min_scalar_type(-len(dtype.categories) - 1).itemsize
    return plain.itemsize or _POINTER_BYTES
