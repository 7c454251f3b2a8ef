"""Primitives that arrayviz has no rule for, and the rules that users give them."""

from collections.abc import Callable
from typing import Any

import astropy.units as u

from arrayviz.units.tags import ONE, tag_of
from arrayviz.units.unitful.errors import Refusal, describe
from arrayviz.units.unitful.facts import Fact, Site
from arrayviz.units.unitful.families import Outcome, common, of_numbers
from arrayviz.units.unitful.primitives import Facts, Family

# By primitive, the rules that users have registered.
REGISTERED: dict[Any, Family] = {}


def unknown(site: Site, facts: Facts) -> Outcome:
    try:
        return of_numbers(site, facts)
    except Refusal as refusal:
        name = site.equation.primitive.name
        reason = f"The primitive {name} has no unit rule, and got {describe(refusal.operands[0])}."
        advice = f"Give it one with @av.unitful.register({name!r})."
        raise Refusal(reason, refusal.operands, advice) from None


def registered(rule: Callable[..., Any], site: Site, facts: Facts) -> Outcome:
    """Runs a user's rule, which is in terms of astropy's units."""
    units = [(fact.tag or ONE).unit for fact in facts]
    try:
        answer = rule(*units, **site.equation.params)
    except u.UnitsError as error:
        raise Refusal(f"{{}}: {error}", facts) from None
    wanted, results = answer if isinstance(answer, tuple) else (units, answer)
    outputs = site.equation.outvars
    results = results if isinstance(results, list) else [results] * len(outputs)
    if (len(wanted), len(results)) != (len(facts), len(outputs)):
        counts = f"{len(facts)} operands and {len(outputs)} results"
        raise Refusal(f"{{}} has {counts}, but its rule gave {len(wanted)} and {len(results)}.")
    needs = [Fact(tag_of(unit), origin="its rule") for unit in wanted]
    for fact, need in zip(facts, needs, strict=True):
        common(site, [fact, need])
    tags = [None if unit is None else tag_of(unit) for unit in results]
    return Outcome([Fact(tag, origin=site) for tag in tags], needs)
