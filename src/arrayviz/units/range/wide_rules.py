"""The rule of each primitive in wide arithmetic.

A rule gets the equation and its operands, of which the narrow floats are `Wide`. It returns the
results, or None to have the primitive run on ordinary arrays.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from arrayviz.backends import Function
from arrayviz.backends.dtypes import Array, is_inexact, is_narrow
from arrayviz.jaxprs import primitives
from arrayviz.units.range import arithmetic
from arrayviz.units.range.arithmetic import ANYWHERE, Wide, narrowed

Rule = Callable[..., Any]
# Where the peak of an array goes: high, to keep the small elements, but with room for a sum. A
# product of two needs room for both, and a factorisation squares the elements on the way.
_SUM_BITS, _PRODUCT_BITS, _MATRIX_BITS = 90, 45, 0


def _bind(equation: Any, *arrays: Array, **changed: Any) -> list[Array]:
    """The primitive on these arrays, which are float32 even if the equation's are float16."""
    params = equation.params | changed
    for name in {"preferred_element_type", "out_dtype"} & params.keys():
        params[name] = None
    results = equation.primitive.bind(*arrays, **params)
    return list(results) if equation.primitive.multiple_results else [results]


def _one(equation: Any, *arrays: Array) -> Array:
    return _bind(equation, *arrays)[0]


def _replacing(operands: Sequence[Any], arrays: Sequence[Array]) -> list[Array]:
    """The operands, with these arrays in place of the wide ones."""
    remaining = iter(arrays)
    return [next(remaining) if type(each) is Wide else each for each in operands]


def _wide(operands: Sequence[Any]) -> list[Wide]:
    return [each for each in operands if type(each) is Wide]


def _move(equation: Any, *operands: Any) -> list[Wide]:
    def move(*arrays: Array) -> list[Array]:
        is_exponent = arrays[0].dtype == np.int32
        filling = {"fill_value": 0} if is_exponent and "fill_value" in equation.params else {}
        return _bind(equation, *_replacing(operands, arrays), **filling)

    return arithmetic.moved(move, _wide(operands))


def _gather(equation: Any, x: Wide, indices: Array) -> list[Wide]:
    fill = equation.params["fill_value"]
    if fill is None or not 0 < abs(fill) < math.inf:
        return _move(equation, x, indices)
    (result,) = _move(equation, arithmetic.with_coefficient(x), indices)
    return [result._replace(reach=ANYWHERE)]


def _unchanged(equation: Any, *operands: Any) -> Sequence[Any]:
    return operands


def _on_mantissa(keeps_size: bool) -> Rule:
    """For a function through which a positive factor passes: abs, real."""

    def rule(equation: Any, x: Wide) -> Wide:
        if jnp.iscomplexobj(x.mantissa):
            x = arithmetic.within(x, ANYWHERE - 2)
        return x._replace(
            mantissa=_one(equation, x.mantissa), reach=x.reach if keeps_size else ANYWHERE
        )

    return rule


def _pair(keeps_scale: bool) -> Rule:
    """For a function of two values on one scale: a comparison, atan2, rem."""

    def rule(equation: Any, a: Wide, b: Wide) -> Any:
        first, second = arithmetic.aligned(a, b, only_order=True)
        result = _one(equation, first.mantissa, second)
        return first._replace(mantissa=result, reach=ANYWHERE) if keeps_scale else [result]

    return rule


def _extreme(beats: Function, a: Wide, b: Wide) -> Wide:
    first, second = arithmetic.aligned(a, b, only_order=True)
    return arithmetic.select(beats(first.mantissa, second) | jnp.isnan(a.mantissa), a, b)


def _clamp(equation: Any, low: Wide, x: Wide, high: Wide) -> Wide:
    return _extreme(jnp.less, _extreme(jnp.greater, x, low), high)


def _cast(equation: Any, x: Any) -> Any:
    source, target = equation.invars[0].aval.dtype, equation.outvars[0].aval.dtype
    if not is_inexact(source):
        return None
    if target == np.bool_:
        return [x.mantissa != 0]
    if not is_inexact(target) or (
        "c" in (source.kind, target.kind) and is_narrow(source) != is_narrow(target)
    ):
        return None
    if not is_narrow(source):
        mantissa, exponent = jnp.frexp(x)
        return Wide(mantissa.astype(np.float32), exponent.astype(np.int32), reach=1)
    if not is_narrow(target):
        values = x.mantissa.astype(target) * x.coefficient
        return [values if x.exponent is None else jnp.ldexp(values, x.exponent)]
    if target.kind == "c":
        return x._replace(mantissa=jnp.asarray(x.mantissa, np.complex64))
    if source.kind == "c":
        x = x._replace(mantissa=x.mantissa.real, reach=ANYWHERE)
    if target.itemsize >= 4 or x.number is not None:
        return x
    # A narrower float loses its digits here, and its range only at the end.
    x = arithmetic.within(arithmetic.with_coefficient(x), ANYWHERE - 2)
    return x._replace(mantissa=lax.reduce_precision(x.mantissa, 8, jnp.finfo(target).nmant))


def _pow(equation: Any, x: Wide, y: Any) -> Wide | None:
    if type(y) is Wide and y.number is not None and math.isfinite(y.number):
        return arithmetic.power(x, y.number)
    exponent = narrowed(y) if type(y) is Wide else jnp.asarray(y, np.float32)
    return None if jnp.iscomplexobj(exponent) else arithmetic.variable_power(x, exponent)


def _of_reals(function: Callable[[Wide, Function], Wide]) -> Rule:
    """For a rule that takes the operand, and the primitive as a function of ordinary arrays."""

    def rule(equation: Any, x: Wide) -> Wide | None:
        return None if jnp.iscomplexobj(x.mantissa) else function(x, partial(_one, equation))

    return rule


def _rounded(x: Wide, function: Function) -> Wide:
    # From 2**24 up every float32 is whole, and the least still has a floor or a ceiling of ±1.
    values, excess = arithmetic.clamped(x, -60, 60)
    return Wide(function(values), None if excess is None else jnp.maximum(excess, 0))


def _reduction(equation: Any, x: Wide, *others: Any) -> Any:
    """For a sum or an extreme along axes, and the place of an extreme."""
    if x.exponent is None and equation.primitive.name != "reduce_sum":
        (array,), unit = [x.mantissa], x
    else:
        axes = tuple(equation.params["axes"])
        (array,), unit = arithmetic.on_one_exponent([x], axes, _SUM_BITS)
        unit = unit._replace(exponent=jnp.squeeze(unit.exponent, axes))
    result = _one(equation, array)
    return unit._replace(mantissa=result) if is_inexact(result.dtype) else [result]


def _reduce_prod(equation: Any, x: Wide) -> Wide | None:
    axes = tuple(equation.params["axes"])
    count = math.prod(x.mantissa.shape[axis] for axis in axes)
    if 2 * count >= ANYWHERE:
        return None
    mantissa, exponent = arithmetic.in_parts(x)
    return Wide(_one(equation, mantissa), exponent.sum(axes, np.int32), reach=2 * count)


def _homogeneous(
    peak_bits: int, powers: Sequence[float | None] = (1,), axis: str | None = None
) -> Rule:
    """For a function whose results scale as these powers of its float operands.

    The operands share one exponent: along the axis in this parameter, or else throughout.
    """

    def rule(equation: Any, *operands: Any) -> Any:
        axes = None if axis is None else (equation.params[axis],)
        arrays, unit = arithmetic.on_one_exponent(_wide(operands), axes, peak_bits)
        results = _bind(equation, *_replacing(operands, arrays))
        found = []
        for position, result in enumerate(results):
            power = powers[min(position, len(powers) - 1)]
            if power and is_inexact(result.dtype):
                scale = arithmetic.power(
                    unit._replace(mantissa=jnp.ones((), np.float32), reach=0), power
                )
                result = arithmetic.multiply(Wide(result), scale)
            found.append(result)
        return found

    return rule


def _sort(equation: Any, *operands: Any) -> Any:
    """Sorts by keys in ordinary arrays, and moves the operands along with them."""
    axes, count = (equation.params["dimension"],), equation.params["num_keys"]
    keys = [
        key
        if type(key) is not Wide
        else key.mantissa
        if key.exponent is None
        else arithmetic.on_one_exponent([key], axes, _SUM_BITS)[0][0]
        for key in operands[:count]
    ]

    def move(array: Array) -> list[Array]:
        return _bind(equation, *keys, array)[-1:]

    return [
        (arithmetic.moved(move, [each]) if type(each) is Wide else move(each))[0]
        for each in operands
    ]


def _scatter(equation: Any, *operands: Any) -> Any:
    return _move(equation, *operands) if equation.params["update_jaxpr"] is None else None


def _dot(equation: Any, a: Any, b: Any) -> Wide | None:
    """Each row and each column has an exponent of its own."""
    if type(a) is not Wide or type(b) is not Wide:
        return None
    contracted, batch = equation.params["dimension_numbers"]
    arrays, exponents, coefficient = [], [], 1.0
    for side, operand in enumerate((a, b)):
        summed, shared = tuple(contracted[side]), tuple(batch[side])
        (array,), unit = arithmetic.on_one_exponent([operand], summed, _PRODUCT_BITS)
        free = [axis for axis in range(array.ndim) if axis not in summed + shared]
        exponent = unit.exponent.transpose([*shared, *free, *summed])
        arrays.append(array)
        exponents.append(exponent.reshape(exponent.shape[: len(shared) + len(free)]))
        coefficient *= unit.coefficient
    result = _one(equation, *arrays)
    rows = jnp.expand_dims(exponents[0], range(exponents[0].ndim, result.ndim))
    columns = jnp.expand_dims(exponents[1], range(len(batch[0]), exponents[0].ndim))
    return Wide(result, rows + columns, coefficient)


def _bilinear(equation: Any, a: Wide, b: Wide) -> Wide:
    (left,), first = arithmetic.on_one_exponent([a], None, _PRODUCT_BITS)
    (right,), second = arithmetic.on_one_exponent([b], None, _PRODUCT_BITS)
    exponent, coefficient = first.exponent + second.exponent, first.coefficient * second.coefficient
    return Wide(_one(equation, left, right), exponent, coefficient)


def _lu(equation: Any, x: Wide) -> list[Any]:
    """The result packs two factors, of which only the upper scales with the matrix."""
    (array,), unit = arithmetic.on_one_exponent(
        [arithmetic.with_coefficient(x)], (-2, -1), _MATRIX_BITS
    )
    factors, *pivots = _bind(equation, array)
    is_lower = np.tri(factors.shape[-2], factors.shape[-1], -1, bool)
    return [Wide(factors, jnp.where(is_lower, 0, unit.exponent)), *pivots]


def _triangular_solve(equation: Any, a: Wide, b: Wide) -> Wide:
    (right,), unit = arithmetic.on_one_exponent([b], (-2, -1), _MATRIX_BITS)
    if equation.params["unit_diagonal"]:
        return unit._replace(mantissa=_one(equation, narrowed(a), right))
    # The other triangle is not read, and may hold another factor.
    a = a._replace(mantissa=(jnp.tril if equation.params["lower"] else jnp.triu)(a.mantissa))
    (left,), own = arithmetic.on_one_exponent([a], (-2, -1), _MATRIX_BITS)
    exponent, coefficient = unit.exponent - own.exponent, unit.coefficient / own.coefficient
    return Wide(_one(equation, left, right), exponent, coefficient)


def _shift(equation: Any, x: Any, exponent: Array) -> Wide | None:
    if isinstance(exponent, (int, np.ndarray, np.integer)) and not np.ndim(exponent):
        return arithmetic.multiply(x, arithmetic.of_number(2.0 ** int(exponent)))
    return arithmetic.shifted(x, exponent)


_RULES: dict[str, Rule] = {
    "add add_any": lambda _, a, b: arithmetic.add(a, b),
    "sub": lambda _, a, b: arithmetic.add(a, arithmetic.negative(b)),
    "neg": lambda _, x: arithmetic.negative(x),
    "mul": lambda _, a, b: arithmetic.multiply(a, b),
    "div": lambda _, a, b: arithmetic.multiply(a, b, divides=True),
    "square": lambda _, x: arithmetic.power(x, 2),
    "sqrt": lambda _, x: arithmetic.power(x, 0.5) if x.number else arithmetic.sqrt(x),
    "rsqrt": lambda _, x: arithmetic.power(x, -0.5),
    "cbrt": lambda _, x: arithmetic.power(x, 1 / 3, jnp.cbrt),
    "integer_pow": lambda equation, x: arithmetic.power(x, equation.params["y"]),
    "pow": _pow,
    "exp": _of_reals(lambda x, _: arithmetic.exp(x)),
    "exp2": _of_reals(
        lambda x, _: arithmetic.exp(x._replace(coefficient=x.coefficient * math.log(2)))
    ),
    "expm1": _of_reals(lambda x, _: arithmetic.expm1(x)),
    "log": _of_reals(partial(arithmetic.log, per_bit=math.log(2))),
    "log2": _of_reals(partial(arithmetic.log, per_bit=1.0)),
    "sin tan sinh tanh asin atan asinh atanh log1p": _of_reals(arithmetic.small_argument),
    " ".join(primitives.ROUNDINGS): _of_reals(_rounded),
    "abs conj": _on_mantissa(keeps_size=True),
    "real imag": _on_mantissa(keeps_size=False),
    "sign is_finite": lambda equation, x: _bind(equation, x.mantissa),
    " ".join(primitives.COMPARISONS) + " eq_to lt_to le_to atan2 atan2pi": _pair(keeps_scale=False),
    "rem complex nextafter": _pair(keeps_scale=True),
    "max": lambda _, a, b: _extreme(jnp.greater, a, b),
    "min": lambda _, a, b: _extreme(jnp.less, a, b),
    "clamp": _clamp,
    "convert_element_type": _cast,
    "copy name optimization_barrier stage stop_gradient": _unchanged,
    " ".join(primitives.RESHAPINGS | primitives.JOININGS): _move,
    "select_n pvary reshard sharding_constraint": _move,
    "gather": _gather,
    "scatter": _scatter,
    "sort": _sort,
    "reduce_sum reduce_max reduce_min argmax argmin": _reduction,
    "reduce_prod": _reduce_prod,
    "cumsum cummax cummin": _homogeneous(_SUM_BITS, axis="axis"),
    "scatter-add scatter-sub scatter-max scatter-min fft": _homogeneous(_SUM_BITS),
    "reduce_window_sum reduce_window_max reduce_window_min": _homogeneous(_SUM_BITS),
    "dot_general": _dot,
    "conv_general_dilated": _bilinear,
    "cholesky": _homogeneous(_MATRIX_BITS, (0.5,)),
    "lu": _lu,
    "triangular_solve": _triangular_solve,
    "shift": _shift,
    "exponent": lambda _, x: [arithmetic.in_parts(x)[1]],
}
RULES = {name: rule for names, rule in _RULES.items() for name in names.split()}
RULES |= {name: _homogeneous(_MATRIX_BITS, each) for name, each in primitives.RESULT_POWERS.items()}
