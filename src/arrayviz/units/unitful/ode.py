"""Differential equations with units, solved by diffrax."""

from typing import Any

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np

from arrayviz.backends import Function
from arrayviz.units.dispatch.custom import as_quantity
from arrayviz.units.operands import has_unit, is_quantity
from arrayviz.units.tags import relabelled, tag_of, wrap
from arrayviz.units.unitful.transform import unitful


def diffeqsolve(
    field: Function,
    y0: Any,
    ts: Any,
    args: Any = None,
    *,
    rtol: float = 1e-5,
    atol: Any = None,
    solver: Any = None,
    **options: Any,
) -> Any:
    """The states of an ordinary differential equation at the times `ts`, solved by diffrax.

    Args:
        field: `field(t, y, args)` is dy/dt. It is written for bare arrays.
        y0: The state at `ts[0]`: a pytree of quantities.
        ts: The times, as a quantity.
        args: Passed on to `field`. It may hold quantities.
        rtol: The relative tolerance.
        atol: The absolute tolerances, as a pytree like `y0`. By default each part gets `rtol`
            times its largest initial value, or for a part that starts at zero, times the change
            that its initial rate would bring.
        solver: A solver of diffrax, by default `diffrax.Tsit5()`.
        **options: Those of `diffrax.diffeqsolve`.

    >>> decay = lambda t, mass, lifetime: -mass / lifetime
    >>> masses = diffeqsolve(decay, 1 * u.kg, [0, 1] * u.hr, 60 * u.min)
    >>> print(f"{masses[-1]:.3f}")
    0.368 kg
    """
    import diffrax

    structure: Any
    parts, structure = jax.tree.flatten(y0, is_leaf=is_quantity)
    ts = as_quantity(ts)
    if ts.ndim != 1 or len(ts) < 2:
        raise ValueError("ts must be an array of at least two times, of which the first is y0's.")
    start, span = ts[0], ts[-1] - ts[0]

    def changes(t: Any, y: Any, args: Any, span: Any) -> list[Any]:
        rates = structure.flatten_up_to(field(t, structure.unflatten(y), args))
        return [rate * span for rate in rates]

    if atol is None:
        scales = unitful(_typical)(parts, unitful(changes)(start, parts, args, span))
        scales = list(map(_nonzero, scales))
    else:
        scales = [each / rtol for each in structure.flatten_up_to(atol)]

    # diffrax sees numbers near 1 alone, so one tolerance serves parts in any units.
    def field_of_numbers(s: Any, z: Any, args: Any, start: Any, span: Any, scales: Any) -> Any:
        y = [each * scale for each, scale in zip(z, scales, strict=True)]
        return _numbers(changes(start + s * span, y, args, span), y, scales)

    def term(s: Any, z: Any, _: Any) -> list[Any]:
        return list(map(_bare, unitful(field_of_numbers)(s, z, args, start, span, scales)))

    solution = diffrax.diffeqsolve(
        diffrax.ODETerm(term),
        solver or diffrax.Tsit5(),
        0.0,
        1.0,
        None,
        list(map(_bare, unitful(_numbers)(parts, parts, scales))),
        saveat=diffrax.SaveAt(ts=jnp.clip(_bare((ts - start) / span), 0, 1)),
        stepsize_controller=diffrax.PIDController(rtol=rtol, atol=rtol),
        **options,
    )
    states = [scale * z for scale, z in zip(scales, solution.ys, strict=True)]
    return structure.unflatten(
        [
            s.to(part.unit) if has_unit(part) else _bare(s)
            for s, part in zip(states, parts, strict=True)
        ]
    )


def _typical(parts: Any, changes: Any) -> list[Any]:
    peaks = [(jnp.abs(a).max(), jnp.abs(b).max()) for a, b in zip(parts, changes, strict=True)]
    return [jax.lax.stop_gradient(jnp.where(a > 0, a, b)) for a, b in peaks]


def _nonzero(scale: Any) -> Any:
    """A part that starts at zero and at rest has only its unit to go by."""
    if not has_unit(scale):
        return jnp.where(scale > 0, scale, 1)
    return np.where(scale > 0, scale, wrap(1.0, scale._tag))


def _numbers(values: Any, like: Any, scales: Any) -> list[Any]:
    # Choosing between the two checks the unit, and gives the value in that of the state.
    triples = zip(values, like, scales, strict=True)
    return [jnp.where(False, other, value) / scale for value, other, scale in triples]


def _bare(ratio: Any) -> Any:
    """A ratio of like things as a plain array. It may have radians left over."""
    if not has_unit(ratio):
        return jnp.asarray(ratio)
    return jnp.asarray(relabelled(ratio, tag_of(u.Unit(ratio._tag.size))).to_value(u.one))
