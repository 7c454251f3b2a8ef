"""`av.covariance`, against least squares worked out in float64."""

from functools import cache

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from astropy.constants import G

import arrayviz as av
from arrayviz import Quantity

NOISE = np.random.default_rng(0).normal(size=24)


def least_squares(design, seen, sigma):
    """The best parameters, their errors and their correlations."""
    sizes = np.linalg.norm(design, axis=0)
    inverse = np.linalg.pinv(design / sizes / sigma, rcond=1e-15)
    errors = np.linalg.norm(inverse, axis=1)
    correlation = inverse @ inverse.T / np.outer(errors, errors)
    return inverse @ (seen / sigma) / sizes, errors / sizes, correlation


def half_chi_squared(residuals):
    return 0.5 * (residuals**2).sum()


@cache
def line_fit(start):
    """Times in years from `start`, and lengths in cm, with parameters in other units."""
    years = (start + np.linspace(0, 10, 24)).astype(np.float32)
    seen = (3 * (years - start) + 0.5 * NOISE).astype(np.float32)
    best, errors, correlation = least_squares(
        np.stack([years**0, years], 1).astype(float), seen, 0.5
    )
    t, y = Quantity(jnp.asarray(years), "yr"), Quantity(jnp.asarray(seen), "cm")

    def misfit(p):
        return half_chi_squared((p["offset"] + p["speed"] * t - y) / Quantity(5, "mm"))

    params = {
        "offset": (best[0] * u.cm).to("nm"),
        "speed": Quantity(jnp.float32((best[1] * u.cm / u.yr).to_value("km/s")), "km/s"),
    }
    return av.covariance(misfit, params), errors, correlation


@pytest.mark.parametrize(("start", "tolerance"), [(0, 1e-5), (58000, 1e-2)])
def test_a_line_in_mixed_units(start, tolerance):
    fit, errors, correlation = line_fit(start)
    assert (fit.errors["offset"].unit, fit.errors["speed"].unit) == (u.nm, u.km / u.s)
    found = [fit.errors["offset"].to_value("cm"), fit.errors["speed"].to_value("cm/yr")]
    np.testing.assert_allclose(found, errors, rtol=tolerance)
    np.testing.assert_allclose(1 + fit.correlation[0, 1], 1 + correlation[0, 1], rtol=3 * tolerance)
    np.testing.assert_allclose(np.diag(fit.matrix), fit.flat_errors**2)
    assert fit.names == ("offset", "speed")


def test_a_polynomial_whose_float32_hessian_has_no_inverse():
    x = np.linspace(1, 2, 24)
    design = np.vander(x, 5).astype(np.float32)
    seen = (design.sum(1) + 0.1 * NOISE).astype(np.float32)
    best, errors, correlation = least_squares(design.astype(float), seen, 0.1)

    def misfit(weights):
        return half_chi_squared((design @ weights - seen) / 0.1)

    fit = av.covariance(misfit, jnp.asarray(best))
    np.testing.assert_allclose(fit.errors, errors, rtol=3e-3)
    np.testing.assert_allclose(fit.correlation, correlation, atol=1e-4)
    assert fit.names[4] == "[4]"


@pytest.mark.parametrize(("size", "centre"), [(1e-30, 0), (1e25, 0), (1e25, 100)])
def test_a_bare_parameter_of_any_size(size, centre):
    seen = np.float32([centre - 1, centre + 1]) * size
    fit = av.covariance(lambda x: half_chi_squared((x - seen) / size), centre * size)
    assert fit.errors == pytest.approx(size / 2**0.5, rel=1e-5, abs=0)


def test_a_mass_beyond_float32():
    radii = Quantity(jnp.linspace(1, 5, 24), "kpc")
    mass = Quantity(jnp.float32(1e11), "Msun").to("g")

    def speeds(mass):
        return np.sqrt(G * mass / radii).to("km/s")

    seen = speeds(mass)
    fit = av.covariance(lambda m: half_chi_squared((speeds(m) - seen) / (5 * u.km / u.s)), mass)
    relative = 2 * 5 / np.linalg.norm(np.asarray(seen.value, float))
    assert fit.errors.to_value("Msun") == pytest.approx(1e11 * relative, rel=1e-4)
    assert "e44" in repr(fit)


def test_float64_is_kept():
    with jax.enable_x64(True):
        fit = av.covariance(lambda x: half_chi_squared((x - 2459000.5) / 3e-6), 2459000.5)
    assert fit.errors == pytest.approx(3e-6, rel=1e-12, abs=0)


def test_errors_of_temperatures_and_magnitudes_are_differences():
    params = Quantity(20, "degC"), Quantity(18, "mag(AB)"), "a label", True

    def misfit(p):
        assert p[2:] == params[2:]
        warmer, fainter = p[0] - params[0], p[1] - params[1]
        return half_chi_squared(warmer / Quantity(2, "K")) + half_chi_squared(
            fainter / (0.1 * u.mag)
        )

    errors = av.covariance(misfit, params).errors
    assert errors[0].to_value("K") == pytest.approx(2)
    assert errors[1].to_value("mag") == pytest.approx(0.1)
    assert errors[2:] == (None, None)


def test_a_likelihood_that_is_no_parabola_and_branches_in_python():
    def misfit(p):
        if p[1] <= 0:
            raise ValueError("a width is positive")
        return half_chi_squared((NOISE - p[0]) / p[1]) + len(NOISE) * jnp.log(p[1])

    fit = av.covariance(misfit, [NOISE.mean(), NOISE.std()])
    np.testing.assert_allclose(fit.errors, NOISE.std() / np.sqrt([24, 48]), rtol=1e-5)
    assert abs(fit.correlation[0, 1]) < 1e-5


X = np.linspace(1, 2, 24, dtype=np.float32)


@pytest.mark.parametrize(
    ("residuals", "message"),
    [
        (lambda a, b: (a + 3 * b - 11) * X, "singular.* a and b"),
        (lambda a, b: a * X + b * (X / 3) - 3 * X, "singular.* a and b"),
        (lambda a, b: (a * b - 6.0001) * X * 10, "(singular|not positive).* a and b"),
        (lambda a, b: (a * b - 5.9999) * X * 10, "(singular|not positive).* a and b"),
        (lambda a, b: (a - 2) * X, "no curvature in b"),
        (lambda a, b: (a - 2) * X + (b - 30), "no minimum.* errors away"),
        (lambda a, b: (a - 2) * X + jnp.sqrt(b - 3), "derivatives in .*b are not finite"),
        (lambda a, b: (a - 2) * X + jnp.sqrt(b - 4), "is nan at these"),
    ],
)
def test_what_has_no_error_bars_is_refused(residuals, message):
    with pytest.raises(ValueError, match=message):
        av.covariance(lambda p: half_chi_squared(residuals(**p)), {"a": 2.0, "b": 3.0})


def test_a_saddle_is_refused():
    with pytest.raises(ValueError, match=r"not positive.* along b\."):
        av.covariance(lambda p: p["a"] ** 2 - p["b"] ** 2, {"a": 0.0, "b": 0.0})


@pytest.mark.parametrize(
    ("function", "params", "error", "message"),
    [
        (np.square, Quantity(1, "m"), u.UnitConversionError, "plain number.*'m2'"),
        (jnp.square, np.ones(2), TypeError, r"one number.*shape \(2,\)"),
        (abs, {"z": 1j}, TypeError, "z is complex"),
        (abs, {"a": np.array([1, np.nan])}, ValueError, r"a\[1\] is nan"),
        (abs, {}, ValueError, "no numbers"),
        (abs, np.ones(2001), ValueError, "up to 2000"),
    ],
)
def test_bad_input(function, params, error, message):
    with pytest.raises(error, match=message):
        av.covariance(function, params)


def test_the_display():
    fit, _, _ = line_fit(0)
    assert [line.split() for line in repr(fit).splitlines()[1:]] == [
        ["value", "error", "offset"],
        ["offset", "-0.5e6", "±", "2.0e6", "nm"],
        ["speed", "9.50e-13", "±", "0.11e-13", "km/s", "-0.86"],
    ]


def test_the_display_of_many_parameters_off_their_minimum():
    fit = av.covariance(lambda p: half_chi_squared(p["<w>"]), {"<w>": np.eye(1, 45, 3)[0]})
    np.testing.assert_allclose(fit.errors["<w>"], 1)
    assert "5 more" in repr(fit)
    assert "['<w>'][3] is 1.0σ from the best fit" in repr(fit)
    assert "<w>" not in fit._repr_html_()
