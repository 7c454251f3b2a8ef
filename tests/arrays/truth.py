"""Test data, and statistics from NumPy in float64."""

import math

import numpy as np
import pytest

import arrayviz as av
from arrayviz.arrays.canvas import Canvas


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


def assert_blocks_match(reader, values, steps, lane_axis=None):
    """Each block's counts, extremes and mean, and the statistics of each lane."""
    wide = np.asarray(values).astype(complex)
    is_complex, visible = values.dtype.kind == "c", ~np.ma.getmaskarray(values)
    parts = {"value": abs(wide), "real": wide.real, "imag": wide.imag}
    parts = parts if is_complex else {"value": wide.real}
    nan, good = np.isnan(wide) & visible, np.isfinite(wide) & visible
    canvas = Canvas(values.shape, steps, components=tuple(parts), lane_axis=lane_axis)
    with np.errstate(all="ignore"):
        assert reader.tally(canvas.grid).count == good.sum()
        cells = {name: canvas.cells(name) for name in parts}
    for cell in np.ndindex(canvas.count.shape):
        block = tuple(
            slice(at * step, (at + 1) * step) for at, step in zip(cell, steps, strict=True)
        )
        counts = [flags[block].sum() for flags in (good, nan, visible & ~good & ~nan)]
        assert [canvas.count[cell], canvas.nan[cell], canvas.inf[cell]] == counts
        for name, part in parts.items():
            kept, found = part[block][good[block]], cells[name]
            truth = (kept.min(), kept.max(), kept.mean()) if kept.size else (np.nan,) * 3
            assert (found.low[cell], found.high[cell], found.mean[cell]) == pytest.approx(
                truth, rel=1e-5, abs=1e-5, nan_ok=True
            )
    for lane in range(0 if lane_axis is None else values.shape[lane_axis]):
        kept = parts["value"].take([lane], lane_axis)[good.take([lane], lane_axis)]
        stats = canvas.lane(lane).stats()
        assert (stats.count, stats.nan) == (kept.size, nan.take([lane], lane_axis).sum())
        assert stats.std == (pytest.approx(kept.std(), rel=1e-5, abs=1e-5) if kept.size else None)
