"""The axes of the error ellipsoid, to nearly the precision of the dtype.

A float32 Hessian of two parameters with a correlation of 0.9999999 has no digit left for its
inverse. So that one is only a guess at the axes, and the curvature is measured again along them,
where it is near 1 and loses nothing to cancellation. Matrices are combined on the host, in float64.
"""

import math
from typing import NoReturn

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.units.covariance.objective import Objective

_MOST_PASSES = 6
# A parameter at 0 tells nothing of its scale, which is searched for in steps of this factor.
_SCALE_STEP, _SCALE_TRIES = 2.0**40, 3
# One error from the minimum, the function is 0.5 higher. At this much, the error is meaningless.
_WALL = 1000
_AXES_CHECKED = 4
_MOST_NAMED = 4


def curvature_of(objective: Objective) -> tuple[Values, Values]:
    """`axes`, such that the covariance is `axes @ axes.T`, and the step to the minimum.

    Both are in the objective's scales.
    """
    level = objective.value_at(np.zeros(len(objective.names)))
    if not math.isfinite(level):
        raise ValueError(f"The negative log-likelihood is {level} at these parameters.")
    gradient, hessian = _derivatives(objective)
    # The errors that each parameter would have if all others were known.
    alone = abs(np.diag(hessian)) ** -0.5
    axes = _whitened(objective, hessian, alone)
    slopes = axes.T @ gradient
    # How many errors the rounding of the parameters alone may be worth.
    rounding = np.linalg.norm(objective.precisions * objective.values / objective.scales / alone)
    _check_axes(objective, axes, alone, level + _WALL + rounding**2)
    # The true parameters of n numbers are typically √n errors from the best fit.
    if (distance := np.linalg.norm(slopes)) > 3 + math.sqrt(len(slopes)) + rounding:
        raise ValueError(
            f"This is no minimum: one lies about {distance:.3g} errors away, along"
            f" {_named(objective, axes @ slopes / alone)}. Fit further first."
        )
    return axes, -axes @ slopes


def _derivatives(objective: Objective) -> tuple[Values, Values]:
    """The gradient and the Hessian, in scales in which the dtype holds them."""
    count = len(objective.names)
    for _ in range(_SCALE_TRIES):
        gradient, hessian = objective.derivatives(np.eye(count))
        sizes = abs(np.diag(hessian))
        is_flat, is_steep = sizes < _SCALE_STEP**-2, ~(sizes < _SCALE_STEP**2)
        if not (is_flat | is_steep).any():
            break
        objective.rescale(np.select([is_flat, is_steep], [_SCALE_STEP, 1 / _SCALE_STEP], 1))
    else:
        if not is_steep.any():
            raise ValueError(
                f"The Hessian is singular: the function has no curvature in"
                f" {_named(objective, is_flat)}. Leave out what the data do not determine."
            )
    if (is_bad := is_steep | ~np.isfinite(gradient + hessian.sum(0))).any():
        raise ValueError(
            f"The derivatives in {_named(objective, is_bad)} are not finite."
            " av.first_nan(av.grad(f), params) may show where that starts."
        )
    return gradient, hessian


def _whitened(objective: Objective, hessian: Values, alone: Values) -> Values:
    """Axes along which the Hessian is the identity."""
    precision = objective.precisions.max()
    axes: Values = np.diag(alone)
    measured = hessian * np.outer(alone, alone)
    for _ in range(_MOST_PASSES):
        curvatures, turn = np.linalg.eigh(measured / 2 + measured.T / 2)
        axes = axes @ turn / np.sqrt(np.maximum(abs(curvatures), precision))
        lengths = np.linalg.norm(axes / alone[:, None], axis=0)
        # Along an axis this long, the parameters' effects cancel down to their rounding.
        if lengths.max() * precision > 0.05:
            break
        if (abs(abs(curvatures) - 1) < 0.5).all():
            if curvatures[0] < 0:
                raise ValueError(
                    "This is no minimum: the Hessian is not positive, and the function curves down"
                    f" along {_named(objective, axes[:, 0] / alone)}. Check the function's sign,"
                    " that the fit has converged, and that the data determine each parameter."
                )
            return np.asarray(axes)
        axes = axes.astype(objective.dtype).astype(float)
        measured = axes.T @ objective.derivatives(axes)[1]
    _refuse_degenerate(objective, axes[:, lengths.argmax()] / alone)


def _check_axes(objective: Objective, axes: Values, alone: Values, ceiling: float) -> None:
    """Refuses a valley that bends, as that of a product `a * b` does.

    Its Hessian is singular only on the valley's floor, which no fit lands on exactly.
    """
    directions, lengths, _ = np.linalg.svd(axes / alone[:, None])
    for direction, length in zip(directions.T[:_AXES_CHECKED], lengths, strict=False):
        step = direction * length * alone
        if all(_is_above(objective, sign * step, ceiling) for sign in (1, -1)):
            _refuse_degenerate(objective, direction)


def _is_above(objective: Objective, change: Values, ceiling: float) -> bool:
    try:
        return objective.value_at(change) > ceiling
    except ValueError:
        # The function may refuse what is outside its domain, such as a negative width.
        return False


def _refuse_degenerate(objective: Objective, direction: Values) -> NoReturn:
    advice = " Or turn on 64-bit JAX, if they differ only faintly." * (objective.dtype != float)
    raise ValueError(
        "The Hessian is singular, or too nearly so for errors, along"
        f" {_named(objective, direction)}: the data do not determine each. Hold one fixed, or"
        f" centre the data.{advice}"
    )


def _named(objective: Objective, direction: Values) -> str:
    """The parameters that take a large part in a direction."""
    sizes = abs(direction.astype(float))
    names = [objective.names[i] for i in np.flatnonzero(sizes >= 0.2 * sizes.max())]
    if len(names) > _MOST_NAMED:
        names[_MOST_NAMED - 1 :] = [f"{len(names) - _MOST_NAMED + 1} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
