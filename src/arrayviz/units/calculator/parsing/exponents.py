"""Exponents that have lost their superscript: `cm3`, `s-1`, `m(3/2)`."""

import re
from dataclasses import replace
from typing import Any

from arrayviz.units.calculator.names import catalogue
from arrayviz.units.calculator.names.scope import Meanings
from arrayviz.units.calculator.parsing.tokens import Cursor, Token


def is_exponent_likely(cursor: Cursor, symbol: str) -> bool:
    """`5 m2` is an area, but the `m2` of `G m1 m2` or `T2 - T1` is a missing variable."""
    distance = 0
    while cursor.back(distance).kind in ("TIMES", "OPEN"):
        distance += 1
    previous = cursor.back(distance)
    if previous.kind == "NAME" and previous.value.constant and previous.text not in "gh":
        return len(symbol) > 1
    placed = previous.kind in ("NUMBER", "TO", "RAISED", "END", "NAME", "CLOSE", "FUNCTION")
    return len(symbol) > 1 or placed


def bracketed_exponent(cursor: Cursor, token: Token) -> None:
    """astropy prints a fractional power as `m(3/2)`."""
    if token.value.is_value or cursor.peek().text != "(" or cursor.peek().spaced:
        return
    inside = [cursor.peek(i) for i in range(6)]
    match = re.match(r"\((-?\d+)/([1-9]\d*)\)", "".join(each.text for each in inside))
    if match:
        last = [cursor.ahead.pop() for _ in range(5 + ("-" in match[1]))][-1]
        power = int(match[1]) / int(match[2])
        cursor.done.append(Token("RAISED", match[0], token.end, last.end, value=power))


def hyphen(cursor: Cursor, token: Token) -> None:
    previous, following = cursor.back(), cursor.peek()
    unit = unit_at(previous)
    if (
        unit is None
        or following.spaced
        or previous.text == "%"
        or not in_unit(
            cursor,
        )
    ):
        cursor.done.append(token)
    elif following.kind == "NUMBER" and is_exponent(cursor, token, unit):
        number = cursor.ahead.pop()
        raised = replace(token, kind="RAISED", end=number.end, value=-number.value)
        if cursor.peek().text == "/" and cursor.peek(1).text == "2" and not cursor.peek().spaced:
            cursor.ahead.pop()
            raised.end, raised.value = cursor.ahead.pop().end, raised.value / 2
        cursor.done.append(raised)
    else:
        other = cursor.scope.meanings(following.text) if following.kind == "NAME" else Meanings()
        # As in kilowatt-hour.
        joins = not token.spaced and other.unit is not None and not other.is_value
        if not joins or unit.is_equivalent(other.unit):
            cursor.done.append(token)


def in_unit(cursor: Cursor) -> bool:
    """Whether the last name stands where a unit does, if it could also be something else."""
    before = cursor.back(2) if cursor.back(1).text == "·" else cursor.back(1)
    placed = before.kind in ("NUMBER", "RAISED", "TO") or unit_at(before) is not None
    return placed or not cursor.back().value.is_value


def is_exponent(cursor: Cursor, sign: Token, unit: Any) -> bool:
    """Tells `km s-1` from `5 km-1 m` and `3 m/s-2 m/s`."""
    if not re.fullmatch(r"[1-9]\.?", cursor.peek().text) or cursor.back(1).text in ("/", "per"):
        return False
    run = [unit]
    while unit_at(cursor.back(len(run))) is not None or cursor.back(len(run)).kind == "RAISED":
        run.append(unit_at(cursor.back(len(run))))
    if sign.spaced and len(run) == 1:
        return False
    following = cursor.peek(1)
    other = catalogue.unit_named(following.text) if following.kind == "NAME" else None
    if other is None or has_negative_exponent(cursor, 2):
        return True
    return not any(each is not None and other.is_equivalent(each) for each in (unit, run[-1]))


def has_negative_exponent(cursor: Cursor, distance: int) -> bool:
    first, second = cursor.peek(distance), cursor.peek(distance + 1)
    if first.kind == "RAISED":
        return bool(first.value < 0)
    if first.kind == "POWER":
        return "-" in (second.text, cursor.peek(distance + 2).text)
    return first.text == "-" and second.kind == "NUMBER" and not second.spaced


def unit_at(token: Token) -> Any:
    """The unit that a rewritten token can mean, or None."""
    return token.value.unit if token.kind == "NAME" and token.value else None
