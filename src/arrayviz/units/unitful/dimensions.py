"""Dimensions as vectors of exponents, in exact arithmetic."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

Dimensions = frozenset[Any]


def as_products(kinds: Sequence[Dimensions]) -> list[tuple[Fraction, ...]]:
    """Each kind as a product of powers of those kinds that no earlier ones make up."""
    # Gaussian elimination. A row has a pivot, its powers of the bases, and what it is made of.
    rows: list[tuple[Any, dict[Any, Fraction], list[Fraction]]] = []
    products = []
    for position, kind in enumerate(kinds):
        rest = defaultdict(Fraction, {base: Fraction(p).limit_denominator() for base, p in kind})
        taken = [Fraction()] * len(kinds)
        for pivot, powers, parts in rows:
            times = rest[pivot] / powers[pivot]
            for base, power in powers.items():
                rest[base] -= times * power
            taken = [each + times * part for each, part in zip(taken, parts, strict=True)]
        if left := {base: power for base, power in rest.items() if power}:
            own = [Fraction(i == position) for i in range(len(kinds))]
            rows.append((next(iter(left)), left, [a - b for a, b in zip(own, taken, strict=True)]))
            taken = own
        products.append(tuple(taken))
    return products
