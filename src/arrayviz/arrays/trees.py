"""What is known about a container of arrays."""

from dataclasses import dataclass, field

from arrayviz.arrays.bad_values import BadValues
from arrayviz.arrays.records import Leaf, Summary, Values
from arrayviz.record import Record

# A display lists no more rows than this. The totals cover the rest too.
MOST_LISTED = 300


@dataclass(frozen=True)
class Row(Leaf):
    """A leaf as a table lists it."""

    bad: tuple[BadValues, ...] = ()
    # The path of an earlier row with the very same array. Totals count that one only.
    tied_to: str | None = None
    is_parameter: bool = False
    # Whether the table prints its values in place of statistics, and whether it has a card.
    prints_values: bool = False
    unfolds: bool = False
    # For a list of steps, the number at each. The summary is then of these numbers.
    curve: Values | None = field(default=None, compare=False)
    # False for a curve of Python's own numbers.
    holds_arrays: bool = True

    @property
    def counted(self) -> Summary | None:
        """The summary, if totals include it."""
        return self.summary if self.holds_arrays and self.tied_to is None else None


@dataclass(frozen=True)
class Branch:
    """A container whose rows are `Tree.leaves[start:stop]`, and the containers just inside it."""

    path: str
    # Its type, with the settings of a layer.
    label: str
    start: int
    stop: int
    is_layer: bool = False
    branches: "tuple[Branch, ...]" = ()


@dataclass(frozen=True, repr=False)
class Tree(Record):
    """The arrays in a container. `tree[path]` is the summary of one of them."""

    kind: str
    leaves: tuple[Row, ...]
    # Memory that several leaves share counts once.
    bytes_by_device: dict[str, int]
    # Why some of the container is missing, if it is.
    incomplete: str = ""
    # The container itself. None if the rows are in an order of their own.
    root: Branch | None = None

    @property
    def summaries(self) -> dict[str, Summary]:
        return {row.path: row.summary for row in self.leaves if row.summary and row.holds_arrays}

    @property
    def curves(self) -> dict[str, Summary]:
        """For each number in a list of steps, the summary of its values at all of them."""
        rows = (row for row in self.leaves if row.curve is not None)
        return {row.path: row.summary for row in rows if row.summary}

    @property
    def size(self) -> int:
        """Elements in all, with tied arrays counted once."""
        return sum(leaf.counted.size for leaf in self.leaves if leaf.counted)

    @property
    def nbytes(self) -> int:
        """Logical bytes in all, with tied arrays counted once."""
        return sum(leaf.counted.nbytes for leaf in self.leaves if leaf.counted)

    def __getitem__(self, path: str) -> Summary:
        return (self.curves | self.summaries)[path]
