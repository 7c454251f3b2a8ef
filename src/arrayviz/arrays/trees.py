"""What is known about a container of arrays."""

from dataclasses import dataclass

from arrayviz.arrays.records import Leaf, Summary
from arrayviz.record import Record


@dataclass(frozen=True, repr=False)
class Tree(Record):
    """The arrays in a container. `tree[path]` is the summary of one of them."""

    kind: str
    leaves: tuple[Leaf, ...]
    # Memory that several leaves share counts once.
    bytes_by_device: dict[str, int]
    # Why some of the container is missing, if it is.
    incomplete: str = ""

    @property
    def summaries(self) -> dict[str, Summary]:
        return {leaf.path: leaf.summary for leaf in self.leaves if leaf.summary}

    @property
    def nbytes(self) -> int:
        return sum(leaf.summary.nbytes for leaf in self.leaves if leaf.summary)

    def __getitem__(self, path: str) -> Summary:
        return self.summaries[path]
