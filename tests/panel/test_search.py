import astropy.units as u
import numpy as np
import pytest

from arrayviz.jupyter.panel import search as searching
from arrayviz.jupyter.panel.catalogue import Catalogue
from arrayviz.jupyter.panel.paths import resolve
from arrayviz.jupyter.panel.rows import child_rows

ONE = np.ones(1)
MODEL = {
    "params": {
        "layer3": {"w": np.ones((256, 64), "float32"), "bias": ONE, "bias_note": {"n": 1}},
        "my key": [ONE * u.m / u.s, "bias"],
    },
    "table": np.zeros(2, [("time", "i2"), ("flux", "f8")]),
    "bias0": ONE,
}


def search(variables, text):
    rows = Catalogue().update(variables, "")["rows"]
    return searching.search([(row, variables[row["name"]]) for row in rows], text)


def matches(variables, text, complete=True):
    """The paths at the ends of the tree that is shown."""
    found = search(variables, text)
    assert found["complete"] == complete
    below = {"".join(each["path"]): each["rows"] for each in found["branches"]}

    def ends(path):
        rows = below.get(path)
        return [end for row in rows for end in ends(path + row["name"])] if rows else [path]

    return [end for name in found["names"] for end in ends(name)]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["bias", " BIAS "], ["bias0", "params.layer3.bias"]),
        (
            ["layer3 bias", "params['layer3']['bias']", 'layer3"]["bi', "params/layer3/bias"],
            ["params.layer3.bias"],
        ),
        (["256x64", "(256, 64)", "256,64", "256 × 64", "float32"], ["params.layer3.w"]),
        (["m/s", "m / s", "['my key'][0]", "key.0"], ["params['my key'][0]"]),
        (["layer3"], ["params.layer3"]),
        (["list"], ["params['my key']"]),
        (["table.flux", "table['flux']"], ["table.flux"]),
        (["note", "arrays", "(.*"], []),
    ],
)
def test_what_matches(texts, expected):
    for text in texts:
        assert matches(MODEL, text) == expected, text


@pytest.mark.parametrize("text", ["bias", "layer3", "cpu", "int16"])
def test_rows_are_those_of_the_unfiltered_list(text):
    variables = MODEL | {"nested": [{"a": MODEL["table"], "b": MODEL["params"]}]}
    for branch in search(variables, text)["branches"]:
        every = child_rows(resolve(variables, branch["path"]), 100)["rows"]
        assert branch["rows"] == [row for row in every if row in branch["rows"]]


def test_cycles_end_and_depth_is_bounded():
    loop = {"x": ONE}
    loop["again"] = [loop]
    assert matches({"loop": loop}, "x") == ["loop.x"]
    deep = {"x": ONE}
    for _ in range(2000):
        deep = [deep]
    assert matches({"deep": deep}, "x", complete=False) == []


def test_a_search_is_bounded_and_a_large_container_hides_no_other(monkeypatch):
    variables = {"many": [ONE] * 2000} | MODEL
    assert len(matches(variables, "many float", complete=False)) == searching.MOST_MATCHES
    assert matches(variables, "[1999]") == ["many[1999]"]

    described, row_of = [], searching.row_of
    monkeypatch.setattr(searching, "row_of", lambda *args: described.append(1) or row_of(*args))
    monkeypatch.setattr(searching, "MOST_DESCRIBED", 50)
    assert matches(variables, "[1999]", complete=False) == ["many[1999]"]
    assert len(described) == 51
    monkeypatch.setattr(searching, "MOST_ITEMS", 100)
    assert matches(variables, "[1999]", complete=False) == []
    assert matches(variables, "float32", complete=False) == ["params.layer3.w"]


def test_a_container_that_raises_cuts_the_search_short():
    class Changing(dict):
        def items(self):
            yield "x", ONE
            raise RuntimeError("dictionary changed size during iteration")

    assert matches({"d": Changing()}, "x", complete=False) == ["d.x"]
