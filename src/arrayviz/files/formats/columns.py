"""The columns of a table, as entries."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np

from arrayviz.arrays.source import source_of
from arrayviz.files.contents import Entry
from arrayviz.units.labelled import values_of


def columns_of(table: Any) -> Iterator[tuple[str, Entry]]:
    for name, column in source_of(table).fields.items():
        source = source_of(column)
        # A copy, since a column may be a view of the file, with the other columns between its rows.
        is_ragged = source.summary.dtype == "variable-length"
        values = deepcopy(np.asarray(table[name])) if is_ragged else values_of(source)
        values = values.astype(values.dtype.newbyteorder("="), order="C")
        if np.ma.isMaskedArray(values) and not np.ma.getmaskarray(values).any():
            values = np.ma.getdata(values)
        yield name, Entry(values, source.summary.unit_text or source.summary.unit)
