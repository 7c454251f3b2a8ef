"""No constant or conversion factor turns an answer into 0, inf or NaN."""

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from astropy import constants

import arrayviz as av
from arrayviz import Quantity

NAMES = {**vars(constants), "np": np, "u": u}

# An expression in x, and the x to try it on.
CASES = [
    ("(x / M_sun) ** 3.5", [2e30, 6e31] * u.kg),
    ("(x / M_sun).to('') ** 3.5", [1, 30] * u.Msun),
    ("x.to('Msun') ** 2", [2e30, 6e31] * u.kg),
    ("np.std(x.to('Msun'))", [2e30, 6e31] * u.kg),
    ("x.to('pc') ** 3", [3e20, 6e21] * u.m),
    ("x.to('m') ** 3", [3, 60] * u.kpc),
    ("np.linalg.norm(x.to('cm'))", [3, 4] * u.Gpc),
    ("np.var(x.to('g'))", [3, 4e6] * u.Msun),
    ("(x * c**2 / L_sun).to('Gyr')", [2e30, 6e36] * u.kg),
    ("(2 * G * x / c**2).to('km')", [1, 4e9] * u.Msun),
    ("(hbar * c**3 / (8 * np.pi * G * x * k_B)).to('K')", [1, 4e9] * u.Msun),
    ("(5120 * np.pi * G**2 * x**3 / (hbar * c**4)).to('yr')", [1, 10] * u.Msun),
    ("((k_B * x) ** 4 / (hbar * c) ** 3).to('J/m3')", [2.7, 1e7] * u.K),
    ("(h * x / (k_B * 5772 * u.K)) ** 4", [6e14, 1e15] * u.Hz),
    ("(2 * h * c**2 / x**5 / np.expm1(h * c / (x * k_B * 5772 * u.K))).si", [300, 900] * u.nm),
    ("(4 * np.pi * x**2 * (1e-15 * u.erg / u.s / u.cm**2)).to('Lsun')", [3, 6000] * u.Mpc),
    ("np.log10(x.to('erg/s') / (1 * u.erg / u.s))", [1e9, 1e13] * u.Lsun),
    ("np.log(x / M_sun)", [2e30, 6e31] * u.kg),
    ("np.sqrt(x.to('g'))", [1e6, 1e12] * u.Msun),
    ("x.to('Msun').to('g')", [1e-9, 1e-6] * u.g),
    ("x.to('g') + 1 * u.g", [1e2, 1e3] * u.Msun),
    ("x + 1e44 * u.erg", [1, 1e38] * u.erg),
    ("1e44 * u.erg - x", [1, 1e38] * u.erg),
    ("x * ([1e44, 1e50] * u.erg)", [1, 2] * u.s),
    ("([1e-60, 1e-50] * u.erg) / x", [1, 2] * u.s),
    ("np.dot(x, [1e44, 1e45] * u.erg)", [1, 2] * u.s),
    ("np.where(x > 1.5 * u.erg, x, 1e44 * u.erg)", [1, 2] * u.erg),
    ("np.interp(x, [0, 3] * u.s, [1e44, 4e44] * u.erg)", [1, 2] * u.s),
    ("np.interp(x.to('g'), [0, 3e40] * u.g, [1, 4] * u.s)", [1e6, 2e6] * u.Msun),
    ("np.trapezoid([1e44, 4e44] * u.W, x)", [1, 2] * u.Gyr),
    ("np.clip(x.to('g'), 3e39 * u.g, 1e50 * u.g)", [1e6, 2e6] * u.Msun),
    ("np.floor(x.to('g'))", [1e6, 2e6] * u.Msun),
    ("np.linalg.det(np.diag(x).to('cm'))", [3, 4, 5] * u.Gpc),
    ("np.linalg.inv(np.diag(x * h))", [3, 4] * u.Hz),
    ("np.sin(x.to('rad'))", [1, 5] * u.uas),
    ("x.physical.to('Msun')", [33, 45] * u.dex(u.g)),
    ("x.to('Msun')", [33, 45] * u.dex(u.g)),
    ("x.to('g').to('dex(g)')", [1, 1e12] * u.Msun),
    ("x.to('erg/(s cm2 Hz)') ** 2", [20, 30] * u.ABmag),
    ("(x * c * c * c * c * c * c) / c**5", [1, 2] * u.s),
    ("x.to('nm').to('m')", [1e20, 1e35] * u.m),
    ("x * G / (1e-20 * u.m) ** 2", [9e-31, 2e-30] * u.kg),
    ("np.linalg.norm(G / x / c)", [30, 40] * u.s),
    ("(1 * u.pc + x) ** 3", [1, 2] * u.km),
    ("x * c * c / M_sun", [2e30, 2e36] * u.kg),
]
# These meet no constant or do not fit, so they need values that can be read, or av.jit.
EAGER_CASES = [
    ("x.to('nm')", [1e30, 1e35] * u.m),
    ("(x * c**2).to('erg')", [2e30, 6e36] * u.kg),
    ("x.to('g') + x[0] / x[0] * u.g", [1e6, 1e9] * u.Msun),
    ("x * 0 + h**2 / h.unit**2 * u.s", [1, 2] * u.s),
    ("(x * h) ** 3", [6e14, 1e20] * u.Hz),
    ("x.physical", [40, 45] * u.dex(u.erg / u.s)),
    ("np.sin(x * 1e-50)", [1, 2] * u.rad),
    ("np.linalg.norm(x)", [3e20, 4e20] * u.m),
    ("np.linalg.norm(x)", [3e-27, 4e-27] * u.kg),
    ("np.linalg.norm(x, 4)", [3e10, 4e10] * u.m),
    ("np.linalg.vector_norm(x, ord=5)", [3e-10, 4e-10] * u.m),
    ("np.std(x)", [2e30, 6e31] * u.kg),
    ("np.sqrt(x @ x)", [2e30, 6e31] * u.kg),
    ("np.sqrt(np.dot(x, x) + np.square(x))", [2e30, 6e31] * u.kg),
    ("np.einsum('i,i', x, x) / x", [2e30, 6e31] * u.kg),
    ("np.average(x, weights=x)", [2e30, 6e31] * u.kg),
    ("np.trapezoid(x, x)", [2e30, 6e31] * u.kg),
    ("np.linalg.det(np.diag(x))", [2e30, 6e31] * u.kg),
    ("x * 1e10 / c", [2e30, 6e31] * u.kg),
    ("x * x.value / x[0]", [2e30, 6e31] * u.kg),
    ("x**3", [1, 1e15] * u.Hz),
    ("x**2 / x", np.geomspace(1e10, 1e25, 10_000) * u.m),
    ("x * c", np.r_[1, 1e35, np.ones(10_000)] * u.kg),
]


def check(transform, source, x):
    expected = eval(source, {**NAMES, "x": x})
    function = transform(lambda x: eval(source, {**NAMES, "x": x}))
    # Twice, since jit's later calls take another route.
    for _ in range(2):
        result = function(Quantity(jnp.asarray(x.value), x.unit))
        assert result.dtype == jnp.float32
        assert result.unit == expected.unit
        np.testing.assert_allclose(result.to_astropy().value, expected.value, rtol=2e-5)


@pytest.mark.parametrize(("source", "x"), CASES + EAGER_CASES)
def test_eagerly(source, x):
    check(lambda f: f, source, x)


@pytest.mark.parametrize(("source", "x"), CASES)
def test_under_jit_in_a_unit_that_holds_the_answer(source, x):
    expected = eval(source, {**NAMES, "x": x})
    if not 1e-37 < abs(expected.value).max() < 1e38:
        source = f"({source}).to('{abs(expected.value).max() / 1e30:.0e} {expected.unit}')"
    check(jax.jit, source, x)


@pytest.mark.parametrize(("source", "x"), CASES[::3] + EAGER_CASES)
def test_under_av_jit(source, x):
    check(av.jit, source, x)


@pytest.mark.parametrize("transform", [lambda f: f, jax.jit])
def test_comparisons_across_the_range(transform):
    def compare(zero, one):
        return (
            zero < Quantity(1e-60, "m"),
            one < Quantity(1e60, "m"),
            one * 1e-60 > zero,
            one * 1e60 > one * 1e59,
            one * 1e-60 != 0,
            one * 3000 == Quantity(3, "km"),
        )

    assert all(transform(compare)(Quantity(jnp.zeros(()), "m"), Quantity(jnp.ones(()), "m")))


def test_host_values_keep_their_range_through_av_jit():
    add = av.jit(lambda a, b: a + b)
    for a, b in ([1e44, 1], [1, 1e44], [1e-50, 3e-50], [1e44, 1e60]):
        result = add(Quantity(a, "erg"), Quantity(b, "erg"))
        assert result.to_astropy().value == pytest.approx(a + b, rel=1e-6, abs=0)
    wide = Quantity([1e44, 1], "erg").to_device(jax.devices()[0])
    np.testing.assert_allclose(wide.to_astropy().value, [1e44, 1], rtol=1e-6)


def test_narrowing_keeps_the_range():
    half = Quantity(jnp.array([1e6, 2e6]), "m").astype(jnp.float16)
    assert half.dtype == jnp.float16
    np.testing.assert_allclose(half.to_value("km"), [1000, 2000], rtol=2e-3)


@pytest.mark.parametrize("size", [2, 10_000])
@pytest.mark.parametrize(
    ("most", "one"), [(100, 1e6), (100, -1e6), (-100, 1e6), (-2, 3), (1e-9, -2e-9), (0, 0)]
)
def test_narrowing_sees_every_element(size, most, one):
    values = np.r_[most, one, np.full(size, most)]
    half = Quantity(jnp.asarray(values, jnp.float32), "m").astype("float16")
    np.testing.assert_allclose(half.to_astropy().value, values, rtol=2e-3)


def test_a_product_that_fits_is_that_of_jax():
    x, y = jnp.array([2e30, 1.0]), jnp.array([3e30, 1e-5])
    for result, expected in (
        (Quantity(x, "kg") / Quantity(y, "s"), x / y),
        (Quantity(x, "kg") * 7, x * 7),
    ):
        assert result.stored.scale == 1
        np.testing.assert_array_equal(result.value, expected)


@pytest.mark.parametrize("transform", [lambda f: f, jax.jit])
@pytest.mark.parametrize(
    ("source", "x"),
    [
        ("x.to('uJy')", 20 * u.ABmag),
        ("x.to('eV', u.spectral())", 500 * u.nm),
        ("(x * c).to('km')", 0.125 * u.s),
        ("x.to('m').to('km')", 100 * u.km),
        ("x // (x.to('Mm') * 0.3).to('hm')", 100 * u.km),
        ("np.where(x > 1e5 * u.m, x, 2e5 * u.m)", [1, 300] * u.km),
    ],
)
def test_float16(transform, source, x):
    expected = eval(source, {**NAMES, "x": x})
    result = transform(lambda x: eval(source, {**NAMES, "x": x}))(
        Quantity(jnp.asarray(x.value, jnp.float16), x.unit)
    )
    assert (result.dtype, result.unit) == (jnp.float16, expected.unit)
    np.testing.assert_allclose(result.value, expected.value, rtol=2e-3)


def test_value_too_small_raises():
    with pytest.raises(OverflowError, match="smaller unit"):
        _ = (Quantity(jnp.ones(2), "s") * constants.h**2).value


def test_gradient_beyond_the_range():
    slope = av.grad(lambda m: (m * constants.c**2).to("erg"))(Quantity(jnp.float32(2), "Msun"))
    assert slope.to_astropy().value == pytest.approx(1.7870937e54, rel=1e-6)
    assert av.grad(lambda e: e**2)(Quantity(1e44, "erg")).to_astropy().value == pytest.approx(2e44)


@pytest.mark.parametrize(
    "transform",
    [av.jit, lambda f: av.jit(jax.vmap(jax.jit(f)))],
)
@pytest.mark.parametrize(
    ("source", "x"),
    [
        ("x * c**2", [2e30, 1e31] * u.kg),
        ("x.to('erg/s')", [1e33, 1e37] * u.W),
        ("x * k_B", [1e-20, 1e-22] * u.K),
        ("(4 * np.pi * x**2 * sigma_sb * (5772 * u.K) ** 4).to('erg/s')", [7e8, 7e11] * u.m),
        ("x.physical.to('Lsun')", [28, 47] * u.dex(u.erg / u.s)),
        ("x.physical", [-20, 48] * u.dex(u.g)),
    ],
)
def test_a_result_beyond_float32_survives_av_jit(transform, source, x):
    check(transform, source, x)


@pytest.mark.parametrize("ahead_of_time", [False, True])
@pytest.mark.parametrize("masses", [(2, 3, 2e30), (2e30, 2, 3)])
def test_every_call_of_a_jitted_function_keeps_the_range(ahead_of_time, masses):
    energy = av.jit(lambda m: (m * constants.c**2).to("J"))
    if ahead_of_time:
        energy = energy.lower(Quantity(jnp.float32(1), "kg")).compile()
    for mass in masses:
        result = energy(Quantity(jnp.float32(mass), "kg")).to_astropy().value
        assert result == pytest.approx(mass * constants.c.value**2, rel=1e-6)


def test_host_choices_keep_both_ends_of_their_range():
    chosen = np.where(jnp.array([True, False]), Quantity(1, "m"), Quantity(1e50, "m"))
    np.testing.assert_allclose(chosen.to_astropy().value, [1, 1e50], rtol=1e-6)


def test_gradient_far_from_one():
    def potential(r):
        return (-constants.G * constants.M_sun * constants.M_earth / r).to("J")

    force = av.grad(potential)(Quantity(jnp.float32(3e20), "m"))
    assert force.to_value("N") == pytest.approx(8806.455, rel=1e-5)
