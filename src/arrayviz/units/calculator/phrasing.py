"""Words and shorthands that depend on their neighbours: `in`, `per`, `square`, `s-1`."""

import re
from dataclasses import replace
from typing import Any

from arrayviz.units.calculator import spellings, suggestions, vocabulary
from arrayviz.units.calculator.conversion import EQUIVALENCIES
from arrayviz.units.calculator.errors import CalculatorError
from arrayviz.units.calculator.functions import FUNCTIONS, LOGARITHMIC_UNITS
from arrayviz.units.calculator.scanning import Token, scan
from arrayviz.units.calculator.scope import Meanings, Scope

_OPERATOR_WORDS = {
    "to": ("TO", "to"),
    "into": ("TO", "to"),
    "with": ("WITH", "with"),
    "using": ("WITH", "with"),
    "per": ("TIMES", "per"),
    "over": ("TIMES", "/"),
    "times": ("TIMES", "*"),
    "of": ("TIMES", "*"),
    "mod": ("TIMES", "mod"),
    "plus": ("SIGN", "+"),
    "and": ("SIGN", "and"),
    "minus": ("SIGN", "-"),
}
_POWER_BEFORE = {"square": 2, "sq": 2, "cubic": 3, "cu": 3, "inverse": -1, "reciprocal": -1}
_POWER_AFTER = {"squared": 2, "cubed": 3}
RESERVED = frozenset({"to", "in", "per", "with", "_"})
_MODULES = {
    **dict.fromkeys(("u", "units", "imperial"), "unit"),
    **dict.fromkeys(("const", "constants"), "constant"),
    **dict.fromkeys(("np", "jnp", "numpy", "math"), "function"),
}
_CALLED = {*FUNCTIONS, *EQUIVALENCIES}
_ENDS_OPERAND = ("NAME", "NUMBER", "CLOSE", "END", "RAISED", "ATTRIBUTE")
_STARTS_OPERAND = ("NAME", "NUMBER", "OPEN", "LIST", "ROOT")
_NOTHING = Token("", "", 0, 0, spaced=True)


def tokens_of(line: str, start: int, end: int, scope: Scope) -> list[Token]:
    """The tokens that the grammar takes. The value of a name is its `Meanings`."""
    return _Phrasing(scan(line, start, end, _CALLED), scope).run()


def _unit_of(token: Token) -> Any:
    return token.value.unit if token.kind == "NAME" and token.value else None


class _Phrasing:
    def __init__(self, tokens: list[Token], scope: Scope) -> None:
        self.ahead = tokens[::-1]
        self.done: list[Token] = []
        self.scope = scope

    def peek(self, distance: int = 0) -> Token:
        return self.ahead[-1 - distance] if distance < len(self.ahead) else _NOTHING

    def back(self, distance: int = 0) -> Token:
        return self.done[-1 - distance] if distance < len(self.done) else _NOTHING

    def run(self) -> list[Token]:
        while self.ahead:
            token = self.ahead.pop()
            if token.kind == "NAME":
                self.word(token)
            elif token.kind == "DOT":
                self.dot(token)
            elif token.kind == "SIGN" and token.text == "-":
                self.hyphen(token)
            else:
                self.other(token)
        return self.done

    def other(self, token: Token) -> None:
        previous = self.back()
        if token.kind == "LIST" and not token.spaced and previous.kind in _ENDS_OPERAND:
            is_unit = _unit_of(previous) is not None and previous.value.variable is None
            token.kind = "LIST" if is_unit or previous.kind == "NUMBER" else "INDEX"
        elif token.kind == "TO" and not self.done:
            self.name(replace(token, kind="NAME", text="ans"))
        elif token.text in ("/", "per") and previous.kind in ("", "TO", "OPEN"):
            self.done.append(replace(token, kind="NUMBER", text="1", value=1.0))
        self.done.append(token)

    def word(self, token: Token) -> None:
        text, word, following = token.text, token.text.lower(), self.peek()
        after_operand = self.back().kind in _ENDS_OPERAND
        is_variable = text not in RESERVED and self.scope.variable(text) is not None
        called = following.kind == "OPEN"
        if following.kind == "KEY":
            self.item(token)
        elif following.kind == "EQUALS":
            self.done.append(replace(token, kind="KEYWORD"))
        elif text in _MODULES and following.kind == "DOT" and self.peek(1).kind == "NAME":
            self.qualified(token)
        elif self.back().kind == "WITH":
            self.done.append(replace(token, kind="EQUIVALENCY", text=word))
        elif word in ("in", "as") and self.converts(word):
            self.other(replace(token, kind="TO"))
        elif word == "x" and after_operand and self.multiplies(token, is_variable):
            self.done.append(replace(token, kind="TIMES", text="*"))
        elif called and text in LOGARITHMIC_UNITS and not following.spaced:
            self.done.append(replace(token, kind="FUNCTION"))
        elif called and word in FUNCTIONS and not self.is_operand(word, following, is_variable):
            self.done.append(replace(token, kind="FUNCTION", text=word))
        elif is_variable:
            self.name(token)
        elif word in _OPERATOR_WORDS and (text in (word, word.upper(), word.title())):
            kind, spelling = _OPERATOR_WORDS[word]
            self.other(replace(token, kind=kind, text=spelling))
        else:
            self.wording(token, word, following)

    def wording(self, token: Token, word: str, following: Token) -> None:
        if word in ("divided", "multiplied") and following.text.lower() == "by":
            sign = "/" if word == "divided" else "*"
            self.done.append(replace(token, kind="TIMES", text=sign, end=self.ahead.pop().end))
        elif word in ("a", "an") and self.is_period(following) and _unit_of(self.back()):
            self.done.append(replace(token, kind="TIMES", text="per"))
        elif word in _POWER_AFTER:
            self.done.append(replace(token, kind="RAISED", value=float(_POWER_AFTER[word])))
        elif word in _POWER_BEFORE and (following.kind in ("NAME", "DOT")):
            self.power_before(token, _POWER_BEFORE[word])
        elif word in spellings.NUMBER_WORDS:
            count = self.done.pop() if self.back().kind == "NUMBER" else replace(token, value=1.0)
            value = count.value * spellings.NUMBER_WORDS[word]
            self.done.append(replace(count, kind="NUMBER", end=token.end, value=value))
        elif vocabulary.PREFIX.fullmatch(word) and self.joins_prefix(token):
            return
        elif word == "none" or (word in ("si", "cgs", "hms", "dms") and self.back().kind == "TO"):
            self.done.append(replace(token, kind="WORD", text=word))
        else:
            self.name(token)

    def name(self, token: Token) -> None:
        text = "inch" if token.text.lower() == "in" else token.text
        token.value = self.scope.meanings(text)
        if token.value.known:
            self.done.append(token)
            self.bracketed_exponent(token)
            if text == "%" and self.peek().kind == "NUMBER":
                cause = "% means percent, and cannot stand between two numbers."
                raise CalculatorError(cause, "Write mod for a remainder, or * to multiply.", token)
        elif not self.split(token):
            raise suggestions.unknown_name(token, self.scope, called=self.peek().kind == "OPEN")

    def split(self, token: Token) -> bool:
        """Takes apart `cm3`, `h30m`, `x4` and `kms-1`."""
        text = token.text
        if text[-1] == "s" and self.has_negative_exponent(0):
            head, tail = text[:-1], "s"
        elif match := re.fullmatch(r"(\D+)([0-9].*)", text):
            head, tail = match.groups()
        else:
            return False
        after_number = self.back().kind == "NUMBER"
        if vocabulary.unit_named(head) is None and not (head == "x" and after_number):
            return False
        middle = token.start + len(head)
        first = replace(token, text=head, end=middle, value=None)
        # As in 12h30m15.5s, the tail is the start of another number.
        sexagesimal = head in ("h", "d", "m", "min", "hr", "ft") and not token.spaced
        if head == "x" or (after_number and sexagesimal and re.match(r"\d\d|\d[a-z]+$", tail)):
            while self.ahead and not self.peek().spaced and self.peek().kind in ("DOT", "NUMBER"):
                tail += self.ahead.pop().text
            self.ahead += scan(" " * middle + tail, middle, middle + len(tail), _CALLED)[::-1]
        elif tail == "s":
            self.ahead.append(Token("NAME", tail, middle, token.end))
        elif re.match(r"[1-9](?!\d)", tail) and self.is_exponent_likely(head):
            if tail[1:]:
                self.ahead.append(Token("NAME", tail[1:], middle + 1, token.end))
            self.ahead.append(Token("RAISED", tail[0], middle, middle + 1, value=float(tail[0])))
            first.value = Meanings(unit=vocabulary.unit_named(head))
            self.done.append(first)
            return True
        else:
            return False
        self.ahead.append(first)
        return True

    def is_exponent_likely(self, symbol: str) -> bool:
        """`5 m2` is an area, but the `m2` of `G m1 m2` or `T2 - T1` is a missing variable."""
        distance = 0
        while self.back(distance).kind in ("TIMES", "OPEN"):
            distance += 1
        previous = self.back(distance)
        if previous.kind == "NAME" and previous.value.constant and previous.text not in "gh":
            return len(symbol) > 1
        placed = previous.kind in ("NUMBER", "TO", "RAISED", "END", "NAME", "CLOSE", "FUNCTION")
        return len(symbol) > 1 or placed

    def bracketed_exponent(self, token: Token) -> None:
        """astropy prints a fractional power as `m(3/2)`."""
        if token.value.is_value or self.peek().text != "(" or self.peek().spaced:
            return
        inside = [self.peek(i) for i in range(6)]
        match = re.match(r"\((-?\d+)/([1-9]\d*)\)", "".join(each.text for each in inside))
        if match:
            last = [self.ahead.pop() for _ in range(5 + ("-" in match[1]))][-1]
            power = int(match[1]) / int(match[2])
            self.done.append(Token("RAISED", match[0], token.end, last.end, value=power))

    def hyphen(self, token: Token) -> None:
        previous, following = self.back(), self.peek()
        unit = _unit_of(previous)
        if unit is None or following.spaced or previous.text == "%" or not self.in_unit():
            self.done.append(token)
        elif following.kind == "NUMBER" and self.is_exponent(token, unit):
            number = self.ahead.pop()
            raised = replace(token, kind="RAISED", end=number.end, value=-number.value)
            if self.peek().text == "/" and self.peek(1).text == "2" and not self.peek().spaced:
                self.ahead.pop()
                raised.end, raised.value = self.ahead.pop().end, raised.value / 2
            self.done.append(raised)
        else:
            other = self.scope.meanings(following.text) if following.kind == "NAME" else Meanings()
            # As in kilowatt-hour.
            joins = not token.spaced and other.unit is not None and not other.is_value
            if not joins or unit.is_equivalent(other.unit):
                self.done.append(token)

    def in_unit(self) -> bool:
        """Whether the last name stands where a unit does, if it could also be something else."""
        before = self.back(2) if self.back(1).text == "·" else self.back(1)
        placed = before.kind in ("NUMBER", "RAISED", "TO") or _unit_of(before) is not None
        return placed or not self.back().value.is_value

    def is_exponent(self, sign: Token, unit: Any) -> bool:
        """Tells `km s-1` from `5 km-1 m` and `3 m/s-2 m/s`."""
        if not re.fullmatch(r"[1-9]\.?", self.peek().text) or self.back(1).text in ("/", "per"):
            return False
        run = [unit]
        while _unit_of(self.back(len(run))) is not None or self.back(len(run)).kind == "RAISED":
            run.append(_unit_of(self.back(len(run))))
        if sign.spaced and len(run) == 1:
            return False
        following = self.peek(1)
        other = vocabulary.unit_named(following.text) if following.kind == "NAME" else None
        if other is None or self.has_negative_exponent(2):
            return True
        return not any(each is not None and other.is_equivalent(each) for each in (unit, run[-1]))

    def has_negative_exponent(self, distance: int) -> bool:
        first, second = self.peek(distance), self.peek(distance + 1)
        if first.kind == "RAISED":
            return bool(first.value < 0)
        if first.kind == "POWER":
            return "-" in (second.text, self.peek(distance + 2).text)
        return first.text == "-" and second.kind == "NUMBER" and not second.spaced

    def dot(self, token: Token) -> None:
        previous, following = self.back(), self.peek()
        after_unit = previous.kind == "RAISED" or (
            _unit_of(previous) is not None and previous.value.variable is None
        )
        if after_unit and following.kind == "NAME" and not following.spaced:
            self.done.append(replace(token, kind="TIMES", text="·"))
        elif following.kind == "NAME" and not following.spaced:
            kind = "METHOD" if self.peek(1).kind == "OPEN" else "ATTRIBUTE"
            self.done.append(replace(self.ahead.pop(), kind=kind, start=token.start))
        elif not after_unit and self.ahead:
            # After a unit it ends an abbreviation, and at the end a sentence.
            self.done.append(token)

    def converts(self, word: str) -> bool:
        """Whether `in` or `as` means "to", and not inch or attosecond."""
        following, previous = self.peek(), self.back()
        if previous.kind not in (*_ENDS_OPERAND, "") or not self.starts_operand(0):
            return False
        if following.text.lower() == "in":
            return not self.starts_operand(1)
        later = any(t.kind == "TO" or t.text.lower() in ("to", "in") for t in self.ahead)
        return previous.kind != "NUMBER" or not (later or following.kind == "NUMBER")

    def starts_operand(self, distance: int) -> bool:
        token = self.peek(distance)
        word = token.text.lower()
        is_operator = word in _OPERATOR_WORDS or word in _POWER_AFTER or word == "x"
        return token.kind in _STARTS_OPERAND and not is_operator

    def multiplies(self, token: Token, is_variable: bool) -> bool:
        if is_variable:
            return token.spaced and self.peek().kind == "NUMBER"
        return self.peek().kind in _STARTS_OPERAND

    def is_operand(self, word: str, bracket: Token, is_variable: bool) -> bool:
        return bracket.spaced and (is_variable or (word == "min" and self.back().kind == "NUMBER"))

    def is_period(self, token: Token) -> bool:
        return token.text.lower() in ("second", "minute", "hour", "day", "week", "month", "year")

    def power_before(self, token: Token, power: int) -> None:
        if self.peek().kind == "DOT":
            self.ahead.pop()
        unit = vocabulary.unit_named(self.peek().text)
        if unit is None:
            cause = f"{token.text} needs a unit after it."
            raise CalculatorError(cause, "Write square meter, x^2 or sqrt(x).", token)
        name = self.ahead.pop()
        name = replace(name, start=token.start, spaced=token.spaced, value=Meanings(unit=unit))
        self.done += [name, replace(name, kind="RAISED", value=float(power))]

    def joins_prefix(self, token: Token) -> bool:
        """As in "kilo meters" and "milli-arcsecond"."""
        distance = int(self.peek().text == "-")
        rest = self.peek(distance)
        if rest.kind != "NAME" or vocabulary.unit_named(rest.text) is None or rest.text == "in":
            return False
        del self.ahead[-1 - distance :]
        joined = token.text + vocabulary.long_name(vocabulary.unit_named(rest.text))
        self.name(replace(token, text=joined, end=rest.end))
        return True

    def qualified(self, module: Token) -> None:
        """`u.h` is the unit and `const.h` the constant, whatever else `h` is."""
        self.ahead.pop()
        name = replace(self.ahead.pop(), start=module.start, spaced=module.spaced)
        kind = _MODULES[module.text]
        if kind == "function" and name.text in FUNCTIONS:
            self.done.append(replace(name, kind="FUNCTION"))
            return
        if kind == "unit":
            name.value = Meanings(unit=vocabulary.unit_named(name.text))
        elif kind == "function" and name.text == "e":
            name.value = Meanings(constant=vocabulary.EULER)
        else:
            name.value = Meanings(constant=vocabulary.constant_named(name.text))
        if not name.value.known:
            cause = f"There is no {kind} called {name.text}."
            raise CalculatorError(cause, "Press Tab to see the names.", name)
        self.done.append(replace(name, text=f"{module.text}.{name.text}"))

    def item(self, token: Token) -> None:
        """A column of a table or an entry of a dict: `data["flux"]`."""
        value = self.scope.variables.get(token.text)
        while self.peek().kind == "KEY":
            key = self.ahead.pop()
            token = replace(token, text=token.text + key.text, end=key.end)
            try:
                value = value[key.value]  # type: ignore[index]
            except (LookupError, TypeError, ValueError):
                cause = f"There is no {token.text}."
                raise CalculatorError(cause, "Check the variable and the key.", token) from None
        variable = Scope({"item": value}).variable("item")
        if variable is None:
            raise suggestions.unusable(token, value)
        self.done.append(replace(token, value=Meanings(variable)))
