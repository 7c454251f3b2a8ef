"""Tracing a call or a typed expression, without running it."""

import ast
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from arrayviz.trace.expression import BadArgument, Expression, parse
from arrayviz.trace.program.failure import TraceError, failure_of
from arrayviz.trace.program.program import Program, read_program
from arrayviz.trace.program.quantities import leaves_with_units, with_jax_quantities


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Program:
    """The program that JAX would run for `function(*args, **kwargs)`. Nothing is executed.

    Arrays, quantities and `jax.ShapeDtypeStruct`s in the arguments become its inputs. Everything
    else reaches the function as it is, except that numbers are inputs if there is no array.
    """
    if not callable(function):
        raise TypeError(
            f"explain needs a function, not {type(function).__name__}: write explain(f, x), "
            "with the arguments apart."
        )
    names = _parameter_names(function, len(args), kwargs)
    arguments = dict(zip(names, (*args, *kwargs.values()), strict=True))
    has_arrays = _holds(arguments, _is_array)

    def call(values: dict[str, Any]) -> Any:
        positional = [values[name] for name in names[: len(args)]]
        return function(*positional, **{name: values[name] for name in kwargs})

    name = getattr(function, "__name__", type(function).__name__)
    return _trace(name, call, arguments, _is_array if has_arrays else _is_number)


def explain_expression(text: str, namespace: Mapping[str, Any]) -> Program:
    """The program of a Python expression, whose inputs are the arrays that it names."""
    expression = parse(text, namespace)
    scope = dict(expression.variables)
    passed = _direct_arguments(expression)
    # Beside JAX arrays, a NumPy array may be meant for NumPy, as in `x * np.sqrt(weights)`.
    has_jax_arrays = _holds(scope, _is_jax_array)
    arguments = {
        name: value
        for name, value in scope.items()
        if _holds(value, _is_jax_array if has_jax_arrays and name not in passed else _is_input)
    }
    is_input = _is_array
    if not arguments:
        is_input = _is_float
        _name_float_arguments(expression, scope)
        arguments = {name: value for name, value in scope.items() if _is_float(value)}

    def call(values: dict[str, Any]) -> Any:
        result = expression.evaluate(expression.tree, {**scope, **values})
        if callable(result) and not _holds(result, _is_array):
            raise BadArgument(f"{expression.text} is a function: call it, as in f(x).")
        return result

    return _trace(expression.source_of(expression.tree), call, arguments, is_input)


def _trace(
    name: str,
    call: Callable[[dict[str, Any]], Any],
    arguments: dict[str, Any],
    is_input: Callable[[Any], bool],
) -> Program:
    # A list, since JAX would sort a dict's keys.
    trees = with_jax_quantities(list(arguments.values()))
    leaves, structure = jax.tree.flatten(trees)
    described = [
        (f"{argument}{path}", unit)
        for argument, tree in zip(arguments, trees, strict=True)
        for path, _, unit in leaves_with_units(tree)
    ]
    inputs = [index for index, leaf in enumerate(leaves) if is_input(leaf)]
    units = [described[index][1] for index in inputs]

    def program(*tracers: Any) -> list[Any]:
        traced = dict(zip(inputs, tracers, strict=True))
        rebuilt = jax.tree.unflatten(structure, [traced.get(*each) for each in enumerate(leaves)])
        result = leaves_with_units(call(dict(zip(arguments, rebuilt, strict=True))))
        outputs = [(leaf, unit) for _, leaf, unit in result if _is_array(leaf) or _is_number(leaf)]
        units.extend(unit for _, unit in outputs)
        return [leaf for leaf, _ in outputs]

    try:
        traced = jax.jit(program).trace(*[leaves[index] for index in inputs])
    except BadArgument as error:
        raise BadArgument(str(error)) from None
    except Exception as error:
        raise TraceError(failure_of(error, f"Cannot trace {name}")) from error
    return read_program(name, traced.jaxpr, traced, [described[i][0] for i in inputs], units)


def _is_jax_array(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array | jax.ShapeDtypeStruct) or (
        isinstance(leaf, np.ndarray) and hasattr(leaf, "unit")
    )


def _is_array(leaf: Any) -> bool:
    return _is_jax_array(leaf) or (isinstance(leaf, np.ndarray) and leaf.dtype.kind not in "OSUMm")


def _is_input(leaf: Any) -> bool:
    if type(leaf).__module__.partition(".")[0] == "torch" and hasattr(leaf, "dtype"):
        raise BadArgument("JAX cannot trace a torch tensor: convert it with jnp.asarray.")
    return _is_array(leaf)


def _is_number(leaf: Any) -> bool:
    return isinstance(leaf, int | float | complex | np.number) and not isinstance(leaf, bool)


def _is_float(leaf: Any) -> bool:
    return isinstance(leaf, float | complex | np.inexact)


def _holds(tree: Any, test: Callable[[Any], bool]) -> bool:
    return any(map(test, jax.tree.leaves(tree)))


def _parameter_names(function: Any, count: int, keywords: Mapping[str, Any]) -> list[str]:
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
