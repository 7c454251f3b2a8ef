"""The family of each of JAX's primitives, other than those that have bodies."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial

import astropy.units as u
import numpy as np

from arrayviz.backends.dtypes import is_inexact
from arrayviz.jaxprs import primitives as kinds
from arrayviz.units import rules
from arrayviz.units.rules import Exponent, Rule
from arrayviz.units.tags import DEGREE, ONE, RADIAN, tag_of
from arrayviz.units.unitful import angles, logarithms
from arrayviz.units.unitful.errors import Refusal, describe
from arrayviz.units.unitful.facts import (
    BARE,
    NUMBER,
    ROUNDING,
    Change,
    Fact,
    Literals,
    Site,
    change,
    constant,
)
from arrayviz.units.unitful.families import (
    PROBABILITIES,
    Outcome,
    common,
    is_inside,
    number,
    of_numbers,
    product,
    rational,
)

Facts = Sequence[Fact]
Family = Callable[[Site, Facts], Outcome]
_STEP_ADVICE = "The result would depend on the unit. Divide by a step first, as in floor(x / step)."


def _keep(site: Site, facts: Facts) -> Outcome:
    """The first operand's unit. Any others are indices."""
    return Outcome([facts[0].varying] * len(site.equation.outvars))


def _linear(site: Site, facts: Facts) -> Outcome:
    """As `_keep`, for arithmetic that has no meaning in magnitudes."""
    if facts[0].tag and facts[0].tag.logarithmic:
        return product(site, facts[:1], (1,))
    return _keep(site, facts)


def _sum(site: Site, facts: Facts) -> Outcome:
    (result,), needs, *_ = _linear(site, facts)
    literals = (result.literals or Literals())._replace(terms=logarithms.terms(site))
    return Outcome([result._replace(literals=literals)], needs)


def _each(site: Site, facts: Facts) -> Outcome:
    return Outcome([fact.varying for fact in facts])


def _drop(site: Site, facts: Facts) -> Outcome:
    return Outcome([BARE] * len(site.equation.outvars))


def _same(*positions: int, start: int = 0, rule: Rule = rules.like) -> Family:
    """The operands at these positions, or all from `start`, share a unit with the result."""

    def family(site: Site, facts: Facts) -> Outcome:
        chosen = positions or range(start, len(facts))
        result, targets = common(site, [facts[i] for i in chosen], rule)
        needs = dict(zip(chosen, targets, strict=True))
        return Outcome([result], [needs.get(i) for i in range(len(facts))])

    return family


def _additive(rule: Rule) -> Family:
    def family(site: Site, facts: Facts) -> Outcome:
        if any(fact.wild for fact in facts):
            return _same()(site, facts)
        if any(fact.tag and fact.tag.is_point for fact in facts):
            name = "subtract" if rule is rules.subtract else "add"
            try:
                degrees = rules.temperature_sum(name, *(fact.tag for fact in facts))
            except u.UnitTypeError as error:
                raise Refusal(str(error), facts) from None
            if degrees:
                (factors, tag), offset = degrees
                result = Fact(tag, origin=site)
                pairs = zip(factors, (0.0, offset), strict=True)
                return Outcome(
                    [result], [None if x == (1, 0) else Change(*x, result) for x in pairs]
                )
        return _same(rule=rule)(site, facts)

    return family


def _compare(site: Site, facts: Facts) -> Outcome:
    needs: list[Fact | Change | None] = list(common(site, facts, ordering=True)[1])
    if facts[0].tag and facts[1].tag is None and is_inside(facts[1].origin, "_interp"):
        # `interp` takes points less than 1e-14 apart for one, in whatever unit they are.
        needs[1] = Change(0.0, 0.0, BARE)
    return Outcome([BARE], needs)


def _remainder(site: Site, facts: Facts) -> Outcome:
    result, needs = common(site, facts, rules.linear, ordering=True)
    wanted = common(site, facts, rules.linear)[0]._replace(wild=facts[0].wild)
    return Outcome([wanted], needs, after=change(result, wanted))


def _direction(site: Site, facts: Facts) -> Outcome:
    result, needs = common(site, facts, rules.linear)
    if result.tag is None:
        return Outcome([BARE])
    unit = RADIAN
    if site.equation.primitive.name == "atan2pi":
        # In half turns, which `angle(z, deg=True)` goes on to multiply by 180.
        unit = DEGREE if is_inside(site, "angle") else ONE
    return Outcome([Fact(unit, origin=site)], needs)


def _powers(*exponents: Exponent) -> Family:
    return lambda site, facts: product(site, facts[: len(exponents)], exponents)


def _times(sign: int) -> Family:
    def family(site: Site, facts: Facts) -> Outcome:
        (result,) = product(site, facts, (1, sign)).results
        result, factor = angles.after_product(site, facts, sign, result)
        return Outcome([result], after=_by(factor, result))

    return family


def _by(factor: float, result: Fact) -> Change | None:
    return None if abs(factor - 1) < ROUNDING else Change(factor, 0.0, result)


def _integer_pow(site: Site, facts: Facts) -> Outcome:
    return product(site, facts, (site.equation.params["y"],))


def _pow(site: Site, facts: Facts) -> Outcome:
    base, exponent = facts
    if base.tag and isinstance(exponent.known, (int, float)) and math.isfinite(exponent.known):
        return product(site, [base], (rational(exponent.known),))
    advice = "The unit of a power depends on its exponent, which must be one known number."
    needs = [number(base, advice=advice), number(exponent)]
    return Outcome([Fact(ONE, origin=site) if base.tag or exponent.tag else BARE], needs)


def _reduce_prod(site: Site, facts: Facts) -> Outcome:
    if facts[0].tag and not facts[0].tag.dimensions:
        return of_numbers(site, facts)
    return product(site, facts, (logarithms.terms(site),))


def _multiply_add(site: Site, facts: Facts) -> Outcome:
    (term,) = product(site, facts[:2], (1, 1)).results
    if term.wild or facts[2].wild:
        return Outcome([common(site, [term, facts[2]])[0]])
    common(site, [term, facts[2]])
    return Outcome([term], [None, None, term])


def _cast(site: Site, facts: Facts) -> Outcome:
    dtype = site.equation.outvars[0].aval.dtype
    if is_inexact(dtype):
        return _keep(site, facts)
    if dtype == np.bool_:
        return Outcome([BARE])
    return Outcome([BARE], [number(facts[0], advice=_STEP_ADVICE)])


def _bitcast(site: Site, facts: Facts) -> Outcome:
    if is_inside(site, "signbit copysign"):
        return Outcome([BARE])
    return of_numbers(site, facts)


def _exp(site: Site, facts: Facts) -> Outcome:
    return of_numbers(site, facts, angles=site.equation.outvars[0].aval.dtype.kind == "c")


def _inverse_angle(site: Site, facts: Facts) -> Outcome:
    is_probability = facts[0].tag and is_inside(site, PROBABILITIES)
    return of_numbers(site, facts, ONE if is_probability else RADIAN)


def _polynomial(site: Site, facts: Facts) -> Outcome:
    results, needs, *_ = _same(start=1)(site, facts)
    result = NUMBER if facts[0].tag and not results[0].tag else results[0]
    return Outcome([result], [number(facts[0]), *needs[1:]])


def _callback(site: Site, facts: Facts) -> Outcome:
    if site.is_under("equinox/_errors.py"):
        # `error_if` calls back only to raise, so its results are never read.
        return Outcome([Fact(wild=True)] * len(site.equation.outvars))
    return of_numbers(site, facts)


def _gather(site: Site, facts: Facts) -> Outcome:
    fill = site.equation.params["fill_value"]
    if fill is None or site.equation.params["mode"].name != "FILL_OR_DROP":
        return _keep(site, facts)
    filler = constant(fill, site)
    if filler.wild:
        return _keep(site, facts)
    # The fill value is no operand, so the array must come to it.
    common(site, [facts[0], filler])
    return of_numbers(site, facts[:1])


def _scatter(site: Site, facts: Facts) -> Outcome:
    if site.equation.params["update_jaxpr"] is not None:
        return of_numbers(site, facts, advice="Write x.at[i].set(f(x[i])).")
    return _same(0, 2)(site, facts)


def _scatter_mul(site: Site, facts: Facts) -> Outcome:
    return Outcome([facts[0].varying], [None, None, number(facts[2])])


def _results(*exponents: Exponent | None) -> Family:
    """Each result is a power of the first operand, or else bare. The last entry repeats."""

    def family(site: Site, facts: Facts) -> Outcome:
        first = facts[0]._replace(wild=False)
        results = []
        for position in range(len(site.equation.outvars)):
            exponent = exponents[min(position, len(exponents) - 1)]
            if exponent == 1:
                results.append(first.varying)
            elif exponent is None:
                results.append(BARE)
            else:
                results += product(site, [first], (exponent,)).results
        return Outcome(results)

    return family


def _lu(site: Site, facts: Facts) -> Outcome:
    return Outcome([facts[0].varying._replace(packed=bool(facts[0].tag)), BARE, BARE])


def _triangular_solve(site: Site, facts: Facts) -> Outcome:
    matrix, right = facts
    if not site.equation.params["unit_diagonal"]:
        return product(site, [matrix._replace(packed=False), right], (-1, 1))
    return Outcome([right.varying], [None if matrix.packed else number(matrix), None])


def _tridiagonal_solve(site: Site, facts: Facts) -> Outcome:
    matrix, needs = common(site, facts[:3])
    return Outcome(product(site, [matrix, facts[3]], (-1, 1)).results, needs)


def _with_unit(site: Site, facts: Facts) -> Outcome:
    params, (fact,) = site.equation.params, facts
    if fact.tag is None:
        return Outcome([Fact(params["unit"], origin=site, typical=params["bits"])])
    if params["fresh"] and fact.tag.dimensions and not fact.wild:
        reason = f"Quantity: the value is in {describe(fact)} already."
        raise Refusal(reason, facts, "Inside unitful an array carries its unit by itself.")
    return product(site, [fact, Fact(params["unit"])], (1, 1))


def _convert_unit(site: Site, facts: Facts) -> Outcome:
    params, tag = site.equation.params, facts[0].tag or ONE
    unit = params["unit"] or tag_of(rules.step(tag).unit / abs(params["factor"] or 1))
    return Outcome([Fact(unit, origin=facts[0].origin)])


def _angle_factor(site: Site, facts: Facts) -> Outcome:
    if facts[0].tag:
        result, factor = angles.factor_of_conversion(site, facts[0])
        return Outcome([result], after=_by(factor, result))
    params = site.equation.params
    factor = params["source"].size / params["target"].size
    return Outcome([BARE if facts[0].known is None else constant(factor, site)])


_FAMILIES: dict[str, Family] = {
    " ".join(kinds.COPIES): _keep,
    "real imag conj reduce_precision reduce_window_max reduce_window_min ppermute": _keep,
    """neg abs cumsum reduce_window_sum fft psum psum2 psum_invariant reduce_scatter
    unreduced_psum""": _linear,
    "reduce_sum": _sum,
    "sort optimization_barrier device_put": _each,
    "sign is_finite argmax argmin dce_sink inspect_sharding": _drop,
    "add add_any": _additive(rules.add),
    "sub": _additive(rules.subtract),
    "max min clamp concatenate stack pad complex nextafter rng_uniform": _same(),
    "select_n": _same(start=1),
    "dynamic_update_slice": _same(0, 1),
    "scatter-min scatter-max": _same(0, 2),
    "scatter-add scatter-sub": _same(0, 2, rule=rules.linear),
    "scatter": _scatter,
    "scatter-mul": _scatter_mul,
    "gather": _gather,
    "pure_callback": _callback,
    "empty empty2": lambda site, facts: Outcome([Fact(wild=True)]),
    "select_and_scatter_add select_and_gather_add": _linear,
    " ".join(kinds.COMPARISONS) + " eq_to lt_to le_to": _compare,
    "rem": _remainder,
    "atan2 atan2pi": _direction,
    "mul dot_general": _times(1),
    "conv_general_dilated ragged_dot_general": _powers(1, 1),
    "div": _times(-1),
    "square": _powers(2),
    "sqrt cholesky": _powers(0.5),
    "rsqrt": _powers(-0.5),
    "cbrt": _powers(Fraction(1, 3)),
    "integer_pow": _integer_pow,
    "pow": _pow,
    "reduce_prod": _reduce_prod,
    "fma fmuladd": _multiply_add,
    "convert_element_type": _cast,
    "bitcast_convert_type": _bitcast,
    " ".join(kinds.ROUNDINGS): partial(of_numbers, advice=_STEP_ADVICE),
    "exp": _exp,
    "log log2": logarithms.logarithm,
    " ".join(kinds.TRIGONOMETRIC): partial(of_numbers, angles=True),
    " ".join(kinds.INVERSE_TRIGONOMETRIC): _inverse_angle,
    "polynomial": _polynomial,
    **{name: _results(*powers) for name, powers in kinds.RESULT_POWERS.items()},
    "lu": _lu,
    "triangular_solve": _triangular_solve,
    "tridiagonal_solve": _tridiagonal_solve,
    "cholesky_update": _same(rule=rules.linear),
    "debug_print debug_callback": _drop,
    "shift": _keep,
    "with_unit": _with_unit,
    "convert_unit": _convert_unit,
    "angle_factor": _angle_factor,
    # equinox's, which diffrax uses.
    "nonbatchable nondifferentiable_backward nontraceable unvmap_max": _keep,
    "select_if_vmap maybe_set": _same(1, 2),
    " ".join(kinds.SPECIAL_FUNCTIONS) + " cumlogsumexp cumprod random_gamma": of_numbers,
    # They take integers, keys, tokens or nothing.
    """and or xor not clz population_count shift_left shift_right_arithmetic shift_right_logical
    mulhi reduce_and reduce_or reduce_xor iota axis_index create_token after_all
    random_bits random_fold_in random_seed random_split random_wrap random_unwrap random_clone
    rng_bit_generator threefry2x32 lu_pivots_to_permutation platform_index""": of_numbers,
    # Their arrays mix units, are changed in place, or go where units cannot follow.
    """hessenberg householder_product ormqr tridiagonal symmetric_product select_and_scatter
    ragged_all_to_all get swap custom_lin io_callback""": of_numbers,
}
FAMILIES = {name: family for names, family in _FAMILIES.items() for name in names.split()}
# These run for bare operands too, since they bring in a unit.
SOURCES = frozenset(("with_unit", "convert_unit"))
