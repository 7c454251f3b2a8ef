"""Changes to how JAX traces, for the length of one watched call."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from unittest.mock import patch

import jax
from jax.extend import core


@cache
def _cache_key(purpose: Hashable) -> Any:
    return jax.make_user_context(False)


@contextmanager
def tracing_again(purpose: Hashable) -> Iterator[None]:
    """JAX reuses only the traces that were made for the same purpose."""
    with _cache_key(purpose)(True):
        yield


@cache
def _not_inlined() -> Any:
    return jax.make_jaxpr(jax.jit(lambda x: -x))(1.0).eqns[0].params["inline"]


@contextmanager
def keeping_constants() -> Iterator[None]:
    """Keeps Python's floats in a jaxpr as they were written.

    When JAX inlines `x * 0.999` for a bfloat16 `x`, it rounds the constant: the jaxpr has `x * 1`.
    """
    jit, not_inlined = core.primitives.jit_p, _not_inlined()

    def bind(*args: Any, **params: Any) -> Any:
        if any(isinstance(each, float) for each in args):
            params["inline"] = not_inlined
        return type(jit).bind(jit, *args, **params)

    with tracing_again("constants"), patch.object(jit, "bind", bind):
        yield
