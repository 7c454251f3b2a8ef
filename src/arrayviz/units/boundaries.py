"""Whether `jit` or `vmap` itself is flattening a pytree.

Those two compare the structure of a result with nothing, so it can keep a pending scale. JAX does
not tell a pytree who flattens it. So each is run once on a probe, to learn how its calls look on
the stack. Any other stack counts as one that compares structures.
"""

import sys
from contextlib import suppress
from functools import cache
from types import CodeType, FrameType

import jax
import numpy as np

_DEPTH = 3


class _Seen(Exception):
    """Ends a probe before anything is traced or compiled."""


def _entry(frame: FrameType | None) -> tuple[CodeType, ...]:
    """The outermost few of the JAX frames that lead straight to `frame`."""
    codes = []
    while frame and frame.f_globals.get("__name__", "").startswith("jax."):
        codes.append(frame.f_code)
        frame = frame.f_back
    return tuple(codes[-_DEPTH:])


@cache
def _entries() -> frozenset[tuple[CodeType, ...]]:
    found = set()

    def probe(_: object) -> None:
        found.add(_entry(sys._getframe(1)))
        raise _Seen

    with jax.disable_jit(False):
        for transform in (jax.jit, jax.vmap):
            with suppress(_Seen):
                transform(probe)(np.zeros(1, np.float32))
    return frozenset(entry for entry in found if len(entry) == _DEPTH)


def keeps_any_structure() -> bool:
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return _entry(frame) in _entries()
