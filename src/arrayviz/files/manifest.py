"""The tree that a file was saved from, as JSON which every later release must read.

It is `{"format": 1, "tree": node}`, and a node is one of these:

    {"dict": [[key, node], ...]}     a key is text, a number, null, or a list for a tuple
    {"list": [node, ...]}
    {"tuple": [node, ...]}
    {"numbers": "list", ...}         a list or tuple of Python numbers, with the `Note` of its array
    {"value": value}                 text, null, or an integer beyond 64 bits
    {"array": name, ...}             a `Note`
"""

import json
import re
from collections.abc import Hashable, Iterator
from itertools import count
from typing import Any, TypeAlias

import numpy as np

from arrayviz.files import leaves
from arrayviz.files.contents import Contents, Entry, Format, Name
from arrayviz.files.trees import Keys, level_of, path_text

FORMAT = 1
Node: TypeAlias = dict[str, Any]
_SEQUENCES = {"list": list, "tuple": tuple}
_DEEPEST = 100
_LONGEST_KEY = 200
_UNWRITABLE = re.compile("[\0-\x1f\ud800-\udfff]")


def contents_of(tree: object, format: Format) -> Contents:
    """What to write. It raises, with the path and the cause, for what would not come back."""
    packer = _Packer(format)
    manifest = {"format": FORMAT, "tree": packer.node(tree, (), is_in_model=False)}
    text = json.dumps(manifest, separators=(",", ":"))
    return Contents(packer.entries, text, is_lone_array="array" in manifest["tree"])  # type: ignore[operator]


class _Packer:
    def __init__(self, format: Format) -> None:
        self.entries: dict[Name, Entry] = {}
        self._format = format
        # The keys that each name and group stands for.
        self._owners: dict[Name, object] = {(name,): None for name in format.reserved}

    def node(self, item: Any, keys: Keys, is_in_model: bool) -> Node:
        if len(keys) > _DEEPEST:
            raise ValueError(f"{path_text(keys[:4])} holds itself, or is over {_DEEPEST} deep.")
        if item is None or type(item) is str or (type(item) is int and abs(item) >= 2**63):
            return {"value": item}
        if _is_numbers(item):
            return {"numbers": type(item).__name__} | self._leaf(np.array(item), keys)
        level = level_of(item)
        if level is None:
            # A model's activation functions are code, which comes back from the template.
            is_code = is_in_model and callable(item) and not hasattr(item, "state_dict")
            return {"value": None} if is_code else self._leaf(item, keys)
        is_in_model |= not isinstance(item, (dict, list, tuple))
        nodes = [self.node(x, (*keys, key), is_in_model) for key, x in level.children.items()]
        if level.plain is not dict:
            return {level.plain.__name__: nodes}
        pairs = zip(level.children, nodes, strict=True)
        return {"dict": [[_checked(key, keys), node] for key, node in pairs]}

    def _leaf(self, leaf: object, keys: Keys) -> Node:
        try:
            entry, note = leaves.stored(leaf, self._format)
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"at {path_text(keys)}, {str(error).rstrip('.')}.") from None
        name = self._free_name(keys)
        self.entries[name] = entry
        return {"array": name, **note}

    def _free_name(self, keys: Keys) -> Name:
        """The format's name for these keys, with ~2 or so after a part that another one has."""
        texts = [_UNWRITABLE.sub("_", str(key)[:_LONGEST_KEY]) for key in keys]
        wanted = self._format.name_for(texts)
        name: Name = ()
        for depth, part in enumerate(wanted, 1):
            owner = keys if depth == len(wanted) else keys[:depth]
            candidates = ((*name, part if n == 1 else f"{part}~{n}") for n in count(1))
            name = next(each for each in candidates if self._claim(each, owner))
        return name

    def _claim(self, name: Name, owner: Keys) -> bool:
        folded = tuple(map(self._format.folded, name))
        return self._owners.setdefault(folded, owner) == owner


def _is_numbers(item: Any) -> bool:
    """Whether it is a list, such as the losses of a run, that one array holds exactly."""
    if type(item) not in (list, tuple):
        return False
    kinds = set(map(type, item))
    return kinds == {float} or (kinds == {int} and max(map(abs, item)) < 2**63)


def _checked(key: object, keys: Keys) -> object:
    if isinstance(key, np.generic):
        key = key.item()
    if type(key) is tuple:
        return [_checked(part, keys) for part in key]
    if key is None or type(key) in (str, int, float, bool):
        return key
    raise TypeError(f"at {path_text(keys)}, the key {key!r} is no text, number or tuple of those.")


def tree_of(contents: Contents) -> object:
    """The tree in a file, with a `Loaded` for each array."""
    if contents.manifest is None:
        return _plain_tree(contents)
    manifest = json.loads(contents.manifest)
    if manifest["format"] > FORMAT:
        raise ValueError(
            f"it was saved in format {manifest['format']}, and this arrayviz reads up to format"
            f" {FORMAT}. Upgrade jupyterlab-arrayviz"
        )
    root, entries = manifest["tree"], contents.entries
    listed = dict.fromkeys(_names_in(root))
    added = {name: entry for name, entry in entries.items() if name not in listed}
    lost = [name for name in listed if name not in entries]
    if lost and not added:
        raise ValueError(
            f"it was saved with {'/'.join(lost[0])}, and has been truncated or edited since"
        )
    if added and (lost or "dict" not in root):
        # Another program has rewritten the file, or copied its header into one of its own.
        return _plain_tree(contents)
    tree = _unpacked(root, entries)
    for name, entry in added.items():
        tree["/".join(name)] = leaves.loaded(entry, {})
    return tree


def _names_in(node: Node) -> Iterator[Name]:
    if "array" in node:
        yield tuple(node["array"])
    for child in node.get("list") or node.get("tuple") or [x for _, x in node.get("dict", ())]:
        yield from _names_in(child)


def _unpacked(node: Any, entries: dict[Name, Entry]) -> Any:
    if "array" in node:
        leaf = leaves.loaded(entries[tuple(node["array"])], node)
        is_numbers = "numbers" in node and leaf.unit is None
        return _SEQUENCES[node["numbers"]](leaf.values.tolist()) if is_numbers else leaf
    ((kind, inside),) = node.items()
    if kind == "dict":
        return {_key(key): _unpacked(child, entries) for key, child in inside}
    return inside if kind == "value" else _SEQUENCES[kind](_unpacked(x, entries) for x in inside)


def _key(key: Any) -> Hashable:
    return tuple(map(_key, key)) if type(key) is list else key


def _plain_tree(contents: Contents) -> object:
    """Nested dicts, by the names in the file."""
    tree: dict[str, Any] = {}
    for name, entry in contents.entries.items():
        group = tree
        for part in name[:-1]:
            group = group.setdefault(part, {})
        group[name[-1]] = leaf = leaves.loaded(entry, {})
    return leaf if contents.is_lone_array else tree
