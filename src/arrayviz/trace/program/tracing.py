"""Tracing a call or a typed expression, without running it."""

import ast
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from arrayviz.arrays import brief
from arrayviz.arrays.inspection import describe
from arrayviz.arrays.walk import Remark, walk
from arrayviz.jaxprs import compat
from arrayviz.trace.expression import BadArgument, Expression, parse
from arrayviz.trace.program.failure import TraceError, failure_of
from arrayviz.trace.program.leaves import Leaf, Leaves
from arrayviz.trace.program.program import Program, read_program

_FOREIGN = ("torch", "cupy", "dpnp", "mxnet", "dask")


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Program:
    """The program that JAX would run for `function(*args, **kwargs)`. Nothing is executed.

    Arrays, quantities and `jax.ShapeDtypeStruct`s in the arguments become its inputs. Everything
    else reaches the function as it is, except that numbers are inputs if there is no array.

    Args:
        function: What to trace.
        *args: Its positional arguments.
        **kwargs: Its keyword arguments.

    Example:
        >>> program = av.explain(lambda w, x: w @ x, jnp.ones((4, 8)), jnp.ones(8))
        >>> program.equations[0].primitive, program.flops
        ('dot_general', 64)
    """
    if not callable(function):
        raise TypeError(
            f"explain needs a function, not {type(function).__name__}: write explain(f, x), "
            "with the arguments apart."
        )
    names = parameter_names(function, len(args), kwargs)
    scope = dict(zip(names, (*args, *kwargs.values()), strict=True))
    arguments = {name: value for name, value in scope.items() if _array_libraries(name, value)}

    def call(**values: Any) -> Any:
        values = {**scope, **values}
        positional = [values[name] for name in names[: len(args)]]
        return function(*positional, **{name: values[name] for name in kwargs})

    name = getattr(function, "__name__", type(function).__name__)
    return _trace(name, call, arguments or scope, _is_number)


def explain_expression(text: str, namespace: Mapping[str, Any]) -> Program:
    """The program of a Python expression, whose inputs are the arrays that it names."""
    expression = parse(text, namespace)
    scope = dict(expression.variables)
    libraries = {name: _array_libraries(name, value) for name, value in scope.items()}
    inputs = [name for name, found in libraries.items() if found]
    if any("jax" in found for found in libraries.values()):
        # Beside JAX arrays, a NumPy array may be meant for NumPy, as in `x * np.sqrt(weights)`.
        passed = _direct_arguments(expression)
        inputs = [name for name in inputs if libraries[name] != {"numpy"} or name in passed]
    if not inputs:
        _name_float_arguments(expression, scope)
        inputs = [name for name, value in scope.items() if _is_float(value)]

    def call(**values: Any) -> Any:
        result = expression.evaluate(expression.tree, {**scope, **values})
        if callable(result) and not walk(result).arrays:
            raise BadArgument(f"{expression.text} is a function: call it, as in f(x).")
        if isinstance(result, (*compat.JAXPR_TYPES, jax.stages.Traced, jax.stages.Lowered)):
            raise BadArgument("That is a program already: end a cell with it, or give f(x) alone.")
        return result

    arguments = {name: scope[name] for name in inputs}
    return _trace(expression.source_of(expression.tree), call, arguments, _is_float)


def _trace(
    name: str,
    call: Callable[..., Any],
    arguments: dict[str, Any],
    is_scalar_input: Callable[[Any], bool],
) -> Program:
    """The inputs are the arrays in `arguments`, or else the scalars that pass the test."""
    results: list[str | None] = []

    def trace(call: Callable[..., Any]) -> Any:
        def program(*values: Any) -> list[Any]:
            traced = dict(zip(map(id, inputs), values, strict=True))
            rebuilt = {
                argument: tree.rebuilt([traced.get(id(leaf), leaf.value) for leaf in tree.leaves])
                for argument, tree in trees.items()
            }
            returned = Leaves(call(**rebuilt)).leaves
            outputs = [each for each in returned if _is_array(each.value) or _is_number(each.value)]
            # Without these, the compiler would drop all of a training step but its loss.
            outputs += _updated(rebuilt, inputs, [*values, *(each.value for each in outputs)])
            results[:] = [each.unit for each in outputs]
            return [each.value for each in outputs]

        program.__name__ = name if name.isidentifier() else "expression"
        return jax.jit(program).trace(*[leaf.value for leaf in inputs])

    try:
        trees = {argument: Leaves(value, argument) for argument, value in arguments.items()}
        leaves = [leaf for tree in trees.values() for leaf in tree.leaves]
        inputs = [leaf for leaf in leaves if _is_array(leaf.value)]
        inputs = inputs or [leaf for leaf in leaves if is_scalar_input(leaf.value)]
        # Without astropy there are no units, unless the function itself imports it.
        traced = None if "astropy.units" in sys.modules else trace(call)
        labels = None
        if "astropy.units" in sys.modules:
            from arrayviz.trace.program.quantities import traced_with_units

            traced, labels = traced_with_units(trace, call)
    except BadArgument as error:
        raise BadArgument(str(error)) from None
    except Exception as error:
        raise TraceError(failure_of(error, f"Cannot trace {name}")) from error
    assert traced
    return read_program(name, traced.jaxpr, traced, inputs, results, labels)


def _updated(arguments: Mapping[str, Any], inputs: Sequence[Leaf], known: list[Any]) -> list[Leaf]:
    """The values that a call has put in the place of its inputs, as NNX does with its state."""
    paths, seen = {leaf.path for leaf in inputs}, set(map(id, known))
    leaves = (leaf for name, tree in arguments.items() for leaf in Leaves(tree, name).leaves)
    return [
        leaf
        for leaf in leaves
        if leaf.path in paths and _is_array(leaf.value) and id(leaf.value) not in seen
    ]


def _array_libraries(name: str, value: Any) -> set[str]:
    """The libraries of the arrays in a value. It refuses what JAX could not take."""
    libraries = set()
    for path, each in walk(value, name).found:
        if type(each) is Remark:
            raise BadArgument(f"JAX cannot take {name}: {path} is a {each.text}.")
        if isinstance(each, jax.Array):
            libraries.add("jax")
        elif brief.is_array(each):
            summary = describe(each)
            if summary.library in _FOREIGN:
                raise BadArgument(f"{path} is a {summary.library} array: use jnp.asarray first.")
            is_host_quantity = summary.unit is not None and summary.library != "jax"
            libraries.add("quantity" if is_host_quantity else summary.library)
    return libraries


def _is_array(leaf: Any) -> bool:
    is_numeric = isinstance(leaf, np.ndarray) and leaf.dtype.kind not in "OSUMm"
    return is_numeric or isinstance(leaf, jax.Array | jax.ShapeDtypeStruct)


def _is_number(leaf: Any) -> bool:
    return isinstance(leaf, int | float | complex | np.number) and not isinstance(leaf, bool)


def _is_float(leaf: Any) -> bool:
    return isinstance(leaf, float | complex | np.inexact)


def parameter_names(function: Any, count: int, keywords: Mapping[str, Any]) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    known = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    names = [
        known[i] if i < len(known) and known[i] not in keywords else f"args[{i}]"
        for i in range(count)
    ]
    return [*names, *keywords]


def _direct_arguments(expression: Expression) -> set[str]:
    call = expression.tree
    if not isinstance(call, ast.Call):
        return set()
    nodes = [*call.args, *(keyword.value for keyword in call.keywords)]
    return {node.id for node in nodes if isinstance(node, ast.Name)}


def _name_float_arguments(expression: Expression, scope: dict[str, Any]) -> None:
    """Makes variables of the numbers in `f(2.0)`, which Python would otherwise compute with."""
    call = expression.tree
    for index, node in enumerate(call.args if isinstance(call, ast.Call) else ()):
        number = node.operand if isinstance(node, ast.UnaryOp) else node
        if isinstance(number, ast.Constant) and _is_float(number.value):
            name = f"args[{index}]"
            scope[name] = ast.literal_eval(node)
            call.args[index] = ast.copy_location(ast.Name(name, ast.Load()), node)  # type: ignore[attr-defined]
