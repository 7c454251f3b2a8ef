"""The parts of a container that hold no array: their text, and the NaN and inf among them."""

import cmath
import inspect
from collections import Counter
from collections.abc import Iterator, Set
from itertools import islice
from typing import Any, Literal

import numpy as np

from arrayviz.arrays import layers
from arrayviz.arrays.bad_values import BadValues
from arrayviz.arrays.brief import brief, is_array
from arrayviz.arrays.containers import children, is_container, key_step
from arrayviz.arrays.dtypes import has_statistics
from arrayviz.arrays.walk import MOST_VISITS, Remark

# Up to this many items and characters, a part gets its real repr, which has no limits of its own.
_MOST_ITEMS, _MOST_CHARACTERS = 2000, 100_000
# A repr of several lines becomes one line if that is no longer than this.
_ONE_LINE = 100
_NEVER_BAD: frozenset[type] = frozenset({int, bool, str, type(None)})


def text_of(obj: Any, *, in_full: bool = True) -> str:
    """As the repr prints it, unless it is huge or not wanted `in_full`."""
    if type(obj) is Remark:
        return obj.text
    if layers.is_layer(obj):
        return layers.label(obj, with_children=True)
    if issubclass(type(obj), np.number | np.bool_):
        return str(obj)
    try:
        if not in_full:
            return brief(obj)
        if not _is_small(obj):
            return brief(obj) + (f"  ({len(obj):,} items)" if type(obj) in (list, dict) else "")
        text = repr(obj)
        is_function = inspect.isroutine(obj) or (callable(obj) and " at 0x" in text)
        if is_function and hasattr(obj, "__name__"):
            text = f"<function {obj.__name__}>"
    except Exception:
        return brief(obj)
    joined = " ".join(map(str.strip, text.splitlines()))
    return joined if len(joined) <= _ONE_LINE else text[:_MOST_CHARACTERS]


def _is_small(obj: object) -> bool:
    characters = 0
    for count, (_, item) in enumerate(_items(obj, "")):
        characters += len(item) if type(item) in (str, bytes, set, frozenset) else 0
        if count > _MOST_ITEMS or characters > _MOST_CHARACTERS or is_array(item):
            return False
    return True


def bad_numbers(obj: object, path: str, *, numpy_only: bool = False) -> tuple[BadValues, ...]:
    """The NaN and inf in `obj`, among as many items as a walk looks at."""
    counts: Counter[Literal["NaN", "inf"]] = Counter()
    harmless = _NEVER_BAD | {float} if numpy_only else _NEVER_BAD
    firsts: dict[str, str] = {}
    try:
        for where, item in islice(_items(obj, path, harmless), MOST_VISITS):
            if _is_number(item, numpy_only) and not cmath.isfinite(number := complex(item)):
                kind: Literal["NaN", "inf"] = "NaN" if cmath.isnan(number) else "inf"
                counts[kind] += 1
                firsts.setdefault(kind, where)
    except Exception:
        # What was found before a broken container still holds.
        pass
    return tuple(BadValues(kind, count, firsts[kind]) for kind, count in counts.items())


def _is_number(item: Any, numpy_only: bool) -> bool:
    if issubclass(type(item), np.generic):
        return has_statistics(item.dtype.name) and item.dtype.kind not in "mM"
    return not numpy_only and issubclass(type(item), float | complex)


def _items(root: object, path: str, skipped: Set[type] = frozenset()) -> Iterator[tuple[str, Any]]:
    """`root` and everything in it, with paths. Lists of `skipped` types only are not entered."""
    stack: list[tuple[str, Iterator[tuple[str, Any]]]] = [("", iter([(path, root)]))]
    while stack:
        above, remaining = stack[-1]
        if (entry := next(remaining, None)) is None:
            stack.pop()
            continue
        step, item = entry
        where = above + step if above else step.removeprefix(".")
        yield where, item
        cls = type(item)
        if cls in _NEVER_BAD or is_array(item):
            continue
        if skipped and cls in (list, tuple) and set(map(type, item[:MOST_VISITS])) <= skipped:
            continue
        if issubclass(cls, np.void):
            names = item.dtype.names or ()
            stack.append((where, iter([(key_step(name), item[name]) for name in names])))
        elif is_container(cls):
            stack.append((where[-200:], children(item)))
