"""What XLA made of a program: its kernels, FLOPs and memory."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax

from arrayviz.record import Record
from arrayviz.source import SourceSpan
from arrayviz.trace.program import hlo
from arrayviz.trace.program.communication import Axes, Transfer, read_transfers
from arrayviz.trace.program.partitioning import meshes_in

_CONTROL_FLOW = {"while", "conditional", "call"}
_PLUMBING = {"parameter", "constant", "tuple", "get-tuple-element", "bitcast"}


class Kernel(NamedTuple):
    """An instruction that runs on its own. A fusion lists the operations merged into it."""

    name: str
    operation: str
    type: str
    fused: dict[str, int]
    spans: tuple[SourceSpan, ...]


class Memory(NamedTuple):
    """Bytes on each device. `shared` is what the outputs take over from donated arguments."""

    arguments: int
    outputs: int
    temporaries: int
    shared: int


@dataclass(frozen=True, repr=False, eq=False)
class Optimised(Record):
    """A compiled program. `flops` and `memory` are XLA's estimates for each device.

    Its FLOPs leave out library calls and count a loop's body once. `Program.flops` does neither.
    """

    name: str
    kernels: tuple[Kernel, ...]
    flops: int | None
    memory: Memory | None
    text: str
    meshes: tuple[Axes, ...] = ()

    @cached_property
    def communication(self) -> tuple[Transfer, ...]:
        return read_transfers(self.text, self.meshes)

    @property
    def fusions(self) -> tuple[Kernel, ...]:
        return tuple(kernel for kernel in self.kernels if kernel.operation == "fusion")

    @property
    def peak_bytes(self) -> int | None:
        if self.memory is None:
            return None
        arguments, outputs, temporaries, shared = self.memory
        return arguments + outputs + temporaries - shared


def read_compiled(compiled: Any) -> Optimised:
    text = compiled.as_text() or ""
    flops = (compiled.cost_analysis() or {}).get("flops")
    memory = None
    if used := compiled.memory_analysis():
        memory = Memory(
            used.argument_size_in_bytes,
            used.output_size_in_bytes,
            used.temp_size_in_bytes,
            used.alias_size_in_bytes,
        )
    name = text.partition(",")[0].removeprefix("HloModule ").removeprefix("jit_")
    # XLA reports a negative number for a program whose cost it cannot estimate.
    known = None if flops is None or flops < 0 else int(flops)
    shardings = jax.tree.leaves((compiled.input_shardings, compiled.output_shardings))
    meshes = meshes_in((getattr(each, "mesh", None) for each in shardings), ())
    return Optimised(name, _kernels(text), known, memory, text, tuple(meshes))


def _kernels(text: str) -> tuple[Kernel, ...]:
    computations = hlo.computations(text)
    spans = hlo.frame_spans(text)
    kernels = []

    def called(instruction: hlo.Instruction) -> list[hlo.Instruction]:
        return [each for name in instruction.called for each in computations.get(name, ())]

    def visit(instructions: list[hlo.Instruction]) -> None:
        for instruction in instructions:
            if (operation := instruction.operation) in _PLUMBING:
                continue
            inner = called(instruction) if operation == "fusion" else []
            fused = Counter(each.operation for each in inner if each.operation not in _PLUMBING)
            metadata = " ".join(each.attributes for each in (*inner, instruction))
            frames = re.findall(r"stack_frame_id=(\d+)", metadata)
            sources = tuple(dict.fromkeys(spans[frame] for frame in frames if frame in spans))
            if target := instruction.attribute(r'custom_call_target="([^"]*)"'):
                operation += f" @{target}"
            kernels.append(
                Kernel(instruction.name, operation, instruction.type, dict(fused), sources)
            )
            if operation in _CONTROL_FLOW:
                visit(called(instruction))

    visit(computations.get(hlo.ENTRY, []))
    return tuple(kernels)
