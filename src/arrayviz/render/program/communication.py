"""What devices send each other, by source line."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from arrayviz.jaxprs.compat import own_platform
from arrayviz.render.excerpt import clipped
from arrayviz.render.nodes import Block, Inline, Line, Phrase, Span, Table
from arrayviz.render.numbers import counted, size
from arrayviz.render.program.failure import failure_blocks
from arrayviz.render.program.figures import Figures
from arrayviz.render.program.notation import path_name, some, where
from arrayviz.trace.expression import BadArgument
from arrayviz.trace.program import Program, TraceError
from arrayviz.trace.program.communication import Axes, Transfer, total_bytes
from arrayviz.trace.program.costs import line_of
from arrayviz.trace.program.counts import ONCE, Count

_MAX_ROWS = 24


def mesh_chip(mesh: Axes) -> Span:
    return Span("mesh " + some([f"{name}={length}" for name, length in mesh.items()], 6), "good")


def exchanges_of(program: Program, figures: Figures) -> list[Block]:
    """The communication of a sharded program, or why it is not known."""
    try:
        return list(communication(program.communication, figures))
    except BadArgument as error:
        return [Line([Span("Communication unknown", "warn"), Span(str(error), "muted")])]
    except TraceError as error:
        title = Line([Span("Communication unknown", "warn"), error.failure.title])
        return [title, *failure_blocks(error.failure)]


def communication(transfers: Sequence[Transfer], figures: Figures) -> Iterator[Block]:
    compiled = Span(f"as compiled for {own_platform()}", "muted")
    if not transfers:
        yield Line([Span("No communication", "strong"), compiled])
        return
    total = Span(figures.bytes(total_bytes(transfers)), "strong")
    yield Line([[total, " of communication for each device"], compiled])
    groups: dict[object, list[Transfer]] = defaultdict(list)
    for each in transfers:
        groups[line_of(each.span), each.backward, each.kind, each.axes, each.devices].append(each)
    ranked = sorted(groups.values(), key=lambda group: -total_bytes(group).weight)
    # XLA's order is not the source's.
    shown = sorted(ranked[:_MAX_ROWS], key=_source_order)
    yield Table([], [_row(group, figures) for group in shown], "lll")
    if rest := [each for group in ranked[_MAX_ROWS:] for each in group]:
        more = f"{counted(len(rest), 'transfer')} of {figures.bytes(total_bytes(rest))} in all"
        yield Line([Span(f"… {more} left out: see .communication", "muted")])


def _source_order(group: Sequence[Transfer]) -> tuple[bool, str, int]:
    file, line = line_of(group[0].span) or ("", 0)
    return group[0].backward, file, -line if group[0].backward else line


def _row(group: Sequence[Transfer], figures: Figures) -> list[Phrase]:
    first = group[0]
    over: Inline = counted(first.devices, "device")
    if first.axes:
        over = Span(", ".join(first.axes), "code")
    sentence: list[Inline] = [
        Span(first.kind, "good"),
        " of ",
        _operands(group),
        " over ",
        over,
        f", {figures.bytes(total_bytes(group))} for each device",
    ]
    times = Count.sum(each.times for each in group)
    if times != ONCE and len({each.nbytes for each in group}) == 1:
        each_time = f"  {figures.count(times, '{:,}'.format)} times {size(first.nbytes)}"
        sentence.append(Span(each_time, "muted"))
    if first.backward:
        sentence += [" ", Span("backward", "info")]
    source = clipped(first.span.line_text, 44) if first.span else "no source"
    return [where(first.span), Span(source, "code"), sentence]


def _operands(group: Sequence[Transfer]) -> Inline:
    names = [path_name(each.operand) for each in group if each.is_argument]
    first = group[0]
    if not names and first.backward:
        # The source of an equation in the backward pass is that of the forward one.
        return "a gradient" if "reduce" in first.kind else "a computed value"
    names += [each.operand or "a computed value" for each in group if not each.is_argument]
    return Span(some(list(dict.fromkeys(names)), 2, width=40), "code")
