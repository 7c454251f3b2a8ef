"""The explorer's pictures: one plane of an array as a heat map, an image or lines."""

from collections.abc import Callable, Sequence
from io import BytesIO

import numpy as np

from arrayviz.arrays.records import Scale, Values
from arrayviz.render import numbers, svg, theme
from arrayviz.render.arrays import colours
from arrayviz.render.nodes import Picture

_WIDTH, _HEIGHT, _LARGEST_CELL, _THINNEST = 512, 320, 40, 48
_PLOT_HEIGHT = 200
_LEFT, _TOP, _RIGHT, _BOTTOM = 70, 8, 150, 20
_MOST_RINGS = 200
_GREYS = ("#000000", "#ffffff")
_OFF_SCALE = "#8c8c8c"


def plane_picture(
    values: Values,
    indices: Sequence[range],
    scale: Scale,
    bad: Sequence[Sequence[float]],
    opaque: float,
) -> Picture:
    """`values` are samples of the rows and columns in `indices`, and a third axis has colours.

    `bad` has places to ring, as fractions. `opaque` is the alpha of a pixel that hides all.
    """
    rows, columns = indices
    cell = min(_WIDTH / len(columns), _HEIGHT / len(rows), _LARGEST_CELL)
    height, width = (round(max(len(each) * cell, _THINNEST)) for each in indices)
    is_image = values.ndim == 3
    stops = _GREYS if is_image else colours.DIVERGING if scale.diverging else colours.SEQUENTIAL

    def body() -> str:
        rings = "".join(
            f'<circle cx="{x * width:.0f}" cy="{y * height:.0f}" r="6" fill="none" '
            f'stroke="{colours.NAN}" stroke-width="2"/>'
            for y, x in (bad if cell < 5 and len(bad) <= _MOST_RINGS else ())
        )
        ramp = _on_ramp(np.linspace(1, 0, 64)[:, None], stops)
        return (
            _pixels(_rgba(values, scale, stops, opaque), 0, width, height)
            + _pixels(ramp, width + 12, 10, height)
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
        ys = height * (1 - _fractions(values, scale))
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


def _fractions(values: Values, scale: Scale) -> Values:
    """From 0 to 1 along the scale, and NaN for a value that has no place on it."""
    data, ends = np.ma.filled(values, np.nan), np.array([scale.low, scale.high])
    with np.errstate(all="ignore"):
        if scale.stretch == "log":
            data, ends = np.log(data), np.log(ends)
        return np.where(np.isfinite(data), colours.fractions(data, *ends).clip(0, 1), np.nan)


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


def _rgba(values: Values, scale: Scale, stops: Sequence[str], opaque: float) -> Values:
    channels = np.ma.atleast_3d(values)
    data, fractions = np.ma.filled(channels, 0), _fractions(channels, scale)
    if values.ndim == 2:
        pixels = _on_ramp(fractions[..., 0], stops)
        pixels[np.isnan(fractions[..., 0])] = _colour(_OFF_SCALE)
    else:
        pixels = np.full((*values.shape[:2], 4), 255.0)
        pixels[..., :3] = 255 * np.nan_to_num(fractions[..., :3])
        if values.shape[2] == 4:
            pixels[..., 3] = 255 * np.nan_to_num(data[..., 3] / (opaque or 1)).clip(0, 1)
    pixels[np.isinf(data).any(-1)] = _colour(colours.INF)
    pixels[np.isnan(data).any(-1)] = _colour(colours.NAN)
    pixels[np.ma.getmaskarray(channels).any(-1)] = 0
    return pixels


def _colour(text: str) -> list[int]:
    return [*bytes.fromhex(text[1:]), 255]


def _on_ramp(fractions: Values, stops: Sequence[str]) -> Values:
    places, channels = np.linspace(0, 1, len(stops)), np.array(list(map(_colour, stops))).T
    return np.stack([np.interp(fractions, places, each) for each in channels], -1)


def _pixels(rgba: Values, left: int, width: int, height: int) -> str:
    from PIL import Image

    file = BytesIO()
    Image.fromarray(rgba.round().astype(np.uint8)).save(file, "PNG", compress_level=1)
    # Cells should have sharp edges, and a picture that is shrunk should not.
    style = 'style="image-rendering:pixelated"' * (rgba.shape[1] <= width)
    return (
        f'<image href="{svg.data_uri("image/png", file.getvalue())}" x="{left}" '
        f'width="{width}" height="{height}" preserveAspectRatio="none" {style}/>'
    )
