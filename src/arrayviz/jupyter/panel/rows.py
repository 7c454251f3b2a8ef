"""The rows of the list of variables, their badges and their cards."""

import weakref
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from arrayviz.arrays.brief import is_array, reason
from arrayviz.arrays.dtypes import has_statistics
from arrayviz.arrays.inspection import record_of
from arrayviz.arrays.memory import bytes_by_device
from arrayviz.arrays.records import UNKNOWN, Summary
from arrayviz.arrays.source import CLOSED, Source, is_group, source_of
from arrayviz.arrays.summaries import Depth, source_or_excuse, summarise
from arrayviz.arrays.walk import MOST_VISITS, walk
from arrayviz.jupyter.panel.paths import named_children
from arrayviz.jupyter.panel.protocol import Json, Path, Refusal
from arrayviz.jupyter.panel.tables import has_rows
from arrayviz.render import numbers
from arrayviz.render.arrays import labels
from arrayviz.render.display import as_html

_IMMUTABLE = frozenset({"jax"})
# Unasked, no more elements than these are read for a row. A mutable one is read after each cell.
_MOST_SCANNED, _MOST_SCANNED_MUTABLE = 2**27, 2**22
_MOST_CHILDREN = 20_000


def arrays_in(value: object, enters_groups: bool = True) -> tuple[list[object], bool]:
    """The arrays that `value` is or holds, and whether those are all of them.

    A group, such as an open file, makes its members anew each time. If it is not entered, it is
    listed in their place.
    """
    try:
        if is_array(value):
            return [value], True
        walked = walk(value) if enters_groups else walk(value, stand_in_for=if_group)
        found = (each for _, each in walked.found)
        kept = [
            each for each in found if is_array(each) or (not enters_groups and is_group(type(each)))
        ]
    except Exception:
        return [], True
    return kept, walked.complete


def if_group(container: object) -> object:
    return container if is_group(type(container)) else None


def is_elsewhere(source: Source) -> bool:
    """Whether the values are in a file or in Dask. A small file is not lazy, since it is quick."""
    return source.lazy or "on disk" in source.summary.traits


def holds_lazy(value: object) -> bool:
    """Whether it has values that a card leaves unread until the user asks."""
    return any(source_or_excuse(each).lazy for each in arrays_in(value)[0])


def row_of(name: str, value: object, arrays: Sequence[object], complete: bool) -> Json:
    row = {"name": name, "shape": "", "dtype": "", "unit": None, "device": "", "nbytes": 0}
    row |= {"size": "", "note": "", "expands": False, "viewable": False, "mutable": False}
    row["lazy"] = False
    try:
        sources = list(map(source_of, arrays))
    except Exception as error:
        return row | {"note": reason(error)}
    devices = {device: None for each in sources for device in each.summary.placement.devices}
    row |= {"device": labels.devices_label(list(devices)), "mutable": _is_mutable(sources)}
    row["lazy"] = any(map(is_elsewhere, sources))
    if is_array(value):
        return row | _array_columns(sources[0])
    nbytes = sum(bytes_by_device(sources).values())
    nbytes += sum(
        each.summary.nbytes
        for each in sources
        if not each.summary.placement.shards and is_elsewhere(each)
    )
    more = "" if complete else "≥ "
    return row | {
        "shape": more + numbers.counted(len(arrays), "array"),
        "dtype": type(value).__name__,
        "nbytes": nbytes,
        "size": more + numbers.size(nbytes),
        "expands": True,
    }


def _array_columns(source: Source) -> Json:
    summary = source.summary
    return {
        "shape": labels.table_size(summary) if summary.is_table else labels.shape_label(summary),
        "dtype": _dtype_column(summary),
        "unit": None if summary.unit is None else labels.unit_label(summary),
        "nbytes": summary.nbytes,
        "size": numbers.size(summary.nbytes),
        "note": _note(source),
        "expands": bool(source.fields),
        "viewable": source.parts is not None or has_rows(source),
    }


def _dtype_column(summary: Summary) -> str:
    if summary.is_table or summary.dtype == UNKNOWN:
        return summary.kind
    return "sparse " * (summary.stored is not None) + labels.dtype_label(summary)


def _note(source: Source) -> str:
    summary = source.summary
    if summary.unread == CLOSED:
        return "closed"
    if source.parts is None and not summary.is_table:
        return "no values" if summary.dtype == UNKNOWN else summary.kind or "unread"
    return "unknown unit" if summary.unit_error else ""


def _is_mutable(sources: Sequence[Source]) -> bool:
    return any(
        each.summary.library not in _IMMUTABLE and not is_elsewhere(each) for each in sources
    )


def immutable_references(arrays: Sequence[object]) -> list["weakref.ref[Any]"]:
    """A reference to each of `arrays`, or none at all if any could be edited in place."""
    if not all(type(each).__weakrefoffset__ for each in arrays):
        return []
    sources = list(map(source_of, arrays))
    is_fixed = not _is_mutable(sources) and all(each.parts for each in sources)
    return list(map(weakref.ref, arrays)) if is_fixed else []


def child_rows(parent: object, limit: int) -> Json:
    limit = max(0, min(limit, _MOST_CHILDREN))
    found = (
        row_of(step, child, *held)
        for step, child in islice(named_children(parent), MOST_VISITS)
        if (held := arrays_in(child))[0]
    )
    rows = list(islice(found, limit + 1))
    return {"rows": rows[:limit], "more": len(rows) > limit}


def badges_of(at: Callable[[Path], object], path: Path) -> Json | None:
    """None if the values were not read."""
    try:
        arrays, complete = arrays_in(at(path))
        sources = list(map(source_of, arrays))
    except Exception:
        return None
    sources = [each for each in sources if not is_elsewhere(each)]
    most = _MOST_SCANNED_MUTABLE if _is_mutable(sources) else _MOST_SCANNED
    if not complete or sum(map(_elements_to_scan, sources)) > most:
        return None
    if len(sources) == 1:
        return _badges(summarise(sources[0], Depth.STATISTICS))
    return _badges(record_of(sources, Depth.STATISTICS))


def _elements_to_scan(source: Source) -> int:
    summary = source.summary
    if summary.stored is not None:
        return summary.stored
    return summary.size * (len(source.fields) or has_statistics(summary.dtype))


def card_of(value: object, read: bool = False) -> Json:
    if (record := record_of(value, Depth.COMPUTED if read else Depth.PICTURES)) is None:
        raise Refusal(f"This is now a {type(value).__name__}, with no array in it.")
    sources = list(map(source_or_excuse, arrays_in(value)[0]))
    lazy = not read and any(each.lazy for each in sources)
    badges = _badges(record) | {"read": not lazy and any(map(is_elsewhere, sources))}
    return {"html": as_html(record), "lazy": lazy, "badges": badges}


def _badges(record: object) -> Json:
    pending, stats = [record], []
    while pending:
        each = pending.pop()
        leaves = each.fields if isinstance(each, Summary) else getattr(each, "leaves", ())
        pending += [leaf.summary for leaf in leaves if leaf.summary]
        stats += [each.stats] if isinstance(each, Summary) and each.stats else []
    return {
        "nan": sum(each.nan for each in stats),
        "inf": sum(each.inf for each in stats),
        # It differs once the values have been edited in place.
        "digest": hex(hash(tuple(stats))),
        "value": _only_value(record),
    }


def _only_value(record: object) -> str | None:
    """The number in an array of one, such as a loss."""
    if not isinstance(record, Summary) or record.size != 1 or not record.stats:
        return None
    is_real = record.dtype.startswith(("float", "bfloat", "int", "uint"))
    return numbers.number(record.stats.min) if is_real and record.stats.min is not None else None
