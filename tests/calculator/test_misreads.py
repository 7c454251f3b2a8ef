"""Lines that have a tempting wrong reading. Each is right, or stops with the cause."""

import astropy.constants as const
import astropy.units as u
import numpy as np
import pytest

import arrayviz as av
from arrayviz.units.calculator import Calculator, CalculatorError

G, c, g0 = const.G, const.c, const.g0
FLUX = u.erg / u.s / u.cm**2 / u.AA


def assert_gives(text, expected, names=None):
    value = av.calculate(text, names).to_astropy().to_value(expected.unit)
    np.testing.assert_allclose(value, expected.value, rtol=1e-5)


@pytest.mark.parametrize(
    ("names", "text"),
    [
        ({"c": 3e8}, "m_e c^2 to MeV"),
        ({"c": 3e8}, "1 kg * c^2"),
        ({"c": np.float64(3e10)}, "c / 500 nm to Hz"),
        ({"c": np.array([3e8, 3e8])}, "1 g * c^2 to J"),
        ({"k_B": 1.38e-23}, "k_B * 300 K to eV"),
        ({"h": 0.7}, "h c / 500 nm to eV"),
        ({"h": 0.7}, "hc / 500 nm"),
        ({"G": 6.67e-11}, "G M_sun / AU^2"),
        ({"g": 9.81}, "70 kg * g to N"),
        ({"M_sun": 2e30}, "G M_sun / c^2"),
        ({}, "c = 3e8; m_e c^2 to MeV"),
    ],
)
def test_a_bare_variable_that_hides_a_constant_gives_no_number(names, text):
    with pytest.raises(CalculatorError, match="no unit and hides a constant"):
        av.calculate(text, names)


@pytest.mark.parametrize(
    ("names", "text", "expected"),
    [
        ({"c": 3e8}, "m_e const.c^2 to MeV", 0.510999 * u.MeV),
        ({"c": 3e8}, "c m/s to km/s", 3e5 * u.km / u.s),
        ({"k": 500}, "k nm to eV", 2.47968 * u.eV),
        ({"e": 0.2}, "(1 - e) * 1 AU", 0.8 * u.AU),
        ({"R": 2}, "G M_sun / (R R_sun)^2", G * u.M_sun / (2 * u.R_sun) ** 2),
        ({"g": 2}, "(g) muB * 1 T", 2 * const.muB * u.T),
        ({"c": c}, "m_e c^2", const.m_e * c**2),
    ],
)
def test_a_bare_variable_can_still_be_used(names, text, expected):
    assert_gives(text, expected, names)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        # The turn is counted once.
        ("pi * 0.6 m * 800 rpm to m/s", 8 * np.pi * u.m / u.s),
        ("d = 0.6 m; n = 800 rpm; pi d n", 8 * np.pi * u.m / u.s),
        ("0.3 m * 800 rpm to m/s", 8 * np.pi * u.m / u.s),
        ("2 pi * 3000 rpm to rad/s", 100 * np.pi * u.rad / u.s),
        ("50 rev/s * 2 pi", 100 * np.pi * u.rad / u.s),
        ("3000 rpm * 2 pi rad/rev", 100 * np.pi * u.rad / u.s),
        ("2 pi * 3000 rpm * 200 N m to kW", 20 * np.pi * u.kW),
        ("(2 pi * 3000 rpm)^2 * 1 m to m/s^2", (100 * np.pi) ** 2 * u.m / u.s**2),
        ("3000 rpm / (2 pi) to Hz", 50 * u.Hz),
        ("2 pi / 3000 rpm", 20 * u.ms),
        # A prefix that stands apart.
        ("12V / 4.7k ohm", 12 / 4700 * u.A),
        ("2.2M Ω", 2.2e6 * u.Ohm),
        ("100 n F", 100 * u.nF),
        ("7B params * 2 bytes/param", 14e9 * u.byte),
        # A power of ten belongs to its number.
        ("3*10^8 m/s / 5*10^14 Hz", 600 * u.nm),
        ("3 * 10**8 m/s / 5 * 10**14 Hz", 600 * u.nm),
        ("6*10^8 / 2*10^3", 3e5 * u.one),
        ("1/2 * 10^3 kg", 500 * u.kg),
        # Units from files.
        ("2 ELECTRONS/S", 2 * u.electron / u.s),
        ("5 M/S", 5 * u.m / u.s),
        ("erg/s/cm2/A", 1 * FLUX),
        ("3 erg s-1 cm-2 A-1", 3 * FLUX),
        ("5 W/A", 5 * u.V),
        ("Jy/beam.km/s", 1 * u.Jy / u.beam * u.km / u.s),
        ("2 Jy/beam km/s", 2 * u.Jy / u.beam * u.km / u.s),
        ("4.4 [cm/s2] to cm/s2", 10**4.4 * u.cm / u.s**2),
        ("2 10-7W", 2 * u.erg / u.s),
        # What is ordinary is not asked about.
        ("G Msun / Rsun^2", G * u.M_sun / u.R_sun**2),
        ("sqrt(2 G Mearth / Rearth)", np.sqrt(2 * G * u.M_earth / u.R_earth)),
        ("2 G Msun / c^2", 2 * G * u.M_sun / c**2),
        ("g = 9.8 m/s^2; h = 5 m; sqrt(2 g h)", 98**0.5 * u.m / u.s),
        ("m = 2 kg; h = 10 m; m g h", 20 * u.kg * u.m * g0),
        ("m = 2 kg; h = 10 m; mgh", 20 * u.kg * u.m * g0),
        ("m = 2 kg; mg", 2 * u.kg * g0),
        ("m = 2 kg; 5 mg", 5 * u.mg),
        ("T = 300 K; 3/2 kT", 450 * u.K * const.k_B),
        ("m = 2 kg; h = [1, 2] m; h[h > 1.5 m]", [2] * u.m),
        ("m = 2 kg; s = 10 m; 3 m/s", 3 * u.m / u.s),
        ("h = 10 m; t = 2 h", 2 * u.h),
        ("V = 9 V; V = 12 V", 12 * u.V),
        ("a = 2 m/s^2; s = 4 m; sqrt(2as)", 4 * u.m / u.s),
        ("1/(1/4 ohm + 1/6 ohm)", 2.4 * u.Ohm),
        ("(1/10 cm - 1/15 cm)^-1", 30 * u.cm),
        ("nu = 5e14 Hz; 1/2 h nu", const.h * 2.5e14 * u.Hz),
        ("2 h c", 2 * const.h * c),
        ("L = 1 nm; 3 h^2/(8 m_e L^2)", 3 * const.h**2 / (8 * const.m_e * u.nm**2)),
        ("s = 2 m; 3 N s", 3 * u.N * u.s),
        ("a = 2 m; 2 a", 4 * u.m),
        ("2 A * h", 7200 * u.C),
        ("T = 6 K; T / 2 h", 3 * u.K / u.h),
        ("t = 4 s; 2 mol / t", 0.5 * u.mol / u.s),
        ("1/2 g", 0.5 * u.g),
        ("1/16 kg", u.kg / 16),
    ],
)
def test_the_reading_that_was_meant(text, expected):
    assert_gives(text, expected)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("pi (5 cm)^2 * 0.1 T * 3000 rpm to V", "pi could belong to an area"),
        ("k = 3; 4.7k ohm", "a prefix or your variable"),
        ("1/2*10^3", "two ways"),
        ("1/(1/100 + 1/220) ohm", "two ways"),
        ("3.76 [K]", "two ways"),
        ("5 MJY/SR", "MJy or mJy"),
        ("h = 10 m; y = 0.8 h", "two ways"),
        ("g = 9.8 m/s^2; a = 5 g", "two ways"),
        ("L = 2 m; L2 = 2 L", "two ways"),
        ("N = 98 N; f = 0.3 N", "two ways"),
        ("s = 3; x = 5 kg; x / 2 s", "two ways"),
        ("d = 3; 5 mg/d", "two ways"),
        ("m = 2 kg; 3 m/s m", "two ways"),
        ("2 G M / c^2", "no variable M"),
        ("i = 9; 3 + 4i", "imaginary unit or your variable"),
        ("5 j", "J for joules"),
    ],
)
def test_what_is_really_unclear_stops(text, cause):
    with pytest.raises(CalculatorError, match=cause):
        av.calculate(text)


@pytest.mark.parametrize(
    ("text", "unit", "kind"),
    [
        ("-G M_sun / (2 AU)", "m^2/s^2", "specific energy"),
        ("2 mGy", "mGy", "absorbed dose"),
        ("3 (70 km/s/Mpc)^2 / (8 pi G)", "kg/m^3", "density"),
        ("H = 70 km/s/Mpc; G = 6.67e-11 m^3/kg/s^2; 3 H^2 / (8 pi G)", "kg/m^3", "density"),
        ("1/(2 pi 50 Hz * 10 uF)", "Ω", "resistance"),
        ("1 Jy to si", "W/(Hz m^2)", "spectral flux density"),
        ("30 mpg to L/100km", "L/(100 km)", "volume per length"),
        ("0.3 m * 10 Hz", "m/s", "speed"),
        ("1 N to base", "kg m/s^2", "force"),
    ],
)
def test_a_result_has_an_everyday_unit_and_kind(text, unit, kind):
    answer = Calculator().run(text).outcomes[-1]
    assert (answer.text.partition(" ")[2], answer.kind) == (unit, kind)


def test_an_array_gets_the_same_unit_as_a_number():
    rates = av.Quantity(np.full(100, 70.0), "km/s/Mpc")
    assert av.calculate("3 H^2 / (8 pi G)", {"H": rates}).unit == u.kg / u.m**3
