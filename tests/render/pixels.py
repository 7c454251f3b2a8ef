"""What a card's pictures look like, decoded from its HTML."""

import base64
import io
import re
from xml.etree import ElementTree

import numpy as np
from PIL import Image, ImageColor

import arrayviz as av
from arrayviz.record import Record


def html_of(shown):
    summary = shown if isinstance(shown, Record) else av.inspect(shown, compute=True)
    assert not summary.unread, summary.unread
    return summary._repr_html_()


def pictures(html):
    """Each SVG, which must be well formed."""
    found = [
        base64.b64decode(data).decode() for data in re.findall('svg\\+xml;base64,([^"]+)', html)
    ]
    for each in found:
        ElementTree.fromstring(each)
    return found


def texts(svg):
    return [each.text for each in ElementTree.fromstring(svg).findall(".//{*}text") if each.text]


def tiles(svg):
    """RGBA pixels by tile, row and column."""
    encoded = base64.b64decode(re.search('(?:png|jpeg);base64,([^"]+)', svg)[1])
    pixels = np.asarray(Image.open(io.BytesIO(encoded)).convert("RGBA")).astype(int)
    return pixels.reshape(svg.count("<use "), -1, *pixels.shape[1:])


def plane(shown):
    """The RGBA pixels of the first tile of the first picture."""
    return tiles(pictures(html_of(shown))[0])[0]


def is_colour(pixels, colour):
    return (pixels == ImageColor.getcolor(colour, "RGBA")).all(axis=-1)


def brightness(pixels):
    return pixels[..., :3] @ [0.3, 0.59, 0.11]


def curves(svg):
    """For each curve, its points as (x, y) in pixels, with y downwards."""
    found = []
    for path in re.findall(r'<path d="([^"]*)" transform="scale\(1 .25\)"', svg):
        points, x, y = [], 0, 0
        for command, numbers in re.findall(r"([MlV])([-\d ]+)", path):
            *across, down = map(int, numbers.split())
            x, y = (x + across[0], y + down) if command == "l" else ([*across, x][0], down)
            points.append((x, y / 4))
        found.append(np.array(points))
    return found


def bars(svg):
    """The heights of a histogram's bars, without those for what it clips."""
    path = re.search(r'<path d="([^"]*)" stroke="#3b82f6"', svg)[1]
    return np.array(re.findall(r"v-(\d+)", path), int)
