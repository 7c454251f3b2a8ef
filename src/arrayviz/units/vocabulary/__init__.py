"""The names of units, for `Quantity`, the viewer and the calculator alike.

`spellings` has the tables, `names` looks one name up in them, `conventions` has the habits of data
files, and `parsing` reads a whole unit. Nothing here imports more than astropy.
"""

from arrayviz.units.vocabulary.names import unit_named
from arrayviz.units.vocabulary.parsing import parse_unit
from arrayviz.units.vocabulary.temperature import (
    DELTA_C,
    DELTA_F,
    has_step,
    is_point,
    step_of,
    with_steps,
)

__all__ = [
    "DELTA_C",
    "DELTA_F",
    "has_step",
    "is_point",
    "parse_unit",
    "step_of",
    "unit_named",
    "with_steps",
]
