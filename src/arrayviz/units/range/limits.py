"""The values that are refused, because a narrow dtype would hold them only with a loss."""

import math
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import astropy.units as u
import numpy as np

from arrayviz.backends import HOST, Library, library_of, on_host
from arrayviz.backends.dtypes import Array, DType, dtype_name, is_narrow
from arrayviz.units.range import eager, spans
from arrayviz.units.range.eager import scale_of
from arrayviz.units.range.plans import Plan
from arrayviz.units.tags import Tag, Tagged, tag_of

ENABLE_X64 = "turn on 64-bit JAX with jax.config.update('jax_enable_x64', True)"
# True while `av.jit` traces a function, in which not even a loop's carry has to fit its dtype.
IS_ALL_WIDE = ContextVar("IS_ALL_WIDE", default=False)
_TIME = tag_of(u.s).dimensions
# Dates in years are the smallest epochs in use.
_LEAST_EPOCH = 1000
# How much of a typical step between epochs may be lost to rounding.
_TOLERATED = 0.01
_MOST_STEPS = 4096


def value_of(quantity: Tagged) -> Array:
    """The bare array. It raises if the values can be read, and the dtype cannot hold them."""
    if quantity._twin is None or scale_of(quantity) == 1:
        return quantity._leaf
    is_jax = library_of((quantity._leaf,)).name == "jax"
    wider = ENABLE_X64 if is_jax else "use float64 with .astype(float)"
    remedies = f"get float64 on the host with .to_astropy(), or {wider}"
    raise overflow(peak_of(quantity), quantity._tag, quantity._leaf.dtype, remedies)


def peak_of(quantity: Tagged) -> float:
    leaf = quantity._leaf
    return library_of((leaf,)).extent(leaf).peak * scale_of(quantity)


def as_converted(quantity: Tagged) -> Tagged:
    """Notes, in a new quantity, that its unit is the one that was asked for."""
    if hasattr(quantity._twin, "is_converted"):
        quantity._twin = quantity._twin._replace(is_converted=True)
    return quantity


def overflow(peak: float, tag: Tag, dtype: DType, remedies: str) -> OverflowError:
    """The error for a value whose largest magnitude is `peak`."""
    return OverflowError(
        f"{peak:.4g} {tag.unit} does not fit in {dtype_name(dtype)}. Convert to a"
        f" {'larger' if peak > 1 else 'smaller'} unit, as with .to('{unit_holding(peak, tag)}'),"
        f" {remedies}."
    )


def unit_holding(peak: float, tag: Tag) -> str:
    """A unit in which this magnitude is near 1: one with a name if there is such."""
    power = round(math.log10(peak))
    if tag.logarithmic:
        return str(tag.unit)
    si = tag.unit.decompose()
    named = [u.CompositeUnit(1, si.bases, si.powers), *tag.unit.find_equivalent_units()]
    # `str` breaks ties, so that the message is always the same.
    distances = [(abs(power + math.log10(tag.unit.to(each))), str(each)) for each in named]
    distance, name = min(distances)
    return name if distance < 20 else f"1e{power} {tag.unit}".strip()


def refuse_epochs(values: Array, tag: Tag | None, dtype: DType) -> None:
    """Raises if these are times far from zero, whose differences would be lost in `dtype`."""
    if not tag or tag.dimensions != _TIME or not is_narrow(dtype):
        return
    library = library_of((values,))
    if getattr(values, "dtype", None) == dtype or library.unreadable(values):
        return
    times = library.to_host(values).flat[:_MOST_STEPS].real.astype(float)
    times = times[np.isfinite(times)]
    if not len(times) or abs(times).min() < max(_LEAST_EPOCH, np.ptp(times)):
        return
    with np.errstate(over="ignore", invalid="ignore"):
        errors = times.astype(np.float32).astype(float) - times
    # Smaller steps are the rounding of float64 itself.
    is_step = abs(steps := np.diff(times)) > 1e-14 * abs(times[1:])
    step = np.median(abs(steps[is_step])) if is_step.any() else math.inf
    loses_steps = abs(np.diff(errors)[is_step]).sum() > _TOLERATED * step * max(is_step.sum(), 1)
    if loses_steps or (is_julian_date(times[0], tag) and abs(errors).max() * tag.size > 1):
        raise ValueError(
            f"Times near {times[0]:.10g} {tag.unit} would move by up to {abs(errors).max():.2g}"
            f" {tag.unit} in {dtype_name(dtype)}, which spoils their differences. Subtract a"
            " reference time first, as in t - t[0], or"
            f" {ENABLE_X64 if library.name in ('jax', 'numpy') else 'use float64'}."
        )


def is_julian_date(time: float, tag: Tag) -> bool:
    """The one epoch that a single number shows itself to be. No duration is 6,700 years in days."""
    return 2.3e6 < time < 2.6e6 and tag.size == 86400


def narrowed_for(library: Library, quantity: Tagged) -> Any:
    """A host value in the dtype that the library would give it, with a scale if it needs one."""
    values = quantity._leaf
    if library.name != "jax" or not is_narrow(dtype := library.dtype(values)):
        return quantity
    refuse_epochs(values, quantity._tag, dtype)
    if quantity._twin is None and spans.fits(spans.measure(quantity), dtype):
        # JAX narrows it, and a Python number stays weakly typed.
        return quantity
    return eager.settled(HOST, eager.on_host_in_float64(quantity), dtype, quantity._tag, None)


def refuse_lost_epochs(plan: Plan, operands: Sequence[Tagged]) -> None:
    """`refuse_epochs`, for the host arrays that an operation would send to a device.

    Eagerly, a lone date beside float32 data is narrowed as any number is, as `%promote` shows.
    """
    for operand in operands if plan.library.name != "numpy" else ():
        if (
            on_host(operand._leaf)
            and operand._tag
            and (plan.is_traced or np.size(operand._leaf) > 1)
        ):
            dtype = plan.library.dtype(*[each._leaf for each in operands])
            refuse_epochs(operand._leaf, operand._tag, dtype)
