"""pandas' series, indices and data frames."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from arrayviz.arrays.adapters.numpy import dtype_name, host_source
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.cropping import cut_from, within
from arrayviz.arrays.records import Placement, Summary, Values
from arrayviz.arrays.source import Source, adapts
from arrayviz.arrays.stored import BoxPart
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
    zone = getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None)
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
        time_zone=str(zone or ""),
    )
    read = partial(_as_numpy, items, plain)
    whole, itemsize = (range(len(owner)),), max(plain.itemsize, 4)
    part = _Items(lambda box: read(box[0]), whole, (0,), (1,), itemsize, items, read)
    return Source(summary, lambda: [part], (id(owner), nbytes))


@dataclass(frozen=True)
class _Items(BoxPart):
    """Only the items that are wanted are converted, since that costs more than to count them."""

    items: Any
    at: Callable[[Values], Values]

    def gather(self, indices: Sequence[Values]) -> Values:
        (wanted,) = within(self.selection, indices)
        return self.at(np.ravel(wanted)).reshape(np.shape(wanted))

    def _mask_in(self, box: Box) -> Any:
        (taken,) = cut_from(self.selection, box)
        rising = taken if taken.step > 0 else taken[::-1]
        return _missing(self.items[rising.start : rising.stop : rising.step])


def _as_numpy(items: Any, plain: np.dtype[Any], positions: slice | Values) -> Values:
    piece = items[positions]
    if plain.kind in "mM":
        return _times(piece, plain)
    missing = _missing(piece)
    if plain.kind == "O":
        # By way of NumPy, categories that are integers would become floats beside a gap.
        values = np.asarray(piece.astype(object), plain)
    elif missing.any():
        values = piece.to_numpy(plain, na_value=plain.type(0))
    else:
        values = np.asarray(piece, plain)
    return np.ma.MaskedArray(values, missing) if missing.any() else values


def _missing(piece: Any) -> Values:
    """A MultiIndex has no `isna`."""
    return np.asarray(getattr(piece, "nlevels", 1) == 1 and piece.isna())


def _times(piece: Any, plain: np.dtype[Any]) -> Values:
    """Durations, or dates as the clocks of their own zone read."""
    from pandas import DatetimeIndex, TimedeltaIndex

    times = DatetimeIndex(piece).tz_localize(None) if plain.kind == "M" else TimedeltaIndex(piece)
    return np.asarray(times, plain)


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
