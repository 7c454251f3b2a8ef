"""What people and data files call units, where astropy has another name or none."""


def table(text: str) -> dict[str, str]:
    """From entries such as "sec secs: s", with semicolons or line ends between them."""
    entries = (entry.split(":") for entry in text.replace("\n", ";").split(";") if entry.strip())
    return {name: meaning.strip() for names, meaning in entries for name in names.split()}


ALIASES = table("""
    sec secs: s; msec msecs: ms; usec μsec: us; nsec: ns; mins: min; hrs: h; yrs: yr; wks: wk
    lbs: lb; kgs: kg; yds: yd; kts: kn; cts cnt cnts: ct; px pixs: pix; amu: u; mcg: ug
    in inches: inch; feet: ft; gal gals: gallon; qt: quart; floz: foz; Btu: BTU
    ly: lyr; kly: klyr; Mly: Mlyr; Gly: Glyr; Myrs: Myr; Gyrs: Gyr
    Ang ang Angstroem ångström angström: Angstrom
    % percentage: percent; ° degs: deg; ′ amin arcm: arcmin; ″ asec arcs: arcsec; rads: rad
    °C degC oC celsius centigrade degree_Celsius degrees_Celsius degree_C degrees_C: deg_C
    degreeC degreesC: deg_C; °R degR: deg_R; °K degK deg_K degree_K degrees_K kelvin: K
    °F degF oF fahrenheit degree_Fahrenheit degrees_Fahrenheit degree_F degrees_F: deg_F
    degrees_north degree_north degrees_N degree_N degreesN degreeN degrees_true: deg
    degrees_east degree_east degrees_E degree_E degreesE degreeE: deg
    rev revs revolution turn rotation: cycle; dalton: u; henries: H; tonnes: t; galileo: Gal
    Msol M_sol: solMass; Rsol R_sol: solRad; Lsol L_sol: solLum; M_Sun M_solar: M_sun
    R_Sun: R_sun; L_Sun: L_sun; M_Earth M_E Mgeo geoMass: M_earth; R_Earth R_E Rgeo: R_earth
    M_Jup M_J jovMass: M_jup; R_Jup R_J: R_jup; kilo kilos: kg; KB: kB; kiB: KiB; mb: mbar
    kohm: kOhm; Mohm: MOhm; mohm: mOhm; mho: S; gm gms: g; Eh E_h: hartree; kWhr: kWh; mAhr: mAh
    ab: abarn; fb: fbarn; pb: pbarn; nb: nbarn; μb: ubarn; phot: ph; elec: electron
    maggie maggies: mgy; nanomaggie nanomaggies nMgy: nmgy; ppmv: ppm; ppbv: ppb; diopter: dioptre
""")

# Units that astropy lacks, in terms of those that it has. The first name is the one printed.
DERIVED = table("""
    mph Mph: mi / h; kph kmh kmph: km / h; mpg: mi / gallon; rpm: cycle / min; rps: cycle / s
    sqft: ft2; sqm: m2; sqkm: km2; sqdeg: deg2; cc: cm3; kDa: 1e3 Da; MDa: 1e6 Da
    Wh: W h; mWh: mW h; kWh: kW h; MWh: MW h; GWh: GW h; TWh: TW h; Ah: A h; mAh: mA h
    VA: V A; kVA: kV A; MVA: MV A; dioptre: 1 / m; dbar decibar: 0.1 bar; bpm: 1 / min
    atm atmosphere: 101325 Pa; mmHg: 133.322387415 Pa; inHg: 3386.388640341 Pa; ksi: 1000 psi
    mmH2O: 9.80665 Pa; cmH2O: 98.0665 Pa; inH2O: 249.08891 Pa; psf: lbf / ft2
    kgf: 9.80665 N; kilotonne: 1e3 t; Mt megatonne: 1e6 t; Gt gigatonne: 1e9 t; fermi: fm
    ppm: 1e-6; ppb: 1e-9; pptv: 1e-12; ‰ permille: 1e-3; psu PSU: g / kg; DU: 4.4615e-4 mol / m2
    fathom: 6 ft; chain: 66 ft; carat: 0.2 g; grain: 64.79891 mg; long_ton: 2240 lb
    ozt troy_ounce: 31.1034768 g; troy_pound: 373.2417216 g; bbl barrel: 42 gallon
    imp_gal imperial_gallon: 4.54609 l; imp_qt imperial_quart: 1.1365225 l
    imp_pt imperial_pint: 0.56826125 l; imp_floz imperial_fluid_ounce: 28.4130625 ml
    mpg_imp: 0.21996924829908776 mi / l; gpm: gallon / min; cfm: ft3 / min; cfs: ft3 / s
    therm: 1e5 BTU; kBtu: 1e3 BTU; MMBtu: 1e6 BTU; tTNT: 4.184 GJ; ktTNT: 4.184 TJ; MtTNT: 4.184 PJ
    M molar: mol / l; mM millimolar: mmol / l; μM uM micromolar: umol / l
    nM nanomolar: nmol / l; pM picomolar: pmol / l; molal: mol / kg
    molecule molec: 1.6605390671738466e-24 mol
    mCi: 0.001 Ci; μCi uCi: 1e-6 Ci; rem: 0.01 Sv; mrem: 1e-5 Sv
    bps: bit / s; kbps Kbps: kbit / s; Mbps: Mbit / s; Gbps: Gbit / s; Tbps: Tbit / s
    Bps: B / s; kBps: kB / s; MBps: MB / s; GBps: GB / s; nibble: 4 bit
    month: 30.4375 d; decade: 10 yr; century centuries: 100 yr; millennium millennia: 1000 yr
    RA_minute: 15 arcmin; RA_second: 15 arcsec
    hartree: 2 Ry; lightminute: 60 lsec; lighthour: 3600 lsec; lightday: 86400 lsec
    Δ°C ΔdegC delta_degC: K; Δ°F ΔdegF delta_degF: deg_R
""")

# Things that are counted, each a dimension of its own.
COUNTED = table("FLOP FLOPs: FLOP; token tok: token; param parameter: param")
for _prefix, _word, _size in zip(
    "kMGTPEZ",
    ("kilo", "mega", "giga", "tera", "peta", "exa", "zetta"),
    range(3, 22, 3),
    strict=True,
):
    DERIVED |= table(f"""
        {_prefix}FLOP {_prefix}FLOPs {_word}flop: 1e{_size} FLOP
        {_prefix}FLOPS {_word}flops: 1e{_size} FLOP / s
    """)
DERIVED |= table("FLOPS: FLOP / s; ktok: 1e3 token; Mtok: 1e6 token")

# What a file says where there is no unit.
NO_UNIT = frozenset({"dimensionless", "unitless", "none", "fraction", "-", "--", "---"})

# Symbols that are often run together, and the first of the two. `Nm²` is N m², not (N m)².
RUN_TOGETHER = table("""
    Nm: N; kNm: kN; Js: J; eVs: eV; Wm Ws: W; Vm Vs: V; Pas: Pa; mPas: mPa; kgm kgK: kg; gcm gK: g
    molK: mol; Ωm Ωcm: Ω
""")

_IMPERIAL = r"(?:imperial|imp\.?|UK)"
# Names of more than one word, as patterns that ignore case. A space also matches a hyphen.
PHRASES = {
    r"(?:Δ|delta )(?:° ?|deg ?)C": "Δ°C",
    r"(?:Δ|delta )(?:° ?|deg ?)F": "Δ°F",
    r"(?:° ?|deg(?:ree)?s?\.? )(?:C|celsius|centigrade)": "°C",
    r"(?:° ?|deg(?:ree)?s?\.? )(?:F|fahrenheit)": "°F",
    r"°K|(?:° ?|deg(?:ree)?s? )kelvin|degrees? K": "K",
    r"°R|(?:° ?|deg(?:ree)?s? )rankine": "deg_R",
    r"degrees? (?:north|east)": "deg",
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
    r"(?:short|US) tons?": "ton",
    rf"(?:long|{_IMPERIAL}) tons?": "long_ton",
    r"kilotons? (?:of )?TNT|kt (?:of )?TNT": "ktTNT",
    r"megatons? (?:of )?TNT|Mt (?:of )?TNT": "MtTNT",
    r"ton(?:ne)?s? (?:of )?TNT": "tTNT",
    r"troy (?:ounces?|oz)": "ozt",
    r"troy pounds?": "troy_pound",
    rf"{_IMPERIAL} gal(?:lons?)?": "imp_gal",
    rf"{_IMPERIAL} quarts?": "imp_qt",
    rf"{_IMPERIAL} pints?": "imp_pt",
    rf"{_IMPERIAL} fl(?:\.|uid)? ?(?:oz|ounces?)": "imp_floz",
    rf"{_IMPERIAL} mpg": "mpg_imp",
    r"US gal(?:lons?)?": "gallon",
    r"US pints?": "pint",
    r"fl(?:\.|uid)? ?(?:oz|ounces?)": "foz",
    r"(?:pounds?|lbs?) force": "lbf",
    r"horse power": "hp",
    r"mm Hg": "mmHg",
    r"in\.? Hg": "inHg",
    r"mm ?H2O": "mmH2O",
    r"cm ?H2O": "cmH2O",
    r"in ?H2O": "inH2O",
    r"arc sec(?:ond)?s?|seconds? of arc": "arcsec",
    r"arc min(?:ute)?s?|minutes? of arc": "arcmin",
    r"per cent": "%",
    r"AB mag|mag AB": "ABmag",
    r"(?-i:e)[-⁻](?= ?(?:/|\)|$|per\b|to\b))": "electron",
}

# Said beside a result, where the name has other sizes elsewhere.
REMARKS = {
    "gallon": "the US gallon",
    "quart": "the US quart",
    "pint": "the US pint",
    "cup": "the US cup",
    "foz": "the US fluid ounce",
    "mpg": "miles per US gallon",
    "gpm": "US gallons per minute",
    "bbl": "the oil barrel of 42 US gallons",
    "ton": "the US ton of 2000 lb",
    "month": "a twelfth of a Julian year",
    "cal": "the small calorie, 4.184 J",
    "psu": "taken as g/kg",
}

# What to write for names that are too uncertain to read.
HINTS = {
    "kms": "Write km/s, or km.",
    "mps": "Write m/s or mi/s.",
    "kps": "Write km/s.",
    "fps": "Write ft/s, or Hz for frames.",
    "pt": "Write pint, or inch/72 for a printer's point.",
    "gr": "Write g for grams, or grain.",
    "ppt": "Write permille for parts per thousand, or pptv for parts per trillion.",
    "psig": "A gauge pressure starts at the air's. Write psi, and add 1 atm if you need to.",
    "since": "A date is no unit. Keep only what comes before since.",
}
