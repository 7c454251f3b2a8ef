"""No unit is dropped, and no epoch is spoilt, on the way into JAX."""

import subprocess
import sys

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from astropy.constants import G, c, h, k_B
from astropy.coordinates import Angle

import arrayviz as av
from arrayviz import Quantity


class Later(u.Quantity):
    """A class that is defined after Quantity was loaded."""


@pytest.mark.parametrize(
    "x", [[1, 2] * u.km, G, Angle(30, "deg"), 20 * u.ABmag, Later(2, "s")], ids=type
)
def test_astropys_quantities_keep_their_unit(x):
    result = jax.jit(lambda y: y)(x)
    assert (type(result), result.unit) == (Quantity, x.unit)
    np.testing.assert_allclose(result.value, x.value, rtol=1e-6)
    assert np.all(jax.tree.map(lambda leaf: leaf, x) == x)


def test_unitful_under_jit_converts_astropys_quantities():
    assert jax.jit(av.unitful(lambda a, b: a + b))(1 * u.km, 500 * u.m) == 1.5 * u.km


@pytest.mark.parametrize(
    "call",
    [
        lambda: av.grad(lambda x: x * (2 * u.s))(3.0),
        lambda: jnp.ones(2) * G,
        lambda: jnp.sin(90 * u.deg),
        lambda: jnp.linalg.norm(Quantity([1, 2], "m")),
        lambda: jax.scipy.stats.norm.pdf(Quantity(1, "m")),
    ],
)
def test_errors_of_jax_say_what_would_work(call):
    with pytest.raises(u.UnitTypeError, match=r"would drop the unit.*arrayviz\.numpy.*av\.unitful"):
        call()


def test_loading_registers_late_and_leaves_another_packages_class_alone():
    script = """
import astropy.units as u, jax
from IPython.core.interactiveshell import InteractiveShell
InteractiveShell.instance().run_line_magic("load_ext", "arrayviz")
assert jax.tree.leaves(1 * u.m) == [1 * u.m]
jax.tree_util.register_pytree_node(u.Magnitude, lambda q: (["theirs"], None), lambda *_: None)
from arrayviz import Quantity
assert (jax.tree.leaves(1 * u.m), jax.tree.leaves(1 * u.ABmag)) == ([1.0], ["theirs"])
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


@pytest.mark.parametrize(
    "beyond", [Quantity(jnp.float32(1e6), "Msun").to("g"), Quantity([1e44], "erg"), h**2]
)
def test_a_value_that_jax_cannot_hold_is_refused_with_a_unit_that_can(beyond):
    for flatten in (jax.tree.leaves, jax.jit(lambda x: x), jax.device_put):
        with pytest.raises(OverflowError, match=r"av\.jit.*x64") as raised:
            flatten(beyond)
    unit = str(raised.value).split("'")[1]
    assert 1e-21 < np.max(jax.tree.leaves(Quantity(beyond).to(unit))[0]) < 1e21


def planck(nu, T):
    return 2 * h * nu**3 / c**2 / np.expm1(h * nu / (k_B * T))


def test_constants_alone_never_make_a_result_zero():
    nu, T = Quantity(jnp.float32(600), "THz"), Quantity(jnp.float32(5772), "K")
    with pytest.raises(OverflowError, match="constants of this formula"):
        jax.jit(planck)(nu, T)
    with pytest.raises(OverflowError, match="constants of this formula"):
        jax.jit(lambda e: e + 1e44 * u.erg)(Quantity(jnp.float32(1), "erg"))
    for result in (av.jit(planck)(nu, T), jax.jit(planck)(nu.to("Hz"), T)):
        assert float(result.to_value("W/(m2 Hz)")) == pytest.approx(2.185e-8, rel=1e-4)


DATES = Quantity(2460000 + 0.01 * np.arange(5), "d")


@pytest.mark.parametrize(
    "call",
    [
        lambda: Quantity(jnp.array([1700000000, 1700000030]), "s"),
        lambda: jax.jit(lambda t: np.diff(t))(DATES),
        lambda: jax.jit(lambda t: np.diff(t))(DATES.to_astropy()),
        lambda: jax.jit(lambda t: t)(Quantity(60000 + np.arange(9999) / 1440, "d")),
        lambda: jax.jit(lambda t: t)(Quantity(2024.5 + np.arange(9) / 8766, "yr")),
        lambda: jax.jit(lambda a, b: a - b)(DATES[1].item(), DATES[0].item()),
        lambda: jax.jit(lambda t: t - DATES[1])(Quantity(jnp.float32(2460001), "d")),
        lambda: av.jit(np.diff)(DATES),
        lambda: av.unitful(jnp.diff)(DATES),
        lambda: av.grad(lambda t: np.diff(t).sum())(DATES),
        lambda: DATES - Quantity(jnp.float32(2460000), "d"),
        lambda: DATES.to_device(jax.devices()[0]),
    ],
)
def test_epochs_that_float32_would_spoil_are_refused(call):
    with pytest.raises(ValueError, match=r"Subtract a reference time.*x64"):
        call()


def test_epochs_are_right_where_they_can_be():
    steps = jax.jit(lambda t: np.diff(t))
    np.testing.assert_allclose(np.diff(DATES).value, 0.01, rtol=1e-6)
    np.testing.assert_allclose(steps(DATES - DATES[0]).value, 0.01, rtol=1e-5)
    assert (steps(Quantity(37665 + np.arange(99.0), "d")).value == 1).all()
    with jax.enable_x64():
        np.testing.assert_allclose(steps(DATES).value, 0.01, rtol=1e-6)


@pytest.mark.parametrize(
    ("values", "unit"),
    [
        (np.linspace(0, 1e9, 10**5), "s"),
        (np.linspace(656.2, 656.4, 10**5), "nm"),
        (np.random.default_rng(0).normal(86400, 1, 999), "s"),
        (np.full(9, 31557600.1), "s"),
        (1.5578064688 + 1e-9 * np.arange(9), "ms"),
        (np.geomspace(1e6, 1e10, 999), "yr"),
        (np.float64(90560.3), "d"),
    ],
)
def test_ordinary_data_is_never_refused(values, unit):
    np.testing.assert_allclose(jax.jit(lambda x: x)(Quantity(values, unit)).value, values, 1e-6)
