"""Finding the arrays in a container, whatever its size, depth or cycles."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np

from arrayviz.arrays.brief import is_array, reason
from arrayviz.arrays.containers import children, is_container

MOST_VISITS = 200_000
_LONGEST_PATH = 400
_FEW_ROWS = 200
_PLAIN = frozenset({int, float, complex, bool, str, bytes, type(None), np.float64, np.int64})
_SEQUENCES = frozenset({list, tuple})


@dataclass(frozen=True)
class Remark:
    """Stands for something that the walk did not enter."""

    text: str


@dataclass
class Walk:
    # Arrays, and between them the largest parts of the container that hold no array.
    found: list[tuple[str, object]] = field(default_factory=list)
    arrays: int = 0
    complete: bool = True


@dataclass(slots=True)
class _Level:
    path: str
    container: object
    remaining: Iterator[tuple[str, object]]
    found_before: int
    has_more_than_data: bool = False


def walk(root: object, name: str = "") -> Walk:
    """Keeps its own stack, because recursion ends at 1,000 levels and JAX's crashes on a cycle."""
    result = Walk()
    stack = [_Level("", None, iter([(name, root)]), 0)]
    entered: dict[int, str] = {}
    for _ in range(MOST_VISITS):
        level = stack[-1]
        entry = _next_child(level)
        if entry is None:
            if len(stack) == 1:
                return result
            del entered[id(stack.pop().container)]
            if level.has_more_than_data:
                stack[-1].has_more_than_data = True
            else:
                result.found[level.found_before :] = [(level.path, level.container)]
            continue
        step, child = entry
        path = _extended(level.path, step)
        if is_array(child):
            result.arrays += 1
        elif id(child) in entered:
            child = Remark(f"cycle back to {entered[id(child)] or 'the top'}")
        elif type(child) not in _PLAIN and is_container(type(child)) and not _plain_data(child):
            entered[id(child)] = path
            stack.append(_Level(path, child, _lazily(child), len(result.found)))
            continue
        level.has_more_than_data |= is_array(child) or type(child) is Remark
        result.found.append((path, child))
    result.complete = False
    return result


def _lazily(container: object) -> Iterator[tuple[str, object]]:
    yield from children(container)


def _next_child(level: _Level) -> tuple[str, object] | None:
    try:
        return next(level.remaining, None)
    except Exception as error:
        return "", Remark(reason(error))


def _extended(path: str, step: str) -> str:
    path = path + step if path else step.removeprefix(".")
    half = _LONGEST_PATH // 2
    return path if len(path) <= _LONGEST_PATH else f"{path[:half]}…{path[-half:]}"


def _plain_data(container: Any) -> bool:
    """Rules out lists of numbers, and lists of rows or records of them, at C speed."""
    if type(container) is dict:
        container = container.values()
    elif type(container) not in _SEQUENCES:
        return False
    types = set(map(type, islice(container, MOST_VISITS)))
    if types <= _SEQUENCES or types == {dict}:
        rows = map(dict.values, container) if dict in types else container
        # A few long rows are entered, or the first would hide the arrays in the others.
        if len(container) <= _FEW_ROWS and sum(map(len, container)) > MOST_VISITS:
            return False
        types = set(map(type, islice(chain.from_iterable(rows), MOST_VISITS)))
    return types <= _PLAIN
