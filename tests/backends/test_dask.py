import astropy.units as u
import numpy as np
import pytest

import arrayviz as av
from arrayviz.arrays import progress
from tests.arrays.truth import assert_matches_float64, normal, planted

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")
VALUES = planted(normal((300, 400)), ((250, 7), np.nan))


@pytest.fixture
def shares(monkeypatch):
    heard = []
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(progress, "listeners", [heard.append])
    return heard


def test_nothing_is_computed_until_asked(shell):
    calls = []
    array = da.from_array(VALUES, 100).map_blocks(lambda x: calls.append(1) or x, meta=VALUES[:0])
    shell.push({"array": array})
    shell.run_line_magic("arrays", "--stats")
    assert av.inspect(array).stats is None
    assert "not computed" in shell.display_formatter.format([array])[0]["text/plain"]
    assert "chunks 3 × 4  largest (100, 100), 39.1 KiB" in repr(av.inspect(array))
    assert not calls
    assert av.inspect([array], compute=True)["[0]"].stats.nan == 1
    assert len(calls) == 12


def test_unknown_shapes_and_masks():
    array = da.from_array(VALUES, 100)
    assert "compute_chunk_sizes" in repr(av.inspect(array[array > 0], compute=True))
    masked = av.inspect(da.ma.masked_less(array[:5, :5].rechunk(2), 0), compute=True)
    np.testing.assert_array_equal(masked.excerpt.values.mask, VALUES[:5, :5] < 0)


def test_progress_on_the_local_scheduler(shares):
    av.inspect(da.from_array(VALUES, 100), compute=True)
    assert list(dict.fromkeys(shares)) == [*(n / 12 for n in range(13)), None]


def test_a_cluster_does_the_work_and_reports_progress(shares):
    def only_on_a_worker(block):
        distributed.get_worker()
        return block

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, distributed.Client(cluster):
        array = da.from_array(VALUES, 100).map_blocks(only_on_a_worker, meta=VALUES[:0])
        assert_matches_float64(array, VALUES)
    assert list(dict.fromkeys(shares)) == [*(n / 12 for n in range(13)), None]


@pytest.mark.parametrize("compute", [False, True])
def test_chunks_that_are_quantities_give_their_unit(compute):
    lengths = da.from_array([1, 2, 3] * u.m, 2)
    assert av.inspect(lengths**2, compute=compute).unit == "m2"


def test_structured_chunks():
    rows = np.array([(1, 2.5), (3, 4.5), (5, 6.5)], "i4,f4")
    summary, expected = av.inspect(da.from_array(rows, 2), compute=True), av.inspect(rows)
    assert summary.dtype == expected.dtype
    assert summary.excerpt.values.tolist() == expected.excerpt.values.tolist()


def test_chunks_in_another_unit_are_not_read_as_numbers():
    mixed = da.concatenate([da.from_array([1, 2] * unit) for unit in (u.m, u.km)])
    summary = av.inspect(mixed, compute=True)
    assert summary.stats is None
    assert "a chunk has the unit km, where Dask inferred m" in summary.unread
