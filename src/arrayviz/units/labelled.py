"""Arrays that keep their unit as a label, such as a DataArray or a FITS image, as operands.

Their adapters find the unit and decode the values. None of their libraries is imported.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.arrays.source import Source, source_of
from arrayviz.backends.dtypes import Array
from arrayviz.backends.recognition import package_of
from arrayviz.units.tags import UNITS, Unit

_CLASSES = {
    "xarray": ("DataArray", "Variable"),
    "astropy": ("NDData", "PrimaryHDU", "ImageHDU", "TimeDelta"),
    "pandas": ("Series", "Index"),
    "h5py": ("Dataset",),
    "zarr": ("Array",),
    # A column of a FITS table, or a member of a .npz.
    "arrayviz": ("Source",),
}
_TABLES = (("xarray", "Dataset"), ("pandas", "DataFrame"))


@lru_cache(256)
def is_labelled(kind: Any) -> bool:
    return any(base.__name__ in _CLASSES.get(package_of(base), ()) for base in kind.__mro__)


def has_unit(array: object) -> bool:
    """It reads no values."""
    return source_of(array).summary.unit is not None


def is_table_with_units(table: Any) -> bool:
    """Whether it is a Dataset or a DataFrame, and one of its columns has a unit."""
    kinds = {(package_of(base), base.__name__) for base in type(table).__mro__}
    return not kinds.isdisjoint(_TABLES) and any(has_unit(each) for _, each in table.items())


def values_of(source: Source) -> Values:
    """All of them on the host, decoded, and masked where they are missing."""
    # The command line never needs it, and starts sooner.
    from arrayviz.arrays.reading import Reader

    summary = source.summary
    if not summary.size:
        return np.zeros(summary.shape, np.sctypeDict.get(summary.dtype, float))
    return Reader(source).whole()


def value_and_unit(array: Any) -> tuple[Array, Unit | str | None]:
    """The array inside, which may have a unit or a mask of its own, and the unit on the label."""
    source = source_of(array)
    summary = source.summary
    unit = summary.unit_text or summary.unit
    if summary.library == "astropy" and isinstance(getattr(array, "unit", None), UNITS):
        unit = array.unit
    has_mask = getattr(array, "mask", None) is not None and summary.library == "astropy"
    # An array on a device stays there, and a quantity keeps its own unit.
    is_wrapper = source.inner_library not in ("", "numpy", "pandas", "xarray", "dask")
    if is_wrapper and source is not array and not has_mask:
        return array.data, unit
    if source.parts is None:
        raise ValueError(f"The {type(array).__name__} has no values: {summary.unread}.")
    values = values_of(source)
    if np.ma.isMaskedArray(values) and not has_mask and values.dtype.kind in "biufc":
        # A fill value is no data, and xarray and astropy read it as NaN too.
        values = np.where(np.ma.getmaskarray(values), np.nan, np.ma.getdata(values))
    return values, unit
