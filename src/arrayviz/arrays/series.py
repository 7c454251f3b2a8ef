"""Lists that have a number, or a record of numbers, for each step of a loop."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from arrayviz.arrays.brief import is_array
from arrayviz.arrays.containers import children, is_container, key_step
from arrayviz.arrays.fetching import read_ahead
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import Values
from arrayviz.arrays.source import Source, adapter_for, source_of

FEWEST_STEPS = 10
# A record with more numbers or levels than these is data, not the metrics of a step.
_MOST_COLUMNS, _MOST_IN_TUPLE, _DEEPEST = 64, 8, 3
_NUMBERS = (int, float, np.number, np.bool_)
_REAL = ("bool", "int", "uint", "float", "bfloat")


@dataclass(frozen=True)
class Series:
    """What one key has at each step: masked where it has nothing, or objects if it has text."""

    values: Values
    unit: str | None
    # Of the 0-d arrays that the values were in.
    sources: Sequence[Source]


class _NoSeries(Exception):
    pass


def series_in(container: Any) -> dict[str, Series] | None:
    """By the path from a step to it, each series in `container`. None if it is no such list."""
    if type(container) not in (list, tuple, deque) or len(container) < FEWEST_STEPS:
        return None
    try:
        # The two ends rule out a long list of token numbers, or of large arrays, at once.
        ends = _all_series([container[0], container[-1]]).values()
        if any(each.sources or "float" in each.values.dtype.name for each in ends):
            return _all_series(list(container))
    except Exception:
        # Also a step that cannot be read, which says why once it has a row of its own.
        pass
    return None


def _all_series(steps: list[Any]) -> dict[str, Series]:
    return {path: _series(items) for path, items in _columns(steps, 0).items()}


def _columns(items: list[Any], depth: int) -> dict[str, list[Any]]:
    types: set[Any] = set(map(type, items)) - {type(None)}
    if all(issubclass(cls, (*_NUMBERS, str)) or adapter_for(cls) for cls in types):
        if is_array(items[0]) and source_of(items[0]).summary.shape:
            raise _NoSeries
        return {"": items}
    if depth == _DEEPEST or any(adapter_for(cls) or not is_container(cls) for cls in types):
        raise _NoSeries
    if types & {list, tuple} and max(map(len, filter(None, items)), default=0) > _MOST_IN_TUPLE:
        raise _NoSeries
    are_dicts = types == {dict}
    records = [
        {} if item is None else item if are_dicts else dict(children(item)) for item in items
    ]
    keys = dict.fromkeys(chain.from_iterable(records))
    columns: dict[str, list[Any]] = {}
    for key in keys:
        step = key_step(key) if are_dicts else key
        inner = _columns([record.get(key) for record in records], depth + 1)
        columns |= {step + rest: column for rest, column in inner.items()}
        if len(columns) > _MOST_COLUMNS:
            raise _NoSeries
    return columns


def _series(items: list[Any]) -> Series:
    types = set(map(type, items))
    if all(issubclass(cls, str | None) for cls in types):
        return Series(np.array(items, object), None, ())
    present = [item for item in items if item is not None]
    sources: list[Source] = []
    units: set[str | None] = {None}
    if not all(issubclass(cls, _NUMBERS) for cls in types - {type(None)}):
        read = [source_of(item) if is_array(item) else None for item in present]
        sources = [source for source in read if source]
        units = {source.summary.unit if source else None for source in read}
        if any(source.summary.shape for source in sources):
            raise _NoSeries
        numbers = map(_number, read_ahead(sources, with_statistics=False))
        present = [
            next(numbers) if source else item for source, item in zip(read, present, strict=True)
        ]
    values = np.array(present)
    if len(units) > 1 or not values.dtype.name.startswith(_REAL):
        raise _NoSeries
    if len(present) < len(items):
        missing = np.array([item is None for item in items])
        spread = np.zeros(len(items), values.dtype)
        spread[~missing] = values
        values = np.ma.MaskedArray(spread, missing)
    return Series(values, units.pop(), sources)


def _number(source: Source) -> object:
    if source.lazy or source.parts is None:
        raise _NoSeries
    value = Reader(source).whole()
    if np.ma.is_masked(value):
        raise _NoSeries
    return value[()]
