"""What a quantity stores: an array, and a tag that holds its unit."""

import math
from functools import lru_cache
from typing import Any, ClassVar, TypeAlias

import astropy.units as u

from arrayviz.backends.dtypes import Array
from arrayviz.units.vocabulary import has_step, is_point, parse_unit, step_of, with_steps

CACHE_SIZE = 4096
UNITS = (u.UnitBase, u.FunctionUnitBase)
Unit: TypeAlias = Any


class Tag:
    """An astropy unit, with its size in SI and its dimensions worked out once.

    Tags hash by identity, which makes them cheap cache keys. Get them from `tag_of`. Equal units
    may have several tags, so `is` is only ever a shortcut.
    """

    __slots__ = ("dimensions", "is_point", "is_step", "key", "logarithmic", "size", "unit")

    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.logarithmic = isinstance(unit, u.FunctionUnitBase)
        self.size, self.dimensions = _decompose(unit)
        # °C and °F are points on a scale. Their differences equal kelvins, but take no offset.
        self.is_point = is_point(unit)
        self.is_step = has_step(unit) and self.dimensions == {(u.K, 1)}
        self.key = TreeKey(self)

    def describe(self) -> str:
        """The unit and its physical type, for messages."""
        kind = str(self.unit.physical_type)
        name = f"'{self.unit}'" if str(self.unit) else "a plain number"
        return name if kind == "unknown" else f"{name} ({kind})"

    def __repr__(self) -> str:
        return f"'{self.unit}'"


class TreeKey:
    """A tag as pytree metadata: equal, with equal hashes, for equal units such as J and N m."""

    __slots__ = ("tag",)

    def __init__(self, tag: Tag) -> None:
        self.tag = tag

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, TreeKey)
            and self.tag.dimensions == other.tag.dimensions
            and self.tag.is_step == other.tag.is_step
            and math.isclose(self.tag.size, other.tag.size, rel_tol=1e-14)
        )

    def __hash__(self) -> int:
        return hash(self.tag.dimensions)

    def __repr__(self) -> str:
        return repr(self.tag)


class Tagged:
    """The fields of a Quantity. A bare operand is held in the same way, with None for its tag."""

    __slots__ = ("__weakref__", "_leaf", "_span", "_tag", "_twin")
    # The value in the unit, unless `_twin` says that the dtype cannot hold it.
    _leaf: Array
    _tag: Any
    # A wider form of the value, where the leaf may not tell all: see `arrayviz.units.range`.
    _twin: Any
    # The magnitudes in the leaf, once they are known: see `arrayviz.units.range.spans`.
    _span: Any
    public: ClassVar[type["Tagged"]]


_new = object.__new__


def tagged(leaf: Array, tag: Tag | None, twin: Any = None, span: Any = None) -> Any:
    """A Quantity of exactly these fields, unchecked. Without a tag, a bare operand."""
    result = _new(Tagged.public if tag else Tagged)
    result._leaf = leaf
    result._tag = tag
    result._twin = twin
    result._span = span
    return result


def wrap(leaf: Array, tag: Tag | None) -> Any:
    """A Quantity of this leaf and tag. Without a tag, the leaf."""
    return tagged(leaf, tag) if tag else leaf


def relabelled(value: Tagged, tag: Tag | None) -> Any:
    """The same numbers under another tag."""
    return tagged(value._leaf, tag, value._twin, value._span)


def unscaled(unit: Unit) -> Unit:
    """The unit without its number: m for 1000 m."""
    return u.CompositeUnit(1, unit.bases, unit.powers)


def _decompose(unit: Unit) -> tuple[float, frozenset[Any]]:
    if isinstance(unit, u.FunctionUnitBase):
        size, dimensions = _decompose(unit.function_unit)
        zero_point, physical = _decompose(unit.physical_unit)
        if physical or zero_point != 1:
            # No factor converts between zero points, so each one is a dimension of its own.
            dimensions |= {(f"{zero_point:.12e}", physical)}
        return size, dimensions
    base = unit.decompose()
    # A degree Fahrenheit has the size of its step, although it is a dimension of its own.
    in_steps = step_of(with_steps(unit))
    size = base.scale if in_steps is unit else in_steps.decompose().scale
    return float(size), frozenset(zip(base.bases, base.powers, strict=True))


def tag_of(unit: Any) -> Tag:
    """The tag of a unit, its name, or anything else that `astropy.units.Unit` accepts."""
    if isinstance(unit, str):
        return _parse(unit)
    if not isinstance(unit, UNITS):
        unit = u.Unit(unit.to_astropy() if hasattr(unit, "to_astropy") else unit)
    return _intern(unit)


@lru_cache(CACHE_SIZE, typed=True)
def _intern(unit: Unit) -> Tag:
    if isinstance(unit, u.UnrecognizedUnit):
        return _parse(unit.name)
    if isinstance(unit, u.StructuredUnit):
        raise u.UnitTypeError(f"A Quantity has one unit, and '{unit}' is a structured unit.")
    return Tag(unit)


@lru_cache(CACHE_SIZE)
def _parse(text: str) -> Tag:
    return _intern(parse_unit(text))


ONE = tag_of(u.dimensionless_unscaled)
RADIAN = tag_of(u.rad)
DEGREE = tag_of(u.deg)
