"""Which values of two probes stand for the same thing, whatever their code and their library.

Values are related if they have the same size and lie closer together than their own spread, with
their axes in some order. Of all the ways to pair related values that keep both sequences in order,
the closest is taken. Values that are left over, and all but equal, are then paired out of order.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import permutations
from typing import NamedTuple

import numpy as np

from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Index, Values
from arrayviz.comparison.operands import source_for
from arrayviz.trace.probe.records import Kept, Row

_SAMPLE = 256
_MOST_AXES_TO_PERMUTE = 4
# Distances are in units of the expected value's spread. Unrelated values are about 1.4 apart.
_RELATED, _ALL_BUT_EQUAL = 0.5, 0.005
# A sample's squares must not overflow, and a NaN must be like a NaN alone.
_INFINITY, _NAN = 1e150, 3e150


class Item(NamedTuple):
    kept: Kept
    # A sample of its elements for each order of its axes, the given order first.
    samples: Values
    orders: Sequence[Index]

    @property
    def size(self) -> int:
        return math.prod(self.kept.row.shape)


class Match(NamedTuple):
    actual: int
    expected: int
    # For each of the two, the order of its axes in which they match.
    orders: tuple[Index, Index]


def numbers_of(kept: Kept) -> Values:
    """The value on the host, without its axes of length one."""
    return Reader(source_for(kept.value)).whole().squeeze()


def in_si(values: Values, kept: Kept) -> Values:
    wide: Values = values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)
    if kept.row.unit:
        from arrayviz.units.tags import tag_of

        wide *= tag_of(kept.row.unit).size
    return wide


def distinct_items(kept: Sequence[Kept]) -> list[Item]:
    """Without empty values, and those that only rearrange or repeat an earlier one."""
    items: list[Item] = []
    seen = defaultdict[bytes, list[Item]](list)
    for item in (item_of(each) for each in kept if math.prod(each.row.shape)):
        samples = {each.tobytes() for each in item.samples}
        if not any(_is_copy(item, other) for sample in samples for other in seen[sample]):
            items.append(item)
        # A copy is noted too, since it may link two shapes that no one reordering does.
        for sample in samples:
            seen[sample].append(item)
    return items


def _is_copy(item: Item, other: Item) -> bool:
    if item.size != other.size or item.kept.row.unit != other.kept.row.unit:
        return False
    orders = zip((item, other), _closest_orders(item, other), strict=True)
    ours, theirs = (numbers_of(each.kept).transpose(order).tobytes() for each, order in orders)
    return ours == theirs


@cache
def _positions(size: int) -> Values:
    if size <= _SAMPLE:
        return np.arange(size)
    return np.random.default_rng(size).integers(size, size=_SAMPLE)


def item_of(kept: Kept) -> Item:
    values = numbers_of(kept)
    axes = tuple(range(values.ndim))
    orders = list(permutations(axes)) if values.ndim <= _MOST_AXES_TO_PERMUTE else [axes]
    taken = np.stack([values.transpose(each).flat[_positions(values.size)] for each in orders])
    samples = in_si(taken, kept)
    samples = np.nan_to_num(samples.real + samples.imag, nan=_NAN)
    return Item(kept, np.where(samples == _NAN, _NAN, samples.clip(-_INFINITY, _INFINITY)), orders)


def aligned(actual: Sequence[Item], expected: Sequence[Item]) -> list[Match]:
    """In the order of `actual`."""
    distances = _distances(actual, expected)
    # Each digit that two values share counts the same.
    cells = _best_path(-np.log(np.clip(distances / _RELATED, 1e-8, 1)))
    for row, column in cells:
        distances[row], distances[:, column] = np.inf, np.inf
    for row, own in enumerate(distances if expected else ()):
        if own[column := int(own.argmin())] < _ALL_BUT_EQUAL:
            cells.append((row, column))
            distances[:, column] = np.inf
    return [Match(i, j, _closest_orders(actual[i], expected[j])) for i, j in sorted(cells)]


def _gaps(ours: Values, theirs: Values) -> Values:
    """The root mean square of the difference, for each sample of ours and each of theirs."""
    return np.asarray(np.sqrt(np.square(ours[:, None] - theirs).mean(axis=2)))


def _distances(actual: Sequence[Item], expected: Sequence[Item]) -> Values:
    """The least for each two values, of which one may have its axes in another order."""
    distances = np.full((len(actual), len(expected)), np.inf, np.float32)
    columns = defaultdict[int, list[int]](list)
    for column, item in enumerate(expected):
        columns[item.size].append(column)
    for size, same_size in columns.items():
        every = np.concatenate([expected[each].samples for each in same_size])
        starts = np.cumsum([0, *(len(expected[each].samples) for each in same_size[:-1])])
        given = every[starts]
        # A scalar or a constant has no spread, so a hundredth of its size stands in.
        spreads = np.maximum(given.std(axis=1), np.abs(given).mean(axis=1) / 100)
        for row, item in enumerate(actual):
            if item.size == size:
                gaps = np.minimum(
                    _gaps(item.samples, given).min(axis=0),
                    np.minimum.reduceat(_gaps(item.samples[:1], every)[0], starts),
                )
                distances[row, same_size] = gaps / np.maximum(spreads, 1e-300)
    return distances


def _closest_orders(actual: Item, expected: Item) -> tuple[Index, Index]:
    gaps = _gaps(actual.samples, expected.samples)
    gaps[1:, 1:] = np.inf
    ours, theirs = divmod(int(gaps.argmin()), gaps.shape[1])
    return actual.orders[ours], expected.orders[theirs]


def _best_path(scores: Values) -> list[tuple[int, int]]:
    """The cells with the greatest total, each below and to the right of the one before."""
    best = np.zeros((len(scores) + 1, scores.shape[1] + 1))
    for row, gains in enumerate(scores):
        best[row + 1, 1:] = np.maximum.accumulate(np.maximum(best[row, 1:], best[row, :-1] + gains))
    path, (row, column) = [], scores.shape
    while row and column:
        if best[row, column] == best[row - 1, column]:
            row -= 1
        elif best[row, column] == best[row, column - 1]:
            column -= 1
        else:
            row, column = row - 1, column - 1
            path.append((row, column))
    return path[::-1]


def by_size(
    actual: Sequence[Item], expected: Sequence[Item], matches: Sequence[Match], position: int
) -> Match | None:
    """The first unpaired values of one size, related or not, just before `matches[position]`."""

    def gap(items: Sequence[Item], paired: list[int]) -> dict[int, int]:
        start = max(paired[:position], default=-1) + 1
        stop = paired[position] if position < len(paired) else len(items)
        first: dict[int, int] = {}
        for number in sorted(set(range(start, stop)) - set(paired)):
            first.setdefault(items[number].size, number)
        return first

    ours = gap(actual, [each.actual for each in matches])
    theirs = gap(expected, [each.expected for each in matches])
    cells = [(row, theirs[size]) for size, row in ours.items() if size in theirs]
    return next((Match(i, j, _closest_orders(actual[i], expected[j])) for i, j in cells), None)


def of_results(actual: Sequence[Item], expected: Sequence[Item]) -> tuple[list[Match], Row | None]:
    """Pairs two functions' results, related or not. One function may return more than the other.

    If both have results that are left over, the first of `actual` is given too.
    """
    matches = aligned(actual, expected)
    theirs = [n for n in range(len(expected)) if n not in {each.expected for each in matches}]
    ours = []
    for row in sorted(set(range(len(actual))) - {each.actual for each in matches}):
        if same_size := [n for n in theirs if expected[n].size == actual[row].size]:
            theirs.remove(column := same_size[0])
            matches.append(Match(row, column, _closest_orders(actual[row], expected[column])))
        else:
            ours.append(row)
    return matches, actual[ours[0]].kept.row if ours and theirs else None
