"""The leaves of arguments and results, with their names and units."""

from collections.abc import Iterator, MappingView, Sequence
from typing import Any, NamedTuple

import jax

from arrayviz.backends.recognition import package_of


class Leaf(NamedTuple):
    path: str
    value: Any
    unit: str | None = None
    # The structure of the quantity that holds the value.
    wrapper: Any = None

    @property
    def tag(self) -> Any:
        return self.wrapper and self.rebuilt(self.value)._tag

    def rebuilt(self, value: Any) -> Any:
        return value if self.wrapper is None else jax.tree.unflatten(self.wrapper, [value])


class Leaves:
    """astropy's quantities become ours, since JAX would drop their units."""

    def __init__(self, tree: Any, name: str = "") -> None:
        pairs, self._structure = jax.tree.flatten_with_path(tree, is_leaf=_is_whole)
        self.leaves = [_leaf(name + jax.tree_util.keystr(path), value) for path, value in pairs]

    def rebuilt(self, values: Sequence[Any]) -> Any:
        return jax.tree.unflatten(self._structure, map(Leaf.rebuilt, self.leaves, values))


def _is_quantity(value: Any) -> bool:
    return any(
        base.__name__ == "Quantity" and package_of(base) in ("arrayviz", "astropy")
        for base in type(value).__mro__
    )


def _is_whole(node: Any) -> bool:
    # JAX warns about an iterator unless it is told that it is a leaf.
    return isinstance(node, Iterator | MappingView) or _is_quantity(node)


def _leaf(path: str, value: Any) -> Leaf:
    if not _is_quantity(value):
        return Leaf(path, value)
    from arrayviz.units.quantity import Quantity

    quantity = value if isinstance(value, Quantity) else Quantity(value)
    (inner,), wrapper = jax.tree.flatten(quantity)
    return Leaf(path, inner, str(quantity.unit), wrapper)
