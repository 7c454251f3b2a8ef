"""The pickled form of a quantity, which every later release must open.

It names `arrayviz.Quantity`, and for FLOP, token and param `vocabulary.names.unit_named` too. It
holds one dict:

    format   1
    value    a Python number or a NumPy array
    library  the library that the value returns to: "numpy", "jax", "torch", "dpnp" or "cupy"
    traits   if present, what else that library restores, such as requires_grad
    unit     the unit's name, or astropy's own pickle of a unit that its name does not restore
    scale    the float by which `value` is still to be multiplied
"""

import pickle
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

import astropy.units as u
from astropy.units import imperial

from arrayviz.backends import HOST, library_named, library_of
from arrayviz.units.range.eager import of_scaled_leaf, scale_of
from arrayviz.units.tags import Tag, Tagged, Unit, tag_of

FORMAT = 1


def dump(quantity: Tagged) -> dict[str, Any]:
    leaf = quantity._leaf
    library = library_of((leaf,))
    return {
        "format": FORMAT,
        "value": leaf if library is HOST else library.to_host(leaf),
        "library": library.name,
        "traits": library.traits(leaf),
        "unit": _stored_unit(quantity._tag),
        "scale": scale_of(quantity),
    }


@lru_cache(256)
def _stored_unit(tag: Tag) -> Any:
    name = str(tag.unit)
    parsed = _unit_named(name)
    exact = type(parsed) is not u.UnrecognizedUnit and tag_of(parsed).key == tag.key
    return name if exact and tag_of(parsed).logarithmic == tag.logarithmic else tag.unit


@lru_cache(256)
def _unit_named(name: str) -> Unit:
    """Names are astropy's own, in which "mph" is a milliphoton, and not those that people type."""
    # Only the built-in units count, since the reader may not have enabled any others.
    built_in = [u.si, u.cgs, u.astrophys, u.misc, u.photometric, u.function.units, imperial]
    with u.set_enabled_units(built_in):
        return u.Unit(name, parse_strict="silent")


def load(state: dict[str, Any]) -> Any:
    if state["format"] > FORMAT:
        raise pickle.UnpicklingError(
            f"This Quantity was saved in format {state['format']}, and this arrayviz reads up to"
            f" format {FORMAT}. Upgrade jupyterlab-arrayviz."
        )
    # Without its library, the value stays on the host.
    library = library_named(state["library"]) if find_spec(state["library"]) else HOST
    leaf = library.restored(state["value"], **state.get("traits", {}))
    unit = state["unit"]
    tag = tag_of(_unit_named(unit) if isinstance(unit, str) else unit)
    return of_scaled_leaf(leaf, state["scale"], tag)
