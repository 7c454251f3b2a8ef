"""astropy's quantities, constants, masked arrays, table columns and distributions."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from astropy import units

from arrayviz.arrays.adapters.numpy import dtype_name, host_source
from arrayviz.arrays.boxes import Box
from arrayviz.arrays.records import Placement, Summary, Values
from arrayviz.arrays.source import Source, adapts, source_of
from arrayviz.arrays.stored import stored_source
from arrayviz.arrays.unit_text import labels_for


@adapts("astropy.Quantity", "astropy.Masked", "astropy.Column", "astropy.MaskedColumn")
def adapt(array: Any) -> Source:
    if hasattr(type(array), "pdf_mean"):
        return adapt_distribution(array)
    # astropy's Masked is no np.ma array, but has the same attribute.
    mask = getattr(array, "mask", np.ma.nomask)
    mask = None if mask is np.ma.nomask else np.broadcast_to(mask, array.shape)
    source = host_source(array, np.asarray(array), mask)
    unit = getattr(array, "unit", None)
    if source.fields and unit is not None and not isinstance(array, units.Quantity):
        source = replace(source, fields=_fields_with_units(source, unit))
    return source.relabelled(
        library="astropy",
        details=_details(array) + source.summary.details,
        **({} if unit is None else unit_labels(unit)),
    )


def _fields_with_units(column: Source, unit: Any) -> dict[str, object]:
    """Unlike a quantity, a column of records gives its fields without their units."""
    count = len(column.fields)
    own = unit.values() if isinstance(unit, units.StructuredUnit) else [unit] * count
    return {
        name: source_of(field).relabelled(**unit_labels(each))
        for (name, field), each in zip(column.fields.items(), own, strict=True)
    }


@adapts("astropy.Distribution")
def adapt_distribution(distribution: Any) -> Source:
    """The mean of each element's samples, with their standard deviation as its spread."""
    samples, shape = distribution.distribution, distribution.shape
    inner, data = source_of(samples).summary, np.asarray(samples)
    mask = getattr(samples, "mask", None)
    wide = np.result_type(data.dtype, np.float64)
    summary = Summary(
        "astropy",
        shape,
        dtype_name(data.dtype if data.dtype.kind in "fc" else wide),
        data.nbytes,
        Placement.on("cpu", shape, data.nbytes, platform="cpu", memory="host"),
        unit=inner.unit,
        physical_type=inner.physical_type,
        kind="Distribution",
        traits=(f"mean ± std of {data.shape[-1]:,} samples",),
    )

    def over_samples(reduce: Callable[..., Values]) -> Source:
        def read(box: Box) -> Values:
            held = data[box] if mask is None else np.ma.MaskedArray(data[box], mask[box])
            return reduce(held, axis=-1, dtype=wide, keepdims=True)[..., 0]

        return stored_source(summary, read, lazy=False)

    owner = source_of(samples).owner
    return replace(over_samples(np.mean), spread=over_samples(np.std), owner=owner)


def unit_labels(unit: Any) -> Mapping[str, Any]:
    """A summary's `unit` and `physical_type`."""
    if isinstance(unit, units.UnrecognizedUnit):
        # The vocabulary knows more spellings than astropy does.
        return labels_for(unit.name)
    return {"unit": str(unit), "physical_type": _physical_type(unit)}


@lru_cache(maxsize=256)
def _physical_type(unit: Any) -> str:
    if isinstance(unit, units.StructuredUnit):
        return ""
    name = str(unit.physical_type)
    return "" if name in ("unknown", "dimensionless") else name


def _details(array: Any) -> tuple[tuple[str, str], ...]:
    facts = {
        name: getattr(array, name, None)
        for name in ("name", "description", "uncertainty", "reference")
    }
    return tuple((name, str(value)) for name, value in facts.items() if value)
