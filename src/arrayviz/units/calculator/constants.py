"""The constants that have names: astropy's, those that follow from them, and the planets."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import astropy.constants as const
import astropy.units as u

from arrayviz.units.quantity import Quantity
from arrayviz.units.vocabulary.spellings import table


class Constant(NamedTuple):
    name: str
    title: str
    value: Any
    # Where the value comes from. A mathematical constant has none.
    reference: str = ""


PI = Constant("pi", "π", math.pi)
EULER = Constant("exp(1)", "Euler's number", math.e)
IMAGINARY = Constant("j", "the imaginary unit", Quantity(1j))
_MATHEMATICAL = {
    **dict.fromkeys(("pi", "π", "Pi", "PI"), PI),
    **dict.fromkeys(("inf", "∞"), Constant("inf", "infinity", math.inf)),
    **dict.fromkeys("ij", IMAGINARY),
    "nan": Constant("nan", "not a number", math.nan),
}
_ASTROPY = {name: each for name, each in vars(const).items() if isinstance(each, const.Constant)}
_ALIASES = table("""
    ħ h_bar: hbar; kB k k_b: k_B; g g_0 g_n: g0; me: m_e; mp: m_p; mn: m_n; NA N_a: N_A; a_0: a0
    ε0 ε_0 eps_0 epsilon0 epsilon_0: eps0; μ0 μ_0 mu_0: mu0; μB μ_B mu_B: muB; α: alpha
    speed_of_light: c; gravity: g0; gravitational_constant: G; planck planck_constant: h
    boltzmann boltzmann_constant: k_B; avogadro avogadro_constant: N_A; gas_constant: R
    electron_mass: m_e; proton_mass: m_p; neutron_mass: m_n; elementary_charge q_e: e
    σ_T: sigma_T; σ σ_SB sigma_SB: sigma_sb; R_inf: Ryd; H_0 hubble_constant: H0
    ke coulomb_constant: k_e; faraday_constant: faraday; Z_0: Z0; Φ0 Phi_0: Phi0; μ_N muN: mu_N
    planck_length l_planck: l_P; planck_mass m_planck: m_P; planck_time t_planck: t_P
    planck_temperature T_planck: T_P; planck_energy E_planck: E_P; λ_C: lambda_C
""")

_E = const.e.si
_DERIVED: dict[str, tuple[str, Callable[[], Any], str]] = {
    "k_e": ("Coulomb constant", lambda: 1 / (4 * math.pi * const.eps0), "N m2 / C2"),
    "faraday": ("Faraday constant", lambda: const.N_A * _E, "C / mol"),
    "Z0": ("Impedance of free space", lambda: const.mu0 * const.c, "Ohm"),
    "Phi0": ("Magnetic flux quantum", lambda: const.h / (2 * _E), "Wb"),
    "mu_N": ("Nuclear magneton", lambda: _E * const.hbar / (2 * const.m_p), "J / T"),
    "r_e": ("Classical electron radius", lambda: const.alpha**2 * const.a0, "m"),
    "lambda_C": ("Compton wavelength", lambda: const.h / (const.m_e * const.c), "m"),
    "m_P": ("Planck mass", lambda: (const.hbar * const.c / const.G) ** 0.5, "kg"),
    "l_P": ("Planck length", lambda: (const.hbar * const.G / const.c**3) ** 0.5, "m"),
    "t_P": ("Planck time", lambda: (const.hbar * const.G / const.c**5) ** 0.5, "s"),
    "E_P": ("Planck energy", lambda: (const.hbar * const.c**5 / const.G) ** 0.5, "J"),
    "T_P": ("Planck temperature", lambda: _DERIVED["E_P"][1]() / const.k_B, "K"),
}
# The mass in kg and the equatorial radius in km, to four digits. astropy has Earth and Jupiter.
_WORLDS = {
    "moon": (7.346e22, 1738),
    "mercury": (3.301e23, 2441),
    "venus": (4.867e24, 6052),
    "mars": (6.417e23, 3396),
    "saturn": (5.683e26, 60270),
    "uranus": (8.681e25, 25560),
    "neptune": (1.024e26, 24760),
    "pluto": (1.303e22, 1188),
}
_OF_WORLDS = {
    f"{letter}_{world}": (f"{what} of {'the ' * (world == 'moon')}{world.title()}", size, unit)
    for world, sizes in _WORLDS.items()
    for letter, what, size, unit in zip(
        "MR", ("Mass", "Equatorial radius"), sizes, (u.kg, u.km), strict=True
    )
}
_ALIASES |= {
    spelling: name
    for name in _OF_WORLDS
    for spelling in (name.title(), name.replace("_", ""), name.title().replace("_", ""))
}
# Units that stand in formulas as constants do.
_BODIES = (u.M_sun, u.R_sun, u.L_sun, u.M_earth, u.R_earth, u.M_jup, u.R_jup)


def is_body(unit: object) -> bool:
    """Whether it is the mass, radius or luminosity of the Sun, the Earth or Jupiter."""
    return any(unit is body for body in _BODIES)


def cosmology() -> Any:
    """astropy's current one. It is slow to import, and the user can change it."""
    from astropy.cosmology import default_cosmology

    return default_cosmology.get()


def constant_named(name: str) -> Constant | None:
    name = _ALIASES.get(name, name)
    if name == "H0":
        model = cosmology()
        value = Quantity(float(model.H0.value), model.H0.unit)
        return Constant(name, f"Hubble constant of {model.name}", value, str(model.name))
    return _fixed(name) if name in constant_names() else _MATHEMATICAL.get(name)


@cache
def _fixed(name: str) -> Constant:
    if name in _ASTROPY:
        value, title, reference = _ASTROPY[name].si, _ASTROPY[name].name, _ASTROPY[name].reference
    elif name in _DERIVED:
        title, formula, unit = _DERIVED[name]
        value, reference = formula().to(unit), const.G.reference
    else:
        title, size, unit = _OF_WORLDS[name]
        value, reference = size * unit, "to four digits"
    return Constant(name, title, Quantity(float(value.value), value.unit), reference)


@cache
def constant_names() -> dict[str, None]:
    """The physical constants, in order."""
    return dict.fromkeys((*_ASTROPY, *_DERIVED, *_OF_WORLDS, "H0"))


def is_astropys(name: str, value: object) -> bool:
    """Whether a variable is just astropy's constant of that name, imported."""
    return value is _ASTROPY.get(name)
