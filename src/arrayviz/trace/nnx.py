"""Letting flax NNX modules change while JAX is being watched."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from unittest.mock import patch


@contextmanager
def unseen_by_flax(watch: AbstractContextManager[None]) -> Iterator[None]:
    """Enters `watch`, a trace that passes real values through, and hides it from flax.

    NNX lets a module change only under the trace that made it, so that no tracer leaks into its
    state. A watch makes no tracers, so to flax it can count as the trace outside it.
    """
    if (tracers := sys.modules.get("flax.nnx.tracers")) is None:
        with watch:
            yield
        return
    current = tracers.current_jax_trace
    outside = current()
    with watch:
        own = current()
        with patch.object(
            tracers, "current_jax_trace", lambda: outside if current() == own else current()
        ):
            yield
