"""Statistics inside a compiled program, which the turns of a loop can merge in constant memory.

The kernels of `arrays` choose between a quick and a careful round on the host, which a program
cannot wait for. Their careful one alone takes over twice as long as this one, to compile and to
run, and a program has one for each line.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from arrayviz.trace.probe.errors import distance

NEVER = np.int32(2**31 - 1)
# The columns of `Tallies.counts`.
FINITE, NAN, ZEROS, RUNS = range(4)


class Tallies(NamedTuple):
    """Each field has an axis over stretches of turns, and one over values."""

    # In the values' own dtype, so that integers stay exact.
    low: Any
    high: Any
    # The mean is their sum, as in `arrays.tally`.
    origin: Any
    offset: Any
    std: Any
    max_abs: Any
    error: Any
    # The first turn with a NaN or an infinity.
    first_bad: Any
    # With one more axis. `carries` counts the times that `counts` has passed 2**32.
    counts: Any
    carries: Any

    def totals(self, dtype: Any) -> Any:
        return self.carries.astype(dtype) * 2.0**32 + self.counts.astype(dtype)


@jax.jit
def tally(value: jax.Array, twin: jax.Array | None) -> Tallies:
    x = _as_numbers(value)
    x = jnp.abs(x) if jnp.iscomplexobj(x) else x
    if jnp.issubdtype(x.dtype, jnp.floating):
        found = _of_floats(x)
    else:
        limits = jnp.iinfo(x.dtype)
        low, high = x.min(initial=x.dtype.type(limits.max)), x.max(initial=x.dtype.type(limits.min))
        start, floats = jnp.clip(jnp.zeros_like(low), low, high), f"float{limits.bits}"
        found = _of_floats((x - start).astype(floats))
        found = found._replace(
            low=low,
            high=high,
            origin=start.astype(floats),
            offset=found.origin + found.offset,
            counts=found.counts.at[ZEROS].set(jnp.sum(x == 0, dtype=np.uint32)),
        )
    if twin is not None and value.size:
        gap, error = (each.astype(found.std.dtype) for each in errors(value, twin))
        found = found._replace(max_abs=gap, error=error)
    return Tallies(*(each[None, None] for each in found))


@jax.jit
def errors(value: jax.Array, twin: jax.Array) -> tuple[jax.Array, jax.Array]:
    dtype = twin.dtype if jnp.issubdtype(twin.dtype, jnp.inexact) else np.float32
    return distance(jnp, value.astype(dtype), twin.astype(dtype))


def _as_numbers(value: jax.Array) -> jax.Array:
    if value.dtype.itemsize >= 4:
        return value
    return value.astype(np.float32 if jnp.issubdtype(value.dtype, jnp.floating) else np.int32)


def _range_and_counts(x: jax.Array) -> tuple[jax.Array, jax.Array, list[jax.Array]]:
    """The least and largest finite values, and the counts of finite values, NaNs and zeros.

    They are found from the floats' bits, since XLA on a CPU reduces integers ten times as fast as
    floats, and takes subnormal floats for zeros.
    """
    integer = np.dtype(f"int{8 * x.itemsize}")
    limits, infinity = np.iinfo(integer), np.array(math.inf, x.dtype).view(integer)
    bits = lax.bitcast_convert_type(x, integer)
    magnitude = bits & limits.max
    finite = magnitude < infinity
    # These integers are in the same order as the floats.
    rank = jnp.where(bits < 0, -magnitude, magnitude)
    flags = finite, magnitude > infinity, magnitude == 0
    least, most, *counts = lax.reduce(
        (
            jnp.where(finite, rank, infinity),
            jnp.where(finite, rank, -infinity),
            *(each.astype(np.uint32) for each in flags),
        ),
        (infinity, -infinity, *np.zeros(3, np.uint32)),
        lambda a, b: (lax.min(a[0], b[0]), lax.max(a[1], b[1]), *map(lax.add, a[2:], b[2:])),
        range(x.ndim),
    )
    low, high = (
        lax.bitcast_convert_type(jnp.where(each < 0, -each | limits.min, each), x.dtype)
        for each in (least, most)
    )
    return low, high, counts


def _of_floats(x: jax.Array) -> Tallies:
    """A pass for the range and the counts, one for a rough mean, and one for moments about that."""
    low, high, counts = _range_and_counts(x)
    count = jnp.maximum(counts[FINITE], 1).astype(x.dtype)
    # Deviations are scaled so that their squares neither overflow nor vanish.
    bound = float(jnp.finfo(x.dtype).max) / 2**10
    scale = jnp.clip(high * 0.5 - low * 0.5, 1 / bound, bound)

    def deviations(origin: jax.Array) -> jax.Array:
        return jnp.where(jnp.isfinite(x), (x * 0.5 - origin * 0.5) / scale, 0)

    def in_range(value: jax.Array) -> jax.Array:
        return jnp.where(counts[FINITE] > 0, jnp.clip(value, low, high), 0)

    start = in_range(jnp.zeros_like(low))
    origin = in_range(start + deviations(start).sum() / count * scale * 2)
    scaled = deviations(origin)
    mean, mean_square = scaled.sum() / count, (scaled * scaled).sum() / count
    std = jnp.sqrt(jnp.maximum(mean_square - mean * mean, 0)) * scale * 2
    first_bad = jnp.where(counts[FINITE] < np.uint32(x.size), np.int32(0), NEVER)
    all_counts, zero = jnp.stack([*counts, np.uint32(1)]), jnp.zeros_like(std)
    moments = origin, mean * scale * 2, std
    return Tallies(low, high, *moments, zero, zero, first_bad, all_counts, all_counts * 0)


def empty(like: Tallies, stretches: int) -> Tallies:
    """Tallies of no run, for the same values as `like`, which may be shapes alone."""
    zeros = Tallies(*(jnp.zeros((stretches, *each.shape[1:]), each.dtype) for each in like))
    dtype = like.low.dtype
    is_float = jnp.issubdtype(dtype, jnp.floating)
    least, most = (-math.inf, math.inf) if is_float else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return zeros._replace(
        low=jnp.full_like(zeros.low, dtype.type(most)),
        high=jnp.full_like(zeros.high, dtype.type(least)),
        first_bad=jnp.full_like(zeros.first_bad, NEVER),
    )


def merged(xp: Any, a: Tallies, b: Tallies) -> Tallies:
    """`xp` is `jax.numpy` in a loop, and NumPy for what has been fetched."""
    in_a, in_b = (each.totals(a.std.dtype)[..., FINITE] for each in (a, b))
    share_a, share_b = (each / xp.maximum(in_a + in_b, 1) for each in (in_a, in_b))
    origin = xp.where(in_a > 0, a.origin, b.origin)
    step = xp.where(in_b > 0, b.origin - origin + b.offset - a.offset, 0)
    within = xp.hypot(xp.sqrt(share_a) * a.std, xp.sqrt(share_b) * b.std)
    counts = a.counts + b.counts
    return Tallies(
        xp.minimum(a.low, b.low),
        xp.maximum(a.high, b.high),
        origin,
        a.offset + share_b * step,
        xp.hypot(within, xp.sqrt(share_a * share_b) * step),
        xp.maximum(a.max_abs, b.max_abs),
        xp.maximum(a.error, b.error),
        xp.minimum(a.first_bad, b.first_bad),
        counts,
        a.carries + b.carries + (counts < a.counts).astype(np.uint32),
    )
