"""With no options, the picture shows the data. These tests read its pixels."""

import subprocess
import sys
from pathlib import Path

import astropy
import numpy as np
import pytest
from astropy.io import fits
from matplotlib import cbook
from PIL import Image

import arrayviz as av
from arrayviz.render.arrays import colours
from tests.arrays.truth import normal, planted
from tests.render.pixels import (
    bars,
    brightness,
    curves,
    html_of,
    is_colour,
    pictures,
    plane,
    texts,
    tiles,
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def photograph():
    return np.asarray(Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))


def resized(pixels, like):
    return np.asarray(Image.fromarray(pixels).resize(like.shape[1::-1], Image.Resampling.BOX))


def correlation(a, b):
    return np.corrcoef(np.ravel(a), np.ravel(b))[0, 1]


def test_a_sky_keeps_its_background_and_says_that_it_clips(rng):
    sky = rng.normal(100, 3, (600, 600)) + np.linspace(0, 10, 600)
    sky[tuple(rng.integers(600, size=(2, 40)))] = rng.uniform(500, 60_000, 40)
    html = html_of(sky)
    shown = brightness(plane(sky))
    assert np.median(shown[:, -20:]) > np.median(shown[:, :20]) + 60
    assert is_colour(plane(sky), colours.SEQUENTIAL[-1]).sum() >= 38
    assert "robust scale, clipped" in html
    assert (bars(pictures(html)[-1]) > 20).sum() > 10


def test_a_real_cluster_shows_its_stars():
    path = Path(astropy.__file__).parent / "io/fits/hdu/compressed/tests/data/m13.fits"
    shown = brightness(plane(fits.getdata(path, memmap=False)))
    assert shown[60:90, 60:90].mean() > shown[:30, :30].mean() + 30


@pytest.mark.parametrize("shape", [(1, 40, 768), (12, 64), (1, 6, 9)])
def test_one_outlier_does_not_flatten_the_rest(shape):
    values = planted(normal(shape), ((0,) * len(shape), 3000))
    assert brightness(plane(values)).std() > 20
    assert len(bars(pictures(html_of(values))[-1])) > 5


@pytest.mark.parametrize("side", [64, 1000])
def test_a_fill_value_does_not_flatten_the_rest(side):
    ramp = np.linspace(0, 3, side) * np.ones((side, 1))
    shown = brightness(plane(np.where(np.tri(side), ramp, -9999)))[-1, :-1]
    assert np.ptp(shown) > 100
    assert correlation(shown, np.arange(len(shown))) > 0.98


def test_many_decades_get_a_log_scale():
    values = np.logspace(-6, 6, 100 * 100).reshape(100, 100)
    assert "log scale" in html_of(values)
    assert correlation(brightness(plane(values)), np.log(values)) > 0.98
    (curve,) = curves(pictures(html_of(values.ravel()))[0])
    assert correlation(*curve.T) < -0.999


@pytest.mark.parametrize(
    "values",
    [
        np.exp(-(np.linspace(-6, 6, 500) ** 2)),
        np.abs(normal((90, 90))),
        normal((90, 90)) ** 2,
        planted(100 + normal((90, 90)), ((3, 4), 1e9)),
    ],
)
def test_fading_tails_and_lone_outliers_are_not_many_decades(values):
    assert "log scale" not in html_of(values)


def test_a_hot_pixel_and_a_bad_column_show_in_noise():
    values = planted(normal((2000, 2000)), ((1500, 500), 12))
    values[:, 1333] += 2
    svg = pictures(html_of(values))[0]
    (pixels,) = tiles(svg)
    step = -(-2000 // len(pixels))
    assert is_colour(pixels[1500 // step, 500 // step], colours.DIVERGING[-1])
    assert svg.count("<circle") == 1
    redness = (pixels[..., 0] - pixels[..., 2]).mean(axis=0)
    assert redness.argmax() == 1333 // step
    assert np.sort(redness)[-1] > 3 * np.sort(redness)[-2]


@pytest.mark.parametrize("side", [250, 700, 2000])
def test_clean_noise_gets_no_outliers(side):
    html = html_of(normal((side, side)))
    assert "ringed" not in html
    assert "clipped" not in html.partition("histogram")[0]


def test_a_diagonal_is_unbroken():
    lit = is_colour(plane(np.eye(512)), colours.SEQUENTIAL[-1])
    np.testing.assert_array_equal(lit, np.eye(len(lit)))


@pytest.mark.parametrize("height", [30, 1e6])
def test_every_spike_is_in_a_line(height):
    places = np.arange(10) * 99_991 + 1234
    values = planted(normal(10**6), (places, height))
    (curve,) = curves(pictures(html_of(values))[0])
    np.testing.assert_allclose(np.unique(curve[curve[:, 1] < 10, 0]), places * 360e-6, atol=1.5)


@pytest.mark.parametrize(
    "store",
    [
        lambda image: image,
        lambda image: image / 255,
        lambda image: image.astype("float32"),
        lambda image: image.transpose(2, 0, 1).astype("float32") / 255,
        lambda image: image.transpose(2, 0, 1)[None].copy(),
        lambda image: np.ma.MaskedArray(image, False),
        lambda image: np.dstack([image, np.full(image.shape[:2], 255, "uint8")]),
    ],
)
def test_a_photograph_is_in_colour(photograph, store):
    pixels = plane(store(photograph))[..., :3]
    assert np.abs(pixels - resized(photograph, pixels)).mean() < 8


def test_a_small_image_is_exact_and_a_grey_one_is_grey(photograph):
    small = photograph[::20, ::20]
    np.testing.assert_array_equal(plane(small)[..., :3], small)
    pixels = plane(photograph[..., 1])
    assert (pixels[..., 0] == pixels[..., 2]).all()
    assert correlation(pixels[..., 0], resized(photograph[..., 1], pixels)) > 0.97


def test_a_normalised_batch_of_one_is_in_colour(photograph):
    pixels = plane(((photograph / 255 - 0.45) / 0.22).transpose(2, 0, 1)[None])[..., :3]
    assert np.abs(pixels - resized(photograph, pixels)).mean() < 8


def test_fields_and_kernels_are_not_taken_for_colours():
    assert len(tiles(pictures(html_of(normal((3, 3, 16, 32))))[0])) == 9
    assert len(tiles(pictures(html_of(normal((64, 64, 3))))[0])) == 3


@pytest.mark.parametrize(
    ("shape", "count"),
    [
        ((64, 28, 28), 18),
        ((128, 32, 32, 3), 24),
        ((4, 3, 224, 224), 4),
        ((1, 12, 50, 50), 12),
        ((40, 90, 90), 18),
    ],
)
def test_a_batch_is_a_labelled_sheet_that_has_the_facet_with_a_nan(shape, count):
    axis = 1 if shape[0] == 1 else 0
    levels = np.linspace(0, 1, shape[axis]).reshape(-1, *[1] * (len(shape) - axis - 1))
    values, bad = levels * np.ones(shape), shape[axis] - 2
    values[(*[0] * axis, bad, *[1] * (len(shape) - axis - 1))] = np.nan
    svg = pictures(html_of(values))[-2]
    facets, numbers = tiles(svg), [int(text) for text in texts(svg)[:count]]
    assert len(facets) == count
    assert correlation(brightness(facets[:, -3, -3]), numbers) > 0.98
    assert f'<g fill="{colours.NAN}"><text' in svg
    assert svg.count("<circle") == 1
    assert bad in numbers


def test_a_cube_with_a_nan_border_shows_its_source():
    z, y, x = np.ogrid[:200, :64, :64]
    cube = normal((200, 64, 64)) + 8 * np.exp(
        -((x - 40) ** 2 + (y - 25) ** 2 + (z - 121) ** 2) / 30
    )
    cube[:, :4] = cube[:, :, :4] = cube[:3] = np.nan
    projection, sheet, _ = pictures(html_of(cube))
    (pixels,) = tiles(projection)
    assert "mean along axis 0" in texts(projection)
    assert is_colour(pixels[:4], colours.NAN).all()
    assert not is_colour(pixels[4:, 4:], colours.NAN).any()
    assert is_colour(pixels[25, 40], colours.DIVERGING[-1])
    assert str(np.unravel_index(np.nanargmax(cube), cube.shape)[0]) in texts(sheet)


def test_a_ball_in_a_volume_is_seen():
    ball = sum((axis - 32) ** 2 for axis in np.ogrid[:64, :64, :64]) < 15**2
    assert correlation(brightness(plane(ball)), ball.mean(axis=0)) > 0.95


@pytest.mark.parametrize("axis", [0, 1])
def test_a_few_columns_are_lines_with_their_own_statistics(axis):
    t = np.linspace(0, 1, 2000)
    columns = np.stack([1000 * t, -t, np.sin(6 * t)])
    summary = av.inspect(columns.T.copy() if axis == 0 else columns)
    for svg, lane, truth in zip(
        pictures(html_of(summary)), summary.thumbnail.lanes, columns, strict=False
    ):
        (curve,) = curves(svg)
        assert correlation(-curve[:, 1], np.interp(curve[:, 0] / 300, t, truth)) > 0.999
        assert (lane.stats.mean, lane.stats.std) == pytest.approx((truth.mean(), truth.std()))
    (row,) = (line for line in repr(summary).splitlines() if "0 … 1000  " in line)
    assert row.split()[-2:] == ["500", "288.8"]


def test_a_single_row_is_a_line():
    assert len(curves(pictures(html_of(normal((1, 4000))))[0])) == 1


def test_complex_numbers_show_their_parts_or_their_phase():
    t = np.linspace(0, 12, 3000)
    (svg,) = pictures(html_of(np.exp(1j * t)))
    for curve, truth in zip(curves(svg), (np.cos, np.sin), strict=True):
        assert correlation(-curve[:, 1], truth(curve[:, 0] / 30)) > 0.999
    for rows in (50, 900):
        wave = np.exp(1j * np.linspace(-3.1, 3.1, 101)) * np.ones((rows, 1))
        (svg,) = pictures(html_of(wave))
        assert "phase" in texts(svg)
        assert abs(brightness(tiles(svg)[0, 0]).argmin() / tiles(svg).shape[2] - 0.5) < 0.03
    magnitude, phase, _ = pictures(html_of(wave * np.arange(101)))
    assert (texts(magnitude)[0], texts(phase)[0]) == ("magnitude", "phase")


@pytest.mark.parametrize("side", [20, 1000])
def test_masked_cells_are_distinct_and_have_a_key(side):
    values = np.ma.MaskedArray(np.tri(side), np.arange(side) < np.full((side, 1), side // 2))
    svg = pictures(html_of(values))[0]
    (pixels,) = tiles(svg)
    middle = pixels.shape[1] // 2
    assert not pixels[:, : middle - 1, 3].any()
    assert pixels[:, middle + 1 :, 3].all()
    assert "masked" in texts(svg)
    assert 'fill="url(#m)"' in svg


def test_zeros_have_the_colour_of_zero():
    assert is_colour(plane(np.zeros((30, 30))), colours.SEQUENTIAL[0]).all()
    stack = planted(normal((4, 30, 30)), (2, 0))
    assert is_colour(tiles(pictures(html_of(stack))[0])[2], colours.DIVERGING[3]).all()


@pytest.mark.parametrize("count", [7, 41, 65, 101, 256, 1001])
def test_uniform_integers_fill_even_bins(count):
    heights = bars(pictures(html_of(np.tile(np.arange(count) - 3, 50)))[-1])
    assert np.ptp(heights) <= 1


def test_histogram_matches_numpy():
    values = normal((7, 30, 40), "float64")
    histogram = av.inspect(values).histogram
    assert not histogram.sampled
    np.testing.assert_array_equal(histogram.counts, np.histogram(values, len(histogram.counts))[0])


def test_one_nan_is_marked_where_it_is():
    values = planted(normal((1000, 2000)), ((750, 500), np.nan))
    pixels = plane(values)
    (mark,) = np.argwhere(is_colour(pixels, colours.NAN))
    assert mark / pixels.shape[:2] == pytest.approx([0.75, 0.25], abs=0.01)
    assert colours.NAN in pictures(html_of(values.ravel()))[0]


def test_scattered_nans_do_not_hide_the_data(rng):
    ramp = np.add.outer(np.arange(1500.0), np.arange(1500.0))
    values = np.where(rng.random(ramp.shape) < 0.05, np.nan, ramp)
    values[:150] = np.nan
    marked = is_colour(plane(values), colours.NAN)
    assert marked[:15].all()
    assert not marked[20:].any()
    assert "mostly bad" in html_of(values)


def test_signed_data_diverges_about_zero():
    for row, stops in (([-4, 0, 4], colours.DIVERGING), ([1, 2, 3], colours.SEQUENTIAL)):
        pixels = plane(np.array([row] * 5))
        assert is_colour(pixels[0, 0], stops[0])
        assert is_colour(pixels[0, -1], stops[-1])


@pytest.mark.parametrize(
    "place",
    [
        lambda ramp: (1e7 + ramp * 64).astype("float32"),
        lambda ramp: (ramp * 3e38).astype("float32"),
        lambda ramp: ramp * 1.7e308,
        lambda ramp: ramp * 1e-300,
        lambda ramp: 2**62 + (ramp * 300).astype("int64"),
        lambda ramp: (ramp * 300).astype("m8[ns]") + np.datetime64("2026-01-01"),
    ],
)
def test_a_ramp_is_a_ramp_at_any_magnitude(place):
    shown = brightness(plane(place(np.linspace(0, 1, 900) * np.ones((900, 1)))))
    assert correlation(shown, np.arange(shown.shape[1]) * np.ones((len(shown), 1))) > 0.98


@pytest.mark.parametrize("size", [5000, 10**6])
def test_quantiles_and_the_places_of_the_extremes(size):
    values = planted(normal((size // 50, 50), "float64"), ((7, 8), -9), ((90, 1), 9), (3, np.nan))
    summary = av.inspect(values)
    stats, is_sampled = summary.stats, size > 2**16
    truth = np.nanpercentile(values, [1, 50, 99])
    assert (stats.p1, stats.median, stats.p99) == pytest.approx(
        truth, abs=0.15 if is_sampled else 1e-12
    )
    assert (stats.min_at, stats.max_at, stats.sampled) == ((7, 8), (90, 1), is_sampled)
    assert "min at [7, 8]  max at [90, 1]" in repr(summary)
    assert ("(sampled)" in repr(summary)) == is_sampled


def test_a_card_imports_neither_astropy_nor_matplotlib():
    program = """
import sys, numpy, arrayviz
arrayviz.inspect(numpy.random.standard_cauchy((400, 400)))._repr_html_()
print({"astropy", "matplotlib"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], timeout=120) == b"set()\n"
