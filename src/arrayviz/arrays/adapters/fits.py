"""FITS images and lists of HDUs. An HDU whose data is still in its file stays so."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from arrayviz.arrays.adapters.fits_axes import with_axes
from arrayviz.arrays.adapters.numpy import dtype_name
from arrayviz.arrays.containers import key_step
from arrayviz.arrays.flat_files import FlatArray, Stream
from arrayviz.arrays.packing import PLAIN, Packing
from arrayviz.arrays.records import Placement, Summary
from arrayviz.arrays.source import (
    CLOSED,
    ClosedFile,
    Source,
    adapts,
    opens,
    source_of,
    without_values,
)
from arrayviz.arrays.stored import ReadBox, stored_source
from arrayviz.arrays.unit_text import labels_for, unit_in
from arrayviz.arrays.walk import Remark

# A file up to this size is read without being asked, in about the time that its card takes.
_MOST_EAGER_BYTES = 2**25
_NO_DATA = "a header with no data"
_STORED = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}


@dataclass(frozen=True)
class InFile:
    """Where an HDU's data is."""

    stream: Stream
    offset: int
    is_closed: bool
    is_lazy: bool


def in_file(hdu: Any) -> InFile | None:
    """None if the data has been loaded, after which the user may have changed it."""
    # `data` is a lazy property, which is among the attributes once it has been asked for.
    if "data" in vars(hdu) or not (info := hdu.fileinfo()):
        return None
    file, offset, nbytes = info["file"], info["datLoc"], info["datSpan"]
    # The size of a compressed file is not known.
    is_lazy = max(file.size, offset + nbytes) > _MOST_EAGER_BYTES
    return InFile(file, offset, file.closed, is_lazy)


def title_of(hdu: Any) -> str:
    names = (hdu.name if hdu.name != "PRIMARY" else "", hdu.header.get("OBJECT", ""))
    return ": ".join(filter(None, map(str, names)))


@adapts("astropy.GroupsHDU")
def adapt_groups(hdu: Any) -> Source:
    return without_values(hdu, "random groups: .data has them")


@adapts("astropy.PrimaryHDU", "astropy.ImageHDU")
def adapt_image(hdu: Any) -> Source:
    header, place = hdu.header, in_file(hdu)
    if not hdu.shape:
        return without_values(hdu, _NO_DATA)
    source = _unloaded(hdu, place) if place else _loaded(hdu)
    labelled = source.relabelled(
        library="astropy",
        kind=type(hdu).__name__,
        title=title_of(hdu),
        upward=tuple(range(len(hdu.shape))),
        **labels_for(unit_in({"BUNIT": header.get("BUNIT")})),
    )
    return with_axes(labelled, header)


def _unloaded(hdu: Any, place: InFile) -> Source:
    if hasattr(type(hdu), "compressed_data"):
        return _tiled(hdu, place)
    # Not `hdu.section`, which maps the file and reads a box that is not whole rows row by row.
    stored = np.dtype(_STORED[hdu.header["BITPIX"]])
    flat = FlatArray(place.stream, place.offset, hdu.shape, stored)
    packing = Packing.of_header(hdu.header)
    return _from_file(_summary(hdu, packing, stored), lambda box: packing(flat.read(box)), place)


def _tiled(hdu: Any, place: InFile) -> Source:
    """A tile-compressed image, whose section decompresses and scales only the tiles in a box."""
    dtype = np.dtype(hdu.section.dtype)
    if Packing.of_header(hdu.header) != PLAIN and not place.is_closed:
        # That is the stored dtype, and only a pixel tells what scaling makes of it.
        dtype = hdu.section[(slice(0, 1),) * len(hdu.shape)].dtype
    summary = _summary(hdu, PLAIN, dtype)
    place = replace(place, is_lazy=place.is_lazy or summary.nbytes > _MOST_EAGER_BYTES)
    summary = replace(summary, traits=(hdu.compression_type,))
    return _from_file(summary, hdu.section.__getitem__, place, tuple(map(int, hdu.tile_shape)))


def _from_file(
    summary: Summary, read: ReadBox, place: InFile, chunk: tuple[int, ...] | None = None
) -> Source:
    summary = replace(summary, traits=("on disk", *summary.traits))
    if place.is_closed:
        return Source(replace(summary, unread=CLOSED))
    return stored_source(summary, read, lazy=place.is_lazy, chunk=chunk)


def _loaded(hdu: Any) -> Source:
    """astropy scales an image as it loads it, unless it was told not to."""
    data, packing = hdu.data, Packing.of_header(hdu.header)
    source = source_of(data)
    if data.dtype.newbyteorder("=") != np.dtype(_STORED[hdu.header["BITPIX"]]).newbyteorder("="):
        # Unsigned integers have been shifted by BZERO, but their BLANK is left among them.
        packing = Packing(fills=tuple(fill + int(packing.offset) for fill in packing.fills))
    if packing == PLAIN:
        return source
    summary = replace(_summary(hdu, packing, data.dtype), placement=source.summary.placement)
    unpacked = stored_source(summary, lambda box: packing(np.asarray(data[box])), lazy=source.lazy)
    return replace(unpacked, owner=source.owner)


def _summary(hdu: Any, packing: Packing, stored: np.dtype[Any]) -> Summary:
    dtype, shape = packing.dtype(stored), tuple(hdu.shape)
    nbytes = math.prod(shape) * dtype.itemsize
    traits = packing.traits(stored)
    return Summary("astropy", shape, dtype_name(dtype), nbytes, Placement(), traits=traits)


@opens("astropy.HDUList")
def members(hdus: Any) -> Iterator[tuple[str, object]]:
    """Each HDU by its name and perhaps its version, or else by its number."""
    listed = list(hdus)
    infos = (hdu.fileinfo() for hdu in listed[:1] if hasattr(hdu, "fileinfo"))
    is_closed = any(info["file"].closed for info in infos if info)
    if is_closed and all(vars(hdu).get("data") is None for hdu in listed):
        raise ClosedFile(CLOSED)
    names = Counter(hdu.name for hdu in listed)
    versions = Counter((hdu.name, hdu.ver) for hdu in listed)
    found: list[tuple[str, object]] = []
    for number, hdu in enumerate(listed):
        if not hdu.name or versions[hdu.name, hdu.ver] > 1:
            step = f"[{number}]"
        else:
            step = key_step(hdu.name) if names[hdu.name] == 1 else f"[{hdu.name!r}, {hdu.ver}]"
        found.append((step, Remark(_NO_DATA) if getattr(hdu, "shape", None) == () else hdu))
    if is_closed:
        # astropy finds an HDU when it is first asked for, which it no longer can.
        found.append((f"[{len(listed)}:]", Remark(f"not known: {CLOSED}")))
    return iter(found)
