"""Fitting text to a width without cutting a number, or the layer's number out of a path."""

import re
import textwrap
from collections.abc import Collection, Iterable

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


def common_words(paths: Iterable[str]) -> set[str]:
    """The words that are in every one of the paths, and so tell none from another."""
    words = [set(_STEP.findall(each)) for each in paths]
    return set.intersection(*words) if words else set()


def path(full: str, width: int, common: Collection[str] = ()) -> str:
    """Leaves out words: the `common` ones first, and none with a digit, which numbers a layer."""
    if len(full) <= width:
        return full
    words = _STEP.findall(full)
    # The last two words say what the leaf is, and the first which part of a model it is in.
    spare = [place for place, word in enumerate(words[:-2]) if not any(map(str.isdigit, word))]
    short = full
    for place in sorted(spare, key=lambda place: (words[place] not in common, place == 0)):
        words[place] = "…"
        short = re.sub("[._/]?…+[._/]?", "…", "".join(words))
        if len(short) <= width:
            return short
    half = width // 2
    return re.sub(r"[\d…]+$", "", short[:half]) + "…" + re.sub(r"^[\d…]+", "", short[-half:])
