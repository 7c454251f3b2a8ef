"""Puts arrayviz in front of IPython's display formatter.

IPython chooses printers by type, but whether a container gets a table depends on what is in it,
and any class can be a dataclass or a pytree. IPython would also go on to call `repr` and
`_repr_latex_`, which raise or hang for some arrays. So the formatter's `format` is wrapped, and
every object that is not ours goes to it untouched.
"""

import sys
from collections.abc import Collection
from typing import Any, cast

from IPython.core.interactiveshell import InteractiveShell

from arrayviz.jupyter.recognition import record_for
from arrayviz.jupyter.settings import ArrayViz
from arrayviz.record import Record

Bundle = dict[str, Any]


class ArrayFormatter:
    def __init__(self, shell: InteractiveShell, settings: ArrayViz) -> None:
        self._formatter = cast(Any, shell.display_formatter)
        self._settings = settings
        # Importing the class would take longer than all the rest of loading.
        terminal = sys.modules.get("IPython.terminal.interactiveshell")
        self._in_terminal = terminal and isinstance(shell, terminal.TerminalInteractiveShell)
        self._next = self._formatter.format
        self._was_wrapped = "format" in vars(self._formatter)
        self._active = True
        self._formatter.format = self

    def remove(self) -> None:
        # If something else has wrapped this one since, it stays in the chain and passes all on.
        self._active = False
        if self._formatter.format is not self:
            return
        if self._was_wrapped:
            self._formatter.format = self._next
        else:
            del self._formatter.format

    def __call__(
        self,
        obj: object,
        include: Collection[str] | None = None,
        exclude: Collection[str] | None = None,
    ) -> Any:
        try:
            record = record_for(obj, self._settings, self._formatter) if self._active else None
        except Exception:
            # Even its type misbehaves, so it is no array.
            record = None
        if record is None:
            return self._next(obj, include=include, exclude=exclude)
        wanted = [
            media_type
            for media_type in ("text/plain", "text/html")
            if self._formatter.formatters[media_type].enabled
            and (not include or media_type in include)
            and media_type not in (exclude or ())
        ]
        return self._bundle(record, wanted), {}

    def _bundle(self, record: Record, media_types: list[str]) -> Bundle:
        from arrayviz.arrays.brief import reason
        from arrayviz.render import display
        from arrayviz.render.nodes import Line

        as_text = display.as_terminal if self._in_terminal else display.as_text
        renderers = {"text/plain": as_text, "text/html": display.as_html}
        try:
            nodes = display.view(record)
            return {media_type: renderers[media_type](nodes) for media_type in media_types}
        except Exception as error:
            nodes = Line([f"{type(record).__name__} {reason(error)}"])
            return {media_type: renderers[media_type](nodes) for media_type in media_types}
