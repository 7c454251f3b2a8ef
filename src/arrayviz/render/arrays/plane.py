"""The explorer's pictures: one plane of an array as a heat map, an image or lines."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from arrayviz.arrays.records import Scale, Values
from arrayviz.render import numbers, svg, theme
from arrayviz.render.arrays import colours, rasters
from arrayviz.render.nodes import Picture

_WIDTH, _HEIGHT, _LARGEST_CELL, _THINNEST = 512, 320, 40, 48
_PLOT_HEIGHT = 200
_LEFT, _TOP, _RIGHT, _BOTTOM = 70, 8, 150, 20
_MOST_RINGS = 200


def plane_picture(
    values: Values,
    indices: Sequence[range],
    scale: Scale,
    stops: tuple[str, ...],
    bad: Sequence[Sequence[float]],
) -> Picture:
    """`values` are samples of the rows and columns in `indices`, and a third axis has colours.

    `bad` has places to ring, as fractions.
    """
    rows, columns = indices
    cell = min(_WIDTH / len(columns), _HEIGHT / len(rows), _LARGEST_CELL)
    height, width = (round(max(len(each) * cell, _THINNEST)) for each in indices)
    is_image = values.ndim == 3

    def body() -> str:
        rings = "".join(
            f'<circle cx="{x * width:.0f}" cy="{y * height:.0f}" r="6" fill="none" '
            f'stroke="{colours.NAN}" stroke-width="2"/>'
            for y, x in (bad if cell < 5 and len(bad) <= _MOST_RINGS else ())
        )
        if is_image:
            uri = rasters.colour_image(values, scale, math.inf)
        else:
            uri = rasters.heat_map(_without_unplaced(values, scale), scale, stops, math.inf)
        ramp = rasters.heat_map(np.linspace(1, 0, 64)[:, None], Scale(0, 1), stops, math.inf)
        return (
            f'{rasters.CHEQUER}<rect width="{width}" height="{height}" fill="url(#m)"/>'
            + _placed(uri, 0, width, height, is_shrunk=values.shape[1] > width)
            + _placed(ramp, width + 12, 10, height)
            + rings
            + svg.label(-5, 9, f"{rows[0]:,}", "end")
            + svg.label(-5, height, f"{rows[-1]:,}", "end") * (len(rows) > 1)
            + _column_labels(columns, width, height)
            + _scale_labels(scale, width + 27, height, "start")
        )

    return _framed(body, width, height, _described("image" if is_image else "heat map", scale))


def line_picture(
    values: Values,
    places: Values,
    names: Sequence[str],
    columns: range,
    scale: Scale,
    bad: Sequence[int],
) -> Picture:
    """Each row of `values` is a line, whose points are at `places`, which count in `columns`.

    `bad` has the places of NaNs and infs between the points.
    """
    width, height = _WIDTH, _PLOT_HEIGHT

    def body() -> str:
        xs = (places + 0.5) * (width / len(columns))
        shown = np.ma.masked_invalid(_without_unplaced(values, scale)).filled(np.nan)
        ys = height * (1 - colours.positions(shown, scale))
        drawn = []
        for row, name in enumerate(names):
            colour = theme.CATEGORIES[row % len(theme.CATEGORIES)]
            drawn.append(_line(xs[row], ys[row], colour))
            if name:
                drawn.append(f'<g fill="{colour}">{svg.label(width + 10, 9 + 14 * row, name)}</g>')
        marked = np.append(places[~np.isfinite(np.ma.filled(values, 0))], bad)
        drawn.append(_marks((marked + 0.5) * (width / len(columns)), height))
        frame = f'<rect width="{width}" height="{height}" fill="none" stroke="#8884"/>'
        labels = _column_labels(columns, width, height) + _scale_labels(scale, -5, height, "end")
        return frame + "".join(drawn) + labels

    return _framed(body, width, height, _described("line", scale))


def _framed(body: Callable[[], str], width: int, height: int, alt: str) -> Picture:
    size = (_LEFT + width + _RIGHT, _TOP + height + _BOTTOM)
    moved = f'<g transform="translate({_LEFT} {_TOP})">'
    return Picture(lambda: svg.image(*size, f"{moved}{body()}</g>"), *size, alt)


def _described(kind: str, scale: Scale) -> str:
    remarks = ", log" * (scale.stretch == "log") + ", clipped" * scale.clips
    return f"{kind} from {scale.low:.6g} to {scale.high:.6g}{remarks}"


def _column_labels(columns: range, width: int, height: int) -> str:
    last = svg.label(width, height + 13, f"{columns[-1]:,}", "end")
    return svg.label(0, height + 13, f"{columns[0]:,}") + last * (len(columns) > 1)


def _scale_labels(scale: Scale, x: int, height: int, anchor: str) -> str:
    digits = numbers.digits_to_tell_apart(scale.low, scale.high)
    ends = ((9, scale.high), (height, scale.low))
    return "".join(svg.label(x, y, numbers.number(end, digits), anchor) for y, end in ends)


def _without_unplaced(values: Values, scale: Scale) -> Values:
    """Masked where a log scale has no place for a value."""
    data = np.ma.getdata(values)
    unplaced = np.isfinite(data) & (data <= 0) & (scale.stretch == "log")
    return np.ma.masked_where(unplaced, values)


def _line(xs: Values, ys: Values, colour: str) -> str:
    """Each run of points starts with a step of no length, which shows a lone point as a dot."""
    present = ~np.isnan(ys)
    starts = present & ~np.append(False, present[:-1])
    points = zip(xs[present], ys[present], starts[present], strict=True)
    path = "".join(
        f"M{x:.1f} {y:.1f}h0" if start else f"L{x:.1f} {y:.1f}" for x, y, start in points
    )
    return (
        f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="1.2" '
        'stroke-linecap="round" stroke-linejoin="round"/>'
    )


def _marks(xs: Values, height: int) -> str:
    path = "".join(f"M{x:.0f} {height}v-10" for x in np.unique(xs.round()))
    return f'<path d="{path}" stroke="{colours.NAN}" stroke-width="2"/>'


def _placed(uri: str, left: int, width: int, height: int, is_shrunk: bool = False) -> str:
    """Cells have sharp edges, but none may drop out of a picture that is shrunk."""
    style = "" if is_shrunk else 'style="image-rendering:pixelated"'
    return (
        f'<image href="{uri}" x="{left}" width="{width}" height="{height}" '
        f'preserveAspectRatio="none" {style}/>'
    )
