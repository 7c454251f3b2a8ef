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
_NORMAL_REACH = 3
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
    # Whether the exponent is known to be even, which makes a root and the last step cheaper.
    is_even: bool = False

    @property
    def number(self) -> float | None:
        is_known = type(self.mantissa) is np.float32 and self.exponent is None
        return float(self.mantissa) * self.coefficient if is_known else None

    @property
    def has_even_exponent(self) -> bool:
        return self.is_even or self.exponent is None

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
    return x._replace(exponent=_plus(x.exponent, exponent), is_even=False)


def _negated_by_bits(x: Array) -> Array:
    if jnp.iscomplexobj(x):
        return lax.complex(_negated_by_bits(x.real), _negated_by_bits(x.imag))
    return lax.bitcast_convert_type(lax.bitcast_convert_type(x, np.int32) ^ -(2**31), np.float32)


def normalised(x: Wide) -> Wide:
    """The same value with a mantissa from 1/2 to 8."""
    sizes = x.mantissa
    if jnp.iscomplexobj(sizes):
        sizes = jnp.maximum(abs(sizes.real), abs(sizes.imag))
    # The top six bits of the exponent, inverted, give a factor that is never 0 or inf. So zeros,
    # infinities and NaNs need no case of their own.
    bits = (~lax.bitcast_convert_type(sizes, np.int32) & 0x7E000000) | (-255 << _FRACTION_BITS)
    # XLA regroups the constants that it sees in a product, so it would multiply two closed-over
    # values before either is scaled. Negating one by its bits hides it; the factor is negative too.
    mantissa = _negated_by_bits(x.mantissa) * lax.bitcast_convert_type(bits, np.float32)
    exponent = _plus(x.exponent, _BIAS - 256 - (bits >> _FRACTION_BITS))
    return Wide(mantissa, exponent, x.coefficient, _NORMAL_REACH, x.has_even_exponent)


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
    fraction, bits = fraction * 2 ** (bits % 2), bits - bits % 2
    mantissa = x.mantissa / np.float32(fraction) if divides else x.mantissa * np.float32(fraction)
    exponent = _plus(x.exponent, np.int32(-bits if divides else bits))
    return Wide(mantissa, exponent, coefficient, x.reach + 1, x.has_even_exponent)


def in_parts(x: Wide) -> tuple[Array, Array]:
    """A mantissa from 1 to 2, and an exponent of the same shape."""
    x = with_coefficient(x)
    if jnp.iscomplexobj(x.mantissa):
        return (x := normalised(x)).mantissa, exponents(x)
    bits = lax.bitcast_convert_type(x.mantissa, np.int32)
    field = (bits >> _FRACTION_BITS) & 255
    near_one = (bits & ~(255 << _FRACTION_BITS)) | (_BIAS << _FRACTION_BITS)
    # Zero, inf and NaN stay as they are, whatever their exponent is.
    bits = jnp.where((field == 0) | (field == 255), bits, near_one)
    return lax.bitcast_convert_type(bits, np.float32), _plus(x.exponent, field - _BIAS)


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
        first = _two_to(half := exponent >> 1)
        values = x.mantissa * first
        # XLA would merge two factors that are both constants.
        values = lax.optimization_barrier(values) if type(x.exponent) is np.int32 else values
        values = values * (first if x.is_even else _two_to(exponent - half))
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
    is_even = a.has_even_exponent and b.has_even_exponent
    return Wide(mantissa, exponent, coefficient, a.reach + b.reach, is_even)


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
    is_even = a.has_even_exponent and b.has_even_exponent
    return Wide(first, top, a.coefficient, max(a.reach, b.reach), is_even), second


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
    is_even = all(each.has_even_exponent for each in values)
    return [Wide(*pair, coefficient, reach, is_even) for pair in pairs]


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
    mantissa = jnp.sqrt(x.mantissa if x.is_even else x.mantissa * _two_to(x.exponent & 1))
    return Wide(mantissa, x.exponent >> 1, coefficient, x.reach / 2 + 1)


def power(x: Wide, exponent: float, function: Callable[[Array], Array] | None = None) -> Wide:
    """`x ** exponent`. `function` computes that for an ordinary array, if `**` would not."""
    x = _tamed(x, exponent)
    coefficient, size = x.coefficient**exponent, abs(exponent)
    if x.number is not None and x.number > 0:
        return of_number(coefficient)
    if size > _PRODUCT_REACH / _NORMAL_REACH:
        return variable_power(x, np.float32(exponent))
    if exponent == int(exponent):
        x, whole = within(x, _PRODUCT_REACH / max(size, 1)), int(exponent)
        shift = None if x.exponent is None else x.exponent * whole
        mantissa = lax.integer_pow(x.mantissa, whole)
        return Wide(mantissa, shift, coefficient, x.reach * size, x.is_even or not whole % 2)
    if 4 * exponent == int(4 * exponent):
        return power(sqrt(x), 2 * exponent)
    function = function or (lambda mantissa: mantissa**exponent)
    if x.exponent is None and size < 1:
        return Wide(function(x.mantissa), None, coefficient, x.reach * size)
    x = normalised(x)
    fraction, whole = _power_of_two(x.exponent, exponent)
    return Wide(function(x.mantissa) * fraction, whole, coefficient, _NORMAL_REACH * size + 1)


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


def _without_doublings(x: Array, beyond: Array) -> tuple[Array, Array]:
    """`x` less the even multiple of ln 2 that is nearest to `beyond`, and that multiple."""
    # Adding this rounds a float32 to a whole number, which its low bits then hold.
    rounder = np.float32(1.5 * 2**_FRACTION_BITS)
    halves = jnp.clip(beyond * (0.5 / math.log(2)), -2048, 2048) + rounder
    count = 2 * (lax.bitcast_convert_type(halves, np.int32) - rounder.view(np.int32))
    real = count.astype(np.float32)
    return x - real * _LN2_HIGH - real * _LN2_LOW, count


def exp(x: Wide) -> Wide:
    values = narrowed(x)
    rest, doublings = _without_doublings(values, values)
    return Wide(jnp.exp(rest), doublings, reach=_NORMAL_REACH, is_even=True)


def expm1(x: Wide) -> Wide:
    values = narrowed(x)
    # From e**20 up, the 1 is below the last digit.
    rest, doublings = _without_doublings(values, jnp.maximum(values - 21, 0))
    return _itself_if_tiny(x, values, Wide(jnp.expm1(rest), doublings, reach=_TINY, is_even=True))


def _itself_if_tiny(x: Wide, values: Array, result: Wide) -> Wide:
    if x.is_plain:
        return result._replace(reach=ANYWHERE)
    return select(abs(values) < 2.0**-_TINY, x, result)


def log(x: Wide, function: Callable[[Array], Array], per_bit: float) -> Wide:
    values, excess = clamped(x, -100, 100)
    logarithm = function(values)
    return Wide(logarithm if excess is None else logarithm + excess.astype(np.float32) * per_bit)


def small_argument(x: Wide, function: Callable[[Array], Array]) -> Wide:
    """For a function that is its argument near zero."""
    values = narrowed(x)
    return _itself_if_tiny(x, values, Wide(function(values)))


def clamped(x: Wide, low: int, high: int) -> tuple[Array, Array | None]:
    """The value with its exponent held between these, and the exponent that is then missing."""
    if x.is_plain:
        return x.mantissa, None
    mantissa, exponent = in_parts(x)
    kept = jnp.clip(exponent, low, high)
    return narrowed(Wide(mantissa, kept)), exponent - kept
