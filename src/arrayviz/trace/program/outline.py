"""A program as the tree of its functions, lines and loops, in which what repeats is there once."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from arrayviz.source import Author, SourceSpan
from arrayviz.trace.program.costs import Charge, line_of
from arrayviz.trace.program.equations import Equation, Frame

# A "rest" is what a line does itself, beside its calls. A "stretch" is several neighbours.
Kind = Literal["function", "line", "rest", "loop", "backward", "stretch"]


@dataclass(eq=False)
class Part:
    """`repeats` is how often Python went through it while tracing, in the whole program."""

    kind: Kind
    name: str = ""
    span: SourceSpan | None = None
    loop: Equation | None = None
    children: dict[Hashable, "Part"] = field(default_factory=dict)
    # Those of its children too.
    charges: list[Charge] = field(default_factory=list)
    repeats: int = 1


_Step = tuple[Hashable, Part]


def outline(charges: Sequence[Charge], equations: Sequence[Equation], in_libraries: bool) -> Part:
    """The whole backward pass is one part. A library's lines are parts only `in_libraries`."""
    paths = [list(_path(charge, in_libraries)) for charge in charges]
    pairs = list(zip(charges, paths, strict=True))
    to_backward = _shared_start([path for each, path in pairs if each.first.backward and path])
    to_backward.append(("backward", Part("backward")))
    root = Part("function", charges=list(charges))
    for charge, path in pairs:
        part = root
        for key, new in to_backward if charge.first.backward else path:
            part = part.children.setdefault(key, new)
            part.charges.append(charge)
    _complete(root, _repeats(equations))
    return root


def _path(charge: Charge, in_libraries: bool) -> Iterator[_Step]:
    def shown(stack: Sequence[Frame]) -> list[Frame]:
        return [each for each in stack if in_libraries or each.span.author is not Author.LIBRARY]

    loops = [(len(shown(loop.stack)), loop) for loop in charge.loops]
    for depth, (function, span) in enumerate(shown(charge.first.stack)):
        for loop in (loop for start, loop in loops if start == depth):
            yield (loop.stack, loop.backward, loop.params.get("length")), Part("loop", loop=loop)
        yield (span.file, function), Part("function", function, span)
        yield line_of(span), Part("line", function, span)


def _shared_start(paths: Sequence[Sequence[_Step]]) -> list[_Step]:
    """The way to the innermost function that the whole backward pass is in."""
    shared = []
    for steps in zip(*paths, strict=False):
        key, part = steps[0]
        if any(other != key for other, _ in steps) or (part.loop and part.loop.backward):
            break
        shared.append((key, part))
    while shared and shared[-1][1].kind != "function":
        shared.pop()
    return shared


def _repeats(equations: Sequence[Equation]) -> dict[int, int]:
    """By the id of a stack. Each visit to a place adds the same primitives, but for casts."""
    counts = Counter([(id(e.stack), e.primitive) for e in equations if not e.backward])
    repeats: dict[int, int] = defaultdict(int)
    for (stack, primitive), count in counts.items():
        if primitive != "convert_element_type":
            repeats[stack] = math.gcd(repeats[stack], count)
    return {stack: repeats[stack] or count for (stack, _), count in counts.items()}


def _complete(part: Part, repeats: dict[int, int]) -> None:
    if not part.children:
        stacks = {id(each.first.stack) for each in part.charges if not each.first.backward}
        counts = Counter(sorted((repeats[stack] for stack in stacks), reverse=True))
        part.repeats = max(counts, key=counts.__getitem__, default=1)
        return
    below = {id(charge) for child in part.children.values() for charge in child.charges}
    if own := [charge for charge in part.charges if id(charge) not in below]:
        part.children["rest"] = Part("rest", part.name, part.span, charges=own)
    for child in part.children.values():
        _complete(child, repeats)
    _fold_calls(part)
    part.repeats = math.gcd(*(child.repeats for child in part.children.values()))


def _fold_calls(part: Part) -> None:
    """Neighbouring lines that only call the same function of several lines become that function."""

    def callee(item: tuple[Hashable, Part]) -> Hashable:
        key, line = item
        if line.kind == "line" and len(line.children) == 1:
            ((name, function),) = line.children.items()
            if len(function.children) > 1:
                return name
        return key

    for _, group in groupby(list(part.children.items()), callee):
        (key, first), *others = group
        for other_key, other in others:
            _merge(first, other)
            del part.children[other_key]
        if others:
            (part.children[key],) = first.children.values()


def _merge(part: Part, other: Part) -> None:
    part.charges += other.charges
    part.repeats += other.repeats
    for key, child in other.children.items():
        if key in part.children:
            _merge(part.children[key], child)
        else:
            part.children[key] = child
