"""astropy's quantities, constants, masked arrays and table columns."""

from functools import lru_cache
from typing import Any

import numpy as np
from astropy import units

from arrayviz.arrays.adapters.numpy import host_source
from arrayviz.arrays.source import Source, adapts


@adapts("astropy.Quantity", "astropy.Masked", "astropy.Column", "astropy.MaskedColumn")
def adapt(array: Any) -> Source:
    # astropy's Masked is no np.ma array, but has the same attribute.
    mask = getattr(array, "mask", np.ma.nomask)
    mask = None if mask is np.ma.nomask else np.broadcast_to(mask, array.shape)
    source = host_source(array, np.asarray(array), mask)
    unit = getattr(array, "unit", None)
    return source.relabelled(
        library="astropy",
        details=_details(array) + source.summary.details,
        **({} if unit is None else unit_labels(unit)),
    )


def unit_labels(unit: Any) -> dict[str, str]:
    """A summary's `unit` and `physical_type`."""
    return {"unit": str(unit), "physical_type": _physical_type(unit)}


@lru_cache(maxsize=256)
def _physical_type(unit: Any) -> str:
    if isinstance(unit, (units.StructuredUnit, units.UnrecognizedUnit)):
        return ""
    name = str(unit.physical_type)
    return "" if name in ("unknown", "dimensionless") else name


def _details(array: Any) -> tuple[tuple[str, str], ...]:
    facts = {
        name: getattr(array, name, None)
        for name in ("name", "description", "uncertainty", "reference")
    }
    return tuple((name, str(value)) for name, value in facts.items() if value)
