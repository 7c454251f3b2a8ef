"""What a file holds, in the same terms for every format."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from arrayviz.arrays.records import Values

# An array's name in a file. It has several parts only inside a group or a table.
Name: TypeAlias = tuple[str, ...]
DType: TypeAlias = np.dtype[Any]


class Entry(NamedTuple):
    """One array of a file."""

    # Masked where another program's file says that a value is missing.
    values: Values
    # As the file spells it.
    unit: str | None = None


class Contents(NamedTuple):
    entries: dict[Name, Entry]
    # The JSON that `manifest` describes, if arrayviz wrote the file.
    manifest: str | None = None
    # Whether the one entry stands for the whole file, as in a .npy.
    is_lone_array: bool = False


@dataclass(frozen=True)
class Format:
    read: Callable[[Path], Contents]
    write: Callable[[Path, Contents], None]
    # The dtype in which the format keeps this one's values exactly, or None.
    stored_dtype: Callable[[DType], DType | None]
    # The name for the array at these keys, which may be none at all.
    name_for: Callable[[Sequence[str]], Name]
    # Names that no array may have.
    reserved: Collection[str] = ()
    # Makes equal the names that the format's readers do not tell apart.
    folded: Callable[[str], str] = str
    # astropy's name for the format's way of writing units.
    unit_syntax: str = "generic"


def widened(dtype: DType) -> DType:
    """A dtype of NumPy's own for bfloat16, float8, int4 and their kin. Any other stays."""
    if dtype.type.__module__ != "ml_dtypes":
        return dtype
    if "complex" in dtype.name:
        return np.dtype(np.complex64)
    return np.dtype(np.float32 if "float" in dtype.name else np.int8)


def is_plain(dtype: DType) -> bool:
    """Whether NumPy knows the dtype without help, and its bytes are all there is to it."""
    if dtype.names:
        return all(is_plain(dtype[name].base) for name in dtype.names)
    return not dtype.hasobject and dtype.type.__module__ == "numpy"


def in_native_order(values: Values) -> Values:
    """JAX and torch take no other byte order."""
    dtype = values.dtype
    return values if dtype.isnative else values.astype(dtype.newbyteorder("="))
