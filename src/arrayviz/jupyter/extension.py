"""What `%load_ext arrayviz` and `%unload_ext arrayviz` do."""

from contextlib import ExitStack
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import Magics

from arrayviz.arrays import progress
from arrayviz.jupyter.completer import units_matcher
from arrayviz.jupyter.formatter import ArrayFormatter
from arrayviz.jupyter.magics import magics_classes
from arrayviz.jupyter.progress import ProgressLine
from arrayviz.jupyter.recognition import catch_all_printer
from arrayviz.jupyter.settings import ArrayViz

# For each shell, the steps that undo loading.
_loaded: dict[InteractiveShell, ExitStack] = {}


def load(shell: InteractiveShell) -> None:
    if shell in _loaded:
        return
    with ExitStack() as undo:
        settings = ArrayViz(parent=shell)
        _append(shell.configurables, settings, undo)
        _append(progress.listeners, ProgressLine(shell), undo)
        _append(shell.Completer.custom_matchers, units_matcher(shell), undo)
        undo.callback(ArrayFormatter(shell, settings).remove)
        for magics_class in magics_classes():
            _register(shell, magics_class, undo)
        if hasattr(shell, "kernel"):
            from arrayviz.jupyter.panel.server import Server

            undo.callback(Server(shell).close)
        _loaded[shell] = undo.pop_all()
    assert shell.display_formatter
    if (printer := catch_all_printer(shell.display_formatter)) and not settings.override:
        # Otherwise loading would seem to have done nothing.
        package = str(getattr(printer, "__module__", "another printer")).partition(".")[0]
        print(
            f"arrayviz leaves arrays to {package}, which displays every object. "
            "For cards and tables, run %config ArrayViz.override = True"
        )


def unload(shell: InteractiveShell) -> None:
    _loaded.pop(shell, ExitStack()).close()


def _append(items: Any, item: object, undo: ExitStack) -> None:
    items.append(item)
    undo.callback(items.remove, item)


def _register(shell: InteractiveShell, magics_class: type[Magics], undo: ExitStack) -> None:
    manager: Any = shell.magics_manager
    magics = magics_class(shell)
    configurables: list[Any] = shell.configurables
    undo.callback(configurables.remove, magics)
    undo.callback(manager.registry.pop, magics_class.__name__, None)
    for kind, by_name in magics.magics.items():
        table = manager.magics[kind]
        for name in by_name:
            if name in table:
                undo.callback(table.update, {name: table[name]})
            else:
                undo.callback(table.pop, name, None)
    manager.register(magics)
