"""What a comparison must find, worked out the obvious way in float64 or Python's integers."""

import math

import ml_dtypes
import numpy as np
import pytest

from arrayviz.comparison import chunks, errors


def use_small_chunks(monkeypatch):
    """Has small arrays take the paths of large ones: slabs, many chunks, threads, the screen."""
    monkeypatch.setattr(chunks, "CHUNK", 64)
    monkeypatch.setattr(chunks, "SLAB", 256)
    monkeypatch.setattr(errors, "LEAST_SCREENED", 1)


def widened(values):
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)


def first_largest(scores):
    return scores.max(), tuple(map(int, np.unravel_index(scores.argmax(), scores.shape)))


@np.errstate(all="ignore")
def assert_as_in_float64(result, actual, expected):
    actual, expected = widened(actual), widened(expected)
    is_far = ~np.isclose(actual, expected, result.rtol, result.atol, equal_nan=True)
    assert result.mismatched == is_far.sum()
    assert result.close == bool(result) == (not is_far.any())
    if is_far.any() and is_far.ndim:
        assert result.region == tuple(range(at.min(), at.max() + 1) for at in is_far.nonzero())
    is_finite = np.isfinite(actual) & np.isfinite(expected)
    assert sum(gap.count for gap in result.gaps) == (is_far & ~is_finite).sum()
    error = np.where(is_finite, np.abs(actual - expected), 0)
    assert result.different == ((error > 0) | is_far).sum()
    if not error.any():
        assert (result.max_abs, result.max_abs_at, result.max_rel) == (0, None, 0)
        return
    size = np.where(is_finite, np.abs(expected), 0)
    assert (result.max_abs, result.max_abs_at) == first_largest(error)
    assert (result.max_rel, result.max_rel_at) == first_largest(
        np.where(error > 0, error / size, 0)
    )
    peak = result.peaks["absolute"]
    assert (peak.actual, peak.expected) == (actual[peak.index], expected[peak.index])
    if result.ulp_dtype:
        facts = ml_dtypes.finfo(getattr(ml_dtypes, result.ulp_dtype, result.ulp_dtype))
        exponents = np.frexp(np.maximum(size, float(facts.tiny)))[1] - 1
        assert result.max_ulps == pytest.approx(np.ldexp(error, facts.nmant - exponents).max())
    for found, values in ((result.rms, error), (result.expected_rms, size)):
        rms = math.hypot(*values.flat) / math.sqrt(is_finite.sum())
        assert found == pytest.approx(rms, rel=1e-5, abs=1e-44)
