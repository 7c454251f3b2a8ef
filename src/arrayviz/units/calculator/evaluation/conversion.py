"""What `to` does: by a factor if there is one, or else by the one equivalency that fits."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import astropy.units as u
from astropy.constants import N_A

from arrayviz.units.calculator.evaluation import temperature
from arrayviz.units.calculator.kinds import kind_of
from arrayviz.units.calculator.values import (
    by_spelling,
    dimensions,
    is_logarithmic,
    is_plain,
    is_surface_brightness,
)
from arrayviz.units.quantity import Quantity
from arrayviz.units.vocabulary import has_step, is_point, step_of

# What can follow `with`, and an example of the argument of those that need one.
EQUIVALENCIES = {
    **dict.fromkeys(
        [
            "spectral",
            "temperature",
            "temperature_energy",
            "mass_energy",
            "parallax",
            "molar_mass_amu",
            "magnetic_flux_field",
            "dimensionless_angles",
            "logarithmic",
            "doppler_redshift",
            "reciprocal",
            "molar",
        ],
        "",
    ),
    **dict.fromkeys(("doppler_radio", "doppler_optical", "doppler_relativistic"), "1420.4 MHz"),
    "spectral_density": "500 nm",
    "brightness_temperature": "100 GHz",
    "thermodynamic_temperature": "100 GHz",
    "beam_angular_area": "2 arcsec^2",
    "pixel_scale": "0.2 arcsec/pix",
    "plate_scale": "10 arcsec/mm",
    "zero_point_flux": "3631 Jy",
}
_PER_SECOND = u.cycle / u.s
_AVOGADRO = Quantity(float(N_A.value), N_A.unit)


@cache
def _standard() -> dict[str, Any]:
    names = ("spectral", "mass_energy", "temperature_energy", "molar_mass_amu", "parallax")
    return {
        **{name: getattr(u, name)() for name in (*names, "magnetic_flux_field")},
        "dimensionless_angles": [(u.rad, u.one), (u.sr, u.one)],
        "cycles": [(_PER_SECOND, u.Hz), (_PER_SECOND**-1, u.s)],
    }


def _physical(unit: Any) -> Any:
    return unit.physical_unit if is_logarithmic(unit) else unit


@by_spelling
def _fitting(source: Any, target: Any) -> tuple[str, ...]:
    return tuple(_each_fitting(source, target))


def _each_fitting(source: Any, target: Any) -> Iterator[str]:
    source, target = _physical(source), _physical(target)
    names = " ".join(str(base) for unit in (source, target) for base in unit.bases)
    for name, equivalency in _standard().items():
        # Not every length is a star's distance, and rad/s is too often mistaken for Hz.
        if name == "parallax" and "pc" not in names and "lyr" not in names:
            continue
        if name == "cycles" and "cycle" not in names and "rpm" not in names:
            continue
        for first, second, *_ in equivalency:
            if any(
                source.is_equivalent(start, None) and target.is_equivalent(end, None)
                for start, end in ((first, second), (second, first))
            ):
                yield name
                break


@by_spelling
def _arc_angle(source: Any, target: Any) -> Any:
    """rad or rad², if an angle times a distance is asked for as a length, a speed or the like."""
    if is_logarithmic(source) or is_logarithmic(target):
        return None
    whole = dimensions(target)
    if whole.get(u.m, 0) <= 0 or u.rad in whole:
        return None
    return next((each for each in (u.rad, u.sr) if source.is_equivalent(target * each, None)), None)


def _molar(quantity: Quantity, target: Any) -> Quantity:
    """Between what one particle has and what a mole of them has."""
    source = quantity.unit
    if _is_molar(source) and not _is_molar(target):
        return (quantity / _AVOGADRO).to(target, _standard()["spectral"])  # type: ignore[no-any-return]
    if _is_molar(target) and not _is_molar(source):
        return (quantity.to(target * u.mol, _standard()["spectral"]) * _AVOGADRO).to(target, None)  # type: ignore[no-any-return]
    raise u.UnitConversionError("Just one of the two must be per mole.")


def _is_molar(unit: Any) -> bool:
    powers = dimensions(_physical(unit))
    return powers.get(u.mol) == -1 and len(powers) > 1


def _reciprocal(quantity: Quantity, target: Any) -> Quantity:
    return (1 / quantity).to(target, None)  # type: ignore[no-any-return]


# The equivalencies that astropy lacks, since they hold between units of any kind.
OWN = {"molar": _molar, "reciprocal": _reciprocal}


@by_spelling
def _own_fitting(source: Any, target: Any, is_formula: bool) -> str | None:
    """A formula that comes out upside down, or per mole, more likely has a slip in it."""
    if is_logarithmic(source) or is_logarithmic(target) or is_plain(source):
        return None
    if source.is_equivalent(target**-1, None) and not is_formula:
        return "reciprocal"
    return "molar" if _is_molar(target) or (_is_molar(source) and not is_formula) else None


def convert(
    quantity: Quantity,
    target: Any,
    using: Any,
    used: Callable[[str], None],
    is_formula: bool = False,
) -> Quantity:
    """`used` hears of an equivalency that was not asked for. Raises UnitConversionError."""
    source = quantity.unit
    if is_point(source) or is_point(target):
        if has_step(source) or has_step(target):
            return quantity.to(target, None)
        if source is not target:
            used("temperature")
        if not temperature.is_temperature(source):
            quantity = convert(quantity, u.K, using, used)
        elif not temperature.is_temperature(target):
            return convert(temperature.on_scale(quantity, u.K), target, using, used)
        return temperature.on_scale(quantity, target)
    if is_surface_brightness(source) and source != target:
        raise ValueError(
            "A magnitude does not scale with the area. Subtract 2.5 log10 of the ratio of the areas"
        )
    if using is not None:
        return using(quantity, target) if callable(using) else quantity.to(target, using)
    try:
        return quantity.to(target, None)
    except u.UnitConversionError:
        if (angle := _arc_angle(source, target)) is not None:
            used("dimensionless_angles")
            return (quantity / angle).to(target, None)  # type: ignore[no-any-return]
        fitting = _fitting(source, target)
        if not fitting and (name := _own_fitting(source, target, is_formula)):
            used(name)
            return OWN[name](quantity, target)
        if len(fitting) != 1:
            raise
    used(fitting[0])
    return quantity.to(target, _standard()[fitting[0]])


@by_spelling
def advice(source: Any, target: Any) -> str:
    """What to try when there is no conversion."""
    source, target = (step_of(_physical(unit)) for unit in (source, target))
    if is_plain(source):
        return "Give the number a unit. For inches before another unit, write inch."
    if any(_fitting(source, u.eV)) and any(_fitting(u.eV, target)):
        return "Convert by way of energy: add to eV before the last to."
    for name in ("spectral_density", "doppler_radio", "brightness_temperature"):
        if source.is_equivalent(target, getattr(u, name)(1 * u.GHz)):
            return f"Name an equivalency, as in: with {name}({EQUIVALENCIES[name]})"
    if source.is_equivalent(target**-1, None):
        return "One is the reciprocal of the other. Check the formula, or add: with reciprocal"
    ratio = (target / source).decompose()
    if ratio.bases == [u.rad]:
        return "An angle is missing on one side. Multiply or divide by rad, or by cycle for turns."
    if ratio.bases == [u.mol]:
        verb = "Multiply" if ratio.powers[0] < 0 else "Divide"
        return f"{verb} by N_A to go between moles and particles, or add: with molar"
    for verb, unit in (("Multiply", ratio), ("Divide", ratio**-1)):
        if (kind := kind_of(unit)) and sum(unit.powers) > 0:
            return f"{verb} by a quantity of {kind}, or choose another unit."
    if kind := kind_of(ratio) or kind_of(ratio**-1):
        return f"The two differ by a factor of {kind}."
    return "Choose a unit of the same kind, or si."
