"""Equations under the source lines that they came from."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import groupby

from arrayviz.render.excerpt import clipped, location
from arrayviz.render.nodes import Block, Code, Fold, Inline, Line, Phrase, Span
from arrayviz.render.numbers import counted
from arrayviz.render.program.notation import (
    ROLE_TONES,
    SpecOf,
    commonest,
    operation,
    path_name,
    some,
    typed,
)
from arrayviz.source import Author, SourceSpan
from arrayviz.trace.program.costs import line_of
from arrayviz.trace.program.equations import Body, Equation, flattened
from arrayviz.trace.promotion.dtypes import short_dtype

# A line with more equations than this is folded.
_LONG_RUN = 12
# Roughly the characters of markup around a row and around a fold.
_ROW_MARKUP, _FOLD_MARKUP = 110, 800


def source_line(span: SourceSpan | None) -> list[Inline]:
    if span is None:
        return [Span("no source", "muted")]
    where = location(span)
    return [Span(where + "  " * bool(where), "muted"), Span(clipped(span.line_text, 110), "strong")]


def is_wrapper(equations: Sequence[Equation]) -> bool:
    """Whether these are just a library's calls, as in its own `jit`, with a line of no interest."""
    span = equations[0].span
    return all(each.bodies for each in equations) and (not span or span.author is Author.LIBRARY)


class Listing:
    """Lists equations until about `room` characters of HTML are used. `shown` counts them.

    `notes` are by `line_of` a span. Each is put beside the first heading for that line.
    """

    def __init__(
        self, room: int, spec_of: SpecOf = None, notes: Mapping[object, str] | None = None
    ) -> None:
        self.room = room
        self.shown = 0
        self._spec_of = spec_of
        self._notes = dict(notes or {})
        # Loops come back to the same few spans.
        self._title = cache(source_line)
        self._aside = cache(lambda span: Span(f"  {clipped(span.text, 44)}", "muted"))

    def blocks(self, body: Body, outer: Equation | None = None) -> list[Block]:
        blocks: list[Block] = []
        heading = (line_of(outer.span), outer.backward) if outer else None
        listed = 0
        for key, grouped in groupby(body.equations, lambda e: (line_of(e.span), e.backward)):
            if self.room <= 0:
                blocks.append(_omitted(body.equations[listed:]))
                break
            run = list(grouped)
            listed += len(run)
            title = self._title(run[0].span)
            if run[0].backward:
                title = [*title, " ", Span("backward", "info")]
            is_titled = key != heading and not is_wrapper(run)
            if is_titled and (note := self._notes.pop(key[0], None)):
                title = [*title, Span(f"   {note}", "muted")]
            self.room -= 3 * _ROW_MARKUP
            rows = self._rows(run, alone=len(body.equations) == 1)
            if not is_titled:
                _extend(blocks, rows)
            elif len(run) > _LONG_RUN and len(run) < len(body.equations):
                self.room -= _FOLD_MARKUP
                primitives = commonest((each.primitive for each in run), 3)
                count = Span(f"{counted(len(run), 'equation')}: {primitives}", "muted")
                code = Span(clipped(run[0].span.line_text, 80) if run[0].span else "", "code")
                blocks.append(Fold([[title[0], code, *title[2:]], count], rows))
            else:
                _extend(blocks, [Code([title]), *rows])
            heading = key
        return blocks

    def _rows(self, run: Sequence[Equation], alone: bool) -> list[Block]:
        shown = run[: max(self.room // _ROW_MARKUP, 1)]
        results = [typed(equation.outputs, 2, self._spec_of) for equation in shown]
        calls = [_call(equation) for equation in shown]
        plain = [i for i, equation in enumerate(shown) if not equation.bodies]
        left = min(max((len(results[i]) for i in plain), default=0), 56 if self._spec_of else 30)
        middle = min(max((len(calls[i]) for i in plain), default=0), 44)
        blocks: list[Block] = []
        previous = None
        for index, equation in enumerate(run):
            if self.room <= 0 or index == len(shown):
                blocks.append(_omitted(run[index:]))
                break
            self.shown += 1
            if equation.bodies:
                blocks.append(self._nested(equation, f"  {results[index]} = {calls[index]}", alone))
                continue
            equals = " = " if equation.outputs else "   "
            text = f"  {results[index]:{left}}{equals}{calls[index]:{middle}}"
            row: list[Inline] = [text]
            if equation.role:
                row += ["  ", role_chip(equation)]
                self.room -= _ROW_MARKUP
            if equation.span and equation.span != previous:
                row.append(self._aside(equation.span))
            previous = equation.span
            self.room -= len(text) + _ROW_MARKUP
            _extend(blocks, [Code([row])])
        return blocks

    def _nested(self, equation: Equation, text: str, alone: bool) -> Block:
        self.room -= _FOLD_MARKUP + len(text)
        inner = [each for body in equation.bodies for each in flattened(body.equations)]
        roles = dict.fromkeys(each.role for each in inner if each.role)
        summary: list[Phrase] = [Span(text, "code"), Span(counted(len(inner), "equation"), "muted")]
        summary += [Span(role, ROLE_TONES[role]) for role in roles]
        blocks: list[Block] = []
        for body in equation.bodies:
            if self.room <= 0:
                blocks.append(_omitted(body.equations))
                continue
            self.room -= 4 * _ROW_MARKUP
            if body.inputs != equation.inputs or body.label:
                inputs = typed(body.inputs, 4, self._spec_of)
                takes = f"{body.label} takes {inputs or 'nothing'}".strip()
                _extend(blocks, [Code([Span(f"  {takes}", "muted")])])
            _extend(blocks, self.blocks(body, equation))
            returns = some([value.name for value in body.outputs], 6) or "nothing"
            _extend(blocks, [Code([Span(f"  returns {returns}", "muted")])])
        return Fold(summary, blocks, open=alone)


def role_chip(equation: Equation) -> Span:
    assert equation.role
    text: str = equation.role
    if cast := equation.cast:
        text += f" {short_dtype(cast[0].dtype)} → {short_dtype(cast[1])}"
    return Span(text, ROLE_TONES[equation.role])


def _call(equation: Equation) -> str:
    operands = some([path_name(value.name) for value in equation.inputs], 4, " ")
    return f"{operation(equation)} {operands}".rstrip()


def _omitted(equations: Sequence[Equation]) -> Block:
    count = sum(1 for _ in flattened(equations))
    return Line([Span(f"… {counted(count, 'equation')} left out", "muted")])


def _extend(blocks: list[Block], more: Sequence[Block]) -> None:
    """Joins neighbouring pieces of code, which keeps the HTML small and the spacing even."""
    for block in more:
        if isinstance(block, Code) and blocks and isinstance(last := blocks[-1], Code):
            last.lines += block.lines  # type: ignore[operator]
        else:
            blocks.append(block)
