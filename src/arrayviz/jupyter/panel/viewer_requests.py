"""What a viewer can ask. labextension/src/kernel/viewing.ts has the types of the messages.

This loads with the extension, so it imports what it needs when it is asked.
"""

from typing import TYPE_CHECKING

from IPython.core.interactiveshell import InteractiveShell

from arrayviz.jupyter.panel.protocol import Binary, Json, Path

if TYPE_CHECKING:
    from arrayviz.jupyter.panel.viewing import View


class ViewerRequests:
    NAMES = ("layout", "window", "find")

    def __init__(self, shell: InteractiveShell) -> None:
        self._shell = shell

    def _view(self, path: Path, cut: str, unit: str = "") -> "View":
        from arrayviz.jupyter.panel.paths import resolve
        from arrayviz.jupyter.panel.viewing import View

        return View(resolve(self._shell.user_ns, path), cut, unit)

    def layout(self, path: Path, cut: str, unit: str) -> Json:
        return self._view(path, cut, unit).layout()

    def window(
        self, path: Path, cut: str, unit: str, shape: list[int], spans: list[list[int]]
    ) -> Binary:
        from arrayviz.jupyter.panel.encoding import encoded

        view = self._view(path, cut, unit)
        view.require_shape(shape)
        return encoded(view.window(spans), view.digits)

    def find(
        self, path: Path, cut: str, shape: list[int], what: str, after: list[int] | None
    ) -> Json:
        view = self._view(path, cut)
        view.require_shape(shape)
        return {"index": view.find(what, after)}
