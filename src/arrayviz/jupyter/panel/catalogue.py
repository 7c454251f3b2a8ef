"""What each cell does to the list of variables. This runs after every cell, so it does little."""

import ast
import time
import weakref
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from arrayviz.arrays.brief import is_array
from arrayviz.arrays.containers import is_container
from arrayviz.arrays.source import is_group
from arrayviz.jupyter.panel.protocol import Json
from arrayviz.jupyter.panel.rows import arrays_in, row_of

# CPU time for looking through containers that the cell does not name.
_SPARE_SECONDS = 0.0015
_LONG_SECONDS = 0.02


@dataclass(slots=True)
class _Entry:
    identity: int
    # An id can be used again once its object is gone, which a weak reference reveals.
    references: list["weakref.ref[Any] | None"]
    stamps: list[object]
    row: Json | None
    seconds: float
    # For a variable that is an array, and for an immutable one the only change that can befall it.
    itself: "weakref.ref[Any] | None" = None
    is_deleted: Callable[[Any], bool] | None = None

    def is_due(self, named: bool, spare: float) -> bool:
        """Whether to look through a container again. A large one rarely gains its first array."""
        return self.seconds <= spare or (named and (bool(self.row) or self.seconds < _LONG_SECONDS))

    def is_still(self, value: object) -> bool:
        """Whether `value` is this array, unchanged. Most variables get no more than this."""
        if self.itself is None or self.itself() is not value:
            return False
        if self.is_deleted is not None:
            return not self.is_deleted(value)
        if type(value) is np.ndarray:
            return self.stamps[0] == (self.identity, value.shape, value.dtype, None)
        return self.stamps[0] == _stamp(value)

    def holds(self, arrays: list[object]) -> bool:
        return self.stamps == list(map(_stamp, arrays)) and all(
            reference is None or reference() is array
            for reference, array in zip(self.references, arrays, strict=True)
        )


class Catalogue:
    """Remembers rows, and never the arrays."""

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}
        # The names whose rows have changed in the middle of the running cell.
        self._followed: set[str] = set()

    def row(self, name: str) -> Json | None:
        return entry.row if (entry := self._entries.get(name)) else None

    def rows(self) -> list[Json]:
        return [entry.row for entry in self._entries.values() if entry.row]

    def update(self, variables: Mapping[str, object], code: str) -> Json:
        """The rows of the variables that have changed since last time, as by running `code`."""
        named, written = _names_in(code)
        before, self._entries = self._entries, {}
        rows, spare = {}, _SPARE_SECONDS
        for name, value in variables.items():
            old = before.get(name)
            if old and name not in named and old.is_still(value):
                self._entries[name] = old
                continue
            if (kind := _kind(value)) is None:
                continue
            same = old if old and old.identity == id(value) and name not in written else None
            if same and kind == "container" and not same.is_due(name in named, spare):
                entry = same
            else:
                entry = _examine(name, value, same, name in named)
                spare -= entry.seconds if kind == "container" else 0
            self._entries[name] = entry
            if entry is not old and entry.row:
                rows[name] = entry.row
        followed, self._followed = self._followed, set()
        rows |= {name: row for name in followed if (row := self.row(name))}
        listed = [*(name for name, old in before.items() if old.row), *followed]
        removed = [name for name in dict.fromkeys(listed) if not self.row(name)]
        return {"rows": list(rows.values()), "removed": removed}

    def outdated(self, variables: Mapping[str, object], in_view: Collection[str]) -> list[str]:
        """While a cell runs, the names that may have come or gone, or have changed in view."""
        found = [name for name in self._entries if name not in variables]
        for name, value in variables.items():
            if (old := self._entries.get(name)) is None:
                found += [name] if _kind(value) else []
            elif (name in in_view or not old.row) and not old.is_still(value):
                found.append(name)
        return found

    def follow(self, name: str, value: object) -> bool:
        """Looks at one variable while a cell runs. Gives whether its row has changed."""
        row, old = self.row(name), self._entries.pop(name, None)
        if _kind(value):
            same = old if old and old.identity == id(value) else None
            self._entries[name] = _examine(name, value, same, is_named=False)
        if self._entries.get(name) is not old and (row or self.row(name)):
            self._followed.add(name)
        return self.row(name) != row


def _kind(value: object) -> str | None:
    try:
        return "array" if is_array(value) else "container" if is_container(type(value)) else None
    except Exception:
        # Even its type misbehaves.
        return None


def _examine(name: str, value: object, old: _Entry | None, is_named: bool) -> _Entry:
    """Gives `old` back if nothing has changed.

    Only if a cell names it is an array looked at past its stamp, or a group listed again, which
    may take a look into its file.
    """
    start = time.thread_time()
    held, complete = arrays_in(value, enters_groups=False)
    same = old if old and old.holds(held) else None
    seconds = time.thread_time() - start
    has_groups = any(map(is_group, set(map(type, held))))
    if same and not (is_named and (has_groups or is_array(value))):
        same.seconds = seconds
        return same
    arrays, complete = arrays_in(value) if has_groups else (held, complete)
    row = row_of(name, value, arrays, complete) if arrays else None
    if same and same.row == row:
        return same
    references = list(map(_reference, held))
    entry = _Entry(id(value), references, list(map(_stamp, held)), row, seconds)
    if row and held[0] is value:
        entry.itself = references[0]
        if row["viewable"] and not row["mutable"]:
            entry.is_deleted = getattr(type(value), "is_deleted", None)
    return entry


def _reference(array: object) -> "weakref.ref[Any] | None":
    return weakref.ref(array) if type(array).__weakrefoffset__ else None


def _stamp(array: Any) -> object:
    """What can change while an array stays the same object, for a fraction of a Source's cost."""
    if is_group(type(array)):
        return id(array)
    try:
        is_deleted = getattr(type(array), "is_deleted", None)
        # A table has no dtype, and a data frame would answer with its column of that name.
        dtype = array.dtype if hasattr(type(array), "dtype") else None
        return id(array), array.shape, dtype, is_deleted and is_deleted(array)
    except Exception:
        return id(array)


def _names_in(code: str) -> tuple[set[str], set[str]]:
    """The names that `code` mentions, and those whose items or attributes it writes to."""
    try:
        pending: list[ast.AST] = [ast.parse(code)]
    except (SyntaxError, ValueError, RecursionError):
        return set(), set()
    named, targets = set(), []
    while pending:
        match node := pending.pop():
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.Lambda():
                continue
            case ast.Name(name):
                named.add(name)
            case ast.AugAssign(target) | ast.keyword("out", target):
                targets.append(target)
            case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store()):
                targets.append(node)
        pending += ast.iter_child_nodes(node)
    return named, set(filter(None, map(_root, targets)))


def _root(node: ast.expr) -> str | None:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None
