"""JAX's derivatives, in physical units: d(out)/d(in) comes in out's unit over in's."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import jax

from arrayviz.units import products, rules, scaling
from arrayviz.units.libraries import SINGLE, Function, library_named, library_of, on_host
from arrayviz.units.operands import has_unit, split
from arrayviz.units.tags import Tag, Tagged, wrap

Argnums = int | Sequence[int]
# Units within this of SI's, as far as the erg, are not chosen to keep data near 1.
_SI_OR_CGS = 2.0**24


def _is_quantity(node: Any) -> bool:
    return not isinstance(node, (list, tuple)) and has_unit(node)


def _strip(tree: Any) -> tuple[Any, list[Tag | None]]:
    """The tree with each quantity's leaf in its place, and the tag of every leaf."""
    nodes, structure = jax.tree.flatten(tree, is_leaf=_is_quantity)
    leaves, tags = [], []
    for node in nodes:
        leaf, tag = split(node) if has_unit(node) else (node, None)
        if tag and (library := library_of((leaf,)).name) not in ("numpy", "jax"):
            raise TypeError(
                f"JAX cannot differentiate a {library} array. With torch, call"
                " q.value.backward(); or move it with q.to_device(jax.devices()[0])."
            )
        if tag and on_host(leaf):
            (leaf,), (scale,) = products.balanced(library_named("jax"), [(leaf, None)], (1,))
            tag = tag.scaled(tag.scale * scale)
        elif tag and not tag.pending:
            leaf, tag = _near_one(leaf, tag)
        leaves.append(leaf)
        tags.append(tag)
    return jax.tree.unflatten(structure, leaves), tags


def _near_one(leaf: Any, tag: Tag) -> tuple[Any, Tag]:
    """A derivative squares what the function only divides by, so far values move to the scale."""
    library = library_of((leaf,))
    peak = library.peak(leaf) if scaling.limits_for(library, (leaf,)) is SINGLE else None
    if not peak or scaling.within(peak, SINGLE.free):
        return leaf, tag
    # No further than this, or the scale would change the structure of carries and branches.
    shift = min(max(scaling.power_of_two(peak), 1 / SINGLE.large), SINGLE.large)
    return library.multiply(leaf, 1 / shift), tag.scaled(shift)


def _may_be_far(leaves: Sequence[Any], tags: Sequence[Tag | None]) -> bool:
    """Whether the variables are in units such as kg and cm, with values that cannot be read."""
    measured = [pair for pair in zip(leaves, tags, strict=True) if pair[1] and pair[1].dimensions]
    return bool(measured) and all(
        isinstance(leaf, jax.core.Tracer)
        and leaf.to_concrete_value() is None
        and tag
        and not tag.pending
        and scaling.within(tag.size, _SI_OR_CGS)
        for leaf, tag in measured
    )


def _in_own_unit(node: Any) -> Any:
    """A product's pending scale was chosen to suit its value, and its derivative may be far off."""
    is_product = isinstance(node, Tagged) and library_of((node._leaf,)).is_product(node._leaf)
    return wrap(scaling.applied(node._leaf, node._tag), node._tag.plain) if is_product else node


def _dress(tree: Any, tags: Sequence[Tag | None]) -> Any:
    leaves, structure = jax.tree.flatten(tree)
    return jax.tree.unflatten(structure, [wrap(*pair) for pair in zip(leaves, tags, strict=True)])


def _derivative(leaf: Any, output: Tag | None, argument: Tag | None) -> Any:
    if output is None and argument is None:
        return leaf
    tags = [tag and rules.step(tag) for tag in (output, argument)]
    scales = [tag.scale if tag else 1.0 for tag in tags]
    return products.monomial("A derivative", leaf, tags, scales, (1, -1))


def _differentiate(
    transform: Function, fun: Function, argnums: Argnums, has_aux: bool, **options: Any
) -> Callable[..., tuple[Any, Any, Any]]:
    """A function that returns the value, the derivatives and the auxiliary data."""
    single = not isinstance(argnums, Sequence)
    positions: Any = (argnums,) if single else tuple(argnums)  # type: ignore[arg-type]

    def run(*args: Any, **kwargs: Any) -> tuple[Any, Any, Any]:
        if any(not -len(args) <= position < len(args) for position in positions):
            raise TypeError(
                f"Differentiating with respect to argnums={argnums} needs more than the"
                f" {len(args)} positional arguments given."
            )
        chosen, input_tags = _strip(tuple(args[position] for position in positions))
        far = _may_be_far(jax.tree.leaves(chosen), input_tags)
        output_tags: list[Tag | None] = []

        def bare(variables: Any) -> Any:
            arguments = list(args)
            dressed = _dress((variables,) if single else variables, input_tags)
            for position, argument in zip(positions, dressed, strict=True):
                arguments[position] = argument
            result = fun(*arguments, **kwargs)
            if has_aux and not (isinstance(result, (tuple, list)) and len(result) == 2):
                raise TypeError("With has_aux=True the function must return (output, aux).")
            output, aux = result if has_aux else (result, None)
            if far:
                output = jax.tree.map(_in_own_unit, output, is_leaf=_is_quantity)
            output, output_tags[:] = _strip(output)
            return output, (output, aux)

        derivatives, (value, aux) = transform(bare, has_aux=True, **options)(
            chosen[0] if single else chosen
        )
        leaves, structure = jax.tree.flatten(derivatives)
        pairs = [(output, argument) for output in output_tags for argument in input_tags]
        leaves = [_derivative(leaf, *pair) for leaf, pair in zip(leaves, pairs, strict=True)]
        return _dress(value, output_tags), jax.tree.unflatten(structure, leaves), aux

    return run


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
    """As `jax.value_and_grad`, with the gradient in physical units."""
    run = _differentiate(
        jax.grad, fun, argnums, has_aux, holomorphic=holomorphic, allow_int=allow_int
    )

    @wraps(fun)
    def both(*args: Any, **kwargs: Any) -> Any:
        value, gradient, aux = run(*args, **kwargs)
        return (value, aux) if has_aux else value, gradient

    return both


def grad(
    fun: Function,
    argnums: Argnums = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Function:
    """As `jax.grad`, in physical units. An optimiser needs `jax.grad`, which keeps the units."""
    options = {"holomorphic": holomorphic, "allow_int": allow_int}
    return _derivatives_only(jax.grad, fun, argnums, has_aux, **options)


def jacfwd(
    fun: Function, argnums: Argnums = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """As `jax.jacfwd`, in physical units."""
    return _derivatives_only(jax.jacfwd, fun, argnums, has_aux, holomorphic=holomorphic)


def jacrev(
    fun: Function,
    argnums: Argnums = 0,
    has_aux: bool = False,
    holomorphic: bool = False,
    allow_int: bool = False,
) -> Function:
    """As `jax.jacrev`, in physical units."""
    options = {"holomorphic": holomorphic, "allow_int": allow_int}
    return _derivatives_only(jax.jacrev, fun, argnums, has_aux, **options)


def hessian(
    fun: Function, argnums: Argnums = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """As `jax.hessian`, in physical units."""
    return jacfwd(jacrev(fun, argnums, has_aux, holomorphic), argnums, has_aux, holomorphic)
