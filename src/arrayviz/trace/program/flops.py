"""The floating-point operations of one equation, by the usual conventions.

A multiply-add is two. Any other arithmetic on a float is one, `exp` and `max` among it. Moving,
comparing, selecting and casting are none, and so is work on integers outside a matrix product.
"""

import math
from collections.abc import Callable
from functools import cache

from arrayviz.jaxprs import primitives
from arrayviz.jaxprs.primitives import names
from arrayviz.trace.program.equations import Equation, Value

Rule = Callable[[Equation], float | None]

_NO_ARITHMETIC = (
    primitives.IDENTITIES
    | primitives.RESHAPINGS
    | primitives.JOININGS
    | primitives.COMPARISONS
    | primitives.COLLECTIVES
    | names("""
        after_all and approx_top_k argmax argmin axis_index bitcast_convert_type clz complex conj
        convert_element_type create_token dce_sink debug_callback debug_print empty empty2 eq_to
        freeze gather get imag iota is_finite le_to lt_to lu_pivots_to_permutation mulhi new_ref not
        or platform_index population_count random_bits random_clone random_fold_in random_seed
        random_split random_unwrap random_wrap real reduce_and reduce_or reduce_precision reduce_xor
        rng_bit_generator scatter select_and_gather_add select_n shift_left shift_right_arithmetic
        shift_right_logical sort swap threefry2x32 top_k xor
    """)
)


def flops_of(equation: Equation) -> int | None:
    """For one run of an equation that runs no body. None if there is no rule for it."""
    rule = _RULES.get(equation.primitive)
    count = rule(equation) if rule else None
    return None if count is None else round(count)


def _size(value: Value) -> int:
    return math.prod(value.shape)


@cache
def _per_element(dtype: str, primitive: str = "add") -> int:
    if dtype.startswith("complex"):
        return 6 if primitive == "mul" else 2
    return int("float" in dtype) * (2 if primitive in ("fma", "fmuladd") else 1)


def _complex_factor(equation: Equation) -> int:
    """A complex multiply-add is four real ones."""
    return 4 if equation.outputs[0].dtype.startswith("complex") else 1


def _elementwise(equation: Equation) -> int:
    result = equation.outputs[0]
    return math.prod(result.shape) * _per_element(result.dtype, equation.primitive)


def _combinations(count: Callable[[Equation], int]) -> Rule:
    """The rule for a primitive that combines two elements `count` times, perhaps by a body."""

    def rule(equation: Equation) -> int | None:
        if not equation.bodies:
            return count(equation) * _per_element(equation.outputs[0].dtype)
        each = [flops_of(inner) for inner in equation.bodies[0].equations]
        return None if None in each else count(equation) * sum(filter(None, each))

    return rule


def _product(equation: Equation) -> int:
    (contracted, _), _ = equation.params["dimension_numbers"]
    length = math.prod(equation.inputs[0].shape[axis] for axis in contracted)
    # With nothing to sum over, there are only multiplications.
    each = 2 * length if contracted else 1
    return each * _size(equation.outputs[0]) * _complex_factor(equation)


def _ragged_product(equation: Equation) -> int:
    """Each element on the left meets one group on the right."""
    numbers = equation.params["ragged_dot_dimension_numbers"]
    (_, contracted), (_, batch) = numbers.dot_dimension_numbers
    shared = {*contracted, *batch, *numbers.rhs_group_dimensions}
    left, right = equation.inputs[:2]
    free = math.prod(length for axis, length in enumerate(right.shape) if axis not in shared)
    return 2 * _size(left) * free * _complex_factor(equation)


def _convolution(equation: Equation) -> float:
    """Padding counts, as in the textbook formula. The zeros of a dilated input do not."""
    kernel = equation.inputs[1].shape
    _, *summed = equation.params["dimension_numbers"].rhs_spec
    terms = math.prod(kernel[axis] for axis in summed) * _size(equation.outputs[0])
    return 2 * terms * _complex_factor(equation) / math.prod(equation.params["lhs_dilation"])


def _fft(equation: Equation) -> float:
    signal = max(equation.inputs[0], equation.outputs[0], key=_size)
    is_real = not all(v.dtype.startswith("complex") for v in equation.inputs + equation.outputs)
    length = max(math.prod(equation.params["fft_lengths"]), 1)
    return (2.5 if is_real else 5) * _size(signal) * math.log2(length)


def _factorisation(count: Callable[[int, int], float]) -> Rule:
    """`count` is the leading term, for a matrix's longer and shorter sides."""

    def rule(equation: Equation) -> float:
        *batch, rows, columns = equation.inputs[0].shape
        each = count(max(rows, columns), min(rows, columns))
        return math.prod(batch) * each * _complex_factor(equation)

    return rule


def _triangular_solve(equation: Equation) -> int:
    matrix, sides = equation.inputs
    return matrix.shape[-1] * _size(sides) * _complex_factor(equation)


_RULES: dict[str, Rule] = {
    **dict.fromkeys(primitives.ELEMENTWISE | {"convert_unit"}, _elementwise),
    **dict.fromkeys(primitives.CUMULATIVE, _elementwise),
    **dict.fromkeys(
        primitives.REDUCTIONS,
        _combinations(lambda each: max(_size(each.inputs[0]) - _size(each.outputs[0]), 0)),
    ),
    **dict.fromkeys(
        primitives.WINDOWS,
        _combinations(
            lambda each: _size(each.outputs[0]) * (math.prod(each.params["window_dimensions"]) - 1)
        ),
    ),
    **dict.fromkeys(primitives.SCATTERS, _combinations(lambda each: _size(each.inputs[2]))),
    "select_and_scatter_add": _combinations(lambda each: _size(each.inputs[0])),
    "addupdate": lambda each: _size(each.inputs[1]) * _per_element(each.inputs[1].dtype),
    "dot_general": _product,
    "ragged_dot_general": _ragged_product,
    "conv_general_dilated": _convolution,
    "fft": _fft,
    "cholesky": _factorisation(lambda _, n: n**3 / 3),
    "lu": _factorisation(lambda m, n: m * n**2 - n**3 / 3),
    "triangular_solve": _triangular_solve,
    **dict.fromkeys(_NO_ARITHMETIC, lambda _: 0),
}
