"""A model or a large nested container, as subtrees that fold and have subtotals."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from arrayviz.arrays.trees import MOST_LISTED, Branch, Row
from arrayviz.render import fitting, numbers
from arrayviz.render.arrays import cells, flags
from arrayviz.render.columns import INDENT, width_of
from arrayviz.render.nodes import Entry, Outline, Phrase, Span

# Subtrees are open, the shallowest first, while no more rows than this are in view.
_ROWS_IN_VIEW = 44
# Of more children than the first, only those at the ends stay outside a fold.
_MANY_CHILDREN, _FIRST_CHILDREN, _LAST_CHILDREN = 24, 14, 2
# A subtree with no more than this many leaves, and nothing else, does not fold.
_FEW_LEAVES = 5
_FEWEST_REPEATS = 3
_LONGEST_LABEL = 400
# Characters that fit across JupyterLab at 1280 pixels, and those for a name with its indentation.
_WIDTH, _NAME_WIDTH, _SHORTEST_NAME = 106, 40, 16


@dataclass
class _Node:
    """A leaf, a subtree, or a group of neighbours, with the rows from `start` up to `stop`."""

    name: str
    start: int
    stop: int
    path: str = ""
    label: str = ""
    children: "list[_Node]" = field(default_factory=list)
    is_layer: bool = False
    # Neighbours that are folded away together, and whether they are like the one before them.
    is_group: bool = False
    is_repeat: bool = False


def outline(rows: Sequence[Row], root: Branch, omit: Sequence[str]) -> Outline:
    """`rows` are all those of the tree. Curves among them are left to a table of their own."""
    return _Outliner(rows, root, omit).outline()


class _Outliner:
    def __init__(self, rows: Sequence[Row], root: Branch, omit: Sequence[str]) -> None:
        self._rows = rows
        self._pinned = flags.first_bad_rows(rows)
        self._repeated: set[int] = set()
        self._nodes = self._children(root, root.path)
        ranked = sorted(
            (number for number, row in enumerate(rows) if row.curve is None),
            key=lambda number: (
                number not in self._pinned,
                not rows[number].bad,
                number in self._repeated,
                len(rows) - number > _LAST_CHILDREN,
            ),
        )
        self._cells = {number: cells.cells_of(rows[number]) for number in ranked[:MOST_LISTED]}
        total = f"{sum(row.counted.size for row in rows if row.counted):,}"
        self._after_count = _WIDTH - _fit_names(self._nodes, 0) - max(len(total), 8) - 4
        widths = cells.columns_of(
            list(self._cells.values()), {*omit, "bytes"}, self._after_count + 2
        )
        self._columns = list(widths)
        before_range = sum(widths[name] for name in self._columns[: self._columns.index("range")])
        self._from_range = max(self._after_count - before_range, 24)
        self._room = cells.text_room([rows[number] for number in self._cells])
        self._never_opened: set[int] = set()

    def outline(self) -> Outline:
        entries = self._entries(self._nodes)
        _open_shallowest(entries, self._never_opened)
        align = "lr" + "".join(cells.COLUMNS[name] for name in self._columns)
        return Outline(["", "elements", *self._columns], entries, align)

    def _children(self, branch: Branch, above: str) -> list[_Node]:
        nodes: list[_Node] = []
        position = branch.start
        for inner in branch.branches:
            nodes += self._leaves(position, inner.start, above)
            nodes += self._subtree(inner, above)
            position = inner.stop
        nodes += self._leaves(position, branch.stop, above)
        return self._with_long_runs_grouped(self._with_repeats_grouped(nodes))

    def _leaves(self, start: int, stop: int, above: str) -> Iterator[_Node]:
        for number in range(start, stop):
            if (row := self._rows[number]).curve is None:
                yield _Node(_relative(row.path, above), number, number + 1, row.path)

    def _subtree(self, branch: Branch, above: str) -> list[_Node]:
        """A container with one child is not worth a row, unless it is a layer."""
        name = _relative(branch.path, above)
        children = self._children(branch, branch.path)
        if len(children) > (0 if branch.is_layer else 1):
            span = branch.start, branch.stop
            label = "" if branch.label in ("dict", "list", "tuple") else branch.label
            return [_Node(name, *span, branch.path, label, children, branch.is_layer)]
        for child in children:
            is_boxed = child.name == "value" and branch.label != "dict"
            child.name = name if is_boxed else _relative(child.path, above)
        return children

    def _with_repeats_grouped(self, nodes: list[_Node]) -> list[_Node]:
        grouped = []
        for _, alike in groupby(nodes, self._pattern):
            first, *rest = alike
            if len(rest) + 1 < _FEWEST_REPEATS:
                grouped += [first, *rest]
                continue
            self._repeated.update(range(rest[0].start, rest[-1].stop))
            group = _group(self._with_long_runs_grouped(rest), rest, f"like {first.name}")
            group.is_repeat, group.is_layer = True, first.is_layer
            grouped += [first, group]
        return grouped

    def _pattern(self, node: _Node) -> object:
        """Equal for subtrees that are built alike, and whose names differ in a number only."""
        if not node.children:
            return node.start
        leaves = [
            (row.path.removeprefix(node.path), row.text if node.is_layer else "")
            + ((row.summary.shape, row.summary.dtype, row.summary.unit) if row.summary else ())
            for row in self._rows[node.start : node.stop]
        ]
        return re.sub(r"\d+", "", node.name), node.label, leaves

    def _with_long_runs_grouped(self, nodes: list[_Node]) -> list[_Node]:
        if len(nodes) <= _MANY_CHILDREN:
            return nodes
        grouped = [*nodes[:_FIRST_CHILDREN]]
        for stays, neighbours in groupby(nodes[_FIRST_CHILDREN:-_LAST_CHILDREN], self._stays):
            run = list(neighbours)
            grouped += run if stays or len(run) == 1 else [_group(run, run, "")]
        return [*grouped, *nodes[-_LAST_CHILDREN:]]

    def _stays(self, node: _Node) -> bool:
        """Whether a node is in view whatever its neighbours: the text of a setting, or a fault."""
        is_text = not node.children and self._rows[node.start].summary is None
        return self._has_pinned(node) or (is_text and len(self._rows) <= MOST_LISTED)

    def _has_pinned(self, node: _Node) -> bool:
        return any(node.start <= number < node.stop for number in self._pinned)

    def _is_listed(self, node: _Node) -> bool:
        return any(number in self._cells for number in range(node.start, node.stop))

    def _entries(self, nodes: list[_Node]) -> list[Entry]:
        entries = []
        for is_listed, neighbours in groupby(nodes, self._is_listed):
            run = list(neighbours)
            if not is_listed:
                whole = run[0] if len(run) == 1 else _group(run, run, "")
                entries += self._heading(whole, "not listed")
                continue
            for node in run:
                entries += [self._fold(node)] if node.children else self._leaf(node)
        return entries

    def _fold(self, node: _Node) -> Entry:
        children = self._entries(node.children)
        entry, *continued = self._heading(node)
        entry.children = [*continued, *children]
        if node.is_group or len(children) > _FEW_LEAVES or any(each.children for each in children):
            entry.open = self._has_pinned(node)
        if node.is_group:
            self._never_opened.add(id(entry))
        if node.is_repeat:
            self._never_opened.update(map(id, children))
            is_bad = any(row.bad for row in self._rows[node.start : node.stop])
            entry.in_text = is_bad or not node.is_layer
        return entry

    def _heading(self, node: _Node, note: str = "") -> list[Entry]:
        """The row of a subtree, and more if its settings need them."""
        rows = self._rows[node.start : node.stop]
        counted = [row.counted for row in rows if row.counted and row.curve is None]
        said: list[Phrase] = []
        if any(each.children for each in node.children) or node.is_group:
            said.append(Span(numbers.size(sum(each.nbytes for each in counted)), "muted"))
            if (length := flags.gradient_norm(rows)) is not None:
                said.append(Span(f"grad norm {numbers.number(length, 3)}", "muted"))
        said += [*flags.totals(rows), *[Span(note, "muted")] * bool(note)]
        width = max(self._after_count - sum(width_of(each) + 2 for each in said), 24)
        label, *rest = fitting.wrapped(node.label, width, _LONGEST_LABEL)
        said[:0] = [Span(label, "plain" if node.is_layer else "muted")] * bool(label)
        count = f"{sum(each.size for each in counted):,}"
        first = Entry([Span(node.name, "strong", node.path), count, cells.spaced(said)])
        return [first, *(Entry(["", "", line]) for line in rest)]

    def _leaf(self, node: _Node) -> list[Entry]:
        row, facts = self._rows[node.start], self._cells[node.start]
        name = Span(node.name, tooltip=row.path)
        count = f"{row.counted.size:,}" if row.counted else ""
        if "range" in facts:
            return [Entry([name, count, *cells.facts(facts, self._columns)])]
        before: list[Phrase] = [name, count]
        before += cells.up_to_range(facts, self._columns) if row.summary else []
        width = self._from_range if row.summary else self._after_count
        first, *rest = cells.printed(row, width, self._room)
        return [Entry([*before, first]), *(Entry([*[""] * len(before), line]) for line in rest)]


def _fit_names(nodes: list[_Node], indent: int) -> int:
    """Shortens the names that are too long, and gives the width of their column."""
    widest = 0
    for node in nodes:
        if not node.is_group:
            node.name = fitting.path(node.name, max(_NAME_WIDTH - indent, _SHORTEST_NAME))
        widest = max(widest, indent + len(node.name), _fit_names(node.children, indent + INDENT))
    return widest


def _group(children: list[_Node], members: list[_Node], remark: str) -> _Node:
    first, last = members[0], members[-1]
    count = sum(map(_members, members))
    name = " … ".join(fitting.path(each, 16) for each in (_end(first, 0), _end(last, -1)))
    label = f"{count:,} more {remark}".rstrip()
    return _Node(name, first.start, last.stop, "", label, children, is_group=True)


def _members(node: _Node) -> int:
    return sum(map(_members, node.children)) if node.is_group else 1


def _end(node: _Node, end: int) -> str:
    return _end(node.children[end], end) if node.is_group else node.name


def _relative(path: str, above: str) -> str:
    return path.removeprefix(above).removeprefix(".") or path


def _open_shallowest(entries: Sequence[Entry], never: set[int]) -> None:
    in_view = _in_view(entries)
    waiting = deque(entries)
    while waiting:
        entry = waiting.popleft()
        if entry.open is False and id(entry) not in never:
            more = _in_view(entry.children)
            entry.open = in_view + more <= _ROWS_IN_VIEW
            in_view += more * entry.open
        if entry.open:
            waiting += entry.children


def _in_view(entries: Sequence[Entry]) -> int:
    return sum(1 + (0 if each.open is False else _in_view(each.children)) for each in entries)
