"""Who is calling: the one place where Quantity reads the call stack.

JAX tells a pytree nothing about the transformation that flattens it, and NumPy and JAX give an
array no way to know what it is being converted for. A stack that matches nothing here gets the
usual treatment, and each case has a test that fails if its library changes.
"""

import sys
from contextlib import suppress
from functools import cache
from types import CodeType, FrameType
from typing import Any

import astropy.units as u
import numpy as np

# A transformation's outermost frames, which are the same for every function that it runs.
_ENTRY = 3
_ASTROPY_CONSTRUCTOR = u.Quantity.__new__.__code__


def is_astropy_constructor() -> bool:
    """For `__array__`. The constructor has read `.unit`, so bare values lose nothing."""
    return sys._getframe(2).f_code is _ASTROPY_CONSTRUCTOR


def is_histogram() -> bool:
    """For `__array__`: matplotlib's `hist`, with a list of samples. It keeps a subclass."""
    return sys._getframe(2).f_code.co_name == "_reshape_2D"


def is_argument_check() -> bool:
    """For `__jax_array__`: a function of jax.numpy, and not an operator."""
    return sys._getframe(2).f_code.co_name == "_arraylike"


def is_waiting() -> bool:
    """For a pytree's flatten function: `jax.block_until_ready`, by way of `tree_leaves`."""
    frame = sys._getframe(2).f_back
    return frame is not None and frame.f_code.co_name == "block_until_ready" and _is_jax(frame)


class _Seen(Exception):
    """Ends a probe before anything is compiled."""


def _caller() -> FrameType | None:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return frame


def _module(frame: FrameType | None) -> str:
    return str(frame.f_globals.get("__name__", "")) if frame else ""


def _is_jax(frame: FrameType) -> bool:
    return _module(frame).startswith("jax.")


def _jax_frames() -> list[CodeType]:
    """The JAX frames that lead straight to this package, outermost first."""
    frame = _caller()
    codes = []
    while frame and _is_jax(frame):
        codes.append(frame.f_code)
        frame = frame.f_back
    return codes[::-1]


@cache
def _frames_of(name: str) -> list[CodeType]:
    """How a transformation's calls look on the stack, from one run on a probe."""
    import jax

    found = []

    def probe(_: Any) -> None:
        found.extend(_jax_frames())
        raise _Seen

    x = np.zeros(1, np.float32)
    with jax.disable_jit(False), suppress(_Seen):
        if name == "jvp":
            jax.jvp(probe, (x,), (x,))
        elif name == "lower":
            jax.jit(probe).lower(x)
        getattr(jax, name)(probe)(x)
    return found


def _through_equinox() -> set[str]:
    """The functions by which `filter_jit` came to map over a pytree, if one did."""
    frame, names = _caller(), set()
    while frame and _module(frame) in ("jax._src.tree_util", "equinox._filters"):
        names.add(frame.f_code.co_name)
        frame = frame.f_back
    return names if _module(frame) == "equinox._jit" else set()


def can_rescale() -> bool:
    """Whether the caller will use the leaf that it gets, and can compute a new one.

    `jvp` flattens its result after its trace has ended. `jit` flattens its first result again only
    for the structure, which it puts around the raw leaves of every later call. equinox joins a
    result with its static half, which has the scale as it was traced.
    """
    from jax.extend.core import take_current_trace

    with take_current_trace() as trace:
        if trace is None:
            return False
    if "combine" in _through_equinox():
        return False
    inner = _jax_frames()[-2:]
    if inner and inner[-1].co_name == "reflatten_outputs_for_dispatch":
        return False
    return not inner or inner[:1] != _frames_of("jvp")[_ENTRY : _ENTRY + 1]


def keeps_any_structure() -> bool:
    """True for `jit` and `vmap`, which compare the structure of a result with nothing."""
    if _through_equinox():
        return True
    entry = _jax_frames()[:_ENTRY]
    return len(entry) == _ENTRY and any(
        entry == _frames_of(name)[:_ENTRY] for name in ("jit", "vmap", "lower")
    )
