"""Which of JAX's transformations is flattening a pytree.

JAX does not say. So each is run once on a probe, to learn how its calls look on the stack. A stack
that matches none gets the usual treatment.
"""

import sys
from contextlib import suppress
from functools import cache
from types import CodeType, FrameType
from typing import Any

import jax
import numpy as np
from jax.extend.core import take_current_trace

from arrayviz.units.libraries import Function

# A transformation's outermost frames, which are the same for every function that it runs.
_ENTRY = 3


class _Seen(Exception):
    """Ends a probe before anything is compiled."""


def _jax_frames() -> list[CodeType]:
    """The JAX frames that lead straight to this package, outermost first."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    codes = []
    while frame and frame.f_globals.get("__name__", "").startswith("jax."):
        codes.append(frame.f_code)
        frame = frame.f_back
    return codes[::-1]


@cache
def _frames_of(transform: Function) -> list[CodeType]:
    found = []

    def probe(_: Any) -> None:
        found.extend(_jax_frames())
        raise _Seen

    x = np.zeros(1, np.float32)
    with jax.disable_jit(False), suppress(_Seen):
        if transform is jax.jvp:
            jax.jvp(probe, (x,), (x,))
        transform(probe)(x)
    return found


def can_compute() -> bool:
    """False where `jvp` flattens its result, which it does after its trace has ended."""
    with take_current_trace() as trace:
        if trace is None:
            return False
    inner = _jax_frames()[-2:]
    return not inner or inner[:1] != _frames_of(jax.jvp)[_ENTRY : _ENTRY + 1]


def keeps_any_structure() -> bool:
    """True for `jit` and `vmap`, which compare the structure of a result with nothing."""
    entry = _jax_frames()[:_ENTRY]
    return len(entry) == _ENTRY and any(
        entry == _frames_of(transform)[:_ENTRY] for transform in (jax.jit, jax.vmap)
    )
