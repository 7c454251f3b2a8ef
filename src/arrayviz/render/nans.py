"""Where a NaN or an infinity came from."""

import cmath

from arrayviz.render import numbers
from arrayviz.render.display import view
from arrayviz.render.excerpt import clipped, excerpt, location
from arrayviz.render.nodes import Block, Card, Fold, Line, Phrase, Span, Stack, Table
from arrayviz.render.promotion.steps import error_text
from arrayviz.trace.nans.records import AllFinite, Culprit, Iteration, Number, Operand
from arrayviz.trace.promotion.dtypes import short_dtype

_MOST_OPERANDS = 6


@view.register
def all_finite_view(record: AllFinite) -> Block:
    expression = Span(clipped(record.expression, 120), "code")
    verdict: Phrase = [
        "No NaN or infinity in ",
        expression,
        Span(", nor in what it changed", "muted"),
    ]
    scope = Span("One that is masked on the way, or only compared, does not count.", "muted")
    return Card([Line([Span("finite", "good"), verdict, scope])], "good")


@view.register
def culprit_view(culprit: Culprit) -> Block:
    blocks = _blocks(culprit)
    if culprit.becomes_nan:
        blocks.append(Stack(_blocks(culprit.becomes_nan, culprit), indent=True))
    blocks += [Line([Span(advice, "muted")]) for advice in culprit.advice]
    reaches = [_end(culprit)]
    if callers := [span for span in culprit.callers if location(span)]:
        reaches.append(Span(f"through {numbers.counted(len(callers), 'call')}", "muted"))
        blocks.append(Fold(reaches, [excerpt(span) for span in reversed(callers)], in_text=False))
    else:
        blocks.append(Line(reaches))
    return Card(blocks, "bad")


def _end(culprit: Culprit) -> Phrase:
    if culprit.error:
        return [Span("It was at hand where the call raised ", "muted"), error_text(culprit.error)]
    if culprit.decides:
        return f"The result is finite, but {culprit.decides} made integers of this NaN."
    return [Span("Reaches ", "muted"), Span(clipped(culprit.reaches, 120), "code")]


def _blocks(culprit: Culprit, cause: Culprit | None = None) -> list[Block]:
    link = "follows at" if cause else "from"
    is_nan = cmath.isnan(culprit.value)
    kind = "NaN" if is_nan else "-inf" if culprit.value == -cmath.inf else "inf"
    header: list[Phrase] = [Span(kind, "bad" if is_nan else "warn"), _title(culprit, link)]
    if culprit.backward and not cause:
        hint = "It reaches the result through the backward pass. The line is the forward one."
        of = f" of {culprit.derivative_of}" if culprit.derivative_of else ""
        header.append(Span(f"in the gradient{of}", "info", hint))
    if culprit.module and not (cause and cause.module == culprit.module):
        header.append(["in ", Span(clipped(culprit.module, 120), "code")])
    header += map(_turn, culprit.loops)
    if culprit.shard is not None:
        header.append(Span(f"shard {culprit.shard}", "neutral"))
    blocks: list[Block] = [Line(header)]
    if culprit.span and not (cause and cause.span == culprit.span):
        blocks.append(excerpt(culprit.span))
    return [*blocks, Line([culprit.reason]), _values(culprit, kind)]


def _title(culprit: Culprit, link: str) -> Phrase:
    if culprit.argument is not None:
        kind = "argument" if culprit.origin == "argument" else "variable"
        return [f"from the {kind} ", Span(clipped(culprit.argument, 120), "strong")]
    if culprit.origin == "constant":
        unseen = "" if culprit.primitive else ", or from code that is not watched"
        return ["from ", Span("a constant", "strong"), unseen]
    if culprit.primitive == "to":
        return [f"{link} ", Span("a cast", "strong")]
    return [f"{link} ", Span(culprit.primitive or "", "strong")]


def _turn(turn: Iteration) -> Span:
    total = "" if turn.length is None else f" of {turn.length:,}"
    where = f"The loop at {location(turn.span)}. " if turn.span and location(turn.span) else ""
    return Span(
        f"{turn.loop} iteration {turn.number:,}{total}", "neutral", where + "Counted from 0."
    )


def _values(culprit: Culprit, kind: str) -> Table:
    operands = culprit.operands[:_MOST_OPERANDS]
    rows = [
        _row(f"operand {number}" if len(operands) > 1 else "operand", operand, "")
        for number, operand in enumerate(operands, 1)
    ]
    value = Operand(culprit.dtype, culprit.shape, culprit.index, culprit.value)
    others = f"{culprit.count - 1:,} more {kind} in this array" if culprit.count > 1 else ""
    rows.append(_row("output" if culprit.origin == "operation" else "value", value, others))
    return Table((), rows, "lllll")


def _row(name: str, operand: Operand, note: str) -> list[Phrase]:
    if operand.value is not None:
        shown = _number(operand.value, operand.dtype)
    elif operand.low is None or operand.high is None:
        shown = "empty"
    else:
        shown = f"{_number(operand.low, operand.dtype)} … {_number(operand.high, operand.dtype)}"
    return [
        Span(name, "muted"),
        Span(f"{short_dtype(operand.dtype)}[{','.join(map(str, operand.shape))}]", "muted"),
        Span(f"at {numbers.index(operand.where)}" if operand.where else "", "muted"),
        Span(shown, "code"),
        Span(note, "muted"),
    ]


def _number(value: Number, dtype: str) -> str:
    if isinstance(value, complex):
        imaginary = _number(value.imag, dtype)
        return f"{_number(value.real, dtype)}{'+' * (imaginary[0] != '-')}{imaginary}j"
    # Enough digits to show that 1.0000001 is outside the domain of acos.
    digits = 16 if dtype in ("float64", "complex128") else 8
    near_one = 0 < abs(abs(value) - 1) < 1e-4
    return numbers.number(value, digits if near_one else 5).replace("nan", "NaN")
