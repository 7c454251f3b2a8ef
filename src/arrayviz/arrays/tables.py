"""Describing a table: named columns that have one length, and each a dtype and a unit."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from arrayviz.arrays.records import TABLE, Index, Placement, Summary
from arrayviz.arrays.source import Source
from arrayviz.arrays.stored import BOX_BYTES


class Columns(Mapping[str, object]):
    """Describes a column when it is asked for, so that listing a wide table costs little."""

    def __init__(self, names: Iterable[object], column_at: Callable[[int], object]) -> None:
        self._column_at = column_at
        self._positions: dict[str, int] = {}
        repeats: Counter[str] = Counter()
        for position, name in enumerate(map(str, names)):
            key = name
            while key in self._positions:
                repeats[name] += 1
                key = f"{name} ({repeats[name] + 1})"
            self._positions[key] = position

    def __getitem__(self, name: str) -> object:
        return self._column_at(self._positions[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)


def table_source(
    library: str, table: object, shape: Index, nbytes: int, columns: Mapping[str, object]
) -> Source:
    """Of a table in the host's memory."""
    placement = Placement.on("cpu", shape, nbytes, platform="cpu", memory="host")
    kind, names = type(table).__name__, tuple(columns)
    summary = Summary(library, shape, TABLE, nbytes, placement, kind=kind, columns=names)
    return Source(summary, owner=(id(table), nbytes), fields=columns)


def stored_table(summary: Summary, columns: Mapping[str, object], *, lazy: bool) -> Source:
    """Of a table that is kept row by row, so that all its columns are best read together."""
    row_bytes = max(summary.nbytes // max(summary.shape[0], 1), 1) if summary.shape else 1
    return Source(
        replace(summary, dtype=TABLE, columns=tuple(columns)),
        fields=columns,
        lazy=lazy,
        batch_rows=max(BOX_BYTES // row_bytes, 1),
    )


class LastRows:
    """Keeps the rows that were read last, since each column in turn asks for the same ones."""

    def __init__(self, read: Callable[[slice], Any]) -> None:
        self._read = read
        self._held: tuple[slice, Any] | None = None

    def __call__(self, rows: slice) -> tuple[Any, slice]:
        """Records that include `rows`, and where among them those are."""
        held = self._held
        if held is None or rows.start < held[0].start or held[0].stop < rows.stop:
            # The old rows go before the new ones come.
            held = self._held = None
            held = self._held = rows, self._read(rows)
        return held[1], slice(rows.start - held[0].start, rows.stop - held[0].start)
