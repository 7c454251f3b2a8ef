"""Tells a front end how far a long read has come."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

QUIET_SECONDS = 0.5
INTERVAL_SECONDS = 0.2

# Each is called with the share that is done, and with None when work that it heard of has ended.
listeners: list[Callable[[float | None], None]] = []


@dataclass
class _Task:
    total: int
    next_report: float
    done: int = 0
    reported: bool = False


_current: ContextVar[_Task | None] = ContextVar("arrayviz_progress", default=None)


@contextmanager
def task(elements: int) -> Iterator[None]:
    current = _Task(elements, time.monotonic() + QUIET_SECONDS)
    token = _current.set(current)
    try:
        yield
    finally:
        _current.reset(token)
        if current.reported:
            _report(None)


def advance(elements: int) -> None:
    if (current := _current.get()) is None:
        return
    current.done += elements
    if (now := time.monotonic()) >= current.next_report:
        current.next_report, current.reported = now + INTERVAL_SECONDS, True
        _report(current.done / max(current.total, current.done, 1))


def _report(share: float | None) -> None:
    for listener in listeners:
        listener(share)
