"""All that one screen of the viewer shows, as one reply, so that it comes from one moment."""

import math
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from arrayviz.arrays.records import Index, Scale, Values
from arrayviz.jupyter.panel import places
from arrayviz.jupyter.panel.conversion import other_units
from arrayviz.jupyter.panel.encoding import encoded, is_sent_as_numbers
from arrayviz.jupyter.panel.protocol import Binary, Json, Refusal
from arrayviz.jupyter.panel.rows import is_elsewhere
from arrayviz.jupyter.panel.survey import Survey, floats_of, stops_of
from arrayviz.jupyter.panel.thinning import Thinned, thinned
from arrayviz.jupyter.panel.viewing import MOST_CELLS, View, Window
from arrayviz.render import theme
from arrayviz.render.arrays import colours, labels

_MOST_HEADERS, _MOST_TICKS = 1000, 200


def frame_of(
    view: View, asked: list[list[list[int]]], mode: str, along: int | None, scale: str, fit: bool
) -> Binary:
    """`asked` are windows, with a (start, count, step) for each axis. The first is in view.

    The shape can have changed since they were chosen, so each is cut to fit, and says what it
    became. None is read if the number of axes has changed.
    """
    fits = view.size > 0 and all(len(spans) == len(view.shape) for spans in asked)
    windows = [_within(view.shape, spans) for spans in asked] if fits else []
    if sum(math.prod(map(len, window)) for window in windows[1:]) > MOST_CELLS:
        raise Refusal(f"No more than {MOST_CELLS:,} values can be read at once.")
    survey, chosen = Survey(view), None
    described, buffers = [], []
    for place, window in enumerate(windows):
        stored, offsets = (
            Thinned(view.stored(window)) if place else thinned(view, window, mode, along)
        )
        if place == 0 and view.is_numeric:
            chosen = survey.scale(scale, mode, floats_of(view.converted(stored)), fit)
        values, facts = _in_unit(view, stored)
        kind, data, mask = encoded(values)
        spans = [(each.start, len(each), each.step) for each in window]
        in_view = enumerate(() if place else window)
        facts["coordinates"] = [_coordinates(view, axis, shown, mode) for axis, shown in in_view]
        described.append({"spans": spans, "shape": values.shape, "kind": kind} | facts)
        buffers += [data, mask, b"" if offsets is None else offsets.astype("<u4").tobytes()]
    result = {"layout": _layout(view, survey), "scale": chosen and _scale(view, chosen, mode)}
    return Binary(result | {"windows": described}, buffers)


def _within(shape: Index, spans: Sequence[Sequence[int]]) -> Window:
    if any(len(span) != 3 or min(span[0] + 1, *span[1:]) < 1 for span in spans):
        raise Refusal("A window needs a start from 0, and a count and a step from 1.")
    return [
        range(min(start, length - 1), length, step)[:count]
        for (start, count, step), length in zip(spans, shape, strict=True)
    ]


def _coordinates(view: View, axis: int, shown: range, mode: str) -> dict[int, str]:
    """By index: all for a grid's header, and for a picture enough to choose its ticks from."""
    if axis not in view.source.coords:
        return {}
    spacing = math.ceil(len(shown) / (_MOST_HEADERS if mode == "grid" else _MOST_TICKS))
    # At multiples of the spacing, so that the ticks stay put while panning.
    chosen = shown[-(shown.start // shown.step) % spacing :: spacing]
    texts = places.coordinates(view.source, axis, [view.selection[axis][at] for at in chosen])
    return dict(zip(chosen, texts, strict=True))


def _in_unit(view: View, stored: Values) -> tuple[Values, Json]:
    """A power of ten is left to the viewer, which moves the decimal point and loses no digit."""
    exponent = view.conversion and view.conversion.exponent
    if exponent and view.source.scale == 1 and is_sent_as_numbers(stored.dtype):
        integers = stored.astype(np.uint8) if stored.dtype == bool else stored
        return integers, {"exponent": exponent, "digits": None}
    return view.converted(stored), {"exponent": 0, "digits": view.digits}


def _scale(view: View, scale: Scale, mode: str) -> Json:
    facts = {
        name: getattr(scale, name) for name in ("low", "high", "stretch", "diverging", "clips")
    }
    return facts | {"stops": stops_of(view, scale, mode)}


def _axis(view: View, axis: int) -> Json:
    summary, taken = view.summary, view.selection[axis]
    return {
        "start": taken.start,
        "step": taken.step,
        "size": summary.shape[axis],
        "mesh": ", ".join(summary.placement.spec[axis] if summary.placement.spec else ()),
        "name": places.axis_name(view, axis),
        "upward": axis in summary.upward,
        "hasCoordinates": axis in view.source.coords,
        "unit": places.coordinate_unit(view.source, axis),
    }


def _layout(view: View, survey: Survey) -> Json:
    summary = view.summary
    return {
        "shape": view.shape,
        "axes": [_axis(view, axis) for axis in range(len(view.shape))],
        "columns": view.columns,
        "located": places.is_located(view.source),
        "lazy": is_elsewhere(view.source),
        "sparse": summary.stored is not None,
        "dtype": labels.dtype_label(summary),
        "numeric": view.is_numeric,
        "unit": view.unit,
        "unitError": summary.unit_error,
        "otherUnits": other_units(summary.unit) if summary.unit else [],
        "start": asdict(survey.start()),
        "hasRange": survey.has_range,
        "white": survey.white,
        "bad": survey.bad,
        "shards": [
            {"device": shard.device, "start": shard.start, "stop": shard.stop}
            for shard in summary.placement.shards
        ],
        "colours": {
            "lines": theme.CATEGORIES,
            "nan": colours.NAN,
            "inf": colours.INF,
        },
    }
