"""Quantities written in parts: 5 ft 11 in, 1h30m, 12° 30′ 15″."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import astropy.units as u

from arrayviz.units.calculator.ambiguity.choices import Choices, Doubt
from arrayviz.units.calculator.errors import CalculatorError
from arrayviz.units.calculator.names import spellings
from arrayviz.units.calculator.tree import Factor, Node, binary
from arrayviz.units.vocabulary import unit_named

_TIME = {"d": u.d, "h": u.h, "m": u.min, "s": u.s}
_HOURS = {"h": u.hourangle, "m": 15 * u.arcmin, "s": 15 * u.arcsec}
_DEGREES = {"d": u.deg, "m": u.arcmin, "s": u.arcsec}


def with_parts(factors: Sequence[Factor], choices: Choices) -> list[Factor]:
    """The factors, with each quantity that is in parts made into one."""
    result: list[Factor] = []
    i = 0
    while i < len(factors):
        parts = _parts(factors[i:]) if len(factors) - i >= 4 else []
        units = _units([name for _, name in parts], choices) if len(parts) > 1 else None
        if units is None:
            result.append(factors[i])
            i += 1
            continue
        terms = tuple(_term(*part, unit) for part, unit in zip(parts, units, strict=True))
        total = Node("parts", "", terms[0].start, terms[-1].end, terms)
        # The sign is that of the whole: -12° 30′ is -12.5°.
        first = factors[i].node
        result.append(
            factors[i]._replace(node=total if first is first.base else _signed(first, total))
        )
        i += 2 * len(parts)
    return result


def _signed(sign: Node, total: Node) -> Node:
    return replace(sign, end=total.end, children=(total,))


def _term(number: Node, name: Node, unit: Any) -> Node:
    if isinstance(unit, u.Quantity):
        number, unit = replace(number, value=number.value * float(unit.value)), unit.unit
    return binary("", number, replace(name, kind="unit", value=unit))


def _parts(factors: Sequence[Factor]) -> list[tuple[Node, Node]]:
    parts: list[tuple[Node, Node]] = []
    for count, name in zip(factors[::2], factors[1::2], strict=False):
        number = count.node.children[0] if count.node.kind == "unary" else count.node
        is_unit = name.node.kind == "name" and name.node.value.unit is not None
        if number.kind != "number" or not is_unit or name.operator or (parts and count.operator):
            break
        parts.append((number, name.node))
    return parts


def _units(names: list[Node], choices: Choices) -> list[Any] | None:
    """The unit of each part, or None if the parts do not add up."""
    whole = binary("", names[0], names[-1])
    letters = [name.text for name in names]
    written = "".join(letter if len(letter) == 1 else "?" for letter in letters)
    if written in ("hm", "hms"):
        return choices.pick(
            whole, Doubt.SURELY, *([table[k] for k in letters] for table in (_TIME, _HOURS))
        )
    if written in ("dm", "dms"):
        return choices.pick(
            whole, Doubt.SURELY, *([table[k] for k in letters] for table in (_DEGREES, _TIME))
        )
    if written in ("dhm", "dhms"):
        return [_TIME[letter] for letter in letters]
    if written == "ms":
        raise CalculatorError(
            "Before seconds, m could be minutes or meters.",
            "Write min for minutes, or put * between the two quantities.",
            names[0],
        )
    if [name.value.unit for name in names] == [u.deg, u.min, u.s][: len(names)]:
        return [*_DEGREES.values()][: len(names)]
    options = [[_unit(name, second) for name in names] for second in (False, True)]
    fitting = [units for units in options if _descend(units)]
    if fitting:
        distinct = fitting[:1] if fitting[0] == fitting[-1] else fitting
        doubt = Doubt.EITHER if letters[0] in spellings.EITHER else Doubt.SURELY
        return choices.pick(whole, doubt, *distinct)
    if options[0][0].is_equivalent(options[0][1]):
        cause = "An operator is missing between these two quantities."
        raise CalculatorError(cause, "Put + or * between them.", names[0], names[1])
    return None


def _unit(name: Node, second: bool) -> Any:
    if name.text in spellings.EITHER:
        return unit_named(spellings.EITHER[name.text][second])
    if second and name.text in "′″":
        return unit_named(spellings.SECOND_MEANINGS[name.text])
    return name.value.unit


def _descend(units: list[Any]) -> bool:
    if not all(isinstance(unit, u.UnitBase) for unit in units):
        return False
    return all(a.is_equivalent(b, None) and a.to(b) > 1 for a, b in pairwise(units))
