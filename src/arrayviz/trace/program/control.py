"""How an equation runs its bodies: how often, and on which of its operands."""

import math
from typing import NamedTuple

from arrayviz.jaxprs import compat
from arrayviz.jaxprs.primitives import ANNOTATIONS, CALLS, IDENTITIES
from arrayviz.trace.program.counts import ONCE, Count
from arrayviz.trace.program.equations import Body, Equation, Value

LOOPS = ("scan", "while")


class Run(NamedTuple):
    """`operands` are the values behind the body's inputs. A scan gives it slices of some."""

    body: Body
    operands: tuple[Value, ...]
    times: Count = ONCE


def runs_of(equation: Equation) -> list[Run]:
    """Only one run of a `cond` takes place. The last run's results are the equation's.

    There are none where a body is only a rule, as in a `scatter`, or the primitive is unknown.
    """
    primitive, params = equation.primitive, equation.params
    bodies, inputs = equation.bodies, equation.inputs
    if primitive in CALLS or primitive == "eval_jaxpr":
        return [Run(bodies[0], inputs)]
    if primitive == "scan":
        return [Run(bodies[0], inputs, Count(params["length"]))]
    if primitive == "cond":
        taken = compat.platform_branch(params)
        return [Run(body, inputs[1:]) for n, body in enumerate(bodies) if taken in (None, n)]
    if primitive == "while":
        first, second = params["cond_nconsts"], params["body_nconsts"]
        trips = Count.trips(equation)
        return [
            Run(bodies[0], inputs[:first] + inputs[first + second :], Count.sum([trips, ONCE])),
            Run(bodies[1], inputs[first:], trips),
        ]
    if primitive == "shard_map":
        devices = math.prod(params["mesh"].shape[axis] for axis in compat.mapped_axes(params))
        return [Run(bodies[0], inputs, Count(devices))]
    if primitive == "custom_linear_solve":
        # The other bodies are there for derivatives.
        lengths = params["const_lengths"]
        start = lengths.matvec + lengths.vecmat
        operands = inputs[start : start + lengths.solve] + inputs[sum(lengths) :]
        return [Run(bodies[1 + (params["jaxprs"].vecmat is not None)], operands)]
    return []


def only_hands_on(equation: Equation) -> bool:
    """Whether its results are its operands, with no copy made."""
    primitive = equation.primitive
    return primitive in IDENTITIES and (
        primitive in ANNOTATIONS or all(each.literal for each in equation.inputs)
    )


def carried(loop: Equation) -> slice:
    """The operands of a loop that each trip replaces."""
    if loop.primitive == "while":
        return slice(len(loop.inputs) - len(loop.outputs), len(loop.inputs))
    constants, carry = compat.scan_counts(loop.params)
    return slice(constants, constants + carry)
