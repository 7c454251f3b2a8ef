"""Reads that the user has asked for and waits for: their progress, and stopping them."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from arrayviz.arrays import progress
from arrayviz.jupyter.panel.protocol import Json, Refusal


class _Stopped(BaseException):
    """Like an interrupt, it must pass the handlers that turn an error into a line on a card."""


class LongReads:
    """A panel has one at a time, since they all come on its slow comm."""

    NAMES = ("stop",)

    def __init__(self, tell: Callable[[Json], None]) -> None:
        self._tell = tell
        self._reader: threading.Thread | None = None
        self._is_stopped = False

    @contextmanager
    def followed(self) -> Iterator[None]:
        self._reader, self._is_stopped = threading.current_thread(), False
        progress.listeners.append(self._on_progress)
        try:
            yield
        except _Stopped:
            raise Refusal("Stopped.") from None
        finally:
            progress.listeners.remove(self._on_progress)

    def stop(self) -> Json:
        self._is_stopped = True
        return {}

    def _on_progress(self, share: float | None) -> None:
        if share is not None and threading.current_thread() is self._reader:
            if self._is_stopped:
                raise _Stopped
            self._tell({"event": "progress", "share": share})
