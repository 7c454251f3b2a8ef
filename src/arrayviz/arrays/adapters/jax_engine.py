"""Runs kernels on one JAX shard, fused, on the device that holds it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from arrayviz.arrays.boxes import Box, shape_of, start_of
from arrayviz.arrays.device import Kernel
from arrayviz.arrays.records import Index, Values


@dataclass(frozen=True)
class JaxEngine:
    data: Any

    @property
    def box_elements(self) -> int:
        # XLA's CPU back end does not fuse into reductions, so its temporaries are real.
        return 2**20 if next(iter(self.data.devices())).platform == "cpu" else 2**28

    def run(self, kernel: Kernel, box: Box, *constants: object) -> dict[str, Values]:
        with _neutral_settings():
            found = _run(self.data, start_of(box), shape_of(box), kernel, constants)
            return dict(jax.device_get(found))

    def gather(self, indices: Sequence[Values]) -> Values:
        shape = np.broadcast_shapes(*(each.shape for each in indices))
        count = int(np.prod(shape))
        # Padded to a power of two, so that few sizes need compiling.
        padding = (0, max(64, 1 << (count - 1).bit_length()) - count)
        points = tuple(np.pad(np.broadcast_to(each, shape).ravel(), padding) for each in indices)
        with _neutral_settings():
            return np.array(_gather(self.data, points)).ravel()[:count].reshape(shape)


@contextmanager
def _neutral_settings() -> Iterator[None]:
    """Keeps the user's mesh, guards and checks from the kernels, in this thread alone.

    x64 is on so that 64-bit arrays are not narrowed and indices reach past 2**31.
    """
    with (
        jax.core.eval_context(),
        jax.set_mesh(None),
        jax.enable_x64(True),
        jax.disable_jit(False),
        jax.debug_nans(False),
        jax.debug_infs(False),
        jax.log_compiles(False),
        jax.transfer_guard("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield


@partial(jax.jit, static_argnums=(2, 3, 4))
def _run(data: Any, start: Index, shape: Index, kernel: Kernel, constants: Any) -> Any:
    values = data if shape == data.shape else jax.lax.dynamic_slice(data, start, shape)
    if values.dtype.itemsize < 4:
        is_float = jnp.issubdtype(values.dtype, jnp.floating)
        values = values.astype(jnp.float32 if is_float else jnp.int32)
    return kernel(jnp, values, *constants)


@jax.jit
def _gather(data: Any, points: tuple[Any, ...]) -> Any:
    return data[points]
