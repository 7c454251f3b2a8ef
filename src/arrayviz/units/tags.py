"""What a quantity stores: an array, and a tag that holds its unit and pending scale."""

import math
import warnings
from functools import lru_cache
from typing import Any, ClassVar

import astropy.units as u
from astropy.units import imperial

CACHE_SIZE = 4096
LONGEST_UNIT = 500
_TYPOGRAPHY = str.maketrans("·⋅−", "  -")
UNITS = (u.UnitBase, u.FunctionUnitBase)


class Tag:
    """An astropy unit, and a positive float64 scale that waits to be applied to the array.

    Tags hash by identity, which makes them cheap cache keys. Get them from `tag_of` and
    `Tag.scaled`. Equal units may have several tags, so `is` is only ever a shortcut.
    """

    __slots__ = (
        "dimensions",
        "key",
        "logarithmic",
        "pending",
        "plain",
        "scale",
        "size",
        "typical",
        "unit",
    )

    def __init__(
        self, unit: Any, plain: "Tag | None" = None, scale: float = 1.0, typical: float = 1.0
    ) -> None:
        self.unit = unit
        self.plain: Tag = plain or self
        self.scale = scale
        self.pending = scale != 1
        # A factor expected to bring the array near 1. It guides where values cannot be read.
        self.typical = typical
        self.logarithmic = isinstance(unit, u.FunctionUnitBase)
        self.size: float
        self.dimensions: frozenset[Any]
        self.size, self.dimensions = (plain.size, plain.dimensions) if plain else _decompose(unit)
        self.key = TreeKey(self)

    def scaled(self, scale: float, typical: float = 1.0) -> "Tag":
        """The same unit with another pending scale."""
        return self.plain if scale == 1 else _scaled(self.plain, scale, typical)

    def describe(self) -> str:
        """The unit and its physical type, for messages."""
        kind = str(self.unit.physical_type)
        name = f"'{self.unit}'" if str(self.unit) else "a plain number"
        return name if kind == "unknown" else f"{name} ({kind})"

    def __repr__(self) -> str:
        return f"'{self.unit}' × {self.scale:.6g}" if self.pending else f"'{self.unit}'"


class TreeKey:
    """A tag as pytree metadata: equal, with equal hashes, for equal units such as J and N m."""

    __slots__ = ("tag",)

    def __init__(self, tag: Tag) -> None:
        self.tag = tag

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, TreeKey)
            and self.tag.dimensions == other.tag.dimensions
            and math.isclose(self.tag.size, other.tag.size, rel_tol=1e-14)
            and math.isclose(self.tag.scale, other.tag.scale, rel_tol=1e-14)
        )

    def __hash__(self) -> int:
        return hash(self.tag.dimensions)

    def __repr__(self) -> str:
        # JAX prints this when two structures differ, which is when the remedy is needed.
        remedy = " (a pending scale: Quantity(q.value, q.unit) applies it)"
        return repr(self.tag) + remedy * self.tag.pending


# An array with its tag. A bare array has None.
Operand = tuple[Any, Tag | None]


class Tagged:
    """An array and a tag. Its value is `leaf * tag.scale`, in `tag.unit`."""

    __slots__ = ("__weakref__", "_leaf", "_peak", "_tag")
    _leaf: Any
    _tag: Tag
    # Kept by `peaks.look`. Until then None for the user's own array or a far product, and else 0.
    _peak: float | None
    public: ClassVar[type["Tagged"]]


_new = object.__new__


def wrap(leaf: Any, tag: Tag | None) -> Any:
    """A Quantity of exactly this leaf and tag, unchecked. Without a tag, the leaf."""
    if tag is None:
        return leaf
    quantity = _new(Tagged.public)
    quantity._leaf = leaf
    quantity._tag = tag
    quantity._peak = 0.0
    return quantity


def _decompose(unit: Any) -> tuple[float, frozenset[Any]]:
    if isinstance(unit, u.FunctionUnitBase):
        size, dimensions = _decompose(unit.function_unit)
        zero_point, physical = _decompose(unit.physical_unit)
        if physical or zero_point != 1:
            # No factor converts between zero points, so each one is a dimension of its own.
            dimensions |= {(f"{zero_point:.12e}", physical)}
        return size, dimensions
    base = unit.decompose()
    return float(base.scale), frozenset(zip(base.bases, base.powers, strict=True))


@lru_cache(CACHE_SIZE)
def _scaled(plain: Tag, scale: float, typical: float) -> Tag:
    return Tag(plain.unit, plain, scale, typical)


def tag_of(unit: Any) -> Tag:
    """The tag of a unit, its name, or anything else that `astropy.units.Unit` accepts."""
    if isinstance(unit, str):
        return _parse(unit)
    if not isinstance(unit, UNITS):
        unit = u.Unit(unit.to_astropy() if hasattr(unit, "to_astropy") else unit)
    return _intern(unit)


@lru_cache(CACHE_SIZE, typed=True)
def _intern(unit: Any) -> Tag:
    if isinstance(unit, u.UnrecognizedUnit):
        return _parse(unit.name)
    if isinstance(unit, u.StructuredUnit):
        raise u.UnitTypeError(f"A Quantity has one unit, and '{unit}' is a structured unit.")
    return Tag(unit)


@lru_cache(CACHE_SIZE)
def _parse(text: str) -> Tag:
    if len(text) > LONGEST_UNIT:
        raise ValueError(f"A unit has at most {LONGEST_UNIT} characters, not {len(text)}.")
    text = " ".join(text.translate(_TYPOGRAPHY).split())
    with warnings.catch_warnings():
        # km/s/Mpc is how people write it, and the FITS standard does not apply here.
        warnings.filterwarnings("ignore", ".*multiple slashes", u.UnitsWarning)
        try:
            unit = u.Unit(text)
        except ValueError:
            # Second, because enabling a set of units copies astropy's whole registry.
            with imperial.enable():
                unit = u.Unit(text)
    return _intern(unit)


ONE = tag_of(u.dimensionless_unscaled)
RADIAN = tag_of(u.rad)
DEGREE = tag_of(u.deg)
