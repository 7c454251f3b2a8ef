"""Putting the conversions into a jaxpr. Shapes and dtypes stay, so bodies are swapped in place."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jax.extend import core, linear_util
from jax.interpreters import ad

from arrayviz.backends import Function
from arrayviz.jaxprs import compat
from arrayviz.units.unitful import control
from arrayviz.units.unitful.annotation import Amendment, Annotated
from arrayviz.units.unitful.errors import Refusal
from arrayviz.units.unitful.facts import Change, Fact
from arrayviz.units.unitful.guard import guarded
from arrayviz.units.unitful.inference import Inference
from arrayviz.units.unitful.marks import convert_unit_p


def rewritten(annotated: Annotated) -> Any:
    if not annotated.changed:
        return annotated.jaxpr
    inner = compat.opened(annotated.jaxpr)
    equations: list[Any] = []
    done: dict[tuple[Any, float, float], Any] = {}

    def converted(atom: Any, change: Change | None, near: Any) -> Any:
        if change is None:
            return atom
        key = (id(atom), change.factor, change.offset)
        if key not in done:
            done[key] = core.Var(atom.aval)
            equations.append(_conversion(atom, done[key], change, near))
        return done[key]

    for position, equation in enumerate(inner.eqns):
        if not (amendment := annotated.amendments.get(position)):
            equations.append(equation)
            continue
        pairs = zip_longest(equation.invars, amendment.changes)
        operands = [converted(*pair, equation) for pair in pairs]
        equations.append(equation.replace(invars=operands, params=_params(amendment)))
        if amendment.after:
            (result,), between = equation.outvars, core.Var(equation.outvars[0].aval)
            equations[-1] = equations[-1].replace(outvars=[between])
            equations.append(_conversion(between, result, amendment.after, equation))
    makers = {id(variable): each for each in inner.eqns for variable in each.outvars}
    results = [
        converted(atom, change, makers.get(id(atom)))
        for atom, change in zip(inner.outvars, annotated.result_changes, strict=True)
    ]
    return compat.with_equations(annotated.jaxpr, equations, results)


def _conversion(source: Any, result: Any, change: Change, near: Any) -> Any:
    """The equation that converts, at the place in the user's source of the equation `near`."""
    unit = None if change.target.logs else change.target.tag
    params = {"factor": change.factor, "offset": change.offset, "unit": unit}
    place = (near.source_info, near.ctx) if near else ()
    return core.new_jaxpr_eqn([source], [result], convert_unit_p, params, frozenset(), *place)


def _params(amendment: Amendment) -> Any:
    equation = amendment.site.equation
    if not control.rewrites(amendment):
        return equation.params
    if equation.primitive.name in control.CUSTOM_DERIVATIVES:
        return _with_converted_rule(amendment)
    return compat.with_bodies(equation.params, [b and rewritten(b) for b in amendment.bodies])


def _with_converted_rule(amendment: Amendment) -> Any:
    """A custom derivative's parameters, with a rule that gets its conversions when it is used."""
    site, (body,) = amendment.site, amendment.bodies
    assert body
    equation = site.equation
    converted = rewritten(body)
    avals = [atom.aval for atom in equation.invars]
    moving = [
        position
        for position, aval in enumerate(avals)
        if position >= equation.params["num_consts"] and jnp.issubdtype(aval.dtype, jnp.inexact)
    ]
    inputs = [fact.varying for fact in body.inputs]

    def original(args: Sequence[Any], moving: Sequence[int]) -> Function:
        def call(*values: Any) -> Any:
            operands = {**dict(enumerate(args)), **dict(zip(moving, values, strict=True))}
            params = equation.primitive.get_bind_params(equation.params)
            return list(equation.primitive.bind(*operands.values(), **params))

        return call

    def run(rule: Function, args: Sequence[Any], facts: list[Fact], targets: list[Fact]) -> Any:
        with guarded():
            jaxpr = jax.make_jaxpr(rule)(*args)
        try:
            mismatch = "its derivative rule gives {} where {} is needed."
            annotated = Inference().body(jaxpr, facts, site)
            control.delivered(site, annotated, targets, mismatch)
        except Refusal as refusal:
            raise refusal.at(site) from None
        return core.jaxpr_as_fun(rewritten(annotated))(*args)

    def function(*args: Any) -> Any:
        return core.jaxpr_as_fun(converted)(*args)

    function.__name__ = compat.opened(body.jaxpr).debug_info.func_name
    count = len(avals)

    def jvp(args: Any, tangents: Any) -> Any:
        def rule(*values: Any) -> Any:
            chosen = [values[position] for position in moving]
            return jax.jvp(original(values[:count], moving), chosen, list(values[count:]))[1]

        values = [*args, *(tangents[position] for position in moving)]
        facts = [*inputs, *(_tangent(inputs[position]) for position in moving)]
        return custom(*args), run(rule, values, facts, list(map(_tangent, body.results)))

    def forward(*primals: Any) -> Any:
        # A rule may insist that some operands are not differentiated, as equinox's loops do.
        args = [each.value for each in primals]
        return custom(*args), (args, dict.fromkeys(i for i in moving if primals[i].perturbed))

    def backward(residuals: Any, cotangents: Any) -> Any:
        args, moving = residuals[0], list(residuals[1])
        cotangents = [
            ad.instantiate_zeros(ad.Zero(each.aval)) if type(each) is SymbolicZero else each
            for each in cotangents
        ]

        def rule(*values: Any) -> Any:
            chosen = [values[position] for position in moving]
            return jax.vjp(original(values[:count], moving), *chosen)[1](list(values[count:]))

        facts = [*inputs, *(control.dual(site, fact) for fact in body.results)]
        targets = [control.dual(site, inputs[position]) for position in moving]
        targets = [t._replace(wild=inputs[i].wild) for t, i in zip(targets, moving, strict=True)]
        found = dict(zip(moving, run(rule, [*args, *cotangents], facts, targets), strict=True))
        return tuple(map(found.get, range(count)))

    custom: Any
    if equation.primitive.name == "custom_vjp_call":
        custom = jax.custom_vjp(function)
        custom.defvjp(forward, backward, symbolic_zeros=True)
        return {**_traced_params(custom, equation), "call_jaxpr": converted}
    custom = jax.custom_jvp(function)
    custom.defjvp(jvp)

    # Traced only when a derivative is taken, and so inside any `shard_map` that holds it.
    def rule_jaxpr(*zeros: bool) -> Any:
        return _traced_params(custom, equation)["jvp_jaxpr_fun"].call_wrapped(*zeros)

    lazy = linear_util.wrap_init(rule_jaxpr, debug_info=equation.params["jvp_jaxpr_fun"].debug_info)
    replaced = {"call_jaxpr": converted, "jvp_jaxpr_fun": lazy}
    return {**equation.params, **replaced, "num_consts": 0, "symbolic_zeros": False}


def _tangent(fact: Fact) -> Fact:
    return Fact(fact.tag, wild=fact.wild, origin=fact.origin)


def _traced_params(custom: Callable[..., Any], equation: Any) -> Any:
    with equation.ctx.manager:
        jaxpr = jax.make_jaxpr(custom)(*(atom.aval for atom in equation.invars))
    return compat.opened(jaxpr).eqns[-1].params
