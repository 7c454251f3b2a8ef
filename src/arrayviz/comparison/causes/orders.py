"""Whether one array holds another's values in a different order."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from arrayviz.arrays.boxes import Box
from arrayviz.arrays.records import Values
from arrayviz.comparison import chunks
from arrayviz.comparison.causes.guesses import Case
from arrayviz.comparison.operands import Operand
from arrayviz.comparison.records import Cause
from arrayviz.comparison.scan import Findings

# The slices along a longer axis are not matched up, since their signatures would take much memory.
_LONGEST_MATCHED = 2**16
_SIGNATURE_ELEMENTS = 8
_MOST_LISTED = 6


def order_cause(case: Case, found: Findings) -> tuple[Cause, ...]:
    # Reordering keeps the number of gaps, and the sum: its errors cancel far better than noise.
    slack = max(1e-3, 4 * 2.0**-case.precision.mantissa_bits if case.precision else 0)
    if found.surplus_gaps or (not found.gaps and abs(found.total) > slack * found.norm):
        return ()
    guesses = (
        case.guess("permutation", text, predicted)
        for axis in range(len(case.actual.shape))
        for text, predicted in _reorderings(case.actual, case.expected, axis)
    )
    causes = case.first_that_holds(guesses)
    if not causes and _have_same_values(case.actual, case.expected):
        return (Cause("permutation", "actual is a permutation of expected's values"),)
    return causes


def _reorderings(actual: Operand, expected: Operand, axis: int) -> Iterator[tuple[str, Operand]]:
    """Likely orders of the slices along `axis`, in words and as `expected` in that order."""
    length = actual.shape[axis]

    def taken(source: Callable[[Values], Values]) -> Operand:
        return expected.rearranged(
            expected.shape,
            lambda points: (*points[:axis], source(points[axis]), *points[axis + 1 :]),
        )

    def rolled(shift: int) -> tuple[str, Operand]:
        text = f"actual is a permutation of expected: rolled by {shift} along axis {axis}"
        return text, taken(lambda at: (at - shift) % length)

    if length < 2:
        return
    text = f"actual is a permutation of expected: reversed along axis {axis}"
    yield text, taken(lambda at: length - 1 - at)
    yield from (rolled(1), rolled(-1))
    if length > _LONGEST_MATCHED:
        return
    sources = np.empty(length, np.intp)
    sources[_ranking(actual, axis)] = _ranking(expected, axis)
    shifts = (np.arange(length) - sources) % length
    if (shifts != shifts[0]).any():
        listed = ", ".join(map(str, sources[:_MOST_LISTED])) + ", …" * (length > _MOST_LISTED)
        text = f"actual is a permutation of expected along axis {axis}, in the order {listed}"
        yield text, taken(lambda at: sources[at])
    elif shift := int(shifts[0]):
        yield rolled(shift if 2 * shift <= length else shift - length)


def _ranking(operand: Operand, axis: int) -> Values:
    """The slices along `axis`, sorted by a weighted sum of the same few elements of each."""
    random = np.random.default_rng(0)
    points = [random.integers(length, size=(_SIGNATURE_ELEMENTS, 1)) for length in operand.shape]
    points[axis] = np.arange(operand.shape[axis])[np.newaxis]
    values = np.ma.filled(operand.gather(points).astype(np.complex128), 0)
    finite = np.where(np.isfinite(values), values.real + values.imag, 0)
    return np.argsort((finite * random.uniform(1, 2, (len(finite), 1))).sum(0), kind="stable")


def _have_same_values(actual: Operand, expected: Operand) -> bool:
    """Exactly, by a 64-bit checksum that ignores order. Sorting would need a copy of both."""

    def difference(box: Box, pair: Sequence[Values]) -> int:
        return _checksum(pair[0]) - _checksum(pair[1])

    return sum(chunks.map_chunks(difference, (actual, expected))) % 2**64 == 0


def _checksum(values: Values) -> int:
    """The sum of a hash of each element's value, whatever its dtype."""
    values = np.ma.compressed(values)
    parts = values.astype(np.complex128).view(np.float64).reshape(-1, 2)
    # All NaNs count as one value, and so do both zeros.
    bits = np.where(np.isnan(parts), np.nan, parts + 0.0).view(np.uint64)
    hashes = _mixed(_mixed(bits[:, 0].copy()) + bits[:, 1])
    if values.dtype.kind in "iu":
        # The last bits of integers that are too long for a float.
        hashes += np.where(np.abs(parts[:, 0]) >= 2**53, _mixed(values.astype(np.uint64)), 0)
    return int(hashes.sum())


def _mixed(bits: Values) -> Values:
    """Rounds of multiplying and folding, after which each bit depends on all. In place."""
    for _ in range(3):
        bits += np.uint64(1)
        bits *= np.uint64(0x9E3779B97F4A7C15)
        bits ^= bits >> np.uint64(32)
    return bits
