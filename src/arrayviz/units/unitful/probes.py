"""A check of the few facts about JAX's insides whose change could make unitful give a wrong value.

It runs once, and only on a JAX that is newer than those which the tests have seen.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from arrayviz.backends import Function
from arrayviz.units.quantity import Quantity
from arrayviz.units.unitful.errors import UnitError

NEWEST_TESTED_JAX = (0, 12)
# Takes a function, its arguments and its keyword arguments.
Runner = Callable[[Function, Any, Any], Any]

# A function, its argument, and the right result.
_PROBES: dict[str, tuple[Function, Quantity, Quantity]] = {
    "jnp.deg2rad": (jnp.deg2rad, Quantity(180, "deg"), Quantity(math.pi, "rad")),
    "jnp.rad2deg": (jnp.rad2deg, Quantity(math.pi, "rad"), Quantity(180, "deg")),
    "jnp.angle": (lambda x: jnp.angle(1j * x, deg=True), Quantity(1, "V"), Quantity(90, "deg")),
    "jnp.interp": (
        lambda x: jnp.interp(2 * x, x * jnp.array([1, 3]), jnp.array([0, 2])),
        Quantity(1e-19, "J"),
        Quantity(1),
    ),
    "jnp.percentile": (
        lambda q: jnp.percentile(jnp.array([0.0, 2.0]), q),
        Quantity(50, "%"),
        Quantity(1),
    ),
}


def failures(run: Runner) -> list[str]:
    """The names of the probes that give a wrong value. A refusal is no wrong value."""
    from astropy.table import Column

    column = Column([2.0], unit="km")
    by_vmap = lambda x: jax.vmap(lambda y: x * y)(column)[0]  # noqa: E731
    probes = _PROBES | {"table columns": (by_vmap, Quantity(1, "s"), Quantity(2, "km s"))}
    wrong = []
    for name, (function, argument, expected) in probes.items():
        with suppress(UnitError), jax.core.eval_context():
            result = Quantity(run(function, (argument,), {}))
            is_alike = result.unit.is_equivalent(expected.unit)
            wrong += [name] * (not (is_alike and np.isclose(result, expected, 1e-4)))
    return wrong


@cache
def check_new_jax(run: Runner) -> None:
    if jax.__version_info__[:2] > NEWEST_TESTED_JAX and (wrong := failures(run)):
        raise RuntimeError(
            f"av.unitful would give wrong values with JAX {jax.__version__}, for"
            f" {', '.join(wrong)}. Upgrade jupyterlab-arrayviz, or install JAX"
            f" {'.'.join(map(str, NEWEST_TESTED_JAX))}."
        )
