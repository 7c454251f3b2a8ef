"""The rules of primitives whose insides can be read, but cannot be given conversions."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import jax

from arrayviz.jaxprs import compat
from arrayviz.units import rules
from arrayviz.units.unitful import families
from arrayviz.units.unitful.dimensions import as_products
from arrayviz.units.unitful.errors import Refusal, describe
from arrayviz.units.unitful.facts import BARE, Fact, Site
from arrayviz.units.unitful.families import Outcome
from arrayviz.units.unitful.guard import guarded

if TYPE_CHECKING:
    from arrayviz.units.unitful.inference import Inference

Facts = Sequence[Fact]


def whole_function(inference: "Inference", site: Site, facts: Facts) -> Outcome:
    """One of the functions that JAX 0.12 keeps as one equation, such as `custom_root`."""
    equation = site.equation
    name = compat.opaque_name(equation.params)
    if name in ("Ldexp", "Frexp") and not facts[0].is_ordinary:
        raise Refusal(f"{name} cannot take {describe(facts[0])}.", facts[:1])
    if name == "Ldexp":
        return Outcome([facts[0].varying])
    if name == "Frexp":
        if families.is_inside(site, "_max_abs_exponent"):
            # The iterative solvers scale a vector by its exponent, and later back.
            return Outcome([facts[0].varying, BARE])
        return families.of_numbers(site, facts)
    return _sealed(inference, site, facts, name, equation.primitive.to_lojax)


def lineax_solve(inference: "Inference", site: Site, facts: Facts) -> Outcome:
    return _sealed(inference, site, facts, "linear_solve", site.equation.primitive.impl)


def _sealed(
    inference: "Inference", site: Site, facts: Facts, name: str, function: Callable[..., Any]
) -> Outcome:
    """A primitive that computes `function`. It takes no conversions, so its operands must agree."""
    equation = site.equation
    with guarded():
        expand = jax.make_jaxpr(partial(function, **equation.params))
        jaxpr = expand(*(atom.aval for atom in equation.invars))
    needs = _coherent(facts)
    body = inference.body(jaxpr, needs, site)
    if body.changed:
        reason = f"{name}: conversions cannot be put inside it."
        raise Refusal(reason, [f for f in facts if f.tag], "Pass quantities in matching units.")
    return Outcome(body.results, needs, [body])


def _coherent(facts: Facts) -> list[Fact]:
    """The operands in units in which they meet without a factor. LU factors cannot be converted."""
    first = sorted(facts, key=lambda fact: not fact.packed)
    tags = tuple(fact.tag for fact in first if fact.tag and not fact.tag.logarithmic)
    products = dict(zip(tags, as_products([tag.dimensions for tag in tags]), strict=True))
    return [
        fact._replace(tag=rules.monomial("", tags, products[fact.tag]))
        if fact.tag and fact.is_ordinary
        else fact
        for fact in facts
    ]


def opaque(inference: "Inference", site: Site, facts: Facts) -> Outcome:
    """An unknown primitive on bare operands, whose bodies must not bring in units either."""
    for _, _, jaxpr in compat.sub_jaxprs(site.equation.params):
        body = inference.body(jaxpr, [BARE] * len(compat.opened(jaxpr).invars), site)
        if body.changed or any(fact.tag or fact.fault for fact in body.results):
            raise Refusal("The primitive {} has no unit rule, and its body holds a quantity.")
    return Outcome([BARE] * len(site.equation.outvars))
