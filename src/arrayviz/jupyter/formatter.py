"""Puts arrayviz in front of IPython's display formatter.

IPython chooses printers by type, but whether a container gets a table depends on what is in it,
and any class can be a dataclass or a pytree. IPython would also go on to call `repr` and
`_repr_latex_`, which raise or hang for some arrays. So the formatter's `format` is wrapped, and
every object that is not ours goes to it untouched. The display hook is wrapped too, only to tell
a cell's output from what `display` is given.
"""

import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

from IPython.core.interactiveshell import InteractiveShell

from arrayviz.jupyter.output import with_history
from arrayviz.jupyter.recognition import record_for
from arrayviz.jupyter.settings import ArrayViz
from arrayviz.record import Record

if TYPE_CHECKING:
    from arrayviz.render.nodes import Block

Bundle = dict[str, Any]


class _Wrapping:
    """Puts `wrapper` in the place of one object's method, which is then `inner`."""

    def __init__(self, owner: object, name: str, wrapper: Callable[..., Any]) -> None:
        self._owner, self._name, self._wrapper = owner, name, wrapper
        self.inner = getattr(owner, name)
        self._was_wrapped = name in vars(owner)
        setattr(owner, name, wrapper)

    def remove(self) -> None:
        # If something else has wrapped this one since, it stays in the chain.
        if getattr(self._owner, self._name) is not self._wrapper:
            return
        if self._was_wrapped:
            setattr(self._owner, self._name, self.inner)
        else:
            delattr(self._owner, self._name)


class ArrayFormatter:
    def __init__(self, shell: InteractiveShell, settings: ArrayViz) -> None:
        self._formatter = cast(Any, shell.display_formatter)
        self._shell, self._settings = shell, settings
        # Importing the class would take longer than all the rest of loading.
        terminal = sys.modules.get("IPython.terminal.interactiveshell")
        self._in_terminal = terminal and isinstance(shell, terminal.TerminalInteractiveShell)
        self._active = True
        # The output of a cell, for as long as it is being formatted.
        self._output: object = None
        self._format = _Wrapping(self._formatter, "format", self)
        self._hook = _Wrapping(shell.displayhook, "compute_format_data", self._format_output)

    def remove(self) -> None:
        self._active = False
        self._format.remove()
        self._hook.remove()

    def _format_output(self, output: object) -> Any:
        self._output = output
        try:
            return self._hook.inner(output)
        finally:
            self._output = None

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
            return self._format.inner(obj, include=include, exclude=exclude)
        wanted = [
            media_type
            for media_type in ("text/plain", "text/html")
            if self._formatter.formatters[media_type].enabled
            and (not include or media_type in include)
            and media_type not in (exclude or ())
        ]
        if obj is self._output and obj is not record and self._settings.history:
            # Nobody asked for the history, so a failure in it must not cost them the card.
            with suppress(Exception):
                return self._bundle(with_history(obj, record, self._shell), wanted), {}
        try:
            return self._bundle(record, wanted), {}
        except Exception as error:
            from arrayviz.arrays.brief import reason
            from arrayviz.render.nodes import Line

            return self._bundle(Line([f"{type(record).__name__} {reason(error)}"]), wanted), {}

    def _bundle(self, shown: "Record | Block", media_types: list[str]) -> Bundle:
        from arrayviz.render import display

        as_text = display.as_terminal if self._in_terminal else display.as_text
        renderers = {"text/plain": as_text, "text/html": display.as_html}
        nodes = display.view(shown) if isinstance(shown, Record) else shown
        return {media_type: renderers[media_type](nodes) for media_type in media_types}
