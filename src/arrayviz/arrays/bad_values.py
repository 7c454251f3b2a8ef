"""Counting NaN and inf wherever they are: in an array, its fields or its gradient."""

from collections.abc import Iterator

from arrayviz.arrays.records import Stats, Summary


def statistics_in(summary: Summary) -> Iterator[tuple[str, Stats]]:
    """The statistics of an array or of each of its fields, with the steps that lead to them."""
    if summary.stats:
        yield "", summary.stats
    for field in summary.fields:
        for step, stats in statistics_in(field.summary) if field.summary else ():
            yield f"[{field.path!r}]{step}", stats


def has_bad_values(summary: Summary) -> bool:
    return any(stats.nan or stats.inf for _, stats in statistics_in(summary))
