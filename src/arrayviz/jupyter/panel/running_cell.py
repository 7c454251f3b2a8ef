"""Keeps a request on a subshell from disturbing the cell that the main shell is running."""

import asyncio
import threading
from contextvars import copy_context
from typing import Any

from IPython.core.displaypub import CapturingDisplayPublisher

from arrayviz.jupyter.panel.protocol import Json


def is_running(shell: Any) -> bool:
    return shell.displayhook.exec_result is not None


class RunningCell:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._request: Json | None = None
        # ipykernel calls this for every message, so under `%%capture` it would answer none.
        if not hasattr(CapturingDisplayPublisher, "set_parent"):
            CapturingDisplayPublisher.set_parent = lambda *_: None  # type: ignore[attr-defined]

    def note_start(self, _: object) -> None:
        self._request = self._shell.get_parent()

    def protect(self, message: Json) -> None:
        if threading.current_thread() is threading.main_thread() or not is_running(self._shell):
            return
        if self._request:
            # ipykernel gives the output of the cell's threads to the latest request on any shell.
            copy_context().run(self._shell.set_parent, self._request)
        # The kernel is about to announce "idle", which front ends take to mean all of it.
        asyncio.get_running_loop().call_soon(self._announce_busy, message)

    def _announce_busy(self, message: Json) -> None:
        self._announce("busy", message)
        if not is_running(self._shell):
            # The cell's own "idle" may have gone out first.
            self._announce("idle", message)

    def _announce(self, state: str, message: Json) -> None:
        kernel = self._shell.kernel
        kernel.session.send(kernel.iopub_socket, "status", {"execution_state": state}, message)
