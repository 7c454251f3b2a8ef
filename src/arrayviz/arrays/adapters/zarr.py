"""zarr's arrays and groups, with the conventions by which xarray writes them."""

from base64 import b64decode
from collections.abc import Iterator
from typing import Any

import numpy as np

from arrayviz.arrays.containers import key_step
from arrayviz.arrays.on_disk import file_source
from arrayviz.arrays.source import Source, adapts, opens


@adapts("zarr.Array")
def adapt(array: Any) -> Source:
    attributes, dtype = dict(array.attrs), np.dtype(array.dtype)
    names = attributes.get("_ARRAY_DIMENSIONS")
    if names is not None:
        # Elsewhere the fill value is data: `zarr.ones` stores nothing else.
        attributes.setdefault("_FillValue", array.fill_value)
    elif dtype.kind == "f" and isinstance(fill := attributes.get("_FillValue"), str):
        # JSON has no NaN, so in format 3 xarray writes a float64 in base 64.
        is_encoded = len(fill) == 12 and fill.endswith("=")
        attributes["_FillValue"] = np.frombuffer(b64decode(fill), "<f8") if is_encoded else fill
    names = names or getattr(getattr(array, "metadata", None), "dimension_names", None) or ()
    source = file_source(
        "zarr", array.shape, dtype, lambda box: np.asarray(array[box]), attributes, array.chunks
    )
    summary, is_named = source.summary, len(names) == array.ndim and any(names)
    return source.relabelled(
        kind="Array",
        title=": ".join(filter(None, (array.path, summary.title))),
        traits=(type(array.store).__name__, f"chunks {array.chunks}", *summary.traits),
        dims=tuple(str(name or "") for name in names) if is_named else None,
        details=(("where nothing was written", str(array.fill_value)),),
    )


@opens("zarr.Group")
def members(group: Any) -> Iterator[tuple[str, object]]:
    # zarr lists them in the order in which its store happens to answer.
    found = dict(group.members() if hasattr(group, "members") else group.items())
    return ((key_step(name), found[name]) for name in sorted(found))
