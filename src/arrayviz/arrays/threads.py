"""Sharing one read among threads, with progress and a quick end on an interrupt."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numpy as np

from arrayviz.arrays import progress

# Each needs a few chunks of scratch memory, and four fill a memory bus.
THREADS = min(4, os.cpu_count() or 1)
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREADS - 1, "arrayviz")


def map_in_threads(
    function: Callable[[_Item], _Result], items: Sequence[_Item], elements: int
) -> list[_Result]:
    """The calling thread works too, so nothing waits for a helper that has not started.

    That includes the helpers of a forked child, which never will.
    """
    results: dict[int, _Result] = {}
    pending, reported = enumerate(items), 0

    def work(after_each: Callable[[], None] = lambda: None) -> None:
        with np.errstate(all="ignore"):
            for number, item in pending:
                results[number] = function(item)
                after_each()

    def report() -> None:
        nonlocal reported
        done = elements * len(results) // len(items)
        progress.advance(done - reported)
        reported = done

    helping = [_pool().submit(work) for _ in range(min(THREADS, len(items)) - 1)]
    try:
        work(report)
    finally:
        # After an interrupt, this leaves the helpers nothing more to take.
        deque(pending, maxlen=0)
        for each in helping:
            if not each.cancel():
                each.result()
    if helping:
        report()
    return [results[number] for number in range(len(items))]
