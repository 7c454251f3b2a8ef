"""The variables of an expression, as they are on another device."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from arrayviz.arrays.brief import is_array
from arrayviz.arrays.walk import walk
from arrayviz.jupyter.panel.devices.library import Library, bare, is_ours
from arrayviz.jupyter.panel.protocol import Refusal


def moved(variables: Mapping[str, Any], targets: Mapping[Library, Any]) -> dict[str, Any]:
    """Only the containers and quantities around an array that moves are copied with it."""
    # One memo for them all, so that two names for an array still name one array.
    memo: dict[int, Any] = {}
    found = {}
    for name, value in variables.items():
        try:
            found[name] = _moved(value, targets, memo)
        except Exception as error:
            raise Refusal(f"{name} could not be moved. {type(error).__name__}: {error}") from None
    return found


def _moved(value: object, targets: Mapping[Library, Any], memo: dict[int, Any]) -> object:
    parts = [each for _, each in walk(value).found]
    parts += [each for library in targets for each in library.unlisted(value)]
    for part in parts:
        # The memo goes by id, and a pytree may make new children each time it is asked.
        memo.setdefault(id(memo), []).append(part)
        if id(part) not in memo:
            memo[id(part)] = _moved_array(part, targets, memo) if is_array(part) else part
    return value if all(memo[id(part)] is part for part in parts) else deepcopy(value, memo)


def _moved_array(array: object, targets: Mapping[Library, Any], memo: dict[int, Any]) -> object:
    inner = bare(array)
    for library, target in targets.items():
        if id(inner) not in memo and library.leaves([array]):
            memo[id(inner)] = library.moved(inner, target)
    if (copy := memo.get(id(inner), inner)) is inner:
        return array
    if not is_ours(array):
        return deepcopy(array, memo)
    from arrayviz.units.operands import split
    from arrayviz.units.tags import wrap

    return wrap(copy, split(array)[1])
