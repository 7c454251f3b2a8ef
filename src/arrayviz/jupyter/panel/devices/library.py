"""What the panel needs to know of an array library."""

import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, TypeAlias

from arrayviz.arrays.source import library_of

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


HOST = Device("cpu", "host memory")


class Library(ABC):
    name: str
    # The packages that define its array types. The user has imported the first.
    packages: tuple[str, ...]

    @property
    def module(self) -> Any:
        return sys.modules[self.packages[0]]

    def leaves(self, arrays: Iterable[object]) -> list[Any]:
        """Its own arrays among `arrays`, or inside those that are quantities."""
        return [
            leaf
            for leaf in map(bare, arrays)
            if any(library_of(base) in self.packages for base in type(leaf).__mro__)
        ]

    @abstractmethod
    def devices(self, held: Sequence[Any]) -> list[Device]:
        """`held` are the user's leaves, which show what has been started."""

    @abstractmethod
    def copied(self, array: Any, target: Any) -> Any:
        """A copy of one of its arrays, outside any autograd graph.

        It is on the device with the handle `target`, or with None, where `array` is.
        """

    @abstractmethod
    def wait(self, leaf: Any) -> None:
        """Returns once `leaf` is computed."""

    def running(self, target: Any, compiling: Spans) -> AbstractContextManager[object]:
        """Has new arrays made on `target`, if any, and adds the time spent compiling."""
        return nullcontext() if target is None else target

    def unlisted(self, container: object) -> list[Any]:
        """Arrays of `container` that are not among its children, but must move with them."""
        return []

    def live_arrays(self) -> list[Any]:
        """Every array that exists, if the library keeps a list."""
        return []


def bare(array: Any) -> Any:
    """The array inside a quantity of ours or of pint's. The other kinds are JAX's pytrees."""
    if is_ours(array):
        return array.stored[0]
    return array.magnitude if _is_a(array, "pint", "PlainQuantity") else array


def is_ours(array: object) -> bool:
    return _is_a(array, "arrayviz", "Quantity")


def _is_a(array: object, library: str, name: str) -> bool:
    return any(
        base.__name__ == name and library_of(base) == library for base in type(array).__mro__
    )


def poll(is_done: Callable[[], bool]) -> None:
    """Waits in a way that can be interrupted, which the libraries' own ways cannot."""
    start = time.monotonic()
    while not is_done():
        time.sleep(min((time.monotonic() - start) / 50, 0.05))
