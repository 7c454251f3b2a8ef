"""Showing values in another unit."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from arrayviz.arrays.records import Values
from arrayviz.jupyter.panel.protocol import Refusal

# Everyday units that astropy does not list among the equivalents.
_COMMON = ("K", "deg_C", "deg_F", "km", "mm", "nm", "ms", "m / s", "km / s", "km / h", "hPa")


class Conversion:
    def __init__(self, stored: str | None, wanted: str) -> None:
        if stored is None:
            raise Refusal("This array has no unit to convert from.")
        self._from, self._to = _parsed(stored), _parsed(wanted)
        self.unit = str(self._to)
        if not self._from.is_equivalent(self._to, _equivalencies()):
            raise Refusal(f"{stored or 'A pure number'} cannot be converted to {self.unit}.")
        # The power of ten that values are multiplied by, if that is all there is to do.
        self.exponent = _exponent(self._from, self._to)

    def __call__(self, values: Values) -> Values:
        wide = np.ma.getdata(values).astype(complex if "complex" in values.dtype.name else float)
        with np.errstate(all="ignore"):
            converted = np.asarray(self._from.to(self._to, wide, _equivalencies()))
        mask = np.ma.getmask(values)
        return converted if mask is np.ma.nomask else np.ma.MaskedArray(converted, mask)


def _exponent(stored: Any, wanted: Any) -> int | None:
    from astropy.units import UnitBase

    if stored == wanted:
        return 0
    # Magnitudes and degrees Celsius are not multiples of their counterparts.
    are_linear = isinstance(stored, UnitBase) and isinstance(wanted, UnitBase)
    if not (are_linear and stored.is_equivalent(wanted)) or (factor := stored.to(wanted)) <= 0:
        return None
    exponent = round(math.log10(factor))
    return exponent if math.isclose(factor, 10.0**exponent, rel_tol=1e-15) else None


def _parsed(text: str) -> Any:
    from arrayviz.units.vocabulary import parse_unit

    try:
        return parse_unit(text)
    except ValueError as error:
        raise Refusal(str(error)) from None


@lru_cache(maxsize=64)
def other_units(stored: str) -> list[str]:
    """Units to suggest. Any other can be typed."""
    try:
        unit = _parsed(stored)
        named = sorted(map(str, unit.find_equivalent_units()), key=str.lower)
    except (ValueError, AttributeError, TypeError):
        return [stored]
    common = [each for each in _COMMON if unit.is_equivalent(_parsed(each), _equivalencies())]
    return list(dict.fromkeys([stored, *common, *named]))


def _equivalencies() -> Any:
    from astropy import units

    return units.temperature()
