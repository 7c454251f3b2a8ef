"""Libraries side by side."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from arrayviz.render.display import view
from arrayviz.render.excerpt import clipped
from arrayviz.render.nodes import Block, Card, Fold, Line, Phrase, Span, Stack, Table
from arrayviz.render.promotion.steps import error_text, fix_line, hazard_line
from arrayviz.trace.promotion import Comparison, Hazard, Promotion, Step

_MAX_ROWS = 40


@view.register
def comparison_view(comparison: Comparison) -> Block:
    traces = {title: trace for title, trace in comparison.columns.items() if trace}
    steps = [
        {step.source: step for step in t.steps} if t else {} for t in comparison.columns.values()
    ]
    longest = max(traces.values(), key=lambda trace: (not trace.error, len(trace.steps)))
    sources = [step.source for step in longest.steps if step.source != comparison.expression]
    rows: list[list[Phrase]] = [
        [Span(clipped(source, 44), "code"), *_cells([column.get(source) for column in steps])]
        for source in list(dict.fromkeys(sources))[-_MAX_ROWS:]
    ]
    results = [trace.steps[-1] if trace else None for trace in comparison.columns.values()]
    missing = Span("not installed", "muted")
    cells = [cell if step else missing for step, cell in zip(results, _cells(results), strict=True)]
    rows.append([Span(clipped(comparison.expression, 44), "code"), *cells])
    if any(step and step.values for step in results):
        rows.append([Span("first value", "muted"), *map(_first_value, comparison.columns.values())])
    outcomes = {(_outcome(trace.steps[-1]), bool(trace.hazards)) for trace in traces.values()}
    verdict = Span("all agree", "good") if len(outcomes) == 1 else Span("they disagree", "warn")
    header = Line([Span(clipped(comparison.expression, 120), "strong"), verdict])
    table = Table(["", *comparison.columns], rows, "l" * (len(comparison.columns) + 1))
    return Card([header, table, *_problems(traces), _reasons(traces)])


def _first_value(trace: Promotion | None) -> Phrase:
    first = trace.steps[-1].values.strip("[]").partition(",")[0] if trace else ""
    return Span(first, "highlight" if trace and trace.hazards else "plain")


def _outcome(step: Step) -> str:
    return "raises" if step.error else step.dtype or "no dtype"


def _cells(steps: list[Step | None]) -> list[Phrase]:
    counts = Counter(_outcome(step) for step in steps if step and not step.error)
    usual = max(counts, key=lambda outcome: counts[outcome], default=None)

    def cell(step: Step | None) -> Phrase:
        if step is None:
            return ""
        if step.error:
            return Span("raises", "bad", error_text(step.error))
        text = "weak " * bool(step.result and step.result.weak) + _outcome(step)
        dtype = Span(text, "plain" if _outcome(step) == usual else "highlight", step.reason)
        return [dtype, " ", Span("!", "warn", step.hazards[0].kind)] if step.hazards else dtype

    return list(map(cell, steps))


def _problems(traces: dict[str, Promotion]) -> Iterator[Block]:
    hazards: defaultdict[Hazard, dict[str, None]] = defaultdict(dict)
    errors: defaultdict[str, list[str]] = defaultdict(list)
    for title, trace in traces.items():
        for hazard in trace.hazards:
            hazards[hazard][title] = None
        if trace.error:
            errors[clipped(error_text(trace.error), 160)].append(title)
    for hazard, titles in list(hazards.items())[:_MAX_ROWS]:
        yield Line([Span("; ".join(titles), "strong"), *hazard_line(hazard)])
        yield Stack([fix_line(hazard)], indent=True)
    for error, names in errors.items():
        yield Line([[Span("; ".join(names), "strong"), "  ", Span(error, "muted")]])


def _reasons(traces: dict[str, Promotion]) -> Block:
    rows: list[list[Phrase]] = [
        [title, Span(clipped(step.source, 44), "code"), step.reason]
        for title, trace in traces.items()
        for step in trace.steps[-_MAX_ROWS:]
        if not step.error
    ]
    return Fold(["Reasons"], [Table([], rows, "lll")], in_text=False)
