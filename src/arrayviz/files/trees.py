"""Taking a container apart and putting it together, one level at a time.

JAX's own walk would sort a dict's keys, and refuses a quantity that float32 cannot hold.
"""

import copy
import sys
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple, TypeAlias

from arrayviz.arrays.containers import key_step
from arrayviz.units.operands import is_quantity

# The keys, positions and field names that lead to a part of a tree.
Keys: TypeAlias = tuple[Hashable, ...]


class Level(NamedTuple):
    # What it is loaded as without a template: dict, list or tuple.
    plain: type
    children: Mapping[Any, object]
    # From new children, in the same order, to a container like this one.
    rebuild: Callable[[list[object]], object]


def level_of(node: Any) -> Level | None:
    """None for a leaf."""
    if isinstance(node, dict):
        return Level(dict, node, lambda children: _with_values(node, children))
    if type(node) in (list, tuple):
        return Level(type(node), dict(enumerate(node)), type(node))
    if isinstance(node, tuple) and hasattr(node, "_fields"):
        return Level(dict, dict(zip(node._fields, node, strict=True)), node._make)  # type: ignore[attr-defined]
    # Without JAX imported, nothing can have been registered with it.
    jax = sys.modules.get("jax")
    if not jax or node is None or not jax.tree_util.is_tree_node(type(node)) or is_quantity(node):
        return None
    pairs, structure = jax.tree.flatten_with_path(node, is_leaf=lambda each: each is not node)
    return Level(dict, {_plain_key(key): child for (key,), child in pairs}, structure.unflatten)


def _with_values(mapping: dict[Hashable, object], values: list[object]) -> object:
    # A copy keeps the class, and attributes such as the `_metadata` of torch's state dicts.
    result = copy.copy(mapping)
    result.update(zip(mapping, values, strict=True))
    return result


def _plain_key(key: object) -> Hashable:
    """The name or position inside one of JAX's path entries."""
    return next((getattr(key, each) for each in ("key", "name", "idx") if hasattr(key, each)), key)


def path_text(keys: Keys) -> str:
    """As tables show a path, such as `layers[0].weight`."""
    return "".join(map(key_step, keys)).removeprefix(".") or "the top level"
