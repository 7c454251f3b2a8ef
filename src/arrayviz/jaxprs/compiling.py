"""Compiling a program once, although it is traced anew for every call."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from arrayviz.jaxprs import compat
from arrayviz.source import is_jax_file

_MOST_PROGRAMS = 256
_CUSTOM_DERIVATIVES = ("custom_jvp_call", "custom_vjp_call")


class _Same:
    """Equal for the same object only, which it keeps alive."""

    __slots__ = ("held",)

    def __init__(self, held: object) -> None:
        self.held = held

    def __hash__(self) -> int:
        return id(self.held)

    def __eq__(self, other: object) -> bool:
        return type(other) is _Same and self.held is other.held


def fingerprint(jaxpr: Any, with_derivatives: bool = True) -> Hashable:
    """A key that two jaxprs share only if they compute the same from the same constants.

    The rule of a custom derivative is a Python function that is new in every trace. It is left out
    where no derivative will be taken.
    """
    inner = compat.opened(jaxpr)
    numbers = {variable: n for n, variable in enumerate((*inner.constvars, *inner.invars))}

    def of_atom(atom: Any) -> Hashable:
        return (value_key(atom.val), atom.aval) if type(atom) is Literal else numbers[atom]

    def of_parameter(value: Any) -> Hashable:
        if isinstance(value, compat.JAXPR_TYPES):
            constants = tuple(map(value_key, getattr(value, "consts", ())))
            return fingerprint(value, with_derivatives), constants
        return tuple(map(of_parameter, value)) if isinstance(value, tuple) else value_key(value)

    parts: list[Hashable] = [tuple(variable.aval for variable in numbers)]
    for equation in inner.eqns:
        params = equation.params
        if equation.primitive.name in _CUSTOM_DERIVATIVES:
            body = params["call_jaxpr"]
            if not with_derivatives or is_jax_file(compat.function_file(body)):
                params = {"call_jaxpr": body}
        parts += [equation.primitive, *map(of_atom, equation.invars)]
        parts += [(name, of_parameter(value)) for name, value in params.items()]
        numbers.update({variable: n for n, variable in enumerate(equation.outvars, len(numbers))})
    return (*parts, *map(of_atom, inner.outvars))


def value_key(value: Any) -> Any:
    """A key for any value, under which 0.0 differs from -0.0 and NaN equals itself."""
    if isinstance(value, (np.ndarray, np.generic)):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, (float, complex)):
        return repr(value)
    try:
        hash(value)
    except TypeError:
        return _Same(value)
    return type(value), value


class Repeated:
    """A function that is compiled when it is called a second time, or else `at_once`.

    A program with a Python number in it can differ in every call, and running it one equation at a
    time then costs far less than compiling it.
    """

    def __init__(self, function: Callable[..., Any], at_once: bool = False) -> None:
        self._compiled = jax.jit(function)
        self._next = self._compiled if at_once else function

    def __call__(self, arrays: Sequence[Any]) -> Any:
        function, self._next = self._next, self._compiled
        try:
            return function(*arrays)
        except NotImplementedError:
            # A user's primitive may have a lowering alone.
            return self._compiled(*arrays)


@lru_cache(_MOST_PROGRAMS)
def _entry(key: Hashable) -> list[Any]:
    return []


def cached(key: Hashable, make: Callable[[], Any]) -> Any:
    """What `make` returned when this key was last seen, among the recent ones."""
    entry = _entry(key)
    if not entry:
        entry.append(make())
    return entry[0]
