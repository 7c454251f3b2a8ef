import html
import re
import weakref

import astropy.units as u
import comm
import jax.numpy as jnp
import numpy as np
import pytest

import arrayviz as av

CUBE = np.arange(1.0, 121).reshape(2, 6, 10)


def text(explorer):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", explorer.picture.value)).split())


def ends(explorer):
    return re.search(r'alt="heat map from (\S+) to (\S+)"', explorer.picture.value).groups()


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
        (np.broadcast_to(1.0, (10**6, 10**6)), "narrow the slice"),
    ],
)
def test_kinds_of_array(array, shown):
    explorer = av.explore(array)
    for scale in explorer.scale.options:
        explorer.scale.value = scale
        assert shown in text(explorer)


def test_what_cannot_be_explored():
    with pytest.raises(TypeError, match="not dict"):
        av.explore({})
    donated = jnp.ones(2)
    donated.delete()
    with pytest.raises(ValueError, match="donated or deleted"):
        av.explore(donated)


def test_nothing_is_leaked(shell):
    comms = set(comm.get_comm_manager().comms)
    shell.user_ns["x"] = np.ones((2, 2))
    explorer = av.explore(shell.user_ns["x"])
    reference = weakref.ref(shell.user_ns.pop("x"))
    assert reference() is None
    explorer.sliders[0].value = 1
    assert "has been deleted" in text(explorer)
    explorer.close()
    assert set(comm.get_comm_manager().comms) == comms
