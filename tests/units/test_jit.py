"""`av.jit` has the signature of `jax.jit`, and takes quantities of any magnitude."""

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from astropy.constants import c

import arrayviz as av
from arrayviz import Quantity

FAR = Quantity(jnp.array([3e20, 4e20]), "m")
square = av.jit(lambda x: x * x)


def assert_is(result, value, unit):
    np.testing.assert_allclose(result.to_astropy().astype(float).to_value(unit), value, rtol=1e-5)


def test_static_arguments_keywords_and_trees():
    @av.jit(static_argnames="power")
    def powers(tree, *, power):
        """Documented."""
        return {"raised": tree["x"] ** power, "mask": tree["x"] > 3.5e20 * u.m, "n": tree["n"] + 1}

    result = powers({"x": FAR, "n": 1}, power=3)
    assert_is(result["raised"], [27e60, 64e60], "m3")
    assert (result["mask"].tolist(), result["n"], powers.__doc__) == ([0, 1], 2, "Documented.")


def test_another_magnitude_is_no_new_trace():
    traces = []
    double = av.jit(lambda e: traces.append(None) or 2 * e)
    for value in (1e44, 1e60, 1e-70):
        assert_is(double(Quantity(value, "erg")), 2 * value, "erg")
    assert len(traces) == 1


def test_a_result_that_fits_has_no_scale():
    result = square(Quantity(jnp.array([2.0, 1e-3]), "m"))
    assert result.stored.scale == 1
    assert_is(jax.jit(lambda x: x)(result), [4, 1e-6], "m2")


def test_under_jaxs_transformations():
    def area(x):
        return square(x).to("pc2")

    expected = (FAR.to_astropy().astype(float) ** 2).to_value("pc2")
    assert_is(jax.jit(area)(FAR), expected, "pc2")
    assert_is(jax.vmap(area)(FAR), expected, "pc2")
    slope = jax.grad(lambda x: area(x).value.sum())(FAR)
    np.testing.assert_allclose(slope.value, 2 * expected / FAR.value, rtol=1e-5)
    assert_is(av.grad(lambda x: square(x).sum())(FAR), [6e20, 8e20], "m")


def test_shardings_donation_and_shapes():
    mesh = jax.sharding.Mesh(jax.devices()[:2], ("i",))
    rows = jax.NamedSharding(mesh, jax.P("i"))
    energy = av.jit(lambda m: m * c**2, in_shardings=rows, out_shardings=rows, donate_argnums=0)
    mass = jax.device_put(Quantity(jnp.array([2e30, 4e30]), "kg"), rows)
    assert energy.eval_shape(mass).shape == (2,)
    result = energy(mass)
    assert_is(result, np.array([2e30, 4e30]) * c.value**2, "J")
    assert result.sharding == rows
    assert mass.value.is_deleted()


def test_a_method_and_a_print(capsys):
    class Source:
        @av.jit(static_argnums=0)
        def area(self, x):
            jax.debug.print("once")
            return x * x

    assert_is(Source().area(FAR), [9e40, 16e40], "m2")
    jax.effects_barrier()
    assert capsys.readouterr().out == "once\n"


def test_what_is_no_function():
    with pytest.raises(TypeError, match="needs a function"):
        av.jit(FAR)
