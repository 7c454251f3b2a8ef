"""SVG images as data URIs, the only form of SVG that an untrusted notebook keeps."""

from base64 import b64encode
from html import escape

from arrayviz.render.theme import INK


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def image(width: int, height: int, body: str) -> str:
    document = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'font-family="sans-serif" font-size="10.5" fill="{INK}">{body}</svg>'
    )
    return data_uri("image/svg+xml", document.encode())


def label(x: float, y: float, text: str, anchor: str = "start") -> str:
    placed = "" if anchor == "start" else f' text-anchor="{anchor}"'
    return f'<text x="{x:.0f}" y="{y:.0f}"{placed}>{escape(text)}</text>'


def text_width(*texts: str) -> int:
    """About how many pixels the longest of `texts` takes as a label."""
    return round(6.5 * max(map(len, texts), default=0))


def shifted(x: float, y: float, body: str) -> str:
    return f'<g transform="translate({x} {y})">{body}</g>'
