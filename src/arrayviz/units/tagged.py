"""What a quantity stores. The modules that compute build on this, and `Quantity` on them."""

from typing import Any, ClassVar

from arrayviz.units.tags import Tag

# An array with its tag. A bare array has None.
Operand = tuple[Any, Tag | None]


class Tagged:
    """An array and a tag. Its value is `leaf * tag.scale`, in `tag.unit`."""

    __slots__ = ("__weakref__", "_leaf", "_tag")
    _leaf: Any
    _tag: Tag
    public: ClassVar[type["Tagged"]]


_new = object.__new__


def wrap(leaf: Any, tag: Tag | None) -> Any:
    """A Quantity of exactly this leaf and tag, unchecked. Without a tag, the leaf."""
    if tag is None:
        return leaf
    quantity = _new(Tagged.public)
    quantity._leaf = leaf
    quantity._tag = tag
    return quantity
