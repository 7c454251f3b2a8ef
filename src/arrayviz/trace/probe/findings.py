"""What the watchers of one call share: its options, and the rows so far."""

import linecache
import weakref
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, Generic, NamedTuple, TypeVar

from arrayviz.arrays.records import Stats
from arrayviz.arrays.summaries import source_or_excuse, statistics_of
from arrayviz.source import Author
from arrayviz.trace.probe.records import Kept, Place, Row

T = TypeVar("T")
# Sorts values by when they were made: a count, then counts and turns within a compiled program.
Moment = tuple[int, ...]


class Options(NamedTuple):
    against: str | None
    keep: bool


@dataclass
class Findings:
    options: Options
    clock: Iterator[int] = field(default_factory=count)
    rows: list[tuple[Moment, Row]] = field(default_factory=list)
    kept: list[tuple[Moment, Kept]] = field(default_factory=list)
    # The operations at which the wider run took over the narrow one's values.
    not_widened: dict[str, None] = field(default_factory=dict)
    # The operations whose inner lines have no rows.
    not_entered: dict[str, None] = field(default_factory=dict)

    def add(self, moment: Moment, row: Row) -> None:
        self.rows.append((moment, row))
        if row.value is not None:
            self.kept.append((moment, Kept(row)))


def source_text(place: Place) -> str:
    span = place.span
    if span is None or (place.title and span.author is Author.EXPRESSION):
        return place.title
    lines = (linecache.getline(span.file, each) for each in range(span.line, span.end_line + 1))
    return " ".join(map(str.strip, lines)).strip() or place.title


def statistics(array: object, scale: float = 1) -> Stats | None:
    source = source_or_excuse(array)
    return statistics_of(source if scale == 1 else replace(source, scale=scale))


class Attached(Generic[T]):
    """Something for each of some objects, by identity, for as long as the object lives."""

    def __init__(self) -> None:
        self._items: dict[int, tuple[Any, T]] = {}

    def get(self, owner: object) -> T | None:
        found = self._items.get(id(owner))
        return found[1] if found else None

    def set(self, owner: object, item: T) -> None:
        key, items = id(owner), self._items
        items[key] = weakref.ref(owner, lambda _: items.pop(key, None)), item

    def clear(self) -> None:
        self._items.clear()
