"""Indexing, and the `.at[]` updates that stand in for assignment."""

from typing import Any

from arrayviz.units import rules, scaling
from arrayviz.units.dispatch.ufuncs import one_zero_point
from arrayviz.units.libraries import HOST, PYTHON_NUMBERS, library_of, on_host
from arrayviz.units.operands import as_float, leaves_in, rule_tags, split
from arrayviz.units.tags import ONE, Tag, Tagged, wrap


def indexable(quantity: Tagged, index: Any) -> tuple[Any, Tag]:
    """The leaf and tag, in the library of the index if that is a device array."""
    leaf, tag = quantity._leaf, quantity._tag
    if isinstance(index, Tagged) or (type(index) is tuple and Tagged.public in map(type, index)):
        raise TypeError(
            "An index is an integer or a mask, not a Quantity. Compare it, as in q > 0."
        )
    if not on_host(leaf):
        return leaf, tag
    library = library_of(leaves_in(index))
    if library is not HOST:
        leaf, tag = scaling.fitted(leaf, tag, scaling.limits_for(library, (leaf,)))
        return library.beside(leaf, leaves_in(index)), tag
    return HOST.to_host(leaf) if type(leaf) in PYTHON_NUMBERS else leaf, tag


class At:
    """`q.at[index]`, with the methods of `jax.Array.at`. Each returns a new Quantity."""

    __slots__ = ("_index", "_quantity")

    def __init__(self, quantity: Tagged, index: Any = ...) -> None:
        self._quantity = quantity
        self._index = index

    def __getitem__(self, index: Any) -> "At":
        return At(self._quantity, HOST.to_host(index) if type(index) is list else index)

    def get(self, *, fill_value: Any = None, **options: Any) -> Any:
        leaf, tag = indexable(self._quantity, self._index)
        library = library_of((leaf,))
        if library.name != "jax":
            if options:
                raise TypeError(f".at[] takes {', '.join(options)} only for a JAX array.")
            return wrap(library.select(leaf, self._index), tag)
        if fill_value is not None:
            operands = [(leaf, tag), split(fill_value)]
            factor = rules.same(".at[].get", *rule_tags(operands)).factors[1] / tag.scale
            fill_value = float(scaling.in_unit(operands[1:], (factor,))[0])
        return wrap(leaf.at[self._index].get(fill_value=fill_value, **options), tag)

    def set(self, values: Any, **options: Any) -> Any:
        return self._merge("set", values, options)

    def add(self, values: Any, **options: Any) -> Any:
        return self._merge("add", values, options)

    def subtract(self, values: Any, **options: Any) -> Any:
        return self._merge("subtract", values, options)

    def min(self, values: Any, **options: Any) -> Any:
        return self._merge("min", values, options)

    def max(self, values: Any, **options: Any) -> Any:
        return self._merge("max", values, options)

    def multiply(self, values: Any, **options: Any) -> Any:
        return self._by_number("multiply", values, options)

    def divide(self, values: Any, **options: Any) -> Any:
        return self._by_number("divide", values, options)

    def power(self, values: Any, **options: Any) -> Any:
        leaf, tag = split(self._quantity)
        (leaf,) = scaling.in_unit([(leaf, tag)], rules.dimensionless(".at[].power", tag).factors)
        return At(wrap(leaf, ONE), self._index)._by_number("power", values, options)

    def apply(self, function: Any, **options: Any) -> Any:
        return self.set(function(self.get()), **options)

    def _merge(self, operation: str, values: Any, options: dict[str, Any]) -> Any:
        name = f".at[].{operation}"
        leaf, tag = indexable(self._quantity, self._index)
        operands: Any = [(as_float(leaf), tag), split(values)]
        if operation in ("add", "subtract"):
            # Only a step keeps the unit: mag may be added to mag(AB).
            operands[0] = operands[0][0], rules.step(tag)
        else:
            operands = one_zero_point(name, operands)
        factors = rules.same(name, *rule_tags(operands)).factors
        library = library_of(each for each, _ in operands)
        (leaf, update), scale = scaling.aligned(library, operands, factors)
        leaf = library.update(leaf, self._index, operation, update, **options)
        return wrap(leaf, tag) if scale == tag.scale else scaling.scaled(leaf, tag, scale)

    def _by_number(self, operation: str, values: Any, options: dict[str, Any]) -> Any:
        name = f".at[].{operation}"
        leaf, tag = indexable(self._quantity, self._index)
        rules.linear(name, tag.plain)
        operand = split(values)
        (number,) = scaling.in_unit([operand], rules.dimensionless(name, operand[1]).factors)
        library = library_of((leaf, number))
        if on_host(leaf):
            leaf, tag = scaling.fitted(leaf, tag, scaling.limits_for(library, (leaf,)))
        return wrap(library.update(as_float(leaf), self._index, operation, number, **options), tag)
