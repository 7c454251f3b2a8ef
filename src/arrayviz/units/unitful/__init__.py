"""Units through code that was written for bare JAX arrays.

`guard` traces the function and marks the constants that have units. `inference` gives each value
of the jaxpr a unit, `working` chooses where to convert, `rewriting` puts in the conversions, and
`transform` runs the result, through `centring` if its arguments may be extreme.
"""

from arrayviz.units.unitful.errors import UnitError
from arrayviz.units.unitful.ode import diffeqsolve
from arrayviz.units.unitful.transform import unitful

__all__ = ["UnitError", "diffeqsolve", "unitful"]
