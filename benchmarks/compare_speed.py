"""av.compare against NumPy's and torch's assertions, on float32 arrays that do not match.

python -m benchmarks.compare_speed [SIZE ...]
"""

import sys
import tracemalloc
from contextlib import suppress
from functools import partial

import numpy as np
import torch

import arrayviz as av
from arrayviz.render.display import as_html
from benchmarks.timing import duration, medians, print_table


def mismatches(expected):
    one = expected.copy()
    one.flat[one.size // 3] += 1
    yield "one element", one
    del one
    yield "noise everywhere", expected + expected[::-1] * np.float32(1e-3)


def failing(assertion, actual, expected):
    with suppress(AssertionError):
        assertion(actual, expected, rtol=1.3e-6, atol=1e-5)
        raise RuntimeError("the arrays were meant to differ")


def peak_megabytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def row(name, actual, expected):
    def ours():
        return as_html(av.compare(actual, expected))

    tensors = map(torch.from_numpy, (actual, expected))
    peers = {
        "numpy": partial(failing, np.testing.assert_allclose, actual, expected),
        "torch": partial(failing, torch.testing.assert_close, *tensors),
    }
    # The peers take seconds at the largest size.
    times = medians(peers, rounds=1 if actual.size > 3e7 else 3) | medians({"ours": ours}, rounds=5)
    ratio = min(times["numpy"], times["torch"]) / times["ours"]
    timed = (duration(times[each]) for each in ("ours", "numpy", "torch"))
    return [f"{actual.size:.0e}", name, *timed, f"{ratio:.1f}x", f"{peak_megabytes(ours):.0f} MB"]


def rows(sizes):
    for size in sizes:
        expected = np.random.default_rng(0).standard_normal((size // 1000, 1000), np.float32)
        for name, actual in mismatches(expected):
            yield row(name, actual, expected)


if __name__ == "__main__":
    print_table(
        "Comparing two arrays, with the card's HTML",
        ["elements", "mismatch", "av.compare", "assert_allclose", "assert_close", "lead", "memory"],
        rows([int(float(size)) for size in sys.argv[1:]] or [10**7, 10**8]),
    )
