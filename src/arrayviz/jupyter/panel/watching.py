"""The badges of the small arrays in view, which go out with the report after each cell.

A request for them would cost the kernel more than they do.
"""

import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from arrayviz.arrays.host import HostPart
from arrayviz.arrays.records import Values
from arrayviz.arrays.source import source_of
from arrayviz.jupyter.panel.catalogue import Catalogue
from arrayviz.jupyter.panel.paths import resolve
from arrayviz.jupyter.panel.protocol import Json
from arrayviz.jupyter.panel.rows import badges_of

_MOST_BYTES = 2**24
# A prime, so that edits at a regular stride fall in different columns and do not cancel.
_COLUMNS = 1021


@dataclass(frozen=True, slots=True)
class Seen:
    checksum: int | None
    badges: Json | None


def rescan(
    watched: dict[str, Seen | None],
    namespace: Mapping[str, object],
    catalogue: Catalogue,
    changed: Collection[str],
) -> list[Json]:
    """Brings `watched` up to date. Values are counted again only if their checksum differs."""
    found, spare = [], _MOST_BYTES
    for name, old in watched.items():
        row = catalogue.row(name)
        if not row or row["expands"] or row["nbytes"] > spare:
            watched[name] = None
        elif row["mutable"] or name in changed:
            spare -= row["nbytes"]
            now = checksum(namespace.get(name)) if row["mutable"] else None
            before = old.checksum if old and name not in changed else None
            if old is None or now is None or now != before:
                watched[name] = old = Seen(now, badges_of(partial(resolve, namespace), [name]))
            edited = None not in (now, before) and now != before
            found.append({"name": name, "badges": old.badges, "edited": edited})
    return found


def checksum(array: object) -> int | None:
    """None unless all the values are in host memory."""
    try:
        if type(array) is np.ndarray:
            return _checksum(array)
        read = source_of(array).parts
        match read and read():
            case [HostPart(data, _, mask)]:
                return hash((_checksum(data), mask is not None and _checksum(mask)))
    except Exception:
        # Such as an array of objects, whose bytes are only pointers.
        pass
    return None


def _checksum(values: Values) -> int:
    """A CRC of all the bytes would take as long as the statistics, so most are summed first."""
    data = values.ravel("K").view(np.uint8)
    rows = max(data.size // (8 * _COLUMNS) - 1, 0)
    words = data[: rows * 8 * _COLUMNS].view(np.uint64).reshape(rows, _COLUMNS)
    return zlib.crc32(data[words.nbytes :].data, zlib.crc32(np.add.reduce(words).data))
