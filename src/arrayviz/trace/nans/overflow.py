"""The dtype or the units in which an overflow would not have happened."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from astropy import units

from arrayviz.jaxprs import primitives
from arrayviz.trace.nans.events import Event
from arrayviz.trace.nans.labels import is_inexact
from arrayviz.units.quantity import Quantity

OVERFLOW = "Overflow"
ENABLE_X64 = 'jax.config.update("jax_enable_x64", True)'
_WIDER = ("bfloat16", "float32", "float64")
_WIDER_COMPLEX = ("complex64", "complex128")
_IN_LOGARITHMS = "Work with logarithms, or subtract the maximum first, as logsumexp does."
# Magnitudes from 1e-3 to 1e3 gain nothing from another unit.
_MODERATE = 3


def widened(part: Any) -> Any:
    part = np.asarray(part)
    return part.astype(complex if part.dtype.kind == "c" else float) if is_inexact(part) else part


def overflow(event: Event, parts: Sequence[Any]) -> tuple[str, tuple[str, ...]] | None:
    """The reason and the advice, for an infinity whose operands' elements are `parts`."""
    if (magnitude := _true_magnitude(event, parts)) is None:
        return None
    dtype = np.asarray(event.value).dtype.name
    return overflow_of(event.place.primitive.name, dtype, magnitude, f": {ENABLE_X64}")


def overflow_of(
    name: str, dtype: str, magnitude: float, how_to_widen: str = ""
) -> tuple[str, tuple[str, ...]]:
    """The reason and the advice, for a result whose true size is `magnitude`, or NaN if unknown."""
    limit = f"{float(jnp.finfo(dtype).max):.3g}"
    advice = (_IN_LOGARITHMS,) * (name in ("exp", "exp2", "expm1", "reduce_prod", "cumprod"))
    if math.isnan(magnitude):
        return f"{OVERFLOW}: {dtype} ends at {limit}.", advice
    if math.isinf(magnitude):
        return f"{OVERFLOW}: {dtype} ends at {limit}, and no dtype would hold the result.", advice
    wider = [
        each
        for each in (_WIDER_COMPLEX if "complex" in dtype else _WIDER)
        if float(jnp.finfo(each).max) > max(magnitude, 2 * float(jnp.finfo(dtype).max))
    ]
    if (size := f"{magnitude:.3g}") == limit:
        size, limit = f"{magnitude:.6g}", f"{float(jnp.finfo(dtype).max):.6g}"
    reason = f"{OVERFLOW}: the result reaches {size}, and {dtype} ends at {limit}."
    if not wider:
        return reason, advice
    if wider[0] in ("float64", "complex128"):
        remedy = f"{wider[0]} would hold it{how_to_widen}."
    else:
        remedy = f"{' or '.join(wider[:-1])} would hold it."
    return reason, (remedy, *advice)


def _true_magnitude(event: Event, parts: Sequence[Any]) -> float | None:
    """The result's size in double precision. None for a primitive whose workings are unknown."""
    primitive, params = event.place.primitive, event.place.params
    if primitive.name in ("convert_element_type", "reduce_precision"):
        result = parts[0]
    elif primitive.name == "dot_general":
        result = np.cumsum(parts[0].ravel() * parts[1].ravel())
    elif primitive.name in ("reduce_sum", "cumsum"):
        result = np.cumsum(parts[0])
    elif primitive.name in ("reduce_prod", "cumprod"):
        result = np.cumprod(parts[0])
    elif primitive.name in primitives.ELEMENTWISE:
        with jax.enable_x64(True):
            result = np.asarray(primitive.bind(*parts, **_in_double(params)))
    elif primitive.name in _LINEAR:
        with jax.enable_x64(True):
            operands = map(widened, event.operands)
            result = np.asarray(primitive.bind(*operands, **_in_double(params)))
    else:
        return None
    return float(np.nanmax(np.abs(result), initial=0))


_LINEAR = ("conv_general_dilated", "fft", "reduce_window_sum", "triangular_solve")


def _in_double(params: Any) -> dict[str, Any]:
    narrowing = ("out_dtype", "preferred_element_type")
    return {key: None if key in narrowing else value for key, value in params.items()}


def in_larger_units(
    arguments: dict[str, Any], is_finite: Callable[[dict[str, Any]], bool]
) -> tuple[str, ...]:
    """Advice to give the quantities in units of their own size, if that is seen to work."""
    changes = []

    def convert(name: str, path: Any, leaf: Any) -> Any:
        if not isinstance(leaf, Quantity) or (unit := _fitting_unit(leaf)) is None:
            return leaf
        changes.append(f"{name}{jax.tree_util.keystr(path)} in {unit}")
        return Quantity(leaf.to_value(unit), unit)

    # The function may insist on its units, and then there is no advice to give.
    with suppress(Exception):
        converted = {
            name: jax.tree.map_with_path(
                lambda path, leaf, name=name: convert(name, path, leaf),  # type: ignore[misc]
                tree,
                is_leaf=lambda node: isinstance(node, Quantity),
            )
            for name, tree in arguments.items()
        }
        if changes and is_finite(converted):
            return (f"With {' and '.join(changes)}, the result is finite.",)
    return ()


def _fitting_unit(quantity: Quantity) -> Any:
    peak = float(np.abs(quantity.to_astropy().value).max(initial=0))
    if not 0 < peak < math.inf or abs(math.log10(peak)) <= _MODERATE:
        return None

    def distance(unit: Any) -> float:
        return abs(math.log10(peak * quantity.unit.to(unit)))

    named = sorted(quantity.unit.find_equivalent_units(), key=str)
    if named and distance(best := min(named, key=distance)) <= _MODERATE:
        return best
    return units.Unit(10.0 ** round(math.log10(peak)) * quantity.unit)
