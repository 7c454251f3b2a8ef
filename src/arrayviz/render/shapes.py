"""The operands of an operation that raised a shape error."""

from collections.abc import Sequence

from arrayviz.render.excerpt import clipped, location
from arrayviz.render.nodes import Block, Line, Phrase, Span
from arrayviz.source import Author
from arrayviz.trace.promotion.dtypes import short_dtype
from arrayviz.trace.shapes import Operands, Shaped


def operand_lines(found: Sequence[Operands]) -> list[Block]:
    lines: list[Block] = []
    for span, arrays in found:
        items: list[Phrase] = [_typed(each) for each in arrays]
        if span and span.author is Author.LIBRARY:
            items.append(Span(f"in {clipped(span.text, 60)} at {location(span)}", "muted"))
        lines.append(Line(items))
    return lines


def _typed(array: Shaped) -> Phrase:
    type_ = f"{short_dtype(array.dtype)}[{','.join(map(str, array.shape))}]"
    return [Span(clipped(array.source, 60), "code"), " is ", Span(type_, "neutral")]
