"""The work that JAX has been given and has not yet done.

A loop runs many steps ahead of its device, so its variables can be read only by waiting for them,
which costs it next to nothing. But a cell that has launched one long computation has other things
to get on with, and is not to be held for that.
"""

import math
import sys
import time
import weakref
from typing import Any

# How long to wait for work of which it is not yet known which kind it is.
_TRIAL_SECONDS = 0.2


class Backlog:
    def __init__(self) -> None:
        # An array that was not ready at the last moment, if there was one.
        self._outstanding: weakref.ref[Any] | None = None
        self._wait_until = math.inf

    def begin_moment(self, must_wait: bool) -> None:
        reference, self._outstanding = self._outstanding, None
        if reference is None:
            patience = _TRIAL_SECONDS
        elif self.unfinished_in(reference()):
            patience = 0
        else:
            # That work has given way to new work, as in a loop.
            patience = math.inf
        self._wait_until = math.inf if must_wait else time.monotonic() + patience

    def unfinished_in(self, value: object) -> list[Any]:
        if "jax" not in sys.modules:
            return []
        from arrayviz.backends.jax import LIBRARY as JAX
        from arrayviz.jupyter.panel.rows import arrays_in

        found = [each for each in JAX.leaves(arrays_in(value)[0]) if not JAX.is_ready(each)]
        if found and self._outstanding is None:
            self._outstanding = weakref.ref(found[0])
        return found

    def wait_for(self, unfinished: list[Any]) -> bool:
        """False if they are not worth waiting for."""
        if not unfinished:
            return True
        from arrayviz.backends.devices import poll

        if self._wait_until == math.inf:
            # This ends the moment that the device does, which polling would not.
            sys.modules["jax"].block_until_ready(unfinished)
        poll(lambda: time.monotonic() > self._wait_until or _are_ready(unfinished))
        return _are_ready(unfinished)


def _are_ready(arrays: list[Any]) -> bool:
    return all(each.is_ready() for each in arrays)
