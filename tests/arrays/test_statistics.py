"""Statistics against exact arithmetic, in host memory and through the device kernels."""

import math
from fractions import Fraction

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from astropy import constants
from astropy.coordinates import Angle
from astropy.table import Column, MaskedColumn
from astropy.utils.masked import Masked
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import arrayviz as av
from arrayviz.arrays import host
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.source import source_of
from tests.arrays.devices import force_kernels
from tests.arrays.truth import assert_matches_float64, normal, planted


@pytest.fixture(params=["numpy", "jax in place", "jax on device"])
def put(request, monkeypatch):
    """Puts a NumPy array where one of the three ways of reading will find it."""
    if request.param == "numpy":
        return np.asarray
    if request.param == "jax on device":
        force_kernels(monkeypatch)

    def to_jax(values):
        with jax.enable_x64(True):
            return jnp.asarray(values)

    return to_jax


HARD = {
    "float16 near its maximum": lambda: np.full(5000, 60000, "float16"),
    "squares overflow": lambda: np.linspace(1e30, 2e30, 100, dtype="float32"),
    "squares underflow": lambda: np.linspace(1e-26, 2e-26, 100, dtype="float32"),
    "squares overflow, large": lambda: normal(200_000) * np.float32(1e30),
    "squares underflow, large": lambda: normal(200_000) * np.float32(1e-26),
    "sum overflows": lambda: np.full(100_000, 3e38, "float32"),
    "range overflows": lambda: np.tile(np.float32([-3e38, 3e38, 1e38]), 20_000),
    "float64 near 1e200": lambda: 1e200 * (2 + normal(1000, "float64")),
    "float64 from end to end": lambda: np.array([-1.7e308, 1.7e308, 1.6e308]),
    "large mean": lambda: (1e6 + normal(10**7, "float64")).astype("float32"),
    "outliers that cancel": lambda: planted(np.ones(10**5, "float32"), (7, 1e8), (9, -1e8)),
    "repeating rounding errors": lambda: np.tile(np.float32([0.1, -0.1, 0.3]), 10**6),
    "float16": lambda: planted(normal(70_000, "float16"), (5, np.inf)),
    "bfloat16": lambda: normal(3000, jnp.bfloat16),
    "float8": lambda: planted(normal(70_000, jnp.float8_e4m3fn), (5, np.nan)),
    "float4": lambda: normal(300, jnp.float4_e2m1fn),
    "int4": lambda: np.arange(-8, 8).astype(jnp.int4),
    "bool": lambda: normal((50, 1000)) > 1,
    "int8, whole range": lambda: np.tile(np.arange(-128, 128, dtype="int8"), 300),
    "uint32, whole range": lambda: np.array([0, 1, 2**32 - 1], "uint32"),
    "int64, whole range": lambda: np.array([-(2**63), 5, 2**63 - 1]),
    "complex with a NaN": lambda: planted(normal(50) * (1 + 2j), (3, complex(np.inf, np.nan))),
    "magnitude overflows": lambda: np.tile(np.complex64([3e38 + 3e38j, 1e38]), 20_000),
    "one NaN in two million": lambda: planted(normal((1000, 2000)), ((617, 1234), np.nan)),
    "NaN and inf": lambda: planted(normal((9, 300, 700)), ((8, 2, 1), np.nan), (3, -np.inf)),
    "all NaN": lambda: np.full((4, 4), np.nan, "float32"),
    "0-d": lambda: np.array(2.5, "float32"),
    "0-d NaN": lambda: np.array(np.nan, "float32"),
}


@pytest.mark.parametrize("name", HARD)
def test_hard_values(name, put):
    values = HARD[name]()
    assert_matches_float64(put(values), values)


@pytest.mark.parametrize("size", [400, 3_000_000])
@pytest.mark.parametrize("first", [2**60, -(2**62), 2**64 - 4_000_000])
def test_large_integers_keep_every_digit(first, size, put):
    values = np.arange(size, dtype="uint64" if first > 2**63 else "int64") + first
    stats = av.inspect(put(values)).stats
    assert (stats.min, stats.max) == (first, first + size - 1)
    assert stats.std == pytest.approx(math.sqrt((size**2 - 1) / 12), rel=1e-6)


DTYPES = hnp.floating_dtypes() | hnp.integer_dtypes() | hnp.unsigned_integer_dtypes()


@settings(max_examples=300)
@given(hnp.arrays(DTYPES, hnp.array_shapes(min_dims=0, max_dims=4)), st.data())
def test_any_layout_and_chunking_matches_exact_arithmetic(values, data):
    view = values.transpose(data.draw(st.permutations(range(values.ndim))))
    view = view[
        (*(slice(None, None, data.draw(st.sampled_from([1, -1, 2]))) for _ in view.shape), ...)
    ]
    mask = data.draw(hnp.arrays(bool, view.shape))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(host, "_CHUNK_BYTES", data.draw(st.sampled_from([8, 64, 2**21])))
        patch.setattr(host, "_MOST_GAPS", data.draw(st.sampled_from([3, 2**17])))
        array = np.ma.MaskedArray(view, mask)
        stats, tally = av.inspect(array).stats, Reader(source_of(array)).tally()
    good = [Fraction(value) for value in view[np.isfinite(view) & ~mask].tolist()]
    nan = np.argwhere(np.isnan(view) & ~mask)
    assert (stats.count, stats.masked, stats.nan) == (len(good), mask.sum(), len(nan))
    assert stats.first_nan == (tuple(nan[0]) if len(nan) else None)
    if not good:
        return
    assert (stats.min, stats.max, stats.zeros) == (min(good), max(good), good.count(0))
    assert (array[tally.find_low()], array[tally.find_high()]) == (stats.min, stats.max)
    mean, spread = sum(good) / len(good), max(good) - min(good)
    slack = spread / 10**12 + Fraction(1e-322)
    assert abs(Fraction(stats.mean) - mean) <= slack + abs(mean) / 10**15
    variance = sum((value - mean) ** 2 for value in good) / len(good)
    assert abs(Fraction(stats.std) ** 2 - variance) <= slack * (spread + slack)


def test_memory_layouts(tmp_path):
    values = planted(normal((900, 1300)), ((800, 4), np.nan), ((2, 1200), np.nan))
    np.save(tmp_path / "values.npy", values)
    layouts = {
        "big-endian": values.astype(">f4"),
        "memmap": np.load(tmp_path / "values.npy", mmap_mode="r"),
        "Fortran order": np.asfortranarray(values),
        "strided view": values[::-2, ::4],
        "overlapping view": np.lib.stride_tricks.sliding_window_view(values[2], 50),
        "broadcast": np.broadcast_to(values[2], (7, 1300)),
    }
    for trait, array in layouts.items():
        assert av.inspect(array).traits == (trait,)
        assert_matches_float64(array, np.array(array))


@pytest.mark.parametrize("shape", [(10**6, 10**6), (4,) * 20])
def test_broadcast_reads_only_what_is_stored(shape):
    row = np.arange(float(shape[-1]))
    summary = av.inspect(np.broadcast_to(row, shape))
    assert (summary.stats.count, summary.stats.zeros) == (math.prod(shape), math.prod(shape[1:]))
    assert (summary.stats.mean, summary.stats.std) == pytest.approx((row.mean(), row.std()))
    assert (summary.nbytes, summary.placement.nbytes) == (8 * math.prod(shape), row.nbytes)


def test_endless_overlapping_windows_are_refused():
    summary = av.inspect(np.lib.stride_tricks.sliding_window_view(np.zeros(10**6), 500_000))
    assert summary.stats is None
    assert "overlapping" in summary.unread


@pytest.mark.parametrize(
    "make",
    [
        np.ma.MaskedArray,
        Masked,
        lambda values, mask: Masked(values * u.m, mask),
        lambda values, mask: MaskedColumn(values, mask=mask, unit="m"),
    ],
)
def test_masked_elements_are_counted_and_left_out(make):
    stats = av.inspect(make(np.array([1, 1e9, 3, np.nan]), [False, True, False, True])).stats
    assert (stats.count, stats.masked, stats.nan, stats.max, stats.mean) == (2, 2, 0, 3, 2)


@pytest.mark.parametrize(
    ("array", "unit", "mean"),
    [
        ([1, 3] * u.km / u.s, "km / s", 2),
        (Angle([10, 30], "deg"), "deg", 20),
        ([18, 20] * u.ABmag, "mag(AB)", 19),
        (Column([1, 2], unit="Jy"), "Jy", 1.5),
        (Column([1, 2], unit="counts/fortnite"), "counts/fortnite", 1.5),
        (Column([1, 2]), None, 1.5),
        ([1, 2] * u.one, "", 1.5),
        (constants.c, "m / s", 299792458),
    ],
)
def test_astropy_statistics_are_in_the_unit(array, unit, mean):
    summary = av.inspect(array)
    assert (summary.library, summary.unit, summary.stats.mean) == ("astropy", unit, mean)


def test_dates_leave_out_nat():
    stats = av.inspect(np.array(["1970-01-03", "NaT", "1970-01-05"], ">M8[D]")).stats
    assert (stats.min, stats.max, stats.nan, stats.first_nan) == (2, 4, 1, (1,))


def test_each_field_has_statistics():
    rows = np.array([(1, 2.0), (3, np.nan)], dtype=[("id", "i4"), ("x", "f8")])
    fields = {leaf.path: leaf.summary.stats for leaf in av.inspect(rows).fields}
    assert (fields["id"].mean, fields["x"].nan) == (2, 1)


@pytest.mark.parametrize("thing", [3, "text", None, [1, 2], {"a": {}}, object()])
def test_inspect_says_what_it_takes(thing):
    with pytest.raises(TypeError, match=f"array or a quantity.*got {type(thing).__name__}"):
        av.inspect(thing)


def test_a_masked_array_keeps_the_unit_of_the_quantity_inside():
    summary = av.inspect(np.ma.masked_invalid([1, np.nan, 3] * u.km))
    assert (summary.unit, summary.stats.masked, summary.stats.mean) == ("km", 1, 2)


@pytest.mark.parametrize("base", [np.ndarray, np.ma.MaskedArray])
@pytest.mark.parametrize("attribute", ["unit", "units"])
def test_a_subclass_keeps_its_unit(base, attribute):
    assert av.inspect(np.ones(3).view(type("Length", (base,), {attribute: "m"}))).unit == "m"
