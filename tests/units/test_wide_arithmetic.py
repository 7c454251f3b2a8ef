"""Functions of values far beyond float32, in wide arithmetic, against NumPy in float64."""

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import arrayviz as av
from arrayviz import Quantity

RANDOM = np.random.default_rng(0)
SOURCES = """
    x + y; x - x; x / y; x * y; np.maximum(x, y); np.clip(x, y, abs(y)); np.hypot(x, y)
    abs(x) ** 0.6; abs(x) ** -2.25; np.cbrt(x); x**5; x % y; np.arctan2(x, y); np.floor(x)
    np.sin(x / abs(y).max() ** 2 * y[0] * 1e-50 * u.rad); np.expm1(150 * x / abs(x).max())
    np.log10(abs(x) / (1 * u.m)); np.exp(200 * x / abs(x).max())
    abs(x / y) ** (y / y[0]).clip(-3, 3)
    np.sort(x); np.argsort(x); np.cumsum(x); np.median(x); np.std(x); x.argmax(); x[::-1]
    x[np.array([0, 0, 3])]; np.insert(x, 1, y[0]); np.diff(x); np.pad(x, 1)
    np.outer(x, y) @ y; np.convolve(x, y); np.fft.fft(x); abs(x + 1j * y)
    np.searchsorted(np.sort(x), y)
    np.linalg.solve(A, x); np.linalg.inv(A); np.linalg.det(A); np.linalg.eigvalsh(A)
    np.linalg.cholesky(A); np.linalg.svd(A)[1]; np.interp(x, np.sort(y), x)
"""


@pytest.mark.parametrize("source", SOURCES.replace("\n", ";").strip("; ").split(";"))
def test_matches_float64(source):
    source = source.strip()
    function = av.jit(lambda x, y, A: eval(source, {"np": np, "u": u, "x": x, "y": y, "A": A}))
    for size in (2.0**170, 2.0**-170):
        x, y, root = (
            RANDOM.normal(size=s).astype(np.float32).astype(float) for s in (4, 4, (4, 4))
        )
        given = [each * size * u.m for each in (x, y, root @ root.T + 4 * np.eye(4))]
        expected = function.__wrapped__(*given)
        result = function(*given)
        if isinstance(expected, u.Quantity):
            result, expected = result.to_astropy().to_value(expected.unit), expected.value
        np.testing.assert_allclose(result, expected, 1e-4, 2e-5 * abs(expected).max())


@pytest.mark.parametrize(
    "name", ["add", "subtract", "multiply", "divide", "maximum", "less", "equal"]
)
def test_zeros_infinities_and_nans(name):
    values = np.array([0, -0.0, 3, -2e-60, 5e60, np.inf, -np.inf, np.nan])
    x, y = np.meshgrid(values, values)

    def function(x, y):
        result = getattr(np, name)(x, y)
        return (result,) if result.dtype == bool else (np.sign(result), np.isfinite(result))

    with np.errstate(all="ignore"):
        expected = function(x, y)

    def widely(x, y):
        return function(x * Quantity(1e30, "m") * abs(x), y * Quantity(1e30, "m") * abs(y))

    roots = [Quantity(jnp.asarray(np.copysign(np.sqrt(abs(v)), v)), "") for v in (x, y)]
    np.testing.assert_array_equal(jax.jit(widely)(*roots), expected)


def test_a_long_chain_and_its_derivative_keep_the_range():
    def chain(x):
        y = x * Quantity(1e60, "m")
        for _ in range(40):
            y = np.sqrt(y * y) * 1.01
        return y.to_value("1e60 m")

    value, slope = jax.jit(jax.value_and_grad(chain))(jnp.float32(2))
    np.testing.assert_allclose([value, slope], [2 * 1.01**40, 1.01**40], rtol=1e-4)


def test_a_nan_is_blamed_on_its_step():
    @jax.jit
    def speed(M, r):
        root = np.sqrt(Quantity(6.67e-11, "m3/(kg s2)") * M / r)
        return root.to("km/s") * 2

    report = repr(
        av.first_nan(speed, Quantity(jnp.ones(2), "Msun"), Quantity(jnp.array([1, -2]), "AU"))
    )
    assert "from sqrt" in report
    assert "square root of a negative number" in report


@pytest.mark.parametrize("jit", [jax.jit, av.jit])
@pytest.mark.parametrize("other", ["float32", "float64"])
def test_float32_data_with_64_bit_jax(jit, other):
    def formula(x, y):
        return (x * Quantity(1e-70, "s") * y * 1e65).to("m2 s")

    with jax.enable_x64():
        result = jit(formula)(Quantity(jnp.float32([3]), "m"), Quantity(jnp.ones(1, other), "m"))
        assert result.dtype == other
        np.testing.assert_allclose(result.value, 3e-5, rtol=1e-6)
