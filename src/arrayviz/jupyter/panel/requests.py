"""What a panel can ask. Each request is a method, whose annotations are checked.

This loads with the extension, so it imports what it needs when it is asked.
"""

import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from IPython.core.interactiveshell import InteractiveShell

from arrayviz.jupyter.namespace import user_variables
from arrayviz.jupyter.panel.memory_requests import MemoryRequests
from arrayviz.jupyter.panel.protocol import Json, Path, Refusal
from arrayviz.jupyter.panel.viewer_requests import ViewerRequests

if TYPE_CHECKING:
    from arrayviz.jupyter.panel.catalogue import Catalogue
    from arrayviz.jupyter.panel.watching import Seen

_BROWSING = ["ping", "variables", "children", "search", "badges", "card", "devices", "names"]
# They run the user's code, which only the main shell can interrupt.
_RUNNING = ["compute", "jaxpr", "calculate"]


class Requests:
    def __init__(self, shell: InteractiveShell, tell: Callable[[Json], None]) -> None:
        self._shell, self._tell = shell, tell
        self._parts = (ViewerRequests(shell), MemoryRequests(shell))
        self._catalogue: Catalogue | None = None
        self._watched: dict[str, Seen | None] = {}
        self._may_start_jax = False
        self._lock = threading.Lock()
        # Counts the states of the list, so that the panel can tell if it has missed one.
        self.revision = 0

    def handler(self, name: Any, on_main_shell: bool) -> Callable[..., Any]:
        if name in _RUNNING and not on_main_shell:
            raise Refusal(f"{name} is answered only on the main comm.")
        owner = next((part for part in self._parts if name in part.NAMES), self)
        if owner is self and name not in _BROWSING + _RUNNING:
            raise Refusal(f"Unknown type of request: {str(name)[:100]}.")
        handler: Callable[..., Any] = getattr(owner, name)
        return handler

    def report_changes(self, code: str) -> None:
        with self._lock:
            changes = self._changes(code)
            self._tell({"event": "changes", "badges": self._cheap_badges(changes)} | changes)

    def _cheap_badges(self, changes: Json) -> list[Json]:
        if self._catalogue is None:
            return []
        from arrayviz.jupyter.panel.watching import rescan

        changed = {row["name"] for row in changes["rows"]}
        return rescan(self._watched, self._shell.user_ns, self._catalogue, changed)

    def _changes(self, code: str) -> Json:
        self.revision += 1
        if _has_no_arrays():
            return {"revision": self.revision, "rows": [], "removed": []}
        from arrayviz.jupyter.panel.catalogue import Catalogue

        self._catalogue = self._catalogue or Catalogue()
        changes = self._catalogue.update(user_variables(self._shell), code)
        return {"revision": self.revision} | changes

    def _at(self, path: Path) -> object:
        from arrayviz.jupyter.panel.paths import resolve

        return resolve(self._shell.user_ns, path)

    def ping(self) -> Json:
        return {}

    def variables(self) -> Json:
        with self._lock:
            self._catalogue, self._watched = None, {}
            changes = self._changes("")
        return {"revision": changes["revision"], "rows": changes["rows"]}

    def children(self, path: Path, limit: int) -> Json:
        from arrayviz.jupyter.panel.rows import child_rows

        return child_rows(self._at(path), limit)

    def search(self, text: str) -> Json:
        with self._lock:
            rows = self._catalogue.rows() if self._catalogue else []
        if not rows:
            return {"names": [], "branches": [], "complete": True}
        from arrayviz.jupyter.panel.search import search

        return search(((row, self._shell.user_ns.get(row["name"])) for row in rows), text)

    def badges(self, paths: list[Path], watch: list[str]) -> Json:
        from arrayviz.jupyter.panel.rows import badges_of

        self._watched = {name: self._watched.get(name) for name in watch}
        return {"badges": [badges_of(self._shell.user_ns, path) for path in paths]}

    def card(self, path: Path) -> Json:
        from arrayviz.jupyter.panel.rows import card_of

        return card_of(self._at(path))

    def devices(self, start: bool) -> Json:
        if _has_no_arrays():
            return {"devices": [], "dormant": []}
        from arrayviz.jupyter.panel.memory import device_choices

        self._may_start_jax |= start
        return device_choices(self._shell, self._may_start_jax)

    def compute(self, expression: str, device: str | None) -> Json:
        from arrayviz.jupyter.panel.compute import compute
        from arrayviz.jupyter.panel.memory import offers_in

        try:
            self._tell({"event": "started"})
            offers = {} if device is None else offers_in(self._shell, self._may_start_jax)
            return compute(expression, self._shell.user_ns, device, offers)
        finally:
            self.report_changes(expression)

    def jaxpr(self, expression: str) -> Json:
        from arrayviz.jupyter.panel.compute import jaxpr

        self._tell({"event": "started"})
        return jaxpr(expression, self._shell.user_ns)

    def calculate(self, text: str, steps: bool) -> Json:
        from arrayviz.jupyter.panel.calculating import calculate

        assigned: list[str] = []
        try:
            self._tell({"event": "started"})
            reply, assigned = calculate(self._shell, text, steps)
            return reply
        finally:
            self.report_changes("\n".join(assigned))

    def names(self, text: str, cursor: int) -> Json:
        from arrayviz.jupyter.panel.calculating import names

        return names(self._shell, text, cursor)


def _has_no_arrays() -> bool:
    # Every array library imports NumPy.
    return "numpy" not in sys.modules
