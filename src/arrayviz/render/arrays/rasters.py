"""Cells as a PNG or a JPEG with one pixel each, in no more bytes than there is room for."""

from io import BytesIO
from typing import Any

import numpy as np

from arrayviz.arrays.records import Scale, Values
from arrayviz.render import svg
from arrayviz.render.arrays import colours

# How many colours to try. Smooth data fits with many, and noise looks the same with few. They are
# odd, so that zero has a colour of its own.
_LEVELS = (63, 31, 15, 7, 3)
_QUALITIES = (88, 72, 50, 25, 5)
# The squares behind what is masked or transparent, as levels of grey.
_CHEQUER, _CHEQUER_SIDE = (150, 110), 3
# An SVG pattern of them, with the id "m".
CHEQUER = (
    '<pattern id="m" width="6" height="6" patternUnits="userSpaceOnUse">'
    '<path d="M0 0h6v6H0" fill="#969696"/><path d="M0 0h3v6h3V3H0" fill="#6e6e6e"/></pattern>'
)


def heat_map(values: Values, scale: Scale, stops: tuple[str, ...], room: float) -> str:
    """A data URI for rows and columns of values. What is masked is transparent."""
    from PIL import Image

    data = np.asarray(values)
    is_finite = np.isfinite(data)
    shares = colours.positions(np.where(is_finite, data, scale.low), scale)
    for levels in _LEVELS:
        pixels = (shares * levels).clip(0, levels - 1).astype(np.uint8)
        if not is_finite.all():
            pixels[np.isnan(data)], pixels[np.isinf(data)] = levels, levels + 1
        pixels[np.ma.getmask(values)] = levels + 2
        image = Image.fromarray(pixels)
        marks = bytes.fromhex(f"{colours.NAN[1:]}{colours.INF[1:]}888888")
        image.putpalette(colours.ramp(stops, levels).tobytes() + marks)
        # Pillow would pack a small palette into fewer bits, which compress worse.
        uri = _encoded(image, "png", transparency=levels + 2, compress_level=1, bits=8)
        if len(uri) <= room:
            break
    return uri


def colour_image(values: Values, scale: Scale, room: float) -> str:
    """A data URI for rows and columns of red, green, blue and perhaps alpha."""
    from PIL import Image

    data = np.asarray(values)
    is_finite = np.isfinite(data)
    channels = colours.positions(np.where(is_finite, data, scale.high), scale) * 255
    if data.shape[2] == 4 or np.ma.is_masked(values):
        # A JPEG has no transparency.
        alpha = np.where(is_finite, data, 0)[..., 3:] if data.shape[2] == 4 else np.ones(1)
        # Opacity runs to 1 or to 255, whatever the scale of the colours.
        alpha = (alpha / (255 if alpha.max() > 2 else 1)).clip(0, 1)
        alpha = alpha * ~np.ma.getmaskarray(values).any(axis=2, keepdims=True)
        rows, columns = np.ogrid[: data.shape[0], : data.shape[1]]
        behind = np.take(_CHEQUER, (rows // _CHEQUER_SIDE + columns // _CHEQUER_SIDE) % 2)
        channels = channels[..., :3] * alpha + behind[..., None] * (1 - alpha)
    pixels = (channels + 0.5).astype(np.uint8)
    if not is_finite.all():
        for flags, colour in ((np.isinf(data), colours.INF), (np.isnan(data), colours.NAN)):
            pixels[(flags & ~np.ma.getmask(values)).any(axis=2)] = list(bytes.fromhex(colour[1:]))
    image = Image.fromarray(pixels)
    # A photograph shrinks by about half as a PNG, so a larger one is not worth the try.
    if pixels.size <= 2 * room and len(uri := _encoded(image, "png", compress_level=1)) <= room:
        return uri
    for quality in _QUALITIES:
        if len(uri := _encoded(image, "jpeg", quality=quality, optimize=True)) <= room:
            break
    return uri


def _encoded(image: Any, kind: str, **options: object) -> str:
    file = BytesIO()
    image.save(file, kind, **options)
    return svg.data_uri(f"image/{kind}", file.getvalue())
