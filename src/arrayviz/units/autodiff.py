"""JAX's derivatives, in physical units: d(out)/d(in) comes in out's unit over in's.

The function is run once and linearised, so Python may branch on its values. Only the linear map is
then differentiated, in wide arithmetic if a constant takes part. A derivative can so have any
magnitude, whatever that of the value is.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend import core

from arrayviz.backends import Function, library_of
from arrayviz.backends.dtypes import Array, is_narrow
from arrayviz.backends.jax import LIBRARY
from arrayviz.units import rules
from arrayviz.units.dispatch.calls import as_operand
from arrayviz.units.operands import is_quantity
from arrayviz.units.range import boundary, traced
from arrayviz.units.tags import Tag, tagged, wrap

Argnums = int | Sequence[int]


def _variable(node: Any) -> tuple[Array, Function]:
    """What JAX differentiates by, and the function from that to the argument."""
    if not is_quantity(node):
        return node, lambda leaf: leaf
    quantity = as_operand(node)
    leaf, tag = quantity._leaf, quantity._tag
    if (library := library_of((leaf,)).name) not in ("numpy", "jax"):
        raise TypeError(
            f"JAX cannot differentiate a {library} array. With torch, call"
            " q.value.backward(); or move it with q.to_device(jax.devices()[0])."
        )
    if not (is_narrow(LIBRARY.dtype(leaf)) and traced.twin_of(quantity).has_constant):
        return leaf, partial(wrap, tag=tag)

    # The leaf may not hold the value, so the variable is a change to it, which starts at zero.
    def changed(change: Array) -> Any:
        twin = traced.Twin(traced.Input(change), typical=-math.inf)
        return quantity + tagged(change, rules.step(tag), twin)

    return jnp.zeros_like(leaf, LIBRARY.dtype(leaf)) if hasattr(
        leaf, "dtype"
    ) else 0 * leaf, changed


def _derivative_tag(output: Tag | None, argument: Tag | None) -> Tag | None:
    if output is None and argument is None:
        return None
    steps = tuple(tag and rules.step(tag) for tag in (output, argument))
    return rules.monomial("A derivative", steps, (1, -1))


def _linearised(function: Function, point: Any, is_forward: bool) -> tuple[Function, Any]:
    """A stand-in for `function` that runs no Python of the user's, and the auxiliary data."""
    linearise = jax.linearize if is_forward else jax.vjp
    value, linear, aux = linearise(function, point, has_aux=True)
    stand_in: Any = (jax.custom_jvp if is_forward else jax.custom_vjp)(lambda _: value)
    if is_forward:
        stand_in.defjvp(lambda _, tangents: (value, linear(*tangents)))
    else:
        stand_in.defvjp(lambda _: (value, None), lambda _, cotangent: linear(cotangent))
    return stand_in, aux


def _differentiate(
    transform: Function, fun: Function, argnums: Argnums, has_aux: bool, **options: Any
) -> Callable[..., tuple[Callable[[], Any], Any, Any]]:
    """A function that returns a function for the value, the derivatives and the auxiliary data."""
    single = not isinstance(argnums, Sequence)
    positions: Any = (argnums,) if single else tuple(argnums)  # type: ignore[arg-type]

    def run(*args: Any, **kwargs: Any) -> tuple[Callable[[], Any], Any, Any]:
        if any(not -len(args) <= position < len(args) for position in positions):
            raise TypeError(
                f"Differentiating with respect to argnums={argnums} needs more than the"
                f" {len(args)} positional arguments given."
            )
        chosen = args[positions[0]] if single else tuple(args[each] for each in positions)
        nodes, structure = jax.tree.flatten(chosen, is_leaf=is_quantity)
        variables = list(map(_variable, nodes))
        output_tags: list[Tag | None] = []

        def bare(point: Any) -> Any:
            pairs = zip(variables, jax.tree.leaves(point), strict=True)
            given = jax.tree.unflatten(structure, [argument(leaf) for (_, argument), leaf in pairs])
            arguments = list(args)
            for position, argument in zip(positions, (given,) if single else given, strict=True):
                arguments[position] = argument
            result = fun(*arguments, **kwargs)
            if has_aux and not (isinstance(result, (tuple, list)) and len(result) == 2):
                raise TypeError("With has_aux=True the function must return (output, aux).")
            output, aux = result if has_aux else (result, None)
            outputs = jax.tree.leaves(output, is_leaf=is_quantity)
            output_tags[:] = map(_tag, outputs)
            leaves = jax.tree.map(_leaf, output, is_leaf=is_quantity)
            return leaves, boundary.packed((output if transform is jax.grad else None, aux))

        point = jax.tree.unflatten(structure, [leaf for leaf, _ in variables])
        stand_in, (value, aux) = _linearised(bare, point, transform is jax.jacfwd)
        derive = partial(transform(stand_in, **options), point)
        jaxpr, shapes = jax.make_jaxpr(derive, return_shape=True)()
        tags = [_derivative_tag(output, _tag(node)) for output in output_tags for node in nodes]
        if boundary.has_constant(jaxpr):
            leaves = boundary.run(jaxpr, [], tags)
        else:
            leaves = list(map(wrap, core.jaxpr_as_fun(jaxpr)(), tags))
        derivatives = jax.tree.unflatten(jax.tree.structure(shapes), leaves)
        return partial(boundary.unpacked, value), derivatives, boundary.unpacked(aux)

    return run


def _tag(node: Any) -> Tag | None:
    return as_operand(node)._tag if is_quantity(node) else None


def _leaf(node: Any) -> Any:
    if not is_quantity(node):
        return node
    leaf = as_operand(node)._leaf
    # What is not traced has no derivative, and might not fit JAX's dtype.
    return leaf if LIBRARY.is_traced(leaf) else jnp.zeros(jnp.shape(leaf), LIBRARY.dtype(leaf))


def _derivatives_only(
    transform: Function, fun: Function, argnums: Argnums, has_aux: bool, **options: Any
) -> Function:
    run = _differentiate(transform, fun, argnums, has_aux, **options)

    @wraps(fun)
    def derivatives(*args: Any, **kwargs: Any) -> Any:
        _, result, aux = run(*args, **kwargs)
        return (result, aux) if has_aux else result

    return derivatives


def value_and_grad(
    fun: Function,
    argnums: Argnums = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Function:
    """As `jax.value_and_grad`, with the gradient in physical units.

    Args:
        fun: A function that returns one number or quantity.
        argnums: The position of the argument to differentiate by, or a tuple of positions.
        has_aux: Whether `fun` returns a pair, whose second item is passed on as it is.
        holomorphic: Whether `fun` is promised to be holomorphic.
        allow_int: Whether an argument may hold integers.

    >>> print(*value_and_grad(lambda side: side**3)(Quantity(2, "m")))
    8.0 m3 12.0 m2
    """
    run = _differentiate(
        jax.grad, fun, argnums, has_aux, holomorphic=holomorphic, allow_int=allow_int
    )

    @wraps(fun)
    def both(*args: Any, **kwargs: Any) -> Any:
        value, gradient, aux = run(*args, **kwargs)
        return (value(), aux) if has_aux else value(), gradient

    return both


def grad(
    fun: Function,
    argnums: Argnums = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Function:
    """As `jax.grad`, in physical units. An optimiser needs `jax.grad`, which keeps the units.

    Args:
        fun: A function that returns one number or quantity.
        argnums: The position of the argument to differentiate by, or a tuple of positions.
        has_aux: Whether `fun` returns a pair, whose second item is passed on as it is.
        holomorphic: Whether `fun` is promised to be holomorphic.
        allow_int: Whether an argument may hold integers.

    >>> print(grad(lambda t: Quantity(6, "m") / t)(Quantity(2, "s")))
    -1.5 m / s2
    """
    options = {"holomorphic": holomorphic, "allow_int": allow_int}
    return _derivatives_only(jax.grad, fun, argnums, has_aux, **options)


def jacfwd(
    fun: Function, argnums: Argnums = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """As `jax.jacfwd`, in physical units.

    Args:
        fun: A function that returns arrays or quantities.
        argnums: The position of the argument to differentiate by, or a tuple of positions.
        has_aux: Whether `fun` returns a pair, whose second item is passed on as it is.
        holomorphic: Whether `fun` is promised to be holomorphic.

    >>> print(jacfwd(lambda t: Quantity([1, 2], "m/s2") * t**2)(Quantity(3, "s")))
    [ 6. 12.] m / s
    """
    return _derivatives_only(jax.jacfwd, fun, argnums, has_aux, holomorphic=holomorphic)


def jacrev(
    fun: Function,
    argnums: Argnums = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Function:
    """As `jax.jacrev`, in physical units.

    Args:
        fun: A function that returns arrays or quantities.
        argnums: The position of the argument to differentiate by, or a tuple of positions.
        has_aux: Whether `fun` returns a pair, whose second item is passed on as it is.
        holomorphic: Whether `fun` is promised to be holomorphic.
        allow_int: Whether an argument may hold integers.

    >>> print(jacrev(lambda sides: sides[0] * sides[1])(Quantity([2, 3], "m")))
    [3. 2.] m
    """
    options = {"holomorphic": holomorphic, "allow_int": allow_int}
    return _derivatives_only(jax.jacrev, fun, argnums, has_aux, **options)


def hessian(
    fun: Function, argnums: Argnums = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """As `jax.hessian`, in physical units.

    Args:
        fun: A function that returns arrays or quantities.
        argnums: The position of the argument to differentiate by, or a tuple of positions.
        has_aux: Whether `fun` returns a pair, whose second item is passed on as it is.
        holomorphic: Whether `fun` is promised to be holomorphic.

    >>> print(hessian(lambda side: side**3)(Quantity(2, "m")))
    12.0 m
    """
    return jacfwd(jacrev(fun, argnums, has_aux, holomorphic), argnums, has_aux, holomorphic)
