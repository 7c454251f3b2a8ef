"""From a line of text to tokens."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from arrayviz.units.calculator.errors import MOST_BRACKETS, CalculatorError
from arrayviz.units.calculator.names.scope import Scope
from arrayviz.units.calculator.parsing import numerals
from arrayviz.units.calculator.records import Mark
from arrayviz.units.vocabulary.names import normalised
from arrayviz.units.vocabulary.parsing import PHRASE, phrase_name


@dataclass(slots=True)
class Token:
    """`kind` is a terminal of the grammar. `spaced` tells whether a space comes before it."""

    kind: str
    text: str
    start: int
    end: int
    spaced: bool = False
    value: Any = None


_NOTHING = Token("", "", 0, 0, spaced=True)


class Cursor:
    """`done` has the rewritten tokens. `ahead` has the others, with the next one last."""

    def __init__(self, tokens: list[Token], scope: Scope) -> None:
        self.ahead = tokens[::-1]
        self.done: list[Token] = []
        self.scope = scope

    def peek(self, distance: int = 0) -> Token:
        return self.ahead[-1 - distance] if distance < len(self.ahead) else _NOTHING

    def back(self, distance: int = 0) -> Token:
        return self.done[-1 - distance] if distance < len(self.done) else _NOTHING


_PLAIN_FORMS = str.maketrans(
    {
        **dict.fromkeys(
            "\t\u00a0\u2002\u2003\u2005\u2007\u2008\u2009\u200a\u202f\u205f\u3000", " "
        ),
        **dict.fromkeys("\ufeff\u200b\u200c\u200d\u200e\u200f\u2060\u2061\u00ad\r"),
        **{chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},
        **dict.fromkeys("−–—‐‑‒", "-"),
        **dict.fromkeys("⋅∙•", "·"),
        **dict.fromkeys("✕⨯", "×"),
        **dict.fromkeys("º˚∘◦", "°"),
        **dict.fromkeys("’‘´", "'"),
        **dict.fromkeys("”“", '"'),
        **dict(zip("∕⁄∗∆ˆ⊙µ¯⸍", "//*Δ^☉μ⁻ᐟ", strict=True)),
        "℃": "°C",
        "℉": "°F",
        "ℏ": "ħ",
        "ʰ": " hourangle ",
        "ᵐ": " RA_minute ",
        "ˢ": " RA_second ",
    }
)
_BRACED = r"((?:[^{}]|\{[^{}]*\})*)"
_LATEX = [
    (rf"\\(?:mathrm|text|textrm|mbox|operatorname) ?\{{{_BRACED}\}}|\{{\\rm {_BRACED}\}}", r"\1\2"),
    (r"\$|\\rm\b|\\left|\\right|\{\}", ""),
    (r"\\[,;: !]|~", " "),
    (r"\^\{?\\circ\}?", "°"),
    (r"\\mu ?", "μ"),
    (r"\\times", "×"),
    (r"\\cdot", "·"),
    (r"\\odot", "☉"),
    (r"\\oplus", "⊕"),
    (r"\\pm", "±"),
    (r"\\AA\b|\\mathring\{A\}", "Å"),
    (r"\\Omega", "Ω"),
    (rf"\\frac\{{{_BRACED}\}}\{{{_BRACED}\}}", r"((\1)/(\2))"),
    (r"\\(?=%|pi\b|hbar\b|sqrt\b)", ""),
    (r"_\{([^{}]*)\}", r"_\1"),
]


def cleaned(line: str) -> str:
    """The line in one spelling of each sign, without LaTeX. Carets refer to this form."""
    line = line.translate(_PLAIN_FORMS).replace("A\u030a", "Å")
    if "\\" in line or line.count("$") > 1:
        # Twice, for one command inside another.
        for pattern, plain in _LATEX * 2:
            line = re.sub(pattern, plain, line)
    return line.strip()


_LETTER = rf"[^\W\d{numerals.SUPERSCRIPTS}{numerals.FRACTIONS}]"
_INNER = rf"[^\W{numerals.SUPERSCRIPTS}{numerals.FRACTIONS}]"
NAME = rf"{_LETTER}{_INNER}*"
_TOKEN = re.compile(
    rf"""{PHRASE}
    |(?P<words>(?i:speed[ -]of[ -]light|a\.u\b\.?))
    |(?P<body>G?[MRL]_?[☉⊕])
    |(?P<NAME>{NAME}|[°%‰′″∞]|''|['"])
    |(?P<RAISED>[⁻⁺-]?[{numerals.SUPERSCRIPTS}]+(?:[ᐟ/·.][{numerals.SUPERSCRIPTS}]+)?)
    |(?P<PLUSMINUS>{numerals.PLUS_MINUS})
    |(?P<TO>->|→|=>|⟶|➞)
    |(?P<POWER>\*\*|\^)
    |(?P<TIMES>//|[*/×·÷@])
    |(?P<SIGN>[+-])
    |(?P<COMPARE>[<>=!]=|[<>≤≥≠])
    |(?P<FACTORIAL>!(?!!))
    |(?P<LOGIC>[&|])
    |(?P<ROOT>[√∛])
    |(?P<ELLIPSIS>\.\.\.)
    |(?P<OPEN>[({{])|(?P<CLOSE>[)}}])|(?P<LIST>\[)|(?P<END>\])
    |(?P<COMMA>,)|(?P<COLON>:)|(?P<EQUALS>=)|(?P<DOT>\.)""",
    re.VERBOSE,
)
_KEY = re.compile(r"""\[ *(?:"([^"]*)"|'([^']*)') *\]""")
_SAME = {"×": "*", "÷": "/", "≤": "<=", "≥": ">=", "≠": "!=", "''": '"'}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


@dataclass(slots=True)
class _Bracket:
    token: Token
    # Whether its commas separate items. Elsewhere a comma can only be part of a number.
    has_items: bool
    spaced_comma: bool = False
    comma_in_number: Mark | None = None


def scan(line: str, start: int, end: int, is_function: Callable[[str], bool]) -> list[Token]:
    """The tokens of `line[start:end]`. `is_function` tells the names that take arguments."""
    tokens: list[Token] = []
    brackets: list[_Bracket] = []
    position = start
    while position < end:
        if line[position].isspace():
            position += 1
            continue
        previous = tokens[-1] if tokens else None
        token = _token_at(line, position, end, previous, bool(brackets and brackets[-1].has_items))
        token.spaced = previous is not None and previous.end < position
        if token.kind in ("OPEN", "LIST"):
            called = previous is not None and is_function(previous.text)
            brackets.append(_Bracket(token, called or token.kind == "LIST"))
            if len(brackets) > MOST_BRACKETS:
                cause = f"Brackets are nested more than {MOST_BRACKETS} deep."
                raise CalculatorError(cause, "Give the inner parts names first.", token)
        elif token.kind in ("CLOSE", "END"):
            _close(brackets, token)
        elif token.kind == "COMMA" and brackets:
            _note_comma(brackets[-1], line, position)
        tokens.append(token)
        position = token.end
    if brackets:
        opener = brackets[-1].token
        raise CalculatorError(
            "This bracket is never closed.", f"Add a {_CLOSERS[opener.text]}.", opener
        )
    return tokens


def _token_at(line: str, start: int, end: int, previous: Token | None, in_items: bool) -> Token:
    after = previous.kind if previous else ""
    if after in ("NAME", "KEY") and (key := _KEY.match(line, start, end)):
        return Token("KEY", key[0], start, key.end(), value=key[1] or key[2] or "")
    # The dot of `kg.m2` or `x.T` starts no number.
    is_dot = line[start] == "." and previous and previous.end == start and after == "NAME"
    # The bracket of `f(5 ± 1)e3` is the function's.
    if not is_dot and not (line[start] == "(" and after == "NAME" and line[start - 1] != " "):
        in_exponent = line[:start].rstrip(" +-").endswith(("^", "**"))
        if number := numerals.read(line, start, end, in_items=in_items, in_exponent=in_exponent):
            return Token("NUMBER", line[start : number[1]], start, number[1], value=number[0])
    match = _TOKEN.match(line, start, end)
    if match is None:
        raise _stray(line, start)
    kind, text = str(match.lastgroup), _SAME.get(match[0], match[0])
    token = Token(kind, text, start, match.end())
    if kind == "RAISED":
        token.value = numerals.superscript(text, token)
    elif kind == "body":
        token.kind = "NAME"
        token.text = text[:-1].rstrip("_") + ("_sun" if text[-1] == "☉" else "_earth")
    elif kind.startswith("phrase"):
        token.kind, token.text = "NAME", phrase_name(match)
    elif kind == "words":
        token.kind, token.text = "NAME", "c" if " " in text or "-" in text else "a.u."
    elif kind == "NAME":
        token.text = normalised(text)
    return token


def _stray(line: str, position: int) -> CalculatorError:
    character = line[position]
    place = Mark(position, position + 1)
    if character == "\ufffd":
        return CalculatorError("This is not UTF-8 text.", "Save the input as UTF-8.", place)
    suggestion = {
        "!": "For the factorial of a factorial, write (5!)!.",
        "?": "To convert, write 5 km to mi.",
        **dict.fromkeys("$€£¥", "There are no currencies."),
    }.get(character, "Remove it.")
    return CalculatorError(f"The character {character!r} has no meaning here.", suggestion, place)


def _note_comma(bracket: _Bracket, line: str, position: int) -> None:
    bracket.spaced_comma |= line[position + 1 : position + 2] == " "
    if re.match(r"\d,\d{3}(?!\d)", line[position - 1 : position + 5]):
        bracket.comma_in_number = Mark(position - 1, position + 4)


def _close(brackets: list[_Bracket], token: Token) -> None:
    if not brackets:
        raise CalculatorError("This bracket was never opened.", "Remove it.", token)
    bracket = brackets.pop()
    if (closer := _CLOSERS[bracket.token.text]) != token.text:
        cause = "These brackets do not match."
        raise CalculatorError(cause, f"Close it with {closer}.", bracket.token, token)
    if bracket.spaced_comma and bracket.comma_in_number:
        raise CalculatorError(
            "This comma could separate thousands or two items.",
            "Remove it, or put a space after it.",
            bracket.comma_in_number,
        )
