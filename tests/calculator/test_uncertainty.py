"""Uncertainties, against derivatives by hand and by JAX."""

import math
import pickle
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import arrayviz as av
from arrayviz.units.calculator import Calculator, CalculatorError


@pytest.mark.parametrize(
    ("texts", "unit", "value", "error"),
    [
        ("(5 ± 0.1) m | (5+-0.1) m | 5 +/- 0.1 m | 5.0(1) m | 5 m ± 10 cm | 5 m ± 2%", "m", 5, 0.1),
        ("5 ± 2% m | (500 ± 10) cm | $5 \\pm 0.1$ m | x = 5 m; x ± 0.1 m", "m", 5, 0.1),
        ("6.674(15)e-11 | (6.674 ± 0.015)e-11 | (6.674 ± 0.015)×10^-11", "", 6.674e-11, 1.5e-13),
        ("-5 ± 1 | -5 ± 20% | (-5 ± 1)e0", "", -5, 1),
        ("50% ± 3% | (50 ± 3)%", "%", 50, 3),
        ("2/4 ± 0.1", "", 0.5, 0.1),
        ("5 ± 1 million", "", 5e6, 1e6),
        ("(3 ± 0.3) m + (1 ± 0.4) m", "m", 4, 0.5),
        ("x = (3 ± 0.3) m; x + x | x = (3 ± 0.3) m; y = x; x + y", "m", 6, 0.6),
        ("x = (3 ± 0.3) m; x - x | x = (3 ± 0.3) m; y = x to ft; y - x", "m", 0, 0),
        ("x = (3 ± 0.3) m; y = (2 ± 0.1) s; v = x/y; v y", "m", 3, 0.3),
        ("f(x) = (2 ± 0.1) x; f(3) - f(2)", "", 2, 0.1),
        ("20 °C ± 0.5 K to °F | (20 ± 0.5) °C to °F | 20 °C ± 0.5 °C to °F", "deg_F", 68, 0.9),
        ("(500 ± 5) nm to eV", "eV", 2.479684, 0.02479684),
        ("20 mag(AB) ± 0.1 mag to uJy", "uJy", 36.30781, 36.30781 * 0.04 * math.log(10)),
        ("mean([1, 2, 3, 4] m ± 2 cm)", "m", 2.5, 0.01),
        ("(2460000.5 ± 1e-5) d - 2460000 d", "d", 0.5, 1e-5),
        ("1e9 m + (1 ± 0.001) m", "m", 1e9 + 1, 0.001),
        ("x = 3 ± 0.3; y = x^3; y - x^3 | x = 3 ± 0.3; y = 1/x; x y - 1", "", 0, 0),
        # At a peak the slope is zero, and the bend gives the spread.
        ("(0 ± 1)^2", "", 0, math.sqrt(2)),
        ("x = 0 ± 1; y = x^2; y - x^2", "", 0, 0),
    ],
)
def test_value_and_error(texts, unit, value, error):
    for text in texts.split(" | "):
        result = av.calculate(text).to(unit)
        assert result.nominal.value == pytest.approx(value, rel=1e-6, abs=1e-15), text
        assert result.error.value == pytest.approx(error, rel=2e-4, abs=1e-12 * (not error)), text


def random_formula(rng, depth):
    if not depth:
        return rng.choice("xyz")
    shape = rng.choice(
        ["({} + {})", "({} * {})", "({} / {})", "sqrt({})", "exp(sin({}))", "({})**2"]
    )
    return shape.format(random_formula(rng, depth - 1), random_formula(rng, depth - 1))


def test_random_formulas_against_jax():
    rng = random.Random(0)
    values, errors = np.array([1.3, 0.7, 2.1]), np.array([0.02, 0.001, 0.1])
    names = {}
    av.calculate("x = 1.3 ± 0.02; y = 0.7 ± 0.001; z = 2.1 ± 0.1", names)
    for _ in range(25):
        first, second = random_formula(rng, 2), random_formula(rng, 2)

        def in_jax(point, formula=f"{first} - {second}"):
            return eval(formula, {**vars(jnp), **dict(zip("xyz", point, strict=True))})

        with jax.enable_x64():
            expected = np.linalg.norm(np.asarray(jax.grad(in_jax)(jnp.asarray(values))) * errors)
        # By way of a variable, which has to keep its correlations.
        result = av.calculate(f"w = {first}; w - {second}", names)
        assert result.error.value == pytest.approx(expected, rel=1e-4, abs=1e-12), (first, second)


def test_an_array_on_a_device_times_an_uncertain_number():
    names = {"x": av.Quantity(jnp.linspace(1, 2, 50), "km")}
    result = av.calculate("x * (2 ± 0.1)", names)
    np.testing.assert_allclose(result.error.value, np.linspace(0.1, 0.2, 50), rtol=1e-4)
    assert "uncertain by up to 0.2 km" in repr(Calculator(names).run("x * (2 ± 0.1)"))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("(70 ± 2) km/s/Mpc", "(70 ± 2) km/(Mpc s)"),
        ("0.82712 ± 0.11934", "0.83 ± 0.12"),
        ("0.82712 ± 0.367", "0.8 ± 0.4"),
        ("0.82712 ± 0.0972", "0.83 ± 0.10"),
        ("1234567 ± 2345", "(1.2346 ± 0.0023)e6"),
        ("12345 ± 678", "12300 ± 700"),
        ("6.67430(15)e-11 m", "(6.67430 ± 0.00015)e-11 m"),
        ("-0.001 ± 0.5", "0.0 ± 0.5"),
        ("0.82712 ± 0.11934 --digits 4", "0.8271 ± 0.1193"),
        ("[1, 2] m ± 1 cm", "[(1.00 ± 0.01), (2.00 ± 0.01)] m"),
    ],
)
def test_it_is_rounded_as_papers_do_and_reads_back(text, shown):
    assert Calculator().run(text).outcomes[0].text == shown
    typed, back = av.calculate(text), av.calculate(shown)
    assert np.all(abs(back.nominal - typed.nominal) < typed.error / 5)
    np.testing.assert_allclose(back.error.value, typed.error.value, rtol=0.15)


def test_python_cannot_drop_it_by_accident():
    result = av.calculate("2 ± 0.1")
    for use in (
        float,
        av.Quantity,
        np.sqrt,
        jnp.asarray,
        lambda x: x * 2,
        lambda x: np.ones(2) * x,
    ):
        with pytest.raises(TypeError):
            use(result)


def test_a_pickle_keeps_its_correlations():
    x = av.calculate("(2 ± 0.1) kWh")
    assert av.calculate("x - y", {"x": x, "y": pickle.loads(pickle.dumps(x))}).error.value == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("5 m ± 1 s", "cannot be time"),
        ("5 m ± 0.1", "cannot be a plain number"),
        ("10% ± 1", "cannot be a plain number"),
        ("20 °C ± 5%", "cannot be"),
        ("5 ± -1", "cannot stand here"),
        ("10 m ± 1 m / 2 s", "how much of this"),
        ("5.0 ± 0.1 × 10^3", "both numbers"),
        ("1234(5)", "uncertainty in the last digits"),
        ("5.0 (2) m", "uncertainty in the last digits"),
        ("(5 ± 1) > 5.5", "changes within the uncertainty"),
        ("sqrt(0 ± 1)", "Within its uncertainty"),
        ("(2 ± 0.1) * 3j", "complex"),
        ("5 m to (2 ± 0.1) m", "no uncertainty"),
        ("linspace(0, 1, 1000) ± 0.1", "At most 200"),
    ],
)
def test_refusals(text, cause):
    with pytest.raises(CalculatorError, match=cause):
        av.calculate(text)
