"""The rows of the list of variables, their badges and their cards."""

import weakref
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

from arrayviz.arrays.brief import is_array, reason
from arrayviz.arrays.dtypes import has_statistics
from arrayviz.arrays.inspection import record_of
from arrayviz.arrays.memory import bytes_by_device
from arrayviz.arrays.records import Summary
from arrayviz.arrays.source import Source, source_of
from arrayviz.arrays.summaries import Depth, summarise
from arrayviz.arrays.walk import MOST_VISITS, walk
from arrayviz.jupyter.panel.paths import named_children
from arrayviz.jupyter.panel.protocol import Json, Path, Refusal
from arrayviz.render import numbers
from arrayviz.render.arrays import labels
from arrayviz.render.display import as_html

_IMMUTABLE = frozenset({"jax"})
# Unasked, no more elements than these are read for a row. A mutable one is read after each cell.
_MOST_SCANNED, _MOST_SCANNED_MUTABLE = 2**27, 2**22
_MOST_CHILDREN = 20_000


def arrays_in(value: object) -> tuple[list[object], bool]:
    """The arrays that `value` is or holds, and whether those are all of them."""
    try:
        if is_array(value):
            return [value], True
        walked = walk(value)
    except Exception:
        return [], True
    return [each for _, each in walked.found if is_array(each)], walked.complete


def row_of(name: str, value: object, arrays: Sequence[object], complete: bool) -> Json:
    row = {"name": name, "shape": "", "dtype": "", "unit": None, "device": "", "nbytes": 0}
    row |= {"size": "", "note": "", "expands": False, "viewable": False, "mutable": False}
    try:
        sources = list(map(source_of, arrays))
    except Exception as error:
        return row | {"note": reason(error)}
    devices = {device: None for each in sources for device in each.summary.placement.devices}
    row |= {"device": labels.devices_label(list(devices)), "mutable": _is_mutable(sources)}
    if is_array(value):
        return row | _array_columns(sources[0])
    nbytes = sum(bytes_by_device(sources).values())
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
        "shape": numbers.shape(summary.shape),
        "dtype": labels.dtype_label(summary),
        "unit": None if summary.unit is None else labels.unit_label(summary),
        "nbytes": summary.nbytes,
        "size": numbers.size(summary.nbytes),
        "note": (summary.kind or "unread") if source.parts is None else "",
        "expands": bool(source.fields),
        "viewable": source.parts is not None,
    }


def _is_mutable(sources: Sequence[Source]) -> bool:
    return any(each.summary.library not in _IMMUTABLE and not each.lazy for each in sources)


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
    size = sum(each.summary.size for each in sources if has_statistics(each.summary.dtype))
    if not complete or size > (_MOST_SCANNED_MUTABLE if _is_mutable(sources) else _MOST_SCANNED):
        return None
    if len(sources) == 1:
        return _badges(summarise(sources[0], Depth.STATISTICS))
    return _badges(record_of(arrays, Depth.STATISTICS))


def card_of(value: object) -> Json:
    if (record := record_of(value)) is None:
        raise Refusal(f"This is now a {type(value).__name__}, with no array in it.")
    return {"html": as_html(record), "badges": _badges(record)}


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
