"""Comparing what arrayviz reads with NumPy's view of the same values."""

import numpy as np
import pytest

from arrayviz.arrays.reading import Reader
from arrayviz.arrays.source import source_of


def values_of(array):
    return Reader(source_of(array)).whole()


def assert_statistics(summary, expected, rel=1e-6):
    """`expected` is masked where values are missing."""
    assert not summary.unread, summary.unread
    stats, present = summary.stats, np.ma.compressed(expected).astype(float)
    good = present[np.isfinite(present)]
    assert summary.shape == np.shape(expected)
    assert (stats.count, stats.nan) == (good.size, np.isnan(present).sum())
    assert stats.masked == np.ma.count_masked(expected)
    if good.size:
        truth = (good.min(), good.max(), good.mean(), good.std())
        found = (stats.min, stats.max, stats.mean, stats.std)
        assert found == pytest.approx(truth, rel=rel, abs=rel * good.std())


def assert_same(found, expected):
    np.testing.assert_array_equal(np.ma.getmaskarray(found), np.ma.getmaskarray(expected))
    np.testing.assert_array_equal(np.ma.compressed(found), np.ma.compressed(expected))
