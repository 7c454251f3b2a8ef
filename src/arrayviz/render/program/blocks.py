"""A picture of a large program: a column of its functions and lines, in the order of running."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from arrayviz.render import svg
from arrayviz.render.excerpt import clipped, location
from arrayviz.render.nodes import Picture
from arrayviz.render.program.notation import type_of
from arrayviz.render.theme import ACCENTS, INK
from arrayviz.trace.program import Program
from arrayviz.trace.program.costs import cost_of
from arrayviz.trace.program.lifetimes import BEFORE
from arrayviz.trace.program.outline import Part, outline

_MAX_BOXES = 16
# With fewer boxes than this from the user's own lines, the libraries' lines are drawn too.
_FEW_BOXES = 3
_MAX_ARCS = 10
# In pixels.
_WIDTH, _HEIGHT, _GAP, _TITLE, _INSET, _LANE, _CHARACTER = 400, 20, 11, 17, 6, 6, 5.9


@dataclass(eq=False)
class _Shape:
    """A box, or a frame around others once it is opened. `marks` say how often it runs."""

    part: Part
    marks: list[str]
    inside: list["_Shape"] = field(default_factory=list)
    left: int = 0
    top: int = 0
    bottom: int = 0

    def boxes(self) -> list["_Shape"]:
        return [box for each in self.inside for box in each.boxes()] or [self]


def block_picture(program: Program) -> Picture | None:
    """None for a program that has only one part."""
    charges = [each for each in program.charges if each.nbytes or each.flops or each.uncounted]
    root = _opened(outline(charges, program.equations, in_libraries=False))
    if len(root.boxes()) < _FEW_BOXES:
        deeper = _opened(outline(charges, program.equations, in_libraries=True))
        root = max(root, deeper, key=lambda shape: len(shape.boxes()))
    boxes = root.boxes()
    if len(boxes) < 2:
        return None
    height = _place(root, 1, 1) + 2
    links, results = _flow(program, boxes)
    arcs = _arcs(links)
    width = _WIDTH + 12 + _LANE * max(arcs.values(), default=0)

    def uri() -> str:
        flops = [cost_of(box.part.charges).flops for box in boxes]
        # No share can be given of an unknown whole.
        whole = sum(each.fixed for each in flops) if program.flops else 0
        shares = [each.fixed / whole if whole else 0 for each in flops]
        arrows = [_arrow(boxes[start], boxes[end]) for start, end in links if end == start + 1]
        arrows += [_arc(boxes[start], boxes[end], lane) for (start, end), lane in arcs.items()]
        drawn = [*_frames(root), *arrows, *map(_box, boxes, results, shares)]
        return svg.image(width, height, "".join(drawn))

    return Picture(uri, width, height, "The program's parts, each with its share of the FLOPs")


def _opened(root: Part) -> _Shape:
    """Opens the boxes with the most FLOPs, for as long as there is room."""
    shape = _shape(root, 1)
    shape.inside = _contents(shape.part, _MAX_BOXES)
    closed = list(shape.inside and shape.boxes())
    weights: dict[_Shape, tuple[int, int]] = {}
    while closed:
        for each in closed:
            if each not in weights:
                cost = cost_of(each.part.charges)
                weights[each] = cost.flops.weight, cost.nbytes.weight
        closed.remove(box := max(closed, key=weights.__getitem__))
        # A box with most of the work is opened even if its lines have to share boxes.
        room = _MAX_BOXES + 1 - len(shape.boxes())
        is_main = 2 * len(box.part.charges) > len(root.charges) and room > _FEW_BOXES
        if 1 < len(box.part.children) <= room or (box.part.children and is_main):
            box.inside = _contents(box.part, room)
            closed += box.boxes()
    return shape


def _shape(part: Part, repeats: int) -> _Shape:
    """The shape for a part, inside something that itself ran `repeats` times.

    A line that only calls a function of several lines is shown as that function.
    """
    chain = [part]
    while len(chain[-1].children) == 1:
        chain += chain[-1].children.values()
    times = part.repeats // repeats
    marks = [f"×{times:,}"] * (times > 1)
    for loop in filter(None, (each.loop for each in chain)):
        marks.append(f"scan ×{loop.params['length']:,}" if loop.primitive == "scan" else "while")
    return _Shape(chain[-1] if chain[-1].children else replace(part, children={}), marks)


def _contents(part: Part, room: int) -> list[_Shape]:
    children = list(part.children.values())
    if len(children) > room:
        length = math.ceil(len(children) / room)
        children = [_stretch(children[i : i + length]) for i in range(0, len(children), length)]
    shapes = []
    for repeats, grouped in groupby(children, lambda each: each.repeats):
        run = list(grouped)
        if len(run) > 1 and repeats > part.repeats:
            # Neighbours that repeat together are the body of a Python loop.
            inside = [_shape(each, repeats) for each in run]
            shapes.append(_Shape(Part("stretch"), [f"×{repeats // part.repeats:,}"], inside))
        else:
            shapes += [_shape(each, part.repeats) for each in run]
    return shapes


def _stretch(parts: Sequence[Part]) -> Part:
    if len(parts) == 1:
        return parts[0]
    spans = [each.span for each in parts if each.span]
    name = f"{location(spans[0])} to {spans[-1].line}" if spans else ""
    charges = [charge for each in parts for charge in each.charges]
    return Part("stretch", name, charges=charges, repeats=math.gcd(*(p.repeats for p in parts)))


def _title(shape: _Shape) -> str:
    part = shape.part
    if part.kind == "backward":
        return "backward pass"
    if part.kind in ("line", "rest"):
        return (part.span.line_text or location(part.span)) if part.span else "no source"
    if part.kind == "function" and part.name == "<module>" and part.span:
        return part.span.line_text
    return part.name.rpartition("<locals>.")[2].removesuffix(".__call__")


def _fitting_title(shape: _Shape, result: str = "") -> str:
    characters = int((_WIDTH - 2 * (shape.left + _INSET)) / _CHARACTER)
    room = characters - len(result) - len(" ".join(shape.marks)) - 2
    return clipped(_title(shape), max(room, 8))


def _place(shape: _Shape, left: int, top: int) -> int:
    """Sets where a shape and those inside it are, and returns its lower edge."""
    shape.left, shape.top = left, top
    edge = top + _TITLE - _GAP
    for each in shape.inside:
        edge = _place(each, left + _INSET, edge + _GAP)
    shape.bottom = edge + _INSET if shape.inside else top + _HEIGHT
    return shape.bottom


def _flow(program: Program, boxes: Sequence[_Shape]) -> tuple[list[tuple[int, int]], list[str]]:
    """The pairs of boxes between which values flow downwards, and each box's last result."""
    numbers = {
        (id(charge.first.stack), charge.first.backward): number
        for number, box in enumerate(boxes)
        for charge in box.part.charges
    }
    steps, sources = program.lifetimes.steps, program.lifetimes.sources
    # Loops are in no box. The extra entry is at the index `BEFORE`, for arguments.
    at = [numbers.get((id(step.stack), step.backward), BEFORE) for step in steps] + [BEFORE]
    pairs = {
        (at[sources[value.number]], end)
        for step, end in zip(steps, at, strict=False)
        if not step.bodies
        for value in step.inputs
    }
    links = sorted((start, end) for start, end in pairs if BEFORE < start < end)
    # The backward pass reads from nearly every box, which would hide all other arrows.
    links = [(s, e) for s, e in links if boxes[e].part.kind != "backward" or e == s + 1]
    last = dict(zip(at, steps, strict=False))
    results = [
        "" if box.part.kind == "backward" else "".join(map(type_of, last[number].outputs[:1]))
        for number, box in enumerate(boxes)
    ]
    return links, results


def _arcs(links: Sequence[tuple[int, int]]) -> dict[tuple[int, int], int]:
    """The lane, from 1, of each arrow that skips a box. Short ones come first and lie inside."""
    skipping = sorted((link for link in links if link[1] > link[0] + 1), key=lambda s: s[1] - s[0])
    lanes: dict[tuple[int, int], int] = {}
    for start, end in skipping[:_MAX_ARCS]:
        taken = [lane for (s, e), lane in lanes.items() if s < end and start < e]
        lanes[start, end] = max(taken, default=0) + 1
    return lanes


def _frames(shape: _Shape) -> Iterator[str]:
    if not shape.inside:
        return
    colour = ACCENTS["info"] if shape.marks else INK
    yield _rectangle(shape, f'fill="none" stroke="{colour}" stroke-opacity="0.5"')
    yield svg.label(shape.left + _INSET, shape.top + 12, _fitting_title(shape))
    yield _marks(shape, _WIDTH - shape.left - _INSET, shape.top + 12)
    for each in shape.inside:
        yield from _frames(each)


def _box(box: _Shape, result: str, share: float) -> str:
    width, right, y = _WIDTH - 2 * box.left, _WIDTH - box.left - _INSET, box.top + 13
    bar = (
        f'<rect x="{box.left}" y="{box.bottom - 3}" width="{share * width:.0f}" height="3" '
        f'rx="1.5" fill="{ACCENTS["warn"]}"/>'
    )
    result = clipped(result, 24)
    return (
        _rectangle(box, f'fill="{INK}" fill-opacity="0.08" stroke="{INK}" stroke-opacity="0.4"')
        + bar * (share * width >= 1)
        + svg.label(box.left + _INSET, y, _fitting_title(box, result))
        + svg.label(right, y, result, "end")
        + _marks(box, right - _CHARACTER * (len(result) + 1), y)
    )


def _rectangle(shape: _Shape, style: str) -> str:
    return (
        f'<rect x="{shape.left}" y="{shape.top}" width="{_WIDTH - 2 * shape.left}" '
        f'height="{shape.bottom - shape.top}" rx="4" {style}/>'
    )


def _marks(shape: _Shape, right: float, y: int) -> str:
    label = svg.label(right, y, " ".join(shape.marks), "end")
    return f'<g fill="{ACCENTS["info"]}" font-weight="bold">{label}</g>' * bool(shape.marks)


def _arrow(start: _Shape, end: _Shape) -> str:
    x = _WIDTH // 2
    return _stroke(f"M{x} {start.bottom}V{end.top - 4}", f"M{x - 3} {end.top - 5}l3 5 3-5")


def _arc(start: _Shape, end: _Shape, lane: int) -> str:
    x, top, bottom = _WIDTH + 3 + _LANE * lane, start.bottom - 6, end.top + 6
    tip = _WIDTH - end.left
    line = f"M{_WIDTH - start.left} {top}H{x - 4}q4 0 4 4V{bottom - 4}q0 4-4 4H{tip + 4}"
    return _stroke(line, f"M{tip + 5} {bottom - 3}l-5 3 5 3")


def _stroke(line: str, head: str) -> str:
    return f'<g opacity="0.7"><path d="{line}" fill="none" stroke="{INK}"/><path d="{head}"/></g>'
