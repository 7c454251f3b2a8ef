"""One call, watched in each array library that is in use."""

import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from operator import itemgetter
from typing import Any

from arrayviz.trace.expression import BadArgument, parse
from arrayviz.trace.probe.errors import WIDE_DTYPES, first_growth
from arrayviz.trace.probe.findings import Findings, Options
from arrayviz.trace.probe.records import Probe
from arrayviz.trace.promotion.dtypes import spelled


def probe(
    function: Callable[..., Any],
    /,
    *args: Any,
    against: object = None,
    keep: bool = False,
    **kwargs: Any,
) -> Probe:
    """Calls `function(*args, **kwargs)` once, and measures the arrays that each line makes.

    It sees inside JAX's transformations and torch's modules, forward and backward.

    Args:
        function: A function or a model, written with JAX or torch.
        *args: Its arguments.
        against: "float32" or "float64", to compute every value in that dtype too, and get the
            error of each line.
        keep: Whether to keep each line's values, as `av.compare` of two probes needs.
        **kwargs: Its keyword arguments.

    Returns:
        The function's `result`, and `rows`. A row has `line`, `source`, `module`, `shape`,
        `dtype`, `unit`, `stats`, `error` and `value`.

    >>> import jax.numpy as jnp
    >>> found = probe(lambda x: jnp.square(x), jnp.arange(4.0))
    >>> found.rows[-1].stats.max
    9.0
    """
    if not callable(function):
        raise TypeError(
            f"probe needs a function, not {type(function).__name__}: write probe(f, x), "
            "with the arguments apart."
        )
    options = _options(against, keep)
    name = getattr(function, "__name__", None)
    name = name if isinstance(name, str) else type(function).__name__
    variables = {name: function, **{f"args[{i}]": each for i, each in enumerate(args)}, **kwargs}
    return _watched(name, lambda: function(*args, **kwargs), variables, options)


def probe_expression(
    text: str, namespace: Mapping[str, Any], against: object = None, keep: bool = False
) -> Probe:
    """The same for a Python expression."""
    options, expression = _options(against, keep), parse(text, namespace)
    return _watched(
        expression.source_of(expression.tree),
        lambda: expression.evaluate(expression.tree, dict(expression.variables)),
        expression.variables,
        options,
    )


def _options(against: object, keep: object) -> Options:
    if not isinstance(keep, bool):
        raise TypeError(f"keep must be True or False, not {keep!r}.")
    if against is None:
        return Options(None, keep)
    name = str(getattr(against, "__name__", against))
    if (dtype := spelled(name)) not in WIDE_DTYPES:
        choices = " or ".join(WIDE_DTYPES)
        raise BadArgument(f"against is the wider dtype to compare with: {choices}, not {name}.")
    return Options(dtype, keep)


def _watched(
    name: str, call: Callable[[], Any], variables: Mapping[str, Any], options: Options
) -> Probe:
    findings = Findings(options)
    with ExitStack() as watchers:
        if "jax" in sys.modules:
            from arrayviz.trace.probe import in_jax

            watchers.enter_context(in_jax.watching(findings, variables))
        if "torch" in sys.modules:
            from arrayviz.trace.probe import in_torch

            watchers.enter_context(in_torch.watching(findings, variables))
        result = call()
    rows = tuple(row for _, row in sorted(findings.rows, key=itemgetter(0)))
    if not rows:
        raise BadArgument(
            f"{name} is a function: call it, as in f(x)."
            if callable(result)
            else f"{name} made no JAX or torch array, so there is nothing to show. "
            "NumPy's operations are not watched."
        )
    kept = tuple(each for _, each in sorted(findings.kept, key=itemgetter(0)))
    return Probe(
        name,
        result,
        rows,
        options.against,
        first_growth(rows),
        kept if options.keep else None,
        _notes(findings),
    )


def _notes(findings: Findings) -> tuple[str, ...]:
    notes = []
    if names := ", ".join(findings.not_entered):
        notes.append(f"The lines inside {names} have no rows.")
    if names := ", ".join(findings.not_widened):
        notes.append(
            f"{names} did not run in {findings.options.against}: "
            "what comes from there has the error since then alone."
        )
    return tuple(notes)
