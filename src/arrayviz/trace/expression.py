"""Python expressions typed by the user."""

import ast
import builtins
import symtable
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

from arrayviz.source import register_expression

MAX_LENGTH = 5000


class InputError(Exception):
    """Text that cannot be used, with a reason that fits on one line."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class BadSyntax(InputError, SyntaxError):
    pass


class UnknownName(InputError, NameError):
    pass


class BadArgument(InputError, ValueError):
    pass


@dataclass(frozen=True)
class Expression:
    text: str
    file: str
    tree: ast.expr
    # The values of the names that it reads, in order of appearance.
    variables: dict[str, Any]

    def source_of(self, node: ast.expr) -> str:
        if self.text.isprintable():
            # One line, for which this is ten times as fast.
            return self.text.encode()[node.col_offset : node.end_col_offset].decode()
        lines = (ast.get_source_segment(self.text, node) or "").splitlines()
        return " ".join(line.strip() for line in lines)

    def evaluate(self, node: ast.expr, scope: dict[str, Any]) -> Any:
        return eval(compile(ast.Expression(node), self.file, "eval"), scope)


def parse(text: str, namespace: Mapping[str, Any]) -> Expression:
    """Reads one expression, and looks up its names. Nothing is run."""
    if not isinstance(text, str):
        raise TypeError(f"The expression must be a string, not {type(text).__name__}.")
    text = text.strip().rstrip(";").rstrip()
    if not text:
        raise BadSyntax("The expression is empty.")
    if len(text) > MAX_LENGTH:
        raise BadSyntax(f"The expression is longer than {MAX_LENGTH:,} characters.")
    try:
        body = ast.parse(text).body
        if len(body) != 1 or not isinstance(body[0], ast.Expr):
            raise BadSyntax("Give one expression, such as f(x) + 1, and not a statement.")
        names = _global_names(symtable.symtable(text, "<expression>", "eval"))
        compile(text, "<expression>", "eval")
    except BadSyntax:
        raise
    except SyntaxError as error:
        column = f" at column {error.offset}" if error.offset else ""
        raise BadSyntax(f"Syntax error{column}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise BadSyntax("The expression is nested too deeply.") from None
    for name in names:
        if name not in namespace and not hasattr(builtins, name):
            near = get_close_matches(name, [key for key in namespace if isinstance(key, str)], 1)
            hint = f". Did you mean {near[0]!r}?" if near else ""
            raise UnknownName(f"name {name!r} is not defined{hint}")
    variables = {name: namespace[name] for name in names if name in namespace}
    return Expression(text, register_expression(text), body[0].value, variables)


def _global_names(table: symtable.SymbolTable) -> list[str]:
    names = [each.get_name() for each in table.get_symbols() if each.is_global()]
    names += [name for child in table.get_children() for name in _global_names(child)]
    bound = {each.get_name() for each in table.get_symbols() if each.is_assigned()}
    return [name for name in names if name not in bound]
