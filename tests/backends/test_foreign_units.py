"""Quantities of other libraries in the calculator."""

import astropy.units as u
import numpy as np
import pytest

import arrayviz as av
from arrayviz.units.calculator import CalculatorError


@pytest.fixture(scope="module")
def registry():
    return pytest.importorskip("pint").UnitRegistry()


@pytest.mark.parametrize(
    ("unit", "text", "expected"),
    [
        ("km/hour", "q to m/s", 20 / 3.6),
        ("degC", "q to K", 293.15),
        ("degF", "q to K", 266.483333),
        ("delta_degC", "q to °F", 36),
        ("J/kg/delta_degF", "q to J/kg/K", 36),
        ("dBm", "q to W", 0.1),
        ("imperial_gallon", "q to L", 90.9218),
        ("rpm", "q to rad/s", 2.0943951),
        ("percent", "q to 1", 0.2),
        ("kB", "q to bit", 160000),
        # astropy has these symbols too, for something else.
        ("ph", "q to ns", 72),
        ("ct", "q to g", 4),
        ("R", "q to J/K/mol", 166.289252),
    ],
)
def test_pint(registry, unit, text, expected):
    result = av.calculate(text, {"q": registry.Quantity(np.array([20]), unit)})
    assert result.value == pytest.approx([expected], rel=1e-6)


def test_pint_keeps_a_unit_that_both_know(registry):
    assert av.calculate("q", {"q": 3 * registry.km / registry.s}).unit == u.km / u.s


@pytest.mark.parametrize("unit", ["degRe", "octave"])
def test_a_scale_that_astropy_lacks_is_refused(registry, unit):
    with pytest.raises(CalculatorError, match="no counterpart"):
        av.calculate("q", {"q": registry.Quantity(20, unit)})


@pytest.mark.parametrize(
    ("unit", "target", "expected"),
    [
        ("mV", "V", 2e-3),
        ("degree", "arcmin", 120),
        ("arcsec", "mas", 2000),
        ("mM", "mol/L", 2e-3),
        # Gregorian there, Julian in astropy.
        ("year", "d", 730.485),
    ],
)
def test_saiunit(unit, target, expected):
    saiunit, jax = pytest.importorskip("saiunit"), pytest.importorskip("jax")
    values = jax.device_put(jax.numpy.array([2.0]), jax.devices()[-1])
    result = av.calculate(f"q to {target}", {"q": values * getattr(saiunit, unit)})
    assert result.value == pytest.approx([expected], rel=1e-6)
    assert result.devices() == values.devices()


def test_saiunit_angles_in_compounds():
    saiunit = pytest.importorskip("saiunit")
    rate = 90 * saiunit.degree / saiunit.second
    assert av.calculate("q to rpm", {"q": rate}).value == pytest.approx(15)


def test_unxt():
    quantity = pytest.importorskip("unxt").Quantity([3.0], "km")
    assert av.calculate("q + 500 m to m", {"q": quantity}).value == pytest.approx([3500])
