"""An open `.npz` file, of whose arrays `archive[name]` would read the whole."""

import json
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from zipfile import ZIP_STORED, ZipInfo

from numpy.lib import format as npy

from arrayviz.arrays.boxes import Box
from arrayviz.arrays.brief import reason
from arrayviz.arrays.containers import key_step
from arrayviz.arrays.flat_files import FlatArray, Stream, bytes_at
from arrayviz.arrays.on_disk import file_source
from arrayviz.arrays.records import Values
from arrayviz.arrays.source import CLOSED, ClosedFile, Source, opens
from arrayviz.arrays.stored import BOX_BYTES, grown
from arrayviz.arrays.walk import Remark

# What `av.save` writes beside the arrays: their units, and the tree that they were in.
_UNITS, _TREE = "__units__.npy", "__arrayviz__.npy"
_MOST_UNIT_BYTES = 2**24
# A member's header in a zip file ends with the lengths of the two fields that follow it.
_ZIP_HEADER = struct.Struct("<26xHH")


@opens("numpy.NpzFile")
def members(archive: Any) -> Iterator[tuple[str, object]]:
    if archive.zip is None:
        raise ClosedFile(CLOSED)
    return _members(archive)


def _members(archive: Any) -> Iterator[tuple[str, object]]:
    units: Mapping[str, object] = {}
    with suppress(KeyError):
        if archive.zip.getinfo(_UNITS).file_size <= _MOST_UNIT_BYTES:
            with archive.zip.open(_UNITS) as stream:
                units = json.loads(npy.read_array(stream).item())
    for info in archive.zip.infolist():
        if info.filename not in (_UNITS, _TREE):
            name = info.filename.removesuffix(".npy")
            try:
                yield key_step(name), _member(archive, info, units.get(name))
            except ValueError as error:
                yield key_step(name), Remark(reason(error))


def _member(archive: Any, info: ZipInfo, unit: object) -> Source:
    with archive.zip.open(info) as stream:
        is_first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, is_fortran, dtype = read_header(stream)
        start = stream.tell()
    flat: FlatArray | None = None

    def read(box: Box) -> Values:
        nonlocal flat
        if archive.zip is None:
            raise ClosedFile(CLOSED)
        if flat is None:
            stream, offset = _stream(archive, info)
            flat = FlatArray(stream, offset + start, shape[::-1] if is_fortran else shape, dtype)
        return flat.read(box[::-1]).T if is_fortran else flat.read(box)

    in_file_order = grown((1,) * len(shape), shape[::-1], BOX_BYTES // max(dtype.itemsize, 8))
    chunk = in_file_order[::-1] if is_fortran and all(shape) else None
    source = file_source("numpy", shape, dtype, read, {"units": unit}, chunk)
    source = source.relabelled(traits=("on disk", *["compressed"] * bool(info.compress_type)))
    if dtype.hasobject:
        return Source(source.relabelled(unread="not read: its objects are pickled").summary)
    return source


def _stream(archive: Any, info: ZipInfo) -> tuple[Stream, int]:
    """What has a member's bytes, and where in that they begin."""
    if info.compress_type != ZIP_STORED:
        return archive.zip.open(info), 0
    # Before Python 3.12, `zipfile` seeks in a member by reading all of it up to there.
    file, start = archive.zip.fp, info.header_offset
    lengths = _ZIP_HEADER.unpack(bytes_at(file, start, _ZIP_HEADER.size))
    return file, start + _ZIP_HEADER.size + sum(lengths)
