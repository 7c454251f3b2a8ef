"""Why JAX could not trace or lower something, and where."""

from arrayviz.render.display import view
from arrayviz.render.excerpt import clipped, excerpt
from arrayviz.render.nodes import Block, Card, Line, Span
from arrayviz.render.shapes import operand_lines
from arrayviz.trace.program import Failure

_MAX_LINES = 6


def failure_blocks(failure: Failure) -> list[Block]:
    reason = [clipped(line, 400) for line in failure.reason.splitlines() if line.strip()]
    blocks: list[Block] = [Line([line]) for line in reason[:_MAX_LINES]]
    if failure.span:
        blocks.append(excerpt(failure.span))
    blocks += operand_lines(failure.operands)
    if failure.advice:
        blocks.append(Line([Span(failure.advice, "muted")]))
    return blocks


@view.register
def failure_view(failure: Failure) -> Block:
    header = Line([Span(clipped(failure.title, 120), "strong"), Span(failure.error, "bad")])
    return Card([header, *failure_blocks(failure)], "bad")
