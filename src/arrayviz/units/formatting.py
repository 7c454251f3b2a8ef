"""A quantity as text. Nothing here raises for a value that is traced or out of range."""

import math
from typing import Any

import numpy as np

from arrayviz.backends import HOST, library_for
from arrayviz.units.range.eager import scale_of
from arrayviz.units.tags import Tagged

_MOST_SHOWN = 20_000


def _read(leaf: Any) -> Any:
    """The leaf as a NumPy array, or the text that stands in for it."""
    library = library_for(type(leaf))  # type: ignore[arg-type]
    if library is None:
        return repr(leaf)
    reason = library.unreadable(leaf)
    shape = tuple(np.shape(leaf))
    if reason is None and math.prod(min(length, 6) for length in shape) > _MOST_SHOWN:
        reason = "too many axes to show"
    if reason:
        return f"<{leaf.dtype}[{','.join(map(str, shape))}], {reason}>"
    return library.to_host(leaf)


def _values(values: Any, scale: float, spec: str = "", **layout: Any) -> str:
    if isinstance(values, str):
        return values
    if scale == 1 and not spec:
        return np.array2string(values, **layout) if values.ndim else str(values)
    if not spec:
        spec = ".7g" if values.dtype.itemsize > 2 else ".4g"

    def show(value: Any) -> str:
        number = value.item() if isinstance(value, np.generic) else value
        return format(number if scale == 1 else number * scale, spec)

    return np.array2string(values, formatter={"all": show}, **layout)


def as_repr(quantity: Tagged) -> str:
    leaf, tag = quantity._leaf, quantity._tag
    values = _read(leaf)
    text = _values(values, scale_of(quantity), separator=", ", prefix="Quantity(")
    if isinstance(values, str):
        return f"Quantity({text}, {tag!r})"
    ordinary = library_for(type(leaf)) is HOST and values.dtype == np.float64  # type: ignore[arg-type]
    dtype = leaf.dtype if hasattr(leaf, "requires_grad") else values.dtype
    details = "" if ordinary else f", dtype={dtype}"
    details += ", requires_grad=True" * getattr(leaf, "requires_grad", False)
    return f"Quantity({text}, '{tag.unit}'{details})"


def as_text(quantity: Tagged, spec: str = "") -> str:
    """The values in a format such as ".2f", then the unit."""
    return (
        f"{_values(_read(quantity._leaf), scale_of(quantity), spec)} {quantity._tag.unit}".rstrip()
    )
