"""What `av.show` asks of a picture, and how that changes the choice of its scale."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

from arrayviz.arrays import scales
from arrayviz.arrays.cropping import Selection
from arrayviz.arrays.records import Layout, Scale, Style, Values

# From the sorted values that are drawn and the range of the data, the ends of a scale. An end that
# is None is left to the rules.
Limits: TypeAlias = Callable[[Values, float, float], tuple[float | None, float | None]]


@dataclass(frozen=True)
class Request:
    """Each part that is None is chosen by the rules."""

    selection: Selection | None = None
    layout: Layout | None = None
    stretch: str | None = None
    curve: Callable[[Values], Values] | None = None
    limits: Limits | None = None
    style: Style | None = None

    def room(self, default: tuple[int, int]) -> tuple[int, int]:
        """The width and height for a picture. A lone width keeps the proportions of `default`."""
        style = self.style or Style()
        width = style.width or default[0]
        return width, style.height or round(default[1] * width / default[0])

    def scale(
        self, chosen: Scale, rising: Values, ends: tuple[float, float], origin: int, is_map: bool
    ) -> Scale:
        """`chosen` as this request changes it, for the values `rising` of data with `ends`."""
        if not (self.stretch or self.limits) or not len(rising):
            return chosen
        stretch, (low, high) = self.stretch or chosen.stretch, ends
        if self.limits:
            given = self.limits(rising + origin if origin else rising, low + origin, high + origin)
            bottom, top = (None if end is None else float(end - origin) for end in given)
        else:
            bottom = top = None
        if stretch == "log" and not self.stretch and bottom is not None and bottom <= 0:
            stretch = "linear"
        if stretch != chosen.stretch:
            chosen = _unclipped(stretch, rising, is_map)
        if bottom is None and top is None:
            return replace(chosen, stretch=stretch, curve=self.curve)
        bottom, top = chosen.low if bottom is None else bottom, chosen.high if top is None else top
        if bottom > top:
            raise ValueError(f"the limits run backwards, from {bottom:g} to {top:g}")
        if stretch == "log" and bottom <= 0:
            raise ValueError(f"a log stretch needs positive limits, but one is {bottom:g}")
        clips = bool(rising[0] < bottom or top < rising[-1])
        diverging = is_map and bottom == -top != 0
        return Scale(bottom, top, stretch, diverging, clips, is_given=True, curve=self.curve)


def _unclipped(stretch: str, rising: Values, is_map: bool) -> Scale:
    low, high = float(rising[0]), float(rising[-1])
    if stretch != "log":
        return scales.linear_scale(low, high, low, high, for_line=not is_map)
    if high <= 0:
        raise ValueError(f"a log stretch needs positive values, but the greatest is {high:g}")
    return Scale(float(rising[rising.searchsorted(0, "right")]), high, "log", clips=low <= 0)
