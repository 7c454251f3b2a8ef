"""The text of a compiled program, as instructions."""

import codecs
import math
import re
from typing import NamedTuple

import numpy as np

from arrayviz.source import Author, SourceSpan

_COMPUTATION = re.compile(r"^(ENTRY )?%([\w.\-]+) [^\n]*\{\n(.*?)^\}", re.MULTILINE | re.DOTALL)
_INSTRUCTION = re.compile(
    r"^ +(ROOT )?%(\S+) = (.+?) ([a-z][\w\-]*)\(([^)\n]*)\)(.*)$", re.MULTILINE
)
_CALLED = re.compile(
    r"\w+_computations=\{[^}]*|(?:calls|body|condition|to_apply|\w+_computation)=%[\w.\-]+"
)
_LAYOUT = re.compile(r"\{[^}]*\}|/\*.*?\*/")
_NAME = re.compile(r"%([\w.\-]+)")
_ARRAY = re.compile(r"(?:pred|[a-z]+(\d+)\w*)\[([\d,]*)\]")
# The name of the computation that the program starts in.
ENTRY = ""


class Instruction(NamedTuple):
    """`arguments` is the text between its parentheses, and `attributes` all that follows."""

    name: str
    type: str
    operation: str
    arguments: str
    attributes: str
    is_root: bool

    @property
    def operands(self) -> list[str]:
        return _NAME.findall(self.arguments)

    @property
    def called(self) -> list[str]:
        """The names of computations. A `while` has its condition first."""
        return _NAME.findall(" ".join(_CALLED.findall(self.attributes)))

    def attribute(self, pattern: str) -> str | None:
        """The first group of a pattern, if that is among the attributes."""
        match = re.search(pattern, self.attributes)
        return match[1] if match else None


def computations(text: str) -> dict[str, list[Instruction]]:
    return {
        ENTRY if entry else name: [
            Instruction(name, _LAYOUT.sub("", type_), operation, arguments, rest, bool(root))
            for root, name, type_, operation, arguments, rest in _INSTRUCTION.findall(body)
        ]
        for entry, name, body in _COMPUTATION.findall(text)
    }


def bytes_in(type_: str) -> int:
    """Those of an array such as `bf16[8,128]`, or of a tuple of them."""
    return sum(
        math.ceil(int(bits or 8) * math.prod(numbers(shape)) / 8)
        for bits, shape in _ARRAY.findall(type_)
    )


def numbers(text: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", text)]


def device_order(text: str) -> np.ndarray:
    """Devices are listed, or given as a range that is reshaped and transposed: `[2,4]T(1,0)`."""
    if not (ranged := re.match(r"\[([\d,]+)\](?:T\(([\d,]+)\))?", text)):
        return np.array(numbers(text))
    shape = numbers(ranged[1])
    order = numbers(ranged[2] or "") or range(len(shape))
    return np.arange(math.prod(shape)).reshape(shape).transpose(order).ravel()


def unescaped(text: str) -> str:
    return codecs.decode(text, "unicode_escape").encode("latin-1").decode(errors="replace")


def frame_spans(text: str) -> dict[str, SourceSpan]:
    """The span to show for each frame in the tables that head an HLO module."""

    def table(title: str) -> dict[str, str]:
        rows = text.partition(f"\n{title}\n")[2].partition("\n\n")[0].splitlines()
        return {number: row for number, _, row in (each.partition(" ") for each in rows)}

    def fields(title: str) -> dict[str, dict[str, str]]:
        return {key: dict(re.findall(r"(\w+)=(\d+)", row)) for key, row in table(title).items()}

    files = {key: unescaped(row[1:-1]) for key, row in table("FileNames").items()}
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
