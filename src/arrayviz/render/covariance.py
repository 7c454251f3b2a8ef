"""A fit's parameters as value ± error, beside their correlations."""

import numpy as np

from arrayviz.render.display import view
from arrayviz.render.nodes import Block, Card, Line, Phrase, Span, Table, Tone
from arrayviz.render.numbers import counted
from arrayviz.units.calculator.formatting.text import measured_text, unit_text
from arrayviz.units.covariance.records import Covariance

_MOST_ROWS = 40
# With more parameters than this, a row has only its strongest correlation.
_MOST_COLUMNS = 8
_STRONG, _WEAK = 0.9, 0.3
# In errors. A smaller distance from the minimum hardly shows in the digits.
_OFF_MINIMUM = 0.3


@view.register
def _covariance(fit: Covariance) -> Block:
    count = len(fit.names)
    is_matrix = count <= _MOST_COLUMNS
    rows = [
        [*_measured(fit, row), *(_triangle if is_matrix else _strongest)(fit, row)]
        for row in range(min(count, _MOST_ROWS))
    ]
    if count > _MOST_ROWS:
        rows.append([Span(f"{count - _MOST_ROWS:,} more, in .errors", "muted")])
    titles = fit.names[:-1] if is_matrix else ("correlation", "most with")
    align = "lrll" + ("r" * len(titles) if is_matrix else "rl")
    about = "1σ errors" + " and correlations" * (count > 1)
    blocks: list[Block] = [
        Line([Span(counted(count, "parameter"), "strong"), Span(about, "muted")]),
        Table(("", "value", "  error", "", *titles), rows, align),
    ]
    worst = int(abs(fit.offsets).argmax())
    if (offset := abs(fit.offsets[worst])) > _OFF_MINIMUM:
        remark = f"{fit.names[worst]} is {offset:.1f}σ from the best fit"
        return Card([*blocks, Line([Span("not at the minimum", "warn"), remark])], "warn")
    return Card(blocks, "unit")


def _measured(fit: Covariance, row: int) -> list[Phrase]:
    text = measured_text(float(fit.flat_values[row]), float(fit.flat_errors[row]))
    pair, _, power = text.removeprefix("(").partition(")")
    value, error = pair.split(" ± ")
    unit = unit_text(fit.units[row])
    return [
        Span(fit.names[row], "code"),
        Span(value + power, "strong"),
        f"± {error}{power}",
        Span(unit, "unit") if unit else "",
    ]


def _triangle(fit: Covariance, row: int) -> list[Phrase]:
    below: list[Phrase] = list(map(_correlation, fit.correlation[row, :row]))
    return below + [""] * (len(fit.names) - 1 - row)


def _strongest(fit: Covariance, row: int) -> list[Phrase]:
    sizes = abs(fit.correlation[row])
    sizes[row] = -1
    other = int(sizes.argmax())
    return [_correlation(fit.correlation[row, other]), Span(fit.names[other], "code")]


def _correlation(value: float) -> Span:
    # Near ±1, what matters is the number of nines.
    digits = int(np.clip(np.ceil(-np.log10(max(1 - abs(value), 1e-9))), 2, 6))
    tone: Tone = "warn" if abs(value) >= _STRONG else "plain" if abs(value) >= _WEAK else "muted"
    return Span(f"{value:z.{digits}f}", tone)
