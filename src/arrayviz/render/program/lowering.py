"""StableHLO beside the source, and what XLA made of it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from textwrap import wrap

from arrayviz.render.display import view
from arrayviz.render.excerpt import clipped, location
from arrayviz.render.nodes import Block, Card, Code, Fold, Line, Phrase, Span, Table
from arrayviz.render.numbers import counted, size
from arrayviz.render.program import costs
from arrayviz.render.program.communication import communication, exchanges_of, mesh_chip
from arrayviz.render.program.failure import failure_blocks
from arrayviz.render.program.figures import Figures, short
from arrayviz.render.program.listing import source_line
from arrayviz.render.program.notation import some, tally
from arrayviz.trace.program import Failure, Lowering
from arrayviz.trace.program.compiled import Optimised
from arrayviz.trace.program.costs import line_of
from arrayviz.trace.program.lowering import LoweredStep

_MAX_ROWS = 200
_MAX_KERNELS = 40
_MAX_TEXT = 25_000
_CUSTOM_CALL = "stablehlo.custom_call @"


@view.register
def lowering_view(lowering: Lowering) -> Block:
    used: Counter[str] = Counter()
    for step in lowering.steps:
        used.update(step.operations)
    calls = [name.removeprefix(_CUSTOM_CALL) for name in used if name.startswith(_CUSTOM_CALL)]
    header: list[Phrase] = [
        Span(clipped(lowering.name, 100), "strong"),
        Span(f"StableHLO for {lowering.platform}" if lowering.platform else "StableHLO", "info"),
        counted(used.total(), "operation"),
        *(Span(f"calls {clipped(name, 60)}", "good") for name in calls[:4]),
    ]
    blocks: list[Block] = [Line(header)]
    if (program := lowering.program) and program.equations:
        figures = Figures()
        header += map(mesh_chip, program.meshes[:2])
        totals = costs.totals(program, figures)
        exchanges = exchanges_of(program, figures) if program.meshes else []
        blocks += [totals, *figures.legend(program.cost), *exchanges]
    blocks += [*_steps(lowering.steps), _text("StableHLO text", lowering.text)]
    if isinstance(optimised := lowering.optimised, Failure):
        blocks += [Line([Span(optimised.title, "warn")]), *failure_blocks(optimised)]
    elif optimised:
        blocks += _optimised(optimised, "After XLA's optimisation")
    return Card(blocks)


@view.register
def optimised_view(optimised: Optimised) -> Block:
    figures = Figures()
    exchanges = list(communication(optimised.communication, figures)) if optimised.meshes else []
    facts, *kernels = _optimised(optimised, clipped(optimised.name, 100))
    return Card([facts, *exchanges, *figures.legend(), *kernels])


def _steps(steps: Sequence[LoweredStep]) -> Iterator[Block]:
    """A row for each primitive of each source line."""
    lines: dict[object, dict[str, list[LoweredStep]]] = defaultdict(lambda: defaultdict(list))
    # Operations with no primitive only annotate the arguments and results.
    for step in (each for each in steps if each.primitive):
        lines[line_of(step.span)][step.primitive].append(step)
    width = min(max((len(step.primitive) for step in steps), default=0) + 4, 30)
    rows: list[Phrase] = []
    left_out = 0
    for primitives in lines.values():
        for index, (primitive, group) in enumerate(primitives.items()):
            if len(rows) >= _MAX_ROWS:
                left_out += len(group)
                continue
            if index == 0:
                rows.append(source_line(group[0].span))
            name = tally({primitive: len(group)}, 1)
            rows += _operations(f"  {name:{width}} → ", group)
    yield Code(rows)
    if left_out:
        yield Line([Span(f"… {left_out:,} primitives left out, which are in .steps", "muted")])


def _operations(label: str, group: Sequence[LoweredStep]) -> Iterator[Phrase]:
    used: Counter[str] = Counter()
    for step in group:
        used.update(step.operations)
    # Joined with a character that `wrap` does not break at, and put back after it.
    text = " ".join(tally({name: n}, 1).replace(" ", "\0") + "," for name, n in used.items())
    for index, line in enumerate(wrap(text[:-1], 90, break_long_words=False)):
        start = label if index == 0 else " " * len(label)
        line = line.replace("\0", " ")
        yield [start, Span(line, "highlight") if _CUSTOM_CALL in line else line]


def _optimised(optimised: Optimised, title: str) -> Iterator[Block]:
    facts: list[Phrase] = [
        Span(title, "strong"),
        Span("optimised HLO", "info"),
        counted(len(optimised.fusions), "fusion"),
    ]
    # XLA's count leaves out library calls and takes a loop's body once, which can be far off.
    kinds = {kernel.operation.partition(" ")[0] for kernel in optimised.kernels}
    if optimised.flops is not None and not kinds & {"while", "custom-call"}:
        facts.append(f"{short(optimised.flops)} FLOPs")
    if (memory := optimised.memory) and (peak := optimised.peak_bytes) is not None:
        parts = (
            f"arguments {size(memory.arguments)}, results {size(memory.outputs)}, "
            f"temporaries {size(memory.temporaries)}"
        )
        facts += [f"peak memory {size(peak)}", Span(f"({parts})", "muted")]
    facts.append(Span("for each device" if optimised.meshes else "on one device", "muted"))
    yield Line(facts)
    working = [kernel for kernel in optimised.kernels if kernel.operation != "copy"]
    rows: list[Sequence[Phrase]] = [
        [
            Span(clipped(kernel.operation, 50), "code"),
            Span(clipped(kernel.type, 40), "code"),
            tally(kernel.fused, 5),
            Span(
                some([*dict.fromkeys(filter(None, map(location, kernel.spans)))], 3),
                "muted",
            ),
        ]
        for kernel in working[:_MAX_KERNELS]
    ]
    if rows:
        yield Table(["kernel", "result", "fused operations", ""], rows, "llll")
    copies, more = len(optimised.kernels) - len(working), len(working) - len(rows)
    hidden = [counted(more, "more kernel")] * bool(more)
    hidden += [counted(copies, "copy", "copies")] * bool(copies)
    if hidden:
        yield Line([Span(f"… {' and '.join(hidden)} left out: see .kernels", "muted")])
    yield _text("Optimised HLO text", optimised.text)


def _text(title: str, text: str) -> Block:
    lines = text.splitlines()
    shown: list[Phrase] = []
    room = _MAX_TEXT
    for line in lines:
        if room <= 0:
            shown.append(Span(f"… {len(lines) - len(shown):,} lines left out: see .text", "muted"))
            break
        shown.append(clipped(line, 240))
        room -= min(len(line), 240) + 1
    return Fold([title, Span(counted(len(lines), "line"), "muted")], [Code(shown)], in_text=False)
