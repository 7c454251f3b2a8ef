"""Names that are really several tokens, typed with nothing between them."""

import re
from dataclasses import replace

from arrayviz.units.calculator.names import catalogue, spellings
from arrayviz.units.calculator.names.scope import Meanings
from arrayviz.units.calculator.parsing import exponents
from arrayviz.units.calculator.parsing.tokens import Cursor, Token, scan


def split_symbols(cursor: Cursor, token: Token) -> bool:
    """Takes apart `Nm`, `kms-1` and `πr`."""
    text = token.text
    head = spellings.RUN_TOGETHER.get(re.split(r"\d", text)[0])
    if text[0] in "πħ" and not token.value.known:
        head = text[0]
    elif exponents.has_negative_exponent(cursor, 0):
        head = head or catalogue.first_of_two_symbols(text)
    if not head or token.value.is_value:
        return False
    middle = token.start + len(head)
    cursor.ahead.append(Token("NAME", text[len(head) :], middle, token.end))
    cursor.ahead.append(replace(token, text=head, end=middle, value=None))
    return True


def split_at_digit(cursor: Cursor, token: Token) -> bool:
    """Takes apart `cm3`, `h30m`, `x4` and `MeV/c2`."""
    match = re.fullmatch(r"(\D+)([0-9].*)", token.text)
    if not match:
        return False
    head, tail = match.groups()
    after_number = cursor.back().kind == "NUMBER"
    meanings = Meanings(unit=catalogue.unit_named(head))
    if token.text == "c2" and cursor.back(1).text.endswith("eV"):
        meanings = Meanings(constant=catalogue.constant_named("c"))
    if not meanings.known and not (head == "x" and after_number):
        return False
    middle = token.start + len(head)
    first = replace(token, text=head, end=middle, value=None)
    # As in 12h30m15.5s, the tail is the start of another number.
    sexagesimal = head in ("h", "d", "m", "min", "hr", "ft") and not token.spaced
    is_height = head == "ft" and len(cursor.back().text) == 1
    is_part = after_number and sexagesimal and (is_height or re.match(r"\d\d|\d[a-z]+$", tail))
    if head == "x" or is_part:
        while cursor.ahead and not cursor.peek().spaced and cursor.peek().kind in ("DOT", "NUMBER"):
            tail += cursor.ahead.pop().text
        cursor.ahead += scan(" " * middle + tail, middle, middle + len(tail), ())[::-1]
        cursor.ahead.append(first)
    elif re.match(r"[1-9](?!\d)", tail) and (
        meanings.constant or exponents.is_exponent_likely(cursor, head)
    ):
        if tail[1:]:
            cursor.ahead.append(Token("NAME", tail[1:], middle + 1, token.end))
        cursor.ahead.append(Token("RAISED", tail[0], middle, middle + 1, value=float(tail[0])))
        cursor.done.append(replace(first, value=meanings))
    else:
        return False
    return True
