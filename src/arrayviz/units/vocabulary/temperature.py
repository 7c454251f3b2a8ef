"""Degrees Celsius and Fahrenheit, whose zero is not nothing.

°C and °F are *points* on a scale. Δ°C and Δ°F are *steps* along it, and convert by a factor.
"""

import astropy.units as u
from astropy.units import imperial

from arrayviz.units.vocabulary.names import Unit, exactly

DELTA_C: u.NamedUnit = exactly("Δ°C")
DELTA_F: u.NamedUnit = exactly("Δ°F")


def is_point(unit: Unit) -> bool:
    """Whether it is °C or °F."""
    return unit is u.deg_C or unit is imperial.deg_F


def step_of(unit: Unit) -> Unit:
    """Δ°C for °C, Δ°F for °F, and any other unit as it is."""
    return DELTA_C if unit is u.deg_C else DELTA_F if unit is imperial.deg_F else unit


def has_step(unit: Unit) -> bool:
    """Whether Δ°C or Δ°F is in the unit. `==` cannot tell, since Δ°C equals K."""
    # By name, because unpickling makes a copy.
    return any(base.name in (DELTA_C.name, DELTA_F.name) for base in getattr(unit, "bases", ()))


def with_steps(unit: Unit) -> Unit:
    """In a compound such as J/(kg °C), a degree is a step. A lone °C stays a point."""
    if is_point(unit) or not any(map(is_point, getattr(unit, "bases", ()))):
        return unit
    if unit.powers == [1] and unit.scale == 1:
        return unit.bases[0]
    return u.CompositeUnit(unit.scale, [step_of(base) for base in unit.bases], unit.powers)
