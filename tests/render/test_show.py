"""`av.show`: each option changes the pixels, and a bad one is refused by name."""

import astropy.units as u
import jax.numpy as jnp
import matplotlib
import numpy as np
import pytest
from astropy.visualization import PercentileInterval, PowerStretch, ZScaleInterval
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from arrayviz import inspect, show
from tests.arrays.devices import force_kernels
from tests.arrays.truth import normal, planted
from tests.render.pixels import bars, curves, html_of, pictures, plane, texts, tiles

RAMP = np.linspace(1, 101, 40 * 50).reshape(40, 50)
CUBE = np.random.default_rng(0).random((30, 20, 25))


def greys(x, **options):
    """From 0 to 1, to within one of 63 levels."""
    return pytest.approx(plane(show(x, cmap="gray", **options))[..., 0] / 255, abs=0.02)


def chunked(values, chunks):
    return pytest.importorskip("dask.array").from_array(values, chunks)


def test_without_options_it_is_the_card():
    assert html_of(show(CUBE)) == html_of(inspect(CUBE))
    assert show({"a": CUBE})["a"].shape == CUBE.shape
    assert show([3, 1, 2]).stats.max_at == (0,)
    assert "'a'" in repr(show(np.array(["a"])))


@pytest.mark.parametrize(
    ("stretch", "expected"),
    [
        ("linear", (RAMP - 1) / 100),
        ("LOG", np.log(RAMP) / np.log(101)),
        ("sqrt", np.sqrt((RAMP - 1) / 100)),
        ("asinh", np.arcsinh((RAMP - 1) / 10) / np.arcsinh(10)),
        (PowerStretch(2), ((RAMP - 1) / 100) ** 2),
    ],
)
def test_stretch(stretch, expected):
    assert expected == greys(RAMP, stretch=stretch)


@pytest.mark.parametrize(
    ("limits", "low", "high"),
    [
        ((20, 60), 20, 60),
        ([None, 51], 1, 51),
        (np.array([20.0, 60]), 20, 60),
        ((0.02 * u.km, 60 * u.m), 20, 60),
        ([2000, 6000] * u.cm, 20, 60),
        ("symmetric", -101, 101),
        (PercentileInterval(50), 26, 76),
    ],
)
def test_limits(limits, low, high):
    assert ((RAMP - low) / (high - low)).clip(0, 1) == greys(RAMP * u.m, limits=limits)


def test_named_limits():
    sky = planted(100 + normal((30, 30), "float64"), ((3, 3), 1e4))

    def ends(limits):
        scale = show(sky, limits=limits).thumbnail.planes[0].scale
        return scale.low, scale.high

    assert ends("minmax") == (sky.min(), 1e4)
    assert ends("z-scale") == pytest.approx(ZScaleInterval().get_limits(sky))
    assert 102 < ends("robust")[1] < 104
    assert "clipped" in html_of(show(sky, limits=(99, 101)))


def test_limits_leave_opacity_alone():
    image = np.full((8, 8, 4), [200, 100, 0, 255], "uint8")
    assert plane(show(image, limits=(0, 1000)))[0, 0].tolist() == [51, 26, 0, 255]


def test_limits_of_dates():
    days = np.arange("2020-01-01", "2020-03-01", dtype="M8[D]")
    svg = pictures(html_of(show(days, limits=("2020-01-10", None))))[0]
    assert "≤2020-01-10" in texts(svg)


@pytest.mark.parametrize("cmap", ["magma", "Magma", matplotlib.colormaps["magma"]])
def test_cmap(cmap):
    truth = matplotlib.colormaps["magma"]((RAMP - 1) / 100, bytes=True)
    assert np.abs(plane(show(RAMP, cmap=cmap)) - truth).max() < 12


def test_a_list_of_colours():
    corners = plane(show(RAMP, cmap=["navy", "#ff0"]))[[0, -1], [0, -1], :3]
    assert corners.tolist() == [[0, 0, 128], [255, 255, 0]]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"index": 7}, CUBE[7]),
        ({"index": -1, "axes": (0, 2)}, CUBE[:, -1]),
        ({"index": 3, "axes": (1, 0)}, CUBE[..., 3].T),
        ({"index": {2: 4}}, CUBE[..., 4]),
        ({"index": np.s_[5, 2:18, ::-1]}, CUBE[5, 2:18, ::-1]),
        ({"index": "..., 4"}, CUBE[..., 4]),
        ({"index": 7, "origin": "lower"}, CUBE[7, ::-1]),
        ({"kind": "projection", "axes": (0, 1)}, CUBE.mean(axis=2)),
        ({"kind": "heat map"}, CUBE[CUBE.max(axis=(1, 2)).argmax()]),
    ],
)
def test_axes_index_and_origin(options, expected):
    assert expected == greys(CUBE, limits=(0, 1), **options)


@pytest.mark.parametrize("put", [jnp.asarray, lambda x: chunked(x, (7, 9, 25))])
def test_slices_of_arrays_that_are_elsewhere(put, monkeypatch):
    force_kernels(monkeypatch)
    expected = CUBE[2:20:3].mean(axis=0)
    assert expected == greys(put(CUBE), index=np.s_[2:20:3], kind="projection", limits=(0, 1))


def test_the_planes_of_a_lazy_cube_are_computed_together():
    computed, values = [], normal((60, 80, 80))
    lazy = chunked(values, -1).map_blocks(lambda x: computed.append(1) or x, meta=values[:0])
    for ours, truth in zip(show(lazy).thumbnail.planes, show(values).thumbnail.planes, strict=True):
        np.testing.assert_allclose(ours.values, truth.values, atol=1e-5)
    # For the sample, the statistics, the planes and the printed corners.
    assert len(computed) == 4


def test_a_slice_is_named_and_its_indices_are_the_arrays():
    summary = show(planted(CUBE.copy(), ((4, 12, 3), np.nan), (0, np.inf)), index=np.s_[4, 10:])
    assert "only [4, 10:20, :]" in repr(summary)
    assert (summary.stats.first_nan, summary.stats.inf) == ((4, 12, 3), 0)
    assert CUBE[summary.stats.max_at] == summary.stats.max
    assert texts(pictures(html_of(summary))[0])[:2] == ["10", "19"]


def test_kinds():
    assert len(tiles(pictures(html_of(show(CUBE, kind="sheet")))[0])) == 24
    assert "8 of 40 lines along axis 1" in repr(show(RAMP, kind="lines"))
    assert len(curves(pictures(html_of(show(CUBE, index=(3, 4))))[0])) == 1
    assert plane(show(normal((100, 3)), kind="heatmap")).shape == (100, 3, 4)
    (svg,) = pictures(html_of(show(RAMP, kind="histogram", limits=(0, 50))))
    assert texts(svg)[:2] == ["0", "≥50"]
    assert len(bars(svg)) == 32
    field = CUBE[:, :4] * 7 - 3
    shown = plane(show(field[:, :3], kind="image", limits=(-3, 4)))[..., :3]
    assert np.abs(shown - CUBE[:, :3].transpose(0, 2, 1) * 255).max() <= 1


def test_labels_name_lines_facets_and_ticks_and_stay_text():
    names = ["<b>x</b>", "y\n", "z&"]
    assert "&lt;b&gt;x" in html_of(show(normal((500, 3)), labels=names))
    sheet = pictures(html_of(show(normal((3, 9, 9)), labels=names)))[0]
    assert texts(sheet)[:3] == ["<b>x</b>", "y\\n", "z&"]
    assert texts(pictures(html_of(show(np.eye(3), labels=names)))[0]).count("z&") == 2
    assert texts(pictures(html_of(show(np.eye(3), labels={1: names})))[0]).count("z&") == 1


def test_size_sets_the_pixels_and_the_detail():
    image = normal((600, 300))
    assert plane(show(image, size=300)).shape[:2] == (600, 300)
    assert 'width="100" height="50"' in pictures(html_of(show(image, size=(100, 50))))[0]
    (curve,) = curves(pictures(html_of(show(image.ravel(), size=(800, 200))))[0])
    assert (*curve.max(axis=0),) == (800, 200)


@pytest.mark.parametrize(
    ("x", "options", "error", "said"),
    [
        (RAMP, {"kind": "pie"}, ValueError, "kind='pie' is none of 'line', 'heatmap'"),
        (RAMP, {"kind": 3}, TypeError, "kind= takes one of"),
        (RAMP, {"kind": "projection"}, ValueError, "three axes or more"),
        (RAMP[0], {"kind": "heatmap"}, ValueError, "two axes or more"),
        (CUBE, {"kind": "image"}, ValueError, "3 or 4 colours"),
        (CUBE, {"kind": "line", "axes": (0, 1)}, ValueError, "draws one axis"),
        (RAMP, {"stretch": "cubic"}, ValueError, "stretch='cubic'"),
        (-RAMP, {"stretch": "log"}, ValueError, "needs positive values"),
        (RAMP, {"stretch": "log", "limits": (0, 5)}, ValueError, "needs positive limits"),
        (RAMP, {"limits": (5, 1)}, ValueError, "must rise"),
        (RAMP, {"limits": (500, None)}, ValueError, "run backwards"),
        (RAMP, {"limits": 5}, TypeError, r"limits= takes \(low, high\)"),
        (RAMP, {"limits": (0, np.nan)}, ValueError, "must be finite"),
        (RAMP, {"limits": ("a", "b")}, TypeError, "real numbers"),
        (RAMP * u.m, {"limits": [0, 1] * u.s}, ValueError, "is in s, but the array is in m"),
        (RAMP, {"limits": [0, 1] * u.s}, ValueError, "the array has no unit"),
        (RAMP, {"cmap": "virids"}, ValueError, "is it 'viridis'"),
        (RAMP, {"cmap": ["red", "blurple"]}, ValueError, "blurple"),
        (RAMP[0], {"cmap": "gray"}, ValueError, "cmap= does not apply to a line"),
        (RAMP, {"axes": (0, 2)}, ValueError, "names axis 2"),
        (RAMP, {"axes": (1, -1)}, ValueError, "two different ones"),
        (RAMP, {"index": 40}, ValueError, "out of bounds for axis 0"),
        (RAMP, {"index": (1, 2, 3)}, ValueError, "3 indices for 2 axes"),
        (RAMP, {"index": 1.5}, TypeError, "index= takes integers"),
        (RAMP, {"index": np.s_[5:5]}, ValueError, "no elements along axis 0"),
        (RAMP, {"labels": ["a"]}, ValueError, "has 1 names, but needs 40 for axis 0 or 50"),
        (RAMP, {"labels": "abc"}, TypeError, "list of names"),
        (CUBE, {"labels": {1: range(20)}}, ValueError, "index= picks one plane"),
        (RAMP, {"origin": "left"}, ValueError, "'upper', 'lower'"),
        (RAMP, {"size": 10**6}, ValueError, "from 16 to 2000 pixels"),
        (RAMP, {"size": (6.4, 4.8)}, TypeError, "size= takes integers"),
        ({"a": RAMP}, {"kind": "line"}, TypeError, "kind= is for one array"),
        (np.array(["a"]), {"size": 99}, TypeError, "for numbers or dates"),
        (np.float32(1), {"kind": "line"}, ValueError, "scalar"),
        ("text", {}, TypeError, "expected an array"),
    ],
)
def test_a_bad_option_is_refused(x, options, error, said):
    with pytest.raises(error, match=said):
        show(x, **options)


OPTIONS = {
    "kind": st.sampled_from(["line", "heatmap", "image", "sheet", "cube", "projection", "hist"]),
    "stretch": st.sampled_from(["linear", "log", "sqrt"]),
    "limits": st.sampled_from(["minmax", "robust", "symmetric", "zscale", (1, 2), (None, 3)]),
    "cmap": st.just("gray"),
    "axes": st.sampled_from([0, -1, (0, 1), (-1, 0), (1, 2)]),
    "index": st.sampled_from([0, -1, (0, 0), np.s_[::2], np.s_[..., ::-1]]),
    "labels": st.sampled_from([["a"], list("abc"), {0: list("ab")}]),
    "origin": st.just("lower"),
    "size": st.sampled_from([16, 300, (16, 400)]),
}
DTYPES = st.sampled_from(["bool", "uint8", "int64", "float16", "float64", "complex64", "m8[s]"])


@settings(max_examples=300)
@given(
    hnp.arrays(
        DTYPES, st.lists(st.sampled_from([1, 2, 3, 5, 40]), min_size=1, max_size=3).map(tuple)
    ),
    st.lists(st.sampled_from(list(OPTIONS)), max_size=3),
    st.data(),
)
def test_any_options_draw_or_name_the_one_at_fault(x, names, data):
    options = {name: data.draw(OPTIONS[name]) for name in names}
    try:
        summary = show(x, **options)
    except ValueError as error:
        assert any(name in str(error).lower() for name in options), error
    else:
        assert not any("nan" in each.partition("base64")[0] for each in pictures(html_of(summary)))
        assert repr(summary)
