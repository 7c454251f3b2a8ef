"""Whether an eager product may leave the range, by the largest magnitude of each quantity.

A quantity is looked at once, when it first enters a product. The answer only chooses between the
fast path and `products.balanced`, so a sample is enough.
"""

from functools import lru_cache
from typing import Any

from arrayviz.units.libraries import DOUBLE, HOST, SINGLE, library_for, limits_of
from arrayviz.units.libraries.ranges import SAMPLE
from arrayviz.units.tags import Tagged

# An elementwise product within this is safe.
ELEMENTWISE = 2.0**120
# And one within this has room for a sum of many.
SUMMED = 2.0**100
FAR = SINGLE.moderate


def look(quantity: Tagged) -> float:
    """Set and return `_peak`, which is 1 for values that are zero, unknown or in no danger."""
    leaf: Any = quantity._leaf
    library = library_for(type(leaf)) or HOST  # type: ignore[arg-type]
    peak = library.glance(leaf)
    if not peak or not 1 / SINGLE.free < peak < SINGLE.free:
        if limits_of(library.dtype(leaf)) is DOUBLE:
            peak = None
        elif peak is None and quantity._peak is None and not library.unreadable(leaf):
            # Waiting for an accelerator is worth it for some arrays, but not for every result.
            peak = library.peak(leaf)
    quantity._peak = peak = peak or 1.0
    return peak


def insist(quantity: Tagged) -> float:
    """`look`, even if that means waiting for a device."""
    quantity._peak = None
    return look(quantity)


def takes_at_once(quantity: Tagged, factor: float) -> bool:
    """Whether the kept peak shows that the factor leaves room for a square.

    It can only where it is no estimate: for a small JAX array, which cannot change.
    """
    peak, leaf = quantity._peak or look(quantity), quantity._leaf
    if peak == 1 or not 1 / FAR < peak * abs(factor) < FAR or not 1 / FAR < abs(factor) < FAR:
        return False
    return bool(_is_unchanging(type(leaf), leaf.dtype) and leaf.size <= SAMPLE)  # type: ignore[arg-type]


@lru_cache(64)
def _is_unchanging(kind: type, dtype: Any) -> bool:
    return (library_for(kind) or HOST).name == "jax" and limits_of(dtype) is SINGLE


def reach(quantity: Tagged) -> float:
    """The factor between the values and 1, whether they are large or small."""
    peak = quantity._peak or look(quantity)
    return peak if peak > 1 else 1 / peak
