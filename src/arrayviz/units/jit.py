"""`jax.jit` with a boundary of our own, which quantities of any magnitude can cross."""

from collections.abc import Callable
from functools import partial, update_wrapper, wraps
from types import MethodType
from typing import Any

import jax
from jax.extend import core

from arrayviz.backends import Function
from arrayviz.units.dispatch.calls import as_operand
from arrayviz.units.operands import is_quantity
from arrayviz.units.range import boundary
from arrayviz.units.range.limits import IS_ALL_WIDE
from arrayviz.units.range.traced import as_array
from arrayviz.units.tags import Tag, tagged, wrap


def jit(fun: Function | None = None, /, **options: Any) -> Any:
    """As `jax.jit`, for quantities that need not fit float32 going in, inside, or coming out.

    Args:
        fun: The function. Without one, the result is a decorator.
        **options: Those of `jax.jit`, such as `static_argnums` and `donate_argnums`.

    Every float in the function gets an exponent that cannot overflow, and a call waits for the
    exponents of its results. So `jax.jit` is faster wherever the values fit.

    >>> from astropy.constants import c
    >>> energy = jit(lambda m: (m * c**2).to("erg"))
    >>> print(f"{energy(Quantity(1.0, 'Msun')):.4g}")
    1.787e+54 erg
    """
    if fun is None:
        return partial(jit, **options)
    if not callable(fun):
        raise TypeError(f"av.jit needs a function, not {type(fun).__name__}: write av.jit(f)(x).")
    if "out_shardings" in options:
        options["out_shardings"] = options["out_shardings"], None
    return update_wrapper(Stage(jax.jit(_in_wide_arithmetic(fun), **options)), fun, updated=())


def _in_wide_arithmetic(fun: Function) -> Callable[..., tuple[Any, Any]]:
    """`fun`, returning also the power of two by which each quantity has been divided."""

    @wraps(fun, updated=())
    def scaled(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        structures, tags = [], list[Tag | None]()

        def arrays() -> list[Any]:
            result = fun(*map(_opened, args), **{k: _opened(v) for k, v in kwargs.items()})
            nodes, structure = jax.tree.flatten(result, is_leaf=is_quantity)
            structures.append(structure)
            tags.extend(as_operand(node)._tag if is_quantity(node) else None for node in nodes)
            return [as_array(as_operand(n))[0] if is_quantity(n) else n for n in nodes]

        arrays.__name__ = getattr(fun, "__name__", "jit")
        token = IS_ALL_WIDE.set(True)
        try:
            jaxpr = jax.make_jaxpr(arrays)()
        finally:
            IS_ALL_WIDE.reset(token)
        has_units = any(map(is_quantity, jax.tree.leaves((args, kwargs), is_leaf=is_quantity)))
        if has_units or any(tags) or boundary.has_constant(jaxpr):
            results, exponents = boundary.scaled_results(jaxpr, [], tags)
        else:
            results, exponents = core.jaxpr_as_fun(jaxpr)(), {}
        return jax.tree.unflatten(structures[0], map(wrap, results, tags)), exponents

    return scaled


def _opened(argument: Any) -> Any:
    nodes, structure = jax.tree.flatten(argument, is_leaf=boundary.is_packed)
    if not any(map(boundary.is_packed, nodes)):
        return argument
    return jax.tree.unflatten(
        structure,
        [
            tagged(node.as_array(), node.mantissa._tag) if boundary.is_packed(node) else node
            for node in nodes
        ],
    )


class Stage:
    """A jitted function, or what its `trace`, `lower` or `compile` gave, for any magnitudes."""

    def __init__(self, inner: Any) -> None:
        self._inner = inner

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        result, exponents = self._with_packed(self._inner, args, kwargs)
        if not exponents:
            return result
        nodes, structure = jax.tree.flatten(result, is_leaf=is_quantity)
        leaves = [node._leaf if is_quantity(node) else node for node in nodes]
        tags = [node._tag if is_quantity(node) else None for node in nodes]
        return jax.tree.unflatten(structure, boundary.as_quantities(leaves, exponents, tags))

    def trace(self, *args: Any, **kwargs: Any) -> "Stage":
        return Stage(self._with_packed(self._inner.trace, args, kwargs))

    def lower(self, *args: Any, **kwargs: Any) -> "Stage":
        return Stage(self._with_packed(self._inner.lower, args, kwargs))

    def compile(self, *args: Any, **kwargs: Any) -> "Stage":
        return Stage(self._inner.compile(*args, **kwargs))

    def eval_shape(self, *args: Any, **kwargs: Any) -> Any:
        return self._with_packed(self._inner.eval_shape, args, kwargs)[0]

    @staticmethod
    def _with_packed(function: Function, args: Any, kwargs: dict[str, Any]) -> Any:
        keywords = {key: boundary.packed(value) for key, value in kwargs.items()}
        return function(*map(boundary.packed, args), **keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._inner, name)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)
