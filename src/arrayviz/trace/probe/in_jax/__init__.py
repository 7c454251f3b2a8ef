"""Probing JAX.

The call runs as it always would, with each primitive intercepted. An eager one is measured by the
kernels of `arrays`. One with a body, such as `jit` or `scan`, is compiled again with its
measurements inside, once for each body.
"""

from arrayviz.trace.probe.in_jax.watcher import watching

__all__ = ["watching"]
