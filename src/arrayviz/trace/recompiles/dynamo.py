"""What `torch.compile` compiled, from the metrics that it keeps. torch is never imported here."""

import re
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from traceback import walk_stack
from typing import Any

from arrayviz.source import SourceSpan, user_span
from arrayviz.trace.recompiles.records import Build, Change, Function, Kind

_MISMATCH = re.compile(
    r"tensor '(?P<name>.*)' (?P<what>size|rank|dtype) mismatch(?: at index (?P<axis>\d+))?\. "
    r"expected (?P<before>\w+), actual (?P<after>\w+)"
)
_SETTING = re.compile(r"GLOBAL_STATE changed: (.*)")
_CONSTANT = re.compile(r"([\w.\[\]']+) == ([^=]+)")
_RESUMED = re.compile(r"torch_dynamo_resume_in_(\w+)_at_(\d+)")


class Compiles:
    def __init__(self) -> None:
        self._start_us = time.time_ns() // 1000
        self._metrics: dict[tuple[str, int], Any] = {}
        self._calls: dict[str, SourceSpan | None] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        """If the cell itself is the first to use `torch.compile`, the calls have no line."""
        handler = getattr(sys.modules.get("torch._dynamo"), "callback_handler", None)
        if handler:
            handler.register_start_callback(self._on_start)
        try:
            yield
        finally:
            self._collect()
            # `torch.compiler.reset` removes every callback.
            with suppress(ValueError):
                if handler:
                    handler.remove_start_callback(self._on_start)

    def _on_start(self, event: Any) -> None:
        frames = ((frame.f_code, frame.f_lasti) for frame, _ in walk_stack(sys._getframe(1)))
        self._calls.setdefault(event.compile_id, user_span(frames))
        # torch keeps only its latest metrics.
        self._collect()

    def _collect(self) -> None:
        if utils := sys.modules.get("torch._dynamo.utils"):
            for each in utils.get_compilation_metrics():
                self._metrics[each.compile_id, each.start_time_us or 0] = each

    def functions(self) -> list[Function]:
        """A compile's id is its function's number and its own, as in "2/0"."""
        names: dict[str, tuple[str, SourceSpan | None]] = {}
        builds: defaultdict[tuple[str, SourceSpan | None], dict[str, Build]] = defaultdict(dict)
        for (compile_id, start_us), metrics in self._metrics.items():
            number = str(compile_id).partition("/")[0]
            if metrics.co_name:
                names[number] = _identity(metrics)
            if start_us < self._start_us:
                continue
            own = builds[names.get(number, ("a compiled function", None))]
            build = _build(metrics, self._calls.get(compile_id))
            if metrics.is_forward is False and (forward := own.get(compile_id)):
                seconds = forward.compile_seconds + build.compile_seconds
                own[compile_id] = forward._replace(compile_seconds=seconds)
            else:
                own[f"{compile_id} {start_us}" if compile_id in own else compile_id] = build
        return [Function(*key, tuple(each.values()), "torch") for key, each in builds.items()]


def _identity(metrics: Any) -> tuple[str, SourceSpan | None]:
    if metrics.co_filename.endswith("external_utils.py"):
        # torch wraps its own modules and functions in one that is called `inner`.
        return "a module or function of torch's", None
    line = metrics.co_firstlineno
    name = _RESUMED.sub(r"\1, after the graph break at line \2", metrics.co_name)
    return name, SourceSpan(metrics.co_filename, line, line, 0, 0)


def _build(metrics: Any, call: SourceSpan | None) -> Build:
    # The reason begins with the id of an earlier compile, and may end in a comment.
    reason = (metrics.recompile_reason or "").partition("\n")[0]
    guard = re.sub(r"^\S+: |\s+#.*", "", reason).strip()
    changes = [_change(guard)]
    if metrics.is_forward is False:
        changes = [Change("transformation", after="the backward pass")]
    elif metrics.fail_type:
        why = (metrics.fail_reason or metrics.fail_type).partition("\n")[0]
        changes.insert(0, Change("not compiled", after=why))
    compiled = not metrics.fail_type
    traced = bool(compiled and metrics.is_forward)
    seconds = (metrics.duration_us or 0) / 1e6
    return Build(tuple(changes), call, traced, int(compiled), 0, seconds, None, guard)


def _change(guard: str) -> Change:
    if not guard:
        return Change("first call")
    if found := _MISMATCH.match(guard):
        kind: Kind = "dtype" if found["what"] == "dtype" else "shape"
        part = {"size": f".shape[{found['axis']}]", "rank": ".ndim", "dtype": ""}[found["what"]]
        return Change(kind, found["name"] + part, found["before"], found["after"])
    if found := _SETTING.fullmatch(guard):
        return Change("setting", found[1])
    if found := _CONSTANT.fullmatch(guard):
        return Change("static argument", found[1], after=f"no longer {found[2]}")
    return Change("guard", guard)
