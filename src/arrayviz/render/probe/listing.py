"""A probe: what stands out, and a row for each array under the line that made it."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from arrayviz.render import fitting
from arrayviz.render.columns import GAP, width_of
from arrayviz.render.display import view
from arrayviz.render.excerpt import clipped
from arrayviz.render.nodes import Block, Card, Entry, Line, Outline, Phrase, Span, Tone
from arrayviz.render.numbers import counted
from arrayviz.render.probe.cells import (
    COLUMNS,
    bad_counts,
    cells_of,
    error_text,
    named,
    where,
)
from arrayviz.trace.probe.errors import epsilon
from arrayviz.trace.probe.records import Probe, Row

# Up to this many rows nothing is folded. Past `_MOST_ROWS`, those in the middle are left out.
_FEW_ROWS, _MOST_ROWS, _NEIGHBOURS = 40, 300, 5
# A trend's picture takes as much HTML as this many rows.
_ROWS_FOR_A_TREND = 6
# In characters: what a notebook has room for, and the least and most that the source gets.
_WIDTH, _LEAST_SOURCE, _MOST_SOURCE = 138, 30, 80
# A module's path up to its first number, such as `h.0`, names one of a model's repeated blocks.
_BLOCK = re.compile(r".*?(?<![^._])\d+(?=\.|$)")


@view.register
def probe_view(probe: Probe) -> Block:
    first_nan, first_inf = (_first_with(probe.rows, kind) for kind in ("nan", "inf"))
    header: list[Phrase] = [
        Span("probe", "info"),
        Span(clipped(probe.name, 80), "strong"),
        Span(counted(len(probe.rows), "array"), "muted"),
    ]
    header += [Span(f"against {probe.against}", "neutral")] if probe.against else []
    header += [Span("values kept", "neutral")] if probe.kept is not None else []
    findings = [
        _bad_line(row, name) for row, name in ((first_inf, "inf"), (first_nan, "NaN")) if row
    ]
    findings += [_error_line(probe)] if probe.against else []
    marked = {row for row in (first_nan, first_inf, probe.grows_at) if row}
    notes = [Line([Span(note, "muted")]) for note in probe.notes]
    tone: Tone = "bad" if first_nan else "warn" if marked else "info"
    return Card([Line(header), *findings, _Listing(probe, marked).outline(), *notes], tone)


def _first_with(rows: Sequence[Row], kind: str) -> Row | None:
    found = [row for row in rows if row.stats and getattr(row.stats, kind)]
    if not found or not (loop := found[0].loop):
        return next(iter(found), None)
    # What a late line of a loop's body makes reaches its first lines in the next turn.
    turns = {row: row.loop.first_bad or 0 for row in found if row.loop and row.loop[0] == loop[0]}
    return min(turns, key=turns.__getitem__)


def _bad_line(row: Row, name: str) -> Line:
    items = [Span(f"first {name}", "bad" if name == "NaN" else "warn"), *named(row)]
    if row.loop and row.loop.first_bad is not None:
        turn = f"not finite from turn {row.loop.first_bad:,} of the {row.loop.kind}"
        items.append(Span(turn, "neutral", "Counted from 0, in the order in which they ran."))
    return Line(items)


def _error_line(probe: Probe) -> Line:
    assert probe.against
    errors = [row.error for row in probe.rows if row.error is not None and epsilon(row.dtype)]
    last = probe.rows[-1]
    gap = f"{error_text(last.max_abs or 0)} {last.unit or ''}".rstrip()
    ending = "" if last.max_abs is None else f"The last array is off by up to {gap}."
    if row := probe.grows_at:
        size = f"to {error_text(row.error or 0)} of its largest value."
        return Line([Span("error grows", "warn"), *named(row), size, ending])
    if not any(errors) and all(epsilon(row.dtype) <= epsilon(probe.against) for row in probe.rows):
        hint = ": try --against float64." if probe.against == "float32" else "."
        return Line([f"No array here is narrower than {probe.against}{hint}"])
    worst = f"No error is over {error_text(max(errors, default=0))} of its array's largest value."
    if probe.notes:
        return Line([Span("not all was measured", "warn"), "See the notes below.", worst])
    return Line([Span("no line stands out", "neutral"), worst, ending])


class _Listing:
    def __init__(self, probe: Probe, marked: set[Row]) -> None:
        self._all, self._marked = probe.rows, marked
        self._cells = {
            row: cells_of(row, row is probe.grows_at, row in marked) for row in self._shown()
        }
        widths = {
            name: max(width_of(cells.get(name, "")) for cells in self._cells.values())
            for name in COLUMNS
        }
        self._columns = [name for name, width in widths.items() if width]
        files = {row.span.place for row in self._cells if where(row) and row.span}
        # With one file, the column's title names it.
        self._file = files.pop() if len(files) == 1 else ""
        self._has_modules = any(row.module for row in self._cells)
        self._last_file = ""
        self._folds = len(probe.rows) > _FEW_ROWS
        taken = sum(max(widths[name], len(name)) + len(GAP) for name in self._columns)
        taken += max(width_of(self._label(row, self._block(row))) for row in self._cells)
        self._room = min(max(_WIDTH - taken - 2 * len(GAP), _LEAST_SOURCE), _MOST_SOURCE)

    def outline(self) -> Outline:
        title = "module" if self._has_modules else self._file or "line"
        align = "ll" + "".join(COLUMNS[name] for name in self._columns)
        source = f"source in {self._file}" if self._has_modules and self._file else "source"
        return Outline([title, source, *self._columns], list(self._entries()), align)

    def _shown(self) -> list[Row]:
        rows = self._all
        trends = sum(bool(row.loop and row.loop.trend) for row in rows)
        room = _MOST_ROWS * len(rows) // (len(rows) + _ROWS_FOR_A_TREND * trends)
        near = [
            rows[max(number - _NEIGHBOURS, 0) : number + _NEIGHBOURS + 1]
            for number in map(rows.index, self._marked)
        ]
        return [
            *rows[: room - room // 4],
            *rows[-room // 4 :],
            *(row for run in near for row in run),
        ]

    def _block(self, row: Row) -> str:
        found = _BLOCK.match(row.module) if self._folds else None
        return found[0] if found else ""

    def _entries(self) -> Iterator[Entry]:
        backward, is_first = False, True
        runs = groupby(
            self._all, lambda row: (self._block(row), row.backward) if row in self._cells else None
        )
        for key, grouped in runs:
            rows = list(grouped)
            if key is None:
                yield Entry([Span(f"… {counted(len(rows), 'array')} left out: see .rows", "muted")])
                continue
            if key[1] != backward:
                backward = key[1]
                yield Entry([Span("backward pass" if backward else "forward pass", "info")])
            if key[0] and len(rows) > 2:
                yield self._fold(key[0], rows, is_first)
                is_first = False
            elif len(rows) > 2 * _FEW_ROWS and not self._marked.intersection(rows):
                start, middle, end = rows[:_FEW_ROWS], rows[_FEW_ROWS:-10], rows[-10:]
                more = Span(f"{len(middle):,} more arrays", "muted")
                yield from self._rows(start)
                yield Entry([more], self._rows(middle), open=False)
                yield from self._rows(end)
            else:
                yield from self._rows(rows)

    def _fold(self, block: str, rows: Sequence[Row], is_open: bool) -> Entry:
        """A block's title has the numbers of its last array, and the worst of the others."""
        cells = dict(self._cells[rows[-1]])
        if bad := sum(bool(bad_counts(row)) for row in rows):
            cells["bad"] = Span(f"in {bad}", "bad")
        title = [Span(block, "strong"), Span(f"{len(rows)} arrays, the last:", "muted")]
        return Entry(
            [*title, *(cells.get(name, "") for name in self._columns)],
            self._rows(rows, block),
            open=is_open or bool(self._marked.intersection(rows)),
        )

    def _rows(self, rows: Sequence[Row], block: str = "") -> list[Entry]:
        """A line that made several arrays is a title over the parts that made them."""
        entries, self._last_file = [], ""
        for _, grouped in groupby(rows, lambda row: (where(row), row.source, row.module)):
            run = list(grouped)
            has_parts = len({row.span for row in run}) > 1
            if has_parts:
                entries.append(Entry([self._label(run[0], block), self._source(run[0], True)]))
            for number, row in enumerate(run):
                is_first = not (has_parts or number)
                label = self._label(row, block) if is_first else ""
                part = row.span.text if has_parts and row.span else "″"
                source = self._source(row) if is_first else self._part(row, part)
                cells = (self._cells[row].get(name, "") for name in self._columns)
                entries.append(Entry([label, source, *cells]))
        return entries

    def _label(self, row: Row, block: str) -> Span:
        if self._has_modules:
            text = fitting.path(row.module.removeprefix(block).lstrip("."), 24)
        else:
            text = where(row).removeprefix(f"{self._file}:" if self._file else "")
        return Span(text, "muted")

    def _source(self, row: Row, is_title: bool = False) -> Phrase:
        number = ""
        if self._has_modules and row.span and where(row):
            # A file is named where it starts.
            is_new = not self._file and row.span.file != self._last_file
            number, self._last_file = f"{where(row) if is_new else row.line} ", row.span.file
        source = self._code(row.source, len(number), row in self._marked and not is_title, "plain")
        return [Span(number, "muted", where(row)), source] if number else source

    def _part(self, row: Row, text: str) -> Phrase:
        indent = "  "
        return [indent, self._code(text, len(indent), row in self._marked, "muted")]

    def _code(self, text: str, indent: int, is_marked: bool, tone: Tone) -> Span | str:
        shown = clipped(text, self._room - indent)
        if shown == text and tone == "plain" and not is_marked:
            return text
        return Span(shown, "highlight" if is_marked else tone, text[:300] * (shown != text))
