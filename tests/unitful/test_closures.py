"""Quantities and other state that a function reaches without being given them."""

import threading
from dataclasses import dataclass
from types import SimpleNamespace

import astropy.constants
import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from astropy.cosmology import WMAP9, Planck18, default_cosmology
from astropy.table import Column
from jax import lax
from jax.extend.core import Primitive

import arrayviz as av
from arrayviz.units.unitful import UnitError
from tests.unitful.checks import check, q

X = q([1, 2], "m")
GAIN = 2.0
KINDS = {
    "astropy": lambda: np.array([3.0, 3.0]) * u.km,
    "ours": lambda: q([3, 3], "km"),
    "host": lambda: av.Quantity([3, 3], "km"),
}


@pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)
@pytest.mark.parametrize(
    ("function", "value", "unit"),
    [
        (lambda x, k: x * k, [3, 6], "m km"),
        (lambda x, k: k * x, [3, 6], "m km"),
        (lambda x, k: k - x, [2999, 2998], "m"),
        (lambda x, k: k @ x, 9, "m km"),
        (lambda x, k: jnp.where(k > x, x, k), [1, 2], "m"),
        (lambda x, k: jnp.maximum(x, k), [3, 3], "km"),
        (lambda x, k: jnp.sqrt(k * k) + x, [3001, 3002], "m"),
        (lambda x, k: jax.jit(jnp.add)(x, k), [3001, 3002], "m"),
        (lambda x, k: lax.scan(lambda s, v: (s + v, None), x[0], k)[0], 6001, "m"),
        (lambda x, k: k, [3, 3], "km"),
    ],
)
def test_closed_over_quantities_are_honoured(make, function, value, unit):
    constant = make()
    check(av.unitful(lambda x: function(x, constant))(X), value, unit)


def test_constants_by_every_route(run):
    @jax.jit
    def cached(m):
        return m * astropy.constants.c**2

    settings = SimpleNamespace(c=astropy.constants.c)
    with pytest.raises(u.UnitTypeError, match="would drop"):
        cached(q(1, "kg").value)
    for function in (cached, lambda m: settings.c * (m * settings.c), lambda m: cached(m) + 0):
        check(run(function, q(1, "kg")), 8.987552e16, "J")
    column = Column([1.0, 2.0], unit="km")
    check(run(lambda x: x * column + column * x, X), [2, 8], "m km")
    check(run(lambda x: x / u.km, X), [1e-3, 2e-3], "")


def test_constants_come_out_of_jit_and_go_into_vmap():
    constant = KINDS["astropy"]()
    fetch = jax.jit(lambda: constant)
    for function in (lambda x: fetch() * x, lambda x: jax.vmap(lambda a, b: a * b)(x, constant)):
        check(av.unitful(function)(X), [3, 6], "m km")


def test_what_cannot_be_honoured_is_refused_every_time():
    column, constant = Column([3.0, 3.0], unit="km"), KINDS["astropy"]()
    fetch = jax.jit(lambda: column)
    functions = [
        lambda x: fetch() * x,
        lambda x: jax.vmap(lambda a, b: a * b)(x, column),
        lambda x: x * np.asarray(constant),
        lambda x: x * np.array([astropy.constants.c * u.s / u.m]),
    ]
    for function in functions * 2:
        with pytest.raises(UnitError, match=r"(?s)would drop the unit.*test_closures.py"):
            av.unitful(function)(X)


def test_nothing_stays_patched_and_other_threads_see_no_change():
    owners = (u.Quantity, u.UnitBase, astropy.constants.Constant, av.Quantity, Primitive, np)
    before = [dict(vars(owner)) for owner in owners]
    seen = []

    def elsewhere():
        seen.append(np.asarray(6 * u.m))
        seen.append(av.unitful(lambda x: x * (3 * u.s))(X))

    def function(x):
        thread = threading.Thread(target=elsewhere)
        thread.start()
        thread.join()
        return x * (3 * u.m) + x

    with pytest.raises(UnitError, match="'m2'"):
        av.unitful(function)(X)
    assert seen[0] == 6
    check(seen[1], [3, 6], "m s")
    assert [dict(vars(owner)) for owner in owners] == before


@dataclass
class Model:
    gain: object

    def apply(self, x):
        return x * self.gain


def amplified(x):
    return x * GAIN


def test_a_changed_closure_is_seen(monkeypatch):
    cell, table, array, model = 2.0, {"gain": [2.0]}, np.array(2.0), Model(2.0)
    functions = [
        lambda x: x * cell,
        lambda x: x * table["gain"][0],
        lambda x: x * array,
        model.apply,
        lambda x: amplified(x),
        jax.vmap(amplified),
        jax.jit(amplified),
        lambda x: lax.map(amplified, x),
    ]
    wrapped = list(map(av.unitful, functions))
    for function in wrapped * 2:
        check(function(X), [2, 4], "m")
    cell = table["gain"][0] = array[...] = model.gain = 5.0
    monkeypatch.setitem(globals(), "GAIN", 5.0)
    assert [function(X).value.tolist() for function in wrapped] == [[5, 10]] * len(wrapped)
    cell = 5 * u.s
    check(wrapped[0](X), [5, 10], "m s")


def test_a_rebound_partial_and_a_changed_cosmology_are_seen():
    gain = jax.tree_util.Partial(jnp.multiply, 2.0)
    function = av.unitful(lambda x: gain(x) * default_cosmology.get().H0)
    for factor, cosmology in [(2.0, Planck18)] * 3 + [(3.0, WMAP9)]:
        gain = jax.tree_util.Partial(jnp.multiply, factor)
        with default_cosmology.set(cosmology):
            check(function(X), factor * cosmology.H0.value * X.value, "m km / (s Mpc)")


def test_the_same_program_is_compiled_once():
    function, compiles = av.unitful(lambda x: jax.nn.relu(x) * astropy.constants.c + 0), []
    function(X), function(X)

    def listen(event, duration, **_):
        compiles.extend([event] * ("backend_compile" in event))

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        check(function(X), [299792458, 2 * 299792458], "m2/s")
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    assert not compiles


def test_functions_with_hidden_state_are_traced_every_time():
    random, numbers = np.random.default_rng(0), iter(range(1, 9))
    for function in (lambda x: x * random.uniform(), lambda x: x * next(numbers)):
        wrapped = av.unitful(function)
        assert len({float(wrapped(X).value[0]) for _ in range(3)}) == 3
