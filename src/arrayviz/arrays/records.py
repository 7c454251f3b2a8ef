"""What is known about an array. Records hold copies of a few values, never the array."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypeVar

from numpy.typing import NDArray

from arrayviz.record import Record

Index: TypeAlias = tuple[int, ...]
Values: TypeAlias = NDArray[Any]
# A slice of an array: an index for each axis that is held, None for each that is shown.
Where: TypeAlias = tuple[int | None, ...]
Kind: TypeAlias = Literal["line", "heatmap", "image", "sheet", "cube", "projection", "histogram"]
# The dtype of a table, whose columns have their own.
TABLE = "table"
# The dtype of an object that could not be described.
UNKNOWN = "unknown"
_Frozen = TypeVar("_Frozen")


def changed(record: _Frozen, **changes: object) -> _Frozen:
    """As `dataclasses.replace`, which for a summary costs as much as reading a small array."""
    if unknown := changes.keys() - vars(record).keys():
        raise TypeError(f"{type(record).__name__} has no field {unknown.pop()!r}")
    copy = object.__new__(type(record))
    vars(copy).update(vars(record), **changes)
    return copy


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
class Texts:
    """Of values that are neither numbers nor dates. `count` and `missing` are exact."""

    count: int
    missing: int
    # How many were looked at for the rest, which for a long array is a sample.
    seen: int
    distinct: int
    commonest: tuple[tuple[str, int], ...]

    @property
    def sampled(self) -> bool:
        return self.seen < self.count


@dataclass(frozen=True)
class Coordinate:
    """By index along an axis, the coordinates that a card names, as text."""

    labels: Mapping[int, str]
    unit: str | None
    # Whether they are names, such as those of stations, and all there.
    are_names: bool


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
    def is_in_host_memory(self) -> bool:
        """Whether the bytes are the host's although the shards name a device that can use them."""
        return self.memory in ("pinned_host", "unpinned_host", "USM host")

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
    where: Where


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
    # Whether the user chose an end.
    is_given: bool = False
    # For a stretch other than linear and log, its function from 0…1 to 0…1.
    curve: Callable[[Values], Values] | None = None


@dataclass(frozen=True)
class Style:
    """What `av.show` was told about the look of a picture."""

    # The colours from low to high, as "#rrggbb".
    cmap: tuple[str, ...] = ()
    # Whether row 0 is at the bottom. None leaves that to `Summary.upward`.
    flipped: bool | None = None
    # For an axis, a name for each of its indices.
    labels: Mapping[int, Sequence[str]] = field(default_factory=dict)
    # Either of these lets the picture pass the 32 kB of a card.
    width: int | None = None
    height: int | None = None


@dataclass(frozen=True, eq=False)
class Curve:
    """The least and the greatest value in each block along a line. NaN where there is none."""

    # "real" or "imag" for complex numbers.
    name: str
    lows: Values
    highs: Values


@dataclass(frozen=True, eq=False)
class Lane:
    """One line of the array."""

    where: Where
    curves: tuple[Curve, ...]
    # For "nan", "inf" and "masked", which blocks have such an element. Absent if none has.
    gaps: Mapping[str, Values]
    scale: Scale
    # The least and the greatest of what is drawn.
    ends: tuple[float, float]
    stats: Stats


@dataclass(frozen=True, eq=False)
class Planes:
    """Planes of the array on one scale, with a cell for each block of `steps` elements."""

    wheres: tuple[Where, ...]
    # By plane, row, column and channel. Bad blocks are NaN or inf, and masked ones are masked.
    values: Values
    steps: Index
    scale: Scale
    # The least and the greatest of `values`.
    ends: tuple[float, float]
    # The width and height of each plane in pixels, and how many stand in a row.
    size: tuple[int, int]
    columns: int = 1
    # "magnitude" or "phase" for complex numbers.
    part: str = ""
    # Whether each block runs through the whole stack.
    is_projection: bool = False
    # Whether so many blocks have a bad element that only those with mostly bad ones are marked.
    marks_most: bool = False
    # By plane, row and column, if there are a few small cells that are far from all the others.
    lone_outliers: Values | None = None
    # Whether it is of a sparse array: a cell has its block's largest element, and zero is blank.
    is_pattern: bool = False


@dataclass(frozen=True, eq=False)
class Thumbnail:
    """The cells of an array's picture, as floats that are measured from `origin`."""

    layout: Layout
    # The array's indices along each axis that the picture covers.
    indices: tuple[range, ...]
    # Not zero for integers that float64 would blur.
    origin: int
    lanes: tuple[Lane, ...] = ()
    planes: tuple[Planes, ...] = ()
    # The width and height of each lane in pixels.
    lane_size: tuple[int, int] = (0, 0)
    # None unless `av.show` asked for the picture.
    style: Style | None = None


@dataclass(frozen=True, eq=False)
class Histogram:
    """Counts in bins that are equal on `scale`, which is measured from the thumbnail's origin."""

    counts: Values
    scale: Scale
    # How many values lie under and over the scale.
    below: int
    above: int
    sampled: bool
    # For a sparse array it counts no zeros, and these are the least and greatest of the rest.
    nonzero_ends: tuple[float, float] | None = None
    # That of a table's column, which has no thumbnail.
    origin: int = 0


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
    histogram: Histogram | None = field(default=None, compare=False)
    # The name of each axis, if any has one.
    dims: tuple[str, ...] | None = None
    coords: Mapping[int, Coordinate] = field(default_factory=dict, compare=False)
    # By name, the coordinates at which it was selected from a larger array, with their units.
    selected_at: tuple[tuple[str, str], ...] = ()
    # The axes whose indices run up the page when they are the rows of a picture.
    upward: Index = ()
    # Its own name and description.
    title: str = ""
    # The unit as a file or an attribute wrote it. If there is an error, `unit` is that text too.
    unit_text: str = ""
    unit_error: str = ""
    # The names of a table's columns. Once they are described, `fields` has a leaf for each.
    columns: tuple[str, ...] = ()
    texts: Texts | None = None
    # For a sparse array, how many elements it stores.
    stored: int | None = None
    # The time zone or the time scale that its dates are in.
    time_zone: str = ""

    @property
    def is_table(self) -> bool:
        return self.dtype == TABLE

    def __getitem__(self, name: str) -> "Summary":
        """The summary of a column or a field."""
        return {each.path: each.summary for each in self.fields if each.summary}[name]

    # Without this, Python would take `__getitem__` for a way to iterate.
    __iter__ = None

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
