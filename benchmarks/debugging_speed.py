"""How long it takes to find a NaN, and what watching for recompiles costs."""

import io
from contextlib import redirect_stdout, suppress

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental import checkify

import arrayviz as av
from arrayviz.trace.recompiles import Watch
from benchmarks.timing import duration, medians, print_table

STEPS = 10_000


def orbit(bad_step):
    def simulate(position):
        def step(state, i):
            position, velocity = state
            pull = -position / jnp.linalg.norm(position, axis=-1, keepdims=True) ** 3
            velocity += 0.01 * pull * jnp.sqrt((bad_step - 0.5 - i) / STEPS)
            return (position + 0.01 * velocity, velocity), position[0]

        return lax.scan(step, (position, position[:, ::-1] / 10), jnp.arange(STEPS))

    return simulate


def with_debug_nans(function, x):
    with jax.debug_nans(True), suppress(FloatingPointError), redirect_stdout(io.StringIO()):
        jax.block_until_ready(function(x))


def searches(x):
    return {
        "plain run": lambda f: jax.block_until_ready(f(x)),
        "arrayviz": lambda f: av.first_nan(f, x),
        "checkify": lambda f: checkify.checkify(f, checkify.nan_checks)(x)[0].get(),
        "jax_debug_nans": lambda f: with_debug_nans(f, x),
    }


def first_nan_table():
    rows = []
    for bodies, bad_step in ((1, 10), (1, STEPS - 10), (1000, STEPS - 10)):

        def fresh(bad_step=bad_step):
            jax.clear_caches()
            return jax.jit(orbit(bad_step))

        contenders = searches(jnp.ones((bodies, 3)).cumsum(1))
        times = medians(contenders, rounds=3, fresh=fresh)
        rows.append([f"{bodies:,}", f"{bad_step:,}", *map(duration, times.values())])
    title = f"A NaN in a scan of {STEPS:,} steps, from empty caches"
    print_table(title, ["bodies", "NaN at step", *contenders], rows)


def recompiles_table():
    x = jnp.ones(100)
    cached = jax.jit(jnp.sin)

    def watched(work):
        with Watch():
            work()

    workloads = {
        "10,000 cached calls": lambda: [cached(x) for _ in range(10_000)],
        "10 compiles": lambda: [jax.jit(lambda v: jnp.tanh(v) @ v)(x) for _ in range(10)],
    }
    rows = []
    for name, work in workloads.items():
        times = medians({"plain": work, "watched": lambda work=work: watched(work)}, rounds=5)
        rows.append([name, *map(duration, times.values())])
    print_table("The cost of %%recompiles", ["cell", "plain", "watched"], rows)


if __name__ == "__main__":
    first_nan_table()
    recompiles_table()
