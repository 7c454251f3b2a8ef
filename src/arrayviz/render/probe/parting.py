"""Two probes compared: the first line at which they part, and every pair of values."""

from arrayviz.render.display import view
from arrayviz.render.excerpt import clipped
from arrayviz.render.nodes import (
    Block,
    Card,
    Drawers,
    Entry,
    Fold,
    Line,
    Outline,
    Phrase,
    Span,
    Table,
    Tone,
)
from arrayviz.render.numbers import counted
from arrayviz.render.probe.cells import MARGIN, error_text, named, typed, where
from arrayviz.trace.probe.records import Kept, Pair, ProbeComparison

_MOST_PAIRS, _FEW_PAIRS, _MOST_BETWEEN = 200, 24, 6
_SOURCE_WIDTH = 36
# An error that is this many times any before it may be a second mistake.
_ANOTHER_JUMP = 10


@view.register
def probe_comparison_view(record: ProbeComparison) -> Block:
    names: list[Phrase] = [Span(clipped(name, 60), "strong") for name in record.names]
    names.insert(1, Span("against", "muted"))
    if not record.pairs:
        reason = "No value of one has the size of a value of the other."
        return Card([Line([Span("nothing to pair", "warn"), *names]), Line([reason])], "warn")
    if record.first is None and (row := record.lone_result):
        reason = f"The pairs match, but {row.source}, {typed(row)}, has no counterpart of its size."
        header = Line([Span("the results differ", "bad"), *names])
        return Card([header, Line([reason]), _pairs(record)], "bad")
    if record.first is None:
        worst = error_text(max(pair.error for pair in record.pairs))
        verdict = f"Every pair agrees. The largest relative error is {worst}."
        header = Line([Span("agree", "good"), *names])
        return Card([header, Line([verdict]), _pairs(record)], "good")
    blocks = [Line([Span("they part", "bad"), *names]), *_parting(record, record.first)]
    if record.detail is not None:
        summary = [Span("the two arrays", "muted")]
        blocks.append(Drawers([Fold(summary, [view(record.detail)], in_text=False)]))
    return Card([*blocks, _pairs(record)], "bad")


def _parting(record: ProbeComparison, first: Pair) -> list[Block]:
    before = [pair.error for pair in record.pairs[: record.pairs.index(first)]]
    text = f"The relative error there is {error_text(first.error)}"
    if any(before):
        text += f", after at most {error_text(max(before))} in {counted(len(before), 'pair')}."
    elif before:
        text += f", after {counted(len(before), 'identical pair')}."
    else:
        text += ". That is the first pair, so check the inputs and weights too."
    sides = [("actual", first.actual), ("expected", first.expected)]
    table = [[Span(side, "muted"), _spaced([*named(k.row), *_run(k)])] for side, k in sides]
    blocks: list[Block] = [Table((), table, "ll"), Line([text])]
    if rows := list(dict.fromkeys((where(row), row.source) for row in record.between)):
        lines: list[Block] = [
            Line([Span(place, "muted"), Span(clipped(source, 90), "code")])
            for place, source in rows[-_MOST_BETWEEN:]
        ]
        title = f"It may start in {counted(len(rows), 'line')} just before, with no counterpart"
        blocks.append(Fold([Span(title, "muted")], lines, open=True))
    worst = first.error
    for pair in record.pairs[len(before) + 1 :]:
        if pair.error > _ANOTHER_JUMP * worst:
            jump = Span(f"and jumps to {error_text(pair.error)} at", "muted")
            return [*blocks, Line([jump, *named(pair.actual.row), *_run(pair.actual)])]
        worst = max(worst, pair.error)
    return blocks


def _run(kept: Kept) -> list[Phrase]:
    return [] if kept.run is None else [Span(f"turn {kept.run:,}", "neutral")]


def _spaced(items: list[Phrase]) -> Phrase:
    return [part for item in items for part in (item, "  ") if isinstance(part, str | Span)][:-1]


def _pairs(record: ProbeComparison) -> Block:
    pairs = record.pairs
    first = pairs.index(record.first) if record.first else 0
    start = max(0, min(first - _MOST_PAIRS // 2, len(pairs) - _MOST_PAIRS))
    entries = [_entry(pair, pair is record.first) for pair in pairs[start : start + _MOST_PAIRS]]
    if hidden := len(pairs) - len(entries):
        entries.append(Entry([Span(f"… {counted(hidden, 'pair')} left out: see .pairs", "muted")]))
    outline = Outline(["actual", "", "expected", "", "array", "error", ""], entries, "lllllrl")
    ours, theirs = record.unpaired
    summary = [Span(counted(len(pairs), "pair"), "muted")]
    if ours or theirs:
        lone = f"values with no counterpart: {ours:,} in actual, {theirs:,} in expected"
        summary.append(Span(lone, "muted"))
    return Fold(summary, [outline], open=len(pairs) <= _FEW_PAIRS, in_text=False)


def _entry(pair: Pair, is_first: bool) -> Entry:
    cells: list[Phrase] = []
    for kept in pair.actual, pair.expected:
        row = kept.row
        label = (row.module or where(row)) + ("" if kept.run is None else f" [{kept.run}]")
        source = clipped(row.source, _SOURCE_WIDTH)
        tone: Tone = "highlight" if is_first else "plain"
        cells += Span(clipped(label, 26), "muted", where(row)), Span(source, tone, row.source[:300])
    error = Span(error_text(pair.error), "bad" if is_first else "strong" if pair.parts else "muted")
    return Entry([*cells, typed(pair.actual.row), error, MARGIN if is_first else ""])
