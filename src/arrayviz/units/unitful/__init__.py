"""Units through code that was written for bare JAX arrays.

`guard` traces the function and marks the constants that have units. `inference` gives each value
of the jaxpr a unit, `rewriting` puts in the conversions, and `transform` runs the result: in wide
arithmetic if a constant takes part, as `arrayviz.units.range` describes.
"""

from arrayviz.units.unitful.errors import UnitError
from arrayviz.units.unitful.ode import diffeqsolve
from arrayviz.units.unitful.transform import unitful

__all__ = ["UnitError", "diffeqsolve", "unitful"]
