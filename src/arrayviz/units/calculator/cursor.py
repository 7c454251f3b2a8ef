"""A place in a line of tokens that is being rewritten."""

from typing import Any

from arrayviz.units.calculator.scanning import Token
from arrayviz.units.calculator.scope import Scope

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


def unit_at(token: Token) -> Any:
    """The unit that a rewritten token can mean, or None."""
    return token.value.unit if token.kind == "NAME" and token.value else None
