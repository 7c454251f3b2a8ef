"""Badges for bad values, and the state of a gradient."""

import math
from collections.abc import Sequence

from arrayviz.arrays.bad_values import BadValues, statistics_in
from arrayviz.arrays.records import Summary
from arrayviz.arrays.trees import Row
from arrayviz.render import fitting, numbers
from arrayviz.render.arrays import labels
from arrayviz.render.nodes import Block, Line, Phrase, Span

_LONGEST_NAMED = 100


def field_badges(summary: Summary) -> list[Span]:
    """For a structured array, the NaN and inf of all its fields, naming the first with some."""
    fields = [(step, stats) for step, stats in statistics_in(summary) if step]
    badges = []
    for name, counts in (
        ("NaN", {step: stats.nan for step, stats in fields if stats.nan}),
        ("inf", {step: stats.inf for step, stats in fields if stats.inf}),
    ):
        if counts:
            first = labels.shortened(next(iter(counts)), 40)
            place = f" in {first}" if len(counts) == 1 else f", first in {first}"
            badges.append(Span(f"{sum(counts.values()):,} {name}{place}", "bad"))
    return badges


def totals(rows: Sequence[Row], *, with_paths: bool = False) -> list[Phrase]:
    """A badge for each kind of bad value in the rows, which may name the first leaf with some."""
    by_kind: dict[str, list[BadValues]] = {}
    for row in rows:
        for bad in row.bad:
            by_kind.setdefault(bad.kind + " in grad" * bad.in_gradient, []).append(bad)
    badges: list[Phrase] = []
    for kind, found in by_kind.items():
        first = found[0].path
        badge = Span(f"{sum(bad.count for bad in found):,} {kind}", "bad", first)
        link = " of" if found[0].in_gradient else " in"
        among = f"{link} {len(found):,} leaves, first" * (len(found) > 1)
        place = f"{among}{link} {fitting.path(first, _LONGEST_NAMED)}"
        badges.append([badge, place] if with_paths and first not in ("", "[:]") else badge)
    return badges


def first_bad_rows(rows: Sequence[Row]) -> set[int]:
    """The numbers of the rows that `totals` names."""
    firsts: dict[tuple[str, bool], int] = {}
    for number, row in enumerate(rows):
        for bad in row.bad:
            firsts.setdefault((bad.kind, bad.in_gradient), number)
    return set(firsts.values())


def gradient_norm(rows: Sequence[Row]) -> float | None:
    """The norm of all the rows' gradients together. None if there are none, or one is unread."""
    return joint_norm(
        [row.counted.gradient for row in rows if row.counted and row.counted.gradient]
    )


def joint_norm(summaries: Sequence[Summary]) -> float | None:
    norms = [norm(each) for each in summaries if each.size]
    known = [each for each in norms if each is not None]
    if not known or len(known) < len(norms):
        return None
    # hypot gives inf for an inf and a NaN.
    return math.nan if any(map(math.isnan, known)) else math.hypot(*known)


def norm(summary: Summary) -> float | None:
    """The Euclidean norm, which is NaN or inf if an element is. None if the values are unread."""
    stats = summary.stats
    if stats is None:
        return None
    if stats.nan or stats.inf:
        return math.nan if stats.nan else math.inf
    return math.sqrt(stats.count) * math.hypot(stats.mean or 0, stats.std or 0)


def gradient_lines(gradient: Summary | None) -> list[Block]:
    """For the card of a parameter, a line on its gradient if it has one."""
    if gradient is None:
        return []
    items: list[Phrase] = [Span("grad", "strong")]
    if (length := norm(gradient)) is None:
        return [Line([*items, Span(gradient.unread or "empty", "muted")])]
    items.append((Span("norm ", "muted"), numbers.number(length)))
    items.append((Span("range ", "muted"), labels.range_label(gradient)))
    return [Line([*items, *labels.badges(gradient, with_index=True)])]
