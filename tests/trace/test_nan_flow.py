"""Blame against an independent truth: put in one NaN at a time, and see which reach the result."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import arrayviz as av

KERNEL = np.ones((2, 1, 2, 2), np.float32)
ORDER = np.array([2, 0, 3, 1])


def convolved(x):
    images = jnp.stack([x, x.T])[None]
    return lax.conv_general_dilated(
        images, KERNEL, (1, 2), "SAME", rhs_dilation=(2, 1), feature_group_count=2
    )


FUNCTIONS = {
    "roll": lambda x: jnp.roll(x, 1, 0) + jnp.tril(x),
    "tile": lambda x: jnp.repeat(jnp.tile(x, (2, 1)), 2, 1),
    "split": lambda x: jnp.split(x, 2)[1] + jnp.unstack(x)[0],
    "reflect": lambda x: jnp.pad(x, 1, "reflect"),
    "take": lambda x: jnp.take_along_axis(x, ORDER[:, None], 1),
    "update": lambda x: lax.dynamic_update_slice(x, x[:2, :2] * 2, (1, 2)),
    "segments": lambda x: jax.ops.segment_sum(x, ORDER // 2, 2),
    "scatter": lambda x: x.at[ORDER[:2]].mul(x[:2]).at[1].set(0),
    "cumprod": lambda x: lax.cumprod(x, 1, reverse=True),
    "associative": lambda x: lax.associative_scan(jnp.add, x),
    "softmax": lambda x: jax.nn.log_softmax(x, 0),
    "variance": lambda x: x.var(1) + x.max(0),
    "median": lambda x: jnp.median(x, 1),
    "nanmean": lambda x: jnp.nanmean(x, 0) + x[0],
    "sort": lambda x: jnp.sort(x, 0),
    "top": lambda x: lax.top_k(abs(x), 2)[0],
    "matmul": lambda x: x @ x,
    "kron": lambda x: jnp.kron(x[:2], x[2:]),
    "fft": lambda x: jnp.fft.rfft(x, axis=0).real[:1],
    "convolution": convolved,
    "pooling": lambda x: lax.reduce_window(x, 0.0, lax.add, (2, 2), (2, 1), "SAME"),
    "interpolation": lambda x: jnp.interp(jnp.array([0.5, 7.5, 13.5]), jnp.arange(16.0), x.ravel()),
    "gradient": jax.grad(lambda x: jnp.tanh(x[:, :2] @ x[:2]).trace()),
    "scan": lambda x: lax.scan(lambda c, v: (jnp.roll(c, 1).at[0].set(0) + v, c), x[0], x)[1],
}


@pytest.mark.parametrize("compiled", [False, True], ids=["stepwise", "compiled"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_blames_the_earliest_nan_that_arrives(name, compiled):
    @jax.jit
    def function(early, late, which):
        y = FUNCTIONS[name](jnp.sqrt(early) + jnp.log(late)).ravel()
        return y[which % y.size]

    def mapped(*arguments):
        return lax.map(lambda row: function(*row), tuple(each[None] for each in arguments))

    random = np.random.default_rng(0)
    clean = random.uniform(1, 2, (4, 4)).astype(np.float32)

    def spoiled(*positions):
        return np.where(np.isin(np.arange(16), positions).reshape(4, 4), -clean, clean)

    checked = 0
    for _ in range(300):
        *positions, which = random.permutation(16)[:5].tolist()
        sources = [("sqrt", each) for each in sorted(positions[:2])]
        sources += [("log", each) for each in sorted(positions[2:])]
        arriving = [
            (primitive, divmod(each, 4))
            for primitive, each in sources
            if np.isnan(function(spoiled(each), clean, which))
        ]
        # Where NaNs change an order, what arrives depends on the others too.
        if not arriving or (name in ("sort", "top") and len(arriving) > 1):
            continue
        arguments = spoiled(*positions[:2]), spoiled(*positions[2:]), np.int32(which)
        culprit = av.first_nan(mapped if compiled else function, *map(jnp.asarray, arguments))
        assert (culprit.primitive, culprit.index) == arriving[0]
        checked += 1
        if checked == (1 if compiled else 5):
            break
    assert checked
