"""`av.show`: a card whose picture the user chooses."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from arrayviz.arrays import layouts, options, progress
from arrayviz.arrays.cropping import cropped, slice_text
from arrayviz.arrays.dtypes import has_statistics
from arrayviz.arrays.inspection import inspect
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Style, Summary
from arrayviz.arrays.request import Request
from arrayviz.arrays.source import CLOSED, adapter_for, source_of
from arrayviz.arrays.summaries import Depth, read, summarise
from arrayviz.arrays.thumbnails import default_layout
from arrayviz.arrays.trees import Tree


def show(
    x: object,
    *,
    kind: str | None = None,
    stretch: Any = None,
    limits: Any = None,
    cmap: Any = None,
    axes: int | str | tuple[int | str, ...] | None = None,
    index: Any = None,
    labels: Any = None,
    origin: str | None = None,
    size: int | tuple[int, int] | None = None,
) -> Summary | Tree:
    """The card of an array, with the picture that you choose. It displays itself.

    What you leave out is chosen as on any card. A lazy array is computed.

    Args:
        x: An array, a quantity or a list of numbers. A container takes no options.
        kind: "line", "heatmap", "image" (in colour), "sheet", "projection", "cube" (a projection
            beside a sheet) or "histogram".
        stretch: "linear", "log", "sqrt", "asinh", or a stretch from `astropy.visualization`.
        limits: The ends of the scale: `(low, high)`, of which either may be None or a quantity;
            "minmax", "robust", "symmetric" or "zscale"; or an astropy interval.
        cmap: "gray", a list of colours, or a matplotlib colour map or its name.
        axes: The axis along a line, or `(rows, columns)`. An axis with a name can go by that,
            here and in a dict for `index` or `labels`.
        index: The slice to show: integers for the axes that are not in `axes`, a dict by axis, or
            NumPy's `np.s_[0, 10:20]`. The statistics are then of that slice.
        labels: Names for the lines, the planes of a sheet, or a heat map's rows and columns.
            A dict gives them by axis.
        origin: "upper" or "lower": where row 0 is. A FITS image has it at the bottom.
        size: The width of the picture in pixels, or `(width, height)`.

    >>> cube = np.arange(24000.0).reshape(40, 20, 30)
    >>> show(cube, index=3, stretch="log", cmap="gray", origin="lower").stats.max_at
    (3, 19, 29)
    """
    given = {
        "kind": kind,
        "stretch": stretch,
        "limits": limits,
        "cmap": cmap,
        "axes": axes,
        "index": index,
        "labels": labels,
        "origin": origin,
        "size": size,
    }
    used = [name for name, value in given.items() if value is not None]
    x = _as_array(x)
    cls: type = type(x)
    if not adapter_for(cls):
        record = inspect(x, compute=True)
        if used:
            raise TypeError(f"{used[0]}= is for one array, but this {cls.__name__} holds several")
        return record
    source = source_of(x)
    summary = source.summary
    if used and summary.is_table:
        raise TypeError(f"{used[0]}= is for one array, such as one column of this {cls.__name__}")
    if used and source.parts is None and summary.unread == CLOSED:
        raise ValueError(f"this {cls.__name__} cannot be drawn: {CLOSED}")
    if used and not has_statistics(summary.dtype):
        raise TypeError(f"{used[0]}= is for numbers or dates, but the dtype is {summary.dtype}")
    if used and not summary.shape:
        raise ValueError(f"{used[0]}= needs an array with axes, but this is a scalar")
    axes = options.numbered("axes", axes, summary.dims)
    index, labels = (
        options.numbered(option, each, summary.dims) if isinstance(each, Mapping) else each
        for option, each in (("index", index), ("labels", labels))
    )
    asked, drawn = options.kind_of(kind), options.axes_of(axes, summary.shape)
    selection = options.selection_of(index, summary.shape, drawn)
    name, curve = options.stretch_of(stretch)
    ends = options.limits_of(limits, summary)
    style = Style(options.cmap_of(cmap), options.is_flipped(origin), {}, *options.size_of(size))
    if source.parts is None or not summary.size or not has_statistics(summary.dtype):
        return summarise(source, Depth.COMPUTED)
    reader = Reader(source)
    if selection:
        reader = cropped(reader, selection)
        trait = f"only {slice_text(selection, summary.shape)}"
        source = source.relabelled(traits=(*summary.traits, trait))
    if not reader.parts:
        raise ValueError("index= selects a slice that only other processes hold")
    with progress.task(math.prod(reader.shape)), np.errstate(all="ignore"):
        chosen = default_layout(reader, summary.dtype)
        if cmap is not None and not asked and not drawn:
            # A colour map asks for planes of single values, in place of lines or of colours.
            asked = "heatmap" if chosen.kind == "line" and chosen.stack else None
        if cmap is not None and chosen.channel is not None and asked != "image":
            chosen = layouts.without_colours(chosen)
        layout = layouts.asked_layout(reader.shape, chosen, asked, drawn)
        options.check_use(layout, used)
        style = replace(
            style, labels=options.labels_of(labels, layout, summary.shape, reader.shape)
        )
        if asked == "image" and layout.channel is None:
            style = replace(style, cmap=style.cmap or options.cmap_of("gray"))
        return read(source, Depth.COMPUTED, Request(selection, layout, name, curve, ends, style))


def _as_array(x: object) -> object:
    """A list of plain numbers, or of such lists, as an array."""
    first = x
    while isinstance(first, list | tuple) and first:
        first = first[0]
    if first is x or not isinstance(first, int | float | complex):
        return x
    try:
        array = np.asarray(x)
    except (ValueError, TypeError):
        return x
    return array if array.dtype.kind in "biufc" else x
