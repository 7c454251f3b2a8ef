"""The functions that a line can call. Each runs where its arguments live."""

import math
from collections.abc import Callable
from typing import Any

import astropy.units as u
import numpy as np

from arrayviz.units.calculator.constants import cosmology
from arrayviz.units.calculator.evaluation import temperature
from arrayviz.units.calculator.values import as_quantity, is_plain, unit_of
from arrayviz.units.quantity import Quantity
from arrayviz.units.vocabulary import is_point

LOGARITHMIC_UNITS = {"mag": u.mag, "dex": u.dex, "dB": u.dB}

# Each with the name of astropy's method.
COSMOLOGICAL = {
    **{name: name for name in ("luminosity_distance", "comoving_distance", "lookback_time")},
    "angular_diameter_distance": "angular_diameter_distance",
    "distance_modulus": "distmod",
    "age_at": "age",
    "hubble_at": "H",
}
# Each redshift costs an integral, and each count a product of so many factors.
_MOST_REDSHIFTS = _LARGEST_COUNT = 10_000

_TRIGONOMETRIC = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
_NUMPY = {
    1: "sqrt cbrt square exp exp2 expm1 log log2 log10 log1p abs sign floor ceil real imag conj "
    "isfinite isnan transpose ravel deg2rad rad2deg",
    2: "hypot arctan2 minimum maximum dot cross",
    3: "where clip interp",
}
_REDUCTIONS = (
    "sum prod mean median std var min max ptp cumsum argmin argmax argsort sort diff any all "
    "nansum nanmean nanmedian nanstd nanmin nanmax"
)
# Of temperatures in °C, these give a temperature or no unit, and these a difference.
_ON_POINTS = (
    "mean median min max sort nanmean nanmedian nanmin nanmax argmin argmax argsort minimum "
    "maximum where clip round floor ceil percentile linspace isfinite isnan transpose ravel len "
    "abs interp"
)
_ON_STEPS = ["std", "var", "ptp", "diff", "nanstd", "gradient"]


def _linspace(start: Any, stop: Any, count: int = 50) -> Any:
    if count < 1:
        raise ValueError("linspace makes at least one point.")
    return np.linspace(start, stop, count)


def _on_host(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function of plain numbers that no array library has."""

    def call(*arguments: Any) -> Any:
        numbers = (as_quantity(each).to(u.one).to_astropy().value for each in arguments)
        result = np.vectorize(function, otypes=[float])(*numbers)
        return Quantity(result if result.ndim else float(result))

    return call


def _counting(function: Callable[..., int]) -> Callable[..., Any]:
    def call(*numbers: float) -> float:
        if not all(
            0 <= each <= _LARGEST_COUNT and each.is_integer() for each in map(float, numbers)
        ):
            raise ValueError(f"This takes whole numbers from 0 to {_LARGEST_COUNT:,}.")
        return float(function(*map(int, numbers)))

    return _on_host(call)


def _of_redshift(method: str) -> Callable[..., Any]:
    def call(redshift: Any) -> Any:
        numbers = redshift.to(u.one).to_astropy().value
        if np.size(numbers) > _MOST_REDSHIFTS or np.any(numbers < 0):
            raise ValueError(f"This takes up to {_MOST_REDSHIFTS:,} redshifts, none below 0.")
        return Quantity(getattr(cosmology(), method)(numbers))

    return call


def _argument(z: Any) -> Any:
    return np.arctan2(np.imag(z), np.real(z))


def _of_angle(function: Any) -> Any:
    def call(angle: Any) -> Any:
        return function(angle * u.rad if is_plain(angle.unit) else angle)

    return call


def _extreme(reduce: Any, pairwise: Any) -> Any:
    def call(first: Any, *others: Any, axis: int | None = None) -> Any:
        for other in others:
            first = pairwise(first, other)
        return first if others else reduce(first, axis=axis)

    return call


def _rounding(function: Any) -> Any:
    """Rounds in the unit that the value has."""

    def call(x: Any, *digits: int) -> Any:
        x = x.to(u.one) if is_plain(x.unit) and len(x.unit.bases) > 1 else x
        return Quantity(function(Quantity(x.value), *digits).value, x.unit)

    return call


def _log(x: Any, base: Any = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


# Each with the fewest and the most arguments that it takes.
FUNCTIONS: dict[str, tuple[Callable[..., Any], int, int]] = {
    **{name: (getattr(np, name), n, n) for n, names in _NUMPY.items() for name in names.split()},
    **{name: (getattr(np, name), 1, 1) for name in _REDUCTIONS.split()},
    **{name: (_of_angle(getattr(np, name)), 1, 1) for name in _TRIGONOMETRIC},
    **{
        prefix + name: (getattr(np, f"arc{name}"), 1, 1)
        for name in _TRIGONOMETRIC
        for prefix in ("a", "arc")
    },
    "atan2": (np.arctan2, 2, 2),
    "ln": (np.log, 1, 1),
    "log": (_log, 1, 2),
    "min": (_extreme(np.min, np.minimum), 1, 100),
    "max": (_extreme(np.max, np.maximum), 1, 100),
    "round": (_rounding(np.round), 1, 2),
    "floor": (_rounding(np.floor), 1, 1),
    "ceil": (_rounding(np.ceil), 1, 1),
    "norm": (np.linalg.norm, 1, 1),
    "percentile": (np.percentile, 2, 2),
    "trapezoid": (np.trapezoid, 1, 2),
    "gradient": (np.gradient, 1, 2),
    "linspace": (_linspace, 2, 3),
    "len": (lambda x: float(len(x)), 1, 1),
    "mod": (np.mod, 2, 2),
    "cot": (_of_angle(lambda angle: 1 / np.tan(angle)), 1, 1),
    "csc": (_of_angle(lambda angle: 1 / np.sin(angle)), 1, 1),
    "arg": (_argument, 1, 1),
    "angle": (_argument, 1, 1),
    "factorial": (_counting(math.factorial), 1, 1),
    "comb": (_counting(math.comb), 2, 2),
    "erf": (_on_host(math.erf), 1, 1),
    "erfc": (_on_host(math.erfc), 1, 1),
    **{name: (_of_redshift(method), 1, 1) for name, method in COSMOLOGICAL.items()},
    "complex": (lambda real, imag: real + 1j * imag, 2, 2),
}
KEYWORDS = ("axis", "ddof")
# The arguments that count something.
WHOLE_NUMBERS = {"round": 1, "linspace": 2}


def call(name: str, arguments: list[Any], options: dict[str, Any]) -> Any:
    units = [unit_of(argument) for argument in arguments]
    if any(map(is_point, units)):
        if name in _ON_STEPS:
            arguments = [temperature.as_step(argument) for argument in arguments]
        elif name not in _ON_POINTS.split():
            raise u.UnitsError(f"{name} of °C or °F has no meaning. Convert to K first.")
    # As quantities, integers do not wrap around. A bare zero stays, since it fits any unit.
    keep = {"where": 0, "percentile": 1, "any": 0, "all": 0}.get(name, WHOLE_NUMBERS.get(name))
    arguments = [
        each if i == keep or (len(arguments) > 1 and _is_zero(each)) else as_quantity(each)
        for i, each in enumerate(arguments)
    ]
    return FUNCTIONS[name][0](*arguments, **options)


def _is_zero(value: Any) -> bool:
    return type(value) is float and value == 0
