"""What devices send each other, read from the program that XLA has partitioned."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from arrayviz.jaxprs.primitives import PLACINGS
from arrayviz.source import SourceSpan
from arrayviz.trace.program import hlo, tags
from arrayviz.trace.program.counts import ONCE, Count
from arrayviz.trace.program.equations import Equation

_KINDS = """
    all-gather all-reduce all-to-all collective-broadcast collective-permute ragged-all-to-all
    reduce-scatter
"""
_COLLECTIVES = {kind + suffix: kind for kind in _KINDS.split() for suffix in ("", "-start")}
_REDUCING = ("all-reduce", "reduce-scatter")
# After these, the data is still that of the first operand.
_REARRANGING = {
    *("bitcast", "convert", "copy", "dynamic-slice", "opt-barrier", "reshape", "slice"),
    *("transpose", "all-gather", "all-gather-start", "all-gather-done", "all-to-all"),
    *("collective-permute", "collective-permute-start", "collective-permute-done"),
}
_PASSING = _REARRANGING | {"get-tuple-element"}
# The names and sizes of a mesh's axes, in order.
Axes = Mapping[str, int]


class Transfer(NamedTuple):
    """One array's part in a collective. `nbytes` is its result on each device, for one run.

    `operand` is the name of an argument, or else the source that computed the array. `axes` are
    those of the mesh that the groups of `devices` span, and are empty if they follow no axes.
    """

    kind: str
    operand: str
    is_argument: bool
    axes: tuple[str, ...]
    devices: int
    nbytes: int
    times: Count
    span: SourceSpan | None
    backward: bool

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None


def total_bytes(transfers: Sequence[Transfer]) -> Count:
    return Count.sum(each.times * each.nbytes for each in transfers)


def read_transfers(
    text: str, meshes: Sequence[Axes], equations: Sequence[Equation] = (), names: Sequence[str] = ()
) -> tuple[Transfer, ...]:
    """`equations` and the arguments' `names` are given for a tagged program."""
    graph = _Graph(text, equations, names)
    return tuple(
        transfer
        for node, times in graph.collectives
        for transfer in graph.read(node, times, meshes)
    )


@dataclass(eq=False)
class _Node:
    instruction: hlo.Instruction
    operands: list["_Node"]
    users: list["_Node"] = field(default_factory=list)


class _Graph:
    """The instructions with every call and fusion opened, so that data can be followed."""

    def __init__(self, text: str, equations: Sequence[Equation], names: Sequence[str]) -> None:
        self._computations = hlo.computations(text)
        self._spans = hlo.frame_spans(text)
        self._equations = equations
        self._names = names
        self._arguments: dict[_Node, int] = {}
        self.collectives: list[tuple[_Node, Count]] = []
        if not self._computations.get(hlo.ENTRY):
            raise ValueError("The text of the compiled program cannot be read.")
        self._open(hlo.ENTRY, [], ONCE)

    def _open(self, computation: str, arguments: Sequence[_Node], times: Count) -> _Node:
        nodes: dict[str, _Node] = {}
        for instruction in self._computations[computation]:
            operands = [nodes[name] for name in instruction.operands if name in nodes]
            if instruction.operation != "parameter":
                node = self._add(instruction, operands, times)
            elif computation == hlo.ENTRY:
                node = _Node(instruction, [])
                self._arguments[node] = int(instruction.arguments)
            else:
                node = arguments[int(instruction.arguments)]
            nodes[instruction.name] = node
            if instruction.is_root:
                root = node
        return root

    def _add(self, instruction: hlo.Instruction, operands: list[_Node], times: Count) -> _Node:
        operation = instruction.operation
        if operation in ("fusion", "call", "async-start"):
            return self._open(instruction.called[0], operands, times)
        if operation == "get-tuple-element" and operands[0].instruction.operation == "tuple":
            return operands[0].operands[int(instruction.attribute(r"index=(\d+)") or 0)]
        node = _Node(instruction, operands)
        for operand in operands:
            operand.users.append(node)
        if operation in _COLLECTIVES:
            self.collectives.append((node, times))
        elif operation == "while":
            self._loop(node, times)
        elif operation == "conditional":
            for branch, operand in zip(instruction.called, operands[1:], strict=True):
                self._open(branch, [operand], times * Count(1, at_most=True))
        return node

    def _loop(self, loop: _Node, times: Count) -> None:
        condition, body = loop.instruction.called
        known = loop.instruction.attribute(r'"known_trip_count":\{"n":"(\d+)"')
        trips = Count(int(known)) if known else Count.trips(self._equation(loop) or loop)
        state = loop.operands[0]
        if state.instruction.operation == "tuple":
            # What the loop changes is no longer what it was given.
            kept = self._unchanged(body)
            elements = [
                each if index in kept else _Node(each.instruction._replace(operation="carry"), [])
                for index, each in enumerate(state.operands)
            ]
            state = _Node(state.instruction, elements)
        self._open(condition, [state], times * Count.sum([trips, ONCE]))
        self._open(body, [state], times * trips)

    def _unchanged(self, body: str) -> set[int]:
        instructions = {each.name: each for each in self._computations[body]}
        root = next(each for each in instructions.values() if each.is_root)
        return {
            index
            for index, element in enumerate(map(instructions.__getitem__, root.operands))
            if element.operation == "get-tuple-element"
            and element.attribute(r"index=(\d+)") == str(index)
            and instructions[element.operands[0]].operation == "parameter"
        }

    def read(self, node: _Node, times: Count, meshes: Sequence[Axes]) -> Iterator[Transfer]:
        """XLA combines the collectives of several arrays, which are taken apart again here."""
        instruction = node.instruction
        kind = _COLLECTIVES[instruction.operation]
        groups = _groups(instruction, math.prod(meshes[0].values()) if meshes else 0)
        devices = max(map(len, groups), default=0)
        sizes = [hlo.bytes_in(each.instruction.type) for each in node.operands]
        if kind == "all-to-all":
            # Its operands are the pieces of one array.
            sizes = [sum(sizes)]
        elif kind == "all-gather":
            sizes = [size * devices for size in sizes]
        elif kind == "reduce-scatter":
            sizes = [size // devices for size in sizes]
        elif kind != "all-reduce":
            sizes = sizes[:1]
        axes = next(filter(None, (_axes(groups, mesh) for mesh in meshes)), ())
        for operand, size in zip(node.operands, sizes, strict=False):
            while operand.instruction.operation in _REARRANGING:
                operand = operand.operands[0]
            cause = self._cause(node, kind, operand)
            span = self._span(cause)
            made_at = self._span(operand)
            name = self._argument_name(operand)
            source = name or (made_at.text if made_at else "")
            backward = "transpose(" in cause.instruction.attributes
            if equation := self._equation(cause):
                backward = equation.backward
            yield Transfer(kind, source, bool(name), axes, devices, size, times, span, backward)

    def _cause(self, node: _Node, kind: str, operand: _Node) -> _Node:
        """A reduction finishes what made its operand. Other collectives serve what uses them.

        One that the user wrote is its own cause.
        """
        own = self._equation(node)
        is_written = own and (own.role == "collective" or own.primitive in PLACINGS)
        if is_written and len(node.operands) == 1:
            return node
        if kind in _REDUCING:
            return operand if self._span(operand) else node
        user = node
        while user.users and (user is node or user.instruction.operation in _PASSING):
            user = user.users[0]
        return next((each for each in (user, node) if self._span(each)), operand)

    def _equation(self, node: _Node) -> Equation | None:
        position = tags.position_in(node.instruction.attributes)
        return None if position is None else self._equations[position]

    def _span(self, node: _Node) -> SourceSpan | None:
        if node.instruction.operation == "carry":
            return None
        if equation := self._equation(node):
            return equation.span
        return self._spans.get(node.instruction.attribute(r"stack_frame_id=(\d+)") or "")

    def _argument_name(self, node: _Node) -> str:
        if node not in self._arguments:
            return ""
        if self._names:
            return self._names[self._arguments[node]]
        # XLA escapes the quotes in `p['w']` twice.
        name = node.instruction.attribute(r'op_name="((?:[^"\\]|\\.)*)"') or ""
        return hlo.unescaped(name).replace("\\'", "'")


def _groups(instruction: hlo.Instruction, devices: int) -> list[list[int]]:
    """The devices that talk to each other, by their positions in the flattened mesh."""
    text = instruction.attribute(r"(?:replica_groups|source_target_pairs)=(.*)") or "{}"
    if listed := re.match(r"\{(\{[\d,]*\},?)*\}", text):
        groups = [hlo.numbers(each) for each in re.findall(r"\{([\d,]+)\}", listed[0])]
        return groups or [list(range(devices))]
    # `[4,2]<=[2,4]T(1,0)` is an order of devices that is cut into four groups.
    if ranged := re.match(r"\[(\d+),\d+\]<=(.*)", text):
        return list(hlo.device_order(ranged[2]).reshape(int(ranged[1]), -1).tolist())
    # `mesh['a'=2,'b'=4] {'b'}` has a group for each position on the other axes.
    if meshed := re.match(r"mesh\[(.*?)\](?:, device_ids=\((.*?)\))? \{(.*?)\}", text):
        sizes = {name: int(size) for name, size in re.findall(r"'(\w+)'=(\d+)", meshed[1])}
        ids = hlo.device_order(meshed[2] or f"[{math.prod(sizes.values())}]")
        positions = np.indices(tuple(sizes.values())).reshape(len(sizes), -1)
        for name, before, size in re.findall(r"'(\w+)'(?::\((\d+)\)(\d+))?", meshed[3]):
            # `'b':(2)2` is the part of size 2 that follows a part of size 2.
            row, length = positions[list(sizes).index(name)], int(size or sizes[name])
            stride = sizes[name] // (int(before or 1) * length)
            row -= row // stride % length * stride
        _, group = np.unique(positions, axis=1, return_inverse=True)
        return [ids[group.ravel() == each].tolist() for each in range(group.max() + 1)]
    raise ValueError(f"Unknown form of replica groups: {text[:60]}")


def _axes(groups: list[list[int]], mesh: Axes) -> tuple[str, ...]:
    """The axes along which the members of a group differ."""
    shape = tuple(mesh.values())
    if max(map(max, filter(None, groups)), default=math.inf) >= math.prod(shape):
        return ()
    spread = np.any([np.ptp(np.unravel_index(group, shape), axis=1) for group in groups], axis=0)
    return tuple(name for name, differs in zip(mesh, spread, strict=True) if differs)
