"""Names that are really several tokens, typed with nothing between them."""

import re
from dataclasses import replace
from itertools import count

import astropy.units as u

from arrayviz.units.calculator.constants import IMAGINARY, constant_named
from arrayviz.units.calculator.names.scope import Meanings
from arrayviz.units.calculator.parsing import exponents
from arrayviz.units.calculator.parsing.calls import WITHOUT_BRACKETS
from arrayviz.units.calculator.parsing.tokens import Cursor, Token, scan
from arrayviz.units.vocabulary.names import ASTROPY, case_twins, is_rare, unit_named
from arrayviz.units.vocabulary.spellings import RUN_TOGETHER

# Units that are better known as products, where no number comes before them.
_PRODUCTS = ("mg", "ml", "mL", "pV", "Gm")


def split_letters(cursor: Cursor, token: Token) -> bool:
    """Takes apart `hc`, and `mgh` or `kT` if their letters are variables and constants."""
    text, meanings = token.text, token.value
    if meanings.is_value or not 2 <= len(text) <= 4 or not text.isalpha():
        return False
    if meanings.unit is not None and text not in ("kT", "as") and not is_rare(text):
        skipped = next(i for i in count() if cursor.back(i).kind not in ("TIMES", "OPEN"))
        before = cursor.back(skipped)
        is_unit = exponents.unit_at(before) is not None and not before.value.is_value
        if text not in _PRODUCTS or is_unit or before.kind in ("NUMBER", "TO", "END", "RAISED"):
            return False
    letters = [cursor.scope.meanings(letter)._replace(unit=None) for letter in text]
    has_variable = any(each.variable is not None for each in letters)
    is_amount = all(each.is_value and each.constant is not IMAGINARY for each in letters)
    if not is_amount or not (has_variable or text == "hc"):
        return False
    for i, (letter, each) in enumerate(zip(text, letters, strict=True), token.start):
        cursor.done.append(Token("NAME", letter, i, i + 1, token.spaced and i == token.start, each))
    return True


def split_symbols(cursor: Cursor, token: Token) -> bool:
    """Takes apart `Nm`, `kms-1` and `πr`."""
    text = token.text
    head = RUN_TOGETHER.get(re.split(r"\d", text)[0])
    if text[0] in "πħ" and not token.value.known:
        head = text[0]
    elif exponents.has_negative_exponent(cursor, 0):
        head = head or _first_of_two_symbols(text)
    if not head or token.value.is_value:
        return False
    middle = token.start + len(head)
    cursor.ahead.append(Token("NAME", text[len(head) :], middle, token.end))
    cursor.ahead.append(replace(token, text=head, end=middle, value=None))
    return True


def _first_of_two_symbols(name: str) -> str | None:
    """Before a negative exponent, `kJmol` is kJ mol, and `rads` is rad s and no plural."""
    match = re.fullmatch("(.+?)(s|h|mol|kg|[cd]?m|g|L|K)", name)
    is_known = unit_named(name) is not None
    if not match or ((name in ASTROPY or len(name) > 4) if is_known else case_twins(name)):
        return None
    unit = unit_named(match[1])
    if unit is None:
        return match[1] if match[1] in RUN_TOGETHER else None
    return None if match[2] == "s" and unit.is_equivalent(u.s, None) else match[1]


def split_at_digit(cursor: Cursor, token: Token) -> bool:
    """Takes apart `cm3`, `h30m`, `x4`, `ln2`, `j4` and `MeV/c2`."""
    match = re.fullmatch(r"(\D+)([0-9].*)", token.text)
    if not match:
        return False
    head, tail = match.groups()
    after_number = cursor.back().kind == "NUMBER"
    meanings = Meanings(unit=unit_named(head))
    if token.text == "c2" and cursor.back(1).text.endswith("eV"):
        meanings = Meanings(constant=constant_named("c"))
    takes_number = head in (*WITHOUT_BRACKETS, "j") or (head == "x" and after_number)
    if not meanings.known and not takes_number:
        return False
    middle = token.start + len(head)
    first = replace(token, text=head, end=middle, value=None)
    # As in 12h30m15.5s, the tail is the start of another number.
    sexagesimal = head in ("h", "d", "m", "min", "hr", "ft") and not token.spaced
    is_height = head == "ft" and len(cursor.back().text) == 1
    is_part = after_number and sexagesimal and (is_height or re.match(r"\d\d|\d[a-z]+$", tail))
    if takes_number or is_part:
        while cursor.ahead and not cursor.peek().spaced and cursor.peek().kind in ("DOT", "NUMBER"):
            tail += cursor.ahead.pop().text
        cursor.ahead += scan(" " * middle + tail, middle, middle + len(tail), lambda name: False)[
            ::-1
        ]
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
