"""Where an element is: its coordinates, and its position in the sky."""

import math
from collections.abc import Sequence
from typing import Any

from arrayviz.arrays.coordinates import labels_at
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Index
from arrayviz.arrays.selection import indices_of
from arrayviz.arrays.source import Source, source_of
from arrayviz.jupyter.panel.viewing import View
from arrayviz.render import numbers
from arrayviz.render.arrays import labels


def axis_name(view: View, axis: int) -> str:
    return labels.axis_name(view.summary, axis) or f"axis {axis}"


def coordinate_unit(source: Source, axis: int) -> str:
    return (source_of(source.coords[axis]).summary.unit or "") if axis in source.coords else ""


def coordinates(source: Source, axis: int, indices: Sequence[int]) -> list[str]:
    """At indices of the whole array, with the digits that tell each from its neighbours."""
    beside = (min(indices) - 1, max(indices) + 1)
    neighbours = [at for at in beside if 0 <= at < source.summary.shape[axis]]
    return labels_at(source, axis, [*indices, *neighbours])[: len(indices)]


def is_located(source: Source) -> bool:
    return bool(source.coords or source.wcs) or source.spread is not None


def places_of(view: View, at: Sequence[int]) -> list[str]:
    """What the bottom line says after the value at `at`, which counts within the slice."""
    source = view.source
    index = tuple(taken[each] for taken, each in zip(view.selection, at, strict=True))
    found = [_spread(source, index)] if source.spread is not None else []
    found += _sky(source.wcs(), index) if source.wcs else []
    for axis in sorted(source.coords):
        (label,) = coordinates(source, axis, [index[axis]])
        found.append(f"{axis_name(view, axis)} {label} {coordinate_unit(source, axis)}".rstrip())
    return found


def _spread(source: Source, index: Index) -> str:
    spread = Reader(source_of(source.spread)).window([indices_of(range(i, i + 1)) for i in index])
    return f"± {numbers.number(spread.item())} {source.summary.unit or ''}".rstrip()


def _sky(wcs: Any, index: Index) -> list[str]:
    """Nothing if the WCS has no axes of the sky."""
    from astropy.coordinates import SkyCoord

    if wcs is None or not getattr(wcs, "has_celestial", True):
        return []
    # A header can describe more axes than the data has, each of one pixel.
    pixel = [*reversed(index), *[0] * wcs.pixel_n_dim][: wcs.pixel_n_dim]
    if hasattr(wcs, "celestial"):
        # The other axes have coordinates of their own, and often a header that astropy warns of.
        pixel, wcs = [pixel[at] for at in sorted((wcs.wcs.lng, wcs.wcs.lat))], wcs.celestial
    world = wcs.pixel_to_world(*pixel)
    parts = world if isinstance(world, list) else [world]
    if positions := [each for each in parts if isinstance(each, SkyCoord)]:
        return [_position(positions[0])]
    # A frame that astropy does not know, such as the Sun's, comes as bare angles.
    named = zip(wcs.world_axis_physical_types, parts, strict=False)
    return [f"{str(name).rpartition('.')[2]} {each:.8g}" for name, each in named]


def _position(sky: Any) -> str:
    longitude, latitude = sky.spherical.lon, sky.spherical.lat
    if math.isnan(longitude.deg + latitude.deg):
        return "off the sky"
    first, second, *_ = sky.representation_component_names
    if first != "ra":
        return f"{first} {longitude.deg:.6f}° {second} {latitude.deg:+.6f}° ({sky.frame.name})"
    ra = longitude.to_string("hourangle", sep=":", precision=3, pad=True)
    dec = latitude.to_string("deg", sep=":", precision=2, pad=True, alwayssign=True)
    equinox = getattr(sky.frame, "equinox", None)
    frame = sky.frame.name.upper()
    if equinox is not None:
        frame += f" B{equinox.byear:g}" if frame.startswith("FK4") else f" J{equinox.jyear:g}"
    return f"RA {ra} Dec {dec} ({frame})"
