"""The badges and folds that tell, on an array's card, how it came about."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from arrayviz.arrays.records import Summary
from arrayviz.render import html
from arrayviz.render.display import view
from arrayviz.render.excerpt import clipped, location
from arrayviz.render.nodes import Block, Card, Code, Drawers, Fold, Line, Phrase, Span, Stack
from arrayviz.render.numbers import counted
from arrayviz.render.promotion.steps import dtype_text, fix_line, hazard_line
from arrayviz.trace.history.records import History, Offer
from arrayviz.trace.promotion.records import Operand, Step

if TYPE_CHECKING:
    from arrayviz.trace.program import Program

# Bytes of HTML for all that is added to a card, and of those, what the steps leave to a jaxpr.
_ROOM, _ROOM_OF_PROGRAM = 7_800, 2_800
_MOST_BADGES = 3
_MOST_OPERANDS = 4
_LONGEST_OFFERED = 40
_UNCHECKED = "From shapes and dtypes alone. %promote checks the values too."


@view.register
def history_view(history: History) -> Block:
    badges = _badges(history.steps)
    room = _ROOM - _bytes(Line(badges))
    steps = _fitted(
        lambda count: _steps_fold(history.steps, count),
        len(history.steps),
        room - _ROOM_OF_PROGRAM * bool(history.program),
    )
    folds = [steps]
    if history.program:
        folds.append(_program_fold(history.program, room - _bytes(Drawers(folds))))
    return _on_card(history.summary, badges, folds, [])


@view.register
def offer_view(offer: Offer) -> Block:
    magics = ["%promote", "%jaxpr"][: 1 + offer.is_jax]
    advice = f"{' or '.join(magics)} before the expression"
    if not offer.expression:
        text = f"No steps: {clipped(offer.reason, 60)}. Put {advice}."
    elif len(offer.expression) > _LONGEST_OFFERED:
        text = f"To see how it came about, put {advice}."
    else:
        commands = (f"{magic} {offer.expression}" for magic in magics)
        text = f"To see how it came about: {' or '.join(commands)}"
    line = Line([Span(text, "muted", f"Not shown here, as {clipped(offer.reason, 200)}.")])
    return _on_card(offer.summary, [], [], [line])


def _on_card(summary: Summary, badges: list[Phrase], folds: list[Fold], last: list[Block]) -> Block:
    """Badges join the first line of the array's own view, and folds join its closed ones."""
    card = view(summary)
    blocks = list(card.children) if isinstance(card, Card | Stack) else [card]
    if isinstance(header := blocks[0], Line):
        blocks[0] = replace(header, items=[*header.items, *badges])
    if isinstance(drawers := blocks[-1], Drawers):
        blocks[-1] = Drawers([*drawers.folds, *folds])
    elif folds:
        blocks.append(Drawers(folds))
    blocks += last
    return replace(card, children=blocks) if isinstance(card, Card) else Stack(blocks)


def _badges(steps: Sequence[Step]) -> list[Phrase]:
    by_kind: dict[str, Phrase] = {}
    for hazard in (each for step in steps for each in step.hazards):
        badge = hazard_line(hazard)[0]
        assert isinstance(badge, Span)
        by_kind.setdefault(badge.text, replace(badge, tooltip=clipped(hazard.message, 160)))
    return list(by_kind.values())[:_MOST_BADGES]


def _bytes(block: Block) -> int:
    return len(html.draw(block).encode())


def _fitted(make: Callable[[int], Fold], amount: int, room: int) -> Fold:
    """`make` of as much of `amount` as fits in `room` bytes."""
    while (size := _bytes(Drawers([fold := make(amount)]))) > room and amount > 0:
        amount = min(amount - 1, amount * room // size)
    return fold


def _steps_fold(steps: Sequence[Step], count: int) -> Fold:
    """With `count` of the steps: first those with a hazard, and then those that change a dtype."""

    def rank(number: int) -> tuple[bool, bool, bool]:
        step = steps[number]
        changes = any(each.dtype != step.dtype and not each.weak for each in step.operands)
        return not step.hazards, number < len(steps) - 1, not changes

    shown = [steps[number] for number in sorted(sorted(range(len(steps)), key=rank)[:count])]
    body: list[Block] = []
    lines: list[Phrase] = []
    for step in shown:
        lines += _step_lines(step)
        if step.hazards or step is shown[-1]:
            body.append(Code(lines))
            lines = []
        for hazard in step.hazards:
            body.append(Stack([Line(hazard_line(hazard)), fix_line(hazard)], indent=True))
    left_out = len(steps) - len(shown)
    note = f"{counted(left_out, 'step')} left out. " * bool(left_out) + _UNCHECKED
    body.append(Line([Span(note, "muted")]))
    has_hazard = any(step.hazards for step in steps)
    return Fold([Span("dtype steps", "muted")], body, in_text=has_hazard)


def _step_lines(step: Step) -> Iterator[Phrase]:
    where = f"{location(step.span)}  " if step.span else ""
    operands = [_typed(each) for each in step.operands[:_MOST_OPERANDS]]
    operands += ["…"] * (len(step.operands) > _MOST_OPERANDS)
    result = Span(_typed(step.result) if step.result else "no single array", "info")
    source = Span(clipped(step.source, 48), "strong")
    yield [where, source, f"  {', '.join(operands)} → ", result]
    yield Span(f"  {clipped(step.reason, 140)}", "muted")


def _typed(operand: Operand) -> str:
    unit = "" if operand.unit is None else f" [{clipped(operand.unit, 40) or 'dimensionless'}]"
    return dtype_text(operand) + unit


def _program_fold(program: "Program", room: int) -> Fold:
    # These import JAX.
    from arrayviz.render.program.listing import Listing
    from arrayviz.render.program.notation import type_of, typed

    body = program.body
    # A NumPy array is an input in case JAX takes it.
    used = {*body.outputs, *(value for each in body.equations for value in each.inputs)}
    inputs = [value for value in body.inputs if value in used]
    signature = Code([f"({typed(inputs, 4)}) → {type_of(body.outputs[0])}"])

    def fold(characters: int) -> Fold:
        listed = Listing(characters).blocks(body)
        return Fold([Span("jaxpr", "muted")], [signature, *listed], in_text=False)

    # A listing overestimates its markup.
    return _fitted(fold, room * 3 // 2, room)
