"""The search for what put a NaN or an infinity in a call's result, or in the state it changed."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from astropy import units

from arrayviz.arrays.containers import is_torch_module
from arrayviz.trace.expression import BadArgument, parse
from arrayviz.trace.nans.eager.host import HOOKS, HostWatch
from arrayviz.trace.nans.eager.rewriting import twin_expression
from arrayviz.trace.nans.overflow import ENABLE_X64, OVERFLOW, in_larger_units
from arrayviz.trace.nans.reach import reach_of
from arrayviz.trace.nans.records import AllFinite, Culprit
from arrayviz.trace.nans.run import Call, Run
from arrayviz.trace.nans.verdict import Unchecked, verdict
from arrayviz.trace.program.tracing import parameter_names
from arrayviz.units.quantity import Quantity


def first_nan(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Culprit | None:
    """Where the NaN or infinity in `function(*args, **kwargs)` came from; None if it has none.

    It looks at the result, and then at the state that the call changed, such as a model's weights
    and gradients. Blame follows the data element by element, so a NaN that is masked on the way is
    not blamed. Of those that arrive, a NaN goes before an infinity, and then the earliest.

    Args:
        function: Code in JAX, torch or NumPy, or a model.
        *args: Its positional arguments.
        **kwargs: Its keyword arguments.

    Example:
        >>> culprit = av.first_nan(jnp.log, jnp.array([1.0, -1.0]))
        >>> culprit.primitive, culprit.index
        ('log', (1,))
    """
    if not callable(function):
        raise TypeError(
            f"first_nan needs a function, not {type(function).__name__}: write first_nan(f, x), "
            "with the arguments apart."
        )
    signature = function.forward if is_torch_module(type(function)) else function  # type: ignore[attr-defined]
    names = parameter_names(signature, len(args), kwargs)
    # A model that is called is an argument too: its weights may hold the NaN.
    own = f"<{type(getattr(function, '__self__', function)).__name__}>"
    arguments = dict(zip((own, *names), (function, *args, *kwargs.values()), strict=True))

    def call(values: dict[str, Any], host: HostWatch) -> Any:
        positional = [values[name] for name in names[: len(args)]]
        return host.call(values[own], positional, {name: values[name] for name in kwargs})

    try:
        return _search(call, arguments)
    except Unchecked as error:
        raise TypeError(f"The function returned {error}") from None


def first_nan_in_expression(text: str, namespace: Mapping[str, Any]) -> Culprit | AllFinite:
    """The same for a Python expression, whose arguments are the variables that it names."""
    expression = parse(text, namespace)
    code = twin_expression(expression.tree, expression.file, HOOKS)
    try:
        found = _search(lambda values, _: eval(code, dict(values)), expression.variables)
    except Unchecked as error:
        raise BadArgument(
            f"{expression.text} is {error} Give a call that returns arrays, as in f(x)."
        ) from None
    return found or AllFinite(expression.source_of(expression.tree))


def _search(call: Call, arguments: dict[str, Any]) -> Culprit | None:
    with jax.debug_nans(False), jax.debug_infs(False), np.errstate(all="ignore"):
        found, is_jaxs = verdict(Run(call, arguments))
        if not (found and is_jaxs):
            return found
        if found.origin == "constant" or _blames_constant(found):
            # A Python number among the arguments, or a NumPy array that JAX narrows, looks like a
            # constant. The function may not take JAX arrays instead, and then the answer stands.
            with suppress(Exception):
                moved = _as_jax_arrays(arguments)
                found = (moved and verdict(Run(call, moved))[0]) or found
                found = _if_narrowed(found, arguments)
        if found.reason.startswith(OVERFLOW):
            remedy = in_larger_units(arguments, lambda values: not verdict(Run(call, values))[0])
            found = replace(found, advice=(*remedy, *found.advice))
        return found


def _if_narrowed(found: Culprit, arguments: dict[str, Any]) -> Culprit:
    """Tells an argument that was infinite from one that became so on its way into JAX."""
    leaves = dict(reach_of(arguments).leaves)
    given = np.asarray(leaves[found.argument])[found.index] if found.argument else np.nan
    if not np.isfinite(given):
        return found
    reason = f"{OVERFLOW}: the argument has {given:.3g}, and JAX narrows it to {found.dtype}."
    return replace(found, reason=reason, advice=(f"float64 would hold it: {ENABLE_X64}.",))


def _blames_constant(found: Culprit) -> bool:
    return any(each.value is not None and np.isinf(each.value) for each in found.operands)


def _as_jax_arrays(arguments: dict[str, Any]) -> dict[str, Any] | None:
    """None if nothing would change. Beside arrays, a finite Python number may be a setting."""
    has_arrays = any(hasattr(leaf, "shape") for _, leaf in reach_of(arguments).leaves)
    changed = False

    def move(leaf: Any) -> Any:
        nonlocal changed
        is_host_array = isinstance(leaf, np.ndarray | np.generic) and leaf.dtype.kind in "fc"
        is_data = isinstance(leaf, float | complex) and not (has_arrays and np.isfinite(leaf))
        if not (is_host_array or is_data):
            return leaf
        changed = True
        if isinstance(leaf, units.Quantity):
            return Quantity(jnp.asarray(leaf.value), leaf.unit)
        return jnp.asarray(leaf)

    moved = {name: jax.tree.map(move, tree) for name, tree in arguments.items()}
    return moved if changed else None
