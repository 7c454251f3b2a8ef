"""Source code, with the part that matters underlined."""

from rich.cells import cell_len

from arrayviz.render.nodes import Code, Phrase, Span
from arrayviz.source import SourceSpan

_MAX_LINES = 5
_MARGIN = 60


def clipped(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def location(span: SourceSpan) -> str:
    """`In[3]:2` or `model.py:12`, and nothing for a typed expression."""
    return f"{place}:{span.line}" if (place := span.place) else ""


def excerpt(span: SourceSpan) -> Code:
    """The span's lines under their location. Carets mark it too, for text without colour."""
    numbers = range(span.line, min(span.end_line + 1, span.line + _MAX_LINES))
    parts = [span.split(number) for number in numbers]
    common = min(len(text) - len(text.lstrip()) for text in map("".join, parts))
    where = location(span)
    lines: list[Phrase] = []
    for index, (before, inside, after) in enumerate(parts):
        gutter = (where if index == 0 else " " * len(where)) + "  " * bool(where)
        before = before[common:].expandtabs(4)
        before = before if len(before) <= _MARGIN else "…" + before[-_MARGIN:]
        inside = clipped(inside, 2 * _MARGIN)
        lines.append(
            [Span(gutter, "muted"), before, Span(inside, "underline"), clipped(after, _MARGIN)]
        )
        if inside and len(parts) == 1:
            lines.append(Span(" " * cell_len(gutter + before) + "^" * cell_len(inside), "muted"))
    return Code(lines)
