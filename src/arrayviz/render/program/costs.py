"""What a program costs: in all, for each source line, and at the peak of memory."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from arrayviz.render.excerpt import clipped
from arrayviz.render.nodes import Block, Fold, Inline, Line, Phrase, Span, Table
from arrayviz.render.numbers import counted, size
from arrayviz.render.program.figures import Figures
from arrayviz.render.program.listing import role_chip
from arrayviz.render.program.notation import SpecOf, argument_of, some, type_of, where
from arrayviz.trace.program import Program
from arrayviz.trace.program.control import runs_of
from arrayviz.trace.program.costs import LineCost, cost_of, line_of
from arrayviz.trace.program.counts import ONCE
from arrayviz.trace.program.equations import Equation
from arrayviz.trace.program.lifetimes import Alive, Peak

_MAX_LINES = 30
_MAX_ALIVE, _MAX_NAMED = 8, 3


def totals(program: Program, figures: Figures) -> Line:
    if (cost := program.cost) is None:
        return Line([Span("FLOPs and bytes are not counted for symbolic shapes.", "muted")])
    devices = math.prod(program.meshes[0].values()) if program.meshes else 1
    scope = f"for all {devices:,} devices together" if devices > 1 else "on one device"
    return Line(
        [
            [Span(figures.flops(cost), "strong"), " FLOPs"],
            [Span(figures.bytes(cost.nbytes), "strong"), " made"],
            Span(scope, "muted"),
        ]
    )


def line_note(line: LineCost, figures: Figures) -> str:
    flops = [f"{figures.flops(line.cost)} FLOPs"] * bool(line.cost.flops or line.cost.uncounted)
    return ", ".join([*flops, figures.bytes(line.cost.nbytes)])


def by_line(program: Program, figures: Figures) -> Iterator[Block]:
    if not (lines := program.lines):
        return
    dearest = {*_top(lines, "flops"), *_top(lines, "nbytes")}
    has_gradient = any(charge.first.backward for charge in program.charges)
    marks: dict[object, dict[object, Equation]] = defaultdict(dict)
    for each in program.equations:
        if each.role:
            marks[line_of(each.span)][each.role, each.cast and each.cast[0].dtype] = each
    rows: list[list[Phrase]] = []
    for line in (each for index, each in enumerate(lines) if index in dearest):
        passes = [line.cost]
        if has_gradient:
            passes = [
                cost_of([each for each in line.charges if each.first.backward is backward])
                for backward in (False, True)
            ]
        chips: list[Inline] = [*_loop_chip(line, figures)]
        chips += map(role_chip, list(marks[line_of(line.span)].values())[:2])
        rows.append(
            [
                where(line.span),
                Span(clipped(line.source, 56) or "no source", "code"),
                *(figures.flops(each) if each.flops or each.uncounted else "" for each in passes),
                figures.bytes(line.cost.nbytes),
                [part for chip in chips for part in (chip, " ")],
            ]
        )
    titles = ["FLOPs forward", "backward"] if has_gradient else ["FLOPs"]
    yield Table(["line", "source", *titles, "bytes made", ""], rows, f"ll{'r' * len(titles)}rl")
    if more := len(lines) - len(dearest):
        yield Line([Span(f"… {counted(more, 'cheaper line')} left out: see .lines", "muted")])


def _top(lines: Sequence[LineCost], measure: str) -> list[int]:
    """The positions of the dearest lines, among them any whose FLOPs are not counted."""

    def weight(index: int) -> tuple[bool, int]:
        cost = lines[index].cost
        return bool(cost.uncounted), getattr(cost, measure).weight

    most = _MAX_LINES if len(lines) <= _MAX_LINES else _MAX_LINES // 2
    return sorted(range(len(lines)), key=weight, reverse=True)[:most]


def _loop_chip(line: LineCost, figures: Figures) -> Iterator[Span]:
    """For a line whose main work is in the body of a loop that another line began."""
    main = max(line.charges, key=lambda each: (each.times.weight * each.flops, each.nbytes))
    times = ONCE
    for loop in main.loops:
        if line_of(loop.span) != line_of(line.span):
            times *= runs_of(loop)[-1].times
    if times != ONCE:
        yield Span(f"×{figures.count(times, '{:,}'.format)}", "info", "The trips of its loop")


def peak_fold(program: Program, peak: Peak, spec_of: SpecOf, in_text: bool) -> Fold:
    groups = _grouped(peak.values)
    constants = {each.value.number for each in program.constants}
    rows: list[list[Phrase]] = []
    for name, group in groups[:_MAX_ALIVE]:
        value, _, maker = group[0]
        types = {type_of(each.value, spec_of) for each in group}
        times = f"{len(group):,} × " * (len(group) > 1)
        type_ = times + types.pop() if len(types) == 1 else counted(len(group), "array")
        origin: list[Inline] = [
            Span("constant" if value.number in constants else "argument", "muted")
        ]
        if maker:
            origin = [where(maker.span)]
            origin += [" ", Span("backward", "info")] if maker.backward else []
        variables = some([each.value.name for each in group], 2) if maker else ""
        rows.append(
            [
                Span(size(_bytes(group)), "strong"),
                Span(name, "code"),
                Span(type_, "neutral"),
                origin,
                Span(variables, "muted"),
            ]
        )
    if rest := [each for _, group in groups[_MAX_ALIVE:] for each in group]:
        more = Span(f"{counted(len(rest), 'smaller value')}: see .peak", "muted")
        rows.append([Span(size(_bytes(rest)), "strong"), more])
    title = " at the peak" + " on each device" * bool(program.meshes)
    summary: list[Phrase] = [[Span(size(peak.nbytes), "strong"), title]]
    if peak.at and (at := where(peak.at.span).text + ", backward" * peak.at.backward):
        summary.append(Span(at.lstrip(", "), "muted"))
    names = list(dict.fromkeys(name for name, _ in groups))
    largest = [part for name in names[:_MAX_NAMED] for part in (", ", Span(name, "code"))]
    summary.append([Span("alive: ", "muted"), *largest[1:], ", …" * (len(names) > _MAX_NAMED)])
    without = ", without the copies that collectives make" * bool(program.meshes)
    note = f"For the equations as written{without}. XLA fuses and reorders them: see --lower."
    # Lines wrap in the side panel, where a table would not fit.
    return Fold(summary, [*map(Line, rows), Line([Span(note, "muted")])], in_text=in_text)


def _bytes(alive: Sequence[Alive]) -> int:
    return sum(each.nbytes for each in alive)


def _grouped(alive: Sequence[Alive]) -> list[tuple[str, list[Alive]]]:
    """The leaves of one argument, or the values from one place, with a name. Largest first."""
    groups: dict[tuple[object, bool], list[Alive]] = defaultdict(list)
    for each in alive:
        if each.maker:
            groups[each.maker.span, each.maker.backward].append(each)
        else:
            groups[argument_of(each.value.name), False].append(each)

    def name(key: object, group: list[Alive]) -> str:
        value, _, maker = group[0]
        if maker and maker.source:
            return clipped(maker.source, 44)
        return clipped(key if isinstance(key, str) and len(group) > 1 else value.name, 44)

    named = [(name(key, group), group) for (key, _), group in groups.items()]
    return sorted(named, key=lambda pair: -_bytes(pair[1]))
