"""The tree of steps in an expression."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from arrayviz.render.arrays.labels import devices_label
from arrayviz.render.display import view
from arrayviz.render.excerpt import clipped, excerpt, location
from arrayviz.render.nodes import Block, Card, Fold, Inline, Line, Phrase, Span, Stack, Tone
from arrayviz.render.numbers import counted
from arrayviz.render.shapes import operand_lines
from arrayviz.trace.promotion import Hazard, Promotion, Step
from arrayviz.trace.promotion.records import Operand

_MAX_STEPS = 80
_MAX_CASTS_IN_VIEW = 6
_MAX_OPERANDS = 6
_MAX_INDENT = 8


def dtype_text(operand: Operand) -> str:
    if operand.library == "python":
        return f"list of {operand.dtype}" if operand.form == "list" else f"Python {operand.dtype}"
    form = f"{operand.form} " if operand.form in ("0-d", "NumPy scalar") else ""
    return f"{'weak ' * operand.weak}{form}{clipped(operand.dtype, 60)}"


def hazard_line(hazard: Hazard) -> list[Phrase]:
    kind = f"{hazard.kind}: x64 is off" if hazard.x64 else hazard.kind
    return [Span(kind, "warn"), clipped(hazard.message, 400)]


def fix_line(hazard: Hazard) -> Block:
    return Line([[Span("Fix: ", "strong"), clipped(hazard.fix, 400)]])


def error_text(error: str) -> str:
    return clipped(" ".join(error.strip().split("\n\n")[0].split()), 400)


@view.register
def promotion_view(promotion: Promotion) -> Block:
    last, hazards = promotion.steps[-1], promotion.hazards
    header: list[Phrase] = [Span(clipped(promotion.expression, 120), "strong")]
    tone: Tone = "bad" if last.error else "warn" if hazards else "info"
    if last.error:
        header.append(Span("raises", "bad"))
    elif last.result:
        header += [_chips(last.result, "info"), Span(str(last.result.shape), "muted")]
    if hazards:
        header.append(Span(counted(len(hazards), "hazard"), "warn"))
    steps = _with_layers_merged(promotion.steps)
    shown = _most_telling(steps)
    harmless = list(filter(_is_harmless_cast, shown))
    if len(harmless) <= _MAX_CASTS_IN_VIEW:
        blocks = [Line(header), *_tree(shown, 0)]
    else:
        title = Span(
            counted(len(harmless), "cast without a hazard", "casts without a hazard"), "muted"
        )
        rest = [step for step in shown if not _is_harmless_cast(step)]
        folded = [block for step in harmless for block in _step(step)]
        blocks = [Line(header), *_tree(rest, 0), Fold([title], folded)]
    if left_out := len(steps) - len(shown):
        blocks.append(Line([Span(f"… {counted(left_out, 'step')} left out: see .steps", "muted")]))
    return Card(blocks, tone)


def _is_harmless_cast(step: Step) -> bool:
    return bool(step.span or step.module) and not (step.hazards or step.error)


def _with_layers_merged(steps: Sequence[Step]) -> list[Step]:
    """A harmless cast that numbered modules repeat is shown once, as in `model.blocks.*.mlp`."""
    merged: dict[object, Step] = {}
    for position, step in enumerate(steps):
        if not (step.module and _is_harmless_cast(step)):
            merged[position] = step
            continue
        pattern = re.sub(r"\.\d+\b", ".*", step.module)
        dtypes = tuple(each.dtype for each in step.operands)
        key = step.span, pattern, dtypes, step.dtype, step.reason
        merged[key] = replace(step, module=pattern) if key in merged else step
    return list(merged.values())


def _most_telling(steps: Sequence[Step]) -> list[Step]:
    ranked = sorted(range(len(steps)), key=lambda i: (i < len(steps) - 1, not steps[i].hazards))
    return [steps[index] for index in sorted(ranked[:_MAX_STEPS])]


def _tree(steps: Sequence[Step], depth: int) -> Iterator[Block]:
    """Each step comes after those that feed it, which are indented."""
    inner: list[Step] = []
    for step in steps:
        if min(step.depth, _MAX_INDENT) > depth:
            inner.append(step)
            continue
        if inner:
            yield Stack(list(_tree(inner, depth + 1)), indent=True, ruled=False)
            inner = []
        yield from _step(step)
    if inner:
        yield Stack(list(_tree(inner, depth + 1)), indent=True, ruled=False)


def _step(step: Step) -> Iterator[Block]:
    arrays = [*step.operands, *([step.result] if step.result else [])]
    libraries = {each.library for each in arrays if each.form in ("array", "0-d")}
    places = {each.devices for each in arrays if each.devices}
    operands: list[Phrase] = [
        _chips(each, "neutral", len(libraries) > 1, len(places) > 1)
        for each in step.operands[:_MAX_OPERANDS]
    ]
    if more := len(step.operands) - len(operands):
        operands.append(Span(f"… {more} more", "muted"))
    outcome: list[Phrase] = [Span("raises", "bad")] if step.error else []
    if step.result:
        outcome = [_chips(step.result, "info", len(libraries) > 1, True), Span(step.values, "code")]
    items: list[Phrase] = [
        Span(clipped(step.source, 90), "code"),
        *operands,
        *["→"] * bool(outcome),
        *outcome,
    ]
    reason = error_text(step.error) if step.error else Span(step.reason, "muted")
    details: list[Block] = []
    module: list[Phrase] = [["in ", Span(clipped(step.module, 120), "code")]] if step.module else []
    if (step.span or step.module) and not step.error:
        # A function can have many casts, so each takes one line.
        place = [Span(location(step.span), "muted")] if step.span else []
        yield Line([*place, *items, reason, *module])
    else:
        yield Line([*items, *module])
        details.append(Line([reason]))
    if step.error and step.span:
        details.append(excerpt(step.span))
    details += operand_lines(step.shapes)
    details += [Line([Span(error_text(note), "muted")]) for note in step.notes[:3]]
    for hazard in step.hazards:
        details += [Line(hazard_line(hazard)), fix_line(hazard)]
    if details:
        yield Stack(details, indent=True)


def _chips(operand: Operand, tone: Tone, library: bool = False, devices: bool = False) -> Phrase:
    text = dtype_text(operand)
    if library and operand.form in ("array", "0-d"):
        text = f"{operand.library} {text}"
    chips: list[Inline] = [Span(text, tone, clipped(f"{operand.source} {operand.shape}", 120))]
    if operand.unit is not None:
        chips += [" ", Span(clipped(operand.unit, 60) or "dimensionless", "unit")]
    if devices and operand.devices:
        chips += [" ", Span(f"on {devices_label(operand.devices)}", "muted")]
    return chips
