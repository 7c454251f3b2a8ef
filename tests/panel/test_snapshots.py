"""Comparing two variables, and a variable with a snapshot of it."""

import gc
import weakref

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from astropy.time import Time
from astropy.uncertainty import Distribution

import arrayviz as av
from arrayviz.jupyter.panel.protocol import Refusal
from arrayviz.render.display import as_html


def snapshot(ask, *path):
    return ask("snapshot", path=list(path))["snapshots"][-1]["number"]


def held(ask):
    devices = ask("memory")["devices"]
    return {one["name"]: one["nbytes"] for each in devices for one in each["snapshots"]["holders"]}


def test_two_variables_get_the_card_of_compare(ask):
    ask.names.update(a={"w": [1.0, 2.0] * u.km}, b=[1000.0, 2001.0] * u.m, c=[1.0, 2.0] * u.s)
    html = ask("compare", path=["a", ".w"], expected=["b"])["html"]
    assert html == as_html(av.compare(ask.names["a"]["w"], ask.names["b"]))
    with pytest.raises(Refusal, match=r"\bm\b.*\bs\b|\bs\b.*\bm\b"):
        ask("compare", path=["b"], expected=["c"])


def test_a_snapshot_outlasts_edits_and_donation_and_is_counted_until_dropped(ask):
    def make():
        return {"w": jnp.arange(4.0), "layers": [np.ma.array([1.0, 2.0], mask=[0, 1]), [3] * u.km]}

    ask.names["p"] = p = make()
    number = snapshot(ask, "p")
    old, p["w"] = p["w"], jax.jit(lambda w: w + 1, donate_argnums=0)(p["w"])
    assert old.is_deleted()
    p["layers"][0][:] = 5
    p["layers"][1] *= 2
    assert ask("compare", path=["p"], expected=number)["html"] == as_html(av.compare(p, make()))

    assert held(ask) == {f"p #{number}": 16 + 16 + 8}
    assert [each["path"] for each in ask("variables")["snapshots"]] == [["p"]]
    copy = weakref.ref(ask.requests._snapshots.by_number[number].copy)
    assert ask("drop", number=number)["snapshots"] == []
    gc.collect()
    assert (held(ask), copy()) == ({}, None)
    with pytest.raises(Refusal, match="dropped"):
        ask("compare", path=["p"], expected=number)


def test_a_snapshot_has_all_that_a_comparison_reads(ask):
    def make():
        return {
            "key": jax.random.key(0),
            "time": Time(["2020-01-01T00:00:00.000000123"]),
            "samples": Distribution(np.array([[1.0, 2.0, 3.0]])),
            "losses": [1.0, 2.0],
            "config": {"rate": 0.1, "tags": ["a"], "none": []},
        }

    ask.names["p"] = p = make()
    number = snapshot(ask, "p")
    assert ask("compare", path=["p"], expected=number)["html"] == as_html(av.compare(p, make()))
    p["losses"][0], p["config"]["rate"], p["config"]["tags"][0] = 3.0, 0.2, "b"
    p["samples"].distribution[0, :2] = 2, 1
    assert len([each for each in av.compare(p, make()).leaves.values() if not each.close]) == 4
    assert ask("compare", path=["p"], expected=number)["html"] == as_html(av.compare(p, make()))


def test_a_snapshot_of_a_model(ask):
    nnx = pytest.importorskip("flax.nnx", exc_type=ImportError)
    ask.names["model"] = model = nnx.Linear(2, 2, rngs=nnx.Rngs(0))
    before, number = nnx.clone(model), snapshot(ask, "model")
    model.bias[...] += 1
    html = ask("compare", path=["model"], expected=number)["html"]
    assert html == as_html(av.compare(model, before))


def test_a_snapshot_is_whole_or_refused(ask):
    ask.names.update(p={"a": np.ones(2), "b": jnp.ones(2)}, huge=np.broadcast_to(1.0, 2**45))
    ask.names["p"]["b"].delete()
    with pytest.raises(Refusal, match=r"p\.b cannot be copied"):
        snapshot(ask, "p")
    with pytest.raises(Refusal, match="half of the free memory"):
        snapshot(ask, "huge")
    assert held(ask) == {}
