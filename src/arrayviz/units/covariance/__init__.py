"""The error bars of a fit, from the curvature of its negative log-likelihood."""

from typing import Any

import numpy as np

from arrayviz.backends import Function
from arrayviz.units.covariance.curvature import curvature_of
from arrayviz.units.covariance.objective import Objective
from arrayviz.units.covariance.records import Covariance

__all__ = ["Covariance", "covariance"]


def covariance(f: Function, params: Any) -> Covariance:
    """Each parameter of a fit as value ± error in its own unit, with the correlations.

    Args:
        f: The negative log-likelihood, a function of `params` that JAX can differentiate twice.
            For least squares it is half of χ².
        params: Where `f` is least: a quantity, an array, a number, or a pytree of those.

    The covariance is the inverse of the Hessian. It raises ValueError, and names the parameters,
    if the data do not determine them or this is no minimum.

    >>> seen = Quantity(jnp.array([9.0, 10.0, 11.0, 10.0]), "m")
    >>> def misfit(p):
    ...     return 0.5 * np.sum(((seen - p["length"]) / Quantity(50, "cm")) ** 2)
    >>> print(f"{covariance(misfit, {'length': Quantity(10, 'm')}).errors['length']:.2f}")
    0.25 m
    """
    objective = Objective(f, params)
    axes, shift = curvature_of(objective)
    # Not through the variances, which can leave even float64's range.
    sizes = np.linalg.norm(axes, axis=1)
    directions = axes / sizes[:, None]
    correlation = np.clip(directions @ directions.T, -1, 1)
    np.fill_diagonal(correlation, 1)
    errors = sizes * objective.scales
    return Covariance(
        errors=objective.as_steps(errors),
        correlation=correlation,
        names=objective.names,
        units=objective.units,
        flat_values=objective.values,
        flat_errors=errors,
        offsets=shift / sizes,
    )
