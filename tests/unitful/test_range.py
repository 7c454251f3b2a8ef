"""Arguments far from 1 in float32, where they are traced and so cannot be read."""

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from astropy.constants import G, M_sun, c, eps0, h, hbar, k_B

import arrayviz as av
from tests.unitful.checks import check, q
from tests.unitful.test_transformations import BODIES, check_n_body, n_body


def planck(nu, T, expm1=jnp.expm1):
    return 2 * h * nu**3 / c**2 / expm1(h * nu / (k_B * T))


def force(a, b, r):
    return G * a * b / r**2


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (force, "2e30 kg, 6e24 kg, 1.5e11 m"),
        (force, "2e33 g, 1 Msun, 1.5e15 cm"),
        (force, "1 kg, 0 kg, 5 m"),
        (lambda a, m: (a**3 / (G * m)) ** 0.5, "6e13 m, 2e30 kg"),
        (lambda m: (m / M_sun) ** 3.5, "2e31 kg"),
        (lambda p, m: ((p * c) ** 2 + (m * c**2) ** 2) ** 0.5, "5e-22 kg m/s, 9e-31 kg"),
        (lambda m, e: h / (2 * m * e) ** 0.5, "9e-31 kg, 1.6e-19 J"),
        (lambda e, m: eps0 * hbar**2 / (m * e * e), "1.6e-19 C, 9e-31 kg"),
        (lambda m, T: (m / (k_B * T)) ** 1.5, "4.6e-26 kg, 300 K"),
        (lambda m, a, b: m * c**2 * a / b, "2e30 kg, 1 m, 2e20 m"),
    ],
)
def test_against_astropy_in_float64(run, function, arguments):
    given = list(map(u.Quantity, arguments.split(",")))
    expected = function(*given)
    check(
        run(function, *(q(each.value, each.unit) for each in given)), expected.value, expected.unit
    )


@pytest.mark.parametrize("size", [5, 20_000])
def test_a_spectrum_from_radio_to_ultraviolet(size):
    nu, T = np.geomspace(1e6, 3e15, size) * u.Hz, 5772 * u.K
    expected = planck(nu, T, np.expm1)
    for wrap in (jax.jit, lambda f: jax.vmap(f, (0, None))):
        result = wrap(av.unitful(planck))(q(nu.value, "Hz"), q(T.value, "K"))
        check(result, expected.value, expected.unit, rtol=1e-4)


def test_a_gradient_and_strict_promotion():
    arguments = q(2e30, "kg"), q(6e24, "kg"), q(1.5e11, "m")
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        slope = av.grad(av.unitful(force), 2)(*arguments)
    check(slope, -2 * G.value * 12e54 / 1.5e11**3, "N/m")


@pytest.mark.parametrize("derivative", [av.jacfwd, av.jacrev])
@pytest.mark.parametrize("which", [(0,), (0, 1, 2)])
def test_derivatives_in_an_extreme_argument(derivative, which):
    given = 2e30 * u.kg, 6e24 * u.kg, 1.5e11 * u.m
    slopes = jax.jit(derivative(av.unitful(force), which))(*(q(x.value, x.unit) for x in given))
    for slope, argument, power in zip(slopes, given, (1, 1, -2), strict=False):
        expected = power * force(*given) / argument
        check(slope, expected.value, expected.unit)


def test_an_n_body_integrator_in_si():
    *state, gravity = (av.Quantity(each.si) for each in BODIES)
    check_n_body(jax.jit(lambda *state: av.unitful(n_body)(*state, gravity))(*state))
    # As an argument, G is data and no constant.
    check_n_body(av.jit(av.unitful(n_body))(*state, gravity))


def test_traced_beside_known_arguments():
    result = jax.jit(lambda r: av.unitful(force)(2e30 * u.kg, 6e24 * u.kg, r))(q(1.5e11, "m"))
    check(result, G.value * 12e54 / 1.5e11**2, "N")


def test_what_is_printed_is_not_rescaled(capsys):
    def function(a, b, r):
        jax.debug.print("{}", r)
        return force(a, b, r)

    jax.jit(av.unitful(function))(q(2e6, "kg"), q(3e6, "kg"), q(4096, "m"))
    jax.effects_barrier()
    assert capsys.readouterr().out == "4096.0\n"


def test_a_program_without_a_constant_is_the_bare_one():
    jaxpr = jax.make_jaxpr(av.unitful(jnp.multiply))(q([1, 2], "kg"), q([1, 2], "m"))
    assert "wide" not in str(jaxpr)


@pytest.mark.parametrize("outer", [lambda f: f, av.jit])
@pytest.mark.parametrize(
    ("function", "args", "value", "unit"),
    [
        (lambda m: m * c**2, (q(2e30, "kg"),), 1.7975104e47, "J"),
        (lambda e: 2 * e, (av.Quantity(1e44, "erg"),), 2e44, "erg"),
        (jnp.add, (q(0, "pc3"), q(1, "cm3")), 1, "cm3"),
    ],
)
def test_values_beyond_float32(outer, function, args, value, unit):
    check(outer(av.unitful(function))(*args), value, unit)


BARE = pytest.param(jax.jit, marks=pytest.mark.xfail(strict=True, reason="it meets no constant"))


@pytest.mark.parametrize("outer", [lambda f: f, av.jit, BARE])
def test_a_reduced_mass(outer):
    reduced = outer(av.unitful(lambda a, b: a * b / (a + b)))
    check(reduced(q(2e30, "kg"), q(1e30, "kg")), 2e30 / 3, "kg")


def test_a_hypotenuse_of_nanometres(run):
    check(run(jnp.hypot, q(3e-9, "m"), q(4, "nm")), 5, "nm")


def test_interpolation_between_photon_energies(run):
    energies = q([1e-19, 3e-19], "J")
    check(run(jnp.interp, q(2e-19, "J"), energies, q([1, 2], "s")), 1.5, "s")


def test_plancks_law_in_a_mixture_of_units(run):
    check(run(planck, q(600, "THz"), q(5772, "K")), 2.1850e-8, "W/(m2 Hz)", rtol=1e-4)


def test_values_beyond_float32_go_through_a_loop():
    def doubled(energy):
        return jax.lax.fori_loop(0, 3, lambda _, e: 2 * e, energy)

    check(av.unitful(doubled)(av.Quantity(1e44, "erg")), 8e44, "erg")
