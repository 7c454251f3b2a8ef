"""Looking through arrays a block at a time, so that a check makes no copy of a whole one."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from arrayviz.arrays.records import Values

# A few float64 copies of a block fit in the processor's cache.
_BLOCK = 2**15


class Found(NamedTuple):
    """How `many` of `size` elements passed a test, and the first of them in each array."""

    many: int
    size: int
    first: tuple[Any, ...]

    def __bool__(self) -> bool:
        return self.many > 0

    @property
    def share(self) -> str:
        return f" ({self.many:,} of {self.size:,} values)" if self.size > 1 else ""


class Extent(NamedTuple):
    """Of the finite values. `smallest` is the least size that is not zero."""

    low: float
    high: float
    smallest: float

    @property
    def largest(self) -> float:
        return max(-self.low, self.high, 0)


def blocks(*arrays: Values) -> Iterator[tuple[Values, ...]]:
    """The same stretch of each array, once they are broadcast and flattened."""
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    stretches: Any = np.nditer(arrays, flags, order="C", buffersize=_BLOCK)
    return stretches if len(arrays) > 1 else ((each,) for each in stretches)  # type: ignore[no-any-return]


def find(test: Callable[..., Any], *arrays: Values) -> Found:
    many, size = 0, 0
    first: tuple[Any, ...] = ()
    for block in blocks(*arrays):
        passed = test(*block)
        size += passed.size
        many += int(np.count_nonzero(passed))
        if many and not first:
            first = tuple(each[np.argmax(passed)] for each in block)
    return Found(many, size, first)


def extent(stretches: Iterable[Values]) -> Extent:
    low, high, smallest = math.inf, -math.inf, math.inf
    for stretch in stretches:
        values = (np.abs(stretch) if stretch.dtype.kind == "c" else stretch).astype(float)
        values = values[np.isfinite(values)]
        low, high = values.min(initial=low), values.max(initial=high)
        smallest = np.abs(values[values != 0]).min(initial=smallest)
    return Extent(float(low), float(high), float(smallest))
