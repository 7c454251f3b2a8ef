"""Temperatures and their differences, eagerly and under jit."""

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from astropy.constants import k_B
from astropy.units import imperial

import arrayviz as av
from arrayviz import Quantity

RUNS = {"host": lambda f: f, "eager": lambda f: f, "jit": jax.jit}
CASES = {
    "difference": (lambda a, b: a - b, (30, "degC"), (20, "degC"), 10, "Δ°C"),
    "fahrenheit": (lambda a, b: a - b, (86, "degF"), (68, "degF"), 18, "Δ°F"),
    "two scales": (lambda a, b: a - b, (30, "degC"), (68, "degF"), 10, "Δ°C"),
    "kelvin less celsius": (lambda a, b: a - b, (300, "K"), (20, "degC"), 6.85, "K"),
    "plus kelvin": (lambda a, b: a + b, (20, "degC"), (1, "K"), 21, "degC"),
    "kelvin plus": (lambda a, b: a + b, (5, "K"), (50, "degF"), 59, "degF"),
    "less millikelvin": (lambda a, b: a - b, (20, "degC"), (500, "mK"), 19.5, "degC"),
    "step plus kelvin": (lambda a, b: a + b, (9, "Δ°F"), (300, "K"), 305, "K"),
    "midpoint": (lambda a, b: (a + b) / 2, (20, "degC"), (30, "degC"), 25, "degC"),
    "lerp": (lambda a, b: a + (b - a) / 4, (20, "degC"), (40, "degC"), 25, "degC"),
    "to K": (lambda a, b: (a - b).to("K", u.temperature()), (30, "degC"), (20, "degC"), 10, "K"),
    "to F": (lambda a, b: (a - b).to("degF", u.temperature()), (9, "degC"), (4, "degC"), 9, "Δ°F"),
    "rate": (lambda a, b: (a / b).to("degC/s"), (12, "degC"), (1, "min"), 0.2, "Δ°C/s"),
    "rates": (lambda a, b: a + b, (1, "degC/s"), (9, imperial.deg_F / u.s), 6, "Δ°C/s"),
    "per degree": (lambda a, b: (a * b).to("J"), (4, "J/degC"), (10, "degC"), 40, "J"),
    "astropy's": (lambda a, b: (a * b).to("J"), (4, u.J / u.deg_C), (10, "Δ°C"), 40, "J"),
    "ptp": (lambda a, b: np.ptp(np.stack([a, b])), (20, "degC"), (30, "degC"), 10, "Δ°C"),
    "std": (lambda a, b: np.std(np.stack([a, b])), (20, "degC"), (30, "degC"), 5, "Δ°C"),
    "diff": (lambda a, b: np.diff(np.stack([a, b]))[0], (20, "degF"), (30, "degF"), 10, "Δ°F"),
    "gradient": (lambda a, b: np.gradient(np.stack([a, b]))[0], (2, "degC"), (5, "degC"), 3, "Δ°C"),
    "at": (lambda a, b: a[None].at[0].add(b)[0], (20, "degC"), (1, "K"), 21, "degC"),
}


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("case", CASES)
def test_value_and_unit(case, run):
    function, *operands, value, unit = CASES[case]
    number = np.float64 if run == "host" else jnp.float32
    result = RUNS[run](function)(*(Quantity(number(x), name) for x, name in operands))
    assert str(result.unit) == str(Quantity(1, unit).unit)
    assert float(result.value) == pytest.approx(value, rel=1e-5)


def test_what_has_no_meaning_is_refused():
    warm = Quantity(20, "degC")
    with pytest.raises(u.UnitConversionError):
        (k_B * warm).to("J")
    with pytest.raises(u.UnitConversionError):
        warm + Quantity(1, "m")
    with pytest.raises(u.UnitTypeError, match="from a difference"):
        (warm - warm) - warm


def test_jit_tells_a_difference_from_a_kelvin_temperature():
    celsius = jax.jit(lambda t: t.to("degC", u.temperature()))
    assert celsius(Quantity(jnp.float32(300), "K")).value == pytest.approx(26.85, rel=1e-5)
    assert celsius(Quantity(jnp.float32(300), "Δ°C")).value == 300


def test_a_derivative_is_per_degree():
    slope = av.grad(lambda t: t.to("degF", u.temperature()))(Quantity(jnp.float32(20), "degC"))
    assert slope.to_value("") == pytest.approx(1)


def test_a_tolerance_is_a_difference():
    a, b = Quantity(20, "degC"), Quantity(20.4, "degC")
    for unit in ("degC", "K"):
        assert np.isclose(a, b, atol=Quantity(0.5, unit))
        assert not np.isclose(a, b, atol=Quantity(0.3, unit))


def test_the_calculator_takes_a_difference_from_python():
    names = {"d": Quantity(30, "deg_C") - Quantity(20, "deg_C")}
    assert av.calculate("d to K", names).value == 10
