"""From a container to the rows of its table, reading as much of each array as the row shows."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, groupby, islice

import numpy as np

from arrayviz.arrays import layers, plain, progress
from arrayviz.arrays.bad_values import bad_values_of
from arrayviz.arrays.brief import brief, is_array
from arrayviz.arrays.dtypes import is_time
from arrayviz.arrays.excerpts import most_printed
from arrayviz.arrays.fetching import read_ahead
from arrayviz.arrays.memory import bytes_by_device
from arrayviz.arrays.series import Series, series_in
from arrayviz.arrays.source import Source, is_group, source_of
from arrayviz.arrays.summaries import Depth, elements_in, source_or_excuse, summary_of
from arrayviz.arrays.trees import MOST_LISTED, Branch, Row, Tree
from arrayviz.arrays.walk import Entered, Walk, walk

# A table of up to this many arrays has the card of each.
_FEW_ARRAYS = 6
# The elements that a row prints: in any table, and in one of few arrays.
_ALWAYS_PRINTED, _PRINTED_AMONG_FEW = 8, 100
# Containers further down than this show in the paths of their rows only.
_DEEPEST_BRANCH = 12
_MOST_LABELS = 100


@dataclass(frozen=True)
class _Steps:
    """Stands in a walk for a list of steps."""

    series: dict[str, Series]


@dataclass(frozen=True)
class _Reading:
    """How much of the arrays in one table to read."""

    depth: Depth
    most_printed: int
    unfolds: bool

    def ahead(self, sources: Iterable[Source]) -> Iterator[Source]:
        if self.depth == Depth.LAYOUT:
            return iter(sources)
        # A row that unfolds gets its statistics in the pass that draws its picture.
        return read_ahead(sources, with_statistics=not self.unfolds)

    def row(self, path: str, source: Source) -> Row:
        size = source.summary.size
        if self.depth == Depth.COMPUTED:
            source = replace(source, lazy=False)
        # A card reads its array more than once, and Dask would compute it each time.
        unfolds = self.unfolds and size > 1 and not (source.lazy or source.summary.chunks)
        # Dates take a line each, and along a named axis their range says enough.
        is_time_axis = size > 1 and source.summary.dims and is_time(source.summary.dtype)
        is_printed = size <= self.most_printed and not is_time_axis
        wanted = Depth.VALUES if is_printed else Depth.STATISTICS
        if unfolds:
            wanted = Depth.PICTURES if size > _ALWAYS_PRINTED else Depth.VALUES
        summary = summary_of(source, min(self.depth, wanted))
        return Row(
            path,
            summary,
            bad=tuple(bad_values_of(summary, path)),
            prints_values=is_printed and summary.excerpt is not None,
            unfolds=unfolds and (summary.excerpt is not None or summary.is_table),
        )


def tabulate(container: object, depth: Depth, *, with_cards: bool = True) -> Tree:
    """The tree of any container. If values are read, its lists of steps become curves."""

    def steps_in(child: object) -> _Steps | None:
        series = series_in(child) if depth > Depth.LAYOUT else None
        return _Steps(series) if series else None

    walked = walk(container, "", layers.listed_children, steps_in)
    return tree_of(type(container).__name__, walked, depth, with_cards=with_cards)


def tree_of(kind: str, walked: Walk, depth: Depth, *, with_cards: bool = False) -> Tree:
    sources = {id(obj): source_or_excuse(obj) for _, obj in walked.found if is_array(obj)}
    model = [each for each in walked.entered if layers.is_layer(each.container)]
    # A model's layers take the place of its values and cards.
    with_cards = with_cards and not any(layer.depth for layer in model)
    # The repr of a group prints no values, so its table need not.
    has_group = any(is_group(type(each.container)) for each in walked.entered)
    reading = _reading(sources, depth, with_cards, may_print=not (model or has_group))
    boxes = {
        each.start: each
        for each in walked.entered
        if layers.boxed_array(each.container) is not None
    }
    in_model = np.zeros(len(walked.found), bool)
    for layer in model:
        in_model[layer.start : layer.stop] = True
    rows: list[Row] = []
    # For each thing that the walk found, the number of its first row.
    starts = []
    first_rows: dict[Hashable, Row] = {}
    texts = count()
    held = list(sources.values())
    unread = reading.ahead(_untied(walked, sources))
    with progress.task(sum(map(elements_in, held))):
        for position, (path, obj) in enumerate(_distinct(walked.found)):
            starts.append(len(rows))
            if type(obj) is _Steps:
                rows += (_curve(path, step, series) for step, series in obj.series.items())
                held += (source for series in obj.series.values() for source in series.sources)
            elif id(obj) not in sources:
                text = plain.text_of(obj, in_full=next(texts) < MOST_LISTED)
                rows.append(Row(path, text=text, bad=plain.bad_numbers(obj, path)))
            elif first := first_rows.get(identity := _identity(obj, sources[id(obj)])):
                rows.append(replace(first, path=path, bad=(), tied_to=first.path, unfolds=False))
            else:
                row = reading.row(path, next(unread))
                if in_model[position] and row.summary:
                    box = boxes[position].container if position in boxes else None
                    row = replace(row, is_parameter=layers.is_parameter(obj, row.summary, box))
                rows.append(first_rows.setdefault(identity, row))
    incomplete = "" if walked.complete else f"only the first {walked.visits:,} items were looked at"
    root = _branches(walked.entered, [*starts, len(rows)])
    return Tree(kind, tuple(rows), bytes_by_device(held), incomplete, root)


def _reading(
    sources: dict[int, Source], depth: Depth, with_cards: bool, may_print: bool
) -> _Reading:
    """A container with no more elements than NumPy would print of one array prints them all."""
    are_few = len(sources) <= _FEW_ARRAYS
    printed = _PRINTED_AMONG_FEW if are_few and may_print else _ALWAYS_PRINTED
    if may_print and sum(each.summary.size for each in sources.values()) <= most_printed():
        printed = most_printed()
    return _Reading(depth, max(1, min(printed, most_printed())), with_cards and are_few)


def _identity(array: object, source: Source) -> Hashable:
    """Quantities in different units can share their bare array, and empty arrays an address."""
    if source.identity is None or not source.summary.size:
        return id(array)
    return source.identity, source.summary.unit, source.scale


def _untied(walked: Walk, sources: dict[int, Source]) -> Iterable[Source]:
    """The sources that get a row of their own, in the order of those rows."""
    first: dict[Hashable, Source] = {}
    for _, obj in walked.found:
        if source := sources.get(id(obj)):
            first.setdefault(_identity(obj, source), source)
    return first.values()


def _curve(path: str, step: str, series: Series) -> Row:
    path = f"{path}[:]{step}" if step or not path else path
    if series.values.dtype == object:
        return Row(path, text=_labels_text(series.values.tolist()))
    source = source_of(series.values).relabelled(unit=series.unit)
    summary = summary_of(source, Depth.VALUES)
    bad = tuple(bad_values_of(summary, path))
    return Row(path, summary, bad=bad, curve=series.values, holds_arrays=bool(series.sources))


def _labels_text(labels: list[str | None]) -> str:
    """The text that each step has, such as its phase, with runs of the same counted."""
    runs = ((label, len(list(run))) for label, run in groupby(labels))
    texts = [
        f"{brief(label)} ×{length:,}" if length > 1 else brief(label)
        for label, length in islice(runs, _MOST_LABELS + 1)
    ]
    return ", ".join(texts[:_MOST_LABELS]) + ", …" * (len(texts) > _MOST_LABELS)


def _distinct(found: list[tuple[str, object]]) -> Iterator[tuple[str, object]]:
    """Numbers the paths that read alike, such as those to `{"a.b": x}` and `{"a": {"b": y}}`."""
    seen: Counter[str] = Counter()
    for path, obj in found:
        seen[path] += 1
        yield path if seen[path] == 1 else f"{path} ({seen[path]})", obj


def _branches(entered: Sequence[Entered], starts: Sequence[int]) -> Branch | None:
    # By depth, the branches whose parent is still to come.
    waiting: dict[int, list[Branch]] = {}
    for each in entered:
        if each.depth <= _DEEPEST_BRANCH:
            is_layer = layers.is_layer(each.container)
            label = layers.label(each.container) if is_layer else type(each.container).__name__
            inside = tuple(waiting.pop(each.depth + 1, ()))
            span = starts[each.start], starts[each.stop]
            waiting.setdefault(each.depth, []).append(
                Branch(each.path, label, *span, is_layer, inside)
            )
    return waiting[0][0] if waiting else None
