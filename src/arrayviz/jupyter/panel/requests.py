"""What a panel can ask. Each request is a method, whose annotations are checked.

This loads with the extension, so it imports what it needs when it is asked.
"""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from IPython.core.interactiveshell import InteractiveShell

from arrayviz.jupyter.namespace import user_variables
from arrayviz.jupyter.panel import protocol
from arrayviz.jupyter.panel.comparison_requests import ComparisonRequests, Snapshots
from arrayviz.jupyter.panel.compute_requests import ComputeRequests, LatestRun
from arrayviz.jupyter.panel.holding import Holder
from arrayviz.jupyter.panel.live_requests import LiveRequests, Pins
from arrayviz.jupyter.panel.long_reads import LongReads
from arrayviz.jupyter.panel.memory_requests import MemoryRequests
from arrayviz.jupyter.panel.protocol import Binary, Json, Path, Refusal, has_no_arrays
from arrayviz.jupyter.panel.running_cell import is_running
from arrayviz.jupyter.panel.viewer_requests import ViewerRequests

if TYPE_CHECKING:
    from arrayviz.jupyter.panel.catalogue import Catalogue
    from arrayviz.jupyter.panel.watching import Seen

# They run the user's code, which only the main shell can interrupt.
_RUNNING = ("compute", "jaxpr", "calculate")
# They read no variable and import nothing, so the running cell need not wait for them.
_UNHELD = ("ping", "run", "resume", "unpin", "drop", "stop")
# They can read a whole file, so they report their progress and can be stopped.
_LONG = ("card", "compare", "find")


class Shared:
    """What all of a kernel's panels have in common. It outlasts a reload of the page."""

    def __init__(self, shell: InteractiveShell) -> None:
        self.holder = Holder(shell)
        self.pins = Pins()
        self.latest_run = LatestRun()
        self.snapshots = Snapshots()


class Requests:
    NAMES = ("ping", "variables", "children", "search", "badges", "card")

    def __init__(
        self, shell: InteractiveShell, tell: Callable[[Json], None], shared: Shared | None = None
    ) -> None:
        shared = shared or Shared(shell)
        self.shell, self.tell, self.holder = shell, tell, shared.holder
        self.live = LiveRequests(self, shared.pins)
        self.computing = ComputeRequests(self, shared.latest_run)
        self._snapshots, self._long_reads = shared.snapshots, LongReads(tell)
        self._parts = (
            self,
            self.live,
            self.computing,
            ViewerRequests(self.at),
            ComparisonRequests(self.at, shared.snapshots),
            MemoryRequests(shell, shared.snapshots),
            self._long_reads,
        )
        self.catalogue: Catalogue | None = None
        # Guards the catalogue, since a cell that has waited long for a read goes on beside it.
        self.lock = threading.Lock()
        self._watched: dict[str, Seen | None] = {}
        # Counts the states of the list, so that the panel can tell if it has missed one.
        self.revision = 0

    def answer(self, name: Any, params: object, on_main_shell: bool) -> Binary:
        handler = self.handler(name, on_main_shell)
        if name in _RUNNING or name in _UNHELD:
            return protocol.call(handler, params)
        reads_copy = self.live.paused_step is not None and name not in LiveRequests.NAMES
        with self.holder.holding(anywhere=reads_copy):
            try:
                with self._long_reads.followed() if name in _LONG else nullcontext():
                    return protocol.call(handler, params)
            except Exception as error:
                # Its traceback may have views of arrays, which would keep them from being donated.
                text = protocol.explained(error)
        raise Refusal(text)

    def handler(self, name: Any, on_main_shell: bool) -> Callable[..., Any]:
        if name in _RUNNING and not on_main_shell:
            raise Refusal(f"{name} is answered only on the main comm.")
        if (owner := next((part for part in self._parts if name in part.NAMES), None)) is None:
            raise Refusal(f"Unknown type of request: {str(name)[:100]}.")
        handler: Callable[..., Any] = getattr(owner, name)
        return handler

    def at(self, path: Path) -> object:
        """What is at `path`: now, or when Live was paused."""
        paused = self.live.paused_step
        return paused.at(path) if paused else self.now_at(path)

    def now_at(self, path: Path) -> object:
        if len(path) == 1 and path[0] in self.shell.user_ns:
            return self.shell.user_ns[path[0]]
        if has_no_arrays():
            raise Refusal(f"{''.join(path)[:200]} is not defined.")
        from arrayviz.jupyter.panel.paths import resolve

        return resolve(self.shell.user_ns, path)

    def report_changes(self, code: str) -> None:
        self.live.forget_cell()
        with self.holder.holding(), self.lock:
            changes = self._changes(code)
            self.tell({"event": "changes", "badges": self._cheap_badges(changes)} | changes)

    def _cheap_badges(self, changes: Json) -> list[Json]:
        if self.catalogue is None:
            return []
        from arrayviz.jupyter.panel.watching import rescan

        changed = {row["name"] for row in changes["rows"]}
        return rescan(self._watched, self.shell.user_ns, self.catalogue, changed)

    def _changes(self, code: str) -> Json:
        self.revision += 1
        if (catalogue := self.opened_catalogue()) is None:
            return {"revision": self.revision, "rows": [], "removed": []}
        return {"revision": self.revision} | catalogue.update(user_variables(self.shell), code)

    def opened_catalogue(self) -> "Catalogue | None":
        if self.catalogue is None and not has_no_arrays():
            from arrayviz.jupyter.panel.catalogue import Catalogue

            self.catalogue = Catalogue()
        return self.catalogue

    def ping(self) -> Json:
        return {}

    def variables(self) -> Json:
        self.live.resume()
        with self.lock:
            self.catalogue, self._watched = None, {}
            changes = self._changes("")
        state = {"running": is_running(self.shell), "pins": self.live.pinned()}
        state["snapshots"] = self._snapshots.listed()
        return {"revision": changes["revision"], "rows": changes["rows"]} | state

    def children(self, path: Path, limit: int) -> Json:
        parent = self.at(path)
        from arrayviz.jupyter.panel.rows import child_rows

        return child_rows(parent, limit)

    def search(self, text: str) -> Json:
        with self.lock:
            rows = self.catalogue.rows() if self.catalogue else []
        if not rows:
            return {"names": [], "branches": [], "complete": True}
        from arrayviz.jupyter.panel.search import search

        return search(((row, self.shell.user_ns.get(row["name"])) for row in rows), text)

    def badges(self, paths: list[Path], watch: list[str]) -> Json:
        from arrayviz.jupyter.panel.rows import badges_of

        self._watched = {name: self._watched.get(name) for name in watch}
        return {"badges": [badges_of(self.at, path) for path in paths]}

    def card(self, path: Path, read: bool = False) -> Json:
        """Only `read` reads lazy arrays."""
        value = self.at(path)
        from arrayviz.jupyter.panel.rows import card_of

        return card_of(value, read)
