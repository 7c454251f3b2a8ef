"""Lines as people type and paste them, against astropy."""

import astropy.constants as const
import astropy.units as u
import numpy as np
import pytest
from astropy.units import imperial

import arrayviz as av
from arrayviz.units.calculator import Calculator, CalculatorError

TRUTH = {**vars(imperial), **vars(u), "const": const, "np": np, "pi": np.pi, "mag": u.mag}

# What is typed, with | between spellings, and after => the same in astropy.
RIGHT = r"""
60 miles/hour to m/s | 60 mph in m/s | 60 Miles Per Hour TO meters per second => 26.8224*m/s
convert 60 miles an hour into metres/sec | 60 mi/hr → m/s | 60 MPH as m/s = ? => 26.8224*m/s
100 km/h in m/s | 100 km / h -> m/s | 100 km/h | 100 kph | 100 km h-1 | 100 km / h => 100*km/h
sqrt(2 G M_earth / R_earth) to km/s | √(2 GM_earth/R_earth) | sqrt(2·G·M⊕/R⊕) => 11.1799*km/s
2*G*M_sun/c^2 to km | 2 G M_sun / c² | 2 G M☉/c**2 | 2 * const.G * const.M_sun / c^2 => 2.95325*km
2 G M_sun => 2*const.G*const.M_sun
1 / (70 km/s/Mpc) to Gyr | 1 / 70 km/s/Mpc | 1/(70 km s⁻¹ Mpc⁻¹) => 13.9685*Gyr
70 km s-1 Mpc-1 | 70 km s −1 Mpc −1 | 70 km/s Mpc^-1 | 70 (km/s)/Mpc | 70 kms-1 Mpc-1 => 70*km/s/Mpc
$70\,\mathrm{km\,s^{-1}\,Mpc^{-1}}$ | 70 km / (Mpc s) | 70 km.s-1.Mpc-1 => 70*km/s/Mpc
10 m / 2 s | 10m/2s | 10 m ÷ 2 s | 10 meters divided by 2 seconds | 10 m per 2 s => 5*m/s
1 eV / h to THz | 1 eV/h to THz | 1 eV / const.h => 241.799*THz
m_e c**2 to MeV | m_e c^2 | me*c^2 | m_e to MeV => 0.510999*MeV
500 nm to eV | h c / 500 nm | h*c/(500 nm) to eV | 5000 Å to eV | 2 pi ħ c / 500nm => 2.47968*eV
20 °C to K | 20°C to K | 20 degC to K | 20 degrees Celsius in kelvin | 20 ℃ to si => 293.15*K
20 C to K | 68 °F to K | 68 deg F to K | 20 ºC to K | 20° C to K | 68 Fahrenheit to K => 293.15*K
20 mag(AB) to µJy | 20 ABmag to uJy | 20 AB mag in μJy => 36.3078*uJy
3×10^8 m·s⁻¹ | 3e8 m s-1 | 3e8 m s^-1 | 3e8m/s | 3e8 m s−1 | 3 x 10^8 m/s | 3·10⁸ m/s => 3e8*m/s
3x10**8 m/s | 3 × 10⁸ m s⁻¹ | 3E+08 m/s | 300,000,000 m/s | 300 000 000 m/s | 3*10^8 m/s => 3e8*m/s
300'000'000 m/s | 300_000_000 m/s | 300 million m/s | 3.0D+08 m/s | 3 10^8 m/s => 3e8*m/s
3e8 ms-1 to km/s | 3 \times 10^{8} m/s | ３e８ m/s | 3 e8 m/s | 3e8 m s–1 | 3e8 [m/s] => 3e8*m/s
5 µm | 5 μm | 5 um | 5 microns | 5 micrometres | 5 Micrometers | 5 micro meter => 5*um
5000 Å | 5000 Å | 5000 angstroms | 5000 AA | 5000 Ångström => 500*nm
1.6×10−19 C | 1.6 x 10-19 C | 1.6×10⁻¹⁹ coulombs => 1.6e-19*C
6.626 070 15 × 10^-34 J s | 6.62607015e-34 J·s => const.h
1,234.5 km | 1 234.5 km => 1234.5*km
5 ft 11 in | 5 feet 11 inches | 5ft11in | 5'11" to cm | 5′11″ to m | 5 ft. 11 in. to cm => 71*inch
5 feet and 11 inches | 5 ft 11 in in cm | 5’ 11” in cm | 71" to cm | 71 in to cm => 71*inch
12 cm in in | 12 cm to in | 12 cm in inches | 12 cm in in to m => 12*cm
3 in * 4 in => 12*inch**2
3 in x 4 in | 12 in^2 | 12 in2 | 12 square inches | 12 sq in | 12 in² in cm² => 12*inch**2
10 in lbf to J | 10 lbf in to J | 10 inch-pounds to J => 10*inch*lbf
1½ in | 1 1/2 in | 1 ½ inch | 3/2 inch | 1.5in | 1 1/2" to mm => 1.5*inch
½ cup | 1/2 cup to mL => 0.5*cup
1/2 kg | 1/2 kg to g | (1/2) kg | .5 kilos => 0.5*kg
1/500 nm to cm^-1 | 1/500nm | 1 / 500 nm | 20000 /cm | 20000 cm-1 | 20000 per cm => 20000/cm
90 min => 90*min
1 h 30 min | 1h30m | 1h30min | 1 hr 30 mins | 1.5 hours | min(90 min, 2 h) | 1.5 h => 90*min
12°30′15″ => (12+30/60+15/3600)*deg
12° 30' 15" | 12d30m15s | 12 deg 30 arcmin 15 arcsec | 12°30'15'' => (12+30/60+15/3600)*deg
-12° 30′ | −12d30m | -12.5° | -12.5 degrees => -12.5*deg
-0° 30' => -0.5*deg
12ʰ30ᵐ15.5ˢ | 12h30m15.5s to deg | 12h 30m 15.5s in degrees => (12+30/60+15.5/3600)*15*deg
12h30m15.5s => 12*h+30*min+15.5*s
5% | 5 percent | 5 per cent | 0.05 to % | 0.05 in percent | 50000 ppm | 50‰ => 5*percent
10% of 50 kg | 50 kg * 10% | 50 kg * (1 - 90%) => 5*kg
2 %/yr | 2% per year => 2*percent/yr
30 °C - 20 °C | 86 °F - 68 °F | 303.15 K - 20 °C | 10 Δ°C | 18 delta_degF to K => 10*K
(20 °C + 10 K) to K | 20 °C + 18 °F to K | 40 °C - 10 K to K | mean([20, 40] °C) to K => 303.15*K
-40 °C to °F | −40 C in F => -40*deg_F
4.18 J/(g °C) => 4180*J/kg/K
4.18 J/g/°C | 4.18 J g⁻¹ °C⁻¹ | 4180 J/kg K | 4180 J/kg·K | 4180 J/kg*K => 4180*J/kg/K
4.18 J / (g K) | 4.18 J / g / K | 4180 J/kg-K | 4.18 kJ per kilogram per kelvin => 4180*J/kg/K
4.18 J/(g °C) * 100 g * 10 °C => 4180*J
6 °C/min | 12 °C / 2 min | 6 degrees C per minute => 0.1*K/s
k_B * (20 °C to K) | kB * 293.15 K | k * 293.15 K | k_B 293.15 K | 20 °C to eV => const.k_B*293.15*K
1e-26 W/m²/Hz => 1*Jy
1e-26 W m-2 Hz-1 | 1e-26 W/m^2 Hz | 1e-23 erg/s/cm2/Hz | 1 Jy to cgs | 1 Jy to si => 1*Jy
1e-17 erg s-1 cm-2 Å-1 | 10^-17 erg/s/cm²/Å | 10⁻¹⁷ erg cm−2s−1Å−1 => 1e-17*erg/s/cm**2/AA
9.8 m/s^2 => 9.8*m/s**2
9.8 m/s/s | 9.8 meters per second squared | 9.8 m s⁻² | 9.8 m/s2 | 9.8 ms^-2 => 9.8*m/s**2
2 cubic meters | 2 m cubed | 2 m3 | 2 cu m | 2000 litres | 2e6 cc | 2 m x 1 m x 1 m => 2*m**3
5 gal to L | 5 gallons | 5 US gallons | 20 quarts => 5*gallon
30 psi | 30 lbf/in2 | 30 pounds per square inch to kPa => 30*psi
1 atm | 760 Torr | 1013.25 hPa | 1013.25 mbar | 1013.25 mb to Pa | 760 mm Hg => 101325*Pa
3 kWh | 3 kW h | 3 kilowatt-hours | 3 kW·h | 1 kW * 3 h | 3 kilowatt hours | 3 kW*h to J => 3*kW*h
4.2 ly | 4.2 light years | 4.2 light-years | 4.2 lightyears => 4.2*lyr
2 solar masses | 2 Msun | 2 M_sun | 2 M⊙ | $2 M_{\odot}$ | 2 Msol => 2*M_sun
100 km / 50 km/h | 100 km / (50 km/h) | 100 km / 50 km / h to min | 100 km / 50 kph => 2*h
60 mi/h * 2 h | 60 mi/h 2 h | 2 h * 60 mi/h | 2 h × 60 mph => 120*mi
10 km-500 m | 10 km-0.5 km | 10km-500m | 9.503 km-3 m | 10 km minus 500 m => 9.5*km
3 m/s-2 m/s | 3 m/s - 2 m/s | 10 m/s mod 3 m/s => 1*m/s
5 N m-2 N m | 3 Nm | 3 N-m | 3 newton meters | 3 N.m => 3*N*m
80 kg * g | 80 kg * g0 | 80 kg g to N | 80 kgf => 80*kg*const.g0
5 g | 5 grams | 5000 mg | 5 grammes => 5*g
1 g/cm^3 | 1 g / cm3 | 1 g cm-3 | 1000 kg m−3 | 1 kg/L | 1 g/mL => 1*g/cm**3
5 G | 5 gauss | 5 G to T | 500 µT => 5*G
e^2/(4 pi eps0 a0) | e²/(4π ε0 a0) | 1 hartree => 2*Ry
e^2 | exp(2) | e^(4 m / 2 m) | np.e**2 => np.exp(2)*one
e * 1 V | 1 electron volt | 1000 meV | 1e-6 MeV | 0.001 kiloelectronvolts => 1*eV
3000 rpm to Hz | 50 hertz | 1 / 20 ms | 50/s | 0.05 Kilohertz => 50*Hz
1 AU / 1 pc to arcsec | 1 pc to arcsec | 1000 mas | 1000 milliarcseconds | 1″ => 1*arcsec
sin(30°) | sin(pi/6) | SIN(30 deg) | cos(60 degrees) | np.sin(30 u.deg) | 500 m / 1 km => 0.5*one
log10(1 km / 1 m) | log(8, 2) => 3*one
1 km // 300 m | ln(e^3) | 27^(1/3) | 9^(1/2) | 2^-1*6 | 7-2^2 => 3*one
4 nV/√Hz | 4 nV Hz^-1/2 | 4 nV Hz-1/2 | 4 nV/sqrt(Hz) | 4 nV / Hz(1/2) => 4*nV/Hz**0.5
4/3 pi (1 m)^3 | 4 pi/3 * (1 m)³ => 4/3*pi*m**3
1/2 (2 kg) (3 m/s)^2 | ½ × 2 kg × (3 m/s)² => 9*J
1 GiB | 1024 MiB | 1 gibibyte | 8 * 2^30 bits => 1*GiB
1 GB / 100 Mbps | 1 GB / 100 Mbit/s => 80*s
3 fb | 3 femtobarns => 3e-15*barn
4.7 kΩ | 4.7 kΩ | 4.7 kohm | 4.7 kiloohms | 4700 Ohms => 4700*Ohm
30 dBm to W | 30 dB(mW) to W | 1 J/s # a comment, with 1,5 in it => 1*W
-5 mag(AB) to Jy => 363078*Jy
20 mag(AB) - 18 mag(AB) => 2*mag
2000 kcal/day | 2000 Calories a day => 2000*kcal/d
8 L/100 km | 8 L/100km to L/100km | 8 liters per 100 km => 0.08*L/km
1420 MHz to km/s with doppler_radio(1420.4 MHz) => 84.4248*km/s
1 Jy to erg/s/cm2/Å using spectral_density(500 nm) => 1.19917e-12*erg/s/cm**2/AA
3e7 m/s to c | 3e7 m/s to 100 km/h => 3e7*m/s
1.8 m to ft + in => 1.8*m
1.8 m to feet and inches | 1.8 m to ft in | x = 0.9 m; 2 x | 0.9 m; ans*2 => 1.8*m
2 kg/mol | 2000 Da to g/mol => 2*kg/mol
5 mM | 5 mmol/L => 5*mmol/L
max([1, 2, 3] km) | [1 km, 3000 m][-1] | hypot(3 km, 0) | round(2.6 km) | sum([1,2] km) => 3*km
2 pi sqrt(AU^3/(G M_sun)) | 2 pi sqrt(AU^3/G/M_sun) | 2 pi sqrt(AU^3 / (M_sun G)) => 1.00002*yr
(200 km/s)^2 8 kpc/G | 8 kpc (200 km/s)^2/G => (200*km/s)**2*8*kpc/const.G
1 keV/kB | 1 keV/k | 1 keV / k_B | 1 keV to K => 1*keV/const.k_B
"5 km" | '5 km' | `5 km` | 5 km. => 5*km
45 deg 30 min | 45 degrees 29 minutes 60 seconds => 45.5*deg
1/2 hour | 2 1/2 h - 2 h => 30*min
5 W/mK | 5 W/m·K => 5*W/m/K
2 arcsec * 10 pc to AU => 20*AU
10 mas/yr * 100 pc to km/s => 4.74047*km/s
70 kg g | 70 kg * g => 70*kg*const.g0
2 g c^2 => 2*g*const.c**2
5 Min | 300 SECS => 5*min
1 M_sun/yr | 1 M☉ yr⁻¹ | 1 solar mass per year => 1*M_sun/yr
500 mg / h | 500 (mg/h) | 1 g / 2 h => 500*mg/h
6.6743e-11 Nm²/kg² | 6.6743e-11 Nm2kg-2 | 6.6743e-11 Nm^2 kg^-2 => const.G
5.67037e-8 Wm-2K-4 | 5.67037e-8 W/m^2*K^4 => const.sigma_sb
8.31446 J/molK | 8.31446 J/mol*K | 1 gas_constant => const.R
938.272 MeV/c2 | 1.00728 Da | 0.00100728 kDa => const.m_p
1.6 × 10 −19 C => 1.6e-19*C
1/(4πε₀) | 1/4πε0 | 1/(4 pi eps0) => 1/(4*pi*const.eps0)
sqrt(ħG/c^3) => (const.hbar*const.G/const.c**3)**0.5
1|2 mile | 0.5-mile | ~0.5 mi | a mile / 2 | let x = 0.5 mi => 0.5*mi
sqrt(2 g * 10 m) | sqrt(2 * g * 10 m) => (20*m*const.g0)**0.5
1000 kg/m^3 g 10 m | 1000 kg/m3*g*10m => 1e4*kg/m**2*const.g0
1 mol R 300 K | 1 mol * R * 300 K | 3/2 R * 200 K*1 mol => 300*K*mol*const.R
3/2 k 200 K | 1.5 kB * 200 K | 3/2 kB (200 K) to J => 300*K*const.k_B
5e24 kg G / (6000 km)^2 | 5e24 kg * G / (6000 km)^2 => 5e24*kg*const.G/(6000*km)**2
0.5 m * (2 rad/s)^2 to m/s^2 => 2*m/s**2
10 g/58.44 g/mol => 10/58.44*mol
18 kmh-1 | 5 kgms-1 / 1 kg | 5 1 / s * 1 m | 5 m s¯¹ => 5*m/s
5 rads-1 | 5 rads^-1 => 5*rad/s
5 gm-3 | 5000 mgm⁻³ | 0.005 kgm-3 => 5*g/m**3
5 kJmol-1 | 5000 Jmol^-1 => 5*kJ/mol
5 days-1 | 5 1/d => 5/d
0.001 kg/ms to Pa s | 1 mPas => 1*mPa*s
4π×10−7 H/m => const.mu0
1 Eh | 2 Ry => 2*Ry
$5\,\mathrm{\frac{km}{s^{2}}}$ => 5*km/s**2
5 G cm^3/kg => 5*G*cm**3/kg
2 e^2/h => 2*const.e.si**2/const.h
"""

# What is typed, and after => what the message must say.
REFUSED = r"""
1,5 km | 1.234,5 km => decimal comma
1,500 km => 1500 or 1.500
1.000.000 km => more than one decimal point
max(1,000 km, 2 km) | [1,500, 2,500] m => thousands
5 KM | 5 Km => km (kilometer)
100 pa => Pa (pascal)
5 ghz => GHz
3 parsek => parsec
3 Wkg => W kg
3 m + 2 s => length (m) and time (s)
3 m + 2 | 1 deg + 1 | 5-10 km => plain number
5 m to s | 5 m to deg | 1 Hz to rad/s | 1 rad/s to Hz | 5 in cm => Cannot convert
1 Jy to erg/s/cm2/Å => with spectral_density
1 GHz to K => to eV
9**9**9 | 1e999 | 1e-999 m | 1e-200 * 1e-200 | exp(1000) | 1e300 m * 1e300 => range of float64
m^1000 | (2 m)^1e9 => at most 100
1/0 | 1 m / 0 s | 1 m / 0 | log(0) => zero
sqrt(-1) | (-8)^0.5 | asin(2) | sqrt(-4 m^2) => no real value
__import__("os") | open("x") => no function
1 eV / h | 1 eV/h | 1/60 s | 5'11" | 5 ms^-1 | 2 * h | 5" => two ways
100 + 10% | 50 kg - 10% => percent
10 % 3 => mod
12:30:15 | 1:30 => colons
2024-01-15 => dates
3×108 m/s | 6.02 x 1023 => lost its superscript
5 m 2 | 5 ft 11 | 1h30 => no unit of its own
3 4 | 1 00 km => Two numbers
3 m 4 m => operator is missing
k_B * 20 °C | (20 °C)^4 | 20 °C / 300 K => absolute one or a difference
300 K - 280 K to °C => change of temperature
k_B T | m c^2 => no variable
2 h nu => nu is no unit
100 Mpc/h | 100 h^-1 Mpc | 1e12 Msun/h => Hubble
300 k => kayser
sin => is a function
sin 2 pi | sin pi/6 | ln 3/2 | sqrt 4 m | ln 5^2 => where the argument
sin(3 m) | exp(2 s) | log10(5 Jy) => cannot take
2^(3 m) => exponent must be a plain number
(3 m | [1, 2 => never closed
3 m) => never opened
0x10 => decimal numbers
G m1 m2 | T2 - T1 => is no unit
v = 5 m/s; 2 v to s/m => with reciprocal
3 m + | 5 km to => Nothing follows
5 km = ? mi | 3 = 4 | x += 1 => is no|assigns|no meaning
[1, 2, 3][5] => out of bounds
[1 m, 2 s] => differ in kind
1 C to cgs => no single cgs unit
2 AU^3/2 | 9^1/2 | 2**1/4 | Hz**-1/2 | 10^-1/2 | 10 m s^-1/2 s => exponent or the quantity
45°N | 10°20'30" W => compass
6ft2 => no unit of its own
5 GHz h | 6/2(1+2) => two ways
1 MJy/sr to MJy => Cannot convert
h | G => both a unit and a constant
$5 => currencies
ans * 2 | to km => no last result
(20 m/s)^2 / 2g | 5 G e / m_e => two ways
2 / mol*K | 1/e | 5 V / e | 1/4 pi eps0 | 1/2 pi | 10 J / h => two ways
5 km (3.1 mi) | 100 km/h (62 mph) => same quantity
5 km[2] | 5 km [2] => footnote
21 mag/arcsec^2 to mag/arcmin^2 | 21 mag arcsec-2 to si => does not scale
1.6*10-19 C | 10−3 m => lost its superscript
25 AB to nJy | 1 nJy to AB => mag(AB)
5'-11" to m | 5 ft-11 in => hyphen
3 K km/s pc^2 => two ways
R * 300 K to J => N_A
5 Ns => N s
3 a.u. => atomic
3 Rs => is no unit
"""


def rows(table):
    lines = (line.rpartition(" => ") for line in table.strip().splitlines())
    return [(text, truth) for texts, _, truth in lines for text in texts.split(" | ")]


@pytest.mark.parametrize(("text", "truth"), rows(RIGHT))
def test_right_answer(text, truth):
    expected = eval(truth, TRUTH)
    value = av.calculate(text).to_astropy().to_value(expected.unit)
    assert value == pytest.approx(expected.value, rel=5e-6, abs=0)
    sheet = Calculator().run(text)
    assert not sheet.failures
    assert sheet.outcomes[-1].text in repr(sheet)


@pytest.mark.parametrize("space", ["\u00a0", "\u202f", "\u2009", "\t", " \u200b"])
def test_other_spaces(space):
    assert av.calculate("300 000 km s−1".replace(" ", space)).to_value("m/s") == 3e8


@pytest.mark.parametrize(("text", "message"), rows(REFUSED))
def test_refusal_names_the_cause(text, message):
    with pytest.raises(CalculatorError) as raised:
        av.calculate(text)
    said = str(raised.value)
    assert any(part in said for part in message.split("|"))
    assert "^" in said
    assert raised.value.suggestion
