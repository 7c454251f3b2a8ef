"""The explorer's heat map: one plane of an array on a chosen colour scale."""

from collections.abc import Sequence

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.render import numbers, svg
from arrayviz.render.arrays import colours
from arrayviz.render.nodes import Picture

SCALES = ("auto", "linear", "log", "symmetric")
_WIDTH, _HEIGHT, _LARGEST_CELL, _THINNEST = 512, 320, 40, 48
_LEFT, _TOP, _RIGHT, _BOTTOM = 70, 8, 150, 20
_MOST_RINGS = 200


def plane_picture(
    values: Values,
    indices: Sequence[range],
    ends: Sequence[float] | None,
    scale_name: str,
    bad: Sequence[Sequence[float]],
) -> Picture:
    """`values` are samples of the rows and columns in `indices`.

    The colours run between `ends`, or those of `values`. `bad` has places to ring, as fractions.
    """
    shown, scale, (low, high) = _scaled(values, ends, scale_name)
    rows, columns = indices
    cell = min(_WIDTH / len(columns), _HEIGHT / len(rows), _LARGEST_CELL)
    height, width = (round(max(len(each) * cell, _THINNEST)) for each in indices)
    digits = numbers.digits_to_tell_apart(low, high)

    def draw() -> str:
        ramp = np.linspace(1, 0, 64)[:, None]
        rings = "".join(
            f'<circle cx="{x * width:.0f}" cy="{y * height:.0f}" r="6" fill="none" '
            f'stroke="{colours.NAN}" stroke-width="2"/>'
            for y, x in (bad if cell < 5 and len(bad) <= _MOST_RINGS else ())
        )
        body = (
            _pixels(shown, scale, 0, width, height)
            + _pixels(ramp, colours.Scale(0, 1, scale.stops), width + 12, 10, height)
            + rings
            + svg.label(-5, 9, f"{rows[0]:,}", "end")
            + svg.label(-5, height, f"{rows[-1]:,}", "end") * (len(rows) > 1)
            + svg.label(0, height + 13, f"{columns[0]:,}")
            + svg.label(width, height + 13, f"{columns[-1]:,}", "end") * (len(columns) > 1)
            + svg.label(width + 27, 9, numbers.number(high, digits))
            + svg.label(width + 27, height, numbers.number(low, digits))
        )
        return svg.image(*size, f'<g transform="translate({_LEFT} {_TOP})">{body}</g>')

    size = (_LEFT + width + _RIGHT, _TOP + height + _BOTTOM)
    return Picture(draw, *size, f"heat map from {low:.6g} to {high:.6g}")


def _scaled(
    values: Values, ends: Sequence[float] | None, name: str
) -> tuple[Values, colours.Scale, tuple[float, float]]:
    """The values as they are coloured, their scale, and the real values at its ends."""
    finite = np.ma.compressed(np.ma.masked_invalid(values))
    low, high = ends or ((float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0))
    if name == "log":
        positive = finite[finite > 0]
        low = low if low > 0 else float(positive.min()) if positive.size else 1.0
        high, data = max(low, high), np.ma.getdata(values)
        with np.errstate(all="ignore"):
            off_scale = np.ma.getmask(values) | (np.isfinite(data) & (data <= 0))
            logs = np.ma.MaskedArray(np.log(np.abs(data)), off_scale)
        return logs, colours.Scale(np.log(low), np.log(high), colours.SEQUENTIAL), (low, high)
    largest = max(-low, high)
    scale = {
        "auto": colours.scale_for(low, high),
        "linear": colours.Scale(low, high, colours.SEQUENTIAL),
        "symmetric": colours.Scale(-largest, largest, colours.DIVERGING),
    }[name]
    return values, scale, (scale.low, scale.high)


def _pixels(values: Values, scale: colours.Scale, left: int, width: int, height: int) -> str:
    uri = svg.data_uri("image/png", colours.png(values, scale))
    return (
        f'<image href="{uri}" x="{left}" width="{width}" height="{height}" '
        'preserveAspectRatio="none" style="image-rendering:pixelated"/>'
    )
