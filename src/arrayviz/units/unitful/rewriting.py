"""Putting the conversions into a jaxpr. Shapes and dtypes stay, so bodies are swapped in place."""

from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jax.extend import core, linear_util
from jax.interpreters import ad

from arrayviz.jaxprs import compat
from arrayviz.units.libraries import Function
from arrayviz.units.unitful import control
from arrayviz.units.unitful.annotation import Annotated, Step
from arrayviz.units.unitful.errors import Refusal
from arrayviz.units.unitful.facts import Change, Fact
from arrayviz.units.unitful.folding import Folding
from arrayviz.units.unitful.guard import guarded
from arrayviz.units.unitful.inference import Inference
from arrayviz.units.unitful.marks import convert_unit_p


def rewritten(annotated: Annotated) -> Any:
    if not annotated.changed:
        return annotated.jaxpr
    inner = compat.opened(annotated.jaxpr)
    equations: list[Any] = []
    done: dict[tuple[Any, float, float], Any] = {}
    entry = dict(zip(map(id, inner.invars), annotated.entry, strict=False))
    folding = Folding(annotated)

    def converted(atom: Any, change: Change | None, near: Any) -> Any:
        if first := entry.get(id(atom)):
            change = first.then(change)
        if change is None or folding.has_taken(atom):
            return atom
        key = (id(atom), change.factor, change.offset)
        if key not in done:
            done[key] = core.Var(atom.aval)
            unit = None if change.target.logs else change.target.tag
            params = {"factor": change.factor, "offset": change.offset, "unit": unit}
            place = (near.source_info, near.ctx) if near else ()
            equations.append(
                core.new_jaxpr_eqn([atom], [done[key]], convert_unit_p, params, frozenset(), *place)
            )
        return done[key]

    for position, equation in enumerate(inner.eqns):
        step = annotated.steps.get(position)
        changes = folding.changes.get(position) or (step.changes if step else ())
        if step or changes or any(entry.get(id(atom)) for atom in equation.invars):
            operands = [
                converted(*pair, equation) for pair in zip_longest(equation.invars, changes)
            ]
            params = _params(step) if step else equation.params
            equation = equation.replace(invars=operands, params=params)
        equations.append(equation)
    makers = {id(variable): each for each in inner.eqns for variable in each.outvars}
    results = [
        converted(atom, change, makers.get(id(atom)))
        for atom, change in zip(inner.outvars, annotated.result_changes, strict=True)
    ]
    return compat.with_equations(annotated.jaxpr, equations, results)


def _params(step: Step) -> Any:
    equation = step.site.equation
    if not control.rewrites(step):
        return equation.params
    if equation.primitive.name in control.CUSTOM_DERIVATIVES:
        return _with_converted_rule(step)
    return compat.with_bodies(equation.params, [b and rewritten(b) for b in step.bodies])


def _with_converted_rule(step: Step) -> Any:
    """A custom derivative's parameters, with a rule that gets its conversions when it is used."""
    site, (body,) = step.site, step.bodies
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
