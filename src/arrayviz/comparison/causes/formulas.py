"""Guesses that change each element alike: a sign, a factor, an offset."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.comparison.causes.guesses import EXACTLY, Case, Guess, wide
from arrayviz.comparison.records import Cause, CauseKind, Tolerance


def formulas(case: Case) -> Iterator[Guess]:
    actual, expected = case.finite_samples
    if not actual.any():
        yield Guess("zeros", "actual is all zeros", case.expected.mapped(np.zeros_like), EXACTLY)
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
    offset = _constant(differences := case.differences)
    if offset and _explains(differences, differences - offset):
        text = f"actual is expected plus a constant offset of {_written(offset)} {case.unit}"
        # Where the sum is small, it still has the rounding error of the offset.
        wider = Tolerance(rtol, atol + rtol * abs(offset))
        yield Guess(
            "offset", text.rstrip(), case.expected.mapped(lambda x: _plus(x, offset)), wider
        )


def _if_it_explains(
    case: Case,
    kind: CauseKind,
    text: str,
    formula: Callable[[Values], Values],
    tolerance: Tolerance | None = None,
) -> Iterator[Guess]:
    actual, expected = case.finite_samples
    if _explains(actual - expected, actual - formula(expected)):
        yield Guess(kind, text, case.expected.mapped(formula), tolerance or case.tolerance)


def _explains(errors: Values, left_over: Values) -> bool:
    """Noise at the edge of the tolerance can be nudged inside it, which explains nothing."""
    return bool(np.abs(left_over).max() <= np.abs(errors).max() / 4)


def signs_cause(case: Case) -> tuple[Cause, ...]:
    """As between two libraries' eigenvectors."""
    actual, expected = case.finite_samples
    if not (actual.real * expected.real < 0).any():
        return ()
    sizes = [each.mapped(lambda x: np.abs(_floats(x))) for each in (case.actual, case.expected)]
    what = "phases" if "c" in (actual.dtype.kind, expected.dtype.kind) else "signs"
    guess = case.guess("sign", f"the magnitudes agree: only {what} differ", sizes[1])
    return replace(case, actual=sizes[0]).first_that_holds([guess])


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


def _floats(values: Values) -> Values:
    """float32 stays, since the scan is fastest on it and rounds far less than it tolerates."""
    return values if values.dtype == np.float32 else wide(values)


def _plus(values: Values, offset: complex) -> Values:
    if values.dtype.kind in "biu" and isinstance(offset, int):
        # Exact in 64 bits, where floats would blur the sum.
        dtype = values.dtype if values.itemsize == 8 else np.int64
        return (values.astype(np.uint64) + np.uint64(offset % 2**64)).astype(dtype)
    return _floats(values) + offset
