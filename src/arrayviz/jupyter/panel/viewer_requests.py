"""What a viewer can ask. labextension/src/kernel/viewing.ts has the types of the messages.

This loads with the extension, so it imports what it needs when it is asked.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from arrayviz.jupyter.panel.protocol import Binary, Json, Path, Refusal

if TYPE_CHECKING:
    from arrayviz.jupyter.panel.viewing import View


class ViewerRequests:
    NAMES = ("frame", "locate", "find")

    def __init__(self, at: Callable[[Path], object]) -> None:
        self._at = at

    def _view(self, path: Path, cut: str, unit: str) -> "View":
        value = self._at(path)
        from arrayviz.jupyter.panel.tables import view_of

        return view_of(value, cut, unit)

    def frame(
        self,
        path: Path,
        cut: str = "",
        unit: str = "",
        windows: list[list[list[int]]] | None = None,
        mode: str = "grid",
        along: int | None = None,
        scale: str = "auto",
        fit: bool = False,
    ) -> Binary:
        view = self._view(path, cut, unit)
        from arrayviz.jupyter.panel.frames import frame_of

        return frame_of(view, windows or [], mode, along, scale, fit)

    def locate(self, path: Path, index: list[int], cut: str = "") -> Json:
        view = self._view(path, cut, "")
        from arrayviz.jupyter.panel.places import places_of

        if view.inside(index) is None:
            raise Refusal(f"The shape has changed to {view.summary.shape}.")
        return {"places": places_of(view, index)}

    def find(
        self, path: Path, what: str, cut: str = "", unit: str = "", after: list[int] | None = None
    ) -> Json:
        view = self._view(path, cut, unit)
        return {"index": view.find(what, after), "shape": view.shape}
