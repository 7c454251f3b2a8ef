"""Why the units of a function do not work out, and where."""

from arrayviz.render.display import view
from arrayviz.render.excerpt import excerpt
from arrayviz.render.nodes import Block, Line, Span, Stack
from arrayviz.units.unitful.errors import Mismatch


@view.register
def mismatch_view(mismatch: Mismatch) -> Block:
    blocks: list[Block] = [Line([mismatch.reason])]
    if mismatch.span:
        blocks.append(excerpt(mismatch.span))
    blocks += [Line([line]) for line in mismatch.origins]
    if mismatch.advice:
        blocks.append(Line([Span(mismatch.advice, "muted")]))
    return Stack(blocks)
