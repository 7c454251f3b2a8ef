"""What Tab offers."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from arrayviz.arrays.source import ClosedFile
from arrayviz.units.calculator.constants import (
    constant_named,
    constant_names,
)
from arrayviz.units.calculator.evaluation.conversion import EQUIVALENCIES
from arrayviz.units.calculator.evaluation.functions import FUNCTIONS
from arrayviz.units.calculator.kinds import kind_of
from arrayviz.units.calculator.names.members import has_members, members
from arrayviz.units.calculator.names.scope import Function, is_same_as_unit, is_usable
from arrayviz.units.calculator.parsing.tokens import NAME
from arrayviz.units.calculator.parsing.words import SYSTEMS
from arrayviz.units.vocabulary.names import long_name, normalised, unit_named, unit_names

_WORD = re.compile(rf"(?:{NAME}|°\w*)?$")
# A name, the dot or the bracket and quote after it, and the start of a column's name.
_OWNER = re.compile(rf"""({NAME})(\.(?=\w*$)|\[["'])([^"']*)$""")
_MOST = 100


class Completion(NamedTuple):
    """`text` replaces what lies between `start` and the cursor."""

    text: str
    start: int
    # "variable", "constant", "unit", "function" or "keyword".
    role: str
    detail: str = ""


def completions(
    text: str, cursor: int | None = None, namespace: Mapping[str, Any] | None = None
) -> list[Completion]:
    """The names that continue the word before the cursor, likeliest first. It computes nothing."""
    before = text[:cursor]
    line = before.rpartition("\n")[2][-200:]
    match = _WORD.search(line)
    word = match[0] if match else ""
    if "#" in line:
        return []
    if (owner := _OWNER.search(line)) and has_members(value := (namespace or {}).get(owner[1])):
        return _members(value, owner[2], owner[3], len(before))
    previous = line[: len(line) - len(word)].split()[-1:]
    found: dict[str, Completion] = {}
    for name, role in _names(word, previous[0] if previous else "", namespace or {}):
        if name.lower().startswith(word.lower()) and name not in found:
            found[name] = Completion(name, len(before) - len(word), role)
    ranked = sorted(
        found.values(),
        key=lambda each: (not each.text.startswith(word), each.role != "variable", len(each.text)),
    )
    return [each._replace(detail=_detail(each)) for each in ranked[:_MOST]]


def _members(owner: object, opener: str, typed: str, cursor: int) -> list[Completion]:
    try:
        names = [name for name in members(owner) if name.lower().startswith(typed.lower())]
    except ClosedFile:
        return []
    closer = f"{opener[1]}]" if opener != "." else ""
    usable = (name for name in names if closer or name.isidentifier())
    return [Completion(name + closer, cursor - len(typed), "variable") for name in usable][:_MOST]


def _names(word: str, previous: str, namespace: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    if previous in ("with", "using"):
        yield from ((name, "keyword") for name in EQUIVALENCIES)
        return
    if previous in ("to", "in", "->"):
        yield from ((name, "keyword") for name in SYSTEMS)
    for name, value in list(namespace.items()):
        is_variable = is_usable(value) or has_members(value)
        if isinstance(name, str) and not name.startswith("_") and is_variable:
            yield name, "variable"
        elif isinstance(value, Function):
            yield name, "function"
    if word:
        yield from ((name, "constant") for name in constant_names() if not is_same_as_unit(name))
        yield from ((name, "unit") for name in unit_names())
        yield from ((name, "function") for name in FUNCTIONS)


def _detail(completion: Completion) -> str:
    if completion.text == "H0":
        # Its value would import astropy's cosmology.
        return "Hubble constant"
    if completion.role == "constant" and (constant := constant_named(completion.text)):
        return constant.title
    if completion.role == "unit":
        unit = unit_named(normalised(completion.text))
        long = long_name(unit)
        return ", ".join(filter(None, (long * (long != completion.text), kind_of(unit))))
    return ""
