"""Which arrays an object keeps alive.

The list of variables enters only containers that it can name the children of. Memory is held by
any reference, so this follows those that the garbage collector sees, which runs no code of the
objects on the way.
"""

import gc
import sys
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from types import CodeType, FrameType, ModuleType
from typing import Any

import numpy as np

from arrayviz.arrays.brief import is_array

_MOST_REFERENCES = 2_000_000
_LEAST_FOR_ONE_HOLDER = 1000
_ATOMS = frozenset(map(id, (int, float, complex, bool, str, bytes, type(None), CodeType)))


class ArrayFinder:
    """One search for each holder. Together they follow a bounded number of references."""

    def __init__(self, shared: Iterable[object]) -> None:
        """`shared` objects, such as the shell, lead to everything. No search enters them."""
        modules = [
            each for each in list(sys.modules.values()) if issubclass(type(each), ModuleType)
        ]
        # Not `vars`, which would load a lazy module.
        self._skipped = {
            *map(id, shared),
            *(id(object.__getattribute__(each, "__dict__")) for each in modules),
        }
        self._allowance = _MOST_REFERENCES
        # Whether every search ran to its end.
        self.complete = True

    def arrays_held_by(self, holder: object) -> list[object]:
        # Half, so that one huge holder leaves something for those after it.
        allowance = left = max(self._allowance // 2, _LEAST_FOR_ONE_HOLDER)
        seen: dict[int, object] = {}
        arrays: list[object] = []
        pending = deque([holder])
        while pending:
            each = pending.popleft()
            if id(each) in seen or id(each) in self._skipped or _is_library_code(each):
                continue
            seen[id(each)] = each
            referents = referents_of(each, left + 1)
            # An odd class, such as one that cannot be hashed, must not end the search.
            with suppress(Exception):
                arrays += [each] * is_array(each)
            self.complete &= len(referents) <= left
            pending.extend(one for one in referents[:left] if id(type(one)) not in _ATOMS)
            left = max(0, left - len(referents))
        self._allowance -= allowance - left
        return arrays


def _is_library_code(each: object) -> bool:
    """A module, or a class that is not the notebook's own: they lead to all of a library."""
    cls: type = type(each)
    if issubclass(cls, type):
        return vars(each).get("__module__") != "__main__"
    return issubclass(cls, ModuleType)


def referents_of(holder: object, most: int) -> list[object]:
    """The first `most` objects that `holder` refers to."""
    if type(holder) is list or type(holder) is tuple:
        return list(holder[:most])
    found = gc.get_referents(holder)
    if type(holder) is FrameType:
        # The frame of its caller leads into IPython.
        found = [each for each in found if type(each) is not FrameType]
    return [*_unseen_by_collector(holder, most), *found][:most]


def _unseen_by_collector(holder: Any, most: int) -> list[object]:
    """The references that NumPy and torch keep in C."""
    cls: type = type(holder)
    if issubclass(cls, np.ndarray):
        items = np.asarray(holder).flat if holder.dtype == object else ()
        return [holder.base, *islice(items, most)]
    if issubclass(cls, getattr(sys.modules.get("torch"), "Tensor", ())):
        return [holder.grad] if holder.is_leaf or holder.retains_grad else []
    return []
