"""Equivalencies and logarithmic units on the device, against astropy."""

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from astropy.cosmology import units as cosmology

import arrayviz as av
from arrayviz import Quantity

F_LAMBDA = "erg/(s cm2 Angstrom)"
CASES = [
    ([500, 600] * u.nm, "eV", u.spectral()),
    ([500, 600] * u.nm, "THz", u.spectral()),
    ([1, 900] * u.TeV, "fm", u.spectral()),
    ([1, 900] * u.TeV, "1/cm", u.spectral()),
    ([1, 2] * u.Jy, F_LAMBDA, u.spectral_density(500 * u.nm)),
    ([1e-17, 2e-20] * u.Unit(F_LAMBDA), "uJy", u.spectral_density([1, 2] * u.um)),
    ([1, 2] * u.mJy, "ph/(s cm2 Angstrom)", u.spectral_density(21 * u.cm)),
    ([1, 2] * u.Lsun / u.nm, "erg/(s Hz)", u.spectral_density(500 * u.nm)),
    ([20, 25] * u.ABmag, "mag(ST)", u.spectral_density(500 * u.nm)),
    ([20, 25] * u.ABmag, F_LAMBDA, u.spectral_density(500 * u.nm)),
    ([1e-17, 2e-20] * u.Unit(F_LAMBDA), "mag(AB)", u.spectral_density(500 * u.nm)),
    ([1.3, 1.2] * u.GHz, "km/s", u.doppler_radio(1.42 * u.GHz)),
    ([700, 800] * u.nm, "km/s", u.doppler_optical(656.3 * u.nm)),
    ([3e4, 9e4] * u.km / u.s, "keV", u.doppler_relativistic(6.4 * u.keV)),
    ([20, 30] * u.EHz, "km/s", u.doppler_relativistic(511 * u.keV)),
    ([0.1, 2] * u.one, "km/s", u.doppler_redshift()),
    ([3e4, 9e4] * u.km / u.s, "", u.doppler_redshift()),
    ([10, -1] * u.mas, "pc", u.parallax()),
    ([10, 20] * u.kpc, "mas", u.parallax()),
    ([20, -30] * u.deg_C, "deg_F", u.temperature()),
    ([300, 4] * u.K, "deg_C", u.temperature()),
    ([1, 20] * u.keV, "MK", u.temperature_energy()),
    ([1, 1e9] * u.Msun, "erg", u.mass_energy()),
    ([0.511, 938] * u.MeV, "kg", u.mass_energy()),
    ([1, 2] * u.deg / u.s, "Hz", u.dimensionless_angles()),
    ([1, 2] * u.kg * u.rad**2, "g", u.dimensionless_angles()),
    ([1, 2] * u.Jy / u.sr, "K", u.brightness_temperature(5 * u.GHz)),
    ([1, 2] * u.MJy / u.sr, "mK", u.thermodynamic_temperature(143 * u.GHz)),
    ([1, 2] * u.Jy / u.beam, "MJy/sr", u.beam_angular_area(2 * u.arcsec**2)),
    ([1, 2] * u.pix, "arcsec", u.pixel_scale(0.2 * u.arcsec / u.pix)),
    ([1, 2] * u.mm, "deg", u.plate_scale(20 * u.arcsec / u.mm)),
    ([1, 2] * u.g / u.mol, "u", u.molar_mass_amu()),
    ([1, 2] * u.mag, "", u.logarithmic()),
    ([3, 20] * u.one, "dB", u.logarithmic()),
    ([1, 2] * u.Mpc / cosmology.littleh, "Mpc", cosmology.with_H0(70 * u.km / u.s / u.Mpc)),
    ([3, 20] * u.dB(u.mW), "W", []),
    ([3, 20] * u.W, "dB(mW)", []),
    ([1, 2] * u.Jy, "mag(AB)", []),
    ([20, 25] * u.ABmag, "dex(Jy)", []),
    ([1, 2] * u.hourangle, "deg", []),
]


@pytest.mark.parametrize(("x", "unit", "equivalencies"), CASES, ids=lambda case: str(case)[:24])
def test_matches_astropy_with_its_derivative(x, unit, equivalencies):
    with u.imperial.enable():
        unit = u.Unit(unit)
    expected = x.to_value(unit, equivalencies)

    def convert(q):
        return q.to(unit, equivalencies)

    np.testing.assert_allclose(convert(Quantity(x)).value, expected, rtol=1e-12)
    q = Quantity(jnp.asarray(x.value), x.unit)
    jit = jax.jit if np.abs(expected).max() < 1e38 else av.jit
    for result in (convert(q), jit(convert)(q)):
        assert isinstance(result.stored.leaf, jax.Array)
        assert result.unit == unit
        np.testing.assert_allclose(result.to_astropy().value, expected, rtol=2e-5)
    step = x.value * 1e-7
    slope = (
        u.Quantity(x.value + step, x.unit, subok=True).to_value(unit, equivalencies) - expected
    ) / step
    derivative = av.grad(lambda q: convert(q)[0])(q).to_astropy().value
    assert derivative[0] == pytest.approx(slope[0], rel=1e-3, abs=0)


def test_equivalency_with_a_traced_argument():
    @jax.jit
    def convert(flux, wavelength):
        velocity = wavelength[1].to("km/s", u.doppler_optical(wavelength[0]))
        return flux.to(F_LAMBDA, u.spectral_density(wavelength)), velocity

    flux, velocity = convert(Quantity(jnp.ones(2), "Jy"), Quantity(jnp.array([500, 600]), "nm"))
    np.testing.assert_allclose(flux.value, [1.19917e-12, 8.32757e-13], rtol=1e-5)
    assert velocity.value == pytest.approx(59958.49, rel=1e-5)


def test_an_equivalency_that_does_not_fit_names_both_units():
    with pytest.raises(u.UnitConversionError, match=r"'kg' \(mass\) and 'eV' \(energy"):
        Quantity(1, "kg").to("eV", u.spectral())
