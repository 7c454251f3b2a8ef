"""Quantity as a JAX pytree: one leaf, with the unit and any pending scale as metadata."""

from typing import Any

import jax
import numpy as np

from arrayviz.units import scaling
from arrayviz.units.interop.callers import can_rescale, is_waiting, keeps_any_structure
from arrayviz.units.libraries import SINGLE, is_inexact, jax_products, library_for, limits_of
from arrayviz.units.tags import Tag, Tagged, TreeKey

_DOUBLES = frozenset((float, complex, np.ndarray, np.float64, np.complex128))
# A traced result takes a factor within this at once, which spares a later pass over memory.
_HARMLESS = 2.0**20
_VALUE = jax.tree_util.GetAttrKey("value")


def settled(leaf: Any, tag: Tag) -> tuple[Any, Tag]:
    """The leaf and tag that JAX sees.

    Carries, branches and optimiser states must agree in structure, so a pending scale is applied
    unless it is extreme, or leaves `jit` or `vmap` with values that cannot be checked yet. Host
    values that float32 cannot hold gain one. A leaf need not be an array: JAX puts shardings, axes
    and placeholders there.
    """
    if type(leaf) is float and not tag.pending and SINGLE.holds(abs(leaf)):
        return leaf, tag
    library = library_for(type(leaf))  # type: ignore[arg-type]
    if library is None or isinstance(leaf, int):
        return leaf, tag
    if hasattr(leaf, "dtype") and not is_inexact(leaf.dtype):
        return leaf, tag
    narrowed = type(leaf) in _DOUBLES and not jax.config.jax_enable_x64  # type: ignore[attr-defined]
    limits = limits_of(library.dtype(leaf))
    if narrowed and limits.max > SINGLE.max:
        limits = SINGLE
        leaf, tag = scaling.fitted(leaf, tag, limits)
    product = jax_products.needing_range(leaf, 1.0)
    if product and tag.pending and can_rescale() and keeps_any_structure():
        leaf, *rest = jax_products.rescaled(leaf, product, tag.scale, tag.typical, leaving=True)
        tag = tag.scaled(*rest)
    if not tag.pending or limits.is_extreme(tag.scale):
        return leaf, tag
    if library.unreadable(leaf) == "deleted" or not can_rescale():
        return leaf, tag
    far = not scaling.within(tag.scale, min(limits.moderate, _HARMLESS))
    if far and library.is_traced(leaf) and keeps_any_structure():
        return leaf, tag
    peak = library.peak(leaf) or 0
    if limits.holds(peak * tag.scale):
        return library.multiply(leaf, tag.scale), tag.plain
    # Make the scale extreme, so that it also survives where the values are traced.
    shift = 4 * limits.large if tag.scale > 1 else limits.small / 4
    shift = scaling.power_of_two(peak * tag.scale) if limits is SINGLE else shift
    return library.multiply(leaf, tag.scale / shift), tag.scaled(shift)


def register(quantity: type[Tagged]) -> None:
    new = object.__new__

    def flatten(q: Tagged) -> tuple[tuple[Any], TreeKey]:
        leaf, tag = q._leaf, q._tag
        # Who only waits for the leaf would throw a rescaled one away.
        if (tag.pending or type(leaf) in _DOUBLES) and not is_waiting():
            leaf, tag = settled(leaf, tag)
        return (leaf,), tag.key

    def flatten_with_keys(q: Tagged) -> tuple[tuple[Any], TreeKey]:
        (leaf,), key = flatten(q)
        return ((_VALUE, leaf),), key

    def unflatten(key: TreeKey, leaves: Any) -> Tagged:
        q = new(quantity)
        (q._leaf,) = leaves
        q._tag = key.tag
        q._peak = 0.0
        return q

    jax.tree_util.register_pytree_with_keys(quantity, flatten_with_keys, unflatten, flatten)
