"""Units that are not spelled as one word in the right case: `4.7k ohm`, `KM/S`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from arrayviz.units.calculator.errors import CalculatorError
from arrayviz.units.calculator.names.scope import Scope
from arrayviz.units.calculator.names.spellings import COUNT_LETTERS
from arrayviz.units.calculator.parsing.tokens import Cursor, Token
from arrayviz.units.calculator.records import Mark
from arrayviz.units.vocabulary import conventions
from arrayviz.units.vocabulary.names import PREFIX, is_rare, long_name, unit_named

_PREFIX_LETTERS = frozenset("pnμukM")
# The units before which people set a prefix letter apart.
_TAKE_LETTERS = ("Ohm", "Hz", "V", "W", "F", "eV", "Pa", "J", "cal", "byte", "bit")
_SYMBOL = r"[A-Za-z]+(?:(?:\^|\*\*)?-?\d)?"
_COMPOUND = re.compile(rf"(?:[A-Z]+ )?{_SYMBOL}(?:[/.]{_SYMBOL})+|(?:[A-Z]+\d? )+[A-Z]+-\d")


def joined(cursor: Cursor, token: Token) -> bool:
    """Joins a prefix to the unit after it, as in `kilo meters`, `4.7k ohm` and `7B tokens`."""
    text, distance = token.text, int(cursor.peek().text == "-" and len(token.text) > 1)
    rest = cursor.peek(distance)
    is_letter = len(text) == 1 and cursor.back().kind == "NUMBER"
    if rest.kind != "NAME" or not (is_letter or PREFIX.fullmatch(text)) or rest.text == "in":
        return False
    meanings = cursor.scope.meanings(rest.text)
    unit, is_variable = getattr(meanings.unit, "name", ""), cursor.scope.variable(text) is not None
    if not unit or (is_variable and (token.spaced or not is_letter)):
        return False
    if not is_letter:
        name = text + long_name(meanings.unit)
    elif text in COUNT_LETTERS and unit in ("token", "param"):
        count = cursor.done.pop()
        cursor.done.append(replace(count, value=count.value * COUNT_LETTERS[text], end=token.end))
        return True
    elif text in _PREFIX_LETTERS and unit in _TAKE_LETTERS and not meanings.is_value:
        name = text + unit
        if is_rare(name) or unit_named(name) is None:
            return False
        if is_variable:
            cause = f"{text} could be a prefix or your variable."
            raise CalculatorError(cause, f"Write {name}, or * before {text}.", token)
    else:
        return False
    del cursor.ahead[-1 - distance :]
    cursor.ahead.append(replace(token, text=name, end=rest.end))
    return True


def restore_case(line: str, tokens: list[Token], scope: Scope) -> None:
    """Respells the names of compound units as data files have them, such as `JY/BEAM`.

    A lone symbol in the wrong case is left to be refused, since it may be a mistyped variable.
    """
    for compound in _compounds(line, tokens):
        names = re.findall("[A-Za-z]+", compound[0])
        if any(scope.variable(name) is not None or name in ("G", "R", "c", "e") for name in names):
            continue
        try:
            spelled = conventions.respelled(compound[0], names)
        except ValueError as error:
            place = Mark(*compound.span())
            raise CalculatorError(str(error), "Write the one that you mean.", place) from None
        for token in tokens if spelled else ():
            if token.kind == "NAME" and compound.start() <= token.start < compound.end():
                letters = token.text.rstrip("0123456789")
                token.text = spelled.get(letters, letters) + token.text[len(letters) :]


def _compounds(line: str, tokens: list[Token]) -> Iterator[re.Match[str]]:
    """Those that stand where a unit does."""
    for before, token in pairwise(tokens):
        is_placed = before.kind in ("NUMBER", "END", "CLOSE", "TO") or before.text in ("to", "in")
        match = _COMPOUND.match(line, token.start) if is_placed and token.kind == "NAME" else None
        if match and not re.match(r"\w", line[match.end() :]):
            yield match
