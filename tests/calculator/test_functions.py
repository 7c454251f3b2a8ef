"""Functions of the user's and of textbooks, complex numbers, constants, and limits of size."""

import cmath
import math
import tracemalloc

import astropy.constants as const
import astropy.units as u
import numpy as np
import pytest
from astropy.cosmology import WMAP9, Planck18, default_cosmology
from scipy.constants import physical_constants

import arrayviz as av
from arrayviz.units.calculator import Calculator, CalculatorError, completions


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("f(v) = 400 kg * v^2; f(30 m/s)", 360 * u.kJ),
        ("f(m, v) = 1/2 m v^2; f(2 kg, [1, 2] m/s)", [1, 4] * u.J),
        ("f(x) = 2 x; g(x) = f(x) + f(1 g); g(5 g)", 12 * u.g),
        ("x = 7 s; a = 1; f(x) = a x; a = 3; f(2 m)", 6 * u.m),
        ("f(a, h) = sqrt(2 a / (3 h)); f(6 m, 1 m) / f(3 m, 2 m)", 2 * u.one),
        ("f(x) = x to km; f(500 m)", 0.5 * u.km),
        ("sin 30° + cos 60 deg", 1 * u.one),
        ("x = 0.3; sin^2(x) + cos²x", 1 * u.one),
        ("2 sin 30° cos 30°", math.sin(math.pi / 3) * u.one),
        ("sin -30°", -0.5 * u.one),
        ("sin^-1(0.5)", 30 * u.deg),
        ("ln 25 + ln2", math.log(50) * u.one),
        ("mod(17, 4) + 17 mod (4)", 2 * u.one),
        ("5! + comb(5, 2) + erf(0)", 130 * u.one),
        ("10,000 ft", 3048 * u.m),
        ("hc", const.h * const.c),
        ("(3+4j) ohm", (3 + 4j) * u.Ohm),
        ("j = 7; 10 V / (3 + 4j) ohm", (1.2 - 1.6j) * u.A),
        ("sqrt(-4 + 0i) + j3", 5j * u.one),
        ("e^(i pi/3)", cmath.exp(1j * math.pi / 3) * u.one),
        ("arg((1 + j) V)", 45 * u.deg),
        ("30 mpg to L/100km", 3.785411784 / 30 / 1.609344 * u.L / u.km),
        ("x = 2 s; 2 x to Hz with reciprocal", 0.25 * u.Hz),
        ("1 eV to kJ/mol", 96.485332 * u.kJ / u.mol),
        ("R * 300 K to eV with molar", 300 * u.K * const.k_B),
        ("luminosity_distance([0.5, 1])", Planck18.luminosity_distance([0.5, 1])),
        ("age_at(0)", Planck18.age(0)),
        ("hubble_at(0) - H0 / 2", Planck18.H0 / 2),
    ],
)
def test_value(text, expected):
    value = av.calculate(text).to_astropy().to_value(expected.unit)
    np.testing.assert_allclose(value, expected.value, rtol=1e-7)


@pytest.mark.parametrize(
    ("name", "codata"),
    [
        ("l_P", "Planck length"),
        ("m_P", "Planck mass"),
        ("t_P", "Planck time"),
        ("T_P", "Planck temperature"),
        ("faraday", "Faraday constant"),
        ("Z0", "characteristic impedance of vacuum"),
        ("Phi0", "mag. flux quantum"),
        ("mu_N", "nuclear magneton"),
        ("r_e", "classical electron radius"),
        ("lambda_C", "Compton wavelength"),
    ],
)
def test_derived_constants_against_scipy(name, codata):
    assert av.calculate(f"{name} to si").value == pytest.approx(
        physical_constants[codata][0], rel=1e-6
    )


def test_the_cosmology_is_astropys_current_one():
    with default_cosmology.set(WMAP9):
        answer = Calculator().run("H0 to km/s/Mpc").outcomes[0]
    assert (answer.value.value, "WMAP9" in repr(answer)) == (pytest.approx(69.32), True)


def test_a_complex_result_reads_back():
    text = Calculator().run("1 / (3e5 + 4e5j) ohm").outcomes[0].text
    assert av.calculate(text).to_value("S") == pytest.approx(1.2e-6 - 1.6e-6j)


def test_a_function_is_kept_shown_completed_and_replaced():
    calculator = Calculator()
    calculator.run("drag(v) = 2 v")
    calculator.run("drag(v) = 3 v")
    assert calculator.run("drag(v) = 3 parsek").failures
    assert "drag(v) = 3 v" in repr(calculator.run("drag"))
    assert completions("dra", None, calculator.namespace)[0].text == "drag"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("f(x) = x + 1 m; f(2 s)", "In the function f: Cannot add time"),
        ("f(x) = x; f(1, 2)", r"It is f\(x\) = x"),
        ("f(x) = f(x - 1)", "cannot call itself"),
        ("sin(x) = 2 x", "a name of their own"),
        ("f(x, x) = x", "a name of their own"),
        (
            "f0(x) = x + x;" + "".join(f"f{i + 1}(x) = f{i}(x) + f{i}(x);" for i in range(25)),
            "parts",
        ),
        ("2.5!", "whole numbers"),
        ("171!", "range of float64"),
        ("5!!", "factorial of a factorial"),
    ],
)
def test_refusals(text, cause):
    with pytest.raises(CalculatorError, match=cause):
        av.calculate(text)


@pytest.mark.parametrize(
    "text",
    [
        "[" + "x, " * 200 + "x]",
        "x[:, None] * x",
        "x[:, None] ^ x",
        "x[:, None] @ x[None, :]",
        "dot(x[:, None], x[None, :])",
        "hypot(x[:, None], x)",
        "linspace(x, x, 1000)",
        "percentile(x[None, :], x, axis=0)",
        "x[None, :][round(0 x)]",
    ],
    ids=range(9),
)
def test_a_huge_result_is_refused_before_it_is_made(text):
    x = np.linspace(0, 1, 100_000)
    av.calculate("x", {"x": x})
    tracemalloc.start()
    try:
        with pytest.raises(CalculatorError, match="the limit is 10,000,000"):
            av.calculate(text, {"x": x})
        assert tracemalloc.get_traced_memory()[1] < 20 * x.nbytes
    finally:
        tracemalloc.stop()


def test_the_users_own_array_may_be_larger_than_the_limit():
    x = np.broadcast_to(np.float16(1), (10_000_001,))
    assert av.calculate("x km", {"x": x}).shape == x.shape
