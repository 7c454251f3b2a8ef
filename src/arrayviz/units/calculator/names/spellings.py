"""What people call units and constants, where astropy has another name or none."""


def _table(text: str) -> dict[str, str]:
    """From entries such as "sec secs: s", with semicolons or line ends between them."""
    entries = (entry.split(":") for entry in text.replace("\n", ";").split(";") if entry.strip())
    return {name: meaning.strip() for names, meaning in entries for name in names.split()}


ALIASES = _table("""
    sec secs: s; msec msecs: ms; usec μsec: us; nsec: ns; mins: min; hrs: h; yrs: yr; wks: wk
    lbs: lb; kgs: kg; yds: yd; kts: kn; cts: ct; px: pix; amu: u; mcg: ug
    in inches: inch; feet: ft; gal gals: gallon; qt: quart; floz: foz; Btu: BTU
    ly: lyr; kly: klyr; Mly: Mlyr; Gly: Glyr; Myrs: Myr; Gyrs: Gyr; Ang ang: Angstrom
    % percentage: percent; ° degs: deg; ′ amin: arcmin; ″ asec: arcsec; rads: rad
    °C degC oC celsius centigrade: deg_C; °F degF oF fahrenheit: deg_F; °R degR: deg_R
    °K degK kelvin: K; rev revs revolution turn rotation: cycle; dalton: u; henries: H
    Msol M_sol: solMass; Rsol R_sol: solRad; Lsol L_sol: solLum; M_Sun M_solar: M_sun
    R_Sun: R_sun; L_Sun: L_sun; M_Earth: M_earth; R_Earth: R_earth; M_Jup M_J: M_jup
    R_Jup R_J: R_jup; kilo kilos: kg; KB: kB; mb: mbar; kohm: kOhm; Mohm: MOhm; mohm: mOhm
    gm gms: g; Eh E_h: hartree; kWhr: kWh; mAhr: mAh
    kiB: KiB; ångström angström: Angstrom
""")

# Units that astropy lacks, in terms of those that it has. The first name is the one printed.
DERIVED = _table("""
    mph: mi / h; kph kmh kmph: km / h; mpg: mi / gallon; cc: cm3; rpm: cycle / min
    sqft: ft2; sqm: m2; sqkm: km2; sqdeg: deg2; kDa: 1e3 Da; MDa: 1e6 Da; ksi: 1000 psi
    Wh: W h; mWh: mW h; kWh: kW h; MWh: MW h; GWh: GW h; TWh: TW h; Ah: A h; mAh: mA h
    atm atmosphere: 101325 Pa; mmHg: 133.322387415 Pa; inHg: 3386.388640341 Pa
    kgf: 9.80665 N; kilotonne: 1e3 t; Mt megatonne: 1e6 t; Gt gigatonne: 1e9 t; fermi: fm
    ppm: 1e-6; ppb: 1e-9; ‰ permille: 1e-3; fathom: 6 ft; carat: 0.2 g; mCi: 0.001 Ci
    molar: mol / l; mM millimolar: mmol / l; μM uM micromolar: umol / l; nM nanomolar: nmol / l
    bps: bit / s; kbps: kbit / s; Mbps: Mbit / s; Gbps: Gbit / s; μCi uCi: 1e-6 Ci
    Bps: B / s; kBps: kB / s; MBps: MB / s; GBps: GB / s; rem: 0.01 Sv; mrem: 1e-5 Sv
    month: 30.4375 d; decade: 10 yr; century centuries: 100 yr; millennium millennia: 1000 yr
    RA_minute: 15 arcmin; RA_second: 15 arcsec
    hartree: 2 Ry; lightminute: 60 lsec; lighthour: 3600 lsec; lightday: 86400 lsec
    Δ°C ΔdegC delta_degC: K; Δ°F ΔdegF delta_degF: deg_R
""")

# Symbols that are often run together, and the first of the two. `Nm²` is N m², not (N m)².
RUN_TOGETHER = _table("""
    Nm: N; kNm: kN; Js: J; eVs: eV; Wm Ws: W; Vm Vs: V; Pas: Pa; mPas: mPa; kgm kgK: kg; gcm gK: g
    molK: mol; Ωm Ωcm: Ω
""")

# Names of more than one word, as patterns that ignore case. A space also matches a hyphen.
PHRASES = {
    r"(?:Δ|delta )(?:° ?|deg ?)C": "Δ°C",
    r"(?:Δ|delta )(?:° ?|deg ?)F": "Δ°F",
    r"(?:° ?|deg(?:ree)?s?\.? )(?:C|celsius|centigrade)": "°C",
    r"(?:° ?|deg(?:ree)?s?\.? )(?:F|fahrenheit)": "°F",
    r"°K|(?:° ?|deg(?:ree)?s? )kelvin|degrees? K": "K",
    r"°R|(?:° ?|deg(?:ree)?s? )rankine": "deg_R",
    r"light years?": "lyr",
    r"light seconds?": "lsec",
    r"light minutes?": "lightminute",
    r"light hours?": "lighthour",
    r"light days?": "lightday",
    r"nautical miles?": "nmi",
    r"astronomical units?": "AU",
    r"atomic mass units?": "u",
    r"electron volts?": "eV",
    r"solar mass(?:es)?": "M_sun",
    r"solar radi(?:us|i)": "R_sun",
    r"solar luminosit(?:y|ies)": "L_sun",
    r"earth mass(?:es)?": "M_earth",
    r"earth radi(?:us|i)": "R_earth",
    r"jupiter mass(?:es)?": "M_jup",
    r"jupiter radi(?:us|i)": "R_jup",
    r"metric ton(?:ne)?s?": "t",
    r"short tons?": "ton",
    r"US gal(?:lons?)?": "gallon",
    r"fl(?:\.|uid)? ?(?:oz|ounces?)": "foz",
    r"(?:pounds?|lbs?) force": "lbf",
    r"horse power": "hp",
    r"mm Hg": "mmHg",
    r"in\.? Hg": "inHg",
    r"arc sec(?:ond)?s?|seconds? of arc": "arcsec",
    r"arc min(?:ute)?s?|minutes? of arc": "arcmin",
    r"per cent": "%",
    r"AB mag|mag AB": "ABmag",
    r"speed of light": "c",
    r"a\.u\b\.?": "a.u.",
}

# What a symbol can also stand for. That reading counts only if the usual one does not work out.
SECOND_MEANINGS = _table("""
    C: deg_C; F: deg_F; lb lbs pound pounds: lbf; oz ounce ounces: foz; kt: kilotonne
    gal: Gal; ′: ft; ″: inch; mb: mbarn; b: barn; h: hourangle
""")
# Symbols with two meanings, neither of them the usual one.
EITHER = {"'": ("arcmin", "ft"), '"': ("arcsec", "inch")}

CONSTANT_ALIASES = _table("""
    ħ h_bar: hbar; kB k k_b: k_B; g g_0 g_n: g0; me: m_e; mp: m_p; mn: m_n; NA: N_A; a_0: a0
    ε0 ε_0 eps_0 epsilon0 epsilon_0: eps0; μ0 μ_0 mu_0: mu0; μB μ_B mu_B: muB; α: alpha
    speed_of_light: c; gravity: g0; gravitational_constant: G; planck planck_constant: h
    boltzmann boltzmann_constant: k_B; avogadro avogadro_constant: N_A; gas_constant: R
    electron_mass: m_e; proton_mass: m_p; neutron_mass: m_n; elementary_charge: e
    σ_T: sigma_T; σ_SB sigma_SB: sigma_sb
""")
NUMBER_WORDS = {
    "dozen": 12,
    "hundred": 1e2,
    "thousand": 1e3,
    "million": 1e6,
    "billion": 1e9,
    "trillion": 1e12,
}

# Said beside a result, where the name has other sizes elsewhere.
REMARKS = {
    "gallon": "the US gallon",
    "quart": "the US quart",
    "pint": "the US pint",
    "cup": "the US cup",
    "foz": "the US fluid ounce",
    "mpg": "miles per US gallon",
    "ton": "the US ton of 2000 lb",
    "month": "a twelfth of a Julian year",
    "cal": "the small calorie, 4.184 J",
}

# What to write for names that are too uncertain to read.
HINTS = {
    "M": "Write molar for mol/L, or define M, as in M = 2 M_sun.",
    "kms": "Write km/s, or km.",
    "mps": "Write m/s or mi/s.",
    "a.u.": "Write AU for astronomical units, or hartree or a0 for atomic ones.",
    **dict.fromkeys(("tempC", "tempF"), "Write 20 °C to °F."),
    "kps": "Write km/s.",
    "fps": "Write ft/s, or Hz for frames.",
    "pt": "Write pint, or inch/72 for a printer's point.",
    "H0": "Define it first, as in H0 = 70 km/s/Mpc.",
    "sigma": "Write sigma_sb or sigma_T, or define sigma.",
    "imperial": "The volumes here are US ones. An imperial gallon is 4.54609 L.",
    "UK": "The volumes here are US ones. An imperial gallon is 4.54609 L.",
}
