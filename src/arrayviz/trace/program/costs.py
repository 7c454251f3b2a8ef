"""The FLOPs of a program and the bytes that it makes, in all and for any part of its source."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from arrayviz.source import SourceSpan
from arrayviz.trace.program.control import LOOPS, only_hands_on, runs_of
from arrayviz.trace.program.counts import ONCE, Count
from arrayviz.trace.program.equations import Body, Equation
from arrayviz.trace.program.flops import flops_of


class Cost(NamedTuple):
    """For all devices together. `flops` leaves out the primitives in `uncounted`."""

    flops: Count
    nbytes: Count
    uncounted: tuple[str, ...]


class LineCost(NamedTuple):
    """`flops` and `nbytes` are None where `cost` is no plain number."""

    span: SourceSpan | None
    cost: Cost
    charges: Sequence["Charge"]

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    @property
    def source(self) -> str:
        return self.span.line_text if self.span else ""

    @property
    def flops(self) -> int | None:
        return None if self.cost.uncounted else self.cost.flops.known

    @property
    def nbytes(self) -> int | None:
        return self.cost.nbytes.known


class _Branch(NamedTuple):
    cond: Equation
    number: int


@dataclass(slots=True)
class Charge:
    """The equations of one body that have the same stack and pass. `first` stands for them."""

    first: Equation
    # How often the body runs, if every branch that leads to it is taken.
    times: Count
    branches: tuple[_Branch, ...]
    loops: tuple[Equation, ...]
    # For one run of the body.
    flops: int = 0
    nbytes: int = 0
    uncounted: dict[str, None] = field(default_factory=dict)


def charges_in(
    body: Body,
    times: Count = ONCE,
    branches: tuple[_Branch, ...] = (),
    loops: tuple[Equation, ...] = (),
) -> Iterator[Charge]:
    """In order of first appearance. Each is complete once the iteration has ended."""
    found: dict[tuple[int, bool], Charge] = {}
    for equation in body.equations:
        if equation.bodies and (runs := runs_of(equation)):
            around = loops + (equation,) * (equation.primitive in LOOPS)
            for number, run in enumerate(runs):
                taken = (_Branch(equation, number),) * (
                    equation.primitive == "cond" and len(runs) > 1
                )
                inner = times if run.times is ONCE else times * run.times
                yield from charges_in(run.body, inner, branches + taken, around)
            continue
        key = id(equation.stack), equation.backward
        if (charge := found.get(key)) is None:
            yield (charge := found.setdefault(key, Charge(equation, times, branches, loops)))
        if (flops := flops_of(equation)) is None:
            charge.uncounted[equation.primitive] = None
        else:
            charge.flops += flops
        for value in () if only_hands_on(equation) else equation.outputs:
            charge.nbytes += value.nbytes


def cost_of(charges: Sequence[Charge]) -> Cost:
    """Of each `cond`, the dearest branch counts."""
    uncounted = dict.fromkeys(name for charge in charges for name in charge.uncounted)
    return Cost(*_total(charges, 0), tuple(uncounted))


def _total(charges: Iterable[Charge], depth: int) -> tuple[Count, Count]:
    """FLOPs and bytes of charges that share their first `depth` branches."""
    flops = nbytes = 0
    parts = []
    conds: dict[Equation, list[list[Charge]]] = {}
    for charge in charges:
        if len(charge.branches) > depth:
            cond, number = charge.branches[depth]
            conds.setdefault(cond, [[] for _ in cond.bodies])[number].append(charge)
        elif charge.times is ONCE:
            flops += charge.flops
            nbytes += charge.nbytes
        else:
            parts.append((charge.times * charge.flops, charge.times * charge.nbytes))
    for alternatives in conds.values():
        their_flops, their_bytes = zip(*(_total(c, depth + 1) for c in alternatives), strict=True)
        parts.append((Count.dearest(their_flops), Count.dearest(their_bytes)))
    if not parts:
        return Count(flops), Count(nbytes)
    all_flops, all_bytes = zip((Count(flops), Count(nbytes)), *parts, strict=True)
    return Count.sum(all_flops), Count.sum(all_bytes)


def line_of(span: SourceSpan | None) -> tuple[str, int] | None:
    return (span.file, span.line) if span else None


def by_line(charges: Iterable[Charge]) -> tuple[LineCost, ...]:
    lines = defaultdict(list)
    for charge in charges:
        lines[line_of(charge.first.span)].append(charge)
    return tuple(LineCost(group[0].first.span, cost_of(group), group) for group in lines.values())
