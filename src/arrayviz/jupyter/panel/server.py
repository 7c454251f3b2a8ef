"""The comm target, and the conversation with each open panel."""

import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from arrayviz.arrays import progress
from arrayviz.jupyter.panel.protocol import TARGET, VERSION, Json, explained
from arrayviz.jupyter.panel.requests import Requests, Shared
from arrayviz.jupyter.panel.running_cell import RunningCell

# A tab that crashes never says goodbye. A silent one is asked for a sign of life after this many
# cells, and is let go if as many again run, over more than a minute, without one.
PATIENCE_CELLS = 10
PATIENCE_SECONDS = 60


class Peer:
    """One open panel.

    It has a comm on the main shell, for events and Compute, and others on subshells. They must be
    apart because ipykernel routes a comm's messages to whichever shell last sent on it.
    """

    def __init__(self, shell: InteractiveShell, shared: Shared) -> None:
        self.comms: dict[str, Any] = {}
        self.subshells: list[str] = []
        self.requests = Requests(shell, self.tell, shared)
        self.heard()

    def heard(self) -> None:
        self.silent_cells, self.asked_at = 0, 0.0

    def tell(self, event: Json) -> None:
        """Progress goes on the comm of the read that it is of, and all else on the main one."""
        role = "slow" if event["event"] == "progress" else "main"
        is_own_shell = role == "slow" or threading.current_thread() is threading.main_thread()
        if is_own_shell and (channel := self.comms.get(role)):
            channel.send(event)

    def is_gone_after(self, code: str) -> bool:
        """Tells the panel what the cell `code` changed."""
        self.silent_cells += 1
        if self.silent_cells == PATIENCE_CELLS:
            self.asked_at = time.monotonic()
            self.tell({"event": "anyoneThere"})
        self.requests.report_changes(code)
        waited = time.monotonic() - self.asked_at
        return self.silent_cells >= 2 * PATIENCE_CELLS and waited >= PATIENCE_SECONDS


class Server:
    """Has hooks in the shell only while a panel is connected."""

    def __init__(self, shell: Any) -> None:
        self.peers: dict[str, Peer] = {}
        self._shell = shell
        self._cell = RunningCell(shell)
        self._shared = Shared(shell)
        progress.listeners.append(self._shared.holder.give_way)
        self._hooks: dict[str, Callable[[Any], None]] = {
            "pre_run_cell": self._cell.note_start,
            "post_run_cell": self._after_cell,
        }
        self._lock = threading.RLock()
        # Only a front end can delete a subshell, so the next one is told of those left behind.
        self._abandoned: list[str] = []
        self._shell.kernel.comm_manager.register_target(TARGET, self._open)

    def close(self) -> None:
        progress.listeners.remove(self._shared.holder.give_way)
        self._shell.kernel.comm_manager.unregister_target(TARGET, self._open)
        for name in list(self.peers):
            self._drop(name, tell_panel=True)

    def _open(self, channel: Any, message: Json) -> None:
        self._cell.protect(message)
        match message["content"]["data"]:
            case {
                "version": int(version),
                "peer": str(name),
                "role": "main" | "quick" | "slow",
            } if version == VERSION:
                role = message["content"]["data"]["role"]
            case _:
                channel.close({"version": VERSION})
                return
        with self._lock:
            if not self.peers:
                for event, hook in self._hooks.items():
                    self._shell.events.register(event, hook)
            if name not in self.peers:
                self.peers[name] = Peer(self._shell, self._shared)
            peer = self.peers[name]
            if role in peer.comms:
                peer.comms[role].close()
            peer.comms[role] = channel
            peer.subshells += filter(None, [message["header"].get("subshell_id")])
            abandoned, self._abandoned = self._abandoned, []
        # on_msg would fire post_execute, where matplotlib closes a running cell's figures.
        channel.handle_msg = partial(self._answer, peer, channel)
        channel.on_close(lambda _: self._drop(name, tell_panel=False))
        channel.send(
            {"event": "opened", "abandoned": abandoned, "revision": peer.requests.revision}
        )

    def _drop(self, name: str, *, tell_panel: bool) -> None:
        with self._lock:
            if (peer := self.peers.pop(name, None)) is None:
                return
            if not self.peers:
                for event, hook in self._hooks.items():
                    self._shell.events.unregister(event, hook)
        for channel in peer.comms.values():
            if not tell_panel:
                # JupyterLab logs an error for each close of a comm that it no longer has.
                channel.publish_msg = lambda *_, **__: None
            channel.close()
            del channel.handle_msg
        peer.comms.clear()

    def _after_cell(self, result: Any) -> None:
        code = ""
        if result and not result.error_before_exec:
            # Only recent versions of IPython keep the Python that the cell became.
            kept = getattr(result.info, "transformed_cell", None)
            code = kept or self._shell.transform_cell(result.info.raw_cell)
        for name, peer in list(self.peers.items()):
            if peer.is_gone_after(code):
                self._abandoned += peer.subshells
                self._drop(name, tell_panel=True)

    def _answer(self, peer: Peer, channel: Any, message: Json) -> None:
        self._cell.protect(message)
        peer.heard()
        request = message["content"].get("data")
        request = request if isinstance(request, dict) else {}
        reply = {"id": request["id"] if type(request.get("id")) is int else None}
        try:
            is_main = channel is peer.comms.get("main")
            answer = peer.requests.answer(request.get("type"), request.get("params", {}), is_main)
            channel.send(reply | {"result": answer.result}, buffers=answer.buffers)
        except (Exception, KeyboardInterrupt):
            channel.send(reply | {"error": explained(sys.exception())})
