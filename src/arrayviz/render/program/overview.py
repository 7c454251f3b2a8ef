"""The card of a traced program."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

from arrayviz.render.display import view
from arrayviz.render.excerpt import clipped, location
from arrayviz.render.nodes import Beside, Block, Card, Fold, Line, Phrase, Span, Stack, Table, Tone
from arrayviz.render.numbers import counted, size
from arrayviz.render.program.dataflow import dataflow
from arrayviz.render.program.listing import Listing, is_wrapper, line_of, role_chip
from arrayviz.render.program.notation import ROLE_TONES, commonest, operation, some, type_of, typed
from arrayviz.source import SourceSpan
from arrayviz.trace.program import Program
from arrayviz.trace.program.equations import Equation
from arrayviz.trace.program.literals import spoilt_literal

LARGE_CONSTANT = 2**16
# A program with more equations than this leads with a table of its source lines.
_SHORT_PROGRAM = 60
# Characters of HTML for a program that may fit whole, and for the start of one that cannot.
_ROOM_FOR_ALL, _ROOM_FOR_START = 150_000, 60_000
_MAY_FIT = 800
_MAX_LINES = 30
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
    equations, body = program.equations, program.body
    roles = Counter(equation.role for equation in equations if equation.role)
    header = Line(
        [
            Span(clipped(program.name, 100), "strong"),
            Span("jaxpr", "info"),
            counted(len(equations), "equation"),
            *(Span(counted(count, role), ROLE_TONES[role]) for role, count in roles.items()),
        ]
    )
    results = some([type_of(value) for value in body.outputs], 4) or "nothing"
    signature = Line([Span(f"({typed(body.inputs, 4)}) → {results}", "code")])
    blocks = [header, signature, *_callouts(program)]
    listing = Listing(_ROOM_FOR_ALL if len(equations) <= _MAY_FIT else _ROOM_FOR_START)
    listed = listing.blocks(body)
    if not equations:
        blocks.append(Line([Span("No JAX operation is needed for the result.", "muted")]))
    elif len(equations) <= _SHORT_PROGRAM:
        picture = dataflow(body)
        blocks.append(Beside([Stack(listed), *([picture] if picture else [])]))
    else:
        summary: list[Phrase] = ["Equations"]
        if left_out := len(equations) - listing.shown:
            note = f"the first {listing.shown:,}; {left_out:,} left out, which are in .equations"
            summary.append(Span(note, "muted"))
        blocks += [*_by_line(equations), Fold(summary, listed)]
    return Card(blocks)


def _callouts(program: Program) -> Iterator[Block]:
    large = [each for each in program.constants if each.nbytes >= LARGE_CONSTANT]
    large.sort(key=lambda constant: -constant.nbytes)
    lines: list[list[Phrase]] = []
    for value, nbytes in large[:_MAX_CALLOUTS]:
        first_use = next((each.span for each in program.equations if value in each.inputs), None)
        advice = f"{size(nbytes)} is built into the program: pass it as an argument"
        chip = Span("captured constant", "warn")
        lines.append([chip, Span(typed([value], 1), "code"), advice, _at(first_use)])
    groups: Counter[tuple[str, Tone, str, str, SourceSpan | None]] = Counter()
    for equation in program.equations:
        if equation.role in _ADVICE:
            role = equation.role
            groups[role, ROLE_TONES[role], _ADVICE[role], operation(equation), equation.span] += 1
        elif spoilt := spoilt_literal(equation):
            groups[spoilt.kind, "bad", spoilt.message, operation(equation), equation.span] += 1
    for (kind, tone, advice, name, span), count in list(groups.items())[:_MAX_CALLOUTS]:
        times = f" ×{count:,}" if count > 1 else ""
        lines.append([Span(kind, tone), Span(name + times, "code"), advice, _at(span)])
    yield from map(Line, lines)
    if more := len(large) + len(groups) - len(lines):
        yield Line([Span(f"… and {more:,} more of these", "muted")])


def _at(span: SourceSpan | None) -> Span:
    return Span(location(span) if span else "", "muted")


def _by_line(equations: Sequence[Equation]) -> Iterator[Block]:
    lines = defaultdict(list)
    for equation in equations:
        lines[line_of(equation.span)].append(equation)
    busiest = set(sorted(lines, key=lambda line: -len(lines[line]))[:_MAX_LINES])
    has_gradient = any(equation.backward for equation in equations)
    rows: list[list[Phrase]] = []
    for line, group in lines.items():
        if line not in busiest or is_wrapper(group):
            continue
        span = group[0].span
        backward = sum(equation.backward for equation in group)
        counts = [len(group) - backward, backward] if has_gradient else [len(group)]
        marked = {
            (each.role, each.cast and each.cast[0].dtype): each for each in group if each.role
        }
        work = commonest((each.primitive for each in group if not each.bodies), 2)
        rows.append(
            [
                _at(span),
                Span(clipped(span.line_text, 56) if span else "no source", "code"),
                *(f"{count:,}" if count else "" for count in counts),
                [part for each in list(marked.values())[:2] for part in (role_chip(each), " ")],
                work,
            ]
        )
    titles = ["forward", "backward"] if has_gradient else ["equations"]
    yield Table(["line", "source", *titles, "", "primitives"], rows, f"ll{'r' * len(titles)}ll")
    if more := len(lines) - len(busiest):
        yield Line([Span(f"… {counted(more, 'line')} with fewer equations left out", "muted")])
