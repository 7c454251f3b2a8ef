"""Snapshots and comparisons. labextension/src/messages/comparison.ts has the types.

This loads with the extension, so it imports what it needs when it is asked.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from arrayviz.jupyter.panel.protocol import Json, Path, Refusal


@dataclass(frozen=True)
class Snapshot:
    """A copy that the user took of a variable, in host memory."""

    path: Path
    copy: object
    nbytes: int
    time: float


class Snapshots:
    def __init__(self) -> None:
        self.by_number: dict[int, Snapshot] = {}
        self._numbers = count(1)

    def add(self, snapshot: Snapshot) -> None:
        self.by_number[next(self._numbers)] = snapshot

    def bytes_by_name(self) -> dict[str, int]:
        return {_name(number, each): each.nbytes for number, each in self.by_number.copy().items()}

    def listed(self) -> list[Json]:
        if not (snapshots := self.by_number.copy()):
            return []
        from arrayviz.render.numbers import size

        return [
            {"number": number, "name": _name(number, each), "path": each.path}
            | {"size": size(each.nbytes), "age": time.time() - each.time}
            for number, each in snapshots.items()
        ]


def _name(number: int, snapshot: Snapshot) -> str:
    return f"{''.join(snapshot.path)} #{number}"


class ComparisonRequests:
    NAMES = ("snapshot", "drop", "compare")

    def __init__(self, at: Callable[[Path], object], snapshots: Snapshots) -> None:
        self._at, self._snapshots = at, snapshots

    def snapshot(self, path: Path) -> Json:
        value = self._at(path)
        from arrayviz.jupyter.panel.freezing import whole_copy

        self._snapshots.add(Snapshot(path, *whole_copy(value, "".join(path)), time.time()))
        return {"snapshots": self._snapshots.listed()}

    def drop(self, number: int) -> Json:
        self._snapshots.by_number.pop(number, None)
        return {"snapshots": self._snapshots.listed()}

    def compare(self, path: Path, expected: Path | int, read: bool = False) -> Json:
        """`expected` is a variable or the number of a snapshot. Only `read` reads lazy arrays."""
        operands = self._at(path), self._expected(expected)
        from arrayviz.comparison import compare
        from arrayviz.jupyter.panel.rows import holds_lazy
        from arrayviz.render.display import as_html

        if not read and any(map(holds_lazy, operands)):
            return {"html": "", "lazy": True}
        try:
            return {"html": as_html(compare(*operands)), "lazy": False}
        except (TypeError, ValueError) as error:
            raise Refusal(str(error)) from None

    def _expected(self, expected: Path | int) -> object:
        if isinstance(expected, list):
            return self._at(expected)
        if (snapshot := self._snapshots.by_number.get(expected)) is None:
            raise Refusal("That snapshot has been dropped.")
        return snapshot.copy
