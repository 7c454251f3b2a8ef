"""safetensors. The unit of the tensor `x` is `x.units` in the file's metadata."""

from pathlib import Path

import ml_dtypes
import numpy as np
from safetensors import deserialize, safe_open
from safetensors.numpy import save_file

from arrayviz.arrays.records import Values
from arrayviz.files.contents import Contents, DType, Entry, Format, widened

_MANIFEST = "arrayviz"
# safetensors writes these from NumPy, but cannot read them into it.
_FLOAT8 = {
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "F8_E5M2": ml_dtypes.float8_e5m2,
    "F8_E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "F8_E8M0": ml_dtypes.float8_e8m0fnu,
}
_KEPT = {np.dtype(each) for each in (*"?bBhHiIqQefdF", ml_dtypes.bfloat16, *_FLOAT8.values())}


def _write(path: Path, contents: Contents) -> None:
    entries = {name: entry for (name,), entry in contents.entries.items()}
    metadata = {f"{name}.units": entry.unit for name, entry in entries.items() if entry.unit}
    # safetensors takes the bytes as they lie in memory, whatever the strides.
    arrays = {name: np.asarray(entry.values, order="C") for name, entry in entries.items()}
    save_file(arrays, path, metadata | {_MANIFEST: str(contents.manifest)})


def _read(path: Path) -> Contents:
    with safe_open(path, "numpy") as file:
        metadata = file.metadata() or {}
        names = file.keys()
        has_float8 = any(file.get_slice(name).get_dtype() in _FLOAT8 for name in names)
        float8 = _float8_arrays(path) if has_float8 else {}
        arrays = {name: float8[name] if name in float8 else file.get_tensor(name) for name in names}
    entries = {(name,): Entry(x, metadata.get(f"{name}.units")) for name, x in arrays.items()}
    return Contents(dict(entries.items()), metadata.get(_MANIFEST))


def _float8_arrays(path: Path) -> dict[str, Values]:
    return {
        name: np.frombuffer(tensor["data"], _FLOAT8[tensor["dtype"]]).reshape(tensor["shape"])
        for name, tensor in deserialize(path.read_bytes())
        if tensor["dtype"] in _FLOAT8
    }


def _stored_dtype(dtype: DType) -> DType | None:
    return next((each for each in (dtype, widened(dtype)) if each in _KEPT), None)


FORMAT = Format(
    _read,
    _write,
    _stored_dtype,
    name_for=lambda keys: (".".join(keys) or "data",),
    reserved=("__metadata__",),
)
