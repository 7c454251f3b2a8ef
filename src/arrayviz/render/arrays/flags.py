"""Badges for bad values, and the state of a gradient."""

import math

from arrayviz.arrays.bad_values import statistics_in
from arrayviz.arrays.records import Summary
from arrayviz.render import numbers
from arrayviz.render.arrays import labels
from arrayviz.render.nodes import Block, Line, Phrase, Span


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
