"""What a FITS header says of an image's axes."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from arrayviz.arrays.records import Placement, Summary
from arrayviz.arrays.source import Source
from arrayviz.arrays.stored import stored_source
from arrayviz.arrays.unit_text import labels_for


def with_axes(source: Source, header: Any) -> Source:
    """With names and coordinates for the axes that are linear, such as a cube's frequency.

    A projection of the sky has no coordinate for a row or a column, so those are `y` and `x`.
    """
    shape = source.summary.shape
    # FITS counts axes from one, and from the last of NumPy's.
    numbers = range(len(shape), 0, -1)
    types = [str(header.get(f"CTYPE{number}", "")).strip() for number in numbers]
    if not any(types):
        return source
    is_cd = any(f"CD{number}_{number}" in header for number in numbers)
    names, coords = [], {}
    for axis, (number, name) in enumerate(zip(numbers, types, strict=True)):
        if name and (along := _linear(header, number, name, shape, is_cd)):
            coords[axis] = along
        names.append(name if axis in coords else {1: "x", 2: "y"}.get(number, name))
    source = source.relabelled(dims=tuple(names), traits=(*source.summary.traits, "WCS"))
    return replace(source, coords=coords, wcs=lambda: _wcs(header))


def _linear(
    header: Any, number: int, name: str, shape: tuple[int, ...], is_cd: bool
) -> Source | None:
    matrix = "CD" if is_cd else "PC"
    others = (other for other in range(1, len(shape) + 1) if other != number)
    is_mixed = any(header.get(f"{matrix}{number}_{other}") for other in others)
    # The letters after the fifth place name a projection or a logarithm, and so does IRAF's flag.
    is_curved = name[4:5] == "-" or header.get("DC-FLAG", 0) != 0
    is_turned = number <= 2 and any(map(header.get, ("CROTA2", "PC001002", "PC01_02")))
    given = (
        header.get(f"CRVAL{number}"),
        header.get(f"CRPIX{number}", 0),
        header.get(f"{matrix}{number}_{number}", None if is_cd else 1),
        1 if is_cd else header.get(f"CDELT{number}"),
    )
    if is_mixed or is_curved or is_turned or not all(type(each) in (int, float) for each in given):
        return None
    value, pixel, factor, step = given
    length, unit = shape[-number], str(header.get(f"CUNIT{number}", "")).strip()
    summary = Summary("astropy", (length,), "float64", 8 * length, Placement(), **labels_for(unit))
    return stored_source(
        summary,
        lambda box: value + (np.arange(box[0].start, box[0].stop) + 1.0 - pixel) * factor * step,
        lazy=False,
    )


def _wcs(header: Any) -> object:
    """None if astropy cannot make one of the header alone."""
    from astropy.wcs import WCS

    with warnings.catch_warnings():
        # It warns of each old spelling that it mends.
        warnings.simplefilter("ignore")
        try:
            return WCS(header.copy())
        except (ValueError, KeyError, MemoryError):
            return None
