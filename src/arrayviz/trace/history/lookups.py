"""Reading `x`, `np.sqrt`, `config.scale` and `params["w"]` without running the user's code.

Only what is stored is read: a property, `__getattr__` or `__getitem__` of the user's never runs.
"""

import ast
import sys
from collections import namedtuple
from collections.abc import Mapping
from contextlib import suppress
from types import MemberDescriptorType, ModuleType, WrapperDescriptorType
from typing import Any

from arrayviz.arrays.source import adapter_for

_MISSING = object()
# What reads a slot, and a field of a named tuple.
_FIELDS = (MemberDescriptorType, type(vars(namedtuple("Example", "field"))["field"]))


def has_adapter(value: object) -> bool:
    cls: type = type(value)
    return adapter_for(cls) is not None


def looked_up(node: ast.AST, namespace: Mapping[str, Any]) -> dict[ast.AST, Any]:
    """The value of each longest lookup in an expression. A lookup ends at an array."""
    if (value := _follow(node, namespace)) is not _MISSING:
        return {node: value}
    found: dict[ast.AST, Any] = {}
    for child in ast.iter_child_nodes(node):
        found.update(looked_up(child, namespace))
    return found


def _follow(node: ast.AST, namespace: Mapping[str, Any]) -> Any:
    if isinstance(node, ast.Name):
        return namespace.get(node.id, _MISSING)
    if not isinstance(node, ast.Attribute | ast.Subscript):
        return _MISSING
    owner = _follow(node.value, namespace)
    if owner is _MISSING or has_adapter(owner):
        return _MISSING
    if isinstance(node, ast.Attribute):
        return _attribute(owner, node.attr)
    key = _follow(node.slice, namespace)
    with suppress(ValueError):
        key = ast.literal_eval(node.slice) if key is _MISSING else key
    return _item(owner, key)


def _of_class(cls: type, name: str) -> Any:
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), _MISSING)


def _attribute(owner: Any, name: str) -> Any:
    cls = type(owner)
    if issubclass(cls, ModuleType):
        return vars(owner).get(name, _MISSING)
    if type(_of_class(cls, "__getattribute__")) is not WrapperDescriptorType:
        return _MISSING
    inherited = _of_class(cls, name)
    if type(inherited) in _FIELDS:
        return inherited.__get__(owner)
    if _of_class(type(inherited), "__get__") is not _MISSING:
        return _MISSING
    with suppress(AttributeError):
        # Unlike `getattr`, this does not go on to `__getattr__`.
        value = object.__getattribute__(owner, name)
        # On a class, it gives a descriptor itself in place of what the descriptor gives.
        return (
            value if not issubclass(cls, type) or not hasattr(type(value), "__get__") else _MISSING
        )
    # This is where torch keeps a module's parameters.
    torch = sys.modules.get("torch")
    if torch and _of_class(cls, "__getattr__") is torch.nn.Module.__getattr__:
        return getattr(owner, name, _MISSING)
    return _MISSING


def _item(owner: Any, key: Any) -> Any:
    getter = _of_class(type(owner), "__getitem__")
    if getter is dict.__getitem__ and type(key) in (str, int):
        return dict.get(owner, key, _MISSING)
    if (getter is list.__getitem__ or getter is tuple.__getitem__) and type(key) is int:
        return getter(owner, key)
    return _MISSING
