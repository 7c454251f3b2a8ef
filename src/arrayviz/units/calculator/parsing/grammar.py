"""From tokens to a syntax tree. Products stay flat, until `ambiguity.slashes` groups them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lark
from lark.lexer import Lexer

from arrayviz.units.calculator.errors import CalculatorError
from arrayviz.units.calculator.parsing.tokens import Token
from arrayviz.units.calculator.tree import Factor, Node, binary

_GRAMMAR = """
?start: either
      | start TO target -> conversion
      | start TO target WITH equivalency -> conversion
?target: sum
equivalency: EQUIVALENCY | EQUIVALENCY OPEN arguments CLOSE
?either: comparison | either LOGIC comparison -> operation
?comparison: sum | sum COMPARE sum -> operation
?sum: uncertain | sum SIGN uncertain -> operation
?uncertain: signed | signed PLUSMINUS chain -> uncertainty
?signed: chain | SIGN signed -> unary
chain: links
links: power | links power | links TIMES factor
?factor: power | SIGN factor -> unary
?power: postfix | postfix POWER factor -> raised | ROOT factor -> root
?postfix: atom
        | postfix RAISED -> superscript
        | postfix FACTORIAL -> factorial
        | postfix INDEX arguments END -> index
        | postfix ATTRIBUTE -> method
        | postfix METHOD OPEN CLOSE -> method
        | postfix METHOD OPEN arguments CLOSE -> method
?atom: NUMBER -> leaf | NAME -> leaf | WORD -> leaf | ELLIPSIS -> leaf
     | OPEN start CLOSE -> group
     | LIST arguments END -> items
     | FUNCTION OPEN arguments CLOSE -> call
arguments: argument | arguments COMMA argument
?argument: start | KEYWORD EQUALS start -> keyword | slice
slice: COLON | COLON start | start COLON | start COLON start | slice COLON | slice COLON start
%declare TO WITH EQUIVALENCY OPEN CLOSE LOGIC COMPARE SIGN TIMES POWER ROOT RAISED INDEX LIST END
%declare ATTRIBUTE METHOD NUMBER NAME WORD ELLIPSIS FUNCTION COMMA KEYWORD EQUALS COLON
%declare PLUSMINUS FACTORIAL
"""


class _Tokens(Lexer):
    def __init__(self, configuration: Any) -> None:
        pass

    def lex(self, tokens: list[Token]) -> Iterator[lark.Token]:  # type: ignore[override]
        for token in tokens:
            wrapped = lark.Token(token.kind, token.text)
            wrapped.value = token
            yield wrapped


def _unwrapped(build: Any, rule: str, children: list[Any], meta: Any) -> Any:
    return build(*(each.value if isinstance(each, lark.Token) else each for each in children))


def _leaf(token: Token) -> Node:
    return Node(token.kind.lower(), token.text, token.start, token.end, (), token.value)


def _has_operation(factors: list[Factor]) -> bool:
    """Whether a product is more than one value and its unit."""
    return any(
        (each.node.is_numeric and each.operator) or (each.operator and each.spaced)
        for each in factors[1:]
    )


@lark.v_args(wrapper=_unwrapped)
class _Builder(lark.Transformer[Any, Any]):
    def leaf(self, token: Token) -> Node:
        return _leaf(token)

    def conversion(self, source: Node, to: Token, target: Node, *using: Any) -> Node:
        children = (source, target, *using[1:])
        return Node("conversion", to.text, source.start, children[-1].end, children)

    def equivalency(self, name: Token, *rest: Any) -> Node:
        end = (name, *rest)[-1].end
        return Node("equivalency", name.text, name.start, end, rest[1] if rest else ())

    def operation(self, left: Node, operator: Token, right: Node) -> Node:
        return binary(operator.text, left, right)

    def uncertainty(self, value: Node, sign: Token, error: Node) -> Node:
        for side in (value.children[0] if value.kind == "unary" else value, error):
            if side.kind == "chain" and not side.is_numeric and _has_operation(side.value):
                cause = "It is not clear how much of this the ± belongs to."
                raise CalculatorError(cause, "Write brackets, as in (5 m ± 1 cm) / 2 s.", side)
        return Node("binary", "±", value.start, error.end, (value, error), sign.value)

    def factorial(self, operand: Node, sign: Token) -> Node:
        return Node("call", "factorial", operand.start, sign.end, (operand,))

    def unary(self, sign: Token, operand: Node) -> Node:
        return Node("unary", "-" if sign.text == "-" else "+", sign.start, operand.end, (operand,))

    def links(self, *parts: Any) -> list[Factor]:
        if len(parts) == 1:
            return [Factor("*", True, parts[0])]
        factors, node = parts[0], parts[-1]
        if len(parts) == 2:
            factor = Factor("", factors[-1].node.end < node.start, node)
        elif (sign := parts[1]).text == "per":
            factor = Factor("/", node.kind == "number", node)
        else:
            factor = Factor(sign.text, sign.spaced or sign.end < node.start, node)
        return [*factors, factor]

    def chain(self, factors: list[Factor]) -> Node:
        nodes = tuple(factor.node for factor in factors)
        return Node("chain", "", nodes[0].start, nodes[-1].end, nodes, factors)

    def raised(self, base: Node, sign: Token, exponent: Node) -> Node:
        return Node("power", "^", base.start, exponent.end, (base, exponent))

    def superscript(self, base: Node, power: Token) -> Node:
        return self.raised(base, power, Node("number", "", power.start, power.end, (), power.value))

    def root(self, sign: Token, operand: Node) -> Node:
        name = "sqrt" if sign.text == "√" else "cbrt"
        return Node("call", name, sign.start, operand.end, (operand,))

    def index(self, array: Node, opener: Token, indices: tuple[Node, ...], closer: Token) -> Node:
        return Node("index", "", array.start, closer.end, (array, *indices))

    def method(self, owner: Node, name: Token, *rest: Any) -> Node:
        children = (owner, *(rest[1] if len(rest) == 3 else ()))
        function = "transpose" if name.text == "T" else name.text
        return Node("call", function, owner.start, (name, *rest)[-1].end, children)

    def group(self, opener: Token, inner: Node, closer: Token) -> Node:
        return Node("group", "", opener.start, closer.end, (inner,))

    def items(self, opener: Token, items: tuple[Node, ...], closer: Token) -> Node:
        return Node("list", "", opener.start, closer.end, items)

    def call(self, name: Token, opener: Token, arguments: tuple[Node, ...], closer: Token) -> Node:
        if name.value is None:
            return Node("call", name.text, name.start, closer.end, arguments)
        function, body = name.value
        call = Node("apply", name.text, name.start, closer.end, (*arguments, body))
        if len(arguments) != len(function.parameters):
            cause = f"{name.text} takes {len(function.parameters)}, not {len(arguments)} arguments."
            raise CalculatorError(cause, f"It is {function}.", call)
        return call

    def arguments(self, *parts: Any) -> tuple[Node, ...]:
        return parts if len(parts) == 1 else (*parts[0], parts[2])

    def keyword(self, name: Token, equals: Token, value: Node) -> Node:
        return Node("keyword", name.text, name.start, value.end, (value,))

    def slice(self, *parts: Any) -> Node:
        colon = next(part for part in parts if isinstance(part, Token))
        blank = Node("word", "", colon.start, colon.end)
        first, last = (blank if part is colon else part for part in (parts[0], parts[-1]))
        before = first.children if first.kind == "slice" else (first,)
        return Node("slice", "", parts[0].start, parts[-1].end, (*before, last))


_parser: lark.Lark | None = None


def prepare(cache: Path | None = None) -> lark.Lark:
    """Builds the parser. A process that answers just one line saves time with a `cache` file."""
    global _parser
    _parser = lark.Lark(
        _GRAMMAR,
        parser="lalr",
        lexer=_Tokens,
        transformer=_Builder(),
        cache=str(cache) if cache else False,
    )
    return _parser


def parse(tokens: list[Token]) -> Node:
    try:
        tree: Any = (_parser or prepare()).parse(tokens)  # type: ignore[arg-type]
    except lark.UnexpectedToken as error:
        found = error.token.value
        raise _unexpected(tokens, found if isinstance(found, Token) else None) from None
    return tree  # type: ignore[no-any-return]


def _unexpected(tokens: list[Token], token: Token | None) -> CalculatorError:
    if token is None:
        last = tokens[-1]
        suggestion = {
            "TO": "Name a unit, as in 5 km to mi.",
            "WITH": "Name an equivalency, as in with spectral.",
        }.get(last.kind, "Finish the expression, or remove this.")
        return CalculatorError(f"Nothing follows {last.text}.", suggestion, last)
    if token.kind in ("EQUALS", "KEYWORD"):
        cause = "= assigns, and needs a single name on its left."
        return CalculatorError(
            cause, "Write x = 3 km to assign, to to convert, == to compare.", token
        )
    suggestion = {
        "COMMA": "Write decimals with a point, and lists in brackets: [1, 2] km.",
        "COLON": "Write = to assign, or / for a ratio.",
        "WITH": "An equivalency follows a conversion: 500 nm to eV with spectral.",
        "COMPARE": "Join comparisons with &: (1 < x) & (x < 2).",
        "DOT": "Remove the point.",
        "PLUSMINUS": "Write 5 ± 0.1, and brackets around the first of two uncertainties.",
    }.get(token.kind, "Put a number or a name before it, or remove it.")
    return CalculatorError(f"{token.text} cannot stand here.", suggestion, token)
