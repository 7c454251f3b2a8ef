"""`av.compare`: whether two results agree, and if not, where and why.

`operands` reads any array a box at a time, `conversion` gives two of them one unit, `errors`
measures a chunk, `scan` adds the chunks up, and `causes` tries the usual explanations. `pairs` puts
those together for two arrays, and `trees` for two containers.
"""

from functools import singledispatch
from typing import Any

from arrayviz.comparison.operands import is_one_array
from arrayviz.comparison.pairs import compare_arrays
from arrayviz.comparison.records import Comparison, TreeComparison
from arrayviz.comparison.trees import compare_trees
from arrayviz.record import Record

__all__ = ["Comparison", "TreeComparison", "compare", "compare_arrays", "comparison_of"]


def compare(
    actual: object, expected: object, *, rtol: float | None = None, atol: object = None
) -> Any:
    """Compares two arrays element by element, or two containers path by path.

    The result displays itself, and is true if the two are close. Elements are close if
    `abs(actual - expected) <= atol + rtol * abs(expected)`. NaNs, infs and masks must coincide.
    Shapes must be equal: nothing is broadcast.

    Args:
        actual: An array or quantity of any library, a number, a container of those, or a probe.
        expected: The reference. `actual` is converted to its unit.
        rtol: The relative tolerance. By default it follows the coarser dtype: 1.3e-6 for float32.
        atol: The absolute tolerance: a quantity, or a number in the unit of `expected`. By default
            it is 1e-5 (1e-7 for float64), and less for data that is mostly smaller than 1.

    Returns:
        For arrays, a record with `close`, `mismatched`, `max_abs`, `max_abs_at`, `max_rel`,
        `max_ulps` and `causes`. For containers, one with `close`, `worst`, `missing`, `extra` and
        `misshapen`, in which `[path]` gives the record of a leaf.

    >>> import numpy as np
    >>> result = compare(np.array([1.0, 2.0, 3.5]), np.array([1.0, 2.0, 3.0]))
    >>> result.close, result.mismatched, result.max_abs, result.max_abs_at
    (False, 1, 0.5, (2,))
    """
    return comparison_of(actual, expected, rtol=rtol, atol=atol)


@singledispatch
def comparison_of(actual: object, expected: object, *, rtol: float | None, atol: object) -> Record:
    """What `compare` returns. A layer above this one registers its own types here."""
    if is_one_array(actual) and is_one_array(expected):
        return compare_arrays(actual, expected, rtol=rtol, atol=atol)
    return compare_trees(actual, expected, rtol=rtol, atol=atol)
