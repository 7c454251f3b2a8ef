"""The arrays within reach of some values: a result, or the state that a call can change."""

import cmath
import sys
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, time, timedelta
from enum import Enum
from functools import partial
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import jax
import numpy as np
from astropy.units import UnitBase

from arrayviz import backends
from arrayviz.arrays.brief import is_array
from arrayviz.arrays.containers import children, is_container, is_torch_module, key_step
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.source import source_of
from arrayviz.source import Author, author_of
from arrayviz.trace.nans.values import (
    Numbers,
    has_own_operations,
    library_of,
    unwrapped,
    wrapper_of,
)

Named = list[tuple[str, Numbers]]
_WITHOUT_NUMBERS = (
    *(str, bytes, bytearray, range, type(None), type, ModuleType),
    *(Enum, date, time, timedelta, np.dtype, UnitBase),
)
_COLLECTIONS = {list, tuple, set, dict, OrderedDict}
_PLAIN = {str, bytes, type(None), bool, int, float}
# With any of these, an object may hold numbers that are not among its attributes.
_LAZY = ("__next__", "__await__", "__dask_graph__")
# And so it may with these, if it has no attributes at all.
_HOLDS_NUMBERS = (*_LAZY, "__array__", "__iter__", "__getitem__")


@dataclass
class Reach:
    # The arrays, and those numbers that are not finite, each with its path.
    leaves: Named = field(default_factory=list)
    # How many of them, from the start, were found without going through code.
    direct: int = 0
    has_numbers: bool = False
    # What may hold numbers and cannot be read, such as a generator or a lazy array.
    unread: list[tuple[str, str]] = field(default_factory=list)
    torch_modules: dict[str, Any] = field(default_factory=dict)


def reach_of(roots: Mapping[str, Any], through_code: bool = False) -> Reach:
    """With `through_code`, it includes the variables that the user's functions among them use."""
    walk = _Walk(through_code)
    walk.exhaust(roots.items())
    walk.reach.direct = len(walk.reach.leaves)
    while walk.in_code:
        variables, walk.in_code = walk.in_code, []
        walk.exhaust(variables)
    return walk.reach


class _Walk:
    """Containers come before attributes, so a weight is named by its model, not its optimiser."""

    def __init__(self, through_code: bool) -> None:
        self.reach, self.through_code = Reach(), through_code
        self.later: deque[tuple[str, Any]] = deque()
        self.in_code: list[tuple[str, Any]] = []
        # Each object is kept, so that its id cannot pass to another.
        self._seen: dict[int, Any] = {}

    def exhaust(self, roots: Iterable[tuple[str, Any]]) -> None:
        self.later.extend(roots)
        while self.later:
            stack = [self.later.popleft()]
            while stack:
                stack += reversed(list(self._visit(*stack.pop())))

    def _visit(self, path: str, value: Any) -> Iterable[tuple[str, Any]]:
        """Notes a value, and gives those inside it that are to be visited next."""
        cls: type = type(value)
        if _has_no_numbers(value) or id(value) in self._seen:
            return ()
        if issubclass(cls, int | float | complex):
            self.reach.has_numbers = True
            if not issubclass(cls, int) and not cmath.isfinite(value):
                self.reach.leaves.append((path, value))
            return ()
        self._seen[id(value)] = value
        if library_of(value):
            return self._array(path, value)
        if wrapper_of(value):
            return [(path + step, array) for step, array in unwrapped(value)]
        if self.through_code:
            self.later.extend(_bound_in(path, value))
            self.in_code += self._used_by_code(path, value)
        if is_container(cls):
            return self._container(path, value)
        if issubclass(cls, set | frozenset):
            return [(path, item) for item in value]
        if is_array(value):
            return self._other_array(path, value)
        attributes = _attributes(value) if self.through_code or cls is not FunctionType else {}
        if hasattr(cls, "__float__") and not hasattr(cls, "__len__"):
            with suppress(Exception):
                return [(path, float(value))]
        if any(hasattr(cls, name) for name in (_LAZY if attributes else _HOLDS_NUMBERS)):
            self.reach.unread.append((path, cls.__name__))
        self.later.extend((f"{path}.{name}", each) for name, each in attributes.items())
        return ()

    def _container(self, path: str, value: Any) -> Iterable[tuple[str, Any]]:
        if type(value) in (list, tuple, dict):
            items = value.values() if type(value) is dict else value
            # A long list of numbers or a vocabulary is passed over at C speed.
            if (types := set(map(type, items))) <= _PLAIN:
                floats = (each for each in items if type(each) is float) if float in types else ()
                if cmath.isfinite(sum(floats)):
                    self.reach.has_numbers |= bool(types & {bool, int, float})
                    return ()
        if is_torch_module(type(value)):
            self.reach.torch_modules[path] = value
        # Numbers that a module keeps beside its children are settings, such as a bound of inf.
        self.later += [
            (f"{path}.{name}", each)
            for name, each in _attributes(value).items()
            if type(each) not in _PLAIN and not _has_no_numbers(each)
        ]
        return [(path + step, child) for step, child in children(value)]

    def _array(self, path: str, array: Any) -> Iterable[tuple[str, Any]]:
        library = library_of(array)
        if library == "host" and array.dtype.names:
            return [(path + key_step(name), array[name]) for name in array.dtype.names]
        if library == "host" and array.dtype == object:
            return [(path, array.ravel().tolist())]
        if not _is_readable(array):
            self.reach.unread.append((path, f"{type(array).__name__} with no values"))
            return ()
        self.reach.has_numbers = True
        self.reach.leaves.append((path, array))
        has_gradient = library == "torch" and (array.is_leaf or array.retains_grad)
        return [(f"{path}.grad", array.grad)] if has_gradient and self.through_code else ()

    def _other_array(self, path: str, array: Any) -> Iterable[tuple[str, Any]]:
        """One of a library whose operations are not watched. Only a result is worth the copy."""
        source = source_of(array)
        if not any(kind in source.summary.dtype for kind in ("float", "complex")):
            self.reach.has_numbers = True
            return ()
        if source.parts is None or source.lazy or self.through_code:
            self.reach.unread.append((path, f"{source.summary.library} array"))
            return ()
        return [(path, Reader(source).whole())]

    def _used_by_code(self, path: str, value: Any) -> Iterator[tuple[str, Any]]:
        cls = type(value)
        if cls is FunctionType and _is_users(value):
            yield from _variables_of(value)
        for base in cls.__mro__:
            if self._seen.get(id(base)) is not base:
                self._seen[id(base)] = base
                methods = (each for each in vars(base).values() if type(each) is FunctionType)
                yield from ((path, each) for each in methods if _is_users(each))


def _has_no_numbers(value: Any) -> bool:
    cls = type(value)
    # Each torch module has a dozen empty tables of hooks.
    return not value if cls in _COLLECTIONS else issubclass(cls, _WITHOUT_NUMBERS)


def _bound_in(path: str, function: Any) -> list[tuple[str, Any]]:
    if type(function) is MethodType:
        return [(path, function.__self__), (path, function.__func__)]
    if type(function) is partial:
        return [(path, function.func), (f"{path}.args", function.args), (path, function.keywords)]
    return []


def _is_readable(array: Any) -> bool:
    if library_of(array) == "torch":
        is_lazy = sys.modules["torch"].nn.parameter.is_lazy(array)
        return not (
            is_lazy or has_own_operations(array) or backends.library_of([array]).unreadable(array)
        )
    return isinstance(array, jax.core.Tracer) or not (
        hasattr(type(array), "is_deleted") and array.is_deleted()
    )


def _attributes(value: Any) -> dict[str, Any]:
    """Those that it stores. No property and no `__getattr__` is run."""
    found: dict[str, Any] = {}
    with suppress(AttributeError, TypeError):
        found.update(object.__getattribute__(value, "__dict__"))
    for base in type(value).__mro__:
        for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
            if type(slot) is MemberDescriptorType:
                with suppress(AttributeError):
                    found[name] = slot.__get__(value)
    return found


def _is_users(function: FunctionType) -> bool:
    return author_of(function.__code__.co_filename) in (Author.USER, Author.EXPRESSION)


def _variables_of(function: FunctionType) -> Iterator[tuple[str, Any]]:
    code = function.__code__
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):
            yield name, cell.cell_contents
    for name in _names_in(code):
        yield name, function.__globals__.get(name)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
