"""Test data, and statistics from NumPy in float64."""

import math

import numpy as np
import pytest

import arrayviz as av


def normal(shape, dtype="float32"):
    return np.random.default_rng(0).normal(size=shape).astype(dtype)


def planted(values, *places):
    for index, value in places:
        values[index] = value
    return values


def assert_matches_float64(array, values, rel=2e-6):
    summary = av.inspect(array, compute=True)
    assert not summary.unread, summary.unread
    stats = summary.stats
    wide = np.asarray(values).astype(complex if values.dtype.kind == "c" else float)
    nan = np.isnan(wide)
    inf = np.isinf(wide) & ~nan
    good = (np.abs(wide) if values.dtype.kind == "c" else wide)[~nan & ~inf]
    assert (stats.count, stats.nan, stats.inf) == (good.size, nan.sum(), inf.sum())
    assert stats.zeros == (good == 0).sum()
    assert stats.first_nan == (tuple(np.argwhere(nan)[0]) if nan.any() else None)
    assert stats.first_inf == (tuple(np.argwhere(inf)[0]) if inf.any() else None)
    if not good.size:
        assert stats.min is stats.max is stats.mean is stats.std is None
        return
    scale = 2.0 ** (math.frexp(np.abs(good).max())[1] - 1)
    std = (good / scale).std() * scale
    assert (stats.min, stats.max) == pytest.approx((good.min(), good.max()), rel=rel, abs=0)
    assert stats.mean == pytest.approx((good / scale).mean() * scale, rel=rel, abs=rel * std)
    assert stats.std == pytest.approx(std, rel=rel, abs=abs(stats.mean) * 1e-15)
