"""What XLA made of a program: its kernels, FLOPs and memory."""

import codecs
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

from arrayviz.record import Record
from arrayviz.source import Author, SourceSpan

_COMPUTATION = re.compile(r"^(ENTRY )?%([\w.\-]+) [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_INSTRUCTION = re.compile(r"^ +(?:ROOT )?%(\S+) = (.+?) ([a-z][\w\-]*)\((.*)$", re.MULTILINE)
_CALLED = re.compile(r"\w+_computations?=\{?[^}]*|(?:calls|body|condition|to_apply)=%[\w.\-]+")
_LAYOUT = re.compile(r"\{[^}]*\}|/\*.*?\*/")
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
    """A compiled program. XLA's estimates leave out library calls and count a loop's body once."""

    name: str
    kernels: tuple[Kernel, ...]
    flops: int | None
    memory: Memory | None
    text: str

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
    return Optimised(name, _kernels(text), known, memory, text)


def _kernels(text: str) -> tuple[Kernel, ...]:
    computations = {
        "" if entry else name: _INSTRUCTION.findall(body)
        for entry, name, body in _COMPUTATION.findall(text)
    }
    spans = _frame_spans(text)
    kernels = []

    def called(attributes: str) -> list[tuple[str, str, str, str]]:
        names = re.findall(r"%([\w.\-]+)", " ".join(_CALLED.findall(attributes)))
        return [each for name in names for each in computations.get(name, ())]

    def visit(instructions: list[tuple[str, str, str, str]]) -> None:
        for name, type_, operation, attributes in instructions:
            if operation in _PLUMBING:
                continue
            inner = called(attributes) if operation == "fusion" else []
            fused = Counter(each[2] for each in inner if each[2] not in _PLUMBING)
            metadata = " ".join([*(each[3] for each in inner), attributes])
            frames = re.findall(r"stack_frame_id=(\d+)", metadata)
            sources = dict.fromkeys(spans[frame] for frame in frames if frame in spans)
            if target := re.search(r'custom_call_target="([^"]*)"', attributes):
                operation += f" @{target[1]}"
            type_ = _LAYOUT.sub("", type_)
            kernels.append(Kernel(name, operation, type_, dict(fused), tuple(sources)))
            if operation in _CONTROL_FLOW:
                visit(called(attributes))

    visit(computations.get("", []))
    return tuple(kernels)


def _frame_spans(text: str) -> dict[str, SourceSpan]:
    """The span to show for each frame in the tables that head an HLO module."""

    def table(title: str) -> dict[str, str]:
        rows = text.partition(f"\n{title}\n")[2].partition("\n\n")[0].splitlines()
        return {number: row for number, _, row in (each.partition(" ") for each in rows)}

    def fields(title: str) -> dict[str, dict[str, str]]:
        return {key: dict(re.findall(r"(\w+)=(\d+)", row)) for key, row in table(title).items()}

    files = {
        key: codecs.decode(row[1:-1], "unicode_escape").encode("latin-1").decode(errors="replace")
        for key, row in table("FileNames").items()
    }
    locations = {
        key: SourceSpan(
            files[row["file_name_id"]],
            *(int(row[name]) for name in ("line", "end_line", "column", "end_column")),
        )
        for key, row in fields("FileLocations").items()
    }
    spans: dict[str, SourceSpan] = {}
    for key, row in fields("StackFrames").items():
        # Parents come first. XLA prints their numbers one too high, and a root as its own parent.
        parent = spans.get(str(int(row["parent_frame_id"]) - 1))
        span = locations[row["file_location_id"]]
        if span.author is Author.EXAMINER:
            continue
        if parent and parent.author < span.author:
            spans[key] = parent
        elif span.author < Author.MACHINERY:
            spans[key] = span
    return spans
