"""Operators and ufuncs: each is a rule, and one of a few ways to treat pending scales."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import astropy.units as u
import numpy as np

from arrayviz.units import products, rules, scaling
from arrayviz.units.conversion import convert
from arrayviz.units.libraries import (
    HALF,
    HOST,
    PYTHON_NUMBERS,
    SINGLE,
    Function,
    Library,
    library_of,
    on_host,
)
from arrayviz.units.operands import as_float, rule_tags, split
from arrayviz.units.rules import Exponent, Rule
from arrayviz.units.tags import ONE, Operand, Tag, wrap

STEPPED = ("floor_divide", "remainder", "fmod")
SUMS = ("add", "subtract")
CONTRACTIONS = ("matmul", "vecdot", "matvec", "vecmat")


class Ufunc(NamedTuple):
    rule: Rule
    # Takes the name, this record, the library's function and the operands.
    run: Callable[[str, "Ufunc", Function, Sequence[Operand]], Any]
    exponents: tuple[Exponent, ...] = ()


def _library(operands: Sequence[Operand]) -> Library:
    return library_of(leaf for leaf, _ in operands)


def one_zero_point(name: str, operands: Sequence[Operand]) -> Sequence[Operand]:
    """The operands, with magnitudes converted wherever a factor cannot do it."""
    tags = [tag for _, tag in operands if tag]
    if not any(tag.logarithmic for tag in tags):
        return operands
    return [
        split(convert(leaf, tag, tags[0].plain, name=name)) if tag else (leaf, tag)
        for leaf, tag in operands
    ]


def _on_common_scale(name: str, ufunc: Ufunc, function: Function, operands: Any) -> Any:
    if ufunc.rule in (rules.like, rules.compare):
        operands = one_zero_point(name, operands)
    factors, result = ufunc.rule(name, *rule_tags(operands))
    library = _library(operands)
    # These jump at whole multiples, so a conversion that rounds would change the answer.
    exact = (
        name in STEPPED
        and scaling.within(factors[0] / factors[1], SINGLE.moderate)
        and not any(tag and tag.pending for _, tag in operands)
        and scaling.limits_for(library, [leaf for leaf, _ in operands]) is not HALF
    )
    leaves, scale = scaling.aligned(library, operands, factors, result is None, exact)
    if result is None or ufunc.rule in (rules.ratio, rules.direction):
        return wrap(function(*leaves), result)
    first = operands[0][1] or ONE
    leaf = function(*leaves)
    if name in SUMS:
        leaf = library.remember(leaf, name, leaves, ())
    if first.scale == scale:
        return wrap(leaf, result.scaled(scale, first.typical))
    return scaling.scaled(leaf, result, scale)


def _on_values(name: str, ufunc: Ufunc, function: Function, operands: Any) -> Any:
    factors, result = ufunc.rule(name, *(tag and tag.plain for _, tag in operands))
    values = function(*scaling.in_unit(operands, factors))
    if isinstance(values, tuple):
        return tuple(wrap(each, result) for each in values)
    return wrap(values, result)


def _on_leaves(name: str, ufunc: Ufunc, function: Function, operands: Any) -> Any:
    """For functions that a positive scale passes through, or does not affect."""
    result = ufunc.rule(name, *(tag and tag.plain for _, tag in operands)).result
    first = operands[0][1] or ONE
    leaves = [leaf for leaf, _ in operands]
    library = library_of(leaves)
    if library is not HOST and on_host(leaves[0]):
        leaves[0], first = scaling.fitted(leaves[0], first, scaling.limits_for(library, leaves[:1]))
    leaf = function(*leaves)
    if name == "negative":
        leaf = library.remember(leaf, name, leaves, (1,))
    return wrap(leaf, result and result.scaled(first.scale, first.typical))


def _rounding(name: str, ufunc: Ufunc, function: Function, operands: Any) -> Any:
    ((leaf, tag),) = operands
    return rounded(function, leaf, tag or ONE)


def rounded(function: Function, leaf: Any, tag: Tag) -> Any:
    """A rounding of the values. Those beyond the dtype's range are whole already, and stay."""
    if tag.scale <= 1:
        return wrap(function(scaling.times(leaf, tag.scale)), tag.plain)
    library = library_of((leaf,))
    values = library.multiply(leaf, tag.scale)
    if scaling.limits_for(library, (leaf,)).holds((library.peak(leaf) or math.inf) * tag.scale):
        return wrap(function(values), tag.plain)
    whole = library.multiply(function(values), 1 / tag.scale)
    return wrap(library.function("where")(library.function("isinf")(values), leaf, whole), tag)


def _logarithm(name: str, ufunc: Ufunc, function: Function, operands: Any) -> Any:
    ((leaf, tag),) = operands
    tag = tag or ONE
    scale = ufunc.rule(name, tag.plain).factors[0] * tag.scale
    return wrap(scaling.logarithm(name, leaf, scale), ONE)


def _small_argument(name: str, ufunc: Ufunc, function: Function, operands: Any) -> Any:
    """For functions with f(x) = x near 0, where x may be too small for the dtype."""
    ((leaf, tag),) = operands
    (factor,), result = ufunc.rule(name, tag and tag.plain)
    scale = factor * (tag or ONE).scale
    library = library_of((leaf,))
    limits = scaling.limits_for(library, (leaf,))
    if scale < 1 / limits.moderate and 0 < (library.peak(leaf) or 0) * scale < limits.tiny:
        return scaling.scaled(leaf, result or ONE, scale)
    return wrap(function(scaling.times(leaf, scale)), result)


def _product(name: str, ufunc: Ufunc, function: Function, operands: Any) -> Any:
    tags = [tag for _, tag in operands]
    if name in ("multiply", "divide") and any(tag and tag.logarithmic for tag in tags):
        (leaf, tag), (number, other) = operands[:: -1 if name == "multiply" and not tags[0] else 1]
        if tag and not other and isinstance(number, (int, float, np.number)):
            # Twice a magnitude is the magnitude of the square.
            physical = tag.unit.physical_unit ** (number if name == "multiply" else 1 / number)
            return wrap(function(leaf, number), rules.measuring(tag, physical).scaled(tag.scale))
    result = ufunc.rule(name, *(tag and tag.plain for tag in tags)).result
    library, elementwise = _library(operands), name not in CONTRACTIONS
    leaves, scales = products.balanced(library, operands, ufunc.exponents, elementwise)
    unity = [type(leaf) is float and leaf == 1 for leaf in leaves]
    if name in ("multiply", "divide") and unity[1] and scales[1] != 1:
        leaf = as_float(leaves[0])
    elif name == "multiply" and unity[0] and scales[0] != 1:
        leaf = as_float(leaves[1])
    else:
        leaf = function(*leaves)
        # A ratio of two like arrays is in range as it is.
        ratio = name == "divide" and all(tags) and not (result or ONE).dimensions
        as_given = all(new is old for new, (old, _) in zip(leaves, operands, strict=True))
        if elementwise and not (ratio and as_given and not any(map(library.is_product, leaves))):
            leaf = library.remember(leaf, name, leaves, ufunc.exponents)
    return products.monomial(name, leaf, tags, scales, ufunc.exponents)


def _power(name: str, ufunc: Ufunc, function: Function, operands: Any) -> Any:
    (base, tag), (exponent, exponent_tag) = operands
    if exponent_tag:
        factors = rules.dimensionless(f"The exponent of {name}", exponent_tag.plain).factors
        (exponent,) = scaling.in_unit(operands[1:], factors)
    tag = tag or ONE
    fixed = _uniform(exponent) if tag is not ONE or type(exponent) in (int, float) else None
    if fixed is None:
        if tag.dimensions:
            raise ValueError(
                f"{name}: the unit of the result depends on the exponent, so for {tag.describe()}"
                " it must be one known number, not traced or varying."
            )
        return wrap(function(scaling.times(base, tag.size * tag.scale), exponent), ONE)
    rules.powers(fixed)(name, tag.plain)
    library = _library(operands)
    if library is not HOST and on_host(base):
        shift = scaling.power_of_two(HOST.peak(base) or 0)
        base, scale = base / shift, tag.scale * shift
    else:
        (base,), (scale,) = products.balanced(
            library, operands[:1], (fixed,), not np.ndim(exponent)
        )
    leaf = function(base, exponent)
    if not np.ndim(exponent):
        leaf = library.remember(leaf, name, (base,), (fixed,))
    return products.monomial(name, leaf, (tag,), (scale,), (fixed,))


def _uniform(exponent: Any) -> Exponent | None:
    """The one real number in `exponent`, if it has just one and can be read."""
    if type(exponent) in (int, float):
        return exponent if math.isfinite(exponent) else None
    library = library_of((exponent,))
    if library.is_traced(exponent):
        return None
    values = library.to_host(exponent)
    if not values.size or values.dtype.kind == "c" or not (values == values.flat[0]).all():
        return None
    number = float(values.flat[0])
    # A third in float32 is still a third.
    fraction = Fraction(number).limit_denominator(100)
    return fraction if values.dtype.type(float(fraction)) == values.flat[0] else number


def _divmod(name: str, ufunc: Ufunc, function: Function, operands: Any) -> Any:
    values = [wrap(*operand) for operand in operands]
    return apply("floor_divide", *values), apply("remainder", *values)


def _second_is_a_number(name: str, ufunc: Ufunc, function: Function, operands: Any) -> Any:
    (leaf, tag), second = operands
    if second[1] and name == "ldexp":
        raise TypeError("ldexp takes integers as its second argument, not a quantity.")
    factors = rules.dimensionless(f"The second argument of {name}", second[1]).factors
    result = function(leaf, *scaling.in_unit([second], factors))
    return wrap(result, tag if name == "ldexp" else ONE)


def _frexp_rule(name: str, tag: Tag) -> rules.Plan:
    if rules.dimensionless(name, tag).factors != (1,):
        raise u.UnitTypeError(f"frexp needs an unscaled dimensionless value, not '{tag.unit}'.")
    return rules.Plan((1.0,), None)


def _products(*exponents: Exponent) -> Ufunc:
    return Ufunc(rules.powers(*exponents), _product, exponents)


_FAMILIES = {
    "add": Ufunc(rules.add, _on_common_scale),
    "subtract": Ufunc(rules.subtract, _on_common_scale),
    "maximum minimum fmax fmin": Ufunc(rules.like, _on_common_scale),
    "hypot remainder fmod nextafter": Ufunc(rules.linear, _on_common_scale),
    "equal not_equal less less_equal greater greater_equal": Ufunc(rules.compare, _on_common_scale),
    "floor_divide": Ufunc(rules.ratio, _on_common_scale),
    "arctan2": Ufunc(rules.direction, _on_common_scale),
    "divmod": Ufunc(rules.linear, _divmod),
    "multiply matmul vecdot matvec vecmat": _products(1, 1),
    "divide": _products(1, -1),
    "square": _products(2),
    "sqrt": _products(0.5),
    "cbrt": _products(Fraction(1, 3)),
    "reciprocal": _products(-1),
    "power float_power": Ufunc(rules.dimensionless, _power),
    "negative absolute fabs conjugate spacing": Ufunc(rules.linear, _on_leaves),
    "positive copysign": Ufunc(rules.keep, _on_leaves),
    "isfinite isinf isnan sign signbit": Ufunc(rules.drop, _on_leaves),
    "rint floor ceil trunc": Ufunc(rules.keep, _rounding),
    "exp exp2 logaddexp logaddexp2 modf": Ufunc(rules.dimensionless, _on_values),
    "expm1 log1p": Ufunc(rules.dimensionless, _small_argument),
    "log log2 log10": Ufunc(rules.dimensionless, _logarithm),
    "cos cosh": Ufunc(rules.angle, _on_values),
    "sin tan sinh tanh": Ufunc(rules.angle, _small_argument),
    "arccos arccosh": Ufunc(rules.inverse_angle, _on_values),
    "arcsin arctan arcsinh arctanh": Ufunc(rules.inverse_angle, _small_argument),
    "radians deg2rad": Ufunc(rules.to_radians, _on_values),
    "degrees rad2deg": Ufunc(rules.to_degrees, _on_values),
    "heaviside ldexp": Ufunc(rules.keep, _second_is_a_number),
    "frexp": Ufunc(_frexp_rule, _on_values),
}
UFUNCS = {name: ufunc for names, ufunc in _FAMILIES.items() for name in names.split()}


def apply(name: str, *values: Any, **options: Any) -> Any:
    """The ufunc `name` of any mix of quantities, arrays and numbers."""
    ufunc = UFUNCS[name]
    operands = [split(value) for value in values]
    # divmod is run as its two halves, which every library has.
    function = _library(operands).function("remainder" if name == "divmod" else name)
    if all(type(leaf) in PYTHON_NUMBERS for leaf, _ in operands) and not options:
        return ufunc.run(name, ufunc, lambda *numbers: _weak(function, numbers), operands)
    if options:
        return ufunc.run(name, ufunc, lambda *leaves: function(*leaves, **options), operands)
    return ufunc.run(name, ufunc, function, operands)


def _weak(function: Function, numbers: Sequence[Any]) -> Any:
    """NumPy's arithmetic (1 / 0 is inf), but the result is a Python number again."""
    result = function(*(float(n) if type(n) is int and n.bit_length() > 62 else n for n in numbers))
    return result.item() if isinstance(result, np.inexact) else result
