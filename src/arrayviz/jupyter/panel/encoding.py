"""A window as binary buffers, in types that JavaScript has and that lose nothing."""

import json

import numpy as np

from arrayviz.arrays.brief import brief
from arrayviz.arrays.dtypes import has_statistics, is_time
from arrayviz.arrays.host_kernel import as_numbers
from arrayviz.arrays.records import Values
from arrayviz.jupyter.panel.protocol import Refusal

_MOST_TEXT_BYTES = 2**24


class Verbatim(str):
    """The text of a value, which is not to be quoted as a string is."""


def encoded(window: Values) -> tuple[str, bytes, bytes]:
    """Their kind, the values in C order and little-endian, and a byte for each if any is masked."""
    mask = np.ma.getmask(window)
    masks = np.ravel(mask).tobytes() if mask.dtype == bool and mask.any() else b""
    return *_kind_and_bytes(np.ma.getdata(window).ravel()), masks


def is_sent_as_numbers(dtype: np.dtype[np.generic]) -> bool:
    too_wide = dtype.itemsize > (16 if dtype.kind == "c" else 8)
    return has_statistics(dtype.name) and not (too_wide or is_time(dtype.name))


def _kind_and_bytes(values: Values) -> tuple[str, bytes]:
    dtype = values.dtype
    if dtype.kind == "b":
        return "bool", values.tobytes()
    if not is_sent_as_numbers(dtype):
        return "text", _texts(values)
    if "complex" in dtype.name:
        numbers = values.astype("<c16" if dtype.itemsize == 16 else "<c8")
    else:
        numbers = as_numbers(values)
        numbers = numbers.astype(numbers.dtype.newbyteorder("<"), copy=False)
    return numbers.dtype.name, numbers.tobytes()


def texts_of(values: Values) -> list[str]:
    """Strings are quoted, so that one is never taken for a number, or by a sheet for a formula."""
    if values.dtype.kind in "SUT":
        return list(map(repr, values.tolist()))
    if has_statistics(values.dtype.name):
        return list(map(str, values))
    return list(map(_object_text, values.tolist()))


def _object_text(item: object) -> str:
    if isinstance(item, Verbatim):
        return item
    return repr(item) if type(item) is str else brief(item)


def _texts(values: Values) -> bytes:
    data = b"" if values.nbytes > _MOST_TEXT_BYTES else json.dumps(texts_of(values)).encode()
    if not 0 < len(data) <= _MOST_TEXT_BYTES:
        raise Refusal("There is too much text in these cells. Narrow the slice.")
    return data
