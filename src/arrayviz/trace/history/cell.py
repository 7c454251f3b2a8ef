"""The expression in a cell that gave its output."""

import ast
from typing import NamedTuple


class Origin(NamedTuple):
    # On one line.
    text: str
    # Why its names may no longer mean what they did, or nothing.
    staleness: str = ""


def origin_in(source: str, position: tuple[int, int] | None = None) -> Origin | None:
    """For the statement at `position`, a line and a column, or else for the last one."""
    statements = ast.parse(source).body
    if position:
        statements = [each for each in statements if (each.lineno, each.col_offset) <= position]
    if not statements:
        return None
    match statements[-1]:
        case ast.Expr(ast.Name(name)):
            earlier = statements[:-1]
            for number in reversed(range(len(earlier))):
                if name in _bound_by(earlier[number]):
                    return _assigned(earlier[number], source, is_latest=number == len(earlier) - 1)
            return None
        case ast.Expr(value):
            return Origin(_text_of(value, source))
        case statement:
            # IPython's "last_expr_or_assign" displays an assignment.
            return _assigned(statement, source, is_latest=True)


def _targets(statement: ast.stmt) -> list[ast.expr]:
    match statement:
        case ast.Assign(targets):
            return targets
        case ast.AnnAssign(target) | ast.AugAssign(target):
            return [target]
    return []


def _bound_by(statement: ast.stmt) -> set[str]:
    return {name for target in _targets(statement) for name in _names_in(target)}


def _names_in(node: ast.expr) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def _assigned(statement: ast.stmt, source: str, is_latest: bool) -> Origin | None:
    match statement:
        case ast.AugAssign(ast.Name(name), operator, value):
            value = ast.BinOp(ast.Name(name, ast.Load()), operator, value)
            return Origin(ast.unparse(value), f"{name} has been rebound")
        case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
            text = _text_of(value, source)
        case _:
            return None
    if not all(isinstance(target, ast.Name) for target in _targets(statement)):
        return None
    if rebound := _bound_by(statement) & _names_in(value):
        return Origin(text, f"{min(rebound)} has been rebound")
    return Origin(text, "" if is_latest else "other statements have run since")


def _text_of(node: ast.expr, source: str) -> str:
    if node.lineno != node.end_lineno:
        return ast.unparse(node)
    line = source.encode().splitlines()[node.lineno - 1]
    return line[node.col_offset : node.end_col_offset].decode()
