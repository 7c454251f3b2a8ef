"""FITS tables. astropy decodes a batch of rows at a time, so the user's HDU stays as it is."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from arrayviz.arrays.adapters.fits import InFile, in_file, title_of
from arrayviz.arrays.adapters.numpy import dtype_name, host_source
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.flat_files import bytes_at
from arrayviz.arrays.records import TABLE, Placement, Summary, Values
from arrayviz.arrays.source import CLOSED, Source, adapts
from arrayviz.arrays.stored import stored_source
from arrayviz.arrays.tables import Columns, LastRows, stored_table
from arrayviz.arrays.unit_text import labels_for

_BLOCK_BYTES = 2880
_DEFAULT_FILL = np.ma.default_fill_value(0)


@adapts("astropy.BinTableHDU", "astropy.TableHDU")
def adapt_hdu(hdu: Any) -> Source:
    place = in_file(hdu)
    source = _unloaded(hdu, place) if place else adapt_records(hdu.data)
    return source.relabelled(kind=type(hdu).__name__, title=title_of(hdu))


@adapts("astropy.FITS_rec")
def adapt_records(records: Any) -> Source:
    stored = np.ndarray.view(records, np.ndarray)
    inner = host_source(stored, stored)
    kind = type(records).__name__
    summary = replace(inner.summary, library="astropy", kind=kind, traits=(), details=())
    is_whole = not inner.lazy
    # All of a small table is decoded at once, and a slice has its own copy of what that makes.
    read = (lambda rows: records[:]) if is_whole else records.__getitem__
    source = _table(summary, records.names or [], read, is_whole, inner.lazy)
    return replace(source, owner=inner.owner)


def _unloaded(hdu: Any, place: InFile) -> Source:
    header = hdu.header
    shape, width = (header["NAXIS2"],), header["NAXIS1"]
    names = [header.get(f"TTYPE{n}", f"col{n}") for n in range(1, header["TFIELDS"] + 1)]
    summary = Summary("astropy", shape, TABLE, shape[0] * width, Placement(), traits=("on disk",))
    if place.is_closed:
        return Source(replace(summary, columns=tuple(names), unread=CLOSED))

    def read(rows: slice) -> Any:
        own = header.copy()
        for number, name in enumerate(names, 1):
            # astropy refuses a column with no name, or two with the same.
            own[f"TTYPE{number}"] = name if names.count(name) == 1 else f"col{number}"
        size = header["NAXIS2"] * width + header.get("PCOUNT", 0)
        if place.is_lazy:
            own["NAXIS2"], own["PCOUNT"] = rows.stop - rows.start, 0
            own.remove("THEAP", ignore_missing=True)
            size = own["NAXIS2"] * width
        data = bytes_at(place.stream, place.offset + rows.start * width * place.is_lazy, size)
        padded = b"".join((own.tostring().encode(), data, bytes(-size % _BLOCK_BYTES)))
        return type(hdu).fromstring(padded, uint=True).data

    return _table(summary, names, read, not place.is_lazy, place.is_lazy)


def _table(
    summary: Summary, names: list[str], read: Callable[[slice], Any], is_whole: bool, lazy: bool
) -> Source:
    """`read` gives a `FITS_rec` of some rows, or if `is_whole` of all, whichever are asked for."""

    def quietly(rows: slice) -> Any:
        with warnings.catch_warnings():
            # The user has had astropy's remarks on the header, or will when the data is loaded.
            warnings.simplefilter("ignore")
            return read(rows)

    rows_of, everything = LastRows(quietly), slice(0, summary.shape[0])
    example = cache(
        lambda: rows_of(everything if is_whole else slice(0, min(everything.stop, 1)))[0]
    )

    def records(rows: slice) -> tuple[Any, slice]:
        return (example(), rows) if is_whole else rows_of(rows)

    column_at = partial(_column, summary, example, records, lazy)
    table = stored_table(summary, Columns(names, column_at), lazy=lazy)
    return replace(table, batch_rows=0) if is_whole else table


def _column(
    table: Summary,
    example: Callable[[], Any],
    records: Callable[[slice], tuple[Any, slice]],
    lazy: bool,
    position: int,
) -> Source:
    column = example().columns[position]
    is_ragged = "P" in column.format[:2] or "Q" in column.format[:2]
    first = np.zeros(0, object) if is_ragged else _decoded(example(), position, slice(0, 0))
    shape = (table.shape[0], *first.shape[1:])
    summary = Summary(
        "astropy",
        shape,
        "variable-length" if is_ragged else dtype_name(first.dtype),
        math.prod(shape) * first.itemsize,
        table.placement,
        title=column.name,
        **labels_for(str(column.unit or "").strip()),
    )
    if is_ragged and lazy:
        return Source(replace(summary, unread="not read: .data has its arrays"))

    def read(box: Box) -> Values:
        held, rows = records(box[0])
        return _decoded(held, position, rows)[(slice(None), *box[1:])]

    row_bytes = table.nbytes // max(summary.size, 1)
    return stored_source(summary, read, lazy=lazy, bytes_per_element=row_bytes * lazy)


def _decoded(records: Any, position: int, rows: slice) -> Values:
    """astropy applies TSCAL and TZERO, but leaves TNULL among the values."""
    column, values = records.columns[position], np.asarray(records.field(position))[rows]
    stored = np.ndarray.view(records, np.ndarray)[records.dtype.names[position]][rows]
    if values.dtype.kind in "SU":
        return np.char.rstrip(values).astype(values.dtype)
    if stored.dtype.kind == "S":
        # An ASCII table, in which a blank is missing too.
        missing = np.isin(np.char.strip(stored), [b"", str(column.null or "").strip().encode()])
    elif isinstance(column.null, int) and stored.dtype.kind in "iu" and values.dtype.kind in "iuf":
        missing = values == _null_value(column, values.dtype)
    else:
        return values
    return np.ma.MaskedArray(values, missing) if missing.any() else values


def _null_value(column: Any, decoded: np.dtype[Any]) -> float:
    """TNULL is a stored value by the standard, but astropy writes an unsigned column's fill as is.

    Such a fill is NumPy's default, or else it can be told only if it is too large to be stored.
    """
    null: int = column.null
    count = 256**decoded.itemsize
    is_unshifted = decoded.kind == "u" and (null == _DEFAULT_FILL % count or null >= count // 2)
    shifted: float = null * (column.bscale or 1) + (column.bzero or 0)
    return null if is_unshifted else shifted
