"""Copies of an expression's variables, on the device that it is to run on."""

import ast
from collections.abc import Mapping
from copy import deepcopy
from types import ModuleType
from typing import Any

import numpy as np
import psutil

from arrayviz.arrays.brief import is_array
from arrayviz.arrays.source import is_group, source_of
from arrayviz.arrays.summaries import source_or_excuse
from arrayviz.arrays.walk import walk
from arrayviz.backends import Library, imported
from arrayviz.backends.recognition import bare, is_ours
from arrayviz.jupyter.panel.protocol import Refusal
from arrayviz.jupyter.panel.rows import arrays_in, if_group, is_elsewhere
from arrayviz.render import numbers
from arrayviz.trace.expression import Expression

# Not `astropy.io`, since an HDU has its open file with it.
_COPYABLE = (
    "pandas",
    "xarray",
    "scipy",
    *(f"astropy.{each}" for each in ("table", "nddata", "time", "coordinates")),
)
# A larger NumPy array, which may be a mapped file or a broadcast, is made read-only instead.
_MOST_NUMPY_BYTES = 2**28
_READING_METHODS = frozenset({"all", "any", "argmax", "argmin", "astype", "item"}) | {
    *("max", "mean", "min", "prod", "reshape", "std", "sum", "var")
}
# Their functions that have the names of those methods only read too.
_KNOWN_MODULES = frozenset({"jax.numpy", "math", "numpy", "torch"})
_READING_BUILTINS = frozenset({"abs", "bool", "float", "int", "len"})


def copies_for(
    expression: Expression, device: str | None, targets: Mapping[Library, Any]
) -> dict[str, Any]:
    """`targets` has the handle of `device` for each library that offers it."""
    copier = _Copier(device, targets, protect=not _only_reads(expression))
    found = {}
    for name, value in expression.variables.items():
        try:
            found[name] = copier.copy(value)
        except Exception as error:
            why = str(error) if isinstance(error, Refusal) else f"{type(error).__name__}: {error}"
            raise Refusal(f"{name} could not be copied. {why}") from None
    return found


def _only_reads(expression: Expression) -> bool:
    """Whether it is plain that the expression changes nothing, as with `(x - x.mean())[0]`."""
    variables = expression.variables
    if not all(map(_is_plain, variables.values())):
        return False

    def reads(call: ast.Call) -> bool:
        root = call.func
        while isinstance(root, ast.Attribute):
            root = root.value
        module = variables.get(root.id) if isinstance(root, ast.Name) else None
        if isinstance(module, ModuleType) and module.__name__ == "jax.numpy":
            return True
        # A further argument could be `out`.
        if len(call.args) > 1 or any(each.arg in ("out", None) for each in call.keywords):
            return False
        if isinstance(call.func, ast.Name):
            return call.func.id in _READING_BUILTINS
        return isinstance(call.func, ast.Attribute) and call.func.attr in _READING_METHODS

    return all(reads(node) for node in ast.walk(expression.tree) if isinstance(node, ast.Call))


def _is_plain(value: object) -> bool:
    if isinstance(value, ModuleType):
        return value.__name__ in _KNOWN_MODULES
    return is_array(value) or isinstance(value, int | float | complex | str)


def _is_labelled(value: object) -> bool:
    """Whether it is a table, a dataset or the like that can be copied as a whole."""
    cls: type = type(value)
    is_copyable = cls.__module__.startswith(_COPYABLE) and not issubclass(cls, np.ndarray)
    return is_copyable and (is_array(value) or is_group(cls))


class _Copier:
    """Only the containers and quantities around an array are copied with it."""

    def __init__(self, device: str | None, targets: Mapping[Library, Any], protect: bool) -> None:
        self._device, self._targets, self._protect = device, targets, protect
        # One memo for all variables, so that two names for an array still name one array.
        self._memo: dict[int, Any] = {}
        self._spare_host_bytes = psutil.virtual_memory().available // 2

    def copy(self, value: object) -> object:
        memo = self._memo
        parts = [each for _, each in walk(value, stand_in_for=if_group).found]
        parts += [each for library in imported() for each in library.unlisted(value)]
        for part in parts:
            # The memo goes by id, and a pytree may make new children each time it is asked.
            memo.setdefault(id(memo), []).append(part)
            if id(part) not in memo:
                memo[id(part)] = self._part(part)
        return value if all(memo[id(part)] is part for part in parts) else deepcopy(value, memo)

    def _part(self, part: object) -> object:
        if not _is_labelled(part):
            return self._quantity_or_array(part) if is_array(part) else part
        sources = list(map(source_or_excuse, arrays_in(part)[0]))
        if not self._protect or any(map(is_elsewhere, sources)):
            return part
        self._spend(sum(each.summary.nbytes for each in sources))
        return deepcopy(part)

    def _quantity_or_array(self, array: object) -> object:
        inner, memo = bare(array), self._memo
        if id(inner) not in memo:
            memo[id(memo)].append(inner)
            memo[id(inner)] = self._array(inner)
        if (copy := memo[id(inner)]) is inner or inner is array:
            return array if copy is inner else copy
        if not is_ours(array):
            return deepcopy(array, memo)
        from arrayviz.units.range.eager import with_leaf

        return with_leaf(array, lambda _: copy)  # type: ignore[arg-type]

    def _array(self, array: Any) -> object:
        if not is_array(array):
            return array
        summary = source_of(array).summary
        library = next((each for each in imported() if each.leaves([array])), None)
        target = self._targets.get(library) if library else None
        is_moving = target is not None and summary.placement.devices != (self._device,)
        if not (is_moving or self._protect) or not (library or isinstance(array, np.ndarray)):
            return array
        if library is None and summary.nbytes > _MOST_NUMPY_BYTES:
            view = array.view()
            view.flags.writeable = False
            return view
        if summary.placement.platform == "cpu":
            self._spend(summary.placement.nbytes)
        return library.copied(array, target) if library else array.copy(order="K")

    def _spend(self, nbytes: int) -> None:
        """A device raises when it is full, but a full host kills the kernel."""
        self._spare_host_bytes -= nbytes
        if self._spare_host_bytes < 0:
            raise Refusal(
                f"Another {numbers.size(nbytes)} would take over half of the free memory. "
                "In a cell, the expression would use the variable itself."
            )
