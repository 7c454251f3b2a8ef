"""The labels around a picture: its indices, the ends of its scale and the key to its marks."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from arrayviz.arrays.cropping import slice_text
from arrayviz.arrays.dtypes import is_time
from arrayviz.arrays.layouts import axes_named
from arrayviz.arrays.records import Scale, Style, Summary, Thumbnail, Where
from arrayviz.render import numbers, svg
from arrayviz.render.arrays import colours, labels

MARKS = {"nan": colours.NAN, "inf": colours.INF, "masked": "url(#m)"}
_LONGEST_NAME, _LONGEST_END = 16, 24


@dataclass(frozen=True)
class Wording:
    """Writes the indices and the values of one array's picture."""

    summary: Summary
    thumbnail: Thumbnail

    @property
    def style(self) -> Style:
        return self.thumbnail.style or Style()

    @property
    def is_flipped(self) -> bool:
        """Whether the first row is at the bottom."""
        asked = self.style.flipped
        return self.thumbnail.layout.axes[0] in self.summary.upward if asked is None else asked

    def names(self, axis: int) -> Sequence[str] | Mapping[int, str] | None:
        """By index, what the user or the array's coordinates call those that are drawn."""
        along = self.summary.coords.get(axis)
        return self.style.labels.get(axis) or (along.labels if along else None)

    def axis_title(self, axis: int) -> str:
        """Its name, with the unit of its coordinates. Empty if it has no name."""
        name, along = labels.axis_name(self.summary, axis), self.summary.coords.get(axis)
        if not along or not along.unit or axis in self.style.labels:
            return name
        unit = labels.shortened(along.unit, 30)
        return f"{name} ({unit if unit.isprintable() else repr(unit)[1:-1]})"

    def along(self, axes: tuple[int, ...]) -> str:
        """For a caption: "axis 0", or "time"."""
        titles = list(map(self.axis_title, axes))
        return ", ".join(titles) if all(titles) else axes_named(axes)

    def ends(self, scale: Scale, low: float, high: float) -> tuple[str, str]:
        """The bottom and the top of `scale`, with a sign if `low` or `high` is beyond it."""
        digits = numbers.digits_to_tell_apart(scale.low, scale.high)
        bottom, top = (self.value(end, digits) for end in (scale.low, scale.high))
        return "≤" * (low < scale.low) + bottom, "≥" * (high > scale.high) + top

    def value(self, drawn: float, digits: int = 4) -> str:
        origin, stats = self.thumbnail.origin, self.summary.stats
        if is_time(self.summary.dtype):
            return labels.value_formatter(self.summary)(origin + round(drawn))
        is_whole = stats and isinstance(stats.min, int) and (origin or drawn == round(drawn))
        return numbers.number(origin + round(drawn) if is_whole else drawn, digits)

    def ticks(self, axis: int, pixels: int, pitch: int) -> list[tuple[float, str]]:
        """Shares of an axis with their names, `pitch` pixels apart. Empty if it has no names."""
        along, indices = self.summary.coords.get(axis), self.thumbnail.indices[axis]
        has_all = axis in self.style.labels or (along and along.are_names)
        names = self.names(axis) if has_all else None
        every = math.ceil(pitch * len(indices) / pixels)
        return (
            [
                ((at + 0.5) / len(indices), labels.shortened(names[indices[at]], _LONGEST_NAME))
                for at in range(0, len(indices), every)
            ]
            if names
            else []
        )

    def first_and_last(self, axis: int) -> tuple[str, str]:
        indices = self.thumbnail.indices[axis]
        names = self.names(axis)
        first, last = (
            labels.shortened(names[end], _LONGEST_END) if names else f"{end:,}"
            for end in (indices[0], indices[-1])
        )
        return first, last * (len(indices) > 1)

    def item(self, where: Where) -> str:
        """What sets one line or plane apart from the others of its stack."""
        return ", ".join(
            names[held] if (names := self.names(axis)) else str(held)
            for axis in self.thumbnail.layout.stack
            if (held := where[axis]) is not None
        )

    def slice(self, where: Where) -> str:
        indices = zip(self.thumbnail.indices, where, strict=True)
        taken = tuple(along if held is None else range(held, held + 1) for along, held in indices)
        return slice_text(taken, self.summary.shape)

    def key(self, kinds: Iterable[str]) -> tuple[str, int]:
        """A row of swatches with their names, whose baseline is at zero, and its width."""
        body, x = "", 0
        for kind in kinds:
            name = labels.nan_name(self.summary) if kind == "nan" else kind
            body += f'<rect x="{x}" y="-8" width="9" height="9" fill="{MARKS[kind]}"/>'
            body += svg.label(x + 12, 0, name)
            x += 22 + svg.text_width(name)
        return body, x


def under_axis(ends: tuple[str, str], title: str, width: int, y: int) -> tuple[str, int]:
    """The ends of an axis with its title between them, or under them. Also the rows taken."""
    first, last = ends
    if svg.text_width(first + last) > width + 20 and title:
        # Long coordinates under a narrow picture would run into each other.
        return svg.label(0, y, f"{first} …") + svg.label(0, y + 12, last) + svg.label(
            0, y + 24, title
        ), 3
    rows = 1 if not title or 2 * svg.text_width(first, last) + svg.text_width(title) <= width else 2
    middle = svg.label(width / 2, y + 12 * (rows - 1), title, "middle") * bool(title)
    return svg.label(0, y, first) + svg.label(width, y, last, "end") + middle, rows


def column_names(ticks: Sequence[tuple[float, str]], width: int, y: int) -> tuple[str, int]:
    """Names under an axis at height `y`, slanted if they must be, and how far down they reach."""
    if svg.text_width(*(name for _, name in ticks)) + 4 <= width / len(ticks):
        return "".join(svg.label(at * width, y + 12, name, "middle") for at, name in ticks), 16
    body = "".join(
        f'<g transform="translate({share * width + 3:.0f} {y + 7})rotate(-60)">'
        f"{svg.label(0, 0, name, 'end')}</g>"
        for share, name in ticks
    )
    return body, 14 + round(0.87 * svg.text_width(*(name for _, name in ticks)))
