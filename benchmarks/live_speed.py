"""What Live costs a training loop, in a real kernel that is asked as the panel would ask it.

The loop is watched and left alone by turns. Two variables are pinned, a card is open, and the rows
are in view. `--quick` only shows that it runs.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import duration, print_table
from tests.panel.client import new_kernel

QUICK = "--quick" in sys.argv
ROUNDS, SECONDS = (1, 2) if QUICK else (3, 6)
LEAVES = 16
SETUP = """%reset -f
import functools, time, timeit

def calibrated(step_of):
    '''The step whose amount of work takes about STEP seconds.'''
    def seconds(work):
        step = step_of(work)
        return min(timeit.repeat(step, number=1, repeat=5))
    work = 1
    while (taken := seconds(work)) < STEP / 4:
        work *= 2
    return max(1, round(work * STEP / taken))
"""
# A step touches a few of the parameters, or one of 1 ms could not have 1 GB of them.
JAX = """
import jax, jax.numpy as jnp
params = {f"w{i}": jnp.ones((BYTES // LEAVES // 4096, 1024)) + i for i in range(LEAVES)}
@functools.partial(jax.jit, donate_argnums=0)
def train(params, work):
    # `.at[0, 0].add` would pass over the whole of each parameter.
    patch = jnp.full((1, 1), 1 + work * 1e-6)
    params = {name: jax.lax.dynamic_update_slice(w, patch, (0, 0)) for name, w in params.items()}
    x = jax.lax.fori_loop(0, work, lambda _, x: jnp.tanh(x @ x), jnp.eye(64) * params["w1"][0, 0])
    return params, x.mean()
def once(work):
    global params
    params, loss = train(params, work)
    float(loss)
WORK = calibrated(lambda work: lambda: once(work))
"""
# Many small operations, which is where tracing costs most.
TORCH = """
import torch
torch.set_num_threads(1)
params = {f"w{i}": torch.ones((BYTES // LEAVES // 4096, 1024)) + i for i in range(LEAVES)}
layer = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.Tanh())
@torch.no_grad()
def train(params, work):
    x = params["w1"][0, :16]
    for _ in range(work):
        x = layer(x)
    params["w0"][0, 0] += 1e-3
    return params, x.mean()
WORK = calibrated(lambda work: lambda: train(params, work))
"""
STEP = "params, loss = train(params, WORK)"
START = "steps, start = 0, time.perf_counter()"
END = "float(loss); taken = time.perf_counter() - start"
LOOPS = {
    "JAX, donating": (JAX, f"{STEP}\nfloat(loss)"),
    "JAX, running ahead": (JAX, STEP),
    "torch": (TORCH, STEP),
}
PARTS = [
    ("rows", {"names": ["loss", "params"]}),
    *((kind, {"path": [name]}) for kind in ("scan", "sample") for name in ("loss", "params")),
    ("card", {"path": ["params", ".w0"]}),
]


def watch(side):
    """Gives how often the loss and the parameters were sampled."""
    samples, end = [0, 0], time.time() + SECONDS
    while time.time() < end:
        *_, loss, params, _ = side.moment(*PARTS)
        samples = [count + bool(new) for count, new in zip(samples, (loss, params), strict=True)]
        time.sleep(max(min(side.wait, end - time.time()), 0))
    return samples


def measure(main, side, folder, loop, step, nbytes):
    setup, body = LOOPS[loop]
    main.run(f"{SETUP}\nSTEP, BYTES, LEAVES = {step}, {nbytes}, {LEAVES}\n{setup}\n{STEP}")
    for name in ("loss", "params"):
        side.ask("pin", path=[name])
    # The first reads import modules.
    side.moment(*PARTS)

    def seconds_per_step(meanwhile):
        with main.looping(f"{body}\nsteps += 1", folder, START, END):
            meanwhile()
        return float(main.run("print(taken / steps)"))

    alone, watched, samples = [], [], []
    for _ in range(ROUNDS):
        alone.append(seconds_per_step(lambda: time.sleep(SECONDS)))
        watched.append(seconds_per_step(lambda: samples.append(watch(side))))
    usual = statistics.median(alone)
    cost = [f"{statistics.median(watched) / usual - 1:+.1%}", f"{max(alone) / min(alone) - 1:.1%}"]
    totals = (sum(counts) for counts in zip(*samples, strict=True))
    every = [duration(ROUNDS * SECONDS / total) if total else "never" for total in totals]
    return [loop, duration(usual), f"{nbytes / 2**20:g} MiB", *cost, *every]


def main():
    cases = [(loop, 1e-3, 2**20) for loop in ("JAX, donating", "torch")]
    cases += [] if QUICK else [(loop, step, 2**30) for loop in LOOPS for step in (1e-3, 0.1)]
    with tempfile.TemporaryDirectory() as folder, new_kernel(folder) as client:
        client.run("%load_ext arrayviz")
        client.open()
        side = client.on_subshell()
        header = ["loop", "step", "parameters", "slower when watched", "spread when left alone"]
        header += ["loss read every", "parameters read every"]
        rows = [measure(client, side, Path(folder), *case) for case in cases]
        print_table("What Live costs", header, rows)


if __name__ == "__main__":
    main()
