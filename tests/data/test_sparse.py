import numpy as np
import pytest
from scipy import sparse

import arrayviz as av
from tests.data.checks import assert_same, assert_statistics, values_of
from tests.render import pixels

DENSE = np.random.default_rng(0).normal(size=(12, 18)) * (np.arange(216).reshape(12, 18) % 7 == 0)


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"])
def test_every_format(format, kind):
    matrix = getattr(sparse, f"{format}_{kind}")(DENSE)
    assert_statistics(av.inspect(matrix), DENSE)
    assert_same(values_of(matrix), DENSE)
    assert av.inspect(matrix).stored == matrix.nnz


def test_repeated_entries_are_added_in_a_copy():
    matrix = sparse.coo_array(([1, 2, 4], ([1, 0, 1], [1, 0, 1])), (2, 2))
    assert av.inspect(matrix).stats.max == 5
    assert matrix.data.tolist() == [1, 2, 4]


def test_a_matrix_too_large_to_be_dense_shows_its_pattern():
    n = 10**7
    at = np.arange(0, n, 1000)
    matrix = sparse.coo_array(
        (np.r_[np.ones(at.size), 3], (np.r_[at, 0], np.r_[at, n - 1])), (n, n)
    )
    summary = av.inspect(matrix)
    assert (summary.stats.zeros, summary.stats.max_at) == (n * n - 10_001, (0, n - 1))
    assert "10,001 stored, density 1e-8%" in av.brief(matrix)
    drawn = summary.thumbnail.planes[0].values[0, ..., 0]
    expected = np.eye(len(drawn))
    expected[0, -1] = 3
    np.testing.assert_array_equal(drawn, expected)
    assert "pattern of non-zeros" in pixels.html_of(summary)
    assert av.show(matrix, index=np.s_[::-1, 1 : n // 2]).stats.zeros == n * (n // 2 - 1) - 4999


@pytest.mark.parametrize("index", [np.s_[2:9, ::-2], np.s_[3:4, :], np.s_[::5, 4:]])
def test_slices(index):
    stats = av.show(sparse.csr_array(DENSE), index=index).stats
    assert (stats.count, stats.mean) == (DENSE[index].size, pytest.approx(DENSE[index].mean()))


@pytest.mark.parametrize(
    "dense",
    [
        np.zeros((30, 30)),
        np.eye(300, dtype=bool),
        np.eye(300) * 1j,
        np.diag([np.nan, 1] * 99),
        np.arange(50),
    ],
)
def test_odd_values_draw(dense):
    summary = av.inspect(sparse.coo_array(dense))
    assert summary.stats.zeros == (dense == 0).sum()
    assert pixels.pictures(pixels.html_of(summary))


def test_zscale_of_values_that_are_all_alike():
    assert av.show(sparse.eye_array(10**4), limits="zscale").stats.max == 1


def test_more_elements_than_an_index_can_count():
    matrix = sparse.coo_array(([1.0], ([0], [5])), shape=(2**32, 2**32))
    assert av.inspect(matrix).stored == 1
    assert "2⁶³ elements" in av.inspect(matrix).unread
