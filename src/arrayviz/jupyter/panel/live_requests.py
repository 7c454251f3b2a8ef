"""Following a running cell. labextension/src/messages/live.ts has the types of the messages.

The panel asks for a `moment` about once a second. That is a bundle of requests, which are all
answered while the cell waits at the top of its loop. The kernel does nothing unasked.

This loads with the extension, so it imports what it needs when it is asked.
"""

import weakref
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

from arrayviz.jupyter.namespace import user_variables
from arrayviz.jupyter.panel import protocol
from arrayviz.jupyter.panel.backlog import Backlog
from arrayviz.jupyter.panel.counters import Counters
from arrayviz.jupyter.panel.pace import SHORTEST_SECONDS, Pace
from arrayviz.jupyter.panel.protocol import Binary, Json, Path, Refusal, has_no_arrays
from arrayviz.jupyter.panel.running_cell import is_running

if TYPE_CHECKING:
    from arrayviz.jupyter.panel.history import History
    from arrayviz.jupyter.panel.paused_step import PausedStep
    from arrayviz.jupyter.panel.requests import Requests

MOST_PINS = 12
# What the kernel spends on receiving a message and replying, which a handler cannot time.
_MESSAGE_SECONDS = 0.003
_MOMENT = "moment"


class Pins:
    def __init__(self) -> None:
        self.histories: dict[tuple[str, ...], History] = {}
        self._cell: Callable[[], object] = lambda: None
        self._run = 0

    def run_of(self, shell: Any) -> int:
        """Numbers the running cell, or else the last one that was seen to run."""
        if (cell := shell.displayhook.exec_result) is not None and cell is not self._cell():
            self._cell, self._run = weakref.ref(cell), self._run + 1
        return self._run


class LiveRequests:
    NAMES = ("moment", "resume", "rows", "scan", "sample", "pin", "unpin")

    def __init__(self, requests: "Requests", pins: Pins) -> None:
        self._requests, self._shell, self._pins = requests, requests.shell, pins
        self.paused_step: PausedStep | None = None
        self._pace, self._backlog, self._counters = Pace(), Backlog(), Counters()
        self._is_all_due = False
        # For each path in view whose arrays cannot change, those arrays and their badges.
        self._scans: dict[Hashable, tuple[list[weakref.ref[Any]], Json | None]] = {}

    def moment(self, parts: list[Json], pause: bool) -> Binary:
        """Answers each of `parts` with a result or an error, or with None if it is not due.

        With `pause` all are due, and later requests read a copy of this moment.
        """
        holder, pace, running = self._requests.holder, self._pace, is_running(self._shell)
        overhead = _MESSAGE_SECONDS + holder.seconds_lost()
        self._is_all_due = pause or not running
        self.paused_step = None if pause else self.paused_step
        pace.begin_moment()
        self._backlog.begin_moment(must_wait=self._is_all_due)
        answers, buffers = [], []
        with pace.charging(_MOMENT):
            for part in parts:
                answer, own = self._answer(part.get("type"), part.get("params"))
                answers.append(answer and answer | {"buffers": len(own)})
                buffers += own
        pace.surcharge(_MOMENT, overhead)
        self._scans = {key: scan for key, scan in self._scans.items() if pace.wants(key)}
        if pause and running and not has_no_arrays():
            self._copy_step(parts)
        elif running and pace.excused > _MESSAGE_SECONDS:
            # The device has caught up, and idles until the loop has launched its next step.
            pace.surcharge(_MOMENT, min(pace.excused, holder.time_a_turn(pace.excused)))
        wait = max(pace.interval(_MOMENT) - pace.excused, SHORTEST_SECONDS)
        return Binary({"running": running, "parts": answers, "wait": wait}, buffers)

    def _answer(self, name: Any, params: Any) -> tuple[Json | None, list[bytes]]:
        try:
            if name == _MOMENT:
                raise Refusal("A moment cannot be part of another.")
            handler = self._requests.handler(name, False)
            if (path := _path_in(params)) is None:
                answer = protocol.call(handler, params)
            elif not self._is_due(key := (name, *path)):
                return None, []
            else:
                with self._pace.charging(key):
                    if not self._is_computed(path):
                        return None, []
                    answer = protocol.call(handler, params)
        except Exception as error:
            return {"error": protocol.explained(error)}, []
        return {"result": answer.result}, answer.buffers

    def _is_due(self, key: Hashable) -> bool:
        return self._pace.is_due(key) or self._is_all_due

    def _is_computed(self, path: Path) -> bool:
        unfinished = self._backlog.unfinished_in(self._requests.now_at(path))
        with self._pace.excusing():
            return self._backlog.wait_for(unfinished)

    def _copy_step(self, parts: list[Json]) -> None:
        from arrayviz.jupyter.panel.paused_step import PausedStep

        # What is open comes first, and then as many variables as fit.
        opened = (part.get("params") for part in parts if part.get("type") not in _ROW_PARTS)
        catalogue = self._requests.catalogue
        rows = sorted(catalogue.rows() if catalogue else [], key=lambda row: row["nbytes"])
        paths = [*filter(None, map(_path_in, opened)), *([row["name"]] for row in rows)]
        self.paused_step = PausedStep(self._shell.user_ns, paths)

    def forget_cell(self) -> None:
        self.paused_step, self._backlog = None, Backlog()

    def resume(self) -> Json:
        self.paused_step = None
        return {}

    def rows(self, names: list[str]) -> Json:
        """The variables that have come or gone, and the rows in view that have changed."""
        requests, variables = self._requests, user_variables(self._shell)
        changed = []
        with requests.lock:
            catalogue = requests.opened_catalogue()
            for name in catalogue.outdated(variables, set(names)) if catalogue else ():
                if catalogue and self._is_due(key := ("row", name)):
                    with self._pace.charging(key):
                        changed += [name] * catalogue.follow(name, variables.get(name))
            rows = {name: catalogue and catalogue.row(name) for name in changed}
        return {
            "revision": requests.revision,
            "rows": [row for row in rows.values() if row],
            "removed": [name for name, row in rows.items() if not row],
            "counters": self._counters.moving(variables, self._pins.run_of(self._shell)),
        }

    def scan(self, path: Path) -> Json:
        """The badges of one row. Arrays that cannot have changed are not read again."""
        value, key = self._requests.now_at(path), ("scan", *path)
        from arrayviz.jupyter.panel.rows import arrays_in, badges_of, immutable_references

        references = immutable_references(arrays_in(value)[0])
        seen, badges = self._scans.get(key, (None, None))
        # An object has one plain weak reference, whose `==` would be that of the array.
        if not (references and seen and list(map(id, references)) == list(map(id, seen))):
            badges = badges_of(lambda _: value, path)
        self._scans[key] = references, badges
        return {"badges": badges}

    def pinned(self) -> list[Json]:
        return [{"path": path} | each.report() for path, each in self._pins.histories.items()]

    def pin(self, path: Path) -> Json:
        histories = self._pins.histories
        if tuple(path) not in histories and len(histories) >= MOST_PINS:
            raise Refusal(f"No more than {MOST_PINS} variables can be pinned.")
        from arrayviz.jupyter.panel.history import History

        return histories.setdefault(tuple(path), History()).report()

    def unpin(self, path: Path) -> Json:
        self._pins.histories.pop(tuple(path), None)
        return {}

    def sample(self, path: Path, closing: bool = False) -> Json:
        """Adds the present value to a pin's history, even while Live is paused.

        A `closing` one belongs to the cell that has just ended, though the next may have begun.
        """
        if (history := self._pins.histories.get(tuple(path))) is None:
            raise Refusal("It has been unpinned.")
        value = self._requests.now_at(path)
        from arrayviz.jupyter.panel.history import measure

        measured = measure(value)
        if not (closing and measured == history.latest):
            history.add(measured, history.run if closing else self._pins.run_of(self._shell))
        return history.report()


_ROW_PARTS = ("scan", "sample", "children")


def _path_in(params: object) -> Path | None:
    path = params.get("path") if isinstance(params, dict) else None
    return path if isinstance(path, list) and all(type(step) is str for step in path) else None
