"""A device as every library describes it, and waiting for one."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

# Spans of time.time().
Spans: TypeAlias = list[tuple[float, float]]


@dataclass(frozen=True)
class Device:
    # As a summary's placement names it.
    name: str
    kind: str
    accelerator: bool = False
    # The library's own object for it.
    handle: Any = None
    # What the allocator reports, if it does.
    used: int | None = None
    capacity: int | None = None


HOST_MEMORY = Device("cpu", "host memory")


def poll(is_done: Callable[[], bool]) -> None:
    """Waits in a way that can be interrupted, which the libraries' own ways cannot."""
    start = time.monotonic()
    while not is_done():
        time.sleep(min((time.monotonic() - start) / 50, 0.05))
