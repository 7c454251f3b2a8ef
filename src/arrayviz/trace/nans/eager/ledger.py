"""The labels of the arrays that are alive. They are kept by memory, so views share them."""

import sys
import weakref
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from arrayviz.arrays.records import Values
from arrayviz.trace.nans.eager.sources import FINITE, Labels, Rank, Source, Where, compact
from arrayviz.trace.nans.reach import Named
from arrayviz.trace.nans.records import Origin
from arrayviz.trace.nans.values import (
    Numbers,
    dtype_name,
    has_own_operations,
    is_finite,
    library_of,
    on_host,
)

# Past this many, a block's sources are searched for those that it no longer has any element of.
_FEW_SOURCES = 4


class _Region(NamedTuple):
    """Where an array lies in the memory of its `owner`. Everything but `itemsize` counts items."""

    owner: Any
    itemsize: int
    size: int
    offset: int
    strides: tuple[int, ...]


@dataclass
class _Block:
    # Read-only while they are one number, broadcast.
    numbers: Values
    itemsize: int
    sources: frozenset[Source] = frozenset()
    # Whether an operation has put a NaN or an infinity in it.
    written: bool = False


class Ledger:
    def __init__(self, arguments: Named, others: Named) -> None:
        """Both lists have what may have held a NaN or an infinity from before the call."""
        self._used = 0
        self._blocks: dict[int, _Block] = {}
        self._unwritten: set[int] = set()
        self._owners: dict[int, Any] = {}
        self._given: defaultdict[int, list[tuple[Origin, str, Numbers]]] = defaultdict(list)
        for path, leaf in arguments:
            self._given[self._follow(owner_of(leaf))].append(("argument", path, leaf))
        for path, leaf in others:
            self._given[self._follow(owner_of(leaf))].append(("constant", path, leaf))
        # The last number that was not finite and was taken out of a tensor, as by `item`.
        self.extracted: float | None = None

    def __bool__(self) -> bool:
        return bool(self._blocks)

    def knows(self, value: Numbers) -> bool:
        """Whether its memory has labels, or was the user's before the call."""
        key = id(owner_of(value))
        return key in self._blocks or key in self._given

    def was_written(self, value: Numbers) -> bool:
        block = self._blocks.get(id(owner_of(value)))
        return block is not None and block.written

    def note_unwritten(self, value: Numbers) -> None:
        self._unwritten.add(self._follow(owner_of(value)))

    def new_source(self, rank: Rank, origin: Origin, values: Values, **facts: Any) -> Source:
        start, self._used = rank.first_label + self._used, self._used + values.size
        return Source(start, origin, values=values.copy(), **facts)

    def write(self, value: Numbers, labels: Labels, index: Any = ...) -> None:
        block, view = self._view(value)
        numbers = compact(np.asarray(labels.numbers))
        if index is ... and numbers.size == 1 and view.size == block.numbers.size:
            block.numbers = np.broadcast_to(numbers.item(), view.size)
        else:
            self._view(value, to_write=True)[1][index] = labels.numbers
        block.written = True
        block.sources |= labels.sources
        if len(block.sources) > _FEW_SOURCES:
            block.sources = frozenset(Labels(block.numbers, block.sources).least_of_each_source())

    def read(self, value: Numbers, where: Where) -> Labels | None:
        """None if it is finite. What no watched operation made gets its labels here."""
        if is_finite(value):
            return None
        key = id(owner_of(value))
        for origin, path, leaf in self._given.pop(key, ()):
            self._label_the_rest(leaf, origin, where, path)
        bad = self._label_the_rest(value, "constant", where, None)
        block, view = self._view(value)
        is_uniform = not block.numbers.flags.writeable and bad.all()
        return Labels(view if is_uniform else np.where(bad, view, FINITE), block.sources)

    def _label_the_rest(
        self, value: Numbers, origin: Origin, where: Where, path: str | None
    ) -> Values:
        """Returns where the value is not finite."""
        values, (block, view) = on_host(value), self._view(value)
        bad: Values = ~np.isfinite(values)
        unlabelled = compact(view) == FINITE
        if not unlabelled.any() or not (rest := bad & unlabelled).any():
            return bad
        block, view = self._view(value, to_write=True)
        nan = np.isnan(values)
        parts = {Rank.NAN: rest & nan, Rank.GIVEN_INF: rest & ~nan}
        if id(owner_of(value)) in self._unwritten:
            parts = {Rank.UNWRITTEN: rest}
        facts = {"where": where, "dtype": dtype_name(value), "holder": value, "path": path}
        for rank, part in parts.items():
            if part.any():
                source = self.new_source(rank, origin, values, **facts)
                view[part] = source.start + np.flatnonzero(part)
                block.sources |= {source}
        return bad

    def _view(self, value: Numbers, to_write: bool = False) -> tuple[_Block, Values]:
        region = _region(value)
        key = self._follow(region.owner)
        block = self._blocks.setdefault(key, _Block(np.empty(0), region.itemsize))
        # Complex numbers may be viewed as pairs of real ones, and a tensor may have grown.
        if region.itemsize < block.itemsize:
            block.numbers = np.repeat(block.numbers, block.itemsize // region.itemsize)
        elif (ratio := region.itemsize // block.itemsize) > 1:
            whole = block.numbers[: block.numbers.size // ratio * ratio]
            block.numbers = whole.reshape(-1, ratio).min(1)
        block.itemsize = region.itemsize
        if (missing := region.size - block.numbers.size) > 0:
            more = np.broadcast_to(FINITE, missing)
            block.numbers = np.concatenate([block.numbers, more]) if block.numbers.size else more
        if to_write and not block.numbers.flags.writeable:
            block.numbers = block.numbers.copy()
        strides = [stride * block.numbers.strides[0] for stride in region.strides]
        return block, as_strided(block.numbers[region.offset :], _shape(value), strides)

    def _follow(self, owner: Any) -> int:
        """Its key, under which everything is forgotten when it dies."""
        key, ledger = id(owner), weakref.ref(self)

        def forget(_: object) -> None:
            if (alive := ledger()) is not None:
                del alive._owners[key]
                alive._blocks.pop(key, None)
                alive._given.pop(key, None)
                alive._unwritten.discard(key)

        if key not in self._owners:
            try:
                self._owners[key] = weakref.ref(owner, forget)
            except TypeError:
                # A number has no weak references. It is kept, so that its id cannot pass on.
                self._owners[key] = owner
        return key


def owner_of(value: Numbers) -> Any:
    """The object that holds the memory of a value and of its views."""
    if isinstance(value, np.ndarray):
        owner = value
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        # A field of a record may lie between the items of its own size.
        return value if owner.dtype.names else owner
    return value.untyped_storage() if is_dense_tensor(value) else value


def is_dense_tensor(value: Numbers) -> bool:
    """Whether it is a tensor with values of its own, laid out by strides."""
    if library_of(value) != "torch" or value.is_meta or value.is_nested:
        return False
    return value.layout is sys.modules["torch"].strided and not has_own_operations(value)


def _shape(value: Numbers) -> tuple[int, ...]:
    is_nested = getattr(value, "is_nested", False)
    return on_host(value).shape if is_nested else tuple(getattr(value, "shape", ()))


def _region(value: Numbers) -> _Region:
    owner = owner_of(value)
    if isinstance(value, np.ndarray) and not any(each % value.itemsize for each in value.strides):
        (low, high), size = byte_bounds(owner), value.itemsize
        strides = tuple(each // size for each in value.strides)
        return _Region(
            owner, size, (high - low) // size, (value.ctypes.data - low) // size, strides
        )
    if is_dense_tensor(value):
        size = value.element_size()
        return _Region(owner, size, owner.nbytes() // size, value.storage_offset(), value.stride())
    layout = np.empty(_shape(value), bool)
    return _Region(value, 1, layout.size, 0, layout.strides)
