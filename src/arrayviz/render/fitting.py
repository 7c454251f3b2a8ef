"""Fitting text to a width without cutting a number, or the layer's number out of a path."""

import re
import textwrap

from arrayviz.render.nodes import Span, Tone

# Not within a pair of numbers, such as a kernel's size.
_BETWEEN_ITEMS = re.compile(r"(?<=,) (?!\d+\))")
_STEP = re.compile(r"[._/\[]?[^._/\[]+|.")


def wrapped(text: str, width: int, room: int) -> list[str]:
    """Lines that break after commas where they can, of about `room` characters in all."""
    kept = clipped(text, room)
    lines: list[str] = []
    for paragraph in kept.split("\n"):
        line = ""
        for item in _BETWEEN_ITEMS.split(paragraph):
            if line and len(line) + 1 + len(item) > width:
                lines.append(line)
                line = ""
            line = f"{line} {item}" if line else item
            if len(line) > width:
                *whole, line = textwrap.wrap(line, width, break_on_hyphens=False) or [""]
                lines += whole
        lines.append(line)
    if len(kept) < len(text):
        lines[-1] += f" ({len(text) - len(kept) + 1:,} more characters)"
    return lines


def clipped(text: str, width: int) -> str:
    """The start of `text`, ending between two words or numbers if it has more than one."""
    if len(text) <= width:
        return text
    return (text[:width].rpartition(" ")[0] or text[: width - 1]) + "…"


def span(text: str, width: int, tone: Tone = "plain") -> Span:
    """Clipped text, which has the whole as its tooltip."""
    return Span(clipped(text, width), tone, text[:1000] if len(text) > width else "")


def path(full: str, width: int) -> str:
    """Leaves out words from the start. Those with a digit go last, since they number the layer."""
    if len(full) <= width:
        return full
    steps = _STEP.findall(full)
    excess = len(full) - width
    # The last two words say what the leaf is.
    for position, step in enumerate(steps[:-2]):
        if excess > 0 and not any(map(str.isdigit, step)):
            steps[position] = "" if position and steps[position - 1] in ("", "…") else "…"
            excess -= len(step) - len(steps[position])
    short, half = re.sub("…[._/]", "…", "".join(steps)), width // 2
    if excess <= 0:
        return short
    return re.sub(r"[\d…]+$", "", short[:half]) + "…" + re.sub(r"^[\d…]+", "", short[-half:])
