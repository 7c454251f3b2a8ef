"""The calculator's answers, look-ups, errors and sheets."""

from dataclasses import replace

from rich.cells import cell_len

from arrayviz.render.display import view
from arrayviz.render.nodes import Block, Card, Code, Fold, Line, Phrase, Span, Stack, Table
from arrayviz.units.calculator.records import Answer, Failure, Lookup, Mark, Remark, Sheet

_WIDTH = 100
_WIDEST_CELL = 36
_EQUIVALENCIES = {"cycles": "one cycle per second is 1 Hz"}


def _equivalencies(answer: Answer) -> list[Span]:
    return [
        Span(_EQUIVALENCIES.get(name, f"{name} equivalency"), "info")
        for name in answer.equivalencies
    ]


def _about(answer: Answer) -> list[Phrase]:
    kind = [Span(answer.kind, "unit")] if answer.kind and not answer.summary else []
    return [*kind, *_equivalencies(answer), *(Span(f"= {text}", "muted") for text in answer.also)]


def _reading(answer: Answer) -> str:
    return f"{answer.name} = {answer.reading}" if answer.name else answer.reading


def _steps(answer: Answer) -> Block:
    rows: list[list[Phrase]] = [
        [Span(source, "code"), text, Span(kind, "muted")] for source, text, kind in answer.steps
    ]
    return Fold([Span("steps", "muted")], [Table((), rows, "lll")], open=True)


@view.register
def _answer(answer: Answer) -> Block:
    blocks: list[Block] = [Line([Span(_reading(answer), "code")])]
    if answer.text:
        blocks.append(Line([("= ", Span(answer.text, "strong")), *_about(answer)]))
    elif answer.equivalencies:
        blocks.append(Line(_equivalencies(answer)))
    if answer.notes:
        blocks.append(Line([Span("; ".join(answer.notes), "muted")]))
    if answer.steps:
        blocks.append(_steps(answer))
    if answer.summary:
        return Stack([Card(blocks, "unit"), view(answer.summary)])
    return Card(blocks, "unit")


@view.register
def _lookup(lookup: Lookup) -> Block:
    blocks: list[Block] = []
    for entry in lookup.entries:
        title = [entry.title] if entry.title != lookup.name else []
        kind = [Span(entry.kind, "unit")] if entry.kind else []
        role = Span(", ".join(filter(None, (entry.role, entry.source))), "muted")
        blocks.append(Line([Span(lookup.name, "strong"), *title, *kind, role]))
        lines = [Line([entry.definition])]
        if entry.conversions:
            lines.append(Line([Span(f"= {text}", "muted") for text in entry.conversions]))
        blocks.append(Stack(lines, indent=True))
    return Card(blocks, "unit")


def _carets(source: str, marks: list[Mark]) -> Block:
    """The line with its marks underlined. Carets show them too, for text without colour."""
    first = max(0, marks[0].start - _WIDTH // 2) if marks and len(source) > _WIDTH else 0
    last = first + _WIDTH
    text: list[Span] = [Span("…" * bool(first))]
    carets, position = " " * bool(first), first
    for mark in marks:
        start, end = max(mark.start, position), min(mark.end, last)
        if start < end:
            text += [Span(source[position:start]), Span(source[start:end], "underline")]
            carets += " " * _width(source[position:start]) + "^" * (_width(source[start:end]) or 1)
            position = end
    text.append(Span(source[position:last] + "…" * (len(source) > last)))
    return Code([text, Span(carets, "muted")] if carets.strip() else [text])


def _width(text: str) -> int:
    # A control character is drawn as its escape sequence.
    return sum(cell_len(each if each.isprintable() else repr(each)[1:-1]) for each in text)


@view.register
def _failure(failure: Failure) -> Block:
    where = [Span(f"line {failure.line}:", "muted")] if failure.line else []
    blocks: list[Block] = [Line([*where, Span(failure.cause, "strong")])]
    if failure.source:
        blocks.append(Stack([_carets(failure.source, sorted(failure.marks))], indent=True))
    if failure.readings:
        rows = [[Span(text, "code"), Span(f"= {outcome}")] for text, outcome in failure.readings]
        blocks.append(Stack([Table((), rows, "ll")], indent=True))
    return Card([*blocks, Line([failure.suggestion])], "bad")


@view.register
def _remark(remark: Remark) -> Block:
    return Line([Span(remark.text, "strong")])


def _row(answer: Answer) -> list[Phrase]:
    notes = "; ".join(answer.notes) + f"  # {answer.comment}" * bool(answer.comment)
    about = _about(replace(answer, also=answer.also[:1] * (answer.reading != answer.text)))
    about += [Span(notes.strip(), "muted")] if notes else []
    spaced = [piece for item in about for piece in ("  ", item)][1:]
    return [Span(_reading(answer), "code"), ("= ", Span(answer.text, "strong")), spaced]  # type: ignore[list-item]


@view.register
def _sheet(sheet: Sheet) -> Block:
    """Scalar answers line up in tables, between whatever needs more room."""
    if len(sheet.outcomes) == 1:
        return view(sheet.outcomes[0])
    blocks: list[Block] = []
    rows: list[list[Phrase]] = []
    for outcome in sheet.outcomes:
        if isinstance(outcome, Remark):
            row: list[Phrase] = [Span(outcome.text, "strong")]
        elif isinstance(outcome, Lookup) and outcome.entries[0].role == "function":
            row = [Span(outcome.entries[0].definition, "code"), "", Span("function", "muted")]
        elif isinstance(outcome, Answer) and 0 < len(outcome.text) <= _WIDEST_CELL:
            row = _row(outcome)
        else:
            blocks.append(view(outcome))
            rows = []
            continue
        if not rows:
            blocks.append(Card([Table((), rows, "lll")], "unit"))
        rows.append(row)
        if isinstance(outcome, Answer) and outcome.steps:
            rows += [
                [Span(f"    {source}", "muted"), Span(f"= {text}", "muted"), Span(kind, "muted")]
                for source, text, kind in outcome.steps[:-1]
            ]
    return Stack(blocks)
