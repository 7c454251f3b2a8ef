"""A table as the viewer reads it: an array of texts, with an axis of rows and one of columns."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from arrayviz.arrays.brief import is_array
from arrayviz.arrays.dtypes import has_statistics, is_time, time_texts
from arrayviz.arrays.reading import Reader
from arrayviz.arrays.records import TABLE, Index, Placement, Summary, Values
from arrayviz.arrays.selection import indices_of
from arrayviz.arrays.source import Source, source_of
from arrayviz.jupyter.panel.encoding import Verbatim, texts_of
from arrayviz.jupyter.panel.protocol import Json, Refusal
from arrayviz.jupyter.panel.viewing import View, Window

_MOST_COLUMNS = 2000
# Of a cell that is an array itself.
_MOST_IN_CELL = 16


def view_of(array: object, cut: str = "", unit: str = "") -> View:
    if not is_array(array):
        raise Refusal(f"This is a {type(array).__name__}, not an array.")
    source = source_of(array)
    return TableView(source, cut) if has_rows(source) else View(source, cut, unit)


def has_rows(source: Source) -> bool:
    """Whether it is a table, or a structured array, that a grid can show column by column."""
    return bool(source.fields) and len(source.summary.shape) == 1 and not source.summary.unread


class TableView(View):
    def __init__(self, table: Source, cut: str = "") -> None:
        summary, self._fields = table.summary, table.fields
        dims = (summary.dims[0] if summary.dims else "row", "column")
        shape = (*summary.shape, len(table.fields))
        grid = Summary(summary.library, shape, TABLE, summary.nbytes, Placement(), dims=dims)
        super().__init__(replace(table, summary=grid, parts=list), cut)
        if self.shape[1] > _MOST_COLUMNS:
            raise Refusal(
                f"No more than {_MOST_COLUMNS:,} columns can be shown at once. Choose some with a "
                f"slice, as in :, :{_MOST_COLUMNS}."
            )

    @cached_property
    def _columns(self) -> list[tuple[str, Source]]:
        names = list(self._fields)
        return [(names[at], source_of(self._fields[names[at]])) for at in self.selection[1]]

    @property
    def columns(self) -> list[Json]:
        return [
            {"name": name, "unit": column.summary.unit, "kind": _kind(column.summary)}
            for name, column in self._columns
        ]

    def _read(self, window: Window) -> Values:
        rows = indices_of(self.selection[0][window[0].start : window[0].stop : window[0].step])
        texts = np.empty(tuple(map(len, window)), object)
        for place, at in enumerate(window[1]):
            texts[:, place] = list(map(Verbatim, _texts(self._columns[at][1], rows)))
        return texts

    def find(self, what: str, after: Sequence[int] | None = None) -> Index | None:
        """An extreme of the cursor's column, or the next bad value of any, row by row."""
        cursor = self.inside(after)
        if what != "bad":
            if cursor is None:
                raise Refusal("Select a cell of the column to search.")
            return self._find_in(cursor[1], what, None)
        row, column = cursor or (-1, self.shape[1])
        # In the columns to the right of the cursor, its own row is still to come.
        found = (self._find_in(at, what, row - (at > column)) for at in range(self.shape[1]))
        return min(filter(None, found), key=lambda at: (at <= (row, column), at), default=None)

    def _find_in(self, column: int, what: str, after_row: int | None) -> Index | None:
        source, rows = self._columns[column][1], self.selection[0]
        if source.parts is None:
            return None
        view = View(source, f"{rows.start}:{rows.stop if rows.stop >= 0 else ''}:{rows.step}")
        after = None if after_row is None else [after_row, *(n - 1 for n in view.shape[1:])]
        found = view.find(what, after)
        return found and (found[0], column)


def _kind(column: Summary) -> str:
    if len(column.shape) > 1 or is_time(column.dtype):
        return "other"
    if not has_statistics(column.dtype):
        return "string"
    return "float" if "float" in column.dtype else "number"


def _texts(column: Source, rows: Values) -> list[str]:
    if column.parts is None:
        return ["?"] * len(rows)
    inner = column.summary.shape[1:]
    if not (size := int(np.prod(inner))):
        return ["[]"] * len(rows)
    count = min(size, _MOST_IN_CELL)
    within = np.unravel_index(np.arange(count), inner) if inner else ()
    values = Reader(column).gather([rows[:, None], *within]).ravel()
    data, masks = np.ma.getdata(values), np.ma.getmaskarray(values).tolist()
    plain = time_texts(data) if data.dtype.kind in "mM" else texts_of(data)
    texts = ["--" if masked is True else text for text, masked in zip(plain, masks, strict=True)]
    if not inner:
        return texts
    cells = (texts[first : first + count] for first in range(0, len(texts), count))
    return [f"[{', '.join(items + ['…'] * (count < size))}]" for items in cells]
