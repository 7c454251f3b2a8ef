"""The guess that one array is the other, rounded to a narrower float."""

from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.comparison.causes.guesses import EXACTLY, Case, Guess
from arrayviz.comparison.records import Cause
from arrayviz.comparison.scan import Findings
from arrayviz.comparison.tolerances import precision_of

# Narrowest first, since a value that fits one of these often fits the later ones too.
_NARROW_FLOATS = ("float8_e5m2", "float8_e4m3fn", "bfloat16", "float16", "float32")
_FEWEST_ROUNDED = 4


def rounding_cause(case: Case, found: Findings, dtypes: tuple[str, str]) -> tuple[Cause, ...]:
    """`dtypes` are those of `actual` and `expected`."""
    worst = found.peaks.get("absolute") or next(iter(found.gaps.values())).first
    sides = (case, "actual", "expected"), (case.swapped(), "expected", "actual")
    for step, (side, narrow, other_name) in zip((1, -1), sides, strict=True):
        own, other = dtypes[::step]
        rounded, exact = (worst.actual, worst.expected)[::step]
        guesses = (
            Guess(
                "rounding",
                f"{narrow} is {other_name} rounded to {name}, and nothing more",
                side.expected.mapped(partial(_rounded, name)),
                EXACTLY,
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
