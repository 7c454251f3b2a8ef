"""What is known about a value of a jaxpr before it is computed."""

import math
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from arrayviz.backends import library_for
from arrayviz.backends.dtypes import is_inexact
from arrayviz.jaxprs import compat
from arrayviz.source import SourceSpan, is_jax_file, nearer, user_span
from arrayviz.units.tags import ONE, Tag

# Larger constants are not searched for one repeated value.
_LARGEST_UNIFORM = 4096
# A factor this near to 1 is 1, reached by different sums in float64.
ROUNDING = 1e-14
LOOPS = ("scan", "while")


class Site(NamedTuple):
    """An equation, inside the equations that call it."""

    equation: Any
    outer: "Site | None"
    # The name of the JAX function whose jaxpr holds it. JAX traces those once for everyone, so
    # the frames of such an equation can be an earlier caller's.
    jax_function: str | None

    @property
    def span(self) -> SourceSpan | None:
        outer = self.outer.span if self.outer else None
        if self.jax_function:
            return outer
        return nearer(user_span(compat.frames(self.equation.source_info)), outer)

    @property
    def is_in_loop(self) -> bool:
        outer = self.outer
        return bool(outer and (outer.equation.primitive.name in LOOPS or outer.is_in_loop))

    @property
    def is_differentiated(self) -> bool:
        here = compat.is_differentiated(self.equation.source_info)
        return here or bool(self.outer and self.outer.is_differentiated)

    def jax_functions(self) -> Iterator[str]:
        """The names of JAX's functions between the equation and its caller, innermost first."""
        if self.jax_function:
            yield self.jax_function
            if self.outer:
                yield from self.outer.jax_functions()
        else:
            codes = (code for code, _ in compat.frames(self.equation.source_info))
            machinery = takewhile(lambda code: user_span([(code, 0)]) is None, codes)
            yield from (code.co_name for code in machinery if is_jax_file(code.co_filename))

    def is_under(self, file: str, function: str | None = None) -> bool:
        """Whether a library's file, such as "equinox/_errors.py", is among the callers."""
        if self.jax_function:
            return bool(self.outer and self.outer.is_under(file, function))
        codes = (code for code, _ in compat.frames(self.equation.source_info))
        return any(function in (None, c.co_name) and Path(c.co_filename).match(file) for c in codes)


class Literals(NamedTuple):
    """The last few bare numbers that a value was multiplied by. They may be a conversion."""

    numbers: tuple[float, ...] = ()
    # Those that came with a plain array, which may have been an angle itself.
    borrowed: tuple[float, ...] = ()
    # The number that would complete a conversion.
    rest: float = math.inf
    # For a sum, the number of terms. Dividing by it makes a mean.
    terms: int = 1
    # Whether it has been converted to or from radians, so that 3600 would go on with that.
    converted: bool = False


class Stray(NamedTuple):
    """The product of the bare numbers on an angle that is not in radians, less conversions."""

    factor: float
    # Where it last changed, and the angle's unit when it was first multiplied.
    site: Site
    angle: Tag


class Fact(NamedTuple):
    # The unit, or None for a value that no quantity has gone into.
    tag: Tag | None = None
    # The one value of all its elements.
    known: Any = None
    # Zero, inf or NaN throughout, which fits any unit.
    wild: bool = False
    # The logarithm of a value with a unit: the array lacks the sum of weight * log(unit).
    logs: tuple[tuple[Tag, float], ...] = ()
    # An argument's name, or the equation that gave it its unit.
    origin: "Site | str | None" = None
    # Why it has no unit. That is an error only if a result depends on it.
    fault: Exception | None = None
    # A sum of magnitudes such as mag(AB) is this many times a magnitude.
    weight: float = 1.0
    # LU factors in one array, of which only the upper has the unit.
    packed: bool = False
    literals: Literals | None = None
    stray: Stray | None = None
    # The binary logarithm of the value if the data is near 1. None if the data may be anything.
    typical: float | None = 0.0

    @property
    def is_bare(self) -> bool:
        return self.tag is None and self.fault is None

    @property
    def is_ordinary(self) -> bool:
        return not (self.fault or self.logs or self.packed or (self.tag and self.tag.logarithmic))

    @property
    def varying(self) -> "Fact":
        """The same, for a value that may be another number next time."""
        return self if self.known is None else self._replace(known=None)


BARE = Fact()
NUMBER = Fact(ONE)


class Change(NamedTuple):
    """A conversion: `value * factor + offset` is then what `target` describes."""

    factor: float
    offset: float
    target: Fact


def log_offset(fact: Fact) -> float:
    return sum(weight * math.log(t.size) for t, weight in fact.logs)


def factor_between(source: Fact, target: Fact) -> float:
    return (source.tag or ONE).size / (target.tag or ONE).size


def change(source: Fact, target: Fact) -> Change | None:
    """The conversion between two facts that the rules have found compatible, if one is needed."""
    if source.wild or source.fault or target.fault or target.wild:
        return None
    if source.tag is target.tag and source.logs == target.logs:
        return None
    factor = factor_between(source, target)
    offset = log_offset(source) / (target.tag or ONE).size - log_offset(target)
    if abs(factor - 1) < ROUNDING and abs(offset) < ROUNDING:
        return None
    return Change(factor, offset, target)


def constant(number: Any, origin: Site | str | None = None) -> Fact:
    magnitude = abs(number)
    wild = not 0 < magnitude < math.inf
    return Fact(None, number, wild, origin=origin, typical=0.0 if wild else math.log2(magnitude))


def of_array(array: Any) -> Fact:
    """The facts of a bare array that is part of the program, and may be a tracer."""
    is_numeric = isinstance(getattr(array, "dtype", None), np.dtype)
    library = library_for(type(array))  # type: ignore[arg-type]
    if not is_numeric or not library or library.unreadable(array):
        return BARE
    if 0 < array.size <= _LARGEST_UNIFORM:
        array = np.asarray(array)
        if (array == array.flat[0]).all():
            return constant(array.item(0))
    return Fact(wild=is_inexact(array.dtype) and library.fits_any_unit(array))
