"""SciPy's sparse arrays and matrices, which are never made dense."""

from dataclasses import replace
from typing import Any

import numpy as np

from arrayviz.arrays.adapters.numpy import dtype_name
from arrayviz.arrays.records import Placement, Summary
from arrayviz.arrays.source import Part, Source, adapts
from arrayviz.arrays.sparse import SparsePart

_BUFFERS = {
    **dict.fromkeys(("csr", "csc", "bsr"), ("data", "indices", "indptr")),
    "dia": ("data", "offsets"),
}


@adapts("scipy.sparray", "scipy.spmatrix")
def adapt(matrix: Any) -> Source:
    shape, stored = tuple(map(int, matrix.shape)), int(matrix.nnz)
    if matrix.format in _BUFFERS:
        nbytes = sum(getattr(matrix, name).nbytes for name in _BUFFERS[matrix.format])
    elif matrix.format == "coo":
        nbytes = sum(each.nbytes for each in (matrix.data, *matrix.coords))
    else:
        # Lists and dicts take more, but to count that would be to visit every entry.
        nbytes = stored * (matrix.dtype.itemsize + len(shape) * np.dtype(np.intp).itemsize)
    summary = Summary(
        "scipy",
        shape,
        dtype_name(matrix.dtype),
        nbytes,
        Placement.on("cpu", shape, nbytes, platform="cpu", memory="host"),
        kind=type(matrix).__name__,
        stored=stored,
    )
    if summary.size > np.iinfo(np.intp).max:
        return Source(replace(summary, unread="not read: it has 2⁶³ elements or more"))

    def parts() -> list[Part]:
        entries = matrix.tocoo(copy=False)
        return [SparsePart.of_entries(shape, entries.coords, entries.data)]

    return Source(summary, parts, (id(matrix), nbytes))
