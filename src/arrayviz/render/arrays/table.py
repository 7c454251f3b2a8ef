"""A table with a row for each leaf."""

from collections.abc import Callable, Collection, Sequence
from typing import TypeAlias

from arrayviz.arrays.records import Summary
from arrayviz.arrays.trees import MOST_LISTED, Row
from arrayviz.render import fitting, numbers
from arrayviz.render.arrays import cells, flags
from arrayviz.render.nodes import Block, Cell, Code, Fold, Phrase, Span, Table

# The view of one array, in about so many bytes.
CardView: TypeAlias = Callable[[Summary, int], Block]

# A table is shown whole up to this many rows, and this many that have statistics.
_WHOLE_ROWS, _WHOLE_STATISTICS = 120, 24
_BYTES_FOR_CARDS = 48_000
_ROWS_IN_VIEW, _LAST_ROWS = 16, 2
# In JupyterLab at 1280 pixels, with a side bar open, this many characters fit across a table,
# and each of monospaced text takes the room of this many.
_WIDTH, _MONOSPACED = 114, 1.12
_NARROWEST_PATH, _WIDEST_PATH, _NARROWEST_VALUES = 36, 72, 48


def is_short(rows: Sequence[Row]) -> bool:
    with_statistics = sum(bool(row.summary) and not row.prints_values for row in rows)
    return len(rows) <= _WHOLE_ROWS and with_statistics <= _WHOLE_STATISTICS


def tables(rows: Sequence[Row], card: CardView) -> list[Block]:
    """One table, or if that would be long, the rows that matter most and a fold with others."""
    if not rows:
        return []
    if is_short(rows):
        whole = table(rows)
        unfolding = {
            number: row.summary for number, row in enumerate(rows) if row.unfolds and row.summary
        }
        share = _BYTES_FOR_CARDS // max(len(unfolding), 2)
        whole.unfolds = {number: card(summary, share) for number, summary in unfolding.items()}
        return [whole]
    pinned = flags.first_bad_rows(rows) | {*range(len(rows) - _LAST_ROWS, len(rows))}
    ranked = sorted(
        range(len(rows)),
        key=lambda number: (number not in pinned, not rows[number].bad, not rows[number].summary),
    )
    in_view, folded = sorted(ranked[:_ROWS_IN_VIEW]), sorted(ranked[_ROWS_IN_VIEW:MOST_LISTED])
    left_out = len(rows) - len(in_view) - len(folded)
    title = numbers.counted(len(folded), "more row")
    title += f", and {left_out:,} not listed" * bool(left_out)
    return [
        table([rows[number] for number in in_view]),
        Fold([Span(title, "muted")], [table([rows[number] for number in folded])]),
    ]


def table(rows: Sequence[Row], first_column: str = "path", omit: Collection[str] = ()) -> Table:
    facts = [cells.cells_of(row) for row in rows]
    has_statistics = any("range" in each for each in facts)
    has_values = any(row.prints_values for row in rows)
    longest_path = max(len(first_column), *(len(row.path) for row in rows))
    room = _WIDTH - min(longest_path, _NARROWEST_PATH)
    widths = cells.columns_of(facts, omit if has_statistics else {*omit, "bytes"}, room)
    columns = list(widths)
    before_values = sum(widths[name] for name in columns[: columns.index("range")])
    needed = max(sum(widths.values()), (before_values + _NARROWEST_VALUES) * has_values)
    path_width = min(max(_WIDTH - needed, _NARROWEST_PATH), _WIDEST_PATH, longest_path)
    common = fitting.common_words(row.path for row in rows if len(row.path) > path_width)
    text_room = cells.text_room(rows)
    body: list[list[Cell]] = []
    above = ""
    for row, each in zip(rows, facts, strict=True):
        line: list[Cell] = [_path(row.path, above, path_width, common)]
        above = row.path
        if "range" in each:
            line += cells.facts(each, columns)
        else:
            left = _WIDTH - path_width
            # A long text starts further left. A short one there would read as a shape.
            if row.summary or len(row.text) * _MONOSPACED < left - before_values - 10:
                line += cells.up_to_range(each, columns)
                left -= before_values
            line.append(Code(cells.printed(row, max(int(left / _MONOSPACED), 30), text_room)))
        body.append(line)
    title = "values" if not has_statistics else "range or values" if has_values else "range"
    titles = [first_column, *(title if name == "range" else name for name in columns)]
    return Table(titles, body, "l" + "".join(cells.COLUMNS[name] for name in columns))


def _path(path: str, above: str, width: int, common: Collection[str]) -> Phrase:
    """What a path shares with the row above is dimmed, which draws the tree."""
    if len(path) > width:
        return Span(fitting.path(path, width, common), tooltip=path)
    pairs = enumerate(zip(path, above, strict=False))
    shared = next((i for i, (ours, theirs) in pairs if ours != theirs), len(above))
    cut = max(path.rfind(".", 0, shared) + 1, path.rfind("[", 0, shared + 1), 0)
    return (Span(path[:cut], "muted"), path[cut:]) if cut else path
