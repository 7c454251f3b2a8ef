"""One step into a container: dict, list, tuple, dataclass, pytree, torch module or group."""

import dataclasses
import re
import sys
from collections import deque
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from arrayviz.arrays.brief import brief, is_array
from arrayviz.arrays.source import is_group, opener_for
from arrayviz.record import Record

_BARE_KEY = re.compile(r"\w[\w./-]{0,199}")


def is_container(cls: type) -> bool:
    if issubclass(cls, (dict, list, tuple, deque)) or _is_pytree(cls) or is_torch_module(cls):
        return True
    return is_group(cls) or (_is_dataclass(cls) and not issubclass(cls, Record))


def children(container: Any) -> Iterator[tuple[str, object]]:
    """Each child with the step that leads to it, such as `.weight` or `[0]`."""
    cls: Any = type(container)
    if opener := opener_for(cls):
        return opener(container)
    if issubclass(cls, dict):
        return ((key_step(key), child) for key, child in container.items())
    if issubclass(cls, tuple) and hasattr(cls, "_asdict"):
        # SciPy's results have more fields than items.
        return ((f".{name}", child) for name, child in container._asdict().items())
    if issubclass(cls, tuple) and hasattr(cls, "n_sequence_fields"):
        # The named tuples of C extensions, such as the result of `torch.topk`.
        return zip((f".{name}" for name in container.__match_args__), container, strict=True)
    if issubclass(cls, (list, tuple, deque)):
        return ((f"[{position}]", child) for position, child in enumerate(container))
    if is_torch_module(cls):
        named = chain(
            container.named_parameters(recurse=False, remove_duplicate=False),
            container.named_buffers(recurse=False, remove_duplicate=False),
            # Not `named_children`, which leaves out the second use of a shared layer.
            container.named_modules(remove_duplicate=False),
        )
        return ((f".{name}", child) for name, child in named if name and "." not in name)
    if _is_pytree(cls):
        steps = ((_pytree_step(key), child) for key, child in _pytree_children(container))
        return ((step, child) for step, child in steps if not _is_bookkeeping(step, child))
    return _dataclass_children(container)


def children_with_static_fields(container: Any) -> Iterator[tuple[str, object]]:
    """As `children`, with the fields that a dataclass keeps from JAX but prints in its repr."""
    cls = type(container)
    if not (_is_dataclass(cls) and _is_pytree(cls)) or is_group(cls):
        return children(container)
    return iter((dict(_dataclass_children(container)) | dict(children(container))).items())


def _is_pytree(cls: type) -> bool:
    # Without JAX imported, nothing can have been registered with it.
    jax = sys.modules.get("jax")
    # A subclass of NumPy's array, such as astropy's quantity, is a leaf even if it is registered.
    if jax is None or cls is type(None) or issubclass(cls, np.ndarray):
        return False
    return bool(jax.tree_util.is_tree_node(cls))


def is_torch_module(cls: type) -> bool:
    nn = sys.modules.get("torch.nn")
    return nn is not None and issubclass(cls, nn.Module)


def _pytree_children(node: object) -> list[tuple[object, object]]:
    return list(sys.modules["jax"].tree_util.flatten_one_level_with_keys(node)[0])


def _is_bookkeeping(step: str, child: object) -> bool:
    """A private node with nothing in it, such as flax puts in every module."""
    if not step.startswith("._") or is_array(child):
        return False
    return _is_pytree(type(child)) and not _pytree_children(child)


def _is_dataclass(cls: type) -> bool:
    return any("__dataclass_fields__" in vars(base) for base in cls.__mro__)


def _dataclass_children(container: Any) -> Iterator[tuple[str, object]]:
    for field in dataclasses.fields(container):
        child = getattr(container, field.name, dataclasses.MISSING)
        # repr=False is how people keep secrets out of their output.
        if child is not dataclasses.MISSING and (field.repr or is_array(child)):
            yield f".{field.name}", child


def key_step(key: object) -> str:
    return f".{key}" if type(key) is str and _BARE_KEY.fullmatch(key) else f"[{brief(key)}]"


def _pytree_step(key: Any) -> str:
    return key_step(key.key) if hasattr(key, "key") else str(key)
