"""Cases that other unit libraries get wrong, eagerly and under jit."""

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from astropy.constants import c, h, k_B, m_e
from astropy.table import Column
from astropy.utils.masked import Masked

import arrayviz as av
from arrayviz import Quantity


def Q(value, unit, dtype=jnp.float32):
    return Quantity(jnp.asarray(value, dtype), unit)


@pytest.fixture(params=["eager", "jit"])
def run(request):
    transform = jax.jit if request.param == "jit" else lambda f: f
    return lambda f, *args: transform(lambda *a: f(*a))(*args)


def planck(nu, T):
    return 2 * h * nu**3 / c**2 / np.expm1(h * nu / (k_B * T))


MASK = np.array([True, False])

# name: function, arguments, value, unit
CASES = {
    "planck": (
        lambda *a: planck(*a).to("W/(m2 Hz)"),
        [(600, "THz"), (5772, "K")],
        2.185e-8,
        "W/(m2 Hz)",
    ),
    "box": (lambda x: (h**2 / (2 * m_e * x**2)).to("eV"), [(1, "nm")], 1.50412, "eV"),
    "volume": (lambda x: (x**3).to("cm3"), [(1e-10, "pc")], 2.938e25, "cm3"),
    "huge zero": (lambda a, b: a + b, [(1, "cm3"), (0, "pc3")], 1, "cm3"),
    "float16": (lambda x: x.to("cm"), [(0.01, "km", jnp.float16)], 1000, "cm"),
    "integer square": (lambda x: x**2, [(100000, "m", int)], 1e10, "m2"),
    "integer update": (
        lambda a, b: a.at[0].set(b),
        [([1, 2], "km", int), (500, "m", int)],
        [0.5, 2],
        "km",
    ),
    "exp": (lambda a, b: np.exp(a / b), [(1, "m"), (1, "km")], 1.001001, ""),
    "exponent": (lambda a, b: 2 ** (a / b), [(1, "m"), (1, "km")], 1.000693, ""),
    "floor division": (lambda a, b: a // b, [(1, "km"), (300, "m")], 3, ""),
    "deg2rad": (np.deg2rad, [(90, "deg")], 1.5708, "rad"),
    "sin": (np.sin, [(90, "deg")], 1, ""),
    "colour": (lambda a, b: a - b, [(20, "mag(AB)"), (18, "mag(AB)")], 2, "mag"),
    "extinction": (lambda a, b: a + b, [(20, "mag(AB)"), (0.3, "mag")], 20.3, "mag(AB)"),
    "flux": (lambda m: m.to("Jy"), [(20, "mag(AB)")], 3.6308e-5, "Jy"),
    "celsius": (lambda t: t.to("K", u.temperature()), [(20, "deg_C")], 293.15, "K"),
    "q * c": (lambda q: q * c, [(2, "s")], 599584916, "m"),
    "c * q": (lambda q: c * q, [(2, "s")], 599584916, "m"),
    "q * unit": (lambda q: q * u.s, [(2, "m")], 2, "m s"),
    "unit / q": (lambda q: u.s / q, [(2, "m")], 0.5, "s / m"),
    "numpy * q": (lambda q: np.array([1, 2]) * q, [(2, "m")], [2, 4], "m"),
    "jax * q": (lambda q: jnp.array([1, 2]) * q, [(2, "m")], [2, 4], "m"),
    "big-endian": (lambda q: np.array([1, 2], ">f4") * q, [(2, "m")], [2, 4], "m"),
    "big-endian quantity": (
        lambda q: (np.array([1, 2], ">f8") << u.s) * q,
        [(2, "m")],
        [2, 4],
        "m s",
    ),
    "where 0": (lambda q: np.where(MASK, q, 0), [([1, 2], "km")], [1, 0], "km"),
    "where nan": (lambda q: np.where(MASK, np.nan, q), [([1, 2], "km")], [np.nan, 2], "km"),
    "where inf": (lambda q: np.where(MASK, q, np.inf), [([1, 2], "km")], [1, np.inf], "km"),
    "builtin sum": (lambda a, b: sum([a, b]), [(1, "km"), (500, "m")], 1.5, "km"),
    "prepend": (
        lambda a, b: np.diff(a, prepend=b),
        [([1, 2, 3], "km"), ([500], "m")],
        [0.5, 1, 1],
        "km",
    ),
    "hypot": (np.hypot, [(3, "m"), (4, "m")], 5, "m"),
    "fft": (np.fft.fft, [([1, 1], "Jy")], [2, 0], "Jy"),
    "solve": (np.linalg.solve, [([[2]], "s"), ([6], "m")], [3], "m/s"),
    "kepler": (lambda a: a**1.5, [([1, 4], "AU")], [1, 8], "AU(3/2)"),
    "chi squared": (
        av.grad(lambda k: ((k - Quantity(56, "m/s")) / Quantity(2, "m/s")) ** 2),
        [(50, "m/s")],
        -3,
        "s/m",
    ),
    "grad in t": (av.grad(lambda x, t: x / t, 1), [(6, "m"), (2, "s")], -1.5, "m/s2"),
    "hessian": (av.hessian(lambda x: x**3), [(2, "m")], 12, "m"),
    "grad of a product": (av.grad(lambda x: x * (2 * u.s)), [(2, "m")], 2, "s"),
}


@pytest.mark.parametrize("name", CASES)
def test_value_unit_and_device(run, name):
    function, arguments, value, unit = CASES[name]
    result = run(function, *(Q(*argument) for argument in arguments))
    assert isinstance(result, Quantity)
    assert result.unit == u.Unit(unit)
    assert isinstance(result.value, jax.Array)
    np.testing.assert_allclose(result.value, value, rtol=1e-3 if name == "float16" else 5e-5)


@pytest.mark.parametrize("transform", [lambda f: f, av.jit])
def test_value_beyond_float32_shows_and_converts_back(transform):
    mass = transform(lambda q: q.to("g"))(Q(1e6, "Msun"))
    assert str(mass) == "1.98841e+39 g"
    assert mass.to_value("Msun") == pytest.approx(1e6)
    with pytest.raises(OverflowError, match=r"larger unit.*x64"):
        _ = mass.value


def test_host_value_beyond_float32():
    with pytest.raises(OverflowError, match=r"\.to\('foe'\).*av\.jit.*x64"):
        jax.jit(lambda q: q)(Quantity(1e44, "erg"))
    energy = av.jit(lambda q: q)(Quantity(1e44, "erg"))
    assert energy.unit == u.erg
    assert energy.to_astropy().value == pytest.approx(1e44)


def test_host_values_keep_float64():
    interval = Quantity(2460000.123456, "d") - Quantity(2460000, "d")
    assert interval.value == pytest.approx(0.123456, abs=1e-9)


def test_comparisons_give_bare_booleans(run):
    for result in (
        run(lambda a, b: a / b > 10, Q(1, "km"), Q(1, "m")),
        run(lambda q: q < 2000 * u.m, Q(1, "km")),
        run(lambda q: 2000 * u.m > q, Q(1, "km")),
        run(lambda q: q == 1000 * u.m, Q(1, "km")),
    ):
        assert isinstance(result, jax.Array)
        assert result.dtype == bool
        assert result


def test_comparisons_drive_control_flow(run):
    metre = Quantity(1, "m")
    halved = run(
        lambda q: jax.lax.while_loop(lambda x: x > metre, lambda x: x / 2, q), Q(300, "cm")
    )
    assert halved.value == 75
    assert run(lambda q: jax.lax.cond(q > metre, lambda: q, lambda: -q), Q(3, "cm")).value == -3
    lengths = Q([50, 300], "cm")
    assert lengths[lengths > metre].value.tolist() == [300]


@pytest.mark.parametrize(
    ("function", "unit", "error", "message"),
    [
        (lambda q: q.to("rad/s"), "Hz", u.UnitConversionError, "frequency.*angular"),
        (lambda q: q + 1, "deg", u.UnitConversionError, r"add: 'deg' \(angle\).*dimensionless"),
        (lambda q: np.where(MASK, q, 5.0), "km", u.UnitConversionError, "where: 'km'"),
        (np.asarray, "km", TypeError, "to_value"),
        (jnp.asarray, "km", TypeError, "to_value"),
        (jnp.sin, "km", TypeError, "arrayviz.numpy"),
        (jnp.sum, "km", TypeError, "arrayviz.numpy"),
        (float, "km", TypeError, "to_value"),
    ],
)
def test_refusals(run, function, unit, error, message):
    with pytest.raises(error, match=message):
        run(function, Q(1, unit))


def test_temperatures_are_not_added_through_an_equivalency(run):
    with u.set_enabled_equivalencies(u.temperature()):
        assert run(lambda a, b: a + b, Q(20, "deg_C"), Q(1, "K")).to_value("deg_C") == 21


def test_enabled_equivalency_leaves_no_stale_permission():
    def energy(q):
        return q.to("eV")

    jitted = jax.jit(energy)
    with u.set_enabled_equivalencies(u.spectral()):
        assert energy(Q(500, "nm")).value == pytest.approx(2.47968, rel=1e-5)
        with pytest.raises(u.UnitConversionError, match="Pass equivalencies="):
            jitted(Q(500, "nm"))
    for function in (energy, jitted):
        with pytest.raises(u.UnitConversionError):
            function(Q(500, "nm"))


def test_column_is_converted():
    assert Quantity(Column([1, 2], unit="km"), "m").value.tolist() == [1000, 2000]


def test_masked_values_are_refused():
    with pytest.raises(ValueError, match="mask"):
        Quantity(Masked([1, -999] * u.m, mask=[0, 1]))
