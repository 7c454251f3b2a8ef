import subprocess
import sys
import tracemalloc

import jax.numpy as jnp
import numpy as np
import pytest

import arrayviz as av

SIZE = 50_000_000


def with_gaps():
    values = np.ones(SIZE)
    values[::3] = np.nan
    return values


@pytest.mark.parametrize(
    "make",
    [
        lambda: jnp.arange(SIZE, dtype="float32"),
        lambda: np.arange(SIZE, dtype=">i4").reshape(5000, -1).T[::2],
        with_gaps,
        lambda: np.broadcast_to(with_gaps()[:5000], (10_000, 5000)).astype("float32"),
        lambda: jnp.ones((5000, 100, 100)),
    ],
)
def test_large_arrays_are_read_without_a_copy(make):
    array = make()
    tracemalloc.start()
    try:
        stats = av.inspect(array).stats
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert stats.count + stats.nan == array.size
    assert peak < 64e6


def test_a_forked_child_does_not_wait_for_its_parents_threads():
    program = """
import multiprocessing, numpy, arrayviz
def total(size):
    return arrayviz.inspect(numpy.ones(size)).stats.count
total(10**7)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(*pool.map(total, [10**7]))
"""
    assert subprocess.check_output([sys.executable, "-c", program], timeout=120) == b"10000000\n"
