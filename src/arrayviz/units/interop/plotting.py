"""Quantities on matplotlib's axes, which take the first unit they meet as their label."""

from typing import Any

import astropy.units as u
import numpy as np
from matplotlib import units

from arrayviz.units.interop.hooks import Exported
from arrayviz.units.operands import has_unit
from arrayviz.units.tags import Tagged


def _items(value: Any) -> bool:
    return isinstance(value, (list, tuple)) or getattr(value, "dtype", None) == np.dtype(object)


class Converter(units.ConversionInterface):
    @staticmethod
    def default_units(value: Any, axis: Any) -> Any:
        while _items(value):
            value = next(iter(value), None)
        return getattr(value, "unit", None)

    @staticmethod
    def axisinfo(unit: Any, axis: Any) -> Any:
        return None if unit is None else units.AxisInfo(label=u.Unit(unit).to_string("unicode"))

    @staticmethod
    def convert(value: Any, unit: Any, axis: Any) -> Any:
        if _items(value):
            return np.array([Converter.convert(item, unit, axis) for item in value])
        if not has_unit(value):
            return value
        quantity: Any = Tagged.public(value)  # type: ignore[call-arg]
        return type(quantity)(quantity.to_astropy()).astype(float).to_value(unit)


def register(quantity: type[Tagged]) -> None:
    units.registry[quantity] = units.registry[Exported] = Converter()
