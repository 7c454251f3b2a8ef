"""From text to statements: lines, comments, options and assignments."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from arrayviz.units.calculator.errors import LONGEST_LINE, CalculatorError
from arrayviz.units.calculator.parsing.tokens import NAME, cleaned
from arrayviz.units.calculator.parsing.words import RESERVED
from arrayviz.units.calculator.records import Mark
from arrayviz.units.vocabulary.names import normalised

_OPTION = re.compile(r"(?<!\S)--?(?:(steps)|digits[ =]*(\d{1,3}))(?!\S)", re.IGNORECASE)
_ASSIGNMENT = re.compile(rf"({NAME})(?:\( *({NAME}(?: *, *{NAME})*) *\))? *:?=(?![=>]) *(?=\S)")
_QUOTED = re.compile(r"""(["'`])(.*)\1""")
_OPENING = re.compile(
    r"(?:%units|convert|what is|what's|calculate|let) +(?![=*/^])|[~∼≈] *", re.IGNORECASE
)


class Statement(NamedTuple):
    """The expression is `line[start:end]`, and is empty on a line that is only a comment."""

    line: str
    start: int
    end: int
    name: str = ""
    comment: str = ""
    steps: bool = False
    digits: int | None = None
    # Those of the function that it defines.
    parameters: tuple[str, ...] = ()

    @property
    def expression(self) -> str:
        return self.line[self.start : self.end]


def statements(line: str, steps: bool = False, digits: int | None = None) -> Iterator[Statement]:
    """The statements of one line, which has semicolons between them."""
    if len(line) > LONGEST_LINE:
        raise CalculatorError(
            f"The line has {len(line):,} characters, and the limit is {LONGEST_LINE:,}.",
            "Split it over several lines.",
            Mark(LONGEST_LINE, LONGEST_LINE + 1),
        )
    code, _, comment = line.partition("#")
    code = cleaned(code)
    for option in _OPTION.finditer(code):
        if option[0].startswith("--") or option[2]:
            steps, digits = steps or bool(option[1]), int(option[2]) if option[2] else digits
            code = code.replace(option[0], "").strip()
    digits = None if digits is None else min(max(digits, 1), 17)
    if quoted := _QUOTED.fullmatch(code):
        code = quoted[2]
    pieces = list(re.finditer(r"[^;\s][^;]*", code))
    if comment.strip() and not pieces:
        yield Statement("", 0, 0, comment=comment.lstrip("#").strip())
    for piece in pieces:
        start, name, parameters = piece.start(), "", []
        end = start + (len(piece[0].rstrip(" =?")) or len(piece[0]))
        if opening := _OPENING.match(code, start, end):
            start = opening.end()
        if assignment := _ASSIGNMENT.match(code, start, end):
            start, name = assignment.end(), normalised(assignment[1])
            parameters = [normalised(each) for each in re.findall(NAME, assignment[2] or "")]
        elif "=" in piece[0] and re.fullmatch(rf"{NAME} *= *", piece[0]):
            end = piece.end()
        if name in RESERVED:
            cause = f"{name} is a word of the calculator, and cannot be a variable."
            raise CalculatorError(
                cause, "Choose another name.", Mark(piece.start(), piece.start() + len(name))
            )
        remark = comment.strip() if piece is pieces[-1] else ""
        yield Statement(code, start, end, name, remark, steps, digits, tuple(parameters))
