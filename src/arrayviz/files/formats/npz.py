"""NumPy's .npz and .npy. They have no place for a unit, so one more array lists the units."""

import json
from pathlib import Path
from typing import IO
from zipfile import ZipFile

import numpy as np
from numpy.lib.format import MAGIC_PREFIX, read_array, write_array

from arrayviz.arrays.records import Values
from arrayviz.files.contents import Contents, DType, Entry, Format, is_plain, widened

_MANIFEST, _UNITS = "__arrayviz__", "__units__"


def _write(path: Path, contents: Contents) -> None:
    arrays = {name: entry.values for (name,), entry in contents.entries.items()}
    units = {name: entry.unit for (name,), entry in contents.entries.items() if entry.unit}
    if units:
        arrays[_UNITS] = np.array(json.dumps(units))
    arrays[_MANIFEST] = np.array(contents.manifest, "S")
    # Not `np.savez`, whose own keywords, such as `file`, could not be names.
    with ZipFile(path, "w") as archive:
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_array(member, values, allow_pickle=False)


def _read(path: Path) -> Contents:
    with path.open("rb") as file:
        if file.peek().startswith(MAGIC_PREFIX) or path.suffix.lower() == ".npy":
            return Contents({("arr_0",): Entry(_array(file, "its array"))}, is_lone_array=True)
        arrays = {}
        with ZipFile(file) as archive:
            for name in archive.namelist():
                if not name.endswith((".npy", "/")):
                    raise ValueError(f"it is a zip archive with {name} in it, which is no array")
                if name.endswith(".npy"):
                    with archive.open(name) as member:
                        arrays[name.removesuffix(".npy")] = _array(member, name)
    manifest = arrays.pop(_MANIFEST).item().decode() if _MANIFEST in arrays else None
    units = json.loads(arrays.pop(_UNITS).item()) if _UNITS in arrays else {}
    return Contents({(name,): Entry(x, units.get(name)) for name, x in arrays.items()}, manifest)


def _array(file: IO[bytes], name: str) -> Values:
    try:
        values: Values = read_array(file, allow_pickle=False)
    except ValueError as error:
        if str(error).startswith("Object arrays"):
            raise ValueError(f"{name} holds pickled objects, which av.load never opens") from None
        raise ValueError(f"{name} is damaged, truncated or no NumPy array: {error}") from error
    return values


def _stored_dtype(dtype: DType) -> DType | None:
    return stored if is_plain(stored := widened(dtype)) else None


FORMAT = Format(
    _read,
    _write,
    _stored_dtype,
    name_for=lambda keys: ("/".join(keys) or "arr_0",),
    reserved=(_MANIFEST, _UNITS),
)
