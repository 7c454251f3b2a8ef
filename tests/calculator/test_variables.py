"""Variables, colliding names, arrays on devices, and the API that front ends share."""

import time
import tracemalloc
from types import MappingProxyType

import astropy.constants as const
import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from astropy.table import Table

import arrayviz as av
from arrayviz.units.calculator import Answer, Calculator, CalculatorError, Failure, completions


@pytest.fixture
def names():
    return {
        "m": 2 * u.kg,
        "v": av.Quantity(3, "m/s"),
        "a": 10 * u.m / u.s**2,
        "t": av.Quantity(jnp.array([1.0, 2.0]), "s"),
        "d": 100 * u.pc,
        "x": av.Quantity(jnp.arange(100.0), "km"),
        "n": np.array([100, 127], "int8"),
        "T": [20, 30] * u.deg_C,
        "cp": 4000 * u.J / u.kg / u.deg_C,
        "table": Table({"flux": [1.0, 2.0] * u.Jy}),
        "s": "not a number",
        "G": const.G,
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("m c^2", 2 * u.kg * const.c**2),
        ("1/2 m v^2", 9 * u.J),
        ("2*m", 4 * u.kg),
        ("3 m to cm", 300 * u.cm),
        ("3 m to kg", 6 * u.kg),
        ("3 u.m", 3 * u.m),
        ("9.8 m/s^2", 9.8 * u.m / u.s**2),
        ("0.5 a t^2", [5, 20] * u.m),
        ("1/2 g t^2", [0.5, 2] * const.g0 * u.s**2),
        ("10 km / t", [10, 5] * u.km / u.s),
        ("3 m/s t to m", [3, 6] * u.m),
        ("5 log10(d / 10 pc)", 5 * u.one),
        ("(d/pc)^2", 1e4 * u.one),
        ("5 G", 5 * u.G),
        ("n * n + n", [10100, 16256] * u.one),
        ("x[x > 97 km]", [98, 99] * u.km),
        ("x[(x > 1 km) & (x < 4 km)]", [2, 3] * u.km),
        ("x[::50] to m", [0, 5e4] * u.m),
        ("x[argmax(x) - 1]", 98 * u.km),
        ("x.mean()", 49.5 * u.km),
        ("std(x, ddof=1)", np.arange(100).std(ddof=1) * u.km),
        ("sum(x > 50 km)", 49 * u.one),
        ("T to K", [293.15, 303.15] * u.K),
        ("ptp(T) to °F", 10 * u.K),
        ("cp * m * (T[1] - T[0])", 80 * u.kJ),
        ('table["flux"] to mJy', [1, 2] * u.Jy),
        ("h = 0.7; 70 Mpc/h", 100 * u.Mpc),
    ],
)
def test_variables(names, text, expected):
    value = av.calculate(text, names).to_astropy().to_value(expected.unit)
    np.testing.assert_allclose(value, expected.value, rtol=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3 m", r"(?s)3 meter .* 3 m .*3 × \(m\) .* 6 kg"),
        ("m + 3 km", r"mass \(kg\) and length"),
        ("d to s", r"length \(pc\) to time"),
        ("x[100]", "out of bounds"),
        ("x[[1, 200]]", "out of bounds"),
        ("x[1.5]", "whole number"),
        ("table * 2", "is a Table"),
        ("n m", "two ways"),
        ("k_B T", "absolute one or a difference"),
    ],
)
def test_refusals(names, text, message):
    with pytest.raises(CalculatorError, match=message):
        av.calculate(text, names)


@pytest.mark.parametrize(
    "text",
    [
        "s = 5; 2 kg / 3 s",
        "d = 3 m; 5 mg/d",
        "N = 100; 3 N * 2 K",
        "V = 2 L; 5 V / 2 s",
        "v = 3 km/h; 2 h v",
        "cp = 4 J/(g K); 5 g cp",
    ],
)
def test_a_known_kind_of_result_is_no_reason_to_choose_a_reading(text):
    with pytest.raises(av.CalculatorError, match="two ways"):
        av.calculate(text)


@pytest.mark.parametrize("text", ["3 m", "1 eV / h", "1/60 s", "5'11\"", "2 t", "5 ms^-1"])
def test_each_reading_that_is_offered_can_be_typed(names, text):
    (failure,) = Calculator(names).run(text).outcomes
    assert len(failure.readings) == 2
    for spelling, outcome in failure.readings:
        (answer,) = Calculator(names).run(spelling).outcomes
        assert answer.kind in outcome


def test_arrays_stay_on_their_devices():
    mesh = jax.make_mesh((8,), ("i",))
    sharding = jax.NamedSharding(mesh, jax.P("i"))
    names = {
        "x": av.Quantity(jax.device_put(jnp.arange(1.0, 17), sharding), "nm"),
        "y": jax.device_put(jnp.ones(16), jax.devices()[3]),
    }
    energy = av.calculate("h c / x to eV", names)
    assert (energy.sharding, energy.dtype) == (sharding, jnp.float32)
    np.testing.assert_allclose(energy.value, 1239.842 / np.arange(1, 17), rtol=1e-5)
    assert av.calculate("y km / 2 h", names).devices() == {jax.devices()[3]}


def test_under_jit_and_grad():
    def energy(speed):
        return av.calculate("1/2 (2 kg) (v m/s)^2 to J", {"v": speed}).value

    assert jax.jit(jax.grad(energy))(3.0) == pytest.approx(6)


@pytest.mark.parametrize("text", ["words", "words km", "deleted", "2 deleted"])
def test_an_array_that_cannot_be_used(text):
    names = {"words": np.array(["a"]), "deleted": jnp.ones(3)}
    names["deleted"].delete()
    (failure,) = Calculator(names).run(text).failures
    assert "deleted" in failure.cause or "holds numbers" in failure.cause


def test_trying_two_readings_computes_only_one():
    x = np.ones(1_000_000)
    av.calculate("x eV / h to THz", {"x": x[:5]})
    tracemalloc.start()
    av.calculate("x eV / h to THz", {"x": x})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.5 * x.nbytes


def test_assignment_and_last_result():
    calculator = Calculator()
    calculator.run("λ = 500 nm  # green")
    assert isinstance(calculator.run("λ = 3 parsek").outcomes[0], Failure)
    assert calculator.namespace["λ"].to_value("nm") == 500
    assert calculator.run("to eV").outcomes[0].equivalencies == ("spectral",)
    assert calculator.run("_ * 2").outcomes[0].text == "4.95937 eV"
    assert list(calculator.namespace) == ["λ"]
    with pytest.raises(CalculatorError, match="read-only"):
        av.calculate("x = 1", MappingProxyType({}))


def test_a_sheet_goes_on_but_uses_nothing_that_failed():
    outcomes = Calculator().run("m = 3 parsek\r\nm / 2\r\n\r\n2 m + 1 km").outcomes
    assert [type(each) for each in outcomes] == [Failure, Failure, Answer]
    assert (outcomes[1].line, outcomes[2].text) == (2, "1002 m")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("m_e c^2", "510.999 keV"),
        ("1 / (70 km/s/Mpc)", "13.9685 Gyr"),
        ("60 mph * 2 h", "120 mi"),
        ("3 V * 2 A", "6 W"),
        ("5% of 200", "10"),
        ("10 km / 4 m", "2500"),
        ("sigma_sb (1000 K)^4", "56703.7 W/m^2"),
        ("1 Jy to cgs", "1e-23 erg/(Hz cm^2 s)"),
        ("30 °C - 20 °C to °F", "18 Δ°F"),
        ("1.8 m to ft + in", "5 ft 10.8661 inch"),
        ("-12.5123° to dms", "-12° 30′ 44.28″"),
        ("187.5° to hms", "12ʰ 30ᵐ 0ˢ"),
        ("2460000.123456 d", "2460000.123456 d"),
        ("1/sqrt(1 - 1e-9)", "1.0000000005"),
        ("1 km/3 --digits 10", "0.3333333333 km"),
        ("1 ft == 12 in", "True"),
    ],
)
def test_how_a_result_is_written(text, shown):
    assert Calculator().run(text).outcomes[0].text == shown


def test_carets_point_at_both_operands():
    assert repr(Calculator().run("3 m + 2 s")).splitlines()[1:3] == ["  3 m + 2 s", "  ^^^   ^^^"]


def test_steps_and_look_up():
    calculator = Calculator()
    assert "speed" in repr(calculator.run("(10 m / 2 s) * 3 s --steps"))
    assert "speed" not in repr(calculator.run("(10 m / 2 s) * 3 s"))
    assert all(part in repr(calculator.run("h")) for part in ("3600 s", "Planck", "4.13567e-15"))
    assert "3.26156 lyr" in repr(calculator.run("parsecs"))


@pytest.mark.parametrize(
    "text",
    ["(" * 10_000, "(" * 900 + "1" + ")" * 900, "1+" * 900 + "1", "2^" * 900 + "2", "-" * 900 + "1",
     "m " * 900, "1\n" * 5000, "linspace(0, 1, 1e12)", "1 eV / h * " * 12 + "1"],
    ids=range(9),
)  # fmt: skip
def test_limits_are_refused_quickly(text):
    av.calculate("1 m")
    start = time.thread_time()
    with pytest.raises(CalculatorError) as raised:
        av.calculate(text)
    assert time.thread_time() - start < 1
    assert len(str(raised.value)) < 600


def test_text_stays_text_in_html():
    html = Calculator().run("# <script>\n1 m # <img src=x>\n<b>")._repr_html_()
    assert not any(tag in html for tag in ("<script", "<img", "<b>"))


def test_completions(names):
    found = completions("3 kilome to mi", 8, names)
    assert (found[0].text, found[0].start, found[0].role) == ("kilometer", 2, "unit")
    assert completions("2 c", None, names)[0].text == "cp"
    assert "sigma_sb" in [each.text for each in completions("sig")]
    assert [each.text for each in completions("1 m to Hz with spectral_")] == ["spectral_density"]
    assert not completions("1 m # kilo")


def test_a_container_of_other_things_does_not_hide_a_unit():
    cyclic = []
    cyclic.append(cyclic)
    for state in (((jnp.zeros(2), {"w": 1}), ()), cyclic, [["a"]]):
        assert av.calculate("3 s to ms", {"s": state}).value == 3000
        with pytest.raises(CalculatorError, match=r"length.*time"):
            av.calculate("1 km + 3 s", {"s": state})


def test_a_call_that_raises_assigns_nothing():
    names = {}
    with pytest.raises(CalculatorError):
        av.calculate("a = 1 m\nb = 2 m; b to s", names)
    assert not names
