"""What an expression prints and displays. It has no cell, so it goes to the panel."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from arrayviz.jupyter.panel.protocol import Json

MOST_PRINTED = 10_000
_MOST_DISPLAYS = 20
_MOST_DISPLAYED_BYTES = 2**23
# Those that the panel can show, the best first.
_TYPES = ("image/png", "image/jpeg", "image/svg+xml", "text/html", "text/plain")


class Outputs:
    """The last of each. A flood would make the server drop the kernel's other messages too."""

    def __init__(self) -> None:
        self.is_capturing = False
        self._tail = ""
        self._printed = 0
        self._displays: dict[object, Json] = {}

    def report(self) -> Json:
        shown = {"printed": self._tail.encode(errors="backslashreplace").decode()}
        return shown | {"cut": self._printed > MOST_PRINTED, "displays": [*self._displays.values()]}

    @contextmanager
    def capturing(self, shell: Any) -> Iterator[None]:
        with ExitStack() as stack:
            self.is_capturing = True
            stack.callback(setattr, self, "is_capturing", False)
            stack.enter_context(redirect_stdout(_Stream(self, sys.stdout)))
            stack.enter_context(redirect_stderr(_Stream(self, sys.stderr)))
            if hasattr(shell, "kernel"):
                shell.display_pub.register_hook(self._on_display)
                stack.callback(shell.display_pub.unregister_hook, self._on_display)
            # Matplotlib shows its figures at this event. They would wait for the next cell's.
            stack.callback(shell.events.trigger, "post_execute")
            yield

    def write(self, text: str, stream: TextIO) -> None:
        """The first of it goes on to `stream`, for the panel to show while the expression runs."""
        if self._printed < MOST_PRINTED:
            stream.write(text[: MOST_PRINTED - self._printed])
        self._printed += len(text)
        self._tail = (self._tail + text[-MOST_PRINTED:])[-MOST_PRINTED:]

    def _on_display(self, message: Json) -> None:
        """Returns None, which keeps the message from being sent."""
        content, displays = message["content"], self._displays
        if message["header"]["msg_type"] == "clear_output":
            return displays.clear()
        key = content.get("transient", {}).get("display_id") or object()
        fitting = (
            each
            for each in _TYPES
            if 0 < len(content["data"].get(each, "")) <= _MOST_DISPLAYED_BYTES
        )
        if kind := next(fitting, None):
            displays[key] = {"type": kind, "data": content["data"][kind]}
        else:
            displays.pop(key, None)
        while len(displays) > _MOST_DISPLAYS or self._displayed_bytes() > _MOST_DISPLAYED_BYTES:
            del displays[next(iter(displays))]

    def _displayed_bytes(self) -> int:
        return sum(len(each["data"]) for each in self._displays.values())


class _Stream:
    """A logger or a progress bar may keep it, so afterwards it is the real stream again."""

    def __init__(self, outputs: Outputs, stream: TextIO) -> None:
        self._outputs, self._stream = outputs, stream

    def write(self, text: str) -> int:
        if not self._outputs.is_capturing:
            return self._stream.write(text)
        self._outputs.write(text, self._stream)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def flush(self) -> None:
        # Each flush would be a message. The kernel's own timer sends what is waiting.
        if not self._outputs.is_capturing:
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
