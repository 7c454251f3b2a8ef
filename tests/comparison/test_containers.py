"""Containers are matched by path, and their cards say what was found."""

import gc
import weakref
from collections import namedtuple

import astropy.units as u
import numpy as np
import pytest

import arrayviz as av
from arrayviz.render.display import as_html
from tests.render.markup import in_view

X = np.random.default_rng(0).normal(size=(6, 8))


def test_leaves_come_worst_first_beside_what_could_not_be_paired():
    expected = {
        "same": X,
        "off": [X, X * 1e-6],
        "nan": X,
        "turned": X,
        "lost": X,
        "metres": X * u.m,
    }
    actual = {
        "same": X.copy(),
        "off": (X + 1e-3, X * 2e-6),
        "nan": np.where(X.max() == X, np.nan, X),
        "turned": X.T,
        "new": X,
        "metres": X,
    }
    result = av.compare(actual, expected)
    assert list(result.leaves) == ["nan", "off[1]", "off[0]", "same", "turned", "metres"]
    assert (result.close, bool(result), result.worst) == (False, False, "nan")
    assert (result.missing, result.extra, result.misshapen) == (("lost",), ("new",), ("turned",))
    assert result["off[0]"].max_abs == pytest.approx(1e-3) and result["same"].identical
    for shown in (repr(result), in_view(as_html(result))):
        for words in ("1 missing", "1 extra", "transpose", "factor of 2", "actual has no unit"):
            assert words in shown
    with pytest.raises(KeyError, match="lost"):
        result["lost"]


def test_only_a_missing_or_extra_leaf_is_enough_to_fail():
    assert av.compare({"a": X, "b": None}, {"a": X}).close
    assert av.compare({"a": X}, {"a": X}).worst is None
    assert not av.compare({"a": X, "b": None}, {"a": X, "b": X})
    assert not av.compare([X, X], [X])


def test_the_same_names_match_however_they_nest():
    Layer = namedtuple("Layer", "bias")
    nested = {"h": [Layer(X), Layer(2 * X)]}
    for flat in (
        {"h.0.bias": X, "h.1.bias": 2 * X},
        {"h/0/bias": X, "h/1/bias": 2 * X},
        {("h", 0, "bias"): X, ("h", 1, "bias"): 2 * X},
        {"h": {1: {"bias": 2 * X}, "0": {"bias": X}}},
    ):
        result = av.compare(flat, nested)
        assert result.close and list(result.leaves) == ["h[0].bias", "h[1].bias"]
        assert result["h.1.bias"] is result["h[1].bias"]
    with pytest.raises(ValueError, match=r"two leaves with the path a\.b"):
        av.compare({"a.b": X, "a": {"b": X}}, nested)


def test_a_torch_model_and_its_state_dict_match_a_nested_dict():
    torch = pytest.importorskip("torch")
    model = torch.nn.ModuleDict({"h": torch.nn.Sequential(torch.nn.Linear(3, 3))})
    layer = {name: each.detach().numpy() for name, each in model.h[0].named_parameters()}
    for expected in (model, model.state_dict()):
        assert av.compare({"h": [layer]}, expected).close
        result = av.compare({"h": [layer | {"weight": layer["weight"].T}]}, expected)
        assert result.worst == "h.0.weight"
        assert result[result.worst].causes[0].kind == "transpose"


def test_plain_values_beside_the_arrays_count_too():
    def state(step=3, name="adam", losses=(0.5, 0.25)):
        return {"w": X, "meta": {"step": step, "name": name}, "losses": losses, "f": lambda: 0}

    assert av.compare(state(), state()).close
    assert av.compare(state(), state()).skipped == ("f",)
    assert av.compare(state(step=4), state()).worst == "meta.step"
    assert av.compare(state(name="sgd"), state()).worst == "meta.name"
    assert av.compare(state(losses=[0.5, 0.3]), state())["losses"].max_abs_at == (1,)
    assert av.compare({"a": 1.0, "b": 2.0}, {"a": 1.0, "b": 3.0}).worst == "b"
    assert av.compare([1.0, 2.0], [np.array(1.0), np.array(3.0)]).worst == "[1]"


def test_a_structured_array_is_compared_by_field():
    table = np.array([(1, 2.0)], [("id", "i8"), ("flux", "f4")])
    assert av.compare(table, {"id": np.array([1]), "flux": np.array([2.5])}).worst == "flux"


def test_a_cycle_is_refused():
    loop = {"x": X}
    loop["self"] = loop
    with pytest.raises(ValueError, match="actual cannot be compared at self: cycle"):
        av.compare(loop, {"x": X})


def test_the_card_states_the_errors_and_the_tolerance_and_keeps_no_array():
    actual = X.astype(np.float32)
    actual[2, 3:5] = 50
    result, alive = av.compare(actual * u.m, X * u.m), weakref.ref(actual)
    del actual
    gc.collect()
    assert alive() is None
    html = as_html(result)
    assert html.count("<img") == 2 and len(html) < 32_000
    for words in ("2 of 48 elements differ", "within [2, 3:5]", "50 m", "rtol 1.3e-6", "float32"):
        assert words in in_view(html) and words in repr(result)


def test_names_and_values_stay_text():
    html = as_html(av.compare({"<b>": np.array(["<i>"]), "<u>": X}, {"<b>": np.array(["<s>"])}))
    assert not any(tag in html for tag in ("<u>", "<i>", "<s>")) and "&lt;i&gt;" in html
