"""What is known about the difference between two arrays, or two containers of them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from arrayviz.arrays.records import Histogram, Index, Summary, Values
from arrayviz.comparison.paths import names_in
from arrayviz.record import Record

Metric: TypeAlias = Literal["absolute", "relative", "ulps"]
GapKind: TypeAlias = Literal["NaN", "inf", "masked"]
CauseKind: TypeAlias = Literal[
    "transpose",
    "reshape",
    "broadcast",
    "factor",
    "offset",
    "sign",
    "conjugate",
    "permutation",
    "rounding",
    "zeros",
]


@dataclass(frozen=True)
class Tolerance:
    rtol: float
    atol: float
    # The dtype that the defaults follow. Empty if the user gave both numbers.
    dtype: str = ""


@dataclass(frozen=True)
class Place:
    """One pair of elements, as Python values in the unit of `expected`. None if masked."""

    index: Index
    actual: object
    expected: object


@dataclass(frozen=True)
class Peak(Place):
    """The first pair with the largest error by some metric."""

    error: float


@dataclass(frozen=True)
class Gap:
    """Pairs that do not coincide, and in which one side or both is not a finite number."""

    kind: GapKind
    count: int
    first: Place


@dataclass(frozen=True)
class Cause:
    """An explanation that was checked against every element."""

    kind: CauseKind
    text: str


@dataclass(frozen=True, eq=False)
class ErrorMap:
    """The largest absolute error in each block of `steps` elements.

    It is NaN where a NaN does not coincide, and inf where an inf or a mask does not.
    """

    # The axis along a line, or the rows and the columns of a plane. Blocks span the other axes.
    axes: Index
    steps: Index
    cells: Values
    # The width and height to draw it at.
    size: tuple[int, int]


@dataclass(frozen=True, repr=False)
class Comparison(Record):
    """Two arrays. Errors cover the pairs that are finite and unmasked on both sides."""

    actual: Summary
    expected: Summary
    tolerance: Tolerance
    # Why the elements could not be paired, if they could not. All of them then count as mismatched.
    problem: str = ""
    # Pairs that are beyond the tolerance, or among `gaps`.
    mismatched: int = 0
    # Pairs that are not equal, however slightly.
    different: int = 0
    # The least box that holds every mismatch.
    region: tuple[range, ...] = ()
    # Absent where all errors are zero. Integers have no "ulps".
    peaks: Mapping[Metric, Peak] = field(default_factory=dict)
    # The dtype whose last place "ulps" counts in.
    ulp_dtype: str = ""
    gaps: tuple[Gap, ...] = ()
    # How many pairs have the same NaN, inf or mask on both sides.
    shared_gaps: Mapping[GapKind, int] = field(default_factory=dict)
    # The root mean square of the errors, and that of `expected`.
    rms: float = 0.0
    expected_rms: float = 0.0
    causes: tuple[Cause, ...] = ()
    error_map: ErrorMap | None = field(default=None, compare=False)
    # Of the absolute errors that are not zero.
    histogram: Histogram | None = field(default=None, compare=False)

    def __bool__(self) -> bool:
        return self.close

    @property
    def close(self) -> bool:
        return not (self.mismatched or self.problem)

    @property
    def identical(self) -> bool:
        return not (self.different or self.problem)

    @property
    def size(self) -> int:
        return self.expected.size

    @property
    def unit(self) -> str | None:
        return self.expected.unit

    @property
    def rtol(self) -> float:
        return self.tolerance.rtol

    @property
    def atol(self) -> float:
        return self.tolerance.atol

    @property
    def max_abs(self) -> float:
        """In the unit of `expected`. Between integers it is an exact `int`."""
        return self._largest("absolute")

    @property
    def max_rel(self) -> float:
        """Infinite if an element differs where `expected` is zero."""
        return self._largest("relative")

    @property
    def max_ulps(self) -> float:
        """In steps of the coarser dtype at the expected value. An integer's step is 1."""
        return self._largest("ulps" if self.ulp_dtype else "absolute")

    @property
    def max_abs_at(self) -> Index | None:
        return self._index("absolute")

    @property
    def max_rel_at(self) -> Index | None:
        return self._index("relative")

    @property
    def relative_rms(self) -> float:
        """The norm of the error over that of `expected`."""
        return math.nan if self.problem else self._over_expected(self.rms)

    @property
    def severity(self) -> tuple[bool, bool, float, float]:
        """Orders comparisons whatever their units: by the largest error over the data's size."""
        return not self.close, bool(self.gaps), self._over_expected(self.max_abs), self.max_abs

    def _over_expected(self, error: float) -> float:
        return error / self.expected_rms if self.expected_rms else math.inf if error else 0.0

    def _largest(self, metric: Metric) -> float:
        if self.problem:
            return math.nan
        return self.peaks[metric].error if metric in self.peaks else 0.0

    def _index(self, metric: Metric) -> Index | None:
        return self.peaks[metric].index if metric in self.peaks else None


@dataclass(frozen=True, repr=False)
class TreeComparison(Record):
    """Two containers. `tree[path]` is the comparison of one pair of leaves."""

    # By the path in `expected`, worst first. Pairs that have a `problem` come last.
    leaves: Mapping[str, Comparison]
    # Paths that only `expected` has, and that only `actual` has.
    missing: tuple[str, ...] = ()
    extra: tuple[str, ...] = ()
    # Paths of leaves that have no values to compare, such as a layer's activation function.
    skipped: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.close

    def __getitem__(self, path: str) -> Comparison:
        if path in self.leaves:
            return self.leaves[path]
        spelled = [each for each in self.leaves if names_in(each) == names_in(str(path))]
        if len(spelled) != 1:
            raise KeyError(f"the two containers do not both have a leaf at {path!r}")
        return self.leaves[spelled[0]]

    def __contains__(self, path: str) -> bool:
        return path in self.leaves

    @property
    def close(self) -> bool:
        return not (self.missing or self.extra) and all(self.leaves.values())

    @property
    def mismatched(self) -> int:
        """Elements, in all the leaves that both have."""
        return sum(each.mismatched for each in self.leaves.values())

    @property
    def misshapen(self) -> tuple[str, ...]:
        pairs = self.leaves.items()
        return tuple(path for path, each in pairs if each.actual.shape != each.expected.shape)

    @property
    def worst(self) -> str | None:
        """The path of the leaf with the gravest error. None if all pairs are identical."""
        pairs = self.leaves.items()
        failing = (path for path, each in pairs if not each.close)
        return next(failing, next((path for path, each in pairs if not each.identical), None))

    @property
    def max_abs(self) -> float:
        """The largest of the leaves'. NaN if they have different units, or one has a problem."""
        if len({each.unit for each in self.leaves.values() if not each.identical}) > 1:
            return math.nan
        return _largest_of([each.max_abs for each in self.leaves.values()])

    @property
    def max_rel(self) -> float:
        return _largest_of([each.max_rel for each in self.leaves.values()])


def _largest_of(errors: list[float]) -> float:
    return math.nan if any(map(math.isnan, errors)) else max(errors, default=0.0)
