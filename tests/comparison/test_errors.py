"""Counts, peaks and pictures against NumPy in float64 and Python's integers."""

import tracemalloc

import ml_dtypes
import numpy as np
import pytest

import arrayviz as av
from tests.comparison.truth import assert_as_in_float64, use_small_chunks

FLOATS = [np.float32] * 4 + [np.float64, np.float16, ml_dtypes.bfloat16, np.complex64, ">f4"]
OTHERS = [np.int8, np.uint16, np.int32, np.bool_, ml_dtypes.float8_e4m3fn]
SHAPES = [(), (1,), (7,), (300,), (17, 23), (150, 2), (2, 150), (3, 5, 7), (2, 1, 9, 11)]


@np.errstate(all="ignore")
def random_pair(random):
    shape = SHAPES[random.integers(len(SHAPES))]
    expected = random.normal(size=shape) * random.choice([1, 1, 1, 100, 1e-3, 1e-40, 1e38])
    expected = np.where(random.random(shape) < random.choice([0, 0.2]), 0, expected)
    noise = random.normal(size=shape) * (random.random(shape) < random.choice([0.02, 1]))
    actual = [
        expected * (1 + noise * 1e-6),
        expected + noise * 1e-2,
        expected + 100,
        expected * 3,
        -expected,
        expected,
    ][random.integers(6)]
    pair = [np.array(actual), np.array(expected)]
    if random.random() < 0.3:
        for bad in (np.nan, np.inf, -np.inf):
            shared = random.random(shape) < 0.03
            for each in pair:
                each[shared | (random.random(shape) < 0.01)] = bad
    dtypes = [*FLOATS, *OTHERS]
    first, second = random.integers(len(dtypes), size=2)
    pair = pair[0].astype(dtypes[first]), pair[1].astype(dtypes[random.choice([first, second])])
    return pair[0].copy(order=random.choice(["C", "F"])), pair[1]


@pytest.mark.parametrize("in_chunks", [False, True])
def test_random_pairs_agree_with_numpy_in_float64(in_chunks, monkeypatch):
    if in_chunks:
        use_small_chunks(monkeypatch)
    random = np.random.default_rng(in_chunks)
    for _ in range(250):
        actual, expected = random_pair(random)
        before = actual.tobytes(), expected.tobytes()
        options = [{}, {"rtol": 1e-6, "atol": 0}, {"rtol": 0, "atol": 1e-2}][random.integers(3)]
        assert_as_in_float64(av.compare(actual, expected, **options), actual, expected)
        assert (actual.tobytes(), expected.tobytes()) == before


def test_errors_on_the_very_edge_of_the_tolerance_are_decided_in_float64():
    expected = np.random.default_rng(0).uniform(1, 2, 40_000).astype(np.float32)
    actual = (expected * 3.3 + 0.7).astype(np.float32)
    result = av.compare(actual, expected, rtol=2.3, atol=0.7)
    assert 0 < result.mismatched < result.size
    assert_as_in_float64(result, actual, expected)


def test_integers_are_exact_at_any_size(monkeypatch):
    use_small_chunks(monkeypatch)
    random = np.random.default_rng(0)
    for first, second in [("i8", "i8"), ("u8", "u8"), ("i8", "u8"), ("u8", "i1")]:
        actual, far = (
            random.integers(np.iinfo(each).min, np.iinfo(each).max, 200, each, endpoint=True)
            for each in (first, second)
        )
        actual[:2], far[:2] = np.iinfo(first).max, np.iinfo(second).min + np.array([1, 0], second)
        for expected in (far, actual ^ random.integers(0, 3, 200).astype(first)):
            exact = [abs(a - e) for a, e in zip(actual.tolist(), expected.tolist(), strict=True)]
            result = av.compare(actual, expected)
            assert result.mismatched == sum(map(bool, exact))
            assert (result.max_abs, result.max_abs_at) == (max(exact), (exact.index(max(exact)),))
            assert type(result.max_abs) is int
            assert av.compare(actual, expected, atol=1).mismatched == sum(e > 1 for e in exact)


def test_an_integer_is_not_rounded_to_meet_a_float():
    result = av.compare(np.array([2**53 + 1, -1]), np.array([2.0**53, -1 + 2**-52]), rtol=0, atol=0)
    assert (result.mismatched, result.max_abs) == (2, 1)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_ulps_count_the_steps_between_neighbours(dtype):
    expected = np.array([1.5, -300, 0]).astype(dtype)
    for position in range(3):
        actual = expected.copy()
        actual.view(f"u{actual.itemsize}")[position] += 3
        assert av.compare(actual, expected).max_ulps == 3


def test_default_tolerances_follow_the_coarser_dtype_and_shrink_with_the_data():
    x = np.linspace(1, 9, 50)
    for dtype, rtol in [("f8", 1e-7), ("f4", 1.3e-6), ("f2", 1e-3), (ml_dtypes.bfloat16, 1.6e-2)]:
        for result in (av.compare(x.astype(dtype), x), av.compare(x, x.astype(dtype))):
            assert result.close and result.rtol == rtol
    assert av.compare(x * 2e-30, x * 1e-30).mismatched == 50
    assert av.compare(np.append(x + 1e-3, -1e30), np.append(x, -1e30)).mismatched == 50
    assert (av.compare([1], [2]).rtol, av.compare([1], [2]).atol) == (0, 0)


def test_nans_infs_and_masks_must_coincide():
    nan, inf = np.nan, np.inf
    actual = np.ma.array(
        [nan, inf, 5, nan, 1, inf, inf, 7, nan, 2], mask=np.eye(10)[[2, 7, 8]].sum(0)
    )
    expected = np.ma.array([nan, inf, 6, 1, nan, -inf, 1, 7, nan, 2.5], mask=np.eye(10)[2])
    result = av.compare(actual, expected)
    assert result.shared_gaps == {"NaN": 1, "inf": 1, "masked": 1}
    found = {gap.kind: (gap.count, gap.first.index) for gap in result.gaps}
    assert found == {"NaN": (2, (3,)), "inf": (2, (5,)), "masked": (2, (7,))}
    assert (result.mismatched, result.max_abs, result.max_abs_at) == (7, 0.5, (9,))


def test_every_element_counts_in_the_map_and_few_errors_all_count_in_the_histogram():
    expected = np.zeros((3, 500, 700), np.float32)
    actual = expected.copy()
    actual[2, 499, 3], actual[0, 7, 650], actual[1, 250, 250] = 4, -1e-3, np.nan
    result = av.compare(actual, expected)
    rows, columns = result.error_map.steps
    cells = np.zeros_like(result.error_map.cells)
    for (row, column), error in {(499, 3): 4, (7, 650): 1e-3, (250, 250): np.nan}.items():
        cells[row // rows, column // columns] = np.float32(error)
    np.testing.assert_array_equal(result.error_map.cells, cells)
    counts = result.histogram.counts
    assert (counts[0], counts[-1], counts.sum(), result.histogram.sampled) == (1, 1, 2, False)


def test_memory_does_not_grow_with_the_arrays():
    column = np.arange(3000, dtype=np.float32)[:, None]
    actual, expected = (np.broadcast_to(each, (3000, 8000)) for each in (column**1.01, column))
    tracemalloc.start()
    try:
        assert av.compare(actual, expected).mismatched == 2998 * 8000
        assert tracemalloc.get_traced_memory()[1] < 64e6
    finally:
        tracemalloc.stop()
