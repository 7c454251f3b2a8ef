"""Following JAX's reports of what it traces, lowers and compiles."""

import re
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import replace
from types import CodeType, FrameType
from typing import Any, Self

from jax import monitoring

from arrayviz.source import Author, SourceSpan, author_of
from arrayviz.trace.recompiles.dynamo import Compiles
from arrayviz.trace.recompiles.misses import Miss, listening
from arrayviz.trace.recompiles.reasons import Attempt, Identity, reasons
from arrayviz.trace.recompiles.records import Build, EagerLine, Function, Recompiles
from arrayviz.trace.recompiles.signature import given_of, signature_of
from arrayviz.trace.recompiles.stack import Ambush, Stack, arguments_of, end_ambush, is_builtin

_TRACE = "/jax/core/compile/jaxpr_trace_duration"
_LOWER = "/jax/core/compile/jaxpr_to_mlir_module_duration"
_COMPILE = "/jax/core/compile/backend_compile_duration"
_MODULE = re.compile(r"\w+\((.*)\)")

# The latest build of each function in any watch, so that one cell can explain the next.
_LATEST: dict[Identity, Attempt] = {}


class _Thread(threading.local):
    def __init__(self) -> None:
        # Outermost traces only: JAX does not time nested ones.
        self.tracing: list[Attempt] = []
        self.last_traced: Attempt | None = None
        self.lowered: Attempt | None = None
        self.body_miss: tuple[SourceSpan | None, Miss] | None = None


class Watch:
    """A context in which builds are noted. `report` is there once it has ended, however it did."""

    report: Recompiles

    def __init__(self) -> None:
        self._attempts: list[Attempt] = []
        self._eager: list[Attempt] = []
        self._thread = _Thread()

    def __enter__(self) -> Self:
        with ExitStack() as undo:
            monitoring.register_scalar_listener(self._on_start)
            undo.callback(monitoring.unregister_scalar_listener, self._on_start)
            monitoring.register_event_duration_secs_listener(self._on_end)
            undo.callback(monitoring.unregister_event_duration_listener, self._on_end)
            undo.enter_context(listening(self._on_miss))
            undo.callback(end_ambush)
            self._torch = Compiles()
            undo.enter_context(self._torch.watching())
            self._undo = undo.pop_all()
        self._start = time.perf_counter()
        return self

    def __exit__(self, *_: object) -> None:
        seconds = time.perf_counter() - self._start
        self._undo.close()
        self.report = Recompiles(self._functions(), self._eager_lines(), seconds)

    def _on_start(self, event: str, value: float, **details: Any) -> None:
        if event == _TRACE:
            name = str(details["fun_name"])
            stack = Stack()
            attempt = Attempt(name, stack.call, (name, None))
            self._thread.tracing.append(attempt)
            # Misses are not logged in other threads, nor while logging is disabled.
            if not is_builtin(name) and not stack.is_lowering:
                self._await_arguments(attempt)

    def _on_miss(self, miss: Miss) -> None:
        if miss.file and author_of(miss.file) >= Author.MACHINERY:
            return
        stack, tracing = Stack(), self._thread.tracing
        if stack.is_lowering:
            return
        outer = tracing[-1] if tracing else None
        if outer and outer.name == miss.name and not outer.traced:
            attempt = outer
        elif stack.is_jit_call:
            attempt = Attempt(miss.name, stack.call, (miss.name, None), inside=outer)
        else:
            # A scan may trace its body twice, and the first miss is the cause.
            if not self._thread.body_miss or self._thread.body_miss[0] != stack.call:
                self._thread.body_miss = stack.call, miss
            return
        attempt.miss = miss
        self._note_trace(attempt)
        self._await_arguments(attempt)

    def _note_trace(self, attempt: Attempt) -> None:
        if not attempt.traced:
            attempt.traced = True
            self._attempts.append(attempt)

    def _await_arguments(self, attempt: Attempt) -> None:
        def receive(frame: FrameType) -> None:
            self._note_trace(attempt)
            attempt.identity = _identity(frame.f_code)
            attempt.is_local = "<" in frame.f_code.co_qualname
            # Reading arguments runs the user's own code, which must not break their cell.
            with suppress(Exception):
                arguments = arguments_of(frame)
                attempt.parameters = [name for name in arguments if name != "self"]
                attempt.signature = signature_of(arguments)

        Ambush(attempt.name, receive)

    def _on_end(self, event: str, duration_secs: float, **details: Any) -> None:
        thread = self._thread
        if event == _TRACE and thread.tracing:
            end_ambush()
            thread.last_traced = thread.tracing.pop()
            thread.last_traced.trace_seconds += duration_secs
        elif event in (_LOWER, _COMPILE):
            end_ambush()
            name = _MODULE.sub(r"\1", str(details["fun_name"]))
            attempt, thread.lowered = thread.lowered, None
            if event == _LOWER or not attempt or attempt.name != name:
                attempt = self._owner(name, Stack())
            attempt.compile_seconds += duration_secs
            if thread.tracing:
                # A constant that is computed during a trace would count twice.
                thread.tracing[-1].trace_seconds -= duration_secs
            if event == _LOWER:
                thread.lowered = attempt
            else:
                attempt.compiles += 1

    def _owner(self, name: str, stack: Stack) -> Attempt:
        """The build that a compilation belongs to."""
        thread, call, transformation = self._thread, stack.call, stack.transformation
        fresh, thread.last_traced = thread.last_traced, None
        if not (fresh and fresh.name == name and fresh.call == call):
            fresh = None
        earlier = next((each for each in reversed(self._attempts) if each.name == name), None)
        attempt = fresh or Attempt(name, call, (name, None))
        if name in ("scan", "while", "cond") and stack.control_flow and not attempt.traced:
            attempt.identity, attempt.is_control_flow = (f"lax.{stack.control_flow}", call), True
            if thread.body_miss and thread.body_miss[0] == call:
                attempt.miss, attempt.traced = thread.body_miss[1], True
            thread.body_miss = None
            self._attempts.append(attempt)
        elif not attempt.traced:
            code = stack.jitted(name)
            is_internal = is_builtin(name) or stack.is_arrayviz_call or (fresh and not earlier)
            if is_internal and not code and not (earlier and earlier.call == call):
                self._eager.append(attempt)
                return attempt
            # Outside `jit`, a gradient compiles the forward and the backward pass apart.
            is_second_half = transformation and earlier and earlier.call == call
            if earlier and (is_second_half or not (earlier.compiles or earlier.inside)):
                attempt = earlier
            else:
                known = earlier or next((a for a in _LATEST.values() if a.name == name), None)
                self._adopt(attempt, code, known)
        attempt.transformation = transformation
        if not attempt.parameters and (code := stack.jitted(name)):
            attempt.parameters = list(code.co_varnames[: code.co_argcount])
        with suppress(Exception):
            attempt.given = given_of(stack.given(attempt.parameters)) or attempt.given
        return attempt

    def _adopt(self, attempt: Attempt, code: CodeType | None, known: Attempt | None) -> None:
        """Notes a compilation of a trace that JAX already had."""
        if code:
            attempt.identity = _identity(code)
        elif known:
            attempt.identity, attempt.parameters = known.identity, known.parameters
        self._attempts.append(attempt)

    def _functions(self) -> tuple[Function, ...]:
        builds: defaultdict[Identity, list[Build]] = defaultdict(list)
        for attempt in self._attempts:
            name, definition = identity = attempt.identity
            last = _LATEST.get(identity)
            is_named = "<lambda>" not in name and not attempt.is_control_flow
            defined_before = is_named and not last and any(name == key[0] for key in _LATEST)
            changes = reasons(attempt, last, defined_before)
            _LATEST[identity] = replace(
                attempt,
                signature=attempt.signature or (last.signature if last else None),
                given=attempt.given or (last.given if last else {}),
                miss=None,
                inside=None,
            )
            if attempt.inside and not (definition and definition.author is Author.USER):
                continue
            builds[identity].append(
                Build(
                    tuple(changes),
                    attempt.call,
                    attempt.traced,
                    attempt.compiles,
                    attempt.trace_seconds,
                    attempt.compile_seconds,
                    attempt.inside.identity[0] if attempt.inside else None,
                )
            )
        functions = [Function(*identity, tuple(each)) for identity, each in builds.items()]
        functions += self._torch.functions()
        return tuple(sorted(functions, key=lambda function: -function.seconds))

    def _eager_lines(self) -> tuple[EagerLine, ...]:
        by_line: defaultdict[object, list[Attempt]] = defaultdict(list)
        for attempt in self._eager:
            by_line[attempt.call and attempt.call[:2]].append(attempt)
        lines = [
            EagerLine(
                attempts[0].call,
                tuple(each.name for each in attempts),
                sum(each.trace_seconds + each.compile_seconds for each in attempts),
            )
            for attempts in by_line.values()
        ]
        return tuple(sorted(lines, key=lambda line: -line.seconds))


def _identity(code: CodeType) -> Identity:
    line = code.co_firstlineno
    name = code.co_qualname.rpartition("<locals>.")[2]
    return name, SourceSpan(code.co_filename, line, line, 0, 0)
