"""Indexing, and the `.at[]` updates that stand in for assignment."""

from dataclasses import replace
from typing import Any

import numpy as np

from arrayviz.backends import HOST, Library, library_for, library_of, on_host
from arrayviz.backends.dtypes import Array
from arrayviz.units import rules
from arrayviz.units.dispatch.by_signature import unified
from arrayviz.units.dispatch.calls import as_operand, execute
from arrayviz.units.dispatch.conversion import convert
from arrayviz.units.dispatch.slots import Call, Slot, as_number, rule_tags
from arrayviz.units.operands import leaves_in
from arrayviz.units.range import spans
from arrayviz.units.range.plans import Plan
from arrayviz.units.tags import ONE, Tagged, tagged

_FIRST = [((0,), 1)]


def _checked(index: Any) -> Any:
    parts = index if type(index) is tuple else (index,)
    if any(isinstance(part, Tagged) for part in parts):
        raise TypeError(
            "An index is an integer or a mask, not a Quantity. Compare it, as in q > 0."
        )
    return np.array(index) if type(index) is list else index


def _placed(library: Library, leaf: Array, index: Any) -> Array:
    """The leaf as an array, in the library of the index if that is a device array."""
    if not on_host(leaf):
        return leaf
    return np.asarray(leaf) if library is HOST else library.beside(leaf, leaves_in(index))


def _plan_selection(call: Call, slot: Slot, index: Any) -> Plan:
    def select(leaf: Array, index: Any) -> Array:
        return call.library.select(_placed(call.library, leaf, index), index)

    return call.plan((slot, index), slot.tag, function=select, powers=_FIRST)


def select(quantity: Tagged, index: Any) -> Any:
    """`quantity[index]`."""
    leaf, index = quantity._leaf, _checked(index)
    library = library_for(type(leaf))  # type: ignore[arg-type]
    if library and library is not HOST and quantity._twin is None:
        # Indices vary too much for a cached plan to pay.
        result = library.select(leaf, index)
        if library.is_traced(result) == library.is_traced(leaf):
            return tagged(result, quantity._tag, None, quantity._span)
    return execute("getitem", _plan_selection, (quantity, index), {})


def _plan_get(call: Call, slot: Slot, index: Any, *fill: Slot, **options: Any) -> Plan:
    def get(leaf: Array, index: Any, *fill: Array) -> Array:
        at = _placed(call.library, leaf, index).at[index]
        if not fill:
            return at.get(**options)
        # JAX takes only a fill value that is a plain number, so the places are filled afterwards.
        is_inside = call.library.function("ones_like")(leaf, bool).at[index]
        where = call.library.function("where")
        return where(is_inside.get(fill_value=False, **options), at.get(**options), fill[0])

    (slot, *rest), tag = unified(call.name, [slot, *fill])
    return call.plan((slot, index, *rest), tag, function=get, powers=_FIRST)


def _plan_update(call: Call, slot: Slot, index: Any, values: Slot, **options: Any) -> Plan:
    operation, tag = call.name.removeprefix(".at[]."), slot.tag or ONE
    growth = None
    if operation in ("multiply", "divide", "power"):
        rules.linear(call.name, tag)
        values = as_number(call.name, values)
        growth = spans.polynomial([(range(len(call.kinds)), 2)])
    elif operation in ("add", "subtract"):
        # Only a step keeps the unit: mag may be added to mag(AB).
        if values.tag and values.tag.is_point:
            values = replace(values, tag=rules.step(values.tag))
        tags = rule_tags([replace(slot, tag=rules.step(tag)), values])
        values = values.times(rules.same(call.name, *tags).factors[1])
        growth = spans.total
    else:
        (slot, values), _ = unified(call.name, [slot, values])

    def update(leaf: Array, index: Any, values: Array) -> Array:
        return call.library.update(leaf, index, operation, values, **options)

    return call.plan((slot, index, values), tag, growth, function=update, powers=_FIRST)


class At:
    """`q.at[index]`, with the methods of `jax.Array.at`. Each returns a new Quantity."""

    __slots__ = ("_index", "_quantity")

    def __init__(self, quantity: Tagged, index: Any = ...) -> None:
        self._quantity = quantity
        self._index = index

    def __getitem__(self, index: Any) -> "At":
        return At(self._quantity, _checked(index))

    def get(self, *, fill_value: Any = None, **options: Any) -> Any:
        if library_of((self._quantity._leaf, *leaves_in(self._index))).name != "jax":
            if options:
                raise TypeError(f".at[] takes {', '.join(options)} only for a JAX array.")
            return select(self._quantity, self._index)
        fill = () if fill_value is None else (as_operand(fill_value),)
        return execute(".at[].get", _plan_get, (self._quantity, self._index, *fill), options)

    def set(self, values: Any, **options: Any) -> Any:
        return self._update("set", values, options)

    def add(self, values: Any, **options: Any) -> Any:
        return self._update("add", values, options)

    def subtract(self, values: Any, **options: Any) -> Any:
        return self._update("subtract", values, options)

    def min(self, values: Any, **options: Any) -> Any:
        return self._update("min", values, options)

    def max(self, values: Any, **options: Any) -> Any:
        return self._update("max", values, options)

    def multiply(self, values: Any, **options: Any) -> Any:
        return self._update("multiply", values, options)

    def divide(self, values: Any, **options: Any) -> Any:
        return self._update("divide", values, options)

    def power(self, values: Any, **options: Any) -> Any:
        rules.dimensionless(".at[].power", self._quantity._tag)
        return At(convert(self._quantity, ONE), self._index)._update("power", values, options)

    def apply(self, function: Any, **options: Any) -> Any:
        return self.set(function(self.get()), **options)

    def _update(self, operation: str, values: Any, options: dict[str, Any]) -> Any:
        arguments = self._quantity, self._index, as_operand(values)
        return execute(f".at[].{operation}", _plan_update, arguments, options)
