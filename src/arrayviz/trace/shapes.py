"""The operands of an operation that raised a shape error, each with its whole shape.

Libraries name only the lengths that clash. The rest is in the variables of the failing frame.
"""

import ast
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from arrayviz.source import Author, SourceSpan, author_of, user_span

_ABOUT_SHAPES = re.compile(
    r"shape|dimension|\bdims?\b|broadcast|\bsizes?\b|\baxis\b|\brank\b", re.I
)
_FORWARDS = re.compile(r"\(\*\w+, \*\*\w+\)$")
MOST_OPERANDS = 8


class Shaped(NamedTuple):
    source: str
    dtype: str
    shape: tuple[int, ...]


class Operands(NamedTuple):
    """The arrays that the expression at `span` was given."""

    span: SourceSpan | None
    arrays: tuple[Shaped, ...]


def is_about_shapes(error: BaseException) -> bool:
    is_refusal = isinstance(error, TypeError | ValueError | IndexError | RuntimeError)
    is_flax = "Shape" in type(error).__name__
    return is_flax or (is_refusal and bool(_ABOUT_SHAPES.search(str(error).partition("\n\n")[0])))


def operands_of(
    error: BaseException, typed: Sequence[Shaped] | None = None
) -> tuple[Operands, ...]:
    """Those at the user's line, and then those in the library that it called, if it called one.

    A call among the operands is traced again if it was being traced or is JAX's own. Any other
    is left out, since it would have to run again. A caller that evaluates a typed expression step
    by step knows the operands of that step, and gives them as `typed`.
    """
    if not is_about_shapes(error):
        return ()
    innermost: dict[bool, tuple[FrameType, SourceSpan]] = {}
    traceback = error.__traceback__
    while traceback is not None:
        frame = traceback.tb_frame
        # JAX rebuilds the tracebacks that it filters, without their instruction offsets.
        offset = traceback.tb_lasti if traceback.tb_lasti >= 0 else frame.f_lasti
        if span := user_span([(frame.f_code, offset)]):
            is_library = author_of(span.file) is Author.LIBRARY
            if not is_library:
                innermost.clear()
            # A wrapper that passes its arguments on has no names for them.
            if not (is_library and _FORWARDS.search(span.text)):
                innermost[is_library] = frame, span
        traceback = traceback.tb_next
    found = [
        Operands(span, _arrays(frame, span))
        for frame, span in innermost.values()
        if typed is None or span.author is not Author.EXPRESSION
    ]
    if typed and all(span.author is not Author.USER for _, span in innermost.values()):
        found.insert(0, Operands(None, tuple(typed)))
    return tuple(each for each in found if each.arrays)


def _arrays(frame: FrameType, span: SourceSpan) -> tuple[Shaped, ...]:
    text = "\n".join(span.split(line)[1] for line in range(span.line, span.end_line + 1))
    tree = _parsed(f"({text})") or _parsed(text)
    scope = {**frame.f_globals, **frame.f_locals}
    found = (each for node in _operands(tree) for each in _shapes(node, scope))
    return tuple(dict.fromkeys(found))[:MOST_OPERANDS]


def _parsed(text: str) -> ast.AST | None:
    try:
        (statement,) = ast.parse(text).body
    except (SyntaxError, ValueError):
        return None
    return statement.value if isinstance(statement, ast.Expr) else statement


def _operands(tree: ast.AST | None) -> list[ast.expr]:
    match tree:
        case ast.BinOp(left, _, right) | ast.AugAssign(left, _, right) | ast.Subscript(left, right):
            return [left, right]
        case ast.Compare(left, _, others):
            return [left, *others]
        case ast.Call(function, args, keywords):
            # The array in `x.reshape(3)` and in `x.at[i].add(y)`.
            receiver = function.value if isinstance(function, ast.Attribute) else None
            match receiver:
                case ast.Subscript(ast.Attribute(array, "at")):
                    receiver = array
            return [*filter(None, [receiver]), *args, *(each.value for each in keywords)]
    return []


def _shapes(node: ast.expr, scope: Mapping[str, Any]) -> Iterator[Shaped]:
    if isinstance(node, ast.Starred):
        node = node.value
    if isinstance(node, ast.List | ast.Tuple):
        for each in node.elts:
            yield from _shapes(each, scope)
        return
    source = ast.unparse(node)
    try:
        value = _value(node, scope)
        items = value[:MOST_OPERANDS] if type(value) in (list, tuple) else None
        named = [(f"{source}[{i}]", each) for i, each in enumerate(items or ())]
        for name, each in named or [(source, value)]:
            if hasattr(each, "dtype") and isinstance(getattr(each, "shape", None), tuple):
                yield Shaped(name, str(each.dtype).removeprefix("torch."), tuple(each.shape))
    except Exception:
        # The user's own error is what matters, and it is shown without this operand.
        return


def _variable_of(node: ast.AST) -> str | None:
    """`p` for a mere look-up such as `p.layers[0]`."""
    match node:
        case ast.Attribute(inner) | ast.Subscript(inner, ast.Constant() | ast.Name()):
            return _variable_of(inner)
    return node.id if isinstance(node, ast.Name) else None


def _is_jaxs(function: ast.expr, scope: Mapping[str, Any]) -> bool:
    """Whether it is reached through a module of JAX's, or is a method of a JAX array."""
    owner = scope.get(_variable_of(function) or "")
    module = owner.__name__ if isinstance(owner, ModuleType) else type(owner).__module__
    return isinstance(function, ast.Attribute) and module.partition(".")[0] in ("jax", "jaxlib")


def _value(node: ast.expr, scope: Mapping[str, Any]) -> Any:
    """None where finding it would call something that might have an effect.

    The tracers in a failed frame can no longer compute, so new ones take their place.
    """
    jax = sys.modules.get("jax")
    arrays: dict[str, Any] = {}

    class Replacing(ast.NodeTransformer):
        def visit(self, each: ast.AST) -> Any:
            each = self.generic_visit(each)
            if jax and _variable_of(each) in scope:
                value = _evaluated(each, scope)
                if any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(value)):
                    arrays[name := f"_operand{len(arrays)}"] = value
                    return ast.Name(name, ast.Load())
            return each

    # A copy, in which the target of `x += y` is read.
    tree = Replacing().visit(ast.parse(ast.unparse(node), mode="eval").body)
    called = [each.func for each in ast.walk(tree) if isinstance(each, ast.Call)]
    if not jax or not arrays:
        return None if called else _evaluated(tree, scope)
    was_traced = any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(arrays))
    if not was_traced and not all(_is_jaxs(each, {**scope, **arrays}) for each in called):
        return None
    leaves, structure = jax.tree.flatten(arrays)
    types = {
        index: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype, weak_type=jax.typeof(leaf).weak_type)
        for index, leaf in enumerate(leaves)
        if isinstance(leaf, jax.Array)
    }

    def traced(tracers: dict[int, Any]) -> Any:
        values = jax.tree.unflatten(structure, [tracers.get(*each) for each in enumerate(leaves)])
        value = _evaluated(tree, {**scope, **values})
        # JAX would make an array of a number such as `x.ndim`.
        return jax.tree.map(lambda each: each if hasattr(each, "dtype") else None, value)

    return jax.eval_shape(traced, types)


def _evaluated(node: ast.AST, scope: Mapping[str, Any]) -> Any:
    return eval(ast.unparse(node), dict(scope))
