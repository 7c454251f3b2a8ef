"""NumPy arrays and scalars, masked arrays, memory maps and views."""

import mmap
from functools import lru_cache
from typing import Any

import numpy as np

from arrayviz.arrays.host import HostPart
from arrayviz.arrays.memory import distinct_elements
from arrayviz.arrays.records import Placement, Summary, Values
from arrayviz.arrays.source import Source, adapts
from arrayviz.backends.recognition import package_of

# Overlapping windows can make a few megabytes into more elements than could ever be read.
_MOST_OVERLAPPING = 2**32
# More of a mapped file than this is read only when the user asks. The disk gives whole pages.
_MOST_MAPPED_BYTES = 2**30
_FLOAT0 = "JAX's placeholder for the gradient of an integer; it has no values"


@adapts(np.ndarray, np.generic)
def adapt_array(array: Any) -> Source:
    return _with_own_unit(host_source(array, np.asarray(array)), array)


@adapts(np.ma.MaskedArray)
def adapt_masked(array: Any) -> Source:
    mask = np.ma.getmask(array)
    source = host_source(array, np.asarray(array), None if mask is np.ma.nomask else mask)
    if array.baseclass is not np.ndarray:
        source = source.in_unit_of(array.data)
    return _with_own_unit(source, array)


def _with_own_unit(source: Source, array: Any) -> Source:
    """Subclasses from packages such as unyt carry a unit, which a table must not lose."""
    if not source.summary.kind or source.fields:
        return source
    unit = getattr(array, "units", getattr(array, "unit", None))
    return source if unit is None else source.relabelled(unit=str(unit))


def host_source(array: Any, data: Values, mask: Values | None = None) -> Source:
    """The source of `array`, whose values are the plain NumPy array `data`."""
    cls, dtype, origin = type(array), dtype_name(data.dtype), (0,) * data.ndim
    root, mapped = _root(data)
    distinct, stored, span = data.size, data.nbytes, data.nbytes
    if not (data.flags.c_contiguous or data.flags.f_contiguous):
        steps = list(zip(data.shape, data.strides, strict=True))
        distinct = distinct_elements(data.shape, data.strides)
        span = data.itemsize + sum((length - 1) * abs(stride) for length, stride in steps)
        stored = min(distinct * data.itemsize, span)
    unread = _FLOAT0 if dtype == "float0" else ""
    overlaps = stored < distinct * data.itemsize
    if overlaps and distinct > _MOST_OVERLAPPING:
        unread = f"not read: over {_MOST_OVERLAPPING:,} elements in overlapping windows"
    summary = Summary(
        library="numpy",
        shape=data.shape,
        dtype=dtype,
        nbytes=data.nbytes,
        placement=Placement.on(
            "cpu", data.shape, stored, platform="cpu", memory="mapped file" if mapped else "host"
        ),
        kind="" if cls in (np.ndarray, np.memmap) or package_of(cls) == "jax" else cls.__name__,
        traits=_traits(data, mapped, distinct < data.size, overlaps),
        details=(("strides", str(data.strides)),) if data.ndim and data.size else (),
        unread=unread,
    )
    if unread:
        return Source(summary)
    return Source(
        summary,
        lambda: [HostPart(data, origin, mask)],
        (root.ctypes.data, root.nbytes),
        {name: array[name] for name in data.dtype.names or ()},
        lazy=mapped and min(span, distinct * mmap.PAGESIZE) > _MOST_MAPPED_BYTES,
    )


@lru_cache(maxsize=256)
def dtype_name(dtype: np.dtype[Any]) -> str:
    if dtype.names == ("float0",):
        return "float0"
    if dtype.names:
        return str(np.dtype((np.void, dtype)))
    return str(dtype) if dtype.kind in "SUT" else dtype.name


def _root(data: Values) -> tuple[Values, bool]:
    """The array that `data` is a view of, and whether its memory is a file's."""
    base: object = data.base
    # Sliding windows and `as_strided` put a stand-in between the view and its array.
    while isinstance(base, np.ndarray) or isinstance(
        base := getattr(base, "base", None), np.ndarray
    ):
        data, base = base, base.base
    buffer = data.base.obj if isinstance(data.base, memoryview) else data.base
    return data, isinstance(buffer, mmap.mmap)


def _traits(data: Values, mapped: bool, repeats: bool, overlaps: bool) -> tuple[str, ...]:
    scattered = not (data.flags.c_contiguous or data.flags.f_contiguous)
    facts = {
        "big-endian": data.dtype.byteorder == ">",
        "memmap": mapped,
        "Fortran order": data.flags.f_contiguous and not data.flags.c_contiguous,
        "broadcast": repeats,
        "overlapping view": overlaps,
        "strided view": scattered and not (repeats or overlaps),
    }
    return tuple(fact for fact, holds in facts.items() if holds)
