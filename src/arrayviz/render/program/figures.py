"""How FLOPs and bytes are written, also where they depend on a loop's trips."""

from collections.abc import Callable, Hashable, Iterator

from arrayviz.render.excerpt import clipped, location
from arrayviz.render.nodes import Line, Span
from arrayviz.render.numbers import size
from arrayviz.render.program.notation import some
from arrayviz.trace.program.costs import Cost
from arrayviz.trace.program.counts import Count
from arrayviz.trace.program.equations import Equation

_PREFIXES = ("", "k", "M", "G", "T", "P", "E")
_MOST_TERMS = 2
_MOST_LOOPS = 4


def short(number: int) -> str:
    """`25.2M`: three digits."""
    rounded = float(f"{number:.3g}")
    power = (len(f"{rounded:.0f}") - 1) // 3
    if power >= len(_PREFIXES):
        return f"{rounded:.3g}"
    return f"{rounded / 1000**power:g}{_PREFIXES[power]}"


class Figures:
    """Writes the figures of one card, in which each `while` loop has one name for its trips."""

    def __init__(self) -> None:
        self._trips: dict[Hashable, str] = {}

    def count(self, count: Count, written: Callable[[int], str] = short) -> str:
        terms = [written(count.fixed)] if count.fixed or not count.per_trip else []
        for loops, factor in list(count.per_trip.items())[:_MOST_TERMS]:
            factors = [] if (text := written(factor)) == "1" else [text]
            terms.append(" × ".join([*factors, *map(self._name, loops)]))
        terms += ["…"] * (len(count.per_trip) > _MOST_TERMS)
        return "≤ " * count.at_most + " + ".join(terms)

    def bytes(self, count: Count) -> str:
        return self.count(count, size)

    def flops(self, cost: Cost) -> str:
        """`1.2k + ?` where a primitive is not counted."""
        known = [self.count(cost.flops)] * bool(cost.flops or not cost.uncounted)
        return " + ".join(known + ["?"] * bool(cost.uncounted))

    def legend(self, cost: Cost | None = None) -> Iterator[Line]:
        """What the signs in the figures so far stand for."""
        for loop, name in list(self._trips.items())[:_MOST_LOOPS]:
            span = loop.span if isinstance(loop, Equation) else None
            where = f" at {location(span) or clipped(span.text, 40)}" if span else ""
            text = f"is the number of trips of the while loop{where}, unknown until it runs"
            yield Line([Span(name, "warn"), Span(text, "muted")])
        if (more := len(self._trips) - _MOST_LOOPS) > 0:
            yield Line([Span(f"… and {more:,} more while loops", "muted")])
        if cost and cost.uncounted:
            text = f"is the FLOPs of {some(cost.uncounted, 6)}, which are not counted"
            yield Line([Span("?", "warn"), Span(text, "muted")])
        if cost and (cost.flops.at_most or cost.nbytes.at_most):
            yield Line([Span("≤", "neutral"), Span("counts the dearest branch of a cond", "muted")])

    def _name(self, loop: Hashable) -> str:
        number = len(self._trips) + 1
        return self._trips.setdefault(loop, "n" if number == 1 else f"n{number}")
