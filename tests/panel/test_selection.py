import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from arrayviz.arrays import selection
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.selection import next_bad_value, parse_slice, tally_of
from arrayviz.arrays.source import source_of
from tests.arrays.devices import force_kernels

SHAPE = (3, 8, 6)
DATA = np.random.default_rng(0).permutation(144).astype("float32").reshape(SHAPE)
DATA[DATA % 17 == 0], DATA[DATA == 5] = np.nan, -np.inf
SLICES = st.tuples(*map(st.slices, SHAPE))


def written(item):
    if isinstance(item, slice):
        return ":".join("" if n is None else str(n) for n in (item.start, item.stop, item.step))
    return "..." if item is ... else str(item)


def sharded():
    mesh = jax.make_mesh((4, 2), ("a", "b"))
    return jax.device_put(DATA, jax.NamedSharding(mesh, jax.P(None, "a", "b")))


@given(hnp.basic_indices(SHAPE, allow_newaxis=True))
def test_slices_mean_what_they_do_in_numpy(index):
    text = ", ".join(map(written, index if isinstance(index, tuple) else (index,)))
    taken = np.ix_(*(np.array(each, int) for each in parse_slice(text, SHAPE)))
    np.testing.assert_array_equal(DATA[taken].ravel(), DATA[index].ravel())


@pytest.mark.parametrize("text", ["[-1, ::2]", " x[-1,::2] ", "a.b[−1, ::2, …]", "-1, ::+2,"])
def test_other_spellings(text):
    assert parse_slice(text, SHAPE) == parse_slice("2, ::2", SHAPE)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("3", "out of bounds for axis 0"),
        ("0, 0, 0, 0", "4 indices"),
        ("::0", "step"),
        ("..., ...", "one ellipsis"),
        ("1.5", "not an integer"),
        ("print('ran')", "not an integer"),
        ("[[0, 1]]", "not an integer"),
        ("x[0][1]", "Cannot read"),
        ("0 1", "Cannot read"),
        ("(" * 400, "Cannot read"),
        ("0" * 501, "longer than"),
    ],
)
def test_bad_slices_name_their_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_slice(text, SHAPE)


def assert_searches_agree_with_numpy(array, cuts):
    expected = DATA[cuts]
    if not expected.size:
        return
    reader, taken = Reader(source_of(array)), parse_slice(", ".join(map(written, cuts)), SHAPE)
    tally, finite = tally_of(reader, taken), expected[np.isfinite(expected)]
    assert tally.count == finite.size
    if finite.size:
        assert (expected[tally.find_low()], expected[tally.find_high()]) == (
            min(finite),
            max(finite),
        )
    bad = list(map(tuple, np.argwhere(~np.isfinite(expected)).tolist())) or [None]
    for after, following in zip([None, *bad], [*bad, bad[0]], strict=True):
        assert next_bad_value(reader, taken, after) == following


@settings(max_examples=60)
@given(SLICES, st.sampled_from([DATA.copy, lambda: np.asfortranarray(DATA), sharded]))
def test_searches_in_a_slice(cuts, make):
    assert_searches_agree_with_numpy(make(), cuts)


def test_searches_on_a_device_and_in_pieces(monkeypatch):
    force_kernels(monkeypatch)
    monkeypatch.setattr(selection, "_SEARCH_ELEMENTS", 8)
    assert_searches_agree_with_numpy(jax.numpy.asarray(DATA), np.s_[1:, 6:1:-2, ::3])


def test_searches_in_a_lazy_array():
    lazy = pytest.importorskip("dask.array").from_array(DATA, chunks=(2, 5, 6))
    assert_searches_agree_with_numpy(lazy, np.s_[::-1, 1::2, :])
