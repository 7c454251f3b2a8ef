"""Words and shorthands that depend on their neighbours: `in`, `per`, `square`, `s-1`."""

from dataclasses import replace

from arrayviz.arrays.source import ClosedFile
from arrayviz.units.calculator.constants import EULER, IMAGINARY, constant_named
from arrayviz.units.calculator.errors import (
    MOST_BRACKETS,
    MOST_NODES,
    CalculatorError,
    inside_function,
)
from arrayviz.units.calculator.evaluation.conversion import EQUIVALENCIES
from arrayviz.units.calculator.evaluation.functions import FUNCTIONS, LOGARITHMIC_UNITS
from arrayviz.units.calculator.names import spellings
from arrayviz.units.calculator.names.members import has_members, member, members
from arrayviz.units.calculator.names.scope import Function, Meanings, Scope
from arrayviz.units.calculator.parsing import calls, exponents, grammar, prefixes, unknown_names
from arrayviz.units.calculator.parsing.exponents import unit_at
from arrayviz.units.calculator.parsing.splitting import split_at_digit, split_letters, split_symbols
from arrayviz.units.calculator.parsing.tokens import Cursor, Token, scan
from arrayviz.units.calculator.records import Mark
from arrayviz.units.calculator.tree import Measured, Node
from arrayviz.units.calculator.uncertainty import new_origin
from arrayviz.units.vocabulary import unit_named
from arrayviz.units.vocabulary.spellings import NO_UNIT

_OPERATOR_WORDS = {
    "to": ("TO", "to"),
    "into": ("TO", "to"),
    "with": ("WITH", "with"),
    "using": ("WITH", "with"),
    "per": ("TIMES", "per"),
    "over": ("TIMES", "/"),
    "times": ("TIMES", "*"),
    "of": ("TIMES", "*"),
    "plus": ("SIGN", "+"),
    "and": ("SIGN", "and"),
    "minus": ("SIGN", "-"),
}
_POWER_BEFORE = {"square": 2, "sq": 2, "cubic": 3, "cu": 3, "inverse": -1, "reciprocal": -1}
_POWER_AFTER = {"squared": 2, "cubed": 3}
RESERVED = frozenset({"to", "in", "per", "with", "_"})
SYSTEMS = ("si", "cgs", "base", "dms", "hms")
_MODULES = {
    **dict.fromkeys(("u", "units", "imperial"), "unit"),
    **dict.fromkeys(("const", "constants"), "constant"),
    **dict.fromkeys(("np", "jnp", "numpy", "math"), "function"),
}
_CALLED = {*FUNCTIONS, *EQUIVALENCIES}
_ENDS_OPERAND = ("NAME", "NUMBER", "CLOSE", "END", "RAISED", "ATTRIBUTE", "FACTORIAL")
_STARTS_OPERAND = ("NAME", "NUMBER", "OPEN", "LIST", "ROOT")


def syntax_of(line: str, start: int, end: int, scope: Scope) -> Node:
    """The syntax tree of `line[start:end]`. The value of a name in it is its `Meanings`."""
    tokens = scan(
        line, start, end, lambda name: name.lower() in _CALLED or bool(scope.function(name))
    )
    prefixes.restore_case(line, tokens, scope)
    _name_sources(tokens, scope)
    if tokens := _Words(tokens, scope).run():
        return grammar.parse(tokens)
    raise CalculatorError("There is nothing to calculate.", "Try 5 km to mi.", Mark(start, end))


def body_of(function: Function, scope: Scope) -> Node:
    if any(function.name == each.name for each in scope.calls) or len(scope.calls) > MOST_BRACKETS:
        raise CalculatorError("A function cannot call itself.", "Write the formula out.")
    return syntax_of(function.body, 0, len(function.body), scope.inside(function))


def _name_sources(tokens: list[Token], scope: Scope) -> None:
    """Each uncertainty is a source of its own, and the same one in all calls of a function."""
    for token in tokens:
        if token.kind == "PLUSMINUS" or isinstance(token.value, Measured):
            source = (scope.calls[-1].origin if scope.calls else new_origin(), token.start)
            if token.kind == "PLUSMINUS":
                token.value = source
            else:
                token.value.source = source


class _Words(Cursor):
    # The size of the bodies of the functions that the line calls.
    nodes = 0

    def run(self) -> list[Token]:
        while self.ahead:
            token = self.ahead.pop()
            if token.kind == "NAME":
                self.word(token)
            elif token.kind == "DOT":
                self.dot(token)
            elif token.kind == "SIGN" and token.text == "-":
                exponents.hyphen(self, token)
            elif token.kind == "POWER":
                exponents.caret(self, token)
            else:
                self.other(token)
        return self.done

    def other(self, token: Token) -> None:
        previous = self.back()
        if token.kind == "LIST" and not token.spaced and previous.kind in _ENDS_OPERAND:
            is_unit = unit_at(previous) is not None and previous.value.variable is None
            token.kind = "LIST" if is_unit or previous.kind == "NUMBER" else "INDEX"
        elif token.kind == "TO" and not self.done:
            self.name(replace(token, kind="NAME", text="ans"))
        elif token.text in ("/", "per") and previous.kind in ("", "TO", "OPEN"):
            self.done.append(replace(token, kind="NUMBER", text="1", value=1.0))
        elif token.text == "1" and previous.kind in ("NUMBER", "END") and self.is_per_unit():
            # astropy prints `10 1 / s`.
            return
        self.done.append(token)

    def word(self, token: Token) -> None:
        text, word, following = token.text, token.text.lower(), self.peek()
        after_operand = self.back().kind in _ENDS_OPERAND
        is_variable = text not in RESERVED and self.scope.variable(text) is not None
        called = following.kind == "OPEN"
        if following.kind == "KEY" or self.names_member(token):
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
        elif called and not following.spaced and (function := self.scope.function(text)):
            self.application(token, function)
        elif text in ("i", "j") and self.back().kind == "NUMBER" and not token.spaced:
            self.imaginary(token, is_variable)
        elif word == "mod" and after_operand and not is_variable:
            self.done.append(replace(token, kind="TIMES", text=word))
        elif called and text in LOGARITHMIC_UNITS and not following.spaced:
            self.done.append(replace(token, kind="FUNCTION"))
        elif called and word in FUNCTIONS and not self.is_operand(word, following, is_variable):
            self.done.append(replace(token, kind="FUNCTION", text=word))
        elif prefixes.joined(self, token):
            return
        elif is_variable:
            self.name(token)
        elif word in calls.WITHOUT_BRACKETS and calls.bracketed(self, token):
            return
        elif word in _OPERATOR_WORDS and (text in (word, word.upper(), word.title())):
            kind, spelling = _OPERATOR_WORDS[word]
            self.other(replace(token, kind=kind, text=spelling))
        else:
            self.wording(token, word, following)

    def wording(self, token: Token, word: str, following: Token) -> None:
        if word in ("divided", "multiplied") and following.text.lower() == "by":
            sign = "/" if word == "divided" else "*"
            self.done.append(replace(token, kind="TIMES", text=sign, end=self.ahead.pop().end))
        elif word in ("a", "an") and self.is_period(following) and unit_at(self.back()):
            self.done.append(replace(token, kind="TIMES", text="per"))
        elif (
            word in ("a", "an")
            and not self.done
            and following.kind == "NAME"
            and len(following.text) > 2
        ):
            self.done.append(replace(token, kind="NUMBER", text="1", value=1.0))
        elif word in _POWER_AFTER:
            self.done.append(replace(token, kind="RAISED", value=float(_POWER_AFTER[word])))
        elif word in _POWER_BEFORE and (following.kind in ("NAME", "DOT")):
            self.power_before(token, _POWER_BEFORE[word])
        elif word in spellings.NUMBER_WORDS:
            count = self.done.pop() if self.back().kind == "NUMBER" else replace(token, value=1.0)
            value = count.value * spellings.NUMBER_WORDS[word]
            self.done.append(replace(count, kind="NUMBER", end=token.end, value=value))
        elif word in NO_UNIT and self.back().kind == "TO":
            self.done.append(replace(token, kind="NUMBER", text="1", value=1.0))
        elif word == "none" or (word in SYSTEMS and self.back().kind == "TO"):
            self.done.append(replace(token, kind="WORD", text=word))
        else:
            self.name(token)

    def name(self, token: Token) -> None:
        text = "inch" if token.text.lower() == "in" else token.text
        if text in spellings.EITHER and self.back().kind not in ("NUMBER", "TO", "TIMES", "CLOSE"):
            cause = "A quotation mark is a unit only after a number."
            raise CalculatorError(cause, "Remove it.", token)
        starts_term = self.back().kind in ("", "SIGN") or self.back(1).kind == "FUNCTION"
        if starts_term and has_members(owner := self.scope.variables.get(text)):
            # Nobody with a dataset `ds` means the decisecond by `ds * 2`.
            raise unknown_names.unusable(token, owner)
        token.value = self.scope.meanings(text)
        if (
            text in ("AB", "ST")
            and self.back().kind in ("NUMBER", "TO")
            and not token.value.is_value
        ):
            cause = f"{text} could be a magnitude, or the flux at its zero."
            raise CalculatorError(cause, f"Write mag({text}) or {text}flux.", token)
        if split_letters(self, token) or split_symbols(self, token):
            return
        if token.value.known:
            self.done.append(token)
            exponents.bracketed_exponent(self, token)
            if text == "%" and self.peek().kind == "NUMBER":
                cause = "% means percent, and cannot stand between two numbers."
                raise CalculatorError(cause, "Write mod for a remainder, or * to multiply.", token)
        elif not split_at_digit(self, token):
            raise unknown_names.unknown_name(token, self.scope, called=self.peek().kind == "OPEN")

    def dot(self, token: Token) -> None:
        previous, following = self.back(), self.peek()
        after_unit = previous.kind == "RAISED" or (
            unit_at(previous) is not None and previous.value.variable is None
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
        is_operator = word in _OPERATOR_WORDS or word in _POWER_AFTER or word in ("x", "mod")
        return token.kind in _STARTS_OPERAND and not is_operator

    def multiplies(self, token: Token, is_variable: bool) -> bool:
        if is_variable:
            return token.spaced and self.peek().kind == "NUMBER"
        return self.peek().kind in _STARTS_OPERAND

    def is_operand(self, word: str, bracket: Token, is_variable: bool) -> bool:
        return bracket.spaced and (is_variable or (word == "min" and self.back().kind == "NUMBER"))

    def is_per_unit(self) -> bool:
        return self.peek().text == "/" and self.peek(1).kind in ("NAME", "OPEN")

    def is_period(self, token: Token) -> bool:
        return token.text.lower() in ("second", "minute", "hour", "day", "week", "month", "year")

    def power_before(self, token: Token, power: int) -> None:
        if self.peek().kind == "DOT":
            self.ahead.pop()
        unit = unit_named(self.peek().text)
        if unit is None:
            cause = f"{token.text} needs a unit after it."
            raise CalculatorError(cause, "Write square meter, x^2 or sqrt(x).", token)
        name = self.ahead.pop()
        name = replace(name, start=token.start, spaced=token.spaced, value=Meanings(unit=unit))
        self.done += [name, replace(name, kind="RAISED", value=float(power))]

    def application(self, token: Token, function: Function) -> None:
        with inside_function(function.name, token):
            body = body_of(function, self.scope)
        self.nodes += sum(1 for _ in body.walk())
        if self.nodes > MOST_NODES:
            cause = f"With its functions written out, the line has over {MOST_NODES:,} parts."
            raise CalculatorError(cause, "Give the inner results names first.", token)
        self.done.append(replace(token, kind="FUNCTION", value=(function, body)))

    def imaginary(self, token: Token, is_variable: bool) -> None:
        """`4j` is imaginary, as in Python, even after a loop has left a variable `j`."""
        if is_variable and token.text == "i":
            cause = "i could be the imaginary unit or your variable."
            raise CalculatorError(cause, "Write j, or * before i.", token)
        self.done.append(replace(token, value=Meanings(constant=IMAGINARY)))

    def qualified(self, module: Token) -> None:
        """`u.h` is the unit and `const.h` the constant, whatever else `h` is."""
        self.ahead.pop()
        name = replace(self.ahead.pop(), start=module.start, spaced=module.spaced)
        kind = _MODULES[module.text]
        if kind == "function" and name.text in FUNCTIONS:
            self.done.append(replace(name, kind="FUNCTION"))
            return
        if kind == "unit":
            name.value = Meanings(unit=unit_named(name.text))
        elif kind == "function" and name.text == "e":
            name.value = Meanings(constant=EULER)
        else:
            name.value = Meanings(constant=constant_named(name.text))
        if not name.value.known:
            cause = f"There is no {kind} called {name.text}."
            raise CalculatorError(cause, "Press Tab to see the names.", name)
        self.done.append(replace(name, text=f"{module.text}.{name.text}"))

    def item(self, token: Token) -> None:
        """A column of a table, an array of a dataset or an entry of a dict: `data["flux"]`."""
        value = self.scope.variables.get(token.text)
        while self.peek().kind == "KEY" or self.is_attribute_of(value):
            last = self.ahead.pop()
            name, text = last.value, last.text
            if last.kind == "DOT":
                last = self.ahead.pop()
                name, text = last.text, f".{last.text}"
            owner, token = value, replace(token, text=token.text + text, end=last.end)
            try:
                value = member(owner, name)
            except ClosedFile:
                cause = f"The file of {token.text} is closed."
                raise CalculatorError(cause, "Open it again.", token) from None
            except (LookupError, TypeError, ValueError):
                raise unknown_names.no_member(token, owner, name) from None
        variable = Scope({"item": value}).variable("item")
        if variable is None:
            raise unknown_names.unusable(token, value)
        self.done.append(replace(token, value=Meanings(variable)))

    def is_attribute_of(self, value: object) -> bool:
        """Whether what follows is like the `.t2m` of `ds.t2m`."""
        dot, name = self.peek(), self.peek(1)
        is_joined = (dot.kind, name.kind) == ("DOT", "NAME") and not (dot.spaced or name.spaced)
        return is_joined and self.peek(2).kind != "OPEN" and has_members(value)

    def names_member(self, token: Token) -> bool:
        value = self.scope.variables.get(token.text)
        if not self.is_attribute_of(value):
            return False
        # In `3 m.s-1`, the unit is meant although a table may be called `m`.
        is_unit = unit_named(token.text) is not None and unit_named(self.peek(1).text) is not None
        return not is_unit or self.peek(1).text in members(value)
