"""Unit text as people type it and as data files hold it, against astropy."""

import pickle
import re
import subprocess
import sys

import astropy.units as u
import pytest
from astropy.units import imperial

import arrayviz as av
from arrayviz.units.vocabulary import DELTA_C, has_step, names, parse_unit

TRUTH = {**vars(imperial), **vars(u), "mag": u.mag}

# Spellings with | between them, and after => the same in astropy.
UNITS = r"""
degC | deg_C | °C | degree_Celsius | degrees_C | degrees Celsius | Celsius | deg C | ℃ => deg_C
degF | °F | degrees Fahrenheit => deg_F
K | kelvin | Kelvin | KELVIN | degK | degrees_K => K
kWh | kW h | kilowatt-hours | kilowatt hour | KWH => kW*h
rpm | RPM | rev/min | revolutions per minute => cycle/min
mph | miles per hour | mi/hr | MPH => mi/h
kph | km/h | KM/H | km h-1 | Km/h => km/h
mb | mbar | hPa | millibars => mbar
ppm | ppmv | 1e-6 | umol/mol | umol mol-1 => 1e-6*one
ppbv | ppb | nmol mol-1 | 1e-9 => 1e-9*one
meters | metres | m | METERS => m
days | day | d | DAYS => d
JY/BEAM | Jy/beam | Jy/Beam | jy/beam | Jy beam-1 | Jy.beam-1 => Jy/beam
KM/S | km/s | km.s-1 | km s**-1 | km/sec | km s^{-1} | km s⁻¹ | km·s−1 => km/s
M/S | m/s | m s-1 | meters per second | meter second-1 | M S-1 => m/s
m/s2 | M/S2 | m s**-2 | meters per second squared => m/s**2
COUNTS/S | counts/s | ct/s | cts/sec | count s-1 | counts/S => ct/s
ADU | adu | ADUs => adu
DN/S | DN/s => DN/s
e-/s | ELECTRONS/S | electrons/s | e⁻/s | electron/s | e- / s => electron/s
e- | electrons | ELECTRONS => electron
e-/pix | electrons/pixel => electron/pix
nanomaggies | nanomaggy | nmgy | nMgy => nmgy
10-7W | 10**-7 W | 1e-7 W | erg/s | 10^-7 W => erg/s
1.5x10+11m => 1.5e11*m
degrees_north | degrees_east | degree_N | DEG | degrees | DEGREES | degrees north => deg
dbar | decibar | decibars => 1e4*Pa
erg/s/cm2/A | ergs/cm^2/s/Ang | erg s-1 cm-2 A-1 | ERG/S/CM2/A => erg/s/cm**2/AA
1E-17 erg/cm^2/s/Ang | 10**(-17) erg/s/cm^2/Angstrom | 10-17erg/s/cm2/A => 1e-17*erg/s/cm**2/AA
photons/s/cm2/A | ph/s/cm2/AA => ph/s/cm**2/AA
V/A | Ohm | ohms | Ω | 1/S => Ohm
W/A | A/S | volts => V
Jy/beam.km/s | Jy/beam km/s | Jy/beam * km/s | Jy.km/s/beam | JY/BEAM.KM/S => Jy/beam*km/s
K km/s | K.km/s | K KM/S => K*km/s
J/kg.K | J/kg K | J/(kg degC) | J kg-1 K-1 | J/kg/°C | J/kgK => J/kg/K
[cm/s2] | log(cm.s**-2) | dex(cm/s2) => dex(cm/s**2)
mag(AB) | ABmag | AB mag => ABmag
dBm | dB(mW) => dB(mW)
MJy/sr | MJy/SR | MJy sr-1 => MJy/sr
ARCSEC/PIX | arcsec/pixel | arcseconds per pixel => arcsec/pix
HZ | Hz | hz | hertz | /s | 1/s | s-1 | per second => Hz
kg m-2 s-1 | kg/m2/s | kg m**-2 s**-1 | kilograms per square meter per second => kg/m**2/s
W m-2 | W/m² | w/m2 | W/M2 | Wm-2 => W/m**2
1 | --- | dimensionless | unitless | kg kg-1 => one
% | percent => percent
molecules cm-2 | molec/cm2 => mol/6.02214076e23/cm**2
M | molar | mol/L => mol/L
Msun | M☉ | solMass | solar masses | Msol => M_sun
gal | gallons | US gallon => gallon
imperial gallon | UK gallons | imp_gal => 4.54609*L
troy ounce | ozt => 480*lb/7000
grain | grains => lb/7000
long ton => 2240*lb
therm => 1e5*BTU
MMBtu | MMBTU => 1e6*BTU
gpm => gallon/min
cfm | CFM => ft**3/min
MeV/c2 => 1.78266192e-30*kg
sqrt(Hz) | Hz(1/2) | Hz^0.5 => Hz**0.5
Nm | N m | N-m | newton-meters => N*m
"""


def rows(table):
    lines = (line.rpartition(" => ") for line in table.strip().splitlines())
    return [(text, truth) for texts, _, truth in lines for text in texts.split(" | ")]


@pytest.mark.parametrize(("text", "truth"), rows(UNITS))
def test_a_unit_is_read(text, truth):
    assert parse_unit(text).to(u.Unit(eval(truth, TRUTH))) == pytest.approx(1, rel=1e-8)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MJY/SR", "MJy or mJy"),
        ("MW/M2", "MW or mW"),
        ("G/CM3", "G or g"),
        ("S/M", "S or s"),
        ("mev", "MeV or meV"),
        ("pa", "Pa or pA or picoannum"),
        ("PV", "pV or petavolt"),
        ("parsek", "Did you mean parsec"),
        ("days since 1970-01-01", "A date is no unit"),
        ("m of water", "of is no unit"),
        ("m/", "spaces, slashes and powers"),
        ("(m, s)", "spaces, slashes and powers"),
        ("dBm/s", "logarithmic"),
        ("m " * 300, "at most 500"),
    ],
)
def test_a_refusal_names_the_cause(text, message):
    with pytest.raises(ValueError, match=message):
        parse_unit(text)


def test_every_name_reads_and_prints_so_that_it_reads_back():
    for name in names.unit_names():
        unit = names.unit_named(name)
        assert parse_unit(name) == unit, name
        # Such as the attominute, whose symbol amin is an arcminute here.
        if isinstance(unit, u.PrefixUnit) and names.PREFIX.match(name):
            continue
        assert parse_unit(str(unit)) == unit, name
        if isinstance(unit, u.UnitBase) and unit not in (u.deg_C, imperial.deg_F, u.A, u.S):
            assert parse_unit(str(u.kg**2 / unit)) == u.kg**2 / unit, name


# After a number, a scale would be a second number, and a lone symbol has to be in its own case.
NOT_AFTER_A_NUMBER = re.compile(r"\d(?!/|0-)|log\(|(---|hz|HZ|dimensionless|unitless)$")


@pytest.mark.parametrize("text", [x for x, _ in rows(UNITS) if not NOT_AFTER_A_NUMBER.match(x)])
def test_the_calculator_reads_it_too(text):
    assert av.calculate(f"2 {text}").to_value(parse_unit(text)) == pytest.approx(2)


def test_operations_and_tokens_are_dimensions_of_their_own():
    assert parse_unit("PFLOPS day").to(parse_unit("FLOPs")) == pytest.approx(8.64e19)
    assert parse_unit("teraflops") == parse_unit("Tflops") == parse_unit("TFLOP/s")
    assert not parse_unit("tokens").is_equivalent(parse_unit("FLOP"))


def test_a_degree_in_a_compound_is_a_step():
    assert has_step(parse_unit("degC/min"))
    assert has_step(pickle.loads(pickle.dumps(DELTA_C)))
    assert not has_step(parse_unit("K/min"))


def test_a_unit_that_the_user_enabled_comes_first():
    smoot = u.def_unit("smoot", 67 * imperial.inch)
    with u.add_enabled_units([smoot]):
        assert parse_unit("smoot/s") == smoot / u.s


def test_it_imports_only_astropy():
    code = (
        "import sys, arrayviz.units.vocabulary;"
        "assert not {'jax', 'arrayviz.units.quantity'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True, timeout=60)
