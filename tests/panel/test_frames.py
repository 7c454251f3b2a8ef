"""The viewer's requests: what a frame holds, against NumPy and astropy."""

import json

import astropy.units as u
import jax
import numpy as np
import pytest

from arrayviz.jupyter.panel.frames import frame_of
from arrayviz.jupyter.panel.protocol import Refusal
from arrayviz.jupyter.panel.viewing import View

RNG = np.random.default_rng(0)


def frame(array, *windows, cut="", unit="", mode="heatmap", along=None, scale="auto", fit=False):
    """The reply, with the `values` and the `offsets` of each window."""
    reply = frame_of(View(array, cut, unit), list(windows), mode, along, scale, fit)
    result = json.loads(json.dumps(reply.result, allow_nan=False))
    for place, window in enumerate(result["windows"]):
        data, _, offsets = reply.buffers[3 * place : 3 * place + 3]
        window["values"] = np.frombuffer(data, window["kind"]).reshape(window["shape"])
        window["offsets"] = np.frombuffer(offsets, "<u4").reshape(window["shape"] if offsets else 0)
    return result


def test_windows_and_the_scale_are_in_the_chosen_unit():
    celsius = np.arange(12.0).reshape(3, 4) * u.deg_C
    [window] = frame(celsius, [[0, 2, 2], [1, 2, 1]], cut="::-1", unit="K")["windows"]
    assert window["values"].tolist() == [[282.15, 283.15], [274.15, 275.15]]
    scale = frame(celsius, [[0, 1, 1]] * 2, unit="degF")["scale"]
    assert (scale["low"], scale["high"]) == pytest.approx([32, 51.8])


@pytest.mark.parametrize(
    ("unit", "exponent"), [("ns", 0), ("nanosecond", 0), ("s", -9), ("us", -3)]
)
def test_a_power_of_ten_loses_no_digit(unit, exponent):
    times = u.Quantity([1700000000123456789], "ns", dtype="int64")
    [window] = frame(times, [[0, 1, 1]], unit=unit)["windows"]
    assert (window["values"].tolist(), window["exponent"]) == ([1700000000123456789], exponent)


def test_min_and_max_are_those_of_the_unit_on_show():
    assert View([1.0, 5.0, 3.0] * u.Jy, unit="mag(AB)").find("maximum") == (0,)


def test_windows_are_cut_to_a_shape_that_has_changed():
    [window] = frame(np.arange(6).reshape(2, 3), [[5, 9, 1], [1, 10**15, 1]])["windows"]
    assert (window["spans"], window["values"].tolist()) == ([[1, 1, 1], [1, 2, 1]], [[4, 5]])
    assert frame(np.arange(6), [[0, 1, 1]] * 2)["windows"] == []
    assert frame(np.ones((0, 2)), [[0, 1, 1]] * 2)["windows"] == []
    assert View(np.array([np.nan, 1])).find("bad", [7, 7]) == (0,)


@pytest.mark.parametrize(
    ("windows", "cause"),
    [
        ([[[0, 2000, 1]] * 2], "No more than"),
        ([[[0, 1000, 1]] * 2] * 3, "No more than"),
        ([[[-1, 1, 1]] * 2], "start from 0"),
        ([[[0, 1, 0]] * 2], "step from 1"),
        ([[[0, 1]] * 2], "needs a start"),
    ],
)
def test_bad_windows_are_refused(windows, cause):
    with pytest.raises(Refusal, match=cause):
        frame(np.zeros((2000, 2000), "int8"), *windows)


@pytest.mark.parametrize(
    ("shape", "dtype", "start"),
    [
        ((40, 50, 3), "uint8", {"picture": "image", "axes": [0, 1], "channel": 2}),
        ((4, 3, 24, 24), "float32", {"picture": "image", "axes": [2, 3], "channel": 1}),
        ((64, 28, 28), "float32", {"picture": "heatmap", "axes": [1, 2], "at": [31, 0, 0]}),
        ((1, 12, 9, 9), "float32", {"picture": "heatmap", "axes": [2, 3], "at": [0] * 4}),
        ((2000, 3), "float32", {"picture": "line", "axes": [0, 1], "along": 0}),
        ((1, 4000), "float32", {"picture": "line", "axes": [0, 1], "along": 1}),
        ((), "float32", {"picture": "grid", "axes": []}),
        ((9, 9), "U3", {"picture": "grid", "axes": [0, 1]}),
    ],
)
def test_the_first_picture(shape, dtype, start):
    chosen = frame(np.asarray(RNG.random(shape) * 255).astype(dtype))["layout"]["start"]
    assert chosen == chosen | start


def test_a_cube_starts_at_a_source_that_stands_out():
    cube = RNG.normal(size=(200, 16, 16))
    cube[0], cube[150, 8, 8] = np.nan, 90
    assert frame(cube)["layout"]["start"]["at"] == [150, 0, 0]


def test_scales():
    sky = RNG.normal(100, 5, (50, 50))
    sky[9, 9], sky[0, 0] = 60_000, -3

    def ends(**options):
        scale = frame(sky, [[20, 5, 1]] * 2, **options)["scale"]
        return scale["low"], scale["high"], scale["clips"]

    low, high, clips = ends()
    assert (75 < low < 90, 110 < high < 125, clips) == (True, True, True)
    assert ends(scale="robust") == ends()
    assert ends(scale="linear") == (-3, 60_000, False)
    assert ends(scale="symmetric") == (-60_000, 60_000, False)
    assert ends(scale="log") == (sky[sky > 0].min(), 60_000, False)
    assert ends(scale="linear", fit=True) == (sky[20:25, 20:25].min(), sky[20:25, 20:25].max(), 0)


def test_a_lazy_array_computes_only_the_chunks_in_view():
    da = pytest.importorskip("dask.array")
    computed = []
    lazy = da.ones(100, chunks=10).map_blocks(lambda x: computed.append(1) or x, meta=np.empty(0))
    assert not frame(lazy, [[0, 10, 1]])["layout"]["hasRange"]
    assert len(computed) == 1


@pytest.mark.parametrize("along", [0, 1])
@pytest.mark.parametrize("place", [np.asarray, jax.device_put, np.ma.masked_invalid])
def test_a_thinned_line_has_the_extremes_of_each_stretch(along, place):
    lines = RNG.normal(size=(3, 400_003)).astype("float32")
    lines[1, ::7] = np.nan
    spans = [[0, 3, 1], [0, 401, 1000]]
    turn = np.asarray if along else np.transpose
    reply = frame(place(turn(lines)), spans if along else spans[::-1], mode="line", along=along)
    values, offsets = (turn(reply["windows"][0][each]) for each in ("values", "offsets"))
    places = np.arange(401).repeat(2) * 1000 + offsets
    assert (np.diff(places) >= 0).all()
    assert (np.take_along_axis(lines, places, 1) == values).all()
    starts = np.arange(0, 400_003, 1000)
    assert (values.reshape(3, -1, 2).max(-1) == np.fmax.reduceat(lines, starts, 1)).all()
    assert (values.reshape(3, -1, 2).min(-1) == np.fmin.reduceat(lines, starts, 1)).all()


@pytest.mark.parametrize("place", [np.asarray, jax.device_put, np.ma.masked_invalid])
def test_a_thinned_heat_map_keeps_a_hot_pixel_and_a_bad_column(place):
    noise = RNG.normal(size=(2, 1001, 803)).astype("float32")
    noise[1, 1000, 802], noise[1, :, 401], noise[1, 77, 78] = 90, -30, np.nan
    [window] = frame(place(noise), [[1, 1, 1], [0, 126, 8], [0, 161, 5]], cut=":, ::-1")["windows"]
    rows, columns = np.divmod(window["offsets"][0], 5)
    rows, columns = rows + 8 * np.arange(126)[:, None], columns + 5 * np.arange(161)
    assert (window["values"][0] == noise[1, ::-1][rows, columns]).all()
    assert window["values"].max() == 90
    assert (window["values"] == -30).sum() == 126
    assert np.count_nonzero(window["offsets"]) < 140
