"""Counting NaN and inf wherever they are: in an array, its fields or its gradient."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from arrayviz.arrays.records import Stats, Summary


@dataclass(frozen=True)
class BadValues:
    """How many of one kind a leaf has, and the path to the part of it with the first."""

    kind: Literal["NaN", "inf"]
    count: int
    path: str
    in_gradient: bool = False


def bad_values_of(summary: Summary, path: str) -> Iterator[BadValues]:
    for each, in_gradient in ((summary, False), (summary.gradient, True)):
        if each is None or not has_bad_values(each):
            continue
        parts = list(statistics_in(each))
        if nan := {step: stats.nan for step, stats in parts if stats.nan}:
            yield BadValues("NaN", sum(nan.values()), path + next(iter(nan)), in_gradient)
        if inf := {step: stats.inf for step, stats in parts if stats.inf}:
            yield BadValues("inf", sum(inf.values()), path + next(iter(inf)), in_gradient)


def statistics_in(summary: Summary) -> Iterator[tuple[str, Stats]]:
    """The statistics of an array or of each of its fields, with the steps that lead to them."""
    if summary.stats:
        yield "", summary.stats
    for field in summary.fields:
        for step, stats in statistics_in(field.summary) if field.summary else ():
            yield f"[{field.path!r}]{step}", stats


def has_bad_values(summary: Summary) -> bool:
    return any(stats.nan or stats.inf for _, stats in statistics_in(summary))
