"""A snapshot of everything that a function can read, to tell whether its last trace still holds.

It errs on the safe side: for a function that can reach something unknown there is no snapshot,
and the function is traced on every call.
"""

import builtins
import dis
import enum
import sys
from collections.abc import Iterable
from functools import lru_cache, partial
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import jax
import numpy as np

from arrayviz.source import Author, author_of
from arrayviz.units.tags import UNITS, Tagged

_MOST_ITEMS = 2000
MOST_BYTES = 2**16
_VALUES = frozenset((int, bool, str, bytes, type(None), range, type(Ellipsis)))
# Packages whose functions depend on their arguments alone.
_PURE = frozenset(
    [
        "jax",
        "jaxlib",
        "numpy",
        "math",
        "cmath",
        "operator",
        "_operator",
        "functools",
        "_functools",
        "itertools",
        "astropy",
        "optax",
        "equinox",
        "diffrax",
        "optimistix",
        "lineax",
        "arrayviz",
        "typing",
        "collections",
        "dataclasses",
        "abc",
    ]
)
_IMPURE_NAMES = frozenset(
    [
        "open",
        "input",
        "print",
        "eval",
        "exec",
        "globals",
        "locals",
        "vars",
        "getattr",
        "next",
        "id",
        "__import__",
        "load",
        "loadtxt",
        "genfromtxt",
        "fromfile",
        "memmap",
        "read",
        "now",
    ]
)
_ABSENT = object()


class _Unknown(Exception):
    pass


class _Same:
    """Equal for the same object only, which it keeps alive."""

    __slots__ = ("held",)

    def __init__(self, held: Any) -> None:
        self.held = held

    def __hash__(self) -> int:
        return id(self.held)

    def __eq__(self, other: Any) -> bool:
        return type(other) is _Same and self.held is other.held


@lru_cache(1024)
def _names(code: CodeType) -> tuple[tuple[str, ...], tuple[str, ...], bool]:
    """The globals and attributes that the code names, and whether it can reach beyond them."""
    variables: dict[str, None] = {}
    attributes, opaque = dict.fromkeys(code.co_names), False
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            variables[instruction.argval] = None
        opaque |= instruction.opname == "IMPORT_NAME"
    for nested in code.co_consts:
        if isinstance(nested, CodeType):
            inner = _names(nested)
            variables.update(dict.fromkeys(inner[0]))
            attributes.update(dict.fromkeys(inner[1]))
            opaque |= inner[2]
    return tuple(variables), tuple(attributes), opaque or not _IMPURE_NAMES.isdisjoint(attributes)


def _is_pure(module: str | None) -> bool:
    name = module or ""
    return name.partition(".")[0] in _PURE and not name.startswith("numpy.random")


class _Snapshot:
    def __init__(self) -> None:
        self.items: list[Any] = []
        self._seen: dict[int, int] = {}
        self._modules: list[ModuleType] = []
        self._attributes: dict[str, None] = {}

    def add(self, value: Any) -> None:
        kind, items = type(value), self.items
        if kind in _VALUES:
            items += (kind, value)
        elif kind is float or kind is complex:
            items.append(repr(value))
        elif id(value) in self._seen:
            items.append(self._seen[id(value)])
        elif len(items) > _MOST_ITEMS:
            raise _Unknown
        else:
            self._seen[id(value)] = len(items)
            items.append(kind)
            self._add_object(value, kind)

    def _add_all(self, values: Iterable[Any]) -> None:
        for value in values:
            self.add(value)
        self.items.append(None)

    def _add_object(self, value: Any, kind: type) -> None:
        items = self.items
        if kind is FunctionType:
            self._add_function(value)
        elif kind is ModuleType:
            items.append(value)
            if not _is_pure(value.__name__) or value is np:
                self._modules.append(value)
        elif isinstance(value, (tuple, list, set, frozenset)):
            self._add_all(value)
            self._add_class(kind)
        elif isinstance(value, dict):
            self._add_all(value)
            self._add_all(value.values())
            self._add_class(kind)
        elif isinstance(value, Tagged):
            items.append(value._tag)
            self.add(value._leaf)
        elif isinstance(value, jax.core.Tracer):
            raise _Unknown
        elif isinstance(value, (np.ndarray, np.generic)):
            if value.nbytes > MOST_BYTES or value.dtype.hasobject or hasattr(value, "mask"):
                raise _Unknown
            data = np.asarray(value)
            items += (data.dtype, data.shape, data.tobytes(), _Same(getattr(value, "unit", None)))
        elif kind is object or isinstance(
            value, (jax.Array, *UNITS, np.dtype, np.ufunc, enum.Enum)
        ):
            items.append(_Same(value))
        elif kind is BuiltinFunctionType:
            owner = value.__self__
            if owner is not builtins and not _is_pure(getattr(owner, "__name__", None)):
                raise _Unknown
            items.append(value)
        elif kind is MethodType:
            self._add_all((value.__func__, value.__self__))
        elif kind is partial:
            self._add_all((value.func, value.args, value.keywords))
        elif kind in (staticmethod, classmethod):
            self.add(value.__func__)
        elif kind is property:
            self.add(value.fget)
        elif isinstance(value, type):
            items.append(value)
            self._add_class(value)
        else:
            self._add_instance(value, kind)

    def _add_function(self, function: FunctionType) -> None:
        code = function.__code__
        self.items.append(_Same(code))
        if _is_pure(function.__globals__.get("__name__")):
            module = sys.modules.get(function.__module__)
            if getattr(module, function.__name__, None) is function and _is_pure(module.__name__):  # type: ignore[union-attr]
                self.items.append(function)
                return
        else:
            variables, attributes, opaque = _names(code)
            if opaque:
                raise _Unknown
            self._attributes.update(dict.fromkeys(attributes))
            scope = function.__globals__
            self._add_all([scope.get(name) for name in variables])
        for cell in function.__closure__ or ():
            try:
                self.add(cell.cell_contents)
            except ValueError:
                self.add(None)
        self._add_all((function.__defaults__, function.__kwdefaults__))
        self._add_all([v for name, v in vars(function).items() if not name.startswith("__")])

    def _add_class(self, kind: type) -> None:
        for base in kind.__mro__:
            if base.__module__ == "builtins" or _is_pure(base.__module__):
                continue
            file = getattr(sys.modules.get(base.__module__), "__file__", None)
            if file and author_of(file) is not Author.USER:
                raise _Unknown
            for name, member in vars(base).items():
                is_data = not name.startswith(("__", "_abc_", "_field"))
                is_method = type(member) is FunctionType and name != "__repr__"
                if is_method or (is_data and not _is_field(member)):
                    self.add(member)

    def _add_instance(self, value: Any, kind: type) -> None:
        if kind.__module__ == "types" or not _is_pure(kind.__module__):
            if not hasattr(value, "__dict__") or kind.__module__ == "builtins":
                raise _Unknown
            if any(getattr(base, "__slots__", ()) for base in kind.__mro__):
                raise _Unknown
            self._add_class(kind)
            self.add(vars(value))
        elif hasattr(value, "__wrapped__"):
            # A jitted function, or one with a custom derivative.
            self.items.append(_Same(value))
            self.add(value.__wrapped__)
            self._add_all([vars(value).get(name) for name in ("jvp", "fwd", "bwd")])
        elif isinstance(value, (jax.numpy.ufunc, jax.sharding.Sharding, *_SETTINGS)):
            self.items.append(_Same(value))
        elif hasattr(value, "__dict__") and not hasattr(kind, "__next__"):
            self.add(vars(value))
        else:
            raise _Unknown

    def add_module_attributes(self) -> None:
        """What any of the functions could read from the modules that they can reach."""
        done: set[tuple[ModuleType, str]] = set()
        while todo := [
            (m, a) for m in self._modules for a in self._attributes if (m, a) not in done
        ]:
            done.update(todo)
            for module, name in todo:
                if module is np:
                    # It may be `jax.random`, but the name does not tell.
                    if name == "random":
                        raise _Unknown
                elif (value := vars(module).get(name, _ABSENT)) is not _ABSENT:
                    self.add(value)
                elif "__getattr__" in vars(module):
                    raise _Unknown


_SETTINGS = (jax.sharding.Mesh, jax.sharding.PartitionSpec)


def _is_field(member: Any) -> bool:
    return type(member).__name__ in ("_tuplegetter", "getset_descriptor")


def snapshot(*values: Any) -> tuple[Any, ...] | None:
    """A key that is equal only as long as nothing reachable from the values has changed."""
    taken = _Snapshot()
    try:
        for value in values:
            taken.add(value)
        taken.add_module_attributes()
    except (_Unknown, RecursionError):
        return None
    return tuple(taken.items)
