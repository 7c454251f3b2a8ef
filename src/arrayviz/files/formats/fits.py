"""FITS. Each array is an image, with its unit in BUNIT. A table is read as a dict of columns."""

import gzip
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from arrayviz.arrays.packing import Packing
from arrayviz.arrays.unit_text import as_text
from arrayviz.files.contents import Contents, DType, Entry, Format, Name, widened
from arrayviz.files.formats.columns import columns_of

_MANIFEST = "ARRAYVIZ"
_PRIMARY = "PRIMARY"
_BLOCK = 2880
# A card has room for 68 characters, and a name may yet get a number.
_LONGEST_NAME = 60
_TABLES = (fits.BinTableHDU, fits.TableHDU, fits.GroupsHDU)
_KEPT = {np.dtype(each) for each in "bBhHiIqQfd"}
_WIDER: dict[DType, DType] = {np.dtype(bool): np.dtype("u1"), np.dtype("f2"): np.dtype("f4")}


def _write(path: Path, contents: Contents) -> None:
    hdus = [] if contents.is_lone_array else [fits.PrimaryHDU()]
    for (name,), (values, unit) in contents.entries.items():
        # An image has an axis. And astropy would swap the bytes of the user's array in place.
        data = np.atleast_1d(values).view()
        data.flags.writeable = False
        if hdus:
            hdus.append(fits.ImageHDU(data))
            # `name=` would turn it into capitals.
            hdus[-1].header["EXTNAME"] = name
        else:
            hdus.append(fits.PrimaryHDU(data))
        if unit:
            hdus[-1].header["BUNIT"] = unit
    # These characters have a meaning where a long text is split over several cards.
    manifest = re.sub("[ '&\x7f]", lambda found: f"\\u{ord(found[0]):04x}", str(contents.manifest))
    hdus[0].header[_MANIFEST] = manifest
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "wb") as file:
        fits.HDUList(hdus).writeto(file)


def _read(path: Path) -> Contents:
    # astropy warns of each oddity in a header. What harms the data is raised here instead.
    with (
        warnings.catch_warnings(action="ignore", category=AstropyWarning),
        _opened(path) as file,
        fits.open(file, lazy_load_hdus=False, do_not_scale_image_data=True) as hdus,
    ):
        _check_whole(hdus, file)
        pairs = zip(_names(hdus), hdus, strict=True)
        found = {name: entries for name, hdu in pairs if (entries := dict(_entries(hdu)))}
        manifest = hdus[0].header.get(_MANIFEST)
    if len(found) == 1 and () not in (columns := next(iter(found.values()))):
        return Contents(columns, manifest)
    entries = {(name, *key): x for name, parts in found.items() for key, x in parts.items()}
    return Contents(entries, manifest, is_lone_array=len(entries) == 1)


def _opened(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        is_compressed = file.read(2) == b"\x1f\x8b"
    # astropy takes the end of a truncated stream for the end of the file.
    return io.BytesIO(gzip.decompress(path.read_bytes())) if is_compressed else path.open("rb")


def _check_whole(hdus: fits.HDUList, file: IO[bytes]) -> None:
    for position, hdu in enumerate(hdus):
        if not isinstance(hdu, (fits.PrimaryHDU, fits.ImageHDU, *_TABLES)):
            raise ValueError(f"HDU {position} is damaged, or no standard image or table")
    # astropy stops at the first header that it cannot read, with only a warning.
    last = hdus[-1].fileinfo()
    end, size = last["datLoc"] + last["datSpan"], file.seek(0, io.SEEK_END)
    if size < end:
        raise ValueError(
            f"it is truncated: its headers describe {end:,} bytes, and it has {size:,}"
        )
    file.seek(end)
    if file.read(_BLOCK).strip(b"\0 \r\n"):
        raise ValueError(f"the header of HDU {len(hdus)} is truncated or damaged")
    for position, hdu in enumerate(hdus):
        if _has_current_checksum(hdu, file) and not hdu.verify_datasum():
            raise ValueError(f"HDU {position} is damaged: its data do not match its checksum")


def _has_current_checksum(hdu: Any, file: IO[bytes]) -> bool:
    """A program that edits a file often leaves the old checksums, which miss the header too."""
    stated = as_text(hdu.header.get("DATASUM"))
    if not stated.isdigit() or isinstance(hdu, fits.CompImageHDU):
        return False
    place = hdu.fileinfo()
    file.seek(place["hdrLoc"])
    words = np.frombuffer(file.read(place["datLoc"] - place["hdrLoc"]), ">u4")
    # CHECKSUM is chosen to make the sum of header and data zero, in ones' complement.
    return (int(words.sum(dtype=np.uint64)) + int(stated)) % (2**32 - 1) == 0


def _names(hdus: fits.HDUList) -> list[str]:
    """EXTNAME, with EXTVER if that is needed to tell two apart, or else with the position."""
    names = [hdu.name or f"HDU{position}" for position, hdu in enumerate(hdus)]
    for numbers in ([hdu.ver for hdu in hdus], range(len(hdus))):
        counts = Counter(names)
        names = [f"{x},{n}" if counts[x] > 1 else x for x, n in zip(names, numbers, strict=True)]
    return names


def _entries(hdu: Any) -> Iterator[tuple[Name, Entry]]:
    if isinstance(hdu, _TABLES) and hdu.data is not None:
        yield from (((key,), entry) for key, entry in columns_of(hdu.data))
    elif hdu.is_image and hdu.shape:
        # A copy, since astropy's array is a view of the file.
        stored = hdu.data.astype(hdu.data.dtype.newbyteorder("="))
        unit = as_text(hdu.header.get("BUNIT") or "")
        yield (), Entry(Packing.of_header(hdu.header)(stored), unit)


def _stored_dtype(dtype: DType) -> DType | None:
    stored = _WIDER.get(dtype, widened(dtype))
    return stored if stored in _KEPT else None


def _name_for(keys: Sequence[str]) -> Name:
    if not keys:
        return (_PRIMARY,)
    name = re.sub("[^ -&(-~]", "_", ".".join(keys))[-_LONGEST_NAME:].strip()
    # astropy's `hdus["PRIMARY"]` is always the first.
    return (f"_{name}" if name.upper() in ("", _PRIMARY) else name,)


FORMAT = Format(_read, _write, _stored_dtype, _name_for, folded=str.upper, unit_syntax="fits")
