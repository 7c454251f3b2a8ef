"""Functions as textbooks write them: `sin 30°`, `sin^2(x)`, `ln2`."""

from dataclasses import replace

import astropy.units as u

from arrayviz.units.calculator.errors import CalculatorError
from arrayviz.units.calculator.parsing.tokens import Cursor, Token
from arrayviz.units.vocabulary import unit_named

_TRIGONOMETRIC = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
WITHOUT_BRACKETS = frozenset(
    {*_TRIGONOMETRIC, "asin", "acos", "atan", "arcsin", "arccos", "arctan"}
    | {"cot", "csc", "ln", "log", "log2", "log10", "exp", "sqrt", "cbrt"}
)


def bracketed(cursor: Cursor, name: Token) -> bool:
    """Rewrites what is ahead as the name, its argument in brackets, and then any power."""
    word = name.text.lower()
    power = _power(cursor)
    if power and power.value == -1 and word in _TRIGONOMETRIC:
        word, power = f"arc{word}", None
    if cursor.peek().kind == "OPEN":
        argument = [cursor.ahead.pop() for _ in range(_bracket_length(cursor))]
    elif argument := _bare_argument(cursor, name):
        opener = Token("OPEN", "(", argument[0].start, argument[0].start)
        argument = [opener, *argument, Token("CLOSE", ")", argument[-1].end, argument[-1].end)]
    else:
        return False
    after = [replace(power, start=argument[-1].end, end=argument[-1].end)] if power else []
    cursor.ahead += [*argument, *after][::-1]
    cursor.done.append(replace(name, kind="FUNCTION", text=word))
    return True


def _power(cursor: Cursor) -> Token | None:
    """Takes the `²` or `^-1` that follows a function's name."""
    if cursor.peek().kind == "RAISED":
        return cursor.ahead.pop()
    is_negative = cursor.peek(1).text == "-"
    if cursor.peek().kind != "POWER" or cursor.peek(1 + is_negative).kind != "NUMBER":
        return None
    number = [cursor.ahead.pop() for _ in range(2 + is_negative)][-1]
    return replace(number, kind="RAISED", value=-number.value if is_negative else number.value)


def _bracket_length(cursor: Cursor) -> int:
    depth = length = 0
    while depth or not length:
        depth += {"OPEN": 1, "CLOSE": -1}.get(cursor.peek(length).kind, 0)
        length += 1
    return length


def _bare_argument(cursor: Cursor, name: Token) -> list[Token]:
    """One number, with its unit if that is an angle, or one name. Anything more is unclear."""
    signs = int(cursor.peek().text == "-")
    first, second = cursor.peek(signs), cursor.peek(signs + 1)
    if first.kind not in ("NUMBER", "NAME"):
        return []
    unit = unit_named(second.text) if (first.kind, second.kind) == ("NUMBER", "NAME") else None
    is_angle = unit is not None and unit.is_equivalent(u.rad, None)
    argument = [cursor.ahead.pop() for _ in range(signs + 1 + is_angle)]
    following = cursor.peek()
    word = following.text.lower()
    is_fraction = word == "/" and not following.spaced and cursor.peek(1).kind == "NUMBER"
    is_factor = following.kind in ("NAME", "NUMBER", "OPEN") and word not in (
        *WITHOUT_BRACKETS,
        *("to", "in", "per", "times", "plus", "minus", "over"),
    )
    if following.kind in ("POWER", "RAISED") or (is_fraction and not is_angle) or is_factor:
        raise CalculatorError(
            f"It is not clear where the argument of {name.text} ends.",
            f"Put it in brackets: {name.text}(…).",
            following,
        )
    return argument
