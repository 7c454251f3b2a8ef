"""Exponents that have lost their superscript: `cm3`, `s-1`, `m(3/2)`."""

import re
from dataclasses import replace
from typing import Any

from arrayviz.units.calculator.errors import CalculatorError
from arrayviz.units.calculator.names.scope import Meanings
from arrayviz.units.calculator.parsing.tokens import Cursor, Token
from arrayviz.units.vocabulary import unit_named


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


def caret(cursor: Cursor, token: Token) -> None:
    """`Hz^1/2` has a root in it, but `x^1/2`, `AU^3/2` and Python's `Hz**1/2` may not."""
    cursor.done.append(token)
    sign = int(cursor.peek().text == "-")
    top, slash, bottom, following = (cursor.peek(sign + i) for i in range(4))
    fraction = top.text + slash.text + bottom.text
    if not re.fullmatch("1/[2-9]|[35]/2", fraction) or slash.spaced or bottom.spaced:
        return
    is_unit = unit_at(cursor.back(1)) is not None and in_unit(cursor, 1)
    # As in `10 m s^-1/2 s`.
    is_divisor = following.kind == "NAME" and not has_negative_exponent(cursor, sign + 4)
    if top.value == 1 and is_unit and token.text == "^" and not (sign and is_divisor):
        top.value, top.end = 1 / bottom.value, bottom.end
        del cursor.ahead[-3 - sign : -1 - sign]
    elif top.value == 1 or (is_unit and not is_divisor):
        power = "-" * sign + top.text
        raise CalculatorError(
            f"The {bottom.text} could divide the exponent or the quantity.",
            f"Write ^({power}/{bottom.text}) or ^{power} / {bottom.text}.",
            bottom,
        )


def hyphen(cursor: Cursor, token: Token) -> None:
    previous, following = cursor.back(), cursor.peek()
    unit = unit_at(previous)
    other = cursor.scope.meanings(following.text) if following.kind == "NAME" else Meanings()
    joins = not (token.spaced or following.spaced or other.is_value) and other.unit is not None
    if joins and previous.kind == "NUMBER" and len(cursor.done) == 1:
        # As in 10-year.
        return
    is_tight = following.kind == "NUMBER" and not (token.spaced or following.spaced)
    if is_tight and previous.text in ("'", "′", "ft") and cursor.peek(1).text in ('"', "″", "in"):
        cause = "This hyphen could join feet and inches, or subtract."
        raise CalculatorError(cause, "Remove it, or put spaces around it.", token)
    # As in 4π×10-7, and the 10-7W of a catalogue where a unit stands.
    is_scale = cursor.back(1).kind in ("NUMBER", "END", "TO") and not cursor.peek(1).spaced
    if is_tight and previous.text == "10" and (is_scale or cursor.back(2).text in ("π", "pi")):
        cursor.done.append(replace(token, kind="POWER", text="^"))
    if unit is None or following.spaced or previous.text == "%" or not in_unit(cursor):
        cursor.done.append(token)
    elif following.kind == "NUMBER" and is_exponent(cursor, token, unit):
        number = cursor.ahead.pop()
        raised = replace(token, kind="RAISED", end=number.end, value=-number.value)
        if cursor.peek().text == "/" and cursor.peek(1).text == "2" and not cursor.peek().spaced:
            cursor.ahead.pop()
            raised.end, raised.value = cursor.ahead.pop().end, raised.value / 2
        cursor.done.append(raised)
    elif not joins or unit.is_equivalent(other.unit):
        # Unlike the hyphen of kilowatt-hour.
        cursor.done.append(token)


def in_unit(cursor: Cursor, distance: int = 0) -> bool:
    """Whether the name so far back stands where a unit does, if it could also be a value."""
    before = cursor.back(distance + 1 + (cursor.back(distance + 1).text == "·"))
    placed = before.kind in ("NUMBER", "RAISED", "TO") or unit_at(before) is not None
    return placed or not cursor.back(distance).value.is_value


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
    other = unit_named(following.text) if following.kind == "NAME" else None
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
