"""The table that compares two containers."""

from collections.abc import Sequence

from arrayviz.comparison.records import Comparison, TreeComparison
from arrayviz.render import numbers
from arrayviz.render.arrays import labels
from arrayviz.render.comparison import card
from arrayviz.render.nodes import Block, Card, Fold, Inline, Line, Phrase, Span, Stack, Table, Tone

_IN_VIEW, _MOST_ROWS = 12, 200
# So many rows unfold into their details, and the first of those have pictures too.
_MOST_UNFOLDED, _MOST_PICTURED = 12, 3
_LONGEST_PATH = 70


def tree_card(record: TreeComparison) -> Block:
    leaves = record.leaves
    unpaired = {path: each for path, each in leaves.items() if each.problem}
    failing = [path for path, each in leaves.items() if not (each.close or each.problem)]
    passing = [path for path, each in leaves.items() if each.close]
    closes = len(passing)
    blocks: list[Block] = [Line(_headline(record, len(failing), closes))]
    blocks += _listed("missing", "only in expected", "bad", [[path] for path in record.missing])
    blocks += _listed("extra", "only in actual", "bad", [[path] for path in record.extra])
    for name, is_misshapen in (("misshapen", True), ("not comparable", False)):
        rows = [
            [path, "; ".join([each.problem, *(cause.text for cause in each.causes)])]
            for path, each in unpaired.items()
            if (each.actual.shape != each.expected.shape) == is_misshapen
        ]
        blocks += _listed(name, "", "bad", rows)
    if failing:
        blocks.append(_table(record, failing[:_IN_VIEW], unfolds=True))
    if rest := failing[_IN_VIEW:]:
        blocks.append(_folded(record, rest, f"{len(rest):,} more that differ"))
    if not failing and (worst := record.worst) and leaves[worst].close:
        blocks.append(_table(record, [passing.pop(0)], unfolds=True))
    if passing:
        blocks.append(
            _folded(
                record, passing, f"{len(passing):,} close" + " besides" * (len(passing) < closes)
            )
        )
    if record.skipped:
        paths = labels.shortened(", ".join(record.skipped), 200)
        blocks.append(Line([Span(f"no values to compare: {paths}", "muted")]))
    if stated := _tolerances(record):
        blocks.append(Line(stated))
    return Card(blocks, card.tone_of(record.close))


def _headline(record: TreeComparison, failing: int, passing: int) -> list[Phrase]:
    is_identical = record.close and all(each.identical for each in record.leaves.values())
    text = "identical" if is_identical else "close" if record.close else "not close"
    paired = numbers.counted(failing + passing, "paired leaf", "paired leaves")
    items: list[Phrase] = [Span(text, card.tone_of(record.close))]
    if failing:
        items.append(
            Span(f"{failing:,} of {paired} {'differs' if failing == 1 else 'differ'}", "strong")
        )
    else:
        items.append(paired + ", all close" * (passing > 0 and not record.close))
    elements = sum(each.size for each in record.leaves.values() if not each.problem)
    items.append(Span(numbers.counted(elements, "element"), "muted"))
    if shared := sum(each.shared_gaps.get("NaN", 0) for each in record.leaves.values()):
        items.append(Span(f"{shared:,} NaN in both", "warn"))
    return items


def _listed(name: str, meaning: str, tone: Tone, rows: Sequence[Sequence[str]]) -> list[Block]:
    if not rows:
        return []
    lines: list[Block] = [
        Line([_path(path), *(Span(each, "muted") for each in rest)])
        for path, *rest in rows[:_MOST_ROWS]
    ]
    if len(rows) > _MOST_ROWS:
        lines.append(Line([Span(f"and {len(rows) - _MOST_ROWS:,} more", "muted")]))
    summary: list[Phrase] = [
        Span(f"{len(rows):,} {name}", tone),
        *[Span(meaning, "muted")] * bool(meaning),
    ]
    return [Fold(summary, lines, open=len(rows) <= _IN_VIEW)]


def _folded(record: TreeComparison, paths: Sequence[str], title: str) -> Block:
    body: list[Block] = [_table(record, paths[:_MOST_ROWS], unfolds=False)]
    if len(paths) > _MOST_ROWS:
        body.append(Line([Span(f"and {len(paths) - _MOST_ROWS:,} more", "muted")]))
    return Fold([Span(title, "muted")], body, in_text=False)


def _table(record: TreeComparison, paths: Sequence[str], *, unfolds: bool) -> Table:
    leaves = [record.leaves[path] for path in paths]
    opened: dict[int, Block] = {
        number: Stack(card.details(leaf, with_pictures=number < _MOST_PICTURED))
        for number, leaf in enumerate(leaves[:_MOST_UNFOLDED] if unfolds else ())
    }
    header = ["", "shape", "differ", "largest error", "at", "relative rms", ""]
    rows = [[_path(path), *_cells(leaf)] for path, leaf in zip(paths, leaves, strict=True)]
    return Table(header, rows, "llrrlrl", opened)


def _path(path: str) -> Span:
    return Span(labels.shortened(path, _LONGEST_PATH), "code")


def _cells(leaf: Comparison) -> list[Phrase]:
    shape = numbers.shape(leaf.expected.shape)
    if leaf.identical:
        return [shape, "", "", "", "", Span("identical", "muted")]
    notes = [*(card.gap_chip(gap, leaf) for gap in leaf.gaps), *(Span(c.text) for c in leaf.causes)]
    if not leaf.expected.shape and (peak := leaf.peaks.get("absolute")):
        notes.append(Span(" against ".join(card.values(peak, leaf))))
    spaced: list[Inline] = [each for note in notes for each in (note, " ")]
    error = card.absolute_error(leaf) if leaf.peaks else ""
    return [
        shape,
        f"{leaf.mismatched:,} ({labels.share(leaf.mismatched, leaf.size)})" * (not leaf.close),
        Span(error, "strong"),
        numbers.index(leaf.max_abs_at) if leaf.max_abs_at else "",
        numbers.number(leaf.relative_rms, 3) if error and leaf.ulp_dtype else "",
        spaced[:-1],
    ]


def _tolerances(record: TreeComparison) -> list[Phrase]:
    """For each dtype that defaults follow, its rtol and the range of its leaves' atol."""
    groups: dict[tuple[str, float], list[float]] = {}
    for leaf in record.leaves.values():
        if not leaf.problem and (leaf.rtol or leaf.atol or leaf.ulp_dtype):
            groups.setdefault((leaf.tolerance.dtype, leaf.rtol), []).append(leaf.atol)
    items: list[Phrase] = []
    for (dtype, rtol), atols in groups.items():
        ends = dict.fromkeys(numbers.number(end(atols), 6) for end in (min, max))
        text = f"rtol {numbers.number(rtol, 6)}, atol {' … '.join(ends)}"
        items.append(Span(f"{dtype}: {text}" if dtype else text, "muted"))
    return items
