"""Running an expression from the Compute box, once, on a chosen device."""

import ast
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from arrayviz.arrays.brief import brief, is_array
from arrayviz.arrays.inspection import describe, inspect, record_of
from arrayviz.backends import Offers, imported, offers
from arrayviz.backends.devices import Spans
from arrayviz.jupyter.panel.counters import is_number
from arrayviz.jupyter.panel.moving import copies_for
from arrayviz.jupyter.panel.outputs import Outputs
from arrayviz.jupyter.panel.protocol import Json, Refusal
from arrayviz.jupyter.panel.rows import arrays_in, row_of
from arrayviz.jupyter.panel.watching import checksum
from arrayviz.record import Record
from arrayviz.render.display import as_html
from arrayviz.render.nodes import Code
from arrayviz.source import Author, author_of
from arrayviz.trace.expression import Expression, InputError, parse
from arrayviz.trace.promotion.calls import Call
from arrayviz.trace.promotion.evaluation import Evaluation
from arrayviz.trace.promotion.operands import Term

# labextension/src/panel/runner.ts knows it by its text, and offers a restart.
STILL_RUNNING = "Stopped waiting, but the compiled program runs on."
_MOST_CHECKED_BYTES = 2**24
_PURE_LIBRARIES = ("jax", "jaxlib", "arrayviz")


class _Abandoned(KeyboardInterrupt):
    """The wait for a device was interrupted, which does not stop the device."""


class _Run(Evaluation):
    """The promotion trace's own evaluation, which here also gives the value and the times."""

    def __init__(self, expression: Expression, compiling: Spans) -> None:
        super().__init__(expression)
        self._compiling = compiling
        self.value: Any = None
        # Those of the last step that gave any, such as the sum in `float(x.sum())`.
        self.arrays: list[object] = []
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
        self.arrays = arrays_in(value)[0] or self.arrays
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


def compute(text: str, shell: Any, device: str | None, offers: Offers) -> Json:
    """Each library that offers `device` runs there. The others' arrays stay where they are."""
    outputs = Outputs()
    with _refusing(), outputs.capturing(shell):
        expression = parse(text, shell.user_ns)
        with _on_device(expression, device, offers) as (copied, compiling):
            run = _Run(copied, compiling)
            promotion = run.run()
    run.arrays = arrays_in(run.value)[0] or run.arrays
    calls = {node for node in ast.walk(expression.tree) if isinstance(node, ast.Call)}
    named = arrays_in(list(expression.variables.values()))[0] + run.arrays
    return outputs.report() | {
        "error": run.error or None,
        "html": "" if run.error else _shown(run.value),
        "device": row_of("", run.arrays, run.arrays, True)["device"] if run.arrays else "",
        "compileSeconds": run.compile_seconds,
        "runSeconds": run.run_seconds,
        "promotion": as_html(promotion),
        "hazards": len(promotion.hazards),
        # Tracing would call its functions again, so the panel asks first unless they are JAX's.
        "pure": calls <= run.pure_calls,
        "traceable": not any(each.name != "jax" and each.leaves(named) for each in imported()),
        "inputs": _fingerprint(expression, shell),
    }


def evaluate_on(device: str, text: str, namespace: Mapping[str, Any]) -> object:
    expression = parse(text, namespace)
    offered = offers(arrays_in(list(expression.variables.values()))[0])
    if all(each.name != device for devices in offered.values() for each in devices):
        # It may name no array, and make its own.
        offered = {library: library.devices([]) for library in imported()}
    with _on_device(expression, device, offered) as (copied, _):
        return copied.evaluate(copied.tree, dict(copied.variables))


@contextmanager
def _on_device(
    expression: Expression, device: str | None, offers: Offers
) -> Iterator[tuple[Expression, Spans]]:
    """Gives the expression with copies for its variables, and a list of the times of compiling."""
    targets = {
        library: each.handle
        for library, devices in offers.items()
        for each in devices
        if each.name == device
    }
    if device is not None and not targets:
        raise Refusal(f"This kernel has no device {device}.")
    variables = copies_for(expression, device, targets)
    _wait(list(variables.values()))
    compiling: Spans = []
    with ExitStack() as stack:
        for library in imported():
            stack.enter_context(library.running(targets.get(library), compiling))
        yield replace(expression, variables=variables), compiling


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise Refusal(str(error)) from None
    except _Abandoned:
        raise Refusal(STILL_RUNNING) from None
    except SystemExit:
        raise Refusal("The expression tried to end the kernel.") from None


def _fingerprint(expression: Expression, shell: Any) -> str:
    """Differs once the expression may mean something else."""
    facts: list[object] = []
    for value in expression.variables.values():
        if is_array(value):
            summary = describe(value)
            # A small NumPy array can become a constant of the program.
            is_constant = type(value) is np.ndarray and value.nbytes <= _MOST_CHECKED_BYTES
            facts += [id(value), summary.shape, summary.dtype, summary.unit, summary.placement]
            facts += [is_constant and checksum(value)]
        elif is_number(value):
            facts.append(repr(value))
        elif not isinstance(value, ModuleType):
            # Any cell may have changed what a function or a container reaches.
            facts += [id(value), shell.execution_count]
    return hex(hash(tuple(facts)))


def _wait(value: object) -> float:
    """Waits until the arrays in `value` are computed. Gives the seconds that took."""
    arrays = arrays_in(value)[0]
    leaves = [(library, leaf) for library in imported() for leaf in library.leaves(arrays)]
    start = time.perf_counter()
    try:
        for library, leaf in leaves:
            library.wait_interruptibly(leaf)
    except KeyboardInterrupt:
        raise _Abandoned from None
    return time.perf_counter() - start


def jaxpr(text: str, shell: Any, inputs: str) -> Json:
    from arrayviz.trace.program import TraceError, explain_expression

    with _refusing(), Outputs().capturing(shell):
        expression = parse(text, shell.user_ns)
        stale = _fingerprint(expression, shell) != inputs
        try:
            record: Record = explain_expression(text, copies_for(expression, None, {}))
        except TraceError as error:
            record = error.failure
    return {"html": as_html(record), "stale": stale}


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
