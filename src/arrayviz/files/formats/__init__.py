"""One module for each format, whose `FORMAT` reads and writes it with the format's own library."""

from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from arrayviz.files.contents import Format


class _Kind(NamedTuple):
    title: str
    module: str
    suffixes: tuple[str, ...]
    # What its files have at `offset`.
    signatures: tuple[bytes, ...]
    offset: int = 0
    # Suffixes of files that have more rules than `save` keeps.
    read_only: tuple[str, ...] = ()


_KINDS = (
    _Kind("a .npz archive", "npz", (".npz",), (b"PK\x03\x04", b"PK\x05\x06")),
    _Kind("a .npy file", "npz", (), (b"\x93NUMPY",), read_only=(".npy",)),
    _Kind("an HDF5 file", "hdf5", (".h5", ".hdf5", ".hdf", ".he5"), (b"\x89HDF\r\n",)),
    _Kind(
        "a FITS file",
        "fits",
        (".fits", ".fit", ".fts", ".fits.gz", ".fit.gz", ".fts.gz"),
        (b"SIMPLE",),
        read_only=(".fz",),
    ),
    _Kind("a safetensors file", "safetensors", (".safetensors",), (b'{"', b"{}"), offset=8),
)
# What is often found in place of the data.
_MISTAKES: dict[bytes | tuple[bytes, ...], str] = {
    b"version https://git-lfs": "a Git LFS pointer, and its data is not fetched: run git lfs pull",
    (b"<!doctype", b"<html"): "a web page, perhaps from a download that failed",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "a pickle, which av.load never opens",
    (b"cdf\x01", b"cdf\x02", b"cdf\x05"): "classic netCDF: open it with xarray",
}
_SUFFIXES = ".npz, .safetensors, .h5 or .fits"


def format_to_write(path: Path) -> Format:
    kind = next((each for each in _KINDS if path.name.lower().endswith(each.suffixes)), None)
    if kind is None:
        raise ValueError(f"Cannot save {path}: the name must end in {_SUFFIXES}.")
    return _imported(kind)


def format_to_read(path: Path) -> Format:
    """By the suffix, which the file's first bytes must not contradict, or else by those bytes."""
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        raise ValueError(f"Cannot load {path}: it is empty.")
    name = path.name.lower()
    named = next((each for each in _KINDS if name.endswith(each.suffixes + each.read_only)), None)
    found = next((each for each in _KINDS if start.startswith(each.signatures, each.offset)), None)
    if found and named not in (found, None):
        raise ValueError(f"Cannot load {path}: it is {found.title}, whatever its name says.")
    for signatures, mistake in () if found else _MISTAKES.items():
        if start.lower().startswith(signatures):
            raise ValueError(f"Cannot load {path}: it is {mistake}.")
    # A compressed FITS file, or HDF5 after a user's block, starts with no signature.
    if kind := found or named:
        return _imported(kind)
    raise ValueError(f"Cannot load {path}: it is no .npy, {_SUFFIXES} file.")


def _imported(kind: _Kind) -> Format:
    try:
        found: Format = import_module(f"{__name__}.{kind.module}").FORMAT
    except ModuleNotFoundError as error:
        package = str(error.name).partition(".")[0]
        raise ModuleNotFoundError(
            f"For {kind.title}, arrayviz needs {package}: pip install {package}", name=package
        ) from error
    return found
