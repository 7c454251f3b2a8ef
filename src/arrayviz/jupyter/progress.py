"""Shows the progress of a long read, and takes it away afterwards."""

import sys
import threading
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.display import display


class ProgressLine:
    def __init__(self, shell: InteractiveShell) -> None:
        self._in_kernel = hasattr(shell, "kernel")
        self._handle: Any = None

    def __call__(self, share: float | None) -> None:
        # Work in other threads belongs to no cell.
        if threading.current_thread() is not threading.main_thread():
            return
        text = "" if share is None else f"Reading values: {share:.0%}. Interrupt to skip."
        if self._in_kernel:
            self._update_output(text)
        elif sys.stderr.isatty():
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)

    def _update_output(self, text: str) -> None:
        bundle = {"text/plain": text}
        if self._handle is None:
            self._handle = display(bundle, raw=True, display_id=True)
        else:
            self._handle.update(bundle, raw=True)
        if not text:
            self._handle = None
