"""Running an expression from the Compute box, once, on a chosen device."""

import ast
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from arrayviz.arrays.brief import brief
from arrayviz.arrays.inspection import inspect, record_of
from arrayviz.jupyter.panel.devices import Offers, imported
from arrayviz.jupyter.panel.devices.library import Library, Spans
from arrayviz.jupyter.panel.moving import moved
from arrayviz.jupyter.panel.protocol import Json, Refusal
from arrayviz.jupyter.panel.rows import arrays_in, row_of
from arrayviz.record import Record
from arrayviz.render.display import as_html
from arrayviz.render.nodes import Code
from arrayviz.source import Author, author_of
from arrayviz.trace.expression import Expression, InputError, parse
from arrayviz.trace.promotion.calls import Call
from arrayviz.trace.promotion.evaluation import Evaluation
from arrayviz.trace.promotion.operands import Term

_PURE_LIBRARIES = ("jax", "jaxlib", "arrayviz")


class _Run(Evaluation):
    """The promotion trace's own evaluation, which here also gives the value and the times."""

    def __init__(self, expression: Expression, compiling: Spans) -> None:
        super().__init__(expression)
        self._compiling = compiling
        self.value: Any = None
        self.error = ""
        self.compile_seconds = self.run_seconds = 0.0
        self.pure_calls: set[ast.AST] = set()

    def attempt(
        self, node: ast.expr, depth: int, terms: Sequence[Term], run: Callable[[], Any]
    ) -> tuple[Any, tuple[str, ...]]:
        return super().attempt(node, depth, terms, lambda: self._timed(run))

    def _timed(self, run: Callable[[], Any]) -> Any:
        # What the trace compiles and checks between the steps is no part of the times.
        self._compiling.clear()
        start = time.perf_counter()
        try:
            value = run()
            seconds = time.perf_counter() - start
            seconds += _wait(value)
        except Exception as error:
            self.error = _traceback(error)
            raise
        compiling = _covered(self._compiling)
        self.compile_seconds += compiling
        self.run_seconds += max(seconds - compiling, 0)
        return value

    def call(self, node: ast.expr, depth: int, call: Call) -> Any:
        # Unlike %promote, this does not watch inside functions, which would slow them.
        if _is_pure(call):
            self.pure_calls.add(node)
        value, notes = self.attempt(node, depth, call.terms, call.run)
        if call.terms or not depth:
            self.record(node, depth, call.name, call.terms, value, notes, call)
        return value

    def record(
        self,
        node: ast.expr,
        depth: int,
        name: str,
        terms: list[Term],
        value: Any,
        *rest: Any,
        **options: Any,
    ) -> None:
        if not depth:
            self.value = value
        super().record(node, depth, name, terms, value, *rest, **options)


def compute(text: str, namespace: Mapping[str, Any], device: str | None, offers: Offers) -> Json:
    """Each library that offers `device` runs there. The others' arrays stay where they are."""
    targets = {
        library: each.handle
        for library, devices in offers.items()
        for each in devices
        if each.name == device
    }
    if device is not None and not targets:
        raise Refusal(f"This kernel has no device {device}.")
    try:
        return _compute(parse(text, namespace), targets)
    except InputError as error:
        raise Refusal(str(error)) from None
    except KeyboardInterrupt:
        raise Refusal("Stopped.") from None
    except SystemExit:
        raise Refusal("The expression tried to end the kernel.") from None


def _compute(expression: Expression, targets: Mapping[Library, Any]) -> Json:
    variables = moved(expression.variables, targets) if targets else expression.variables
    _wait(list(variables.values()))
    compiling: Spans = []
    run = _Run(replace(expression, variables=variables), compiling)
    with ExitStack() as stack:
        for library in imported():
            stack.enter_context(library.running(targets.get(library), compiling))
        promotion = run.run()
    arrays, complete = arrays_in(run.value)
    calls = {node for node in ast.walk(expression.tree) if isinstance(node, ast.Call)}
    return {
        "error": run.error or None,
        "html": "" if run.error else _shown(run.value),
        "device": row_of("", run.value, arrays, complete)["device"] if arrays else "",
        "compileSeconds": run.compile_seconds,
        "runSeconds": run.run_seconds,
        "promotion": as_html(promotion),
        "hazards": len(promotion.hazards),
        # Tracing would call its functions again, so the panel asks first unless they are JAX's.
        "pure": calls <= run.pure_calls,
    }


def _wait(value: object) -> float:
    """Waits until the arrays in `value` are computed. Gives the seconds that took."""
    arrays = arrays_in(value)[0]
    leaves = [(library, leaf) for library in imported() for leaf in library.leaves(arrays)]
    start = time.perf_counter()
    for library, leaf in leaves:
        library.wait(leaf)
    return time.perf_counter() - start


def jaxpr(text: str, namespace: Mapping[str, Any]) -> Json:
    from arrayviz.trace.program import TraceError, explain_expression

    try:
        return {"html": as_html(explain_expression(text, namespace))}
    except TraceError as error:
        return {"html": as_html(error.failure)}
    except InputError as error:
        raise Refusal(str(error)) from None
    except KeyboardInterrupt:
        raise Refusal("Stopped.") from None


def _shown(value: object) -> str:
    record = value if isinstance(value, Record) else record_of(value)
    if record is None and isinstance(value, np.generic):
        record = inspect(value)
    return as_html(record or Code(brief(value).splitlines()))


def _is_pure(call: Call) -> bool:
    library = str(getattr(call.function, "__module__", "")).partition(".")[0]
    callbacks = [each for each in (*call.args, *call.kwargs.values()) if callable(each)]
    return library in _PURE_LIBRARIES and all(isinstance(each, type) for each in callbacks)


def _covered(spans: Spans) -> float:
    """The time within any of `spans`, which nest when one jitted function calls another."""
    total = reached = 0.0
    for start, end in sorted(spans):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total


def _traceback(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if author_of(frame.filename) is Author.USER][-5:]
    lines = [f"in {frame.name}, line {frame.lineno}: {frame.line}" for frame in own]
    return "\n".join([f"{type(error).__name__}: {error}"[:4000], *lines])
