"""The rules of the primitives that have bodies: calls, branches, loops and linear solves."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from arrayviz.jaxprs import compat
from arrayviz.jaxprs.primitives import CALLS
from arrayviz.source import Author, author_of, is_jax_file
from arrayviz.units import rules
from arrayviz.units.tags import tag_of
from arrayviz.units.unitful import families, logarithms, sealed
from arrayviz.units.unitful.annotation import Amendment, Annotated
from arrayviz.units.unitful.errors import Refusal, describe
from arrayviz.units.unitful.facts import BARE, NUMBER, Fact, Site
from arrayviz.units.unitful.families import Outcome

if TYPE_CHECKING:
    from arrayviz.units.unitful.inference import Inference

Facts = Sequence[Fact]
CUSTOM_DERIVATIVES = ("custom_jvp_call", "custom_vjp_call")
# JAX's functions whose steps mix units, by name and by the number of operands and results. The
# pieces that differentiation cuts them into have other numbers, and are followed step by step.
_HOMOGENEOUS: dict[tuple[Any, int, int], tuple[int | None, ...]] = {
    ("_geomspace", 2, 1): (1,),
    ("ldexp", 2, 1): (1,),
    ("heaviside", 2, 1): (0,),
    ("corrcoef", 2, 1): (0,),
    ("_lu", 1, 3): (None, 0, 1),
    ("_lu", 1, 2): (0, 1),
}
_PERCENTILES = ("percentile", "nanpercentile")
_OF_JAX = frozenset((*_PERCENTILES, *(name for name, _, _ in _HOMOGENEOUS)))


def _bodies(site: Site) -> list[Any]:
    return [body.jaxpr for body in compat.sub_jaxprs(site.equation.params)]


def rewrites(amendment: Amendment) -> bool:
    """Whether the equation's bodies or its derivative rule must be replaced."""
    if any(body and body.changed for body in amendment.bodies):
        return True
    if amendment.site.equation.primitive.name not in CUSTOM_DERIVATIVES:
        return False
    # A user's rule may need conversions that the function does not.
    (body,) = amendment.bodies
    assert body
    is_users = author_of(compat.function_file(body.jaxpr)) is Author.USER
    return is_users and any(fact.tag for fact in (*body.inputs, *body.results))


def _call(inference: "Inference", site: Site, facts: Facts) -> Outcome:
    (jaxpr,) = _bodies(site)
    name = site.equation.params.get("name")
    needs: Sequence[Fact | None] = ()
    if name in _OF_JAX and is_jax_file(compat.function_file(jaxpr)):
        exponents = _HOMOGENEOUS.get((name, len(facts), len(site.equation.outvars)))
        if exponents and any(fact.tag for fact in facts) and all(f.is_ordinary for f in facts):
            return _homogeneous(inference, site, facts, exponents)
        if name in _PERCENTILES and len(facts) == 2 and _is_ratio(facts[1]):
            facts, needs = [facts[0], BARE], [None, Fact(tag_of("%"))]
    body = inference.body(jaxpr, facts, site)
    return Outcome(body.results, needs, [body])


def _is_ratio(fact: Fact) -> bool:
    return bool(fact.tag and not fact.tag.dimensions and fact.is_ordinary)


def _homogeneous(
    inference: "Inference", site: Site, facts: Facts, exponents: Sequence[int | None]
) -> Outcome:
    """The function runs on bare numbers, and each result is a power of the operands' unit."""
    name = site.equation.params["name"]
    needs: Sequence[Fact | None] = ()
    if name == "corrcoef":
        unit = NUMBER
    elif name == "heaviside":
        unit, needs = NUMBER, [None, families.number(facts[1])]
    else:
        unit, needs = families.common(site, facts[:1] if name == "ldexp" else facts)
    by_exponent = {None: BARE, 0: NUMBER, 1: unit}
    body = inference.body(_bodies(site)[0], [BARE] * len(facts), site)
    return Outcome([by_exponent[exponent] for exponent in exponents], needs, [body])


def joined(site: Site, facts: Facts, what: str) -> Fact:
    """The one unit of values that share a variable."""
    if fault := next((fact for fact in facts if fact.fault), None):
        return fault
    first = facts[0]
    ordinary = first.tag and not logarithms.is_special(first) and not first.packed
    if not ordinary and all(_kind(fact) == _kind(first) for fact in facts):
        return first if all(fact.known == first.known for fact in facts) else first.varying
    facts = [logarithms.settled(fact) for fact in facts]
    if fault := next((fact for fact in facts if fact.fault), None):
        return fault
    try:
        return families.common(site, facts, rules.like)[0]
    except Refusal as refusal:
        first, other = refusal.operands[0], refusal.operands[-1]
        reason = "{}: " + what.format(describe(first), describe(other))
        raise Refusal(reason, refusal.operands, refusal.advice) from None


def _kind(fact: Fact) -> tuple[Any, ...]:
    return fact.tag, fact.logs, fact.weight, fact.packed, fact.wild


def _cond(inference: "Inference", site: Site, facts: Facts) -> Outcome:
    if facts[0].fault:
        raise facts[0].fault
    bodies = [inference.body(jaxpr, facts[1:], site) for jaxpr in _bodies(site)]
    results = [
        joined(site, column[::-1], "one branch gives {} and another {}.")
        for column in zip(*(body.results for body in bodies), strict=True)
    ]
    return Outcome(results, (), [body.deliver(results) for body in bodies])


def _carried(
    site: Site, initial: Facts, run: Callable[[Facts], Annotated]
) -> tuple[list[Fact], Annotated]:
    """The units in which a loop's carries come out of its body as they went in."""
    carries = [fact.varying for fact in initial]
    # Each round settles at least one carry: from zero to a unit, or from a number to an angle.
    for _ in range(3 * len(carries) + 2):
        body = run(carries)
        following = list(map(_next_carry, [site] * len(carries), carries, body.results))
        if all(new is old for new, old in zip(following, carries, strict=True)):
            return carries, body.deliver(carries)
        carries = following
    raise Refusal("{}: the unit of a carry changes with every step.")


def _next_carry(site: Site, carry: Fact, result: Fact) -> Fact:
    if carry.fault:
        return carry
    new = joined(site, [carry, result], "a carry starts as {} and comes back as {}.").varying
    if new.fault or new.wild != carry.wild or new.logs != carry.logs:
        return new
    if carry.wild or carry.weight != 1 or carry.tag is None is new.tag:
        return carry
    if carry.tag is None or new.tag is not carry.tag or (new.stray and not carry.stray):
        return new
    return carry


def _scan(inference: "Inference", site: Site, facts: Facts) -> Outcome:
    (jaxpr,) = _bodies(site)
    start, count = compat.scan_counts(site.equation.params)
    constants, initial, slices = facts[:start], facts[start : start + count], facts[start + count :]
    carries, body = _carried(
        site, initial, lambda carries: inference.body(jaxpr, [*constants, *carries, *slices], site)
    )
    return Outcome(body.results, [*[None] * start, *carries], [body])


def _while(inference: "Inference", site: Site, facts: Facts) -> Outcome:
    params = site.equation.params
    first = params["cond_nconsts"]
    start = first + params["body_nconsts"]
    carries, body = _carried(
        site,
        facts[start:],
        lambda carries: inference.body(params["body_jaxpr"], [*facts[first:start], *carries], site),
    )
    condition = inference.body(params["cond_jaxpr"], [*facts[:first], *carries], site)
    if fault := condition.results[0].fault:
        raise fault
    return Outcome(carries, [*[None] * start, *carries], [condition, body])


def _reduce(inference: "Inference", site: Site, facts: Facts) -> Outcome:
    (jaxpr,) = _bodies(site)
    count = len(facts) // 2
    mixed = "the operand is {} and the initial value {}."
    initial = [joined(site, pair, mixed) for pair in zip(facts[:count], facts[count:], strict=True)]
    carries, body = _carried(
        site, initial, lambda carries: inference.body(jaxpr, [*carries, *carries], site)
    )
    return Outcome(carries, [*carries, *carries], [body])


def dual(site: Site, fact: Fact) -> Fact:
    """The unit of a cotangent, for a dimensionless loss."""
    if fact.tag is None or fact.wild or fact.logs:
        return BARE
    return families.product(site, [Fact(rules.step(fact.tag))], (-1,)).results[0]


def delivered(site: Site, body: Annotated, targets: Facts, what: str) -> Annotated:
    """The body with its first results checked against these units, and converted to them."""
    for result, target in zip(body.results, targets, strict=False):
        if fault := joined(site, [result, target], what).fault:
            raise fault
    return body.deliver(targets)


def _linear_solve(inference: "Inference", site: Site, facts: Facts) -> Outcome:
    params = site.equation.params
    constants, remaining = {}, list(facts)
    for name, count in params["const_lengths"]._asdict().items():
        constants[name], remaining = remaining[:count], remaining[count:]

    def run(name: str, inputs: Facts) -> Annotated:
        return inference.body(getattr(params["jaxprs"], name), [*constants[name], *inputs], site)

    right = [fact.varying._replace(wild=False) for fact in remaining]
    solve = run("solve", right)
    solution = solve.results[: len(right)]
    duals = [dual(site, fact) for fact in right], [dual(site, fact) for fact in solution]
    # Derivatives run the other three, so their conversions must agree.
    ends = {"matvec": (solution, right), "vecmat": duals, "transpose_solve": duals[::-1]}
    bodies = {"solve": solve}
    for name, (inputs, outputs) in ends.items():
        if getattr(params["jaxprs"], name) is not None:
            mismatch = "the linear map gives {} where its solver takes {}."
            bodies[name] = delivered(site, run(name, inputs), outputs, mismatch)
    ordered = [bodies[name] for name in params["jaxprs"]._fields if name in bodies]
    wild = all(fact.wild for fact in remaining)
    results = [fact._replace(wild=wild or fact.wild) for fact in solution]
    return Outcome([*results, *solve.results[len(right) :]], (), ordered)


FAMILIES: dict[str, Callable[["Inference", Site, Facts], Outcome]] = {
    **dict.fromkeys((*CALLS, "shard_map", "eval_jaxpr", "composite"), _call),
    "call_hi_primitive": sealed.whole_function,
    "linear_solve": sealed.lineax_solve,
    "cond": _cond,
    "scan": _scan,
    "while": _while,
    "reduce": _reduce,
    "reduce_window": _reduce,
    "custom_linear_solve": _linear_solve,
}
