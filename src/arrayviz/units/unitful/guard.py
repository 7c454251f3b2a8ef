"""Keeps JAX from dropping the unit of a quantity that a traced function reaches by itself.

To JAX an astropy quantity is a NumPy array. While a guard is up, the places where the two meet
are patched so that the unit enters the jaxpr as a `with_unit` equation. The patches act only in
the guarded thread, and go when the last guard does.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from itertools import count
from typing import Any

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive

from arrayviz.backends import Function
from arrayviz.jaxprs import compat
from arrayviz.source import Author, SourceSpan, author_of, is_jax_file
from arrayviz.units.operands import has_unit
from arrayviz.units.quantity import Quantity
from arrayviz.units.range.limits import refuse_epochs
from arrayviz.units.range.traced import as_array
from arrayviz.units.tags import DEGREE, RADIAN, Tag, Tagged, tag_of
from arrayviz.units.unitful.errors import Mismatch, UnitError, caller
from arrayviz.units.unitful.marks import angle_factor_p, with_unit_p

_ABSENT = object()
_ARITHMETIC = "add sub mul truediv floordiv mod divmod pow matmul"
_OPERATORS = [f"__{name}__" for name in f"{_ARITHMETIC} lt le gt ge eq ne".split()]
_REFLECTED = [f"__r{name}__" for name in _ARITHMETIC.split()]
_ANGLES = {"deg2rad": (DEGREE, RADIAN), "rad2deg": (RADIAN, DEGREE)}
_EXPANDED = ("SearchSorted", "Nonzero", "Einsum")
# These read a quantity's shape or dtype, and not its values.
_HARMLESS = frozenset(("result_type", "eval_shape", "iscomplexobj", "isrealobj", "finfo"))

_generations = count(1)
_generation = 0


class NeedsUnitful(Exception):
    """A constant with a unit met a bare array, under a guard that only watches."""


class Guard:
    """One thread's guard. With `labels` it only watches, and quantities compute as usual."""

    def __init__(self, labels: dict[Any, Tag] | None) -> None:
        self.labels = labels
        # The quantities that JAX has taken for plain arrays, until their units are saved.
        self.exposed: dict[tuple[int, SourceSpan | None], Any] = {}
        self.saved: dict[tuple[int, SourceSpan | None], Any] = {}


class _Thread(threading.local):
    guard: Guard | None = None


_thread = _Thread()


def active() -> Guard | None:
    return _thread.guard


def _marking() -> bool:
    return _thread.guard is not None and _thread.guard.labels is None


def marked(quantity: Any) -> Any:
    """The bare array of a quantity, with its unit recorded in the jaxpr."""
    guard = _thread.guard
    assert guard
    if guard.labels is not None:
        raise NeedsUnitful
    guard.saved[id(quantity), caller()] = quantity
    ours = Quantity(quantity)
    refuse_epochs(ours._leaf, ours._tag, jnp.result_type(ours._leaf))
    array, twin = as_array(ours)
    size = {"bits": twin.typical, "is_constant": twin.has_constant}
    result = with_unit_p.bind(array, unit=ours._tag, fresh=True, **size)
    if not isinstance(result, jax.core.Tracer):
        raise _dropped(quantity, caller())
    return result


def _dropped(quantity: Any, span: SourceSpan | None) -> UnitError:
    reason = f"JAX would drop the unit {tag_of(quantity.unit).describe()} of a constant here."
    advice = "Pass it to the function as an argument, or write jnp.asarray(constant)."
    return UnitError(Mismatch(reason, span, advice=advice))


def _jax_array(original: Any) -> property:
    def read(self: Any) -> Any:
        if _thread.guard and has_unit(self) and (_marking() or not isinstance(self, Tagged)):
            return lambda: marked(self)
        if original and sys._getframe(1).f_code.co_name == "_arraylike":
            return _arraylike(original, self)
        raise AttributeError("__jax_array__")

    return property(read)


def _arraylike(original: property, quantity: Any) -> Any:
    """Quantity explains its refusal only to a caller of this name, which is JAX's check."""
    return original.__get__(quantity)


def _dtype(original: Any) -> property:
    """JAX reads this of every array that it takes, also by routes that cannot be patched."""

    def read(self: Any) -> Any:
        guard, frame = _thread.guard, sys._getframe(1)
        if guard and is_jax_file(frame.f_code.co_filename) and has_unit(self):
            while frame.f_back and is_jax_file(frame.f_back.f_code.co_filename):
                frame = frame.f_back
            if frame.f_code.co_name not in _HARMLESS:
                guard.exposed[id(self), caller()] = self
        return original.__get__(self)

    return property(read, original.__set__)


def is_traced(value: Any) -> bool:
    return isinstance(value, jax.core.Tracer)


def _array_ufunc(original: Function) -> Function:
    def method(self: Any, ufunc: Any, how: str, *inputs: Any, **kwargs: Any) -> Any:
        if _thread.guard and how == "__call__" and any(map(is_traced, inputs)):
            # `constant *= x` names the constant as `out`, and gets a new array as in JAX.
            kwargs.pop("out", None)
            arrays = [marked(each) if has_unit(each) else each for each in inputs]
            return getattr(jnp, ufunc.__name__)(*arrays, **kwargs)
        return original(self, ufunc, how, *inputs, **kwargs)

    return method


def _operator(name: str) -> Callable[[Function], Function]:
    def patch(original: Function) -> Function:
        def method(self: Any, other: Any) -> Any:
            if is_traced(other) and _marking():
                return getattr(marked(self), name)(other)
            return original(self, other)

        return method

    return patch


def _unit_operator(name: str) -> Callable[[Function], Function]:
    def patch(original: Function) -> Function:
        def method(self: Any, other: Any) -> Any:
            if _thread.guard and is_traced(other):
                return getattr(marked(Quantity(1.0, self)), name)(other)
            return original(self, other)

        return method

    return patch


def _setattr(original: Function) -> Function:
    def method(self: Any, name: str, value: Any) -> None:
        original(self, name, value)
        guard = _thread.guard
        if name == "_tag" and guard and guard.labels is not None:
            variable = compat.variable_of(getattr(self, "_leaf", None))
            if variable is not None:
                guard.labels.setdefault(variable, value)

    return method


def _making_an_array(original: Function) -> Function:
    """NumPy takes the numbers out of an astropy quantity without asking it."""

    @wraps(original)
    def function(*args: Any, **kwargs: Any) -> Any:
        is_dropped = _thread.guard and not kwargs.get("subok") and has_unit(args[:1])
        if is_dropped and author_of(sys._getframe(1).f_code.co_filename) is Author.USER:
            reason = f"np.{original.__name__} would drop the unit of a constant here."
            raise UnitError(Mismatch(reason, caller(), advice="Write jnp.asarray(constant)."))
        return original(*args, **kwargs)

    return function


def _private(value: Any) -> Any:
    """JAX remembers a NumPy array by its identity, and would miss a change made in place."""
    return value.copy() if type(value) is np.ndarray else value


def _bind(original: Function) -> Function:
    def bind(primitive: Any, /, *args: Any, **params: Any) -> Any:
        guard = _thread.guard
        if guard is None:
            return original(primitive, *args, **params)
        for each in args:
            if isinstance(each, np.ndarray) and has_unit(each):
                args = tuple(marked(arg) if has_unit(arg) else arg for arg in args)
                break
        if guard.labels is not None:
            return original(primitive, *args, **params)
        args = tuple(map(_private, args))
        if primitive.name == "call_hi_primitive" and compat.opaque_name(params) in _EXPANDED:
            return primitive.to_lojax(*args, **params)
        if primitive.name == "jit" and _is_angle_conversion(args, params):
            source, target = _ANGLES[params["name"]]
            return [args[0] * angle_factor_p.bind(args[0], source=source, target=target)]
        return original(primitive, *args, **params)

    return bind


def _is_angle_conversion(args: Any, params: Any) -> bool:
    return (
        params["name"] in _ANGLES
        and is_jax_file(compat.function_file(params["jaxpr"]))
        and jnp.issubdtype(jnp.result_type(*args), jnp.inexact)
    )


def _family(owner: Any) -> Iterator[type]:
    yield owner
    for subclass in owner.__subclasses__():
        yield from _family(subclass)


def _patches() -> Iterator[tuple[Any, str, Callable[[Any], Any]]]:
    yield Primitive, "bind", _bind
    for name in ("array", "asarray", "ascontiguousarray"):
        yield np, name, _making_an_array
    yield Quantity, "__jax_array__", _jax_array
    yield Quantity, "__setattr__", _setattr
    for name in (*_OPERATORS, *_REFLECTED):
        yield Quantity, name, _operator(name)
    for name in ("__mul__", "__rmul__", "__rtruediv__"):
        yield u.UnitBase, name, _unit_operator(name)
    columns = sys.modules.get("astropy.table.column")
    for owner in (u.Quantity, *([columns.BaseColumn] if columns else [])):
        yield owner, "__jax_array__", _jax_array
        yield owner, "dtype", _dtype
    for owner in set(_family(u.Quantity)):
        if "__array_ufunc__" in vars(owner):
            yield owner, "__array_ufunc__", _array_ufunc


class _Patches:
    """The patches are in place while any thread is inside."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._originals: list[tuple[Any, str, Any]] = []

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            for owner, name, patch in _patches() if self._users == 1 else ():
                self._originals.append((owner, name, vars(owner).get(name, _ABSENT)))
                setattr(owner, name, patch(getattr(owner, name, None)))

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            while self._originals and not self._users:
                owner, name, original = self._originals.pop()
                if original is _ABSENT:
                    delattr(owner, name)
                else:
                    setattr(owner, name, original)


_installed = _Patches()


@cache
def _cache_key() -> Any:
    """Part of the key of JAX's caches, so that a trace made without the guard is not reused.

    Making it has JAX build each cached program once more, so that waits for the first guard.
    """
    return jax.make_user_context(None)


def forget_traces() -> None:
    """Makes JAX trace nested functions again under the next guard."""
    global _generation
    _generation = next(_generations)


@contextmanager
def guarded(labels: dict[Any, Tag] | None = None) -> Iterator[None]:
    """Trace inside this. With `labels` it only watches, and notes there each quantity's tag."""
    outer = _thread.guard
    guard = _thread.guard = Guard(labels)
    try:
        key = _cache_key()((labels is None, _generation))
        # Function rules go by the names of JAX's jitted functions.
        with _installed, key, jax.disable_jit(False):
            yield
    finally:
        _thread.guard = outer
        lost = [(each, key[1]) for key, each in guard.exposed.items() if key not in guard.saved]
        if lost:
            # A nested jit has cached a trace without the unit.
            forget_traces()
    if lost:
        raise _dropped(*lost[0])
