"""Quantities that wrap an array: ours, and those of unxt, pint and saiunit."""

from dataclasses import replace
from typing import Any

import numpy as np

from arrayviz.arrays.source import Source, adapter_for, adapts, source_of


@adapts("arrayviz.Quantity")
def adapt_ours(quantity: Any) -> Source:
    from arrayviz.arrays.adapters.astropy import unit_labels

    # Not `.value`, which computes, and raises if the dtype cannot hold the result.
    leaf, scale, unit = quantity.stored
    inner = _inner(leaf)
    return replace(inner, scale=scale).relabelled(
        kind=f"Quantity {inner.summary.kind}".rstrip(),
        weak_type=inner.summary.weak_type or type(leaf) in (float, complex),
        **unit_labels(unit),
    )


@adapts("unxt.AbstractQuantity")
def adapt_unxt(quantity: Any) -> Source:
    from arrayviz.arrays.adapters.astropy import unit_labels

    return _tagged("unxt", quantity, quantity.value).relabelled(**unit_labels(quantity.unit))


@adapts("pint.PlainQuantity")
def adapt_pint(quantity: Any) -> Source:
    return _tagged("pint", quantity, quantity.magnitude).relabelled(unit=f"{quantity.units:~D}")


@adapts("saiunit.Quantity")
def adapt_saiunit(quantity: Any) -> Source:
    # Not `is_unitless`, which is true of radians too.
    unit = "" if (name := str(quantity.unit)) == "1" else name
    return _tagged("saiunit", quantity, quantity.mantissa).relabelled(unit=unit)


def _inner(value: object) -> Source:
    cls: type = type(value)
    return source_of(value if adapter_for(cls) else np.asarray(value))


def _tagged(library: str, quantity: object, value: object) -> Source:
    inner = _inner(value)
    name = type(quantity).__name__.partition("[")[0]
    inside = f"{inner.summary.library} {inner.summary.kind}".rstrip()
    inner = replace(inner, inner_library=inner.summary.library)
    return inner.relabelled(library=library, kind=f"{name} ({inside})")
