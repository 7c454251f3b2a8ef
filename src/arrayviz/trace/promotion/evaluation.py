"""Evaluating an expression once, one operation at a time."""

import ast
import operator
import re
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from arrayviz.source import Author, error_span
from arrayviz.trace.expression import BadSyntax, Expression, parse
from arrayviz.trace.promotion.calls import Call, is_array, terms_of
from arrayviz.trace.promotion.families import OPERATORS
from arrayviz.trace.promotion.hazards import hazards_of, order_hazard
from arrayviz.trace.promotion.operands import TOO_LARGE, Term, is_large, operand_of, printed
from arrayviz.trace.promotion.operation import Operation
from arrayviz.trace.promotion.reasons import reason_for
from arrayviz.trace.promotion.records import Hazard, Operand, Promotion, Step
from arrayviz.trace.shapes import Shaped, operands_of

if TYPE_CHECKING:
    from arrayviz.trace.promotion.inside import Inside
    from arrayviz.trace.promotion.inside_torch import InsideTorch

MAX_DEPTH = 100
_COVERED = "overflow|will be truncated"
_VALUE_KEYWORDS = {"min", "max", "a_min", "a_max", "fill_value"}
_UNOPENED = (ast.ListComp, ast.DictComp, ast.GeneratorExp, ast.Dict, ast.Compare, ast.NamedExpr)
_UNCHECKED = "The steps inside it were not checked: trace one of them on its own."
_CHAINS = {ast.Add: "+", ast.Sub: "+", ast.Mult: "*"}


def promotion(expression: str, namespace: Mapping[str, Any]) -> Promotion:
    """Evaluates `expression` once with the objects in `namespace`, and explains each dtype.

    An error in the evaluation ends the trace, as its last step. A syntax error or an unknown name
    is raised before anything runs.

    Args:
        expression: Python code over JAX, NumPy or torch arrays, or quantities.
        namespace: The variables that it names, such as `globals()`.

    Example:
        >>> trace = av.promotion("x + 1000", {"x": jnp.ones(2, "int8")})
        >>> trace.dtype, trace.hazards[0].kind
        ('int8', 'wrap-around')
    """
    return Evaluation(parse(expression, namespace)).run()


class _Failed(Exception):
    """The step that raised has been recorded."""


class Evaluation:
    def __init__(self, expression: Expression) -> None:
        self.expression = expression
        self.scope = dict(expression.variables)
        self.steps: list[Step] = []
        self._operands: dict[ast.expr, Operand | None] = {}
        # The values of the nodes that a later step has asked for.
        self._kept: dict[ast.expr, Any] = {}
        self._inside_torch: InsideTorch | None = None
        self._chained = _inner_links(expression.tree)

    def run(self) -> Promotion:
        root = self.expression.tree
        try:
            value = self._value(root, 0)
        except _Failed:
            pass
        else:
            if not self.steps or self.steps[-1].depth:
                self.record(root, 0, "", [], value, reason="Nothing is promoted here.")
        return Promotion(self.expression.source_of(root), tuple(self.steps))

    def atom(self, node: ast.expr, depth: int) -> Any:
        """A name, a constant, or anything else that is evaluated whole."""
        value, _ = self.attempt(node, depth, [], lambda: self.expression.evaluate(node, self.scope))
        return value

    def operate(self, node: ast.expr, function: Callable[..., Any], *values: Any) -> Any:
        """Applies an operator, reads an attribute or indexes."""
        return function(*values)

    def operation(self, name: str, terms: list[Term], result: Term, call: Call | None) -> Operation:
        return Operation(name, terms, result, call)

    def call(self, node: ast.expr, depth: int, call: Call) -> Any:
        insides = self._insides(call) if call.runs_users_code or call.runs_a_graph else []

        def run() -> Any:
            with ExitStack() as watches:
                for each in insides:
                    watches.enter_context(each.watching())
                return call.run()

        first = len(self.steps)
        try:
            value, notes = self.attempt(node, depth, call.terms, run)
        except _Failed:
            if insides and self._inside_torch:
                self.steps[-1] = self._inside_torch.completed(self.steps[-1])
            raise
        finally:
            found = [step for each in insides for step in each.steps]
            self.steps[first:first] = [replace(step, depth=depth + 1) for step in found]
        notes += tuple(note for each in insides for note in each.notes)
        if call.may_hide_numpy and not any(each.has_seen_any for each in insides):
            notes += (_UNCHECKED,)
        if call.terms or operand_of(value) or not depth:
            self.record(node, depth, call.name, call.terms, value, notes, call)
        return value

    def _insides(self, call: Call) -> list["Inside | InsideTorch"]:
        """A function may use any library that is imported, whatever its arguments are."""
        insides: list[Inside | InsideTorch] = []
        if "jax" in sys.modules:
            from arrayviz.trace.promotion import inside

            insides.append(inside.Inside(call))
        if "torch" in sys.modules:
            from arrayviz.trace.promotion import inside_torch

            self._inside_torch = inside_torch.InsideTorch(self.scope, self._inside_torch)
            insides.append(self._inside_torch)
        return insides

    def attempt(
        self, node: ast.expr, depth: int, terms: Sequence[Term], run: Callable[[], Any]
    ) -> tuple[Any, tuple[str, ...]]:
        """The value of `run()` and the warnings that it gave. If it raises, that is a step."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                value = run()
            except Exception as error:
                span, operands = error_span(error), tuple(term.operand for term in terms)
                arrays = (each for each in operands if each.form in ("array", "0-d"))
                typed = [Shaped(each.source, each.dtype, each.shape) for each in arrays]
                step = Step(
                    self.expression.source_of(node),
                    operands,
                    None,
                    "This step raised an error.",
                    depth=depth,
                    error=f"{type(error).__name__}: {error}",
                    span=span if span and span.author is Author.USER else None,
                    shapes=operands_of(error, typed),
                )
                self.steps.append(step)
                raise _Failed from None
        notes = (f"{each.category.__name__}: {each.message}" for each in caught)
        return value, tuple(dict.fromkeys(notes))

    def record(
        self,
        node: ast.expr,
        depth: int,
        name: str,
        terms: list[Term],
        value: Any,
        notes: tuple[str, ...] = (),
        call: Call | None = None,
        reason: str = "",
    ) -> None:
        source = self.expression.source_of(node)
        operands = tuple(term.operand for term in terms)
        if (result := operand_of(value, source)) is None:
            reason = f"The result, of type {type(value).__name__}, has no dtype."
            self.steps.append(Step(source, operands, None, reason, depth=depth, notes=notes))
            return
        operation = self.operation(name, terms, Term(result, value), call)
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            hazards = (*hazards_of(operation), *self._order_hazards(node, result))
            values = "" if operation.output is None else printed(operation.output)
            reason = reason or reason_for(operation)
        if any(map(is_large, (*operands, result))):
            notes += (TOO_LARGE,)
        # A hazard says what the library's warning about the same thing would.
        notes = tuple(note for note in notes if not (hazards and re.search(_COVERED, note)))
        self.steps.append(Step(source, operands, result, reason, hazards, depth, values, notes))

    def _value(self, node: ast.expr, depth: int) -> Any:
        value = self.evaluate(node, depth)
        if node in self._kept:
            self._kept[node] = value
        self._operands[node] = operand_of(value, self.expression.source_of(node))
        return value

    def evaluate(self, node: ast.expr, depth: int) -> Any:
        below = depth + 1
        match node:
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
                type(op) in OPERATORS
            ):
                return self._operator(node, depth, op, [left, right])
            case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
                return self._operator(node, depth, op, [operand])
            case ast.Call():
                return self.call(node, depth, self._prepare(node, depth))
            case ast.Attribute(owner, name):
                value = self._value(owner, below)
                get = partial(self.operate, node, getattr, value, name)
                return self.part(node, depth, value, name, get)
            case ast.Subscript(owner, index):
                value, key = self._value(owner, below), self._value(index, below)
                get = partial(self.operate, node, operator.getitem, value, key)
                return self.part(node, depth, value, "indexing", get)
            case ast.List(items) | ast.Tuple(items) if not any(map(_is_starred, items)):
                values = [self._value(item, max(depth, 1)) for item in items]
                return values if isinstance(node, ast.List) else tuple(values)
            case ast.IfExp(test, chosen, other):
                is_true = self._is_true(test, below, self._value(test, below))
                return self._value(chosen if is_true else other, depth)
            case ast.BoolOp(op, [*earlier, last]):
                for each in earlier:
                    value = self._value(each, below)
                    if self._is_true(each, below, value) == isinstance(op, ast.Or):
                        return value
                return self._value(last, depth)
        value = self.atom(node, depth)
        if isinstance(node, _UNOPENED) and any(map(_computes, ast.walk(node))):
            self.record(node, depth, "", [], value, (_UNCHECKED,), reason="It is evaluated whole.")
        return value

    def _is_true(self, node: ast.expr, depth: int, value: Any) -> bool:
        return bool(self.attempt(node, depth, [], lambda: bool(value))[0])

    def _operator(self, node: ast.expr, depth: int, op: ast.AST, nodes: list[ast.expr]) -> Any:
        name, function = OPERATORS[type(op)]
        values = [self._value(each, depth + 1) for each in nodes]
        terms = [t for pair in zip(nodes, values, strict=True) for t in self._terms(*pair)]
        value, notes = self.attempt(
            node, depth, terms, partial(self.operate, node, getattr(operator, function), *values)
        )
        # Python's own arithmetic, as in `2**40 + 1`, only spells a number.
        if not depth or any(term.operand.library != "python" for term in terms):
            self.record(node, depth, name, terms, value, notes)
        return value

    def part(
        self, node: ast.Attribute | ast.Subscript, depth: int, owner: Any, name: str, get: Any
    ) -> Any:
        terms = self._terms(node.value, owner) if is_array(owner) else []
        value, notes = self.attempt(node, depth, terms, get)
        if terms and operand_of(value) and not isinstance(value, int):
            self.record(node, depth, name, terms, value, notes)
        return value

    def _prepare(self, node: ast.Call, depth: int) -> Call:
        receiver, updated = None, _indexed_update(node)
        self._kept.update(dict.fromkeys(updated[:2] if updated else ()))
        if isinstance(node.func, ast.Attribute):
            owner = self._value(node.func.value, depth + 1)
            receiver = self._terms(node.func.value, owner)[0] if is_array(owner) else None
            function = self.method(node, depth, owner, node.func.attr)
        else:
            function = self._value(node.func, depth + 1)
        args: list[Any] = []
        kwargs: dict[str, Any] = {}
        terms = [receiver] if receiver else []
        for each in node.args:
            if isinstance(each, ast.Starred):
                value = self._value(each.value, depth + 1)
                items, _ = self.attempt(each, depth + 1, [], partial(list, value))
                args += items
                terms += terms_of(items, self.expression.source_of(each.value), ())
            else:
                args.append(self._value(each, depth + 1))
                terms += self._terms(each, args[-1])
        for keyword in node.keywords:
            value = self._value(keyword.value, depth + 1)
            more = {keyword.arg: value} if keyword.arg else value
            kwargs, _ = self.attempt(node, depth, [], partial(_merged, kwargs, more))
            if keyword.arg != "out" and (is_array(value) or keyword.arg in _VALUE_KEYWORDS):
                terms += self._terms(keyword.value, value)
        update = updated and (self._kept.pop(updated[0]), self._kept.pop(updated[1]), updated[2])
        return Call(function, args, kwargs, terms, receiver, update)

    def method(self, node: ast.Call, depth: int, owner: Any, name: str) -> Any:
        function, _ = self.attempt(node, depth, [], lambda: getattr(owner, name))
        return function

    def _terms(self, node: ast.expr, value: Any) -> list[Term]:
        if operand := self._operands.get(node):
            return [Term(operand, value)]
        items = node.elts if isinstance(node, ast.List | ast.Tuple) else []
        source_of = self.expression.source_of
        return terms_of(value, source_of(node), [source_of(item) for item in items])

    def _order_hazards(self, node: ast.expr, result: Operand) -> list[Hazard]:
        if node in self._chained or not _chain_symbol(node):
            return []
        leaves = _chain_leaves(node)
        operands = [
            replace(
                operand,
                source=f"({operand.source})" if _chain_symbol(leaf) == "+" else operand.source,
            )
            for leaf in leaves
            if (operand := self._operands[leaf])
        ]
        if len(operands) < max(3, len(leaves)):
            return []
        subtracts = any(isinstance(each, ast.Sub) for each in ast.walk(node))
        hazard = order_hazard(operands, result, None if subtracts else _chain_symbol(node))
        return [hazard] if hazard else []


def _merged(first: dict[str, Any], second: Any) -> dict[str, Any]:
    return dict(**first, **second)


def _indexed_update(node: ast.Call) -> tuple[ast.expr, ast.expr, str] | None:
    match node.func:
        case ast.Attribute(ast.Subscript(ast.Attribute(array, "at"), index), method) if (
            method != "get"
        ):
            return array, index, method
    return None


def _computes(node: ast.AST) -> bool:
    return isinstance(node, ast.BinOp | ast.Call)


def _is_starred(node: ast.expr) -> bool:
    return isinstance(node, ast.Starred)


def _chain_symbol(node: ast.AST) -> str | None:
    return _CHAINS.get(type(node.op)) if isinstance(node, ast.BinOp) else None


def _chain_leaves(node: ast.expr) -> list[ast.expr]:
    assert isinstance(node, ast.BinOp)
    return [
        leaf
        for side in (node.left, node.right)
        for leaf in (_chain_leaves(side) if _chain_symbol(side) == _chain_symbol(node) else [side])
    ]


def _inner_links(tree: ast.expr) -> set[ast.AST]:
    """The operations that are part of a longer chain of the same operator."""
    links: set[ast.AST] = set()
    level: list[ast.AST] = [tree]
    for _ in range(MAX_DEPTH + 2):
        pairs = [(node, child) for node in level for child in ast.iter_child_nodes(node)]
        links.update(
            c for n, c in pairs if _chain_symbol(n) and _chain_symbol(n) == _chain_symbol(c)
        )
        if not (level := [child for _, child in pairs]):
            return links
    raise BadSyntax(f"The expression is more than {MAX_DEPTH} operations deep.")
