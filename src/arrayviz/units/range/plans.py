"""An operation with its units worked out, ready to be run on any values of the same kinds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from arrayviz.backends import HOST, Function, Library, library_for, library_of
from arrayviz.backends.dtypes import PYTHON_NUMBERS, Array, DType
from arrayviz.units.range import spans
from arrayviz.units.range.spans import Growth
from arrayviz.units.tags import Tag

# The tag of the result, or None for a bare one. A list stands for a tuple of results, and its last
# entry for all that follow.
Results = Tag | None | list[Any]
# The result goes as a product. An entry has the positions of one factor's operands, and its power.
Powers = Sequence[tuple[Sequence[int], float]]


@dataclass(eq=False)
class Plan:
    """Multiply each operand by its factor, call `function`, and give the results their tags."""

    name: str
    library: Library
    # The type of each operand's leaf.
    kinds: Sequence[type]
    factors: Sequence[float]
    function: Function
    results: Results
    # None if the function only moves or compares its operands.
    growth: Growth | None = None
    powers: Powers = ()
    # Whether the result's own span is the growth's, or without a growth the one operand's.
    tells_span: bool = False
    # Whether it forms products or powers, which makes it worth a wait to know the magnitudes.
    multiplies: bool = False
    # Whether the function has a constant of its own, as a magnitude has its zero point.
    has_constant: bool = False
    # The dtype of the results, where the caller has asked for one.
    dtype: DType | None = None
    # Whether the function can be traced, so that it and the factors make one kernel.
    is_compilable: bool = False
    # How many operands are a bare 0, inf or NaN, which every dtype holds.
    wild_numbers: int = 0

    def __post_init__(self) -> None:
        self.converts = any(factor != 1 for factor in self.factors)
        self.has_constant |= any(map(spans.is_constant, self.factors))
        self.is_traced = any(issubclass(kind, self.library.tracer_types) for kind in self.kinds)
        own = [kind for kind in self.kinds if library_for(kind) is self.library]
        own = [kind for kind in own if kind not in PYTHON_NUMBERS]
        numbers = sum(kind in PYTHON_NUMBERS for kind in self.kinds)
        has_host_values = len(own) + self.wild_numbers < len(self.kinds)
        # The whole operation's growth. None if no magnitudes could make it go wrong.
        self.check = self.growth
        if self.converts or has_host_values:
            self.check = spans.after_factors(self.growth or spans.union, self.factors)
        # Whether the spans alone decide if the leaves will do. A host array would change its dtype.
        self.is_direct = not self.is_traced and len(own) + numbers == len(self.kinds)
        self.is_direct &= self.dtype is None and bool(self.kinds)
        self.tells_span &= self.library is not HOST and (bool(self.check) or len(self.kinds) == 1)
        # The operands' spans when they were last found to fit, and the result's.
        self.last_checked: tuple[list[Any], Any] = [], None
        self.array_type = own[0] if own and self.library.tracer_types else None

    def converted(self, leaves: Sequence[Array]) -> list[Array]:
        """The leaves times their factors."""
        if not self.converts:
            return list(leaves)
        dtype = self.library.dtype(*leaves)
        pairs = zip(leaves, self.factors, strict=True)
        return [leaf if factor == 1 else _times(leaf, factor, dtype) for leaf, factor in pairs]

    @cached_property
    def on_leaves(self) -> Function:
        """The operation in the leaves' own dtype."""
        function = self.function
        if self.converts:

            def function(*leaves: Array) -> Any:
                return self.function(*self.converted(leaves))

        # A host value is converted in float64, which a kernel could not do.
        pairs = zip(self.kinds, self.factors, strict=True)
        converts_on_host = any(library_for(kind) is HOST and f != 1 for kind, f in pairs)
        if self.is_compilable and self.is_direct and not converts_on_host:
            return self.library.compile(function)
        return function


def _times(leaf: Array, factor: float, dtype: DType) -> Array:
    library = library_of((leaf,))
    if hasattr(leaf, "dtype") and leaf.dtype.itemsize < dtype.itemsize and dtype.kind == "f":
        leaf = library.cast(leaf, dtype)
    return library.multiply(leaf, factor)


def map_results(finish: Callable[[Array, Tag | None], Any], values: Any, results: Results) -> Any:
    """`finish` of each result and its tag, in the structure in which the function gave them."""
    tags = results if isinstance(results, list) else [results]
    if not isinstance(values, (list, tuple)):
        return finish(values, tags[0])
    items = [
        map_results(finish, each, tags[min(i, len(tags) - 1)]) for i, each in enumerate(values)
    ]
    return values._make(items) if hasattr(values, "_make") else type(values)(items)
