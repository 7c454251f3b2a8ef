"""Trying a guess at how `actual` came from `expected`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.comparison.errors import Scratch
from arrayviz.comparison.operands import Operand
from arrayviz.comparison.records import Cause, CauseKind, Tolerance
from arrayviz.comparison.scan import agree, chunks_agree
from arrayviz.comparison.tolerances import Precision

EXACTLY = Tolerance(0.0, 0.0)


class Guess(NamedTuple):
    kind: CauseKind
    text: str
    # What `actual` is close to if the guess is right.
    predicted: Operand
    tolerance: Tolerance


@dataclass(frozen=True)
class Case:
    """Two operands of numbers, each with an axis."""

    actual: Operand
    expected: Operand
    tolerance: Tolerance
    precision: Precision | None
    # Flat positions in `actual` from all over it, among them those of the largest errors.
    positions: Values
    unit: str

    @cached_property
    def actual_sample(self) -> Values:
        return self.actual.at(self.positions)

    @cached_property
    def expected_sample(self) -> Values:
        return self.expected.at(self.positions)

    @cached_property
    def finite_samples(self) -> tuple[Values, Values]:
        """As float64 or complex128, without the pairs that have a gap."""
        pair = [wide(each) for each in (self.actual_sample, self.expected_sample)]
        is_finite = np.isfinite(pair[0]) & np.isfinite(pair[1])
        return pair[0][is_finite], pair[1][is_finite]

    @property
    def differences(self) -> Values:
        """Of the samples. Between integers they are Python's, and so exact."""
        actual, expected = self.finite_samples
        if self.precision is None:
            actual, expected = (
                e.astype(object) for e in (self.actual_sample, self.expected_sample)
            )
        return np.ma.compressed(actual - expected)

    def swapped(self) -> "Case":
        return replace(self, actual=self.expected, expected=self.actual)

    def guess(self, kind: CauseKind, text: str, predicted: Operand) -> Guess:
        return Guess(kind, text, predicted, self.tolerance)

    def first_that_holds(self, guesses: Iterable[Guess]) -> tuple[Cause, ...]:
        scratch = Scratch()
        for kind, text, predicted, tolerance in guesses:
            sample = predicted.at(self.positions)
            if chunks_agree(self.actual_sample, sample, tolerance, scratch) and agree(
                self.actual, predicted, tolerance
            ):
                return (Cause(kind, text),)
        return ()


def wide(values: Values) -> Values:
    dtype = np.complex128 if "complex" in values.dtype.name else np.float64
    return np.ma.filled(values.astype(dtype), np.nan)
