"""How close is close, by default and as the user says."""

import math
from functools import lru_cache
from typing import NamedTuple

import ml_dtypes
import numpy as np

from arrayviz.arrays.brief import brief
from arrayviz.arrays.records import Values
from arrayviz.comparison.conversion import Measured, as_difference_in
from arrayviz.comparison.operands import is_one_array, operand_of
from arrayviz.comparison.records import Tolerance

# The rtol and atol of `torch.testing.assert_close`, by the bits of the mantissa.
_DEFAULTS = {7: (1.6e-2, 1e-5), 10: (1e-3, 1e-5), 23: (1.3e-6, 1e-5), 52: (1e-7, 1e-7)}


class Precision(NamedTuple):
    """Of a float dtype, or of each half of a complex one. Coarser ones sort first."""

    mantissa_bits: int
    # The least normal number, below which the steps stay equal.
    tiny: float
    name: str


@lru_cache(maxsize=64)
def precision_of(dtype: str) -> Precision | None:
    """None for a dtype whose values are exact."""
    if "float" not in dtype and "complex" not in dtype:
        return None
    real = {"complex32": "float16", "bcomplex32": "bfloat16"}.get(dtype, dtype)
    facts = ml_dtypes.finfo(getattr(ml_dtypes, real, real))
    return Precision(int(facts.nmant), float(facts.tiny), dtype)


def coarser(*dtypes: str) -> Precision | None:
    return min(filter(None, map(precision_of, dtypes)), default=None)


def default_tolerance(precision: Precision | None, sample: Values, shift: float = 0) -> Tolerance:
    """`sample` has elements from all over `expected`. See `Conversion` for `shift`."""
    if precision is None:
        return Tolerance(0.0, 0.0)
    bits = min(precision.mantissa_bits, 52)
    rtol, atol = _DEFAULTS.get(bits, (2.0**-bits, 1e-5))
    # A fixed atol would call any two arrays of small numbers close.
    sizes = np.abs(np.ma.compressed(sample).astype(np.complex128))
    sizes = np.sort(sizes[(sizes > 0) & (sizes < np.inf)])
    size = float(sizes[(len(sizes) - 1) * 9 // 10]) if len(sizes) else 0.0
    # Rounded, so that the number on the card is the very one that was used.
    return Tolerance(rtol, float(f"{atol * min(size, 1) + rtol * shift:.2g}"), precision.name)


def chosen_tolerance(
    default: Tolerance, rtol: object, atol: object, expected: Measured
) -> Tolerance:
    return Tolerance(
        default.rtol if rtol is None else given("rtol", rtol, Measured.of(1.0)),
        default.atol if atol is None else given("atol", atol, expected),
        default.dtype if rtol is None or atol is None else "",
    )


def given(name: str, tolerance: object, like: Measured | None = None) -> float:
    """A tolerance as a number in the unit of `like`. Without `like` it is only checked."""
    measured = Measured.of(tolerance) if is_one_array(tolerance) else None
    if not measured or measured.summary.shape or "complex" in measured.summary.dtype:
        raise TypeError(f"{name} must be one real number, but is {brief(tolerance)}")
    value = float(operand_of(measured.source, name).read(()))
    if not 0 <= value < math.inf:
        raise ValueError(f"{name} must be finite and not negative, but is {value:g}")
    if like is None or measured.summary.unit is None:
        return value
    return as_difference_in(measured, value, like, name)
