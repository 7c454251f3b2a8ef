"""The building blocks of every display.

A view turns a record into these nodes; `html` and `text` draw them. Every string in a node is
text, never markup.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

Tone: TypeAlias = Literal[
    "plain",
    "strong",
    "muted",
    "code",
    # Chips: short labels on a tinted background.
    "neutral",
    "info",
    "unit",
    "good",
    "warn",
    "bad",
    # Stretches of running text or source code.
    "highlight",
    "underline",
]


@dataclass(slots=True)
class Span:
    text: str
    tone: Tone = "plain"
    tooltip: str = ""


Inline: TypeAlias = "str | Span | Picture"
# Inlines written one after the other, with nothing between them.
Phrase: TypeAlias = "Inline | Sequence[Inline]"


def inlines(phrase: Phrase) -> Sequence[Inline]:
    return [phrase] if isinstance(phrase, str | Span | Picture) else phrase


@dataclass(slots=True)
class Line:
    """Phrases with a gap between them, which wrap in a narrow window."""

    items: Sequence[Phrase]
    # False for the caption of what text does not draw.
    in_text: bool = True


@dataclass(slots=True)
class Code:
    """Monospaced lines that keep their spacing."""

    lines: Sequence[Phrase]


Cell: TypeAlias = "Phrase | Code"


@dataclass(slots=True)
class Table:
    """`align` has "l" or "r" for each column. Cells keep their spacing, so they can indent.

    The last cell of a short row runs across the columns that are left. The last cell of any row
    may be `Code`, for several lines.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    align: str
    # By the number of a row, what it unfolds into. Text has none of this.
    unfolds: "Mapping[int, Block]" = field(default_factory=dict)


@dataclass(slots=True)
class Entry:
    """A row of an `Outline`, and those indented under it. Unless `open` is None, they fold."""

    cells: Sequence[Phrase]
    children: "Sequence[Entry]" = ()
    open: bool | None = None
    # Whether text, which cannot unfold, has the children.
    in_text: bool = True


@dataclass(slots=True)
class Outline:
    """A monospaced table whose rows nest. Columns and short rows are as in a `Table`."""

    header: Sequence[str]
    entries: Sequence[Entry]
    align: str


@dataclass(slots=True)
class Picture:
    """An image at its final size. Each form is drawn only if its back end asks for it."""

    uri: Callable[[], str]
    width: int
    height: int
    alt: str
    sketch: Callable[[], str] = str


@dataclass(slots=True)
class Tile:
    """A box in a `Tiles` diagram. Equal `colour` numbers get equal colours."""

    lines: Sequence[Phrase]
    colour: int | None = None


@dataclass(slots=True)
class Tiles:
    rows: Sequence[Sequence[Tile]]


@dataclass(slots=True)
class Fold:
    """Details behind a summary line. Text cannot unfold: it has the body if `in_text`."""

    summary: Sequence[Phrase]
    body: "Sequence[Block]"
    open: bool = False
    in_text: bool = True


@dataclass(slots=True)
class Drawers:
    """Folds that share one line while they are closed. Text omits those that are not `in_text`."""

    folds: Sequence[Fold]


@dataclass(slots=True)
class Stack:
    """Blocks one above the other. A rule beside indented ones ties them to the line above."""

    children: "Sequence[Block]"
    indent: bool = False
    ruled: bool = True


@dataclass(slots=True)
class Beside:
    """Blocks side by side, where there is room."""

    children: "Sequence[Block]"


@dataclass(slots=True)
class Card:
    """The frame of a display, whose edge takes the colour of `tone`."""

    children: "Sequence[Block]"
    tone: Tone = "info"


Block: TypeAlias = (
    Line | Code | Table | Outline | Picture | Tiles | Fold | Drawers | Stack | Beside | Card
)
