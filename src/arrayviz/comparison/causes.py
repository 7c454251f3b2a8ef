"""The usual reasons why two arrays differ.

Each is a guess at how `actual` came from `expected`. A guess is tried on a sample, which rules out
nearly all at little cost, and is named only once it holds for every element.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from arrayviz.arrays.records import Index, Values
from arrayviz.comparison import orders
from arrayviz.comparison.errors import Scratch
from arrayviz.comparison.operands import Operand
from arrayviz.comparison.records import Cause, CauseKind, Tolerance
from arrayviz.comparison.scan import Findings, agree, chunks_agree
from arrayviz.comparison.tolerances import Precision, precision_of

_EXACTLY = Tolerance(0.0, 0.0)
_MOST_TRANSPOSES = 120
_FEWEST_ROUNDED = 4
# Narrowest first, since a value that fits one of these often fits the later ones too.
_NARROW_FLOATS = ("float8_e5m2", "float8_e4m3fn", "bfloat16", "float16", "float32")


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
        pair = [_wide(each) for each in (self.actual_sample, self.expected_sample)]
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

    def first_that_holds(self, guesses: Iterator[Guess]) -> tuple[Cause, ...]:
        scratch = Scratch()
        for kind, text, predicted, tolerance in guesses:
            sample = predicted.at(self.positions)
            if chunks_agree(self.actual_sample, sample, tolerance, scratch) and agree(
                self.actual, predicted, tolerance
            ):
                return (Cause(kind, text),)
        return ()


def causes_of_shapes(case: Case) -> tuple[Cause, ...]:
    """For arrays whose shapes differ. `case.positions` must suit `actual`."""
    return case.first_that_holds(chain(_reshapes(case), _transposes(case)))


def broadcast_cause(case: Case, larger: str, smaller: str) -> tuple[Cause, ...]:
    """Whether `case.expected` broadcasts to `case.actual`, which have the given names."""
    shape, own = case.actual.shape, case.expected.shape
    if len(own) > len(shape) or any(
        a not in (1, b) for a, b in zip(own[::-1], shape[::-1], strict=False)
    ):
        return ()

    def source_points(points: Sequence[Values]) -> Sequence[Values]:
        last = np.broadcast_arrays(*points)[len(shape) - len(own) :]
        return [along % length for along, length in zip(last, own, strict=True)]

    text = f"{larger} is {smaller} broadcast to {shape}"
    guess = case.guess("broadcast", text, case.expected.rearranged(shape, source_points))
    return case.first_that_holds(iter([guess]))


def causes_of_errors(case: Case, found: Findings, dtypes: tuple[str, str]) -> tuple[Cause, ...]:
    """For arrays of one shape that are not identical. `dtypes` are of `actual` and `expected`."""
    if rounded := _rounding(case, found, dtypes):
        return rounded
    if not found.mismatched or case.actual.size < 2:
        return ()
    if cause := case.first_that_holds(chain(_transposes(case), _formulas(case))):
        return cause
    if cause := _signs(case):
        return cause
    # Reordering leaves the sum as it was, so the errors cancel far better than noise does.
    slack = max(1e-3, 4 * 2.0**-case.precision.mantissa_bits if case.precision else 0)
    if not found.gaps and abs(found.total) > slack * found.norm:
        return ()
    if cause := case.first_that_holds(_reorderings(case)):
        return cause
    if orders.have_same_values(case.actual, case.expected):
        return (Cause("permutation", "actual is a permutation of expected's values"),)
    return ()


def _signs(case: Case) -> tuple[Cause, ...]:
    """As between two libraries' eigenvectors."""
    actual, expected = case.finite_samples
    if not (actual.real * expected.real < 0).any():
        return ()
    sizes = [each.mapped(lambda x: np.abs(_floats(x))) for each in (case.actual, case.expected)]
    what = "phases" if "c" in (actual.dtype.kind, expected.dtype.kind) else "signs"
    guess = case.guess("sign", f"the magnitudes agree: only {what} differ", sizes[1])
    return replace(case, actual=sizes[0]).first_that_holds(iter([guess]))


def _reshapes(case: Case) -> Iterator[Guess]:
    shape, own = case.actual.shape, case.expected.shape

    def source_points(points: Sequence[Values]) -> Sequence[Values]:
        return np.unravel_index(np.ravel_multi_index(tuple(points), shape), own)

    if case.actual.size == case.expected.size:
        text = f"actual is expected reshaped to {shape}"
        yield case.guess("reshape", text, case.expected.rearranged(shape, source_points))


def _transposes(case: Case) -> Iterator[Guess]:
    shape, own = case.actual.shape, case.expected.shape
    if sorted(shape) != sorted(own):
        return
    for axes in islice(_axis_orders(own, shape), _MOST_TRANSPOSES):
        if axes != tuple(range(len(axes))):
            text = "actual is the transpose of expected" + f", with axes {axes}" * (len(axes) > 2)
            yield case.guess("transpose", text, case.expected.transposed(axes))


def _axis_orders(own: Index, wanted: Index, taken: Index = ()) -> Iterator[Index]:
    """Each order of the axes that turns the shape `own` into `wanted`. Axes of one keep theirs."""
    if len(taken) == len(own):
        yield taken
        return
    length = wanted[len(taken)]
    free = [axis for axis in range(len(own)) if own[axis] == length and axis not in taken]
    for axis in free[:1] if length == 1 else free:
        yield from _axis_orders(own, wanted, (*taken, axis))


def _reorderings(case: Case) -> Iterator[Guess]:
    for axis in range(len(case.actual.shape)):
        for text, predicted in orders.reorderings(case.actual, case.expected, axis):
            yield case.guess("permutation", text, predicted)


def _formulas(case: Case) -> Iterator[Guess]:
    actual, expected = case.finite_samples
    if not actual.any():
        yield Guess("zeros", "actual is all zeros", case.expected.mapped(np.zeros_like), _EXACTLY)
    if not expected.any():
        return
    text = "actual is −expected: every sign is flipped"
    yield from _if_it_explains(case, "sign", text, lambda x: -_floats(x))
    if expected.dtype.kind == "c":
        yield from _if_it_explains(case, "conjugate", "actual is expected's conjugate", np.conj)
    rtol, atol = case.tolerance.rtol, case.tolerance.atol
    ratios = (actual / expected)[(expected != 0) & (actual != 0)]
    if ratios.size and (factor := _constant(ratios)):
        text = f"actual is expected times a constant factor of {_written(factor)}"
        text += f" (1/{_written(1 / factor, 4)})" * (not factor.imag and abs(factor) < 0.5)
        scaled = Tolerance(rtol, atol * abs(factor))
        yield from _if_it_explains(case, "factor", text, lambda x: _floats(x) * factor, scaled)
    if offset := _constant(case.differences):
        text = f"actual is expected plus a constant offset of {_written(offset)} {case.unit}"
        # Where the sum is small, it still has the rounding error of the offset.
        wider = Tolerance(rtol, atol + rtol * abs(offset))
        yield from _if_it_explains(case, "offset", text.rstrip(), lambda x: _plus(x, offset), wider)


def _if_it_explains(
    case: Case,
    kind: CauseKind,
    text: str,
    formula: Callable[[Values], Values],
    tolerance: Tolerance | None = None,
) -> Iterator[Guess]:
    """Noise at the edge of the tolerance can be nudged inside it, which explains nothing."""
    actual, expected = case.finite_samples
    if np.abs(actual - formula(expected)).max() <= np.abs(actual - expected).max() / 4:
        yield Guess(kind, text, case.expected.mapped(formula), tolerance or case.tolerance)


def _constant(estimates: Values) -> complex:
    """Their median, with no more digits than their scatter supports. A float if they are real."""
    if estimates.dtype.kind == "c":
        scatter = _middle(np.abs(estimates - _middle(estimates)))
        parts = [_middle(estimates.real), _middle(estimates.imag)]
        real, imag = (_shortest(part, scatter) for part in parts)
        return complex(real, imag) if imag else real
    return _shortest(middle := _middle(estimates), _middle(np.abs(estimates - middle)))


def _middle(values: Values) -> Any:
    return np.sort(values).item(len(values) // 2)


def _shortest(value: float, slack: float) -> float:
    if isinstance(value, int):
        return value
    shorter = (0.0, *(float(f"{value:.{digits}g}") for digits in range(1, 17)))
    return next((each for each in shorter if abs(each - value) <= slack), value)


def _written(number: complex, digits: int = 6) -> str:
    return str(number) if isinstance(number, int) else f"{number:.{digits}g}"


def _wide(values: Values) -> Values:
    dtype = np.complex128 if "complex" in values.dtype.name else np.float64
    return np.ma.filled(values.astype(dtype), np.nan)


def _floats(values: Values) -> Values:
    """float32 stays, since the scan is fastest on it and rounds far less than it tolerates."""
    return values if values.dtype == np.float32 else _wide(values)


def _plus(values: Values, offset: complex) -> Values:
    if values.dtype.kind in "biu" and isinstance(offset, int):
        # Exact in 64 bits, where floats would blur the sum.
        dtype = values.dtype if values.itemsize == 8 else np.int64
        return (values.astype(np.uint64) + np.uint64(offset % 2**64)).astype(dtype)
    return _floats(values) + offset


def _rounding(case: Case, found: Findings, dtypes: tuple[str, str]) -> tuple[Cause, ...]:
    worst = found.peaks.get("absolute") or next(iter(found.gaps.values())).first
    sides = (case, "actual", "expected"), (case.swapped(), "expected", "actual")
    for step, (side, narrow, wide) in zip((1, -1), sides, strict=True):
        own, other = dtypes[::step]
        rounded, exact = (worst.actual, worst.expected)[::step]
        guesses = (
            Guess(
                "rounding",
                f"{narrow} is {wide} rounded to {name}, and nothing more",
                side.expected.mapped(partial(_rounded, name)),
                _EXACTLY,
            )
            for name in _narrower(own, other, found)
            # One pair rules out nearly all, before any sample is taken.
            if None not in (rounded, exact) and _rounded(name, np.array(exact)).item() == rounded
        )
        if cause := side.first_that_holds(guesses):
            return cause
    return ()


def _narrower(own: str, other: str, found: Findings) -> list[str]:
    """The dtypes that an array of `other` may have passed through on its way to `own`."""
    if not precision_of(own) or (is_complex := "complex" in other) != ("complex" in own):
        return []
    # 1.0 is 1.1 rounded to float8 only by chance. A dtype that neither array has is named if many
    # elements differ, and by about as much as it rounds.
    largest = found.peaks["relative"].error if found.peaks else 0.0
    passed = [
        name
        for name in (("complex64",) if is_complex else _NARROW_FLOATS)
        if found.different >= _FEWEST_ROUNDED
        and largest >= float(ml_dtypes.finfo(_dtype(name)).eps) / 16
    ]
    return [name for name in dict.fromkeys([own, *passed]) if name != other]


def _rounded(name: str, values: Values) -> Values:
    return values.astype(_dtype(name))


def _dtype(name: str) -> Any:
    return getattr(ml_dtypes, name, name)
