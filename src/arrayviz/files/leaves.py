"""From a leaf of a tree to an entry of a file and a note for the manifest, and back."""

from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from typing import Any, TypedDict

import astropy.units as u
import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.arrays.unit_text import parse_label
from arrayviz.backends import HOST, Library, library_for, library_named, library_of
from arrayviz.backends.dtypes import PYTHON_NUMBERS, is_inexact, numpy_dtype
from arrayviz.backends.recognition import package_of
from arrayviz.files import unit_texts
from arrayviz.files.contents import DType, Entry, Format, in_native_order, is_plain
from arrayviz.units import foreign
from arrayviz.units.operands import has_unit, split
from arrayviz.units.quantity import Quantity
from arrayviz.units.range import eager
from arrayviz.units.tags import Tag, Tagged, tag_of, tagged

_LARGEST_EXACT_INTEGER = 2**53


class Note(TypedDict, total=False):
    """What a file's entry does not tell about a leaf."""

    # The entry's name.
    array: list[str]
    # If not NumPy: "jax", "torch", "dpnp", "cupy", "astropy", or "python" for a number.
    library: str
    # The leaf's own dtype, if the file has a wider one.
    dtype: str
    # The leaf has no axes, and FITS has given it one.
    scalar: bool
    # It is one of NumPy's scalars, such as `np.float32(1)`, and no array.
    generic: bool
    # The unit's text in the file, and its own name.
    unit: list[str]
    # The algorithm of a JAX random key, whose bits the entry holds.
    key: str
    # What else the library restores, such as requires_grad.
    traits: dict[str, Any]


def stored(leaf: Any, format: Format) -> tuple[Entry, Note]:
    """Raises TypeError or ValueError, with the cause, unless the leaf would come back as it is."""
    unit = getattr(leaf, "unit", None) if isinstance(leaf, np.ndarray) else None
    if isinstance(unit, u.UnrecognizedUnit):
        # It stays the text that it was, as when a file with such a unit is loaded and saved.
        entry, note = stored(leaf.value, format)
        return entry._replace(unit=unit.name), note
    note = Note()
    operand = _as_operand(leaf)
    values, dtype = _on_host(operand, note)
    if isinstance(leaf, u.Quantity):
        note["library"] = "astropy"
    wanted = format.stored_dtype(values.dtype)
    if wanted is None:
        advice = ". Save it as .npz" * is_plain(values.dtype)
        raise TypeError(f"this format has no place for its dtype, {values.dtype}{advice}")
    # HDF5 keeps text without its width.
    if wanted != dtype or dtype.kind == "U":
        note["dtype"] = dtype.str if dtype.kind == "U" else dtype.name
    if not values.ndim:
        note["scalar"] = True
    if operand._tag:
        note["unit"] = list(unit_texts.written(operand._tag, format.unit_syntax))
    text = note["unit"][0] if operand._tag else None
    return Entry(values.astype(wanted, copy=False), text), note


def _as_operand(leaf: Any) -> Tagged:
    kind: Any = type(leaf)
    if isinstance(leaf, Quantity):
        return leaf
    if hasattr(leaf, "columns") or hasattr(leaf, "distribution") or _is_sparse_tensor(leaf):
        # Some of these are arrays, whose memory is not their values.
        raise _unsupported(leaf)
    if isinstance(leaf, np.ndarray) and kind is not np.ndarray:
        if np.ma.flatten_mask(getattr(leaf, "mask", False)).any():
            raise ValueError("it has masked entries. Fill them first, as in x.filled(np.nan)")
        unit = getattr(leaf, "unit", None)
        values = np.asarray(getattr(leaf, "unmasked", leaf))
        return tagged(values, None if unit is None else tag_of(unit))  # type: ignore[no-any-return]
    if library_for(kind):
        return tagged(leaf, None)  # type: ignore[no-any-return]
    if foreign.is_foreign(leaf):
        return tagged(*split(leaf))  # type: ignore[no-any-return]
    raise _unsupported(leaf)


def _is_sparse_tensor(leaf: Any) -> bool:
    return package_of(type(leaf)) == "torch" and "sparse" in str(getattr(leaf, "layout", ""))


def _unsupported(leaf: object) -> TypeError:
    return TypeError(f"a {type(leaf).__name__} would not come back as it is. {_advice(leaf)}")


def _advice(leaf: object) -> str:
    if hasattr(leaf, "state_dict"):
        return "Pass its state_dict()"
    if hasattr(leaf, "columns"):
        return "For its columns, pass dict(table)" if hasattr(leaf, "keys") else "Pass its columns"
    if hasattr(leaf, "distribution"):
        return "For its samples, pass x.distribution"
    if _is_sparse_tensor(leaf):
        return "It is sparse: pass x.to_dense()"
    if has_unit(leaf):
        return "For its values and unit alone, pass av.Quantity(x)"
    return "av.save takes arrays, quantities, numbers and text, in dicts, lists, tuples or pytrees"


def _on_host(operand: Tagged, note: Note) -> tuple[Values, DType]:
    """The true values, and the leaf's dtype, which is narrower if it cannot hold them."""
    leaf = operand._leaf
    library = library_for(type(leaf))  # type: ignore[arg-type]
    if library is None:
        raise TypeError(f"it holds a {type(leaf).__name__}, and no values")
    if reason := library.unreadable(leaf):
        raise ValueError(f"its values cannot be read, as the array is {reason}")
    if type(leaf) in PYTHON_NUMBERS:
        note["library"] = "python"
    elif library is not HOST:
        note["library"] = library.name
    elif isinstance(leaf, np.generic):
        note["generic"] = True
    if traits := {name: value for name, value in library.traits(leaf).items() if value}:
        note["traits"] = traits
    if library.name == "jax" and is_random_key(leaf):
        random = import_module("jax.random")
        note["key"], leaf = str(random.key_impl(leaf)), random.key_data(leaf)
    elif library.name == "jax" and leaf.weak_type and not leaf.ndim:
        note["traits"] = {"weak_type": True}
    if type(operand._twin) is eager.Exact:
        return eager.on_host_in_float64(operand), numpy_dtype(leaf.dtype)
    values = in_native_order(library.to_host(leaf))
    return values, values.dtype


def is_random_key(array: Any) -> bool:
    """For an array of JAX, or its shape and dtype."""
    dtypes = import_module("jax.dtypes")
    return bool(dtypes.issubdtype(array.dtype, dtypes.prng_key))


@dataclass(frozen=True)
class Loaded:
    """A leaf that has been read, and is still on the host."""

    # In a dtype that holds them, with NaN for the missing ones if it has NaN.
    values: Values
    # A unit that cannot be read is an `UnrecognizedUnit`, which keeps its text.
    unit: u.UnitBase | None
    note: Note


def loaded(entry: Entry, note: Note) -> Loaded:
    values, unit = in_native_order(entry.values), _unit(entry.unit, note)
    if note.get("scalar") and values.size == 1:
        values = values.reshape(())
    if "dtype" in note:
        values = _narrowed_if_exact(values, _dtype_named(note["dtype"]))
    if np.ma.isMaskedArray(values):
        data, missing = np.ma.getdata(values), np.ma.getmaskarray(values)
        if is_inexact(data.dtype) or (unit is not None and _fits_float(data[~missing])):
            values = np.where(missing, np.nan, data)
    return Loaded(values, unit, note)


def _dtype_named(name: str) -> DType:
    return np.dtype(getattr(import_module("ml_dtypes"), name, name))


def _unit(text: str | None, note: Note) -> u.UnitBase | None:
    # Another program may have changed the unit since, and then the file is right.
    is_unchanged = "unit" in note and note["unit"][0] == (text or "")
    for spelling in note["unit"][::-1] if is_unchanged else filter(None, [text]):
        with suppress(ValueError):
            return tag_of(spelling if is_unchanged else parse_label(spelling)).unit
    return u.UnrecognizedUnit(text) if text else None


def _narrowed_if_exact(values: Values, dtype: DType) -> Values:
    """It is not for a value beyond the dtype, or one that another program has changed."""
    with np.errstate(all="ignore"):
        narrow = values.astype(dtype)
        is_exact = ((narrow.astype(values.dtype) == values) | (values != values)).all()
    return narrow if is_exact else values


def _fits_float(values: Values) -> bool:
    if values.dtype.kind not in "iub":
        return is_inexact(values.dtype)
    ends = (values.min(), values.max()) if values.size and values.itemsize == 8 else ()
    return all(abs(int(end)) <= _LARGEST_EXACT_INTEGER for end in ends)


def restored(leaf: Loaded) -> object:
    """The leaf as it was saved, on its library's default device."""
    values, unit, note = leaf.values, leaf.unit, leaf.note
    name = note.get("library", HOST.name)
    if unit is not None and (name == "astropy" or not _suits_quantity(leaf)):
        return _with_astropy(values, unit)
    if unit is not None and name == HOST.name and not is_inexact(values.dtype):
        values = values.astype(float)
    tag = None if unit is None else tag_of(unit)
    if name == "python" and not values.ndim:
        return tagged(values.item(), tag) if tag else values.item()
    # Without its library, a value stays on the host.
    is_installed = name not in ("python", "astropy") and find_spec(name.partition(".")[0])
    library = library_named(name) if is_installed else HOST
    if "key" in note and library is not HOST:
        return import_module("jax.random").wrap_key_data(values, impl=note["key"])
    if tag and "dtype" in note and values.dtype != (dtype := _dtype_named(note["dtype"])):
        return beyond_dtype(values, dtype, tag, library)
    traits = note.get("traits", {})
    array = values[()] if "generic" in note else library.restored(values, **traits)
    if traits.get("weak_type") and library_of((array,)) is not HOST:
        array = library.from_host(values.item())
    return tagged(array, tag) if tag else array


def _suits_quantity(leaf: Loaded) -> bool:
    """Ours hold floats without a mask, in a unit that is known."""
    is_known = not isinstance(leaf.unit, u.UnrecognizedUnit)
    return is_known and not np.ma.isMaskedArray(leaf.values) and _fits_float(leaf.values)


def _with_astropy(values: Values, unit: u.UnitBase) -> object:
    if values.dtype.kind in "iufcb" and not np.ma.isMaskedArray(values):
        return u.Quantity(values, unit, values.dtype, copy=None, subok=True)
    table = import_module("astropy.table")
    column = table.MaskedColumn if np.ma.isMaskedArray(values) else table.Column
    return column(np.atleast_1d(values), unit=unit)


def beyond_dtype(values: Values, dtype: DType, tag: Tag, library: Library) -> Tagged:
    """A quantity in `dtype` that keeps the range of these float64 values."""
    with library.allowing_float64():
        wide = library.from_host(values)
        return eager.settled(library, wide, dtype, tag, wide)  # type: ignore[no-any-return]
