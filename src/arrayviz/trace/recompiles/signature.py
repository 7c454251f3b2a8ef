"""What a call's arguments mean to JAX's caches, kept as text so that nothing stays alive."""

import dataclasses
import re
import sys
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

import jax
import numpy as np

from arrayviz.arrays.brief import brief
from arrayviz.arrays.containers import children, is_container
from arrayviz.trace.recompiles.records import NOT_EQUAL, Change, Kind

_MOST_NODES = 20_000
_DEEPEST = 30
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_WORDS = re.compile(r"""[\w.+-]+|'[^']*'|.""", re.DOTALL)


class Fact(NamedTuple):
    """Two facts are the same to JAX if their `key`s are equal."""

    text: str
    key: object


# For each path, such as `params.w`, what is known of the thing there.
Signature = dict[str, dict[Kind, Fact]]


def signature_of(arguments: Mapping[str, Any]) -> Signature:
    """For arguments as a traced function gets them: tracers, and static values as they are."""
    return {path: _facts(node) for path, node in _nodes(arguments)}


def given_of(arguments: Mapping[str, Any]) -> Signature:
    """For arguments as the caller gave them, of which only the arrays can be judged."""
    leaves = ((path, node, getattr(node, "_leaf", node)) for path, node in _nodes(arguments))
    return {
        path: {**_facts(node), "sharding": _plain(_placement(leaf))}
        for path, node, leaf in leaves
        if isinstance(leaf, jax.Array | np.ndarray) and not isinstance(leaf, jax.core.Tracer)
    }


def differences(before: Signature, after: Signature) -> list[Change]:
    changes = []
    replaced: tuple[str, ...] = ()
    for path in after | before:
        if path.startswith(replaced):
            continue
        old, new = before.get(path, {}), after.get(path, {})
        if old.keys() != new.keys() and not ("shape" in old and "shape" in new):
            changes.append(Change("structure", path, _summary(old), _summary(new)))
        else:
            changes += _changed(path, old, new)
        if changes and changes[-1][:2] == ("structure", path):
            replaced += (f"{path}.", f"{path}[")
    return changes


def _changed(path: str, old: dict[Kind, Fact], new: dict[Kind, Fact]) -> Iterator[Change]:
    for kind in new | old:
        was, now = old.get(kind, _NO_UNIT), new.get(kind, _NO_UNIT)
        if was.key == now.key:
            continue
        if kind == "static argument" and was.text == now.text:
            yield Change(kind, path, "", f"another {now.text}{NOT_EQUAL}")
        elif kind == "static argument" and len(now.text) > 60:
            yield Change(kind, path, *differing_parts(was.text, now.text))
        else:
            yield Change(kind, path, was.text, now.text)


def differing_parts(before: str, after: str) -> tuple[str, str]:
    """Two long texts without the words that both start and end with."""
    old, new = _WORDS.findall(before), _WORDS.findall(after)
    for end in (0, -1):
        while len(old) > 1 < len(new) and old[end] == new[end]:
            del old[end], new[end]
    return "".join(old), "".join(new)


def _nodes(arguments: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    def visit(path: str, node: Any, depth: int) -> Iterator[tuple[str, Any]]:
        yield path, node
        if depth < _DEEPEST and _is_branch(node):
            parts = dict(children(node))
            if dataclasses.is_dataclass(node):
                # A module's static fields are not among its children.
                fields = [each.name for each in dataclasses.fields(node) if each.repr]
                parts = {f".{name}": getattr(node, name, None) for name in fields} | parts
            for step, child in parts.items():
                yield from visit(path + step, child, depth + 1)

    nodes = (each for name, tree in arguments.items() for each in visit(name, tree, 0))
    return islice(nodes, _MOST_NODES)


def _is_quantity(node: Any) -> bool:
    # Importing the units would import astropy.
    tagged = sys.modules.get("arrayviz.units.tags")
    return tagged is not None and isinstance(node, tagged.Tagged)


def _is_branch(node: Any) -> bool:
    cls = type(node)
    if _is_quantity(node) or not is_container(cls):
        return False
    if cls is tuple and all(isinstance(each, int | float | str) for each in node):
        return False
    return jax.tree_util.is_tree_node(cls) or not _compares_by_identity(cls)


def _compares_by_identity(cls: Any) -> bool:
    return cls.__eq__ is object.__eq__


def _plain(text: str) -> Fact:
    return Fact(text, text)


_NO_UNIT = _plain("no unit")


def _facts(node: Any) -> dict[Kind, Fact]:
    if _is_quantity(node):
        tag = node._tag
        unit = str(tag.unit) or "dimensionless"
        return {**_facts(node._leaf), "unit": Fact(unit, tag.key)}
    if isinstance(node, jax.Array | np.ndarray):
        return {
            "shape": _plain(str(node.shape)),
            "dtype": _plain(str(node.dtype)),
            "weak type": _plain("weak" if getattr(node, "weak_type", False) else "strong"),
        }
    if not _is_branch(node):
        return {"static argument": _static(node)}
    name = type(node).__name__
    if isinstance(node, list | tuple):
        return {"structure": _plain(f"{name} of {len(node)}")}
    if isinstance(node, dict) or dataclasses.is_dataclass(node):
        return {"structure": _plain(name)}
    metadata = jax.tree_util.flatten_one_level(node)[1]
    return {"structure": _plain(name), "static argument": _static(metadata)}


def _static(value: Any) -> Fact:
    cls = type(value)
    if _compares_by_identity(cls) and value is not None:
        name = getattr(value, "__name__", None)
        text = f"{name}" if isinstance(name, str) else f"{cls.__name__} object"
        return Fact(text, (id(value), text))
    text = brief(value)
    try:
        return Fact(_ADDRESS.sub("", text), (hash(value), text))
    except TypeError:
        return _plain(text)


def _summary(facts: dict[Kind, Fact]) -> str:
    if "shape" in facts:
        return f"{facts['dtype'].text} array {facts['shape'].text}"
    return next((fact.text for fact in facts.values()), "absent")


def _placement(array: Any) -> str:
    if not getattr(array, "committed", False):
        return "uncommitted"
    sharding = array.sharding
    memory = f" in {kind}" if (kind := sharding.memory_kind) not in (None, "device") else ""
    if isinstance(sharding, jax.NamedSharding):
        axes = ", ".join(f"{name}={size}" for name, size in sharding.mesh.shape.items())
        return f"P({', '.join(map(repr, sharding.spec))}) on mesh({axes}){memory}"
    devices = sorted(sharding.device_set, key=lambda device: device.id)
    return ", ".join(f"{device.platform}:{device.id}" for device in devices) + memory
