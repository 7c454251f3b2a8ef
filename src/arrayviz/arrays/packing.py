"""From the numbers in a file to the values that they stand for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.arrays.unit_text import as_text

_CF_KEYS = frozenset({"scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned"})


@dataclass(frozen=True)
class Packing:
    """A value is `stored * scale + offset`, and is missing if `stored` is among `fills`."""

    scale: float = 1
    offset: float = 0
    fills: tuple[float, ...] = ()
    # netCDF 3 has no unsigned integers, and keeps their bits in signed ones.
    is_unsigned: bool = False

    @classmethod
    def of_attributes(cls, attributes: Mapping[Any, Any], stored: np.dtype[Any]) -> "Packing":
        """By the CF conventions, which netCDF, HDF5 and zarr files follow."""
        if stored.kind not in "iuf" or _CF_KEYS.isdisjoint(attributes):
            return PLAIN
        scale, offset = _number(attributes, "scale_factor", 1), _number(attributes, "add_offset", 0)
        fills = _fills(attributes, "_FillValue") + _fills(attributes, "missing_value")
        is_unsigned = as_text(attributes.get("_Unsigned")).lower() == "true"
        # A NaN needs no mask to be left out.
        return cls(scale, offset, tuple(f for f in fills if not math.isnan(f)), is_unsigned)

    @classmethod
    def of_header(cls, header: Mapping[str, Any]) -> "Packing":
        """Of a FITS image. The standard gives BLANK a meaning for integers only."""
        blank = header.get("BLANK")
        fills = (blank,) if isinstance(blank, int) and header["BITPIX"] > 0 else ()
        return cls(header.get("BSCALE", 1), header.get("BZERO", 0), fills)

    def dtype(self, stored: np.dtype[Any]) -> np.dtype[Any]:
        return self(np.zeros(0, stored)).dtype

    def traits(self, stored: np.dtype[Any]) -> tuple[str, ...]:
        unpacked = [f"unpacked from {stored.name}"] * ((self.scale, self.offset) != (1, 0))
        return (*unpacked, *(f"fill value {each:.10g}" for each in dict.fromkeys(self.fills)))

    def __call__(self, stored: Values) -> Values:
        if stored.dtype.kind not in "iuf":
            return stored
        fills = self.fills
        if self.is_unsigned and stored.dtype.kind == "i":
            stored = stored.astype(f"u{stored.itemsize}")
            fills = tuple(fill % 256**stored.itemsize for fill in fills)
        values = self._scaled(stored)
        missing: Values | np.bool_ = np.False_
        for fill in fills:
            # A Python float is compared in the array's precision, in which the fill was written.
            with np.errstate(over="ignore"):
                missing = missing | (stored == fill)
        return np.ma.MaskedArray(values, missing) if missing.any() else values

    def _scaled(self, stored: Values) -> Values:
        if (self.scale, self.offset) == (1, 0):
            return stored
        half = 2 ** (8 * stored.itemsize - 1)
        if self.scale == 1 and (stored.dtype.kind, self.offset) in (("i", half), ("u", -half)):
            # That is how FITS keeps integers of the other sign, which a float would round.
            flipped = np.asarray(stored.astype(f"u{stored.itemsize}") ^ half)
            return flipped if self.offset > 0 else flipped.view(f"i{stored.itemsize}")
        values = stored.astype(np.float64)
        values *= self.scale
        values += self.offset
        return values


PLAIN = Packing()


def _number(attributes: Mapping[Any, Any], key: str, default: float) -> float:
    first, *others = _numbers(attributes, key) or (default,)
    if others:
        raise ValueError(f"its {key} has {len(others) + 1} numbers, and not one")
    return first


def _fills(attributes: Mapping[Any, Any], key: str) -> tuple[float, ...]:
    given = attributes.get(key)
    # A word such as "none" can mark no element.
    is_word = isinstance(given, str | bytes) and not any(map(str.isdigit, as_text(given)))
    return () if is_word else _numbers(attributes, key)


def _numbers(attributes: Mapping[Any, Any], key: str) -> tuple[float, ...]:
    if (given := attributes.get(key)) is None:
        return ()
    items = np.ravel(given).tolist()
    try:
        return tuple(each if isinstance(each, int) else float(each) for each in items)
    except (TypeError, ValueError):
        raise ValueError(f"its {key} is {given!r:.40}, which is no number") from None
