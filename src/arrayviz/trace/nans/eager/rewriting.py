"""Twins of the user's functions that report each operator and call, with its operands and result.

NumPy has no mode that shows its operations, so the source is compiled again with hooks around
them. Each still runs in the user's own frame and at its own line: `a / b` becomes
`done(site, operand(site, 0, a) / operand(site, 1, b))`. `host.Hooks` has the hooks.
"""

import __future__

import ast
import linecache
from collections.abc import Iterator
from copy import deepcopy
from functools import lru_cache, partial
from types import CodeType, FunctionType, MethodType
from typing import Any, TypeAlias

from arrayviz.source import Author, author_of

# What is done there, and its line, last line, column and last column.
Site: TypeAlias = tuple[str, int, int, int, int]
CALL = "call"

# A constant that stands for the hooks until the code is compiled.
_HOOKS = "<hooks of arrayviz>"
_VALUE, _OWNER, _KEY = "<value>", "<owner>", "<key>"
# By their names in the module `operator`.
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.MatMult: "matmul",
}


def twin_of(function: Any, hooks: object) -> Any | None:
    """None unless it is the user's own Python, and its source is as it was when it was defined."""
    cls = type(function)
    if cls is FunctionType:
        code = function.__code__
        if (code := _twin_code(code, code.co_filename, hooks)) is None:
            return None
        twin = FunctionType(
            code, function.__globals__, None, function.__defaults__, function.__closure__
        )
        twin.__kwdefaults__ = function.__kwdefaults__
        return twin
    if cls is MethodType:
        inner = twin_of(function.__func__, hooks)
        return inner and MethodType(inner, function.__self__)
    if cls is partial:
        inner = twin_of(function.func, hooks)
        return inner and partial(inner, *function.args, **function.keywords)
    call = next((vars(base)["__call__"] for base in cls.__mro__ if "__call__" in vars(base)), None)
    return twin_of(MethodType(call, function), hooks) if type(call) is FunctionType else None


def twin_expression(tree: ast.expr, file: str, hooks: object) -> CodeType:
    rewritten = ast.fix_missing_locations(ast.Expression(_Rewriter().visit(deepcopy(tree))))
    return _with_hooks(compile(rewritten, file, "eval"), hooks)


@lru_cache(maxsize=1024)
def _twin_code(code: CodeType, file: str, hooks: object) -> CodeType | None:
    if author_of(file) not in (Author.USER, Author.EXPRESSION):
        return None
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT | code.co_flags & __future__.annotations.compiler_flag
    line = code.co_firstlineno

    def namesakes(statements: list[ast.stmt]) -> list[CodeType]:
        module = compile(ast.Module(statements, []), file, "exec", flags, dont_inherit=True)
        key = code.co_qualname, line
        return [each for each in _codes(module) if (each.co_qualname, each.co_firstlineno) == key]

    try:
        whole = ast.parse("".join(linecache.getlines(file))).body
        own = [each for each in whole if _first_line(each) <= line <= (each.end_lineno or 0)]
        # IPython compiles a statement at a time, which gives other bytecode than a module has.
        plain = next((found for found in map(namesakes, (own, whole)) if code in found), None)
        if plain is None:
            return None
        for node in [node for statement in own for node in ast.walk(statement)]:
            if isinstance(node, ast.Lambda) and node.lineno == line:
                node.body = _Rewriter().visit(node.body)
            elif isinstance(node, ast.FunctionDef) and _first_line(node) == line:
                node.body = _Rewriter().visit(ast.Module(node.body, [])).body
        twin = namesakes(list(map(ast.fix_missing_locations, own)))[plain.index(code)]
    except (SyntaxError, RecursionError):
        return None
    return _with_hooks(twin, hooks)


def _first_line(statement: ast.stmt) -> int:
    return min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))


def _codes(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _codes(constant)


def _with_hooks(code: CodeType, hooks: object) -> CodeType:
    def swapped(constant: object) -> object:
        if isinstance(constant, CodeType):
            return _with_hooks(constant, hooks)
        return hooks if isinstance(constant, str) and constant == _HOOKS else constant

    return code.replace(co_consts=tuple(map(swapped, code.co_consts)))


def _site(action: str, node: Any) -> Site:
    return action, node.lineno, node.end_lineno, node.col_offset, node.end_col_offset


def _hook(name: str, node: ast.AST, *args: Any) -> ast.expr:
    nodes = [each if isinstance(each, ast.expr) else ast.Constant(each) for each in args]
    method = ast.Attribute(ast.Constant(_HOOKS), name, ast.Load())
    return ast.copy_location(ast.Call(method, nodes, []), node)


def _load(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def _assign(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value)


class _Rewriter(ast.NodeTransformer):
    def _unchanged(self, node: ast.AST) -> ast.AST:
        return node

    # An inner function may go to a compiler such as numba. It gets its twin if it is called.
    visit_FunctionDef = visit_AsyncFunctionDef = visit_Lambda = visit_ClassDef = _unchanged
    visit_MatchValue = visit_MatchMapping = _unchanged

    def _operand(self, site: Site, key: int | str, node: ast.expr) -> ast.expr:
        return _hook("operand", node, site, key, self.visit(node))

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if (name := _OPERATORS.get(type(node.op))) is None:
            return self.generic_visit(node)
        site = _site(name, node)
        node.left = self._operand(site, 0, node.left)
        node.right = self._operand(site, 1, node.right)
        return _hook("done", node, site, node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if not isinstance(node.op, ast.USub) or isinstance(node.operand, ast.Constant):
            return self.generic_visit(node)
        site = _site("neg", node)
        node.operand = self._operand(site, 0, node.operand)
        return _hook("done", node, site, node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        if not isinstance(node.ctx, ast.Load):
            return self.generic_visit(node)
        site = _site("getitem", node)
        node.value = self._operand(site, 0, node.value)
        node.slice = self._operand(site, 1, node.slice)
        return _hook("done", node, site, node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        site = _site(CALL, node)
        node.func = _hook("callee", node.func, site, self.visit(node.func))
        for position, each in enumerate(node.args):
            if isinstance(each, ast.Starred):
                items = ast.copy_location(ast.List([each], ast.Load()), each)
                node.args[position] = ast.Starred(
                    self._operand(site, f"*{position}", items), ast.Load()
                )
            else:
                node.args[position] = self._operand(site, position, each)
        for position, keyword in enumerate(node.keywords):
            keyword.value = self._operand(site, keyword.arg or f"**{position}", keyword.value)
        return _hook("done", node, site, node)

    def visit_Assign(self, node: ast.Assign) -> Any:
        (target, *others) = node.targets
        if others or not isinstance(target, ast.Subscript):
            return self.generic_visit(node)
        value = _assign(_VALUE, self.visit(node.value))
        return self._statements(node, [value, *self._evaluated(target)], target)

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        if (name := _OPERATORS.get(type(node.op))) is None:
            return self.generic_visit(node)
        site, before = _site(f"i{name}", node), self._evaluated(node.target)
        current = deepcopy(node.target)
        current.ctx = ast.Load()
        function = ast.Attribute(_hook("operators", node), f"i{name}", ast.Load())
        operands = [self._operand(site, 0, current), self._operand(site, 1, node.value)]
        value = _hook("done", node, site, ast.copy_location(ast.Call(function, operands, []), node))
        return self._statements(node, [*before, _assign(_VALUE, value)], node.target)

    def _evaluated(self, target: ast.expr) -> list[ast.stmt]:
        """Moves the parts of a target into variables, so that each is evaluated once."""
        statements = []
        if isinstance(target, ast.Attribute | ast.Subscript):
            statements.append(_assign(_OWNER, self.visit(target.value)))
            target.value = _load(_OWNER)
        if isinstance(target, ast.Subscript):
            statements.append(_assign(_KEY, self.visit(target.slice)))
            target.slice = _load(_KEY)
        return statements

    def _statements(self, node: ast.stmt, first: list[Any], target: ast.expr) -> list[ast.stmt]:
        """`first`, which fill the variables, and then the assignment to the target."""
        names: list[ast.expr] = [ast.Name(each.targets[0].id, ast.Del()) for each in first]
        last: list[ast.stmt] = [ast.Assign([target], _load(_VALUE))]
        if isinstance(target, ast.Subscript):
            parts = map(_load, (_OWNER, _KEY, _VALUE))
            last.append(ast.Expr(_hook("stored", node, _site("setitem", node), *parts)))
        return [ast.copy_location(each, node) for each in (*first, *last, ast.Delete(names))]
