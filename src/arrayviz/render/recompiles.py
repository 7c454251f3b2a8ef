"""What JAX or torch traced and compiled in a cell, and why."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from arrayviz.render.display import view
from arrayviz.render.excerpt import clipped, location
from arrayviz.render.nodes import Block, Card, Fold, Line, Phrase, Span, Stack, Table
from arrayviz.render.numbers import counted
from arrayviz.render.program.notation import commonest
from arrayviz.source import SourceSpan
from arrayviz.trace.recompiles.records import Build, Change, EagerLine, Function, Kind, Recompiles

_MOST_FUNCTIONS = 12
_MOST_BUILDS = 6
_MOST_CHANGES = 4
_MOST_LINES = 8
_ADVICE: dict[Kind, str] = {
    "shape": "Each shape is compiled apart: pad to a few fixed sizes.",
    "dtype": "Cast to one dtype before the call.",
    "weak type": "A Python number is weakly typed: start from jnp.asarray(x, dtype) instead.",
    "unit": "The unit is part of the type: convert with .to(unit) before the call.",
    "sharding": "Place the arrays with jax.device_put before the first call.",
    "static argument": "Each static value is compiled apart: pass what varies as an array.",
    "structure": "A container's keys and length are part of the type: keep them fixed.",
    "new function object": (
        "JAX's cache goes by the function object: make it once, and pass what varies as arguments."
    ),
}
_TORCH_ADVICE: dict[Kind, str] = {
    "shape": "Each shape is compiled apart: pad to a few fixed sizes, or pass dynamic=True.",
    "dtype": _ADVICE["dtype"],
    "static argument": "Each Python value is compiled apart: pass what varies as a tensor.",
    "not compiled": "A call that was not compiled runs eagerly.",
}


@view.register
def recompiles_view(report: Recompiles) -> Block:
    functions = report.functions
    if not functions and not report.eager:
        return Card([Line([Span("cached", "good"), "Nothing was traced or compiled."])], "good")
    repeats = sum(_is_repeat(build) for function in functions for build in function.builds)
    spent = sum(each.seconds for each in functions) + sum(each.seconds for each in report.eager)
    header = [
        Span(counted(repeats, "recompile"), "warn") if repeats else Span("no recompiles", "good"),
        Span(f"{_duration(spent)} of {_duration(report.seconds)} tracing and compiling", "muted"),
    ]
    blocks: list[Block] = [Line(header)]
    for function in functions[:_MOST_FUNCTIONS]:
        blocks += _function(function)
    if rest := functions[_MOST_FUNCTIONS:]:
        more = Span(counted(len(rest), "more function"), "muted")
        hidden = [block for function in rest[:200] for block in _function(function)]
        blocks.append(Fold([more], hidden, in_text=False))
    if report.eager:
        blocks.append(_eager(report.eager))
    return Card(blocks, "warn" if repeats else "good")


def _is_repeat(build: Build) -> bool:
    """A nested trace is part of the outer function's recompile."""
    return not build.inside and build.changes[0].kind not in ("first call", "transformation")


def _duration(seconds: float) -> str:
    return (
        f"{seconds:.3g} s"
        if 0.9995 <= seconds < 999
        else (f"{seconds:,.0f} s" if seconds > 1 else f"{max(seconds * 1e3, 1):.0f} ms")
    )


def _where(span: SourceSpan | None) -> str:
    return location(span) if span else ""


def _function(function: Function) -> list[Block]:
    counts = [counted(function.traces, "trace")] * bool(function.traces)
    counts += [counted(function.compiles, "compile")] * bool(function.compiles)
    header: list[Phrase] = [Span(clipped(function.name, 80), "strong")]
    header += [Span(place, "muted")] if (place := _where(function.definition)) else []
    header.append(", ".join(counts))
    header += [_duration(function.seconds)] if function.seconds else []

    runs = [
        list(run) for _, run in groupby(function.builds, lambda b: (b.changes, b.inside, b.guard))
    ]
    rows = [row for run in runs[:_MOST_BUILDS] for row in _rows(run)]
    if rest := [build for run in runs[_MOST_BUILDS:] for build in run]:
        kinds = (kind for build in rest for kind in {change.kind for change in build.changes})
        rows.append([Span(f"… {len(rest):,} more: {commonest(kinds, 4)}", "muted")])
    body: list[Block] = [Table((), rows, "lllrl")]
    translated = (run[0] for run in runs[:_MOST_BUILDS] if run[0].changes[-1].kind != "guard")
    guards = dict.fromkeys(build.guard for build in translated if build.guard)
    body += [
        Line([Span("Failed guard", "muted"), Span(clipped(each, 160), "code")]) for each in guards
    ]
    repeats = filter(_is_repeat, function.builds)
    remedies = Counter(_advice(each.changes[0], function.library) for each in repeats)
    if remedies and (advice := remedies.most_common(1)[0][0]):
        body.append(Line([Span(advice, "muted")]))
    return [Line(header), Stack(body, indent=True)]


def _advice(change: Change, library: str) -> str | None:
    if library == "torch":
        return _TORCH_ADVICE.get(change.kind)
    if change.is_lookalike:
        return (
            "Each new object counts as another value: make it once, or give it __eq__ and __hash__."
        )
    return _ADVICE.get(change.kind)


def _rows(builds: Sequence[Build]) -> list[list[Phrase]]:
    """The rows for builds in a row that had the same reasons."""
    build = builds[0]
    rows = [_change(change) for change in build.changes[:_MOST_CHANGES]]
    if len(builds) > 1:
        rows[0][0] = [rows[0][0], f" ×{len(builds):,}"]  # type: ignore[list-item]
    seconds = sum(each.trace_seconds + each.compile_seconds for each in builds)
    where = f"inside {clipped(build.inside, 40)}" if build.inside else _where(build.call)
    rows[0] += [Span(_duration(seconds) if seconds else "", "muted"), Span(where, "muted")]
    for row in rows[1:]:
        row += ["", ""]
    if (more := len(build.changes) - _MOST_CHANGES) > 0:
        rows.append(["", Span(f"… {counted(more, 'more change')}", "muted")])
    return rows


def _change(change: Change) -> list[Phrase]:
    tone = "neutral" if change.kind in ("first call", "transformation", "unknown") else "warn"
    before, after = clipped(change.before, 60), clipped(change.after, 70)
    return [
        Span(change.kind, "unit" if change.kind == "unit" else tone),  # type: ignore[arg-type]
        Span(clipped(change.argument, 60), "code"),
        Span(f"{before} → {after}", "code") if before else after,
    ]


def _eager(lines: Sequence[EagerLine]) -> Fold:
    count = sum(len(line.operations) for line in lines)
    summary = f"{counted(count, 'operation')} compiled outside jit"
    rows: list[list[Phrase]] = [
        [
            Span(_where(line.call), "muted"),
            Span(clipped(line.call.line_text, 50) if line.call else "", "code"),
            commonest(line.operations, 3),
            Span(_duration(line.seconds), "muted"),
        ]
        for line in lines[:_MOST_LINES]
    ]
    if len(lines) > _MOST_LINES:
        rows.append([Span(f"… {counted(len(lines) - _MOST_LINES, 'more line')}", "muted")])
    seconds = Span(_duration(sum(line.seconds for line in lines)), "muted")
    return Fold([Span(summary, "muted"), seconds], [Table((), rows, "lllr")], in_text=count > 20)
