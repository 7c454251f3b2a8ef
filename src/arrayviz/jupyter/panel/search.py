"""The filter of the list of variables, which also looks inside containers."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from arrayviz.arrays.brief import is_array
from arrayviz.arrays.containers import is_container
from arrayviz.jupyter.panel.paths import named_children
from arrayviz.jupyter.panel.protocol import Json, Path
from arrayviz.jupyter.panel.rows import row_of

# The limits apply inside containers. Every variable is looked at.
MOST_MATCHES = 500
MOST_ITEMS = 100_000
# Further arrays are matched by their path alone, which costs far less.
MOST_DESCRIBED = 10_000
_DEEPEST = 32

_QUOTED_KEY = re.compile(r"""\[['"]|/""")
_CLOSING_QUOTE = re.compile(r"""['"]\]?""")
# The layers of a torch Sequential are `.0` in a path, and `[0]` in code.
_NUMBERED = re.compile(r"\.(\d+)\b")
_AXIS_NAME = re.compile(r"[^(,]*: ")
_BETWEEN_LENGTHS = re.compile(r"(?<=\d)(?:, ?|×| [x×] )(?=\d)")


def _plain(text: str) -> str:
    """One spelling for `a['b']`, `a/b` and `a.b`; for `2, 3` and `2x3`; for `m / s` and `m/s`."""
    text = _QUOTED_KEY.sub(".", text.casefold().replace(" / ", "/"))
    text = _NUMBERED.sub(r"[\1]", _CLOSING_QUOTE.sub("", text))
    return _BETWEEN_LENGTHS.sub("x", text)


@dataclass(eq=False, slots=True)
class _Branch:
    """A container or a structured array that the search has entered."""

    path: Path
    value: object
    # From the variable down to the parent, among whose children it has `position`.
    above: list["_Branch"]
    position: int
    remaining: Iterator[tuple[int, tuple[str, object]]] = field(init=False)
    matches: bool = False
    arrays: list[object] = field(default_factory=list)
    complete: bool = True
    shown: dict[int, "Json | _Branch"] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.remaining = enumerate(named_children(self.value))

    def row(self) -> Json:
        arrays = [self.value] if is_array(self.value) else self.arrays
        return row_of(self.path[-1], self.value, arrays, self.complete)


class _Search:
    def __init__(self, text: str) -> None:
        self._words = _plain(text).split()
        self._pending: deque[_Branch] = deque()
        self._matches = self._described = 0
        self.complete = True

    def matches(self, path: Path, *facts: str) -> bool:
        text = _plain("\n".join(["".join(path), *facts]))
        return all(word in text for word in self._words)

    def matches_row(self, path: Path, row: Json) -> bool:
        facts = (row[column] or "" for column in ("dtype", "shape", "unit", "device", "note"))
        return self.matches(path, *facts, _AXIS_NAME.sub("", row["shape"]))

    def run(self, variables: list[_Branch]) -> None:
        """Takes a child from each container in turn, so that a large one hides no other."""
        self._pending += variables
        for _ in range(MOST_ITEMS):
            if not self._pending or self._matches > MOST_MATCHES:
                break
            branch = self._pending.popleft()
            try:
                if entry := next(branch.remaining, None):
                    self._pending.append(branch)
                    self._visit(branch, entry[0], *entry[1])
            except Exception:
                # A running cell may be changing it.
                self._cut_short(branch)
        for branch in self._pending:
            self._cut_short(branch)

    def _cut_short(self, branch: _Branch) -> None:
        self.complete = False
        for each in (*branch.above, branch):
            each.complete = False

    def _visit(self, parent: _Branch, position: int, step: str, child: object) -> None:
        path, above = [*parent.path, step], [*parent.above, parent]
        if is_array(child):
            self._visit_array(path, child, above, position)
        elif is_container(type(child)) and all(child is not each.value for each in above):
            matches = self.matches(path, type(child).__name__)
            self._enter(_Branch(path, child, above, position, matches))

    def _enter(self, branch: _Branch) -> None:
        if len(branch.path) > _DEEPEST:
            self._cut_short(branch)
        else:
            self._pending.append(branch)

    def _visit_array(self, path: Path, array: object, above: list[_Branch], position: int) -> None:
        matching = next((each for each in above if each.matches), None)
        if self._described >= MOST_DESCRIBED:
            self._cut_short(above[-1])
            if not (matching or self.matches(path)) or (matching and matching.arrays):
                return
        self._described += 1
        if not is_array(above[-1].value):
            for each in above:
                each.arrays.append(array)
        if matching:
            # It is shown folded, and only now is it known to hold an array.
            self._show(matching.above, matching.position, matching)
        elif self.matches_row(path, row := row_of(path[-1], array, [array], True)):
            self._show(above, position, row)
        elif row["expands"]:
            self._enter(_Branch(path, array, above, position))

    def _show(self, above: list[_Branch], position: int, match: "Json | _Branch") -> None:
        self._matches += position not in above[-1].shown
        if self._matches > MOST_MATCHES:
            return
        for branch in reversed(above):
            branch.shown[position] = match
            position, match = branch.position, branch


def search(variables: Iterable[tuple[Json, object]], text: str) -> Json:
    """Of `variables`, each a row and a value, those that match every word or hold what does.

    An array matches by its path and its columns, and a container by its path and its type.
    """
    state, names, entered = _Search(text), [], []
    for row, value in variables:
        path = [row["name"]]
        if state.matches_row(path, row) if is_array(value) else state.matches(path, row["dtype"]):
            names.append(row["name"])
        elif row["expands"]:
            entered.append(_Branch(path, value, [], 0))
    state.run(entered)
    holders = [each for each in entered if each.shown]
    return {
        "names": names + [each.path[0] for each in holders],
        "branches": [listed for each in holders for listed in _listed(each)],
        "complete": state.complete,
    }


def _listed(branch: _Branch) -> Iterator[Json]:
    shown = [each for _, each in sorted(branch.shown.items())]
    rows = [each.row() if isinstance(each, _Branch) else each for each in shown]
    yield {"path": branch.path, "rows": rows}
    for each in shown:
        if isinstance(each, _Branch) and each.shown:
            yield from _listed(each)
