"""The work that JAX has been given and has not yet done.

A loop runs many steps ahead of its device, so its variables can be read only by waiting for them,
which costs it next to nothing. But a cell that has launched one long computation has other things
to get on with, and is not to be held for that.
"""

import sys
import weakref
from typing import Any


class Backlog:
    def __init__(self) -> None:
        # Whether the work that was outstanding at the last moment has given way to new work.
        self.is_a_loops = False
        self._outstanding: weakref.ref[Any] | None = None

    def begin_moment(self) -> None:
        reference, self._outstanding = self._outstanding, None
        array = reference and reference()
        self.is_a_loops = reference is not None and not self.unfinished_in(array)

    def unfinished_in(self, value: object) -> list[Any]:
        if "jax" not in sys.modules:
            return []
        from arrayviz.jupyter.panel.devices import JAX
        from arrayviz.jupyter.panel.rows import arrays_in

        found = [each for each in JAX.leaves(arrays_in(value)[0]) if not JAX.is_ready(each)]
        if found and self._outstanding is None:
            self._outstanding = weakref.ref(found[0])
        return found

    def wait(self, unfinished: list[Any]) -> None:
        for each in unfinished:
            each.block_until_ready()
