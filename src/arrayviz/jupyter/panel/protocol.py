"""The messages of the panel's comm.

A request is `{"id": 1, "type": "card", "params": {...}}`. Its reply has the same id and either a
`result` or an `error`. An event has an `event` and no reply.
"""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from types import UnionType
from typing import Any, TypeAlias, get_args, get_origin, get_type_hints

TARGET = "arrayviz.panel"
VERSION = 3

Json: TypeAlias = dict[str, Any]
# A variable's name, then the step to each child as `paths.named_children` spells it.
Path: TypeAlias = list[str]

_MOST_ITEMS = 1000
_LONGEST_TEXT = 10_000
_LARGEST_INTEGER = 2**53


class Refusal(ValueError):
    """A request that cannot be met, with the reason in the user's terms."""


@dataclass(frozen=True)
class Binary:
    """A result with buffers."""

    result: Json
    buffers: list[bytes] = field(default_factory=list)


def explained(error: BaseException | None) -> str:
    text = str(error) if isinstance(error, Refusal) else f"{type(error).__name__}: {error}"
    return text[:2000].encode(errors="backslashreplace").decode()


def call(handler: Callable[..., Any], params: object) -> Binary:
    """Calls `handler` with `params`, once they are seen to fit its annotations."""
    if not isinstance(params, dict):
        raise Refusal("The params of a request must be an object.")
    try:
        inspect.signature(handler).bind(**params)
    except TypeError as error:
        raise Refusal(f"Bad request: {str(error)[:200]}.") from None
    hints = _hints(getattr(handler, "__func__", handler))
    for name, value in params.items():
        if not _fits(value, hints[name]):
            raise Refusal(f"Bad request: {name} is too large or has the wrong type.")
    result = handler(**params)
    return result if isinstance(result, Binary) else Binary(result)


_hints = cache(get_type_hints)


def _fits(value: Any, hint: Any) -> bool:
    if isinstance(hint, UnionType):
        return any(_fits(value, each) for each in get_args(hint))
    if type(value) is not (get_origin(hint) or hint):
        return False
    if isinstance(value, list):
        return len(value) <= _MOST_ITEMS and all(_fits(each, get_args(hint)[0]) for each in value)
    if isinstance(value, int):
        return abs(value) <= _LARGEST_INTEGER
    return not isinstance(value, str) or len(value) <= _LONGEST_TEXT


def has_no_arrays() -> bool:
    # Every array library imports NumPy.
    return "numpy" not in sys.modules
