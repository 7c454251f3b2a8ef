"""The card of a traced program."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from weakref import WeakKeyDictionary

from arrayviz.render.display import view
from arrayviz.render.excerpt import clipped
from arrayviz.render.nodes import Beside, Block, Card, Fold, Line, Phrase, Span, Stack, Tone
from arrayviz.render.numbers import counted, size
from arrayviz.render.program import costs
from arrayviz.render.program.blocks import block_picture
from arrayviz.render.program.communication import exchanges_of, mesh_chip
from arrayviz.render.program.dataflow import MOST_EQUATIONS, dataflow
from arrayviz.render.program.figures import Figures
from arrayviz.render.program.listing import Listing
from arrayviz.render.program.notation import (
    ROLE_TONES,
    SpecOf,
    arguments,
    operation,
    some,
    type_of,
    typed,
    where,
)
from arrayviz.source import SourceSpan
from arrayviz.trace.expression import BadArgument
from arrayviz.trace.program import Program, TraceError
from arrayviz.trace.program.costs import line_of
from arrayviz.trace.program.lifetimes import Peak
from arrayviz.trace.program.literals import spoilt_literal

LARGE_CONSTANT = 2**16
# A program with more equations than this leads with a table of its source lines.
_SHORT_PROGRAM = 60
# Characters of HTML for a program that may fit whole, and for the start of one that cannot.
_ROOM_FOR_ALL, _ROOM_FOR_START = 150_000, 60_000
_MAY_FIT = 800
_MOST_TO_COMPILE = 10_000
_FOLDED = ("scan", "while", "cond")
_MAX_CALLOUTS = 6
_ADVICE = {
    "collective": "exchanges data between devices",
    "callback": "leaves the compiled program to run Python on the host",
}


# A notebook asks for HTML and for text.
_cards: WeakKeyDictionary[Program, Block] = WeakKeyDictionary()


@view.register
def program_view(program: Program) -> Block:
    if program not in _cards:
        _cards[program] = _card(program)
    return _cards[program]


def _card(program: Program) -> Block:
    figures = Figures()
    totals = costs.totals(program, figures)
    spec_of, peak, exchanges = _placement(program, figures)
    blocks = [*_heading(program, spec_of), *_callouts(program)]
    if not program.equations:
        return Card([*blocks, Line([Span("No JAX operation is needed for the result.", "muted")])])
    is_short = len(program.equations) <= _SHORT_PROGRAM
    details = _short(program, figures, spec_of) if is_short else _long(program, figures, spec_of)
    blocks += [totals, *figures.legend(program.cost)]
    if peak and peak.values:
        blocks.append(costs.peak_fold(program, peak, spec_of, in_text=not is_short))
    return Card([*blocks, *exchanges, *details])


def _heading(program: Program, spec_of: SpecOf) -> list[Block]:
    equations, body = program.equations, program.body
    roles = Counter([equation.role for equation in equations if equation.role])
    header: list[Phrase] = [
        Span(clipped(program.name, 100), "strong"),
        Span("jaxpr", "info"),
        counted(len(equations), "equation"),
        *map(mesh_chip, program.meshes[:2]),
        *(Span(counted(count, role), ROLE_TONES[role]) for role, count in roles.items()),
    ]
    results = some([type_of(value, spec_of) for value in body.outputs], 4) or "nothing"
    signature = f"({arguments(body.inputs, 4, spec_of)}) → {results}"
    return [Line(header), Line([Span(signature, "code")])]


def _short(program: Program, figures: Figures, spec_of: SpecOf) -> list[Block]:
    """A line's cost is beside it in the listing, unless it is there twice or folded away."""
    has_folds = any(each.primitive in _FOLDED for each in program.equations)
    visits = list(groupby(line_of(each.span) for each in program.lifetimes.steps))
    table: list[Block] = []
    notes: dict[object, str] = {}
    if has_folds or len(visits) > len(program.lines):
        table += costs.by_line(program, figures)
    elif len(program.lines) > 1:
        notes = {line_of(line.span): costs.line_note(line, figures) for line in program.lines}
    listed = Listing(_ROOM_FOR_ALL, spec_of, notes).blocks(program.body)
    # The picture of equations has one box for a whole loop.
    small = [picture] if (picture := dataflow(program.body)) else []
    pictures = small if small and not has_folds else _large_picture(program) or small
    return [Beside([Stack([*table, *listed]), *pictures])]


def _long(program: Program, figures: Figures, spec_of: SpecOf) -> list[Block]:
    count = len(program.equations)
    listing = Listing(_ROOM_FOR_ALL if count <= _MAY_FIT else _ROOM_FOR_START, spec_of)
    listed = listing.blocks(program.body)
    title: list[Phrase] = ["Equations"]
    if left_out := count - listing.shown:
        note = f"the first {listing.shown:,}; {left_out:,} left out, which are in .equations"
        title.append(Span(note, "muted"))
    table = Stack(list(costs.by_line(program, figures)))
    return [Beside([table, *_large_picture(program)]), Fold(title, listed)]


def _placement(program: Program, figures: Figures) -> tuple[SpecOf, Peak | None, list[Block]]:
    """The specs, the peak and the communication, for which a sharded program is compiled."""
    if not program.meshes:
        return None, program.peak, []
    if len(program.equations) > _MOST_TO_COMPILE:
        text = "Too large to compile unasked: --lower shows its communication."
        return None, None, [Line([Span(text, "muted")])]
    exchanges = exchanges_of(program, figures)
    try:
        # Asked for here, so that no failure comes in the middle of the listing.
        program.spec(program.values[0])
        return program.spec, program.peak, exchanges
    except (BadArgument, TraceError):
        return None, None, [*exchanges, Line([Span("Partition specs and peak unknown", "warn")])]


def _large_picture(program: Program) -> list[Block]:
    if len(program.equations) <= MOST_EQUATIONS or not (picture := block_picture(program)):
        return []
    caption = Line([Span("Bars show the share of the FLOPs.", "muted")], in_text=False)
    return [Stack([picture, caption]) if program.flops else picture]


def _callouts(program: Program) -> Iterator[Block]:
    large = [each for each in program.constants if each.nbytes >= LARGE_CONSTANT]
    large.sort(key=lambda constant: -constant.nbytes)
    lines: list[list[Phrase]] = []
    for value, nbytes in large[:_MAX_CALLOUTS]:
        first_use = next((each.span for each in program.equations if value in each.inputs), None)
        advice = f"{size(nbytes)} is built into the program: pass it as an argument"
        chip = Span("captured constant", "warn")
        lines.append([chip, Span(typed([value], 1), "code"), advice, where(first_use)])
    groups: Counter[tuple[str, Tone, str, str, SourceSpan | None]] = Counter()
    for equation in program.equations:
        if equation.role in _ADVICE:
            role = equation.role
            groups[role, ROLE_TONES[role], _ADVICE[role], operation(equation), equation.span] += 1
        elif spoilt := spoilt_literal(equation):
            groups[spoilt.kind, "bad", spoilt.message, operation(equation), equation.span] += 1
    for (kind, tone, advice, name, span), count in list(groups.items())[:_MAX_CALLOUTS]:
        times = f" ×{count:,}" if count > 1 else ""
        lines.append([Span(kind, tone), Span(name + times, "code"), advice, where(span)])
    yield from map(Line, lines)
    if more := len(large) + len(groups) - len(lines):
        yield Line([Span(f"… and {more:,} more of these", "muted")])
