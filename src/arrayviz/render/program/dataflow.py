"""A picture of how values flow through a small program."""

from arrayviz.render.excerpt import clipped
from arrayviz.render.graph import Arrow, Box, graph
from arrayviz.render.nodes import Picture
from arrayviz.render.program.notation import ROLE_TONES, type_of
from arrayviz.render.theme import ACCENTS
from arrayviz.trace.program.equations import Body, Equation, Value

MOST_EQUATIONS = 16
_MAX_BOXES = 24


def dataflow(body: Body) -> Picture | None:
    """None for a program that is too large to draw, or too small to need it."""
    while len(body.equations) == 1 and body.equations[0].primitive == "jit":
        body = body.equations[0].bodies[0]
    if not 1 < len(body.equations) <= MOST_EQUATIONS:
        return None
    boxes: list[Box] = []
    arrows: list[Arrow] = []
    makers: dict[str, int] = {}
    for equation in body.equations:
        operands = [value for value in equation.inputs if not value.literal]
        for value in operands:
            if value.name not in makers:
                makers[value.name] = len(boxes)
                boxes.append(Box(f"{clipped(value.name, 20)}  {type_of(value)}", ACCENTS["info"]))
        starts = dict.fromkeys(makers[value.name] for value in operands)
        arrows += [Arrow(start, len(boxes)) for start in starts]
        makers.update((value.name, len(boxes)) for value in equation.outputs)
        boxes.append(_box(equation, body.outputs))
    if len(boxes) > _MAX_BOXES:
        return None
    return graph(boxes, arrows, "How values flow between the equations", downwards=True)


def _box(equation: Equation, results: tuple[Value, ...]) -> Box:
    name = "cast" if equation.primitive == "convert_element_type" else equation.primitive
    words = [clipped(str(equation.params.get("name", name)), 20)]
    if not equation.bodies:
        words += [value.name for value in equation.inputs if value.literal][:2]
    text = " ".join(words) + "".join(f" → {type_of(value)}" for value in equation.outputs[:1])
    if equation.role:
        return Box(text, ACCENTS[ROLE_TONES[equation.role]])
    return Box(text, ACCENTS["info"] if set(equation.outputs) & set(results) else None)
