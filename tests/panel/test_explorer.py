import base64
import html
import io
import re
import weakref

import astropy.units as u
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import arrayviz as av

CUBE = np.arange(1.0, 121).reshape(2, 6, 10)


def text(explorer):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", explorer.picture.value)).split())


def ends(explorer):
    return re.search(r'alt="heat map from (\S+) to ([^\s,"]+)', explorer.picture.value).groups()


def drawing(explorer):
    return base64.b64decode(re.search('src="[^,]*,(.*?)"', explorer.picture.value)[1]).decode()


def pixels(explorer):
    png = base64.b64decode(re.search('image/png;base64,(.*?)"', drawing(explorer))[1])
    return np.asarray(Image.open(io.BytesIO(png)))


def test_sliders_show_the_index_that_the_readout_does():
    explorer = av.explore(CUBE)
    explorer.sliders[2].value = 7
    explorer.cut.value = "1, ::-2, 3:9:2"
    assert [(each.min, each.value, each.max, each.step) for each in explorer.sliders] == [
        (1, 1, 1, 1),
        (1, 5, 5, 2),
        (3, 7, 7, 2),
    ]
    explorer.sliders[1].value = 3
    assert f"[1, 3, 7] = {CUBE[1, 3, 7]}" in text(explorer)
    explorer.jumps[1].click()
    assert [each.value for each in explorer.sliders] == [1, 1, 3]
    assert "[1, 1, 3] =" in text(explorer)


@pytest.mark.parametrize("arrange", [lambda x: x, lambda x: x.transpose(2, 0, 1) / 255])
def test_a_photograph_starts_in_colour(arrange):
    photograph = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    assert (pixels(av.explore(arrange(photograph)))[..., :3] == photograph).all()


def test_a_sky_starts_on_a_robust_scale():
    sky = np.random.default_rng(0).normal(100, 5, (64, 64))
    sky[3, 3] = 60_000
    explorer = av.explore(sky)
    assert "clipped" in text(explorer)
    assert len(np.unique(pixels(explorer))) > 30
    explorer.scale.value = "linear"
    assert ends(explorer)[1] == "60000"


def test_a_long_line_keeps_every_spike():
    signal = np.zeros(10**6)
    signal[12_345::100_000], signal[500_001] = 1, np.nan
    explorer = av.explore(signal)
    assert explorer.mode.value == "Line"
    assert len(re.findall(r"L[\d.]+ 0\.0", drawing(explorer))) == 10
    assert 'd="M256 200v-10"' in drawing(explorer)
    assert "shown" not in text(explorer)
    assert drawing(av.explore(np.ones((2000, 3)))).count("on axis 1") == 3


def test_the_stored_unit_leaves_every_digit():
    explorer = av.explore(u.Quantity([1700000000123456789], "ns", dtype="int64"))
    explorer.unit.value = "nanoseconds"
    assert "= 1700000000123456789 ns" in text(explorer)


def test_axes_sliders_slice_and_unit():
    explorer = av.explore(av.Quantity(jnp.asarray(CUBE), "m"))
    explorer.mode.value = "Values"
    explorer.sliders[0].value = 1
    assert "0 61.0 62.0 63.0" in text(explorer)
    explorer.rows.value = 2
    assert explorer.columns.value == 1
    assert "0 61.0 71.0 81.0" in text(explorer)
    explorer.unit.value, explorer.cut.value = "km", ":, ::-2, 3:"
    assert "[1, 5, 3] = 0.114 km" in text(explorer)
    explorer.unit.value = "s"
    assert text(explorer) == "m cannot be converted to s."
    explorer.unit.value, explorer.cut.value = "", "<b>"
    assert "Cannot read the slice" in text(explorer)


def test_colour_scales_and_jumps():
    data = CUBE - 3
    data[1, 2, 3] = np.nan
    explorer = av.explore(data * u.K)
    pictures = set()
    for scale, expected in {
        "linear": ("-2", "117"),
        "log": ("1", "117"),
        "symmetric": ("-117", "117"),
    }.items():
        explorer.scale.value = scale
        assert ends(explorer) == expected
        pictures.add(re.search('src="(.*?)"', explorer.picture.value)[1])
    assert len(pictures) == 3
    for button, found in zip(explorer.jumps, ("[1, 2, 3] = nan", "= -2.0", "= 117.0"), strict=True):
        button.click()
        assert found in text(explorer)


@pytest.mark.parametrize(
    ("array", "shown"),
    [
        (np.array(2.5), "[] = 2.5"),
        (np.arange(3), "[0] = 0"),
        (np.zeros((0, 3)), "no elements"),
        (np.array(["<b>"]), "'<b>'"),
        (np.full((2, 2), np.nan), "= nan"),
        (np.ma.masked_all((2, 2)), "= --"),
        (np.ones((2, 2), complex), "(1+0j)"),
        (jnp.ones((2, 2), "bfloat16"), "= 1"),
        (np.broadcast_to(1.0, (10**6, 10**6)), "[0, 0] = 1.0"),
    ],
)
def test_kinds_of_array(array, shown):
    explorer = av.explore(array)
    for mode in explorer.mode.options:
        for scale in explorer.scale.options:
            explorer.mode.value, explorer.scale.value = mode, scale
            assert shown in text(explorer)


def test_what_cannot_be_explored():
    with pytest.raises(TypeError, match="not dict"):
        av.explore({})
    donated = jnp.ones(2)
    donated.delete()
    with pytest.raises(ValueError, match="donated or deleted"):
        av.explore(donated)


def test_nothing_is_leaked(shell):
    comm = pytest.importorskip("comm", reason="ipywidgets 7 does not use it")
    comms = set(comm.get_comm_manager().comms)
    shell.user_ns["x"] = np.ones((2, 2))
    explorer = av.explore(shell.user_ns["x"])
    reference = weakref.ref(shell.user_ns.pop("x"))
    assert reference() is None
    explorer.sliders[0].value = 1
    assert "has been deleted" in text(explorer)
    explorer.close()
    assert set(comm.get_comm_manager().comms) == comms
