"""Finding the arrays in a container, whatever its size, depth or cycles."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import numpy as np

from arrayviz.arrays.brief import is_array, reason
from arrayviz.arrays.containers import children, is_container
from arrayviz.arrays.source import is_group

MOST_VISITS = 200_000
# Each member of a group takes a read of its file to describe.
_COST_OF_A_MEMBER = 40
_LONGEST_PATH = 400
_FEW_ROWS = 200
_PLAIN = frozenset({int, float, complex, bool, str, bytes, type(None), np.float64, np.int64})
_SEQUENCES = frozenset({list, tuple})


@dataclass(frozen=True)
class Remark:
    """Stands for something that the walk did not enter."""

    text: str


_NOT_ENTERED = _PLAIN | {Remark}


@dataclass(frozen=True)
class Entered:
    """A container with more than plain data in it, which is `Walk.found[start:stop]`."""

    path: str
    container: object
    depth: int
    start: int
    stop: int


@dataclass
class Walk:
    # Arrays, and between them the largest parts of the container that hold no array.
    found: list[tuple[str, object]] = field(default_factory=list)
    arrays: int = 0
    complete: bool = True
    # Each container comes after those inside it.
    entered: list[Entered] = field(default_factory=list)
    visits: int = 0


@dataclass(slots=True)
class _Level:
    path: str
    container: object
    remaining: Iterator[tuple[str, object]]
    found_before: int
    has_more_than_data: bool = False
    # How many visits each child counts for.
    cost: int = 1


def walk(
    root: object,
    name: str = "",
    children_of: Callable[[Any], Iterator[tuple[str, object]]] = children,
    stand_in_for: Callable[[Any], object] = lambda container: None,
) -> Walk:
    """The arrays in `root`, with paths that begin with `name`.

    A container for which `stand_in_for` gives something is not entered, and that is found in its
    place. The walk keeps its own stack, because recursion ends at 1,000 levels and JAX's crashes
    on a cycle.
    """
    result = Walk()
    stack = [_Level("", None, iter([(name, root)]), 0)]
    open_paths: dict[int, str] = {}

    def leave() -> None:
        level = stack.pop()
        del open_paths[id(level.container)]
        is_empty = result.complete and len(result.found) == level.found_before
        if is_empty and is_group(type(level.container)):
            # Its repr would say no more than where it is kept.
            result.found.append((level.path, Remark("an empty group")))
            stack[-1].has_more_than_data = True
        elif level.has_more_than_data:
            stack[-1].has_more_than_data = True
            span = level.found_before, len(result.found)
            result.entered.append(Entered(level.path, level.container, len(stack) - 1, *span))
        else:
            result.found[level.found_before :] = [(level.path, level.container)]

    def lazily(container: object) -> Iterator[tuple[str, object]]:
        yield from children_of(container)

    spent = 0
    while spent < MOST_VISITS:
        level = stack[-1]
        spent += level.cost
        result.visits += 1
        entry = _next_child(level)
        if entry is None:
            if len(stack) == 1:
                return result
            leave()
            continue
        step, child = entry
        path = _extended(level.path, step)
        found = child
        if is_array(child):
            result.arrays += 1
            level.has_more_than_data = True
        elif id(child) in open_paths:
            found = Remark(f"cycle back to {open_paths[id(child)] or 'the top'}")
        elif type(child) not in _NOT_ENTERED and is_container(type(child)):
            if (stand_in := stand_in_for(child)) is not None:
                found = stand_in
            elif not _plain_data(child):
                open_paths[id(child)] = path
                cost = _COST_OF_A_MEMBER if is_group(type(child)) else 1
                stack.append(_Level(path, child, lazily(child), len(result.found), cost=cost))
                continue
        level.has_more_than_data |= found is not child or type(child) is Remark
        result.found.append((path, found))
    result.complete = False
    while len(stack) > 1:
        stack[-1].has_more_than_data = True
        leave()
    return result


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
