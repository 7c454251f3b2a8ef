"""astropy's tables, sky coordinates and `NDData`, which includes `CCDData`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from arrayviz.arrays.adapters.astropy import unit_labels
from arrayviz.arrays.adapters.numpy import host_source
from arrayviz.arrays.records import Placement, Summary
from arrayviz.arrays.source import Source, adapter_for, adapts, source_of
from arrayviz.arrays.stored import stored_source
from arrayviz.arrays.tables import Columns, table_source
from arrayviz.arrays.unit_text import title_in


@adapts("astropy.Table", keeps_display=True)
def adapt_table(table: Any) -> Source:
    named = [each for name, column in table.columns.items() for each in _columns(name, column)]
    columns = Columns((name for name, _ in named), lambda position: named[position][1]())
    nbytes = sum(map(_nbytes, table.columns.values()))
    return table_source("astropy", table, (len(table),), nbytes, columns)


def _columns(name: str, column: Any) -> Iterator[tuple[str, Callable[[], object]]]:
    """A column of coordinates or of records has a row for each of its components."""
    cls: type = type(column)
    if isinstance(column, np.ndarray) and not column.dtype.names:
        yield name, lambda: column
    elif not adapter_for(cls):
        yield name, partial(_as_text, column)
    elif fields := source_of(column).fields:
        for part in fields:
            yield f"{name}.{part}", partial(fields.__getitem__, part)
    else:
        yield name, lambda: column


def _nbytes(column: Any) -> int:
    cls: type = type(column)
    if isinstance(column, np.ndarray):
        return column.nbytes
    return source_of(column).summary.nbytes if adapter_for(cls) else 0


def _as_text(column: Any) -> Source:
    """For a mixin column of a class that has no adapter."""
    summary = Summary("astropy", (len(column),), type(column).__name__, 0, Placement())

    def read(box: tuple[slice, ...]) -> Any:
        return np.array([str(column[row]) for row in range(box[0].start, box[0].stop)], object)

    return stored_source(summary, read, lazy=False)


@adapts("astropy.SkyCoord", keeps_display=True)
def adapt_coordinates(coordinates: Any) -> Source:
    """A table of the components that its repr has, such as `ra` and `dec`."""
    frame, data = coordinates.frame, coordinates.data
    names = list(frame.get_representation_component_names().items())
    if len(data.components) == 2:
        # A direction alone has a distance of one, which says nothing.
        names = [(name, component) for name, component in names if component != "distance"]
    stored = [data, *data.differentials.values()]
    if velocity := data.differentials.get("s"):
        moving = list(frame.get_representation_component_names("s").items())
        known = {1: moving[2:], 2: moving[:2]}.get(len(velocity.components), moving)
        names += known if frame.representation_type.name == "spherical" else moving
    columns = Columns((name for name, _ in names), lambda at: getattr(frame, names[at][0]))
    nbytes = sum(getattr(each, name).nbytes for each in stored for name in each.components)
    source = table_source("astropy", coordinates, coordinates.shape, nbytes, columns)
    return source.relabelled(traits=(frame.name,))


@adapts("astropy.NDData")
def adapt_nddata(image: Any) -> Source:
    data, mask = image.data, image.mask
    if isinstance(data, np.ndarray):
        mask = None if mask is None else np.broadcast_to(np.asarray(mask, bool), data.shape)
        inner = host_source(data, np.asarray(data), mask)
    elif mask is None:
        inner = source_of(data)
    else:
        inner = source_of(data)
        inner = stored_source(
            inner.summary,
            lambda box: np.ma.MaskedArray(np.asarray(data[box]), np.asarray(mask[box], bool)),
            lazy=inner.lazy,
        )
    uncertainty = getattr(image.uncertainty, "uncertainty_type", None)
    traits = [f"uncertainty: {uncertainty}"] * bool(uncertainty) + ["WCS"] * (image.wcs is not None)
    return replace(inner, wcs=lambda: image.wcs, inner_library=inner.summary.library).relabelled(
        library="astropy",
        kind=type(image).__name__,
        title=title_in({}, image.meta.get("OBJECT")),
        traits=(*inner.summary.traits, *traits),
        upward=tuple(range(len(inner.summary.shape))),
        **({} if image.unit is None else unit_labels(image.unit)),
    )
