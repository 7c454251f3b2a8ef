"""On a JAX that the tests have not seen, a change that could give a wrong value stops unitful."""

import jax
import jax.numpy as jnp
import pytest

import arrayviz as av
from arrayviz.jaxprs import compiling
from arrayviz.units.unitful import control, guard, probes
from tests.unitful.checks import check, q


def run(function, args, kwargs):
    return av.unitful(function)(*args, **kwargs)


@pytest.fixture
def newer_jax(monkeypatch):
    monkeypatch.setattr(probes, "NEWEST_TESTED_JAX", (0, 1))
    probes.check_new_jax.cache_clear()
    compiling._entry.cache_clear()
    yield
    compiling._entry.cache_clear()
    probes.check_new_jax.cache_clear()
    guard.forget_traces()


def test_every_probe_passes(newer_jax):
    check(jax.jit(av.unitful(jnp.add))(q(1, "km"), q(500, "m")), 1.5, "km")
    assert probes.failures(run) == []


def test_a_renamed_function_stops_unitful(newer_jax, monkeypatch):
    monkeypatch.setattr(control, "_PERCENTILES", ())
    guard.forget_traces()
    for _ in range(2):
        with pytest.raises(RuntimeError, match=r"wrong values.*jnp\.percentile"):
            av.unitful(jnp.add)(q(1, "km"), q(500, "m"))
