"""From two chunks of any dtype to two chunks of finite numbers, and what was set aside."""

from dataclasses import dataclass, field

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.comparison.records import GapKind

_TIMES, _NOT_NUMBERS = "mM", "OSUT"


@dataclass
class Gaps:
    """The pairs of a chunk in which either side is NaN, infinite or masked."""

    # Flags of those that do not coincide, and counts of those that do. Absent if there are none.
    strays: dict[GapKind, Values] = field(default_factory=dict)
    shared: dict[GapKind, int] = field(default_factory=dict)
    # How many more of the strays are in `actual` than in `expected`.
    surplus: int = 0


def as_numbers(actual: Values, expected: Values) -> tuple[Values, Values]:
    """Times become ticks of the finer unit. Text and objects differ by 1 or by nothing."""
    pair = np.asarray(actual), np.asarray(expected)
    if actual.dtype.kind in _NOT_NUMBERS or expected.dtype.kind in _NOT_NUMBERS:
        # What is under a mask, such as pandas' NA, may refuse to be compared.
        shown = ~(np.ma.getmaskarray(actual) | np.ma.getmaskarray(expected))
        differs = np.zeros(shown.shape, bool)
        differs[shown] = pair[0][shown] != pair[1][shown]
        return differs, np.zeros_like(differs)
    if actual.dtype.kind in _TIMES:
        finer = np.result_type(actual.dtype, expected.dtype)
        return pair[0].astype(finer).view(np.int64), pair[1].astype(finer).view(np.int64)
    return pair


def can_hide_gaps(actual: Values, expected: Values) -> bool:
    """Whether there may be gaps that would not show as a NaN or an inf among the differences."""
    return np.ma.is_masked(actual) or np.ma.is_masked(expected) or actual.dtype.kind in _TIMES


def without_gaps(
    actual: Values, expected: Values, numbers: tuple[Values, Values]
) -> tuple[Values, Values, Gaps]:
    """`numbers` with zeros on both sides of each gap. A mask hides a NaN, and a NaN an inf."""
    pair = (actual, expected) if actual.dtype.kind in _TIMES else numbers
    first, second = map(np.asarray, pair)
    flags: dict[GapKind, tuple[Values, Values]] = {
        "masked": (np.ma.getmaskarray(actual), np.ma.getmaskarray(expected)),
        "NaN": (np.isnan(first), np.isnan(second)),
        "inf": (np.isinf(first), np.isinf(second)),
    }
    gaps, is_gap = Gaps(), np.zeros(actual.shape, bool)
    for kind, (in_actual, in_expected) in flags.items():
        if not (either := (in_actual | in_expected) & ~is_gap).any():
            continue
        is_gap |= either
        same = either & (first == second if kind == "inf" else in_actual & in_expected)
        if count := int(np.count_nonzero(same)):
            gaps.shared[kind] = count
        if (strays := either & ~same).any():
            gaps.strays[kind] = strays
            gaps.surplus += int(np.count_nonzero(strays & in_actual))
            gaps.surplus -= int(np.count_nonzero(strays & in_expected))
    first, second = (np.where(is_gap, np.zeros((), each.dtype), each) for each in numbers)
    return first, second, gaps
