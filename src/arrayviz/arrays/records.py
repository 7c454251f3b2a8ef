"""What is known about an array. Records hold copies of a few values, never the array."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from numpy.typing import NDArray

from arrayviz.record import Record

Index: TypeAlias = tuple[int, ...]
Values: TypeAlias = NDArray[Any]
Kind: TypeAlias = Literal["line", "heatmap", "image", "sheet", "cube", "projection", "histogram"]


@dataclass(frozen=True)
class Stats:
    """`count`, `min`, `max`, `mean` and `std` cover the finite, unmasked elements.

    They describe the magnitude of complex numbers, and dates and durations in ticks of the dtype.
    """

    count: int
    nan: int
    inf: int
    zeros: int
    masked: int
    min: float | None
    max: float | None
    mean: float | None
    std: float | None
    first_nan: Index | None
    first_inf: Index | None
    # The rest comes with a card's pictures, and is None in a table's rows.
    min_at: Index | None = None
    max_at: Index | None = None
    median: float | None = None
    p1: float | None = None
    p99: float | None = None
    # Whether the median and the 1% and 99% points come from a sample.
    sampled: bool = False


@dataclass(frozen=True)
class Shard:
    """The block from `start` up to `stop` that one device holds."""

    device: str
    start: Index
    stop: Index
    nbytes: int
    local: bool = True
    process: int = 0


@dataclass(frozen=True)
class MeshAxis:
    name: str
    size: int
    type: str


@dataclass(frozen=True)
class Placement:
    """Where the bytes are. An abstract or deleted array has no shards."""

    shards: tuple[Shard, ...] = ()
    platform: str = ""
    device_kind: str = ""
    memory: str = ""
    committed: bool | None = None
    mesh: tuple[MeshAxis, ...] = ()
    # For each array axis, the mesh axes that split it.
    spec: tuple[tuple[str, ...], ...] = ()

    @classmethod
    def on(cls, device: str, shape: Index, nbytes: int, **facts: Any) -> "Placement":
        """The placement of an array that is all on one device."""
        return cls((Shard(device, (0,) * len(shape), shape, nbytes),), **facts)

    @property
    def devices(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(shard.device for shard in self.shards))

    @property
    def partial(self) -> bool:
        """Whether other processes hold some of the shards."""
        return not all(shard.local for shard in self.shards)

    @property
    def nbytes(self) -> int:
        """Bytes in use on all devices together, replicas included."""
        return sum(shard.nbytes for shard in self.shards)

    @property
    def replicas(self) -> int:
        """How many devices hold each block."""
        return max(Counter((shard.start, shard.stop) for shard in self.shards).values(), default=0)


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Values to print: all of them, or the corners of one slice.

    Along an axis that is cut, `values` has `edge` items from each end and one between them.
    Values that are not numbers or dates come as text, in an array of objects.
    """

    values: Values
    edge: int | None
    # The slice: an index for each axis that is held, None for each that is shown.
    where: tuple[int | None, ...]


@dataclass(frozen=True)
class Layout:
    """Which axes of an array a picture draws, and how."""

    kind: Kind
    # The axis along a line, or the rows and the columns of a plane.
    axes: Index
    # The axis of red, green, blue and perhaps alpha, if the planes are in colour.
    channel: int | None = None
    # The other axes that are longer than one: there is a line or a plane for each of their indices.
    stack: Index = ()


@dataclass(frozen=True)
class Scale:
    """How values become colours or heights: `low` and `high` are the ends."""

    low: float
    high: float
    stretch: str = "linear"
    # Whether zero is in the middle, between two hues.
    diverging: bool = False
    # Whether some values lie beyond the ends.
    clips: bool = False


@dataclass(frozen=True, eq=False)
class Thumbnail:
    """One line or plane of the array as floats, masked where there is nothing to show."""

    values: Values
    # For each axis of `values`, the array's index of each sample.
    positions: tuple[Values, ...]
    where: tuple[int | None, ...]
    sampled: bool


@dataclass(frozen=True, eq=False)
class Spread:
    """Values from all over the array, for a histogram, as floats like a thumbnail's."""

    values: Values
    sampled: bool


@dataclass(frozen=True, repr=False)
class Summary(Record):
    library: str
    shape: tuple[int, ...]
    dtype: str
    nbytes: int
    placement: Placement
    weak_type: bool = False
    unit: str | None = None
    physical_type: str = ""
    # What it is, if not the library's plain array: "Angle", "tracer", "sparse BCOO".
    kind: str = ""
    # Short facts for the header: "big-endian", "Fortran order".
    traits: tuple[str, ...] = ()
    # Longer facts, as (name, value).
    details: tuple[tuple[str, str], ...] = ()
    # For a lazy array, the lengths of its chunks along each axis.
    chunks: tuple[Index, ...] = ()
    # Why there are no values, if there are none.
    unread: str = ""
    stats: Stats | None = None
    fields: "tuple[Leaf, ...]" = ()
    # Of the gradient that the library keeps beside the array, as in torch's `.grad`.
    gradient: "Summary | None" = None
    excerpt: Excerpt | None = field(default=None, compare=False)
    thumbnail: Thumbnail | None = field(default=None, compare=False)
    spread: Spread | None = field(default=None, compare=False)

    @property
    def size(self) -> int:
        size = math.prod(self.shape)
        # The dimensions of an exported JAX function can be symbols.
        return size if isinstance(size, int) else 0


@dataclass(frozen=True)
class Leaf:
    """An array in a container, or else `text` that stands for whatever is at `path`."""

    path: str
    summary: Summary | None = None
    text: str = ""
