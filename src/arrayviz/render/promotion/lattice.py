"""JAX's promotion lattice, with the paths from some dtypes to their join."""

from itertools import pairwise

from arrayviz.render.display import view
from arrayviz.render.graph import Arrow, Box, graph
from arrayviz.render.nodes import Block, Card, Code, Line, Phrase, Picture, Span
from arrayviz.render.promotion.steps import dtype_text, error_text
from arrayviz.render.theme import ACCENTS, CATEGORIES
from arrayviz.trace.promotion import Join
from arrayviz.trace.promotion.dtypes import WITHOUT_X64, short_dtype

# The colour of the join itself is kept out of them.
_PATH_COLOURS = [colour for colour in CATEGORIES if colour != ACCENTS["good"]]


@view.register
def join_view(join: Join) -> Block:
    step = join.step
    outcome = Span(dtype_text(step.result), "good") if step.result else Span("raises", "bad")
    header: list[Phrase] = [Span(step.source, "strong"), "→", outcome, Span("in JAX", "muted")]
    blocks: list[Block] = [Line(header), Line([error_text(step.error or step.reason)])]
    blocks += [_picture(join), Code([" → ".join(path) for path in join.paths if len(path) > 1])]
    notes = ["A star marks a weak type, such as a Python number's."]
    if step.dtype and WITHOUT_X64.get(join.join or "") == step.dtype:
        notes.append(f"The join is {join.join}, which is {step.dtype} while x64 is off.")
    return Card([*blocks, Line([Span(" ".join(notes), "muted")])], "info" if step.result else "bad")


def _picture(join: Join) -> Picture:
    colours = {}
    for index, path in reversed(list(enumerate(join.paths or [(each,) for each in join.dtypes]))):
        colour = _PATH_COLOURS[index % len(_PATH_COLOURS)]
        colours.update(dict.fromkeys([*path, *pairwise(path)], colour))
    boxes = [
        Box(_label(node), ACCENTS["good"] if node == join.join else colours.get(node))
        for node in join.nodes
    ]
    arrows = [
        Arrow(join.nodes.index(edge.lower), join.nodes.index(edge.higher), colours.get(edge))
        for edge in join.edges
    ]
    return graph(boxes, arrows, "JAX's promotion lattice", downwards=False)


def _label(node: str) -> str:
    return f"{node[0]}*" if node.endswith("*") else short_dtype(node)
