"""Float32 arithmetic with an exponent that cannot overflow.

It needs no float64, which is slow on most accelerators, and has no more range on a TPU. Roots and
powers cost what they do in float32. Exponents are split off only when the bound on a mantissa says
that the next step could leave the range, so a typical formula does that once for each input.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from arrayviz.backends.dtypes import Array, DType
from arrayviz.backends.jax import LIBRARY

_BIAS, _FRACTION_BITS = 127, 23
# The reach of a mantissa that may be any float32.
ANYWHERE = 128.0
# The most that a product may reach, and that each term of a sum may.
_PRODUCT_REACH, _TERM_REACH = 120, 48
# The coefficient is a float64, whose square must still fit.
_COEFFICIENT_BITS = 400
# Below 2**-_TINY a function such as sin is its argument.
_TINY = 60
_LOWEST = -(2**24)
# ln 2 in two parts, of which the first times any exponent is exact.
_LN2_HIGH = 0.693359375
_LN2_LOW = math.log(2) - _LN2_HIGH


class Wide(NamedTuple):
    """The value `mantissa * 2**exponent * coefficient`."""

    # A NumPy scalar if the value is one known number.
    mantissa: Array
    # Integers that broadcast to the mantissa, or None for zero.
    exponent: Array = None
    # Constants gather here, and cost nothing until the end. It is positive.
    coefficient: float = 1.0
    # The mantissa is known to be within this many bits of 1, unless it is 0, inf or NaN.
    reach: float = ANYWHERE

    @property
    def number(self) -> float | None:
        is_known = type(self.mantissa) is np.float32 and self.exponent is None
        return float(self.mantissa) * self.coefficient if is_known else None

    @property
    def is_plain(self) -> bool:
        """Whether the mantissa is the value."""
        return self.exponent is None and self.coefficient == 1

    @property
    def fits_any_scale(self) -> bool:
        return self.number is not None and not 0 < abs(self.number) < math.inf


def of_number(number: float) -> Wide:
    if not 0 < abs(number) < math.inf:
        return Wide(np.float32(number), reach=0)
    return Wide(np.float32(math.copysign(1, number)), None, abs(number), 0)


def of_array(array: Array) -> Wide:
    return Wide(jnp.asarray(array, np.complex64 if jnp.iscomplexobj(array) else np.float32))


def _two_to(exponent: Array) -> Array:
    # By bits, because jnp.ldexp and jnp.frexp cost several times as much.
    return lax.bitcast_convert_type((exponent + _BIAS) << _FRACTION_BITS, np.float32)


def _plus(a: Array | None, b: Array | None) -> Array | None:
    return b if a is None else a if b is None else a + b


def shifted(x: Wide, exponent: Array) -> Wide:
    return x._replace(exponent=_plus(x.exponent, exponent))


def normalised(x: Wide) -> Wide:
    """The same value with a mantissa from 1 to 4."""
    if jnp.iscomplexobj(x.mantissa):
        sizes = jnp.maximum(abs(x.mantissa.real), abs(x.mantissa.imag))
        shift = jnp.clip(normalised(Wide(sizes)).exponent, 1 - _BIAS, _BIAS - 1)
        # Without the barrier, XLA would multiply the factors of two constants with each other.
        mantissa = lax.optimization_barrier(x.mantissa * _two_to(-shift))
        return Wide(mantissa, _plus(x.exponent, shift), x.coefficient, 2)
    bits = lax.bitcast_convert_type(x.mantissa, np.int32)
    field = (bits >> _FRACTION_BITS) & 255
    near_one = (bits & ~(255 << _FRACTION_BITS)) | (_BIAS << _FRACTION_BITS)
    # Zero, inf and NaN stay as they are, whatever their exponent is.
    bits = jnp.where((field == 0) | (field == 255), bits, near_one)
    mantissa = lax.bitcast_convert_type(bits, np.float32)
    return Wide(mantissa, _plus(x.exponent, field - _BIAS), x.coefficient, 1)


def within(x: Wide, reach: float) -> Wide:
    return x if x.reach <= reach else normalised(x)


def with_coefficient(x: Wide, coefficient: float = 1.0) -> Wide:
    """The same value, with the rest of its coefficient moved into mantissa and exponent."""
    if x.coefficient == coefficient or x.fits_any_scale:
        return x._replace(coefficient=coefficient)
    x, ratio = within(x, _PRODUCT_REACH - 1), x.coefficient / coefficient
    # 1000 is exact and 0.001 is not, so 3000 m gives 3 km only by division.
    divides = ratio < 1 and abs(round(1 / ratio) * ratio - 1) < 1e-15
    fraction, bits = math.frexp(1 / ratio if divides else ratio)
    mantissa = x.mantissa / np.float32(fraction) if divides else x.mantissa * np.float32(fraction)
    exponent = _plus(x.exponent, np.int32(-bits if divides else bits))
    return Wide(mantissa, exponent, coefficient, x.reach + 1)


def in_parts(x: Wide) -> tuple[Array, Array]:
    """A mantissa from 1 to 4, and an exponent of the same shape."""
    x = normalised(with_coefficient(x))
    return x.mantissa, exponents(x)


def exponents(x: Wide) -> Array:
    """The exponent, in the mantissa's shape and on its devices."""
    return _plus(jnp.zeros_like(x.mantissa, np.int32), x.exponent)


def narrowed(x: Wide, dtype: DType | None = None) -> Array:
    """The value as an ordinary array, which is inf or 0 where it does not fit."""
    if x.exponent is None:
        values = jnp.asarray(x.mantissa)
        values = values if x.coefficient == 1 else LIBRARY.multiply(values, x.coefficient)
    else:
        x = with_coefficient(x)
        # In two steps, since the factor may be out of range where the product is not.
        exponent = jnp.clip(x.exponent, 2 - 2 * _BIAS, 2 * _BIAS - 2)
        half = exponent >> 1
        values = x.mantissa * _two_to(half)
        # XLA would merge two factors that are both constants.
        values = lax.optimization_barrier(values) if type(x.exponent) is np.int32 else values
        values = values * _two_to(exponent - half)
    return values if dtype is None else values.astype(dtype)


def _tamed(x: Wide, power: float = 1) -> Wide:
    is_far = abs(math.log2(x.coefficient) * power) > _COEFFICIENT_BITS
    return with_coefficient(x) if is_far else x


def multiply(a: Wide, b: Wide, divides: bool = False) -> Wide:
    a, b = _tamed(a), _tamed(b)
    if divides:
        b = within(b, _PRODUCT_REACH)
    while a.reach and b.reach and a.reach + b.reach > _PRODUCT_REACH:
        a, b = (normalised(a), b) if a.reach > b.reach else (a, normalised(b))
    with np.errstate(all="ignore"):
        mantissa = a.mantissa / b.mantissa if divides else a.mantissa * b.mantissa
    exponent = _plus(a.exponent, -b.exponent if divides and b.exponent is not None else b.exponent)
    coefficient = a.coefficient / b.coefficient if divides else a.coefficient * b.coefficient
    return Wide(mantissa, exponent, coefficient, a.reach + b.reach)


def common_coefficient(values: Sequence[Wide]) -> list[Wide]:
    """The values with one coefficient, chosen so that as few as possible are rounded."""
    arrays = [each for each in values if each.number is None] or values
    coefficients = [_tamed(each).coefficient for each in arrays]
    coefficient = 1.0 if 1 in coefficients else min(coefficients)
    return [with_coefficient(_tamed(each), coefficient) for each in values]


def aligned(a: Wide, b: Wide, only_order: bool = False) -> tuple[Wide, Array]:
    """`a`, and the mantissa of `b`, on the exponent of the larger."""
    if a.fits_any_scale or b.fits_any_scale:
        other = b if a.fits_any_scale else a
        return other._replace(mantissa=a.mantissa), b.mantissa
    a, b = common_coefficient([a, b])
    if only_order and a.exponent is None and b.exponent is None:
        return a._replace(reach=max(a.reach, b.reach)), b.mantissa
    a, b = within(a, _TERM_REACH), within(b, _TERM_REACH)
    i, j = (np.int32(0) if each.exponent is None else each.exponent for each in (a, b))
    top = jnp.where(a.mantissa == 0, j, jnp.where(b.mantissa == 0, i, jnp.maximum(i, j)))
    first, second = (
        each.mantissa * _two_to(jnp.clip(own - top, 1 - _BIAS, 0)) for each, own in ((a, i), (b, j))
    )
    return Wide(first, top, a.coefficient, max(a.reach, b.reach)), second


def add(a: Wide, b: Wide) -> Wide:
    if a.number is not None and b.number is not None:
        return of_number(a.number + b.number)
    first, second = aligned(a, b)
    # Terms can cancel to their last digit.
    reach = first.reach + _FRACTION_BITS + 2
    return first._replace(mantissa=first.mantissa + second, reach=min(reach, ANYWHERE))


def negative(x: Wide) -> Wide:
    return x._replace(mantissa=-x.mantissa)


def moved(move: Callable[..., Any], values: Sequence[Wide]) -> list[Wide]:
    """The results of a function that only moves elements, and so serves the exponents as well."""
    values = common_coefficient(values)
    coefficient, reach = values[0].coefficient, max(each.reach for each in values)
    mantissas = move(*[each.mantissa for each in values])
    if all(each.exponent is None for each in values):
        return [Wide(each, None, coefficient, reach) for each in mantissas]
    pairs = zip(mantissas, move(*map(exponents, values)), strict=True)
    return [Wide(*pair, coefficient, reach) for pair in pairs]


def select(first_wins: Array, a: Wide, b: Wide) -> Wide:
    return moved(lambda *both: [jnp.where(first_wins, *both)], [a, b])[0]


def on_one_exponent(
    values: Sequence[Wide], axes: Sequence[int] | None, peak_bits: int
) -> tuple[list[Array], Wide]:
    """Ordinary arrays whose peak along the axes is near 2**peak_bits, and the factor they lack.

    The second result has no mantissa, and its exponent keeps the axes.
    """
    values = [normalised(each) for each in common_coefficient(values)]
    top = None
    for each in values:
        counted = (each.mantissa != 0) & jnp.isfinite(each.mantissa)
        own = jnp.where(counted, each.exponent, _LOWEST)
        own = own.max(axes, keepdims=axes is not None, initial=_LOWEST)
        top = own if top is None else jnp.maximum(top, own)
    top = jnp.where(top == _LOWEST, 0, top - peak_bits)  # type: ignore[operator]
    arrays = [narrowed(Wide(each.mantissa, each.exponent - top)) for each in values]
    return arrays, Wide(None, top, values[0].coefficient)


def sqrt(x: Wide) -> Wide:
    coefficient = math.sqrt(x.coefficient)
    if x.exponent is None:
        return Wide(jnp.sqrt(x.mantissa), None, coefficient, x.reach / 2)
    x = within(x, _PRODUCT_REACH)
    mantissa = jnp.sqrt(x.mantissa * _two_to(x.exponent & 1))
    return Wide(mantissa, x.exponent >> 1, coefficient, x.reach / 2 + 1)


def power(x: Wide, exponent: float, function: Callable[[Array], Array] | None = None) -> Wide:
    """`x ** exponent`. `function` computes that for an ordinary array, if `**` would not."""
    x = _tamed(x, exponent)
    coefficient, size = x.coefficient**exponent, abs(exponent)
    if x.number is not None and x.number > 0:
        return of_number(coefficient)
    if size > _PRODUCT_REACH / 2:
        return variable_power(x, np.float32(exponent))
    if exponent == int(exponent):
        x, whole = within(x, _PRODUCT_REACH / max(size, 1)), int(exponent)
        shift = None if x.exponent is None else x.exponent * whole
        return Wide(lax.integer_pow(x.mantissa, whole), shift, coefficient, x.reach * size)
    if 4 * exponent == int(4 * exponent):
        return power(sqrt(x), 2 * exponent)
    function = function or (lambda mantissa: mantissa**exponent)
    if x.exponent is None and size < 1:
        return Wide(function(x.mantissa), None, coefficient, x.reach * size)
    x = normalised(x)
    fraction, whole = _power_of_two(x.exponent, exponent)
    return Wide(function(x.mantissa) * fraction, whole, coefficient, 2 * size + 1)


def variable_power(x: Wide, exponent: Array) -> Wide:
    mantissa, bits = in_parts(x)
    # So high a power would take a mantissa out of range, and leaves only a base near 1 in it.
    is_high = jnp.logical_not(abs(exponent) <= _PRODUCT_REACH)
    base = jnp.where(is_high, narrowed(x), mantissa)
    fraction, whole = _power_of_two(bits, jnp.where(is_high, 0, exponent))
    return Wide(base**exponent * fraction, whole)


def _power_of_two(bits: Array, exponent: Array) -> tuple[Array, Array]:
    """`2 ** (bits * exponent)`, as a factor near 1 and a whole exponent."""
    # The product is formed in two parts, since float32 would round away its fraction.
    coarse, real = (exponent * 256) // 1 / 256, bits.astype(np.float32)
    whole = jnp.round(real * coarse)
    fraction = (real * coarse - whole) + real * (exponent - coarse)
    return jnp.exp2(fraction), whole.astype(np.int32)


def _without_doublings(x: Array, low: float, high: float) -> tuple[Array, Array]:
    """`x` less the multiple of ln 2 that brings it near the interval, and that multiple."""
    count = jnp.trunc(jnp.clip((x - jnp.clip(x, low, high)) / math.log(2), -4096, 4096))
    count = jnp.where(jnp.isfinite(x), count, 0)
    return x - count * _LN2_HIGH - count * _LN2_LOW, count.astype(np.int32)


def exp(x: Wide) -> Wide:
    rest, doublings = _without_doublings(narrowed(x), -20, 20)
    return Wide(jnp.exp(rest), doublings, reach=32)


def expm1(x: Wide) -> Wide:
    values, excess = clamped(x, -_TINY, None)
    # From e**20 up, the 1 is below the last digit.
    rest, doublings = _without_doublings(values, -math.inf, 20)
    return Wide(jnp.expm1(rest), _plus(excess, doublings))


def log(x: Wide, function: Callable[[Array], Array], per_bit: float) -> Wide:
    values, excess = clamped(x, -100, 100)
    logarithm = function(values)
    return Wide(logarithm if excess is None else logarithm + excess.astype(np.float32) * per_bit)


def small_argument(x: Wide, function: Callable[[Array], Array]) -> Wide:
    """For a function that is its argument near zero."""
    values, excess = clamped(x, -_TINY, None)
    return Wide(function(values), excess)


def clamped(x: Wide, low: int, high: int | None) -> tuple[Array, Array | None]:
    """The value with its exponent held between these, and the exponent that is then missing."""
    if x.is_plain:
        return x.mantissa, None
    mantissa, exponent = in_parts(x)
    kept = jnp.clip(exponent, low, high)
    return narrowed(Wide(mantissa, kept)), exponent - kept
