"""Small directed acyclic graphs, drawn in layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from arrayviz.render import svg
from arrayviz.render.nodes import Picture
from arrayviz.render.theme import INK

_CHARACTER_WIDTH = 6.2
_BOX_HEIGHT = 20
_ARROWHEAD = 5


class Box(NamedTuple):
    text: str
    colour: str | None = None


class Arrow(NamedTuple):
    """From one box to another, by their indices."""

    start: int
    end: int
    colour: str | None = None


@dataclass(eq=False)
class _Slot:
    """Room in a layer, for a box or for an arrow that passes through it."""

    length: float
    breadth: float
    along: float = 0
    across: float = 0


def graph(boxes: Sequence[Box], arrows: Sequence[Arrow], alt: str, *, downwards: bool) -> Picture:
    widths = [len(box.text) * _CHARACTER_WIDTH + 14 for box in boxes]
    slots = [
        _Slot(_BOX_HEIGHT, width) if downwards else _Slot(width, _BOX_HEIGHT) for width in widths
    ]
    depths = _depths(len(boxes), arrows)
    layers: list[list[_Slot]] = [[] for _ in range(max(depths) + 1)]
    for slot, depth in zip(slots, depths, strict=True):
        layers[depth].append(slot)
    routes = []
    for arrow in arrows:
        crossed = layers[depths[arrow.start] + 1 : depths[arrow.end]]
        for layer in crossed:
            layer.append(_Slot(max(slot.length for slot in layer), 0))
        routes.append([slots[arrow.start], *(layer[-1] for layer in crossed), slots[arrow.end]])
    length, breadth = _arrange(layers, routes, gap=15 if downwards else 24)
    width, height = (breadth, length) if downwards else (length, breadth)

    def point(along: float, across: float) -> str:
        return f"{across:.0f} {along:.0f}" if downwards else f"{along:.0f} {across:.0f}"

    def path(arrow: Arrow, route: list[_Slot]) -> str:
        steps = [f"M{point(route[0].along + route[0].length / 2, route[0].across)}"]
        for start, end in pairwise(route):
            near = start.along + start.length / 2
            far = end.along - end.length / 2 - _ARROWHEAD * (end is route[-1])
            middle = (near + far) / 2
            steps.append(
                f"L{point(near, start.across)}C{point(middle, start.across)} "
                f"{point(middle, end.across)} {point(far, end.across)}"
            )
        head = (
            f"M{point(far, end.across - 3)}L{point(far + _ARROWHEAD, end.across)} "
            f"{point(far, end.across + 3)}"
        )
        colour = arrow.colour or INK
        return (
            f'<g opacity="{0.9 if arrow.colour else 0.55}"><path d="{"".join(steps)}" fill="none" '
            f'stroke="{colour}" stroke-width="{2 if arrow.colour else 1}"/>'
            f'<path d="{head}" fill="{colour}"/></g>'
        )

    def frame(box: Box, slot: _Slot, width: float) -> str:
        x, y = (slot.across, slot.along) if downwards else (slot.along, slot.across)
        colour = box.colour or INK
        return (
            f'<rect x="{x - width / 2:.0f}" y="{y - _BOX_HEIGHT / 2:.0f}" width="{width:.0f}" '
            f'height="{_BOX_HEIGHT}" rx="5" fill="{colour}" fill-opacity="0.1" stroke="{colour}" '
            f'stroke-opacity="{1 if box.colour else 0.4}"/>'
        ) + svg.label(x, y + 3.5, box.text, "middle")

    def uri() -> str:
        return svg.image(
            width, height, "".join([*map(path, arrows, routes), *map(frame, boxes, slots, widths)])
        )

    return Picture(uri, width, height, alt)


def _depths(count: int, arrows: Sequence[Arrow]) -> list[int]:
    before = {box: [each.start for each in arrows if each.end == box] for box in range(count)}
    depths = [0] * count
    for box in TopologicalSorter(before).static_order():
        depths[box] = max((depths[start] + 1 for start in before[box]), default=0)
    # A box that nothing leads to waits until just before it is needed.
    for box in range(count):
        if not before[box]:
            depths[box] = min((depths[a.end] - 1 for a in arrows if a.start == box), default=0)
    return depths


def _arrange(layers: list[list[_Slot]], routes: list[list[_Slot]], gap: int) -> tuple[int, int]:
    """Moves each slot towards its neighbours, and returns the length and breadth of the whole."""
    links = [link for route in routes for link in pairwise(route)]
    backwards = [(end, start) for start, end in links]
    along = 2.0
    for layer in layers:
        length = max(slot.length for slot in layer)
        for index, slot in enumerate(layer):
            slot.along, slot.across = along + length / 2, index
        along += length + gap
    for order, pairs in [(layers, links), (layers[::-1], backwards)] * 2 + [(layers, links)]:
        for layer in order:
            for slot in layer:
                neighbours = [start.across for start, end in pairs if end is slot]
                slot.across = fmean(neighbours or [slot.across])
            _spread(layer)
    slots = [slot for layer in layers for slot in layer]
    edge = min(slot.across - slot.breadth / 2 for slot in slots) - 2
    for slot in slots:
        slot.across -= edge
    return int(along - gap + 3), int(max(slot.across + slot.breadth / 2 for slot in slots) + 3)


def _spread(layer: list[_Slot]) -> None:
    """Pushes apart the slots that overlap, keeping their centre."""
    layer.sort(key=lambda slot: slot.across)
    centre = fmean(slot.across for slot in layer)
    for first, second in pairwise(layer):
        second.across = max(second.across, first.across + (first.breadth + second.breadth) / 2 + 10)
    drift = fmean(slot.across for slot in layer) - centre
    for slot in layer:
        slot.across -= drift
